"""No budget is silently off: stored ones, several meters, threads, and an older release."""

import asyncio
import json
import pickle
import random
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from voyage_tok import Budget, Meter, read_ledger
from voyage_tok.error import BudgetExceededError, InvalidRequestError, UnknownModelError

from ..support.processes import environment, python
from . import release
from .samples import TOKEN, body, catalog_with, reply, words
from .test_ledger import travel


@pytest.fixture
def send(metered):
    return lambda meter, tokens=100: metered(meter).post("/embeddings", json=body(tokens))


def tenants(meter):
    return {name: spend.total_tokens for (name,), spend in meter.report("tenant").groups.items()}


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("way", ["both instrument", "one transport", "both transport"])
def test_two_meters_on_a_ledger_both_hold(ledger, voyage, order, way):
    daily, monthly = (
        Meter(250 * TOKEN, period="day", ledger=ledger),
        Meter(1, period="month", ledger=ledger),
    )
    first, second = [daily, monthly][::order]
    transport = {
        "both instrument": None,
        "one transport": second.transport(),
        "both transport": first.transport(second.transport()),
    }[way]
    instrumented = {"both instrument": [first, second], "one transport": [first]}.get(way, [])
    undo = [meter.instrument().undo for meter in instrumented]
    try:
        with httpx.Client(base_url=voyage.url, transport=transport) as http:
            for _ in range(2):
                http.post("/embeddings", json=body())
            with pytest.raises(BudgetExceededError) as caught:
                http.post("/embeddings", json=body())
    finally:
        [each() for each in undo]
    assert caught.value.budget == Budget(250 * TOKEN, 200 * TOKEN, "day", {})
    assert pickle.loads(pickle.dumps(caught.value)).budget == caught.value.budget
    assert (daily.cost, daily.report().total.requests) == (voyage.dollars, 2)


def test_a_scope_follows_work_into_threads_and_no_further():
    meter = Meter()

    async def in_an_executor():
        await asyncio.get_running_loop().run_in_executor(None, meter.record, reply(100))

    with ThreadPoolExecutor(1) as pool:
        with meter.scope(tenant="acme"):
            pool.submit(meter.record, reply=reply(1)).result()  # This starts the pool's thread.
            late = threading.Timer(0.05, meter.record, [reply(10)])
            late.start()
            asyncio.run(in_an_executor())
        with meter.scope(tenant="globex"):
            list(pool.map(meter.record, [reply(2)]))
        pool.submit(meter.record, reply(3)).result()
    late.join()
    assert tenants(meter) == {"acme": 111, "globex": 2, None: 3}


def test_a_scope_follows_each_piece_of_work_into_other_pools(tmp_path):
    code = """if True:
        import multiprocessing.pool, sys, voyage_tok
        from concurrent.futures import ProcessPoolExecutor
        from tests.metering.samples import reply
        meter = voyage_tok.Meter(ledger=sys.argv[1])
        pools = [multiprocessing.pool.ThreadPool(1), ProcessPoolExecutor(1)]
        with meter.scope(tenant="acme"):
            pools.append(multiprocessing.get_context("fork").Pool(1))
            pools.append(ProcessPoolExecutor(1, multiprocessing.get_context("spawn")))
            [list(pool.map(meter.record, [reply(1)])) for pool in pools]
        with meter.scope(tenant="globex", budget=1):
            [list(pool.map(meter.record, [reply(10)])) for pool in pools]
            pools[0].apply_async(func=meter.record, args=[reply(10)]).get()
        [list(pool.map(meter.record, [reply(100)])) for pool in pools]
        pools[0].terminate(), pools[2].terminate()"""
    python(code, tmp_path / "spend.db")
    assert tenants(Meter(ledger=tmp_path / "spend.db")) == {"acme": 4, "globex": 50, None: 400}


def test_tags_that_postgresql_cant_index_are_refused(postgres):
    meter, rng = Meter(ledger=postgres.new_ledger()), random.Random(0)
    tags = {
        name: "".join(chr(rng.randrange(0x4E00, 0x9FFF)) for _ in range(256)) for name in "abcd"
    }
    with meter.scope(**{name: tags[name] for name in "abc"}):
        meter.record(reply())
        with pytest.raises(InvalidRequestError, match="PostgreSQL"), meter.scope(d=tags["d"]):
            pass
    assert meter.cost == 100 * TOKEN


def test_a_scope_decorates_plain_and_async_functions(send):
    meter = Meter()

    @meter.scope(tenant="acme", budget=250 * TOKEN)
    async def search():
        await asyncio.sleep(0)
        return send(meter)

    async def main():
        return await asyncio.gather(*(search() for _ in range(3)), return_exceptions=True)

    assert [type(each).__name__ for each in asyncio.run(main())][1:] == [
        "Response",
        "BudgetExceededError",
    ]
    meter.scope(tenant="globex")(send)(meter)
    asyncio.run(meter.scope(tenant="hidden")(lambda: asyncio.to_thread(send, meter))())
    assert tenants(meter) == {"acme": 200, "globex": 100, "hidden": 100}
    with pytest.raises(InvalidRequestError, match="generator"):
        meter.scope(tenant="acme")(lambda: (yield))


def test_a_stored_budget_holds_for_every_meter_and_changes_while_they_run(ledger, send, metered):
    worker, operator = Meter(ledger=ledger), Meter(ledger=ledger)
    send(worker)
    operator.set_budget(150 * TOKEN, period="month")
    with pytest.raises(BudgetExceededError, match="this month"):
        send(worker)
    assert worker.remaining == 50 * TOKEN
    operator.set_budget(200 * TOKEN, period="month")
    send(worker)
    assert read_ledger(ledger).budgets == (Budget(200 * TOKEN, 200 * TOKEN, "month", {}),)
    with pytest.raises(UnknownModelError, match="not sent"):
        metered(worker).post("/embeddings", json=body(model="voyage-9"))
    with pytest.raises(InvalidRequestError, match="none was removed"):
        operator.set_budget(None)
    operator.set_budget(None, period="month")
    send(worker)
    assert (worker.remaining, worker.cost) == (None, 300 * TOKEN)


def test_a_budget_for_each_tenant(ledger, send, vo):
    meter = Meter(ledger=ledger)
    meter.set_budget(200 * TOKEN, tenant="*")
    meter.set_budget(100 * TOKEN, tenant="trial")
    for tenant, allowed in {"acme": 2, "trial": 1}.items():
        with meter.scope(tenant=tenant, job="any"):
            for _ in range(allowed):
                send(meter)
            with pytest.raises(BudgetExceededError) as caught:
                send(meter)
        assert (caught.value.budget.tags, caught.value.budget.share) == ({"tenant": tenant}, 1)
    with pytest.raises(BudgetExceededError, match=r"scope\(tenant=\.\.\.\)"):
        send(meter)
    with pytest.raises(BudgetExceededError, match="no such tag"):
        meter.check(vo.estimate([words(1)], "voyage-4"))
    listed = [(*each.tags.values(), each.share) for each in meter.report().budgets]
    assert listed == [("*", 0), ("acme", 1), ("trial", 0.5), ("trial", 1)]
    assert [each.share for each in meter.report(tags={"tenant": "new"}).budgets] == [0]


def test_a_stored_budget_starts_again_each_period(tmp_path, monkeypatch, send):
    meter = Meter(ledger=tmp_path / "spend.db")
    meter.set_budget(100 * TOKEN, period="day")
    for day in ("01", "02"):
        travel(monkeypatch, f"2027-03-{day}T12:00")
        assert [each.spent for each in meter.report().budgets] == [0]
        send(meter)
        assert ([each.share for each in meter.report().budgets], meter.remaining) == ([1], 0)


def test_a_model_that_is_free_is_never_refused(tmp_path, send):
    meter = Meter(budget=0, catalog=catalog_with(tmp_path, price=0))
    meter.set_budget(0, tenant="*")
    meter.record(reply(model="voyage-4-large"))
    assert send(meter).status_code == 200


OLD_WORKER = """
import json, sys, httpx, voyage_tok
assert voyage_tok.__version__ == "0.2.0" and not hasattr(voyage_tok.Meter, "set_budget")
meter = voyage_tok.Meter(5, period="month", ledger=sys.argv[1], tier=1)
http = httpx.Client(base_url=sys.argv[2], transport=meter.transport())
request = {"model": "voyage-4", "input": " ".join(["word"] * 100)}
with meter.scope(tenant="acme", budget=1):
    for _ in range(3):
        http.post("/embeddings", json=request)
print(json.dumps(meter.report(["day", "model", "tenant"]).to_dict()), flush=True)
input()
for _ in range(2):
    try:
        http.post("/embeddings", json=request)
    except voyage_tok.error.LedgerError as error:
        print(error)
"""


@pytest.mark.skipif(sys.version_info >= (3, 15), reason="that release opens no SQLite file there")
def test_a_ledger_of_0_2_0_opens_whole_and_that_release_then_stops(ledger, voyage, send):
    voyage.script.extend([200, 504])
    with subprocess.Popen(
        [sys.executable, "-c", OLD_WORKER, ledger, voyage.url],
        cwd=release.folder(),
        env=environment(),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as old:
        theirs, by = json.loads(old.stdout.readline()) | {"budgets": []}, ["day", "model", "tenant"]
        assert read_ledger(ledger, by).to_dict() == theirs
        meter = Meter(ledger=ledger, tier=1, period="month")
        assert (meter.report(by).to_dict(), len(meter.unsettled())) == (theirs, 1)
        meter.set_budget(400 * TOKEN)
        refusals = old.communicate("\n", timeout=60)[0].splitlines()
    assert (len(refusals), "upgrade voyage-tok" in refusals[1], len(voyage.seen)) == (2, True, 3)
    with meter.scope(tenant="acme", budget=350 * TOKEN):
        assert meter.remaining == 50 * TOKEN
    send(meter)
    with pytest.raises(BudgetExceededError):
        send(meter)
