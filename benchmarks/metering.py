"""What a meter adds to a call, how many requests a ledger takes, and how full it keeps a minute."""

import asyncio
import atexit
import importlib
import json
import random
import shutil
import statistics
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.support import postgres

from .harness import NEW, OLD, best_process, in_new_process, same, seconds, timed, under
from .inputs import FOLDER
from .traffic import idling

QUERY = "How long should green tea steep?"
ROWS, TENANTS, DAYS = 1_000_000, 200, 365
MODELS = "voyage-4", "voyage-4-large", "rerank-2.5"
CLIENTS = [
    "the official SDK",
    "requests",
    "aiohttp",
    "httpx",
    "async httpx",
    "httpx2",
    "async httpx2",
]
HUNDRED = range(100)
WINDOW, TOKENS_A_WINDOW = 5, 400_000


def _options(ledger):
    """A budget, a period and pacing, with limits that are never reached."""
    from tests.metering.samples import catalog_with

    catalog = catalog_with(FOLDER, tokens_per_minute=10**12, requests_per_minute=10**9)
    return {
        "budget": 10**6,
        "period": "month",
        "ledger": ledger,
        "tier": 1,
        "catalog": str(catalog),
    }


def _caller(client, url, body, loop):
    """A function that makes a hundred calls with one client, and gives the seconds of each."""
    if client == "the official SDK":
        import voyageai

        sdk = voyageai.Client("test", base_url=url.rpartition("/")[0])
        return lambda: [timed(lambda: sdk.embed([QUERY], "voyage-4", "query"))[0] for _ in HUNDRED]
    library = importlib.import_module(client.removeprefix("async "))
    if client in ("requests", "httpx", "httpx2"):
        http = library.Session() if client == "requests" else library.Client()
        return lambda: [timed(lambda: http.post(url, json=body))[0] for _ in HUNDRED]

    async def make():
        return library.ClientSession() if client == "aiohttp" else library.AsyncClient()

    async def call():
        started = time.perf_counter()
        response = await session.post(url, json=body)
        await (response.read() if client == "aiohttp" else response.aread())
        return time.perf_counter() - started

    async def calls():
        return [await call() for _ in HUNDRED]

    session = loop.run_until_complete(make())
    atexit.register(lambda: client == "aiohttp" and loop.run_until_complete(session.close()))
    return lambda: loop.run_until_complete(calls())


def added(ledger, client, url, rounds=20):
    """The median seconds of a call to loopback, without `instrument()` and with it, in turns."""
    import voyage_tok

    meter = voyage_tok.Meter(**_options(ledger))
    earlier = meter.report().total.requests
    body = {"model": "voyage-4", "input": [QUERY], "input_type": "query"}
    calls, took = _caller(client, url, body, asyncio.new_event_loop()), ([], [])
    for _ in range(5 + rounds):
        took[0].extend(calls())
        with meter.instrument():
            took[1].extend(calls())
    same(len(took[1]), meter.report().total.requests - earlier)
    return [statistics.median(each[500:]) for each in took]


def untouched(client, url, rounds=20):
    """The median seconds of another service's call before `instrument()`, and then under it."""
    import voyage_tok

    calls = _caller(client, url, {"input": [QUERY]}, asyncio.new_event_loop())
    # An adapter stays in its library for good, so these can't take turns.
    before = [each for _ in range(rounds) for each in calls()]
    voyage_tok.Meter().instrument()
    after = [each for _ in range(rounds) for each in calls()]
    return statistics.median(before), statistics.median(after)


def throughput(ledger, duration=4):
    """Requests a second through four processes. Replies are made in process, to spare the CPU."""
    import httpx

    import voyage_tok
    from tests.metering.fleet import FORK

    meter = voyage_tok.Meter(**_options(ledger))
    answer = httpx.MockTransport(lambda _: httpx.Response(200, json={"usage": {"total_tokens": 7}}))
    ready, counts = FORK.Barrier(4), FORK.SimpleQueue()

    def work(number):
        http = httpx.Client(base_url="http://gateway", transport=meter.transport(answer))

        def send():
            with meter.scope(tenant=f"tenant-{number}", budget=10**5):
                http.post("/embeddings", json={"model": "voyage-4", "input": [QUERY]})

        send()
        for loading in set(threading.enumerate()) - {threading.current_thread()}:
            loading.join()  # The engine.
        send(), ready.wait(60)
        sent, end = 0, time.monotonic() + duration
        while time.monotonic() < end:
            send()
            sent += 1
        counts.put(sent)

    before = meter.report().total.requests
    workers = [FORK.Process(target=work, args=[number]) for number in range(4)]
    for step in ("start", "join"):
        for worker in workers:
            getattr(worker, step)()
    same(0, *(worker.exitcode for worker in workers))
    sent = sum(counts.get() for _ in workers)
    same(sent + 8, meter.report().total.requests - before)
    return sent / duration


def paced(ledger):
    """Bulk senders' share of the allowed tokens, the 429s, and the waits of queries beside them."""
    import httpx

    import voyage_tok
    from tests.metering.samples import catalog_with
    from tests.support.processes import python
    from tests.support.servers import serve
    from tests.support.voyage_server import Voyage
    from voyage_tok.metering import pacing

    catalog = catalog_with(FOLDER, tokens_per_minute=TOKENS_A_WINDOW)
    options = {"ledger": ledger, "tier": 1, "catalog": str(catalog)}
    pacing.WINDOW, waits = WINDOW, []
    http = httpx.Client(transport=voyage_tok.Meter(**options).transport())
    query = {"model": "voyage-4", "input": [QUERY], "input_type": "query"}
    with (
        serve(voyage := Voyage(TOKENS_A_WINDOW, 2_000, WINDOW)) as server,
        ThreadPoolExecutor() as pool,
    ):
        code = "import sys; from tests.metering.fleet import spend; spend(*sys.argv[1:])"
        bulk = pool.submit(python, code, server.url, json.dumps(options), 1_000, 16_000, 10, WINDOW)
        while not bulk.done():
            took = timed(lambda: http.post(f"{server.url}/embeddings", json=query))[0]
            waits += [took] if any(tokens >= 1_000 for _, tokens in voyage.paid) else []
            time.sleep(0.05)
        bulk.result()
    paid = [(at, tokens) for at, tokens in voyage.paid if tokens >= 1_000]
    # The last window is left out, since the work runs out in it.
    first, last = paid[0][0], paid[-1][0]
    end = next(at for at, _ in paid if at > last - WINDOW / 2)
    windows = (end - first) / WINDOW
    share = sum(tokens for at, tokens in paid if at < end) / (TOKENS_A_WINDOW * windows)
    return share, windows, voyage.too_many, statistics.quantiles(waits, n=20)[-1]


def fill(path, rows=ROWS):
    """A year of requests, written by the ledger's own code, many to a transaction."""
    from voyage_tok.billing.bill import Tally
    from voyage_tok.billing.spend import priced
    from voyage_tok.catalog import load_catalog
    from voyage_tok.metering.ledger import Ledger, RowKey, new_id

    ledger, rng, catalog = Ledger(Path(path)), random.Random(0), load_catalog()

    def write(transaction):
        for row in range(rows):
            model, tags = rng.choice(MODELS), {"tenant": f"tenant-{rng.randrange(TENANTS)}"}
            spend = priced(catalog.model(model), Tally(rng.randint(5, 50_000)))
            sent = transaction.now - DAYS * 86_400 * (1 - row / rows)
            ledger.put(transaction, RowKey(new_id(), model, tags), spend, sent)

    ledger.database.transact(write)


def _large_ledger(folder):
    kept = FOLDER / "ledger-2.db"
    if not kept.exists():
        in_new_process(NEW, fill, str(folder / "filling.db"))
        shutil.move(folder / "filling.db", kept)
    return shutil.copyfile(kept, folder / "million.db")


def _at_least(job, detail, figure, target, spell):
    return job, detail, spell(figure), spell(target), "met" if figure >= target else "**missed**"


def _ledger_rows(name, ledger, clients, idle):
    for client in clients:
        line = OLD if client == "the official SDK" else NEW
        bare, metered = in_new_process(line, added, ledger, client, f"{idle}/embeddings")
        job, detail = f"Added to one query, {client}, {name}", f"to {seconds(bare)}"
        more = (metered - bare) * 1_000
        # Only a ledger on this machine's disk has a target.
        yield (
            (job, detail, f"{more:.3g} ms", "", "")
            if name == "PostgreSQL"
            else under(job, more, 1, "ms", detail)
        )
    rate = in_new_process(NEW, throughput, ledger)
    job, detail = f"Requests a second over 4 processes, {name}", "two budgets and pacing"
    if name == "PostgreSQL":
        yield job, detail, f"{rate:,.0f}", "", ""
    else:
        yield _at_least(job, detail, rate, 1_000, "{:,.0f}".format)


def _pacing_rows(name, ledger):
    share, windows, refused, slowest = in_new_process(NEW, paced, ledger)
    same(0, refused)
    detail = f"{windows:.0f} windows of {WINDOW} s, no 429"
    yield _at_least(
        f"Allowed tokens used by 32 bulk senders, {name}", detail, share, 0.85, "{:.1%}".format
    )
    yield under("A query beside them, 95th percentile", slowest * 1_000, 50, "ms", "the whole call")


def rows():
    FOLDER.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=FOLDER) as name, idling() as idle:
        folder = Path(name)
        large = _large_ledger(folder)
        for by in ("model", "day", "tenant", "month --by tenant"):
            command = "-m", "voyage_tok", "usage", large, "--json", "--by", *by.split()
            took, _, output = best_process(NEW, *command, runs=3)
            same(ROWS, json.loads(output)["total"]["requests"])
            yield under(f"`usage --by {by}`, a million rows", took, 2, "s", "the whole process")
        yield from _ledger_rows("a new ledger", str(folder / "new.db"), CLIENTS, idle)
        yield from _ledger_rows("a million rows", str(large), ["httpx"], idle)
        for client in ("requests", "httpx", "aiohttp"):
            before, after = in_new_process(NEW, untouched, client, f"{idle}/other")
            job, detail = (
                f"Another service's call under `instrument()`, {client}",
                f"to {seconds(before)}",
            )
            yield under(job, (after / before - 1) * 100, 5, "%", detail)
        yield from _pacing_rows("SQLite", str(folder / "paced.db"))
        with postgres.running() as server:
            yield from _ledger_rows("PostgreSQL", server.new_ledger(), ["httpx"], idle)
            yield from _pacing_rows("PostgreSQL", server.new_ledger())
