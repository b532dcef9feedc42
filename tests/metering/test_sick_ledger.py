"""A ledger that is locked, frozen or behind a pooler doesn't take its service down."""

import asyncio
import os
import signal
import sqlite3
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import httpx
import pytest

from voyage_tok import Meter
from voyage_tok.error import LedgerError
from voyage_tok.metering import books, database

from ..support import postgres as postgresql
from ..support.processes import python
from .samples import TOKEN, body
from .test_clients import figures
from .test_processes import fleet, seen_by_another_process


@contextmanager
def locked(ledger):
    if ledger.startswith("postgresql"):
        import psycopg

        with psycopg.connect(ledger) as other:
            other.execute("LOCK TABLE voyage_tok_ledger")
            yield
    else:
        with closing(sqlite3.connect(ledger, isolation_level=None)) as other:
            other.execute("BEGIN IMMEDIATE")
            yield


def test_async_requests_fail_together_and_leave_the_loops_executor_free(ledger, voyage):
    meter = Meter(budget=1, ledger=ledger, max_wait=0.5)

    async def main():
        loop, blocked = asyncio.get_running_loop(), threading.Event()
        loop.set_default_executor(ThreadPoolExecutor(1))
        # The requests must end although the only thread of the default executor is taken.
        loop.run_in_executor(None, blocked.wait, 60)
        try:
            async with httpx.AsyncClient(base_url=voyage.url, transport=meter.transport()) as http:
                posts = [http.post("/embeddings", json=body()) for _ in range(30)]
                # One after another, they would take 15 s.
                return await asyncio.wait_for(asyncio.gather(*posts, return_exceptions=True), 10)
        finally:
            blocked.set()

    with locked(ledger):
        assert [isinstance(each, LedgerError) for each in asyncio.run(main())] == [True] * 30
    assert (voyage.seen, figures(meter)) == ([], (0, 0, 0))


def test_with_nothing_to_enforce_it_sends_and_writes_later(ledger, voyage, metered, monkeypatch):
    monkeypatch.setattr("voyage_tok.metering.hold.BRIEF_SECONDS", 0.05)
    meter = Meter(ledger=ledger)
    with locked(ledger), meter.scope(tenant="acme"):
        statuses = [metered(meter).post("/embeddings", json=body()).status_code for _ in range(150)]
    assert statuses == [200] * 150
    # Nothing more is asked of the meter, and still it writes.
    assert any(seen_by_another_process(ledger)["total_tokens"] == 15_000 for _ in range(20))
    assert meter.report(tags={"tenant": "acme"}).total.cost == voyage.dollars
    assert figures(meter)[2] == 0


def test_a_stored_budget_is_something_to_enforce(ledger, voyage, metered):
    meter = Meter(ledger=ledger, max_wait=0)
    Meter(ledger=ledger).set_budget(1)
    with locked(ledger), pytest.raises(LedgerError):
        metered(meter).post("/embeddings", json=body())
    assert (voyage.seen, meter.cost) == ([], 0)


def test_a_frozen_server_process(postgres, voyage, metered, monkeypatch):
    monkeypatch.setattr(database, "PATIENCE", 1)
    monkeypatch.setattr(books, "BRIEF_SECONDS", 0.05)
    meter = Meter(budget=1, ledger=postgres.new_ledger(), max_wait=0.3)
    (backend,) = meter._books.ledger.database.read(
        lambda connection: connection.execute("SELECT pg_backend_pid()").fetchone()
    )
    os.kill(backend, signal.SIGSTOP)
    try:
        with pytest.raises(LedgerError, match="no answer"):
            metered(meter).post("/embeddings", json=body())
        assert voyage.seen == []
        deadline = time.monotonic() + 20
        while meter._books.ledger.database.is_sick and time.monotonic() < deadline:
            time.sleep(0.05)
        # It has given that connection up for a new one.
        metered(Meter(budget=1, ledger=meter._books.location)).post("/embeddings", json=body())
    finally:
        os.kill(backend, signal.SIGCONT)
    assert figures(meter) == (100 * TOKEN, 1, 0)


@pytest.mark.usefixtures("small_vocabulary")
def test_behind_pgbouncer(postgres, voyage):
    import psycopg

    if not postgresql.pgbouncer():
        give_up = pytest.fail if os.environ.get("VOYAGE_TOK_REQUIRE_POSTGRES") else pytest.skip
        give_up("this needs PgBouncer")
    with postgresql.pooled(postgres) as url:
        fleet("spend", voyage.url, {"budget": 1, "tier": 1, "ledger": url}, 5, 50, 2)
        total = seen_by_another_process(url.replace("postgresql:", "postgresql+psycopg:"))
        with psycopg.connect(url, autocommit=True) as other:
            left = other.execute(
                """SELECT current_setting('idle_in_transaction_session_timeout'),
                current_setting('lock_timeout'), (SELECT count(*) FROM pg_prepared_statements)"""
            ).fetchone()
    assert (total["requests"], total["total_tokens"], left) == (64, voyage.billed, ("0", "0", 0))


def test_no_request_waits_for_the_whole_engine(voyage):
    code = """if True:
        import sys, threading, httpx, voyage_tok
        from voyage_tok.text import tokenizer
        sent, load = threading.Event(), tokenizer._SharedEngines.engine
        def slowly(file, kind):
            assert sent.wait(30)
            return load(file, kind)
        tokenizer._SharedEngines.engine = slowly
        meter = voyage_tok.Meter()
        http = httpx.Client(base_url=sys.argv[1], transport=meter.transport())
        for text in "green tea|coffee|緑茶|a|rooibos|yerba mate|oolong|chai|pu-erh".split("|"):
            http.post("/embeddings", json={"model": "voyage-4", "input": text})
        sent.set()
        print(meter.report().total.predicted_tokens)"""
    assert int(python(code, voyage.url)) == voyage.billed
