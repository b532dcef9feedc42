"""What a meter adds to a call, how many requests a ledger takes, and how full it keeps a minute."""

import asyncio
import json
import random
import shutil
import statistics
import tempfile
import time
from contextlib import nullcontext
from pathlib import Path

from .harness import NEW, OLD, best_process, in_new_process, same, seconds, timed, under
from .inputs import FOLDER

QUERY = "How long should green tea steep, and at what temperature?"
ROWS, TENANTS, DAYS = 1_000_000, 200, 365
MODELS = "voyage-4", "voyage-4-large", "rerank-2.5"
WINDOW, TOKENS_A_WINDOW = 5, 400_000


def _options(ledger):
    """A budget, a period and pacing, with limits that are never reached."""
    from tests.metering.samples import catalog_with

    catalog = catalog_with(Path(ledger).parent, tokens_per_minute=10**12, requests_per_minute=10**9)
    return {
        "budget": 10**6,
        "period": "month",
        "ledger": ledger,
        "tier": 1,
        "catalog": str(catalog),
    }


def added(ledger, client, calls=2_000):
    """The median seconds of a call to loopback, without a meter and with one, in turns."""
    import httpx

    import voyage_tok
    from tests.support.servers import serve
    from tests.support.voyage_server import Voyage

    meter = voyage_tok.Meter(**_options(ledger))
    body = {"model": "voyage-4", "input": [QUERY], "input_type": "query"}
    with serve(voyage := Voyage()) as server, asyncio.Runner() as runner:
        # The stand-in's own minute would grow with every request, and slow both sides.
        voyage.window, url = 0, f"{server.url}/embeddings"
        if client == "the official SDK":
            import voyageai

            sdk = voyageai.Client("test", base_url=server.url)
            sends = [lambda: sdk.embed([QUERY], "voyage-4", "query")] * 2
        elif client == "httpx":
            both = httpx.Client(), httpx.Client(transport=meter.transport())
            sends = [lambda http=http: http.post(url, json=body) for http in both]
        else:
            both = httpx.AsyncClient(), httpx.AsyncClient(transport=meter.transport())
            sends = [lambda http=http: runner.run(http.post(url, json=body)) for http in both]
        rounds = [], []
        for _ in range(1 + calls // 100):
            for metered, send in enumerate(sends):
                patched = metered and client == "the official SDK"
                with meter.instrument() if patched else nullcontext():
                    rounds[metered].extend(timed(send)[0] for _ in range(100))
    return [statistics.median(each[100:]) for each in rounds]


def throughput(ledger, duration=4):
    """Requests a second through four processes. Replies are made in process, to spare the CPU."""
    import httpx

    import voyage_tok
    from tests.metering.fleet import FORK

    meter = voyage_tok.Meter(**_options(ledger))
    answer = httpx.MockTransport(
        lambda _: httpx.Response(200, json={"usage": {"total_tokens": 12}})
    )
    ready, counts = FORK.Barrier(4), FORK.SimpleQueue()

    def work(number):
        http = httpx.Client(base_url="http://gateway", transport=meter.transport(answer))

        def send():
            with meter.scope(tenant=f"tenant-{number}", budget=10**5):
                http.post("/embeddings", json={"model": "voyage-4", "input": [QUERY]})

        send(), send(), ready.wait(60)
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
    """The share of the allowed tokens that 32 senders use, and the 429s that they get."""
    from tests.metering.samples import catalog_with
    from tests.support.processes import python
    from tests.support.servers import serve
    from tests.support.voyage_server import Voyage

    catalog = catalog_with(Path(ledger).parent, tokens_per_minute=TOKENS_A_WINDOW)
    options = json.dumps({"ledger": ledger, "tier": 1, "catalog": str(catalog)})
    with serve(voyage := Voyage(TOKENS_A_WINDOW, 2_000, WINDOW)) as server:
        code = "import sys; from tests.metering.fleet import spend; spend(*sys.argv[1:])"
        python(code, server.url, options, 1_000, 16_000, 10, WINDOW)
    # The last window is left out, since the work runs out in it.
    first, last = voyage.paid[0][0], voyage.paid[-1][0]
    end = next(at for at, _ in voyage.paid if at > last - WINDOW / 2)
    used = sum(tokens for at, tokens in voyage.paid if at < end)
    windows = (end - first) / WINDOW
    return used / (TOKENS_A_WINDOW * windows), windows, voyage.too_many


def fill(path):
    """A year of requests, written by the ledger's own code, many to a transaction."""
    from voyage_tok.billing.bill import Tally
    from voyage_tok.billing.spend import priced
    from voyage_tok.catalog import load_catalog
    from voyage_tok.metering.ledger import Entry, Ledger, new_id

    ledger, rng, catalog = Ledger(Path(path)), random.Random(0), load_catalog()

    def write(transaction):
        for row in range(ROWS):
            model, tags = rng.choice(MODELS), {"tenant": f"tenant-{rng.randrange(TENANTS)}"}
            spend = priced(catalog.model(model), Tally(rng.randint(5, 50_000)))
            then = transaction._replace(now=transaction.now - DAYS * 86_400 * (1 - row / ROWS))
            ledger.put(then, Entry(new_id(), model, tags), spend)

    ledger.database.transact(write)


def _large_ledger(folder):
    kept = FOLDER / "ledger-1.db"
    if not kept.exists():
        in_new_process(NEW, fill, str(folder / "filling.db"))
        shutil.move(folder / "filling.db", kept)
    return shutil.copyfile(kept, folder / "million.db")


def _at_least(job, detail, figure, target, spell):
    return job, detail, spell(figure), spell(target), "met" if figure >= target else "**missed**"


def rows():
    FOLDER.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=FOLDER) as name:
        folder = Path(name)
        large = _large_ledger(folder)
        for by in ("model", "day", "tenant", "month --by tenant"):
            command = "-m", "voyage_tok", "usage", large, "--json", "--by", *by.split()
            took, _, output = best_process(NEW, *command, runs=3)
            same(ROWS, json.loads(output)["total"]["requests"])
            yield under(f"`usage --by {by}`, a million rows", took, 2, "s", "the whole process")
        for size, ledger in (("a new ledger", folder / "new.db"), ("a million rows", large)):
            for line, client in ((OLD, "the official SDK"), (NEW, "httpx"), (NEW, "async httpx")):
                bare, metered = in_new_process(line, added, str(ledger), client)
                job, detail = f"Added to one query, {client}, {size}", f"to {seconds(bare)}"
                yield under(job, (metered - bare) * 1_000, 1, "ms", detail)
            rate = in_new_process(NEW, throughput, str(ledger))
            job = f"Requests a second over 4 processes, {size}"
            yield _at_least(job, "two budgets and pacing", rate, 1_000, "{:,.0f}".format)
        share, windows, refused = in_new_process(NEW, paced, str(folder / "paced.db"))
        same(0, refused)
        detail = f"{windows:.0f} windows of {WINDOW} s, no 429"
        yield _at_least("Allowed tokens used by 32 senders", detail, share, 0.95, "{:.1%}".format)
