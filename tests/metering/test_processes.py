"""Many processes on one ledger, and what they leave behind when things break."""

import json
import pickle
import sqlite3
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from decimal import Decimal

import httpx
import pytest

from voyage_tok import Meter, read_ledger
from voyage_tok.error import InvalidRequestError, LedgerError
from voyage_tok.metering import books

from ..support.processes import COMMAND, python, run
from ..support.vocabulary import official_sdk_cache
from .samples import TOKEN, body, catalog_with, reply

pytestmark = pytest.mark.usefixtures("small_vocabulary")


def fleet(function, url, options, *arguments):
    code = f"import sys; from tests.metering import fleet; fleet.{function}(*sys.argv[1:])"
    # LangChain counts tokens too, with the official SDK.
    offline = {"HF_HUB_CACHE": official_sdk_cache(), "HF_HUB_OFFLINE": 1}
    python(code, url, json.dumps(options, default=str), *arguments, **offline)


def seen_by_another_process(ledger):
    return json.loads(run([*COMMAND, "usage", ledger, "--json"]).stdout)["total"]


def test_32_senders_stop_within_one_request_of_the_budget(ledger, voyage):
    budget, voyage.delay = Decimal("0.005"), 0.005
    fleet("spend", voyage.url, {"budget": budget, "ledger": ledger}, 200, 1_000)
    total = read_ledger(ledger).total
    assert budget - 1_000 * TOKEN < voyage.dollars <= budget
    assert (total.cost, total.total_tokens) == (voyage.dollars, voyage.billed)
    assert total.requests == total.predicted_requests == len(voyage.paid)
    assert (total.unsettled_requests, total.mispredicted_requests) == (0, 0)


def test_32_senders_get_no_429_over_several_minutes(ledger, voyage, tmp_path):
    voyage.limits, voyage.window = (5_000, 20), 0.3
    catalog = catalog_with(tmp_path, tokens_per_minute=5_000, requests_per_minute=20)
    fleet("spend", voyage.url, {"ledger": ledger, "tier": 1, "catalog": catalog}, 10, 500, 3, 0.3)
    assert (voyage.too_many, len(voyage.paid)) == (0, 96)
    assert read_ledger(ledger).total.total_tokens == voyage.billed > 4 * 5_000


def test_killed_processes_lose_nothing_and_lock_nothing(ledger, voyage, metered):
    fleet("get_killed", voyage.url, {"ledger": ledger, "budget": 100, "tier": 3}, 6)
    meter = Meter(ledger=ledger, budget=100, tier=3)
    metered(meter).post("/embeddings", json=body()).raise_for_status()
    total = meter.report().total
    assert 0 < total.unsettled_requests <= 6 * 2 * 8
    assert total.cost - total.unsettled_cost <= voyage.dollars <= total.cost
    assert total.cost == total.requests * 100 * TOKEN == 100 - meter.remaining


def test_a_full_disk_stops_requests_but_loses_no_reply(voyage, tmp_path):
    code = """if True:
        import resource, signal, sys, httpx, voyage_tok
        from tests.metering.samples import body
        meter = voyage_tok.Meter(ledger=sys.argv[1], budget=1)
        http = httpx.Client(base_url=sys.argv[2], transport=meter.transport())
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        replies = refusals = 0
        for room in range(150_000, 250_000, 10_000):
            resource.setrlimit(resource.RLIMIT_FSIZE, (room, -1))
            try:
                while True:
                    replies += http.post("/embeddings", json=body()).status_code == 200
            except voyage_tok.error.LedgerError:
                refusals += 1
        resource.setrlimit(resource.RLIMIT_FSIZE, (-1, -1))
        print(replies, refusals)"""
    replies, refusals = map(int, python(code, tmp_path / "spend.db", voyage.url).split())
    total = read_ledger(tmp_path / "spend.db").total
    assert (replies, refusals) == (len(voyage.paid), 10)
    assert (total.cost, total.unsettled_requests) == (voyage.dollars, 0)
    assert replies > 0


def test_a_database_that_crashes_and_comes_back(postgres, voyage, metered):
    meter = Meter(ledger=postgres.new_ledger(), budget=100, tier=3)
    http, stop = metered(meter), threading.Event()

    def lane():
        replies = 0
        while not stop.is_set():
            replies += http.post("/embeddings", json=body()).status_code == 200
        return replies

    with ThreadPoolExecutor(4) as pool:
        lanes = [pool.submit(lane) for _ in range(4)]
        try:
            for _ in range(2):
                seen = len(voyage.paid)
                while len(voyage.paid) < seen + 10 and not any(each.done() for each in lanes):
                    time.sleep(0.01)
                postgres.crash()
                postgres.start()
        finally:
            stop.set()
    total = meter.report().total
    assert sum(each.result() for each in lanes) == len(voyage.paid) == total.requests
    assert (total.cost, total.unsettled_requests) == (voyage.dollars, 0)


def test_a_reply_outlives_a_ledger_that_fails_after_it(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(books, "BRIEF_SECONDS", 0.02)
    meter = Meter(budget=1, ledger=tmp_path / "spend.db", max_wait=0)
    with closing(sqlite3.connect(tmp_path / "spend.db", isolation_level=None)) as other:

        def answer(request):
            other.execute("BEGIN IMMEDIATE")
            return httpx.Response(200, json=reply(90))

        http = httpx.Client(transport=meter.transport(httpx.MockTransport(answer)))
        assert http.post("http://gateway/embeddings", json=body(100)).json() == reply(90)
        meter.record(reply(5))
        with pytest.raises(LedgerError, match="locked"):
            http.post("http://gateway/embeddings", json=body())
        assert "will be written" in caplog.text
        assert seen_by_another_process(tmp_path / "spend.db")["unsettled_cost"] == "0.000006"
        other.execute("ROLLBACK")
    assert (meter.cost, meter.report().total.unsettled_cost) == (95 * TOKEN, 0)


def test_a_copy_spends_from_the_same_ledger(ledger):
    meter = Meter(budget=1, ledger=ledger)
    copy = pickle.loads(pickle.dumps(meter))
    with meter.scope(tenant="acme"):
        copy.record(reply())
    assert meter.report("tenant").groups[("acme",)].cost == 100 * TOKEN == 1 - copy.remaining


def test_a_meter_in_memory_refuses_to_spend_in_another_process():
    with pytest.raises(InvalidRequestError, match="ledger="):
        pickle.dumps(Meter())
    code = """if True:
        import os, voyage_tok
        meter, estimate = voyage_tok.Meter(1), voyage_tok.Client().estimate(["a"], "voyage-4")
        if os.fork() == 0:
            try:
                meter.reserve(estimate)
            except voyage_tok.error.InvalidRequestError as error:
                print(error, flush=True)
            os._exit(0)
        os.wait()
        with meter.reserve(estimate):
            print(meter.usage["total_tokens"])"""
    refusal, held = python(code).splitlines()
    assert ("ledger=" in refusal, held) == (True, "1")


def test_spend_is_kept_after_the_process_reads_its_own_ledger_as_a_file(tmp_path):
    """Closing any handle on a file drops the process's locks on it, SQLite's among them."""
    meters = [Meter(ledger=tmp_path / "spend.db") for _ in range(2)]
    for requests in (2, 4):
        for meter in meters:
            meter.record(reply())
        for path in tmp_path.iterdir():
            path.read_bytes()
        assert seen_by_another_process(tmp_path / "spend.db")["requests"] == requests


def test_a_ledger_that_is_deleted_does_not_start_again_unasked(tmp_path, vo):
    meter = Meter(ledger=tmp_path / "spend.db")
    meter.record(reply())
    for path in tmp_path.iterdir():
        path.unlink()
    with pytest.raises(LedgerError, match="no ledger"), meter.reserve(vo.estimate("a", "voyage-4")):
        pass
    assert Meter(ledger=tmp_path / "spend.db").cost == 0


def test_many_processes_can_make_the_ledger_at_once(ledger):
    code = """if True:
        import sys
        from voyage_tok import Meter
        from tests.metering.fleet import FORK, run_all
        from tests.metering.samples import reply
        ready = FORK.Barrier(6)
        def work():
            ready.wait()
            Meter(ledger=sys.argv[1]).record(reply())
        run_all([FORK.Process(target=work) for _ in range(6)])"""
    python(code, ledger)
    assert read_ledger(ledger).total.requests == 6
