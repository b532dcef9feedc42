"""Budgets, scopes and periods, and what the ledger holds and refuses."""

import asyncio
import datetime
import random
import sqlite3
import time
from contextlib import closing
from decimal import Decimal
from fractions import Fraction
from pathlib import PureWindowsPath

import pytest

from voyage_tok import Meter, read_ledger
from voyage_tok.error import BudgetExceededError, InvalidRequestError, LedgerError
from voyage_tok.files import sqlite_uri

from ..support.postgres import PASSWORD
from ..support.servers import dead_address
from .samples import TOKEN, body, catalog_with, reply, words


@pytest.fixture
def spend(vo):
    def spend(meter, tokens):
        with meter.reserve(vo.estimate([words(tokens)], "voyage-4")) as hold:
            hold.record(reply(tokens))

    return spend


def travel(monkeypatch, moment):
    seconds = datetime.datetime.fromisoformat(moment + "Z").timestamp()
    monkeypatch.setattr(time, "time", lambda: seconds)


def test_a_scopes_budget_counts_all_spend_with_its_tags(ledger, spend):
    meter = Meter(budget=1_000 * TOKEN, ledger=ledger)
    with meter.scope(tenant="acme", job="earlier"):
        spend(meter, 60)
    with meter.scope(job="now"), meter.scope(tenant="acme", budget=100 * TOKEN):
        with pytest.raises(BudgetExceededError, match="for tenant='acme'"):
            spend(meter, 41)
        with meter.scope(user=7):
            spend(meter, 40)
        assert meter.remaining == 0
        with meter.scope(tenant="other", budget=10):
            spend(meter, 500)
            with pytest.raises(BudgetExceededError, match=r"\$0.00006\. Send"):
                spend(meter, 401)
    groups = read_ledger(ledger, ["tenant", "user"]).groups
    assert {key: each.total_tokens for key, each in groups.items()} == {
        ("acme", "7"): 40,
        ("acme", None): 60,
        ("other", None): 500,
    }


def test_each_task_has_its_own_scope():
    meter = Meter()

    async def work(tenant):
        with meter.scope(tenant=tenant):
            await asyncio.sleep(0)
            meter.record(reply(tenant))

    async def main():
        await asyncio.gather(*map(work, [1, 2, 3]))

    asyncio.run(main())
    groups = meter.report("tenant").groups
    assert [(*key, each.total_tokens) for key, each in groups.items()] == [
        ("1", 1),
        ("2", 2),
        ("3", 3),
    ]


@pytest.mark.parametrize(
    ("period", "left"), [("day", [100, 100]), ("month", [0, 100]), (None, [0, 0])]
)
def test_budgets_start_again_each_period(period, left, tmp_path, monkeypatch, vo):
    travel(monkeypatch, "2027-01-30T23:59:59")
    meter = Meter(budget=100 * TOKEN, period=period, ledger=tmp_path / "spend.db")
    with meter.reserve(vo.estimate([words(90)], "voyage-4")) as hold:
        travel(monkeypatch, "2027-01-31T00:00:01")
        hold.record(reply(100))
    assert meter.remaining == left[0] * TOKEN
    travel(monkeypatch, "2027-02-01T00:00:00")
    assert (meter.remaining, meter.cost) == (left[1] * TOKEN, 100 * TOKEN)
    assert list(meter.report("day").groups) == [("2027-01-30",)]


def test_every_sum_is_exact(ledger, tmp_path):
    price, rng = "0.123456789", random.Random(0)
    meter = Meter(ledger=ledger, period="month", catalog=catalog_with(tmp_path, price=price))
    expected = dict.fromkeys(["a", "é'\"%s?\\", ""], Fraction(0))
    for _ in range(60):
        tenant, tokens = rng.choice(list(expected)), rng.randrange(10 ** rng.randint(1, 14))
        expected[tenant] += tokens * Fraction(price) / 10**6
        with meter.scope(tenant=tenant, budget=10**9, n=rng.randrange(3)):
            meter.record(reply(tokens))
            meter.remaining  # noqa: B018
    groups = meter.report("tenant").groups
    assert {tenant: groups[(tenant,)].cost for tenant in expected} == expected
    assert meter.cost == meter.by_model["voyage-4"].cost == sum(expected.values())
    with meter.scope(tenant="a", budget=10**9):
        assert meter.remaining == 10**9 - expected["a"]


def test_a_meter_in_memory_does_not_grow(monkeypatch):
    line = {"batch_id": "b", "custom_id": "a", "response": {"body": reply()}}
    travel(monkeypatch, "2027-01-01T00:00")
    meter = Meter()
    for hour in range(1, 10):
        travel(monkeypatch, f"2027-01-01T0{hour}:00")
        meter.record(reply())
        meter.record(line)
    count = "SELECT count(*) FROM voyage_tok_requests"
    assert meter._books.ledger.database.read(lambda each: each.execute(count).fetchone()[0]) <= 3
    assert meter.usage["total_tokens"] == 1_000


def test_the_ledger_holds_no_text_or_key(tmp_path, metered):
    meter = Meter(ledger=tmp_path / "spend.db", tier=1)
    request = body() | {"input": ["confidential"]}
    metered(meter).post("/embeddings", json=request, headers={"Authorization": "Bearer pa-key"})
    stored = b"".join(path.read_bytes() for path in tmp_path.iterdir())
    assert [word in stored for word in (b"voyage-4", b"confid", b"pa-key")] == [True, False, False]


@pytest.mark.parametrize(
    "content", [b"x", b"name,cost\n" * 100, None], ids=["byte", "CSV", "other"]
)
def test_a_file_that_is_not_a_ledger_is_left_alone(tmp_path, content):
    path = tmp_path / "mine"
    if content:
        path.write_bytes(content)
    else:
        with closing(sqlite3.connect(path)) as other:
            other.execute("CREATE TABLE notes (text)")
    before = path.read_bytes()
    for place in (path, tmp_path):
        with pytest.raises(LedgerError, match="is not a voyage-tok ledger"):
            Meter(ledger=place)
    assert (path.read_bytes(), list(tmp_path.iterdir())) == (before, [path])


def test_a_missing_ledger_is_not_made_by_reading_it(ledger):
    for _ in range(2):
        with pytest.raises(LedgerError, match="no ledger"):
            read_ledger(ledger)


def test_a_newer_ledger_is_refused(ledger):
    Meter(ledger=ledger)._books.ledger.database.transact(
        lambda each: each.connection.execute("UPDATE voyage_tok_ledger SET format = 3")
    )
    with pytest.raises(LedgerError, match=r"format 3.*upgrade"):
        Meter(ledger=ledger)


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://meter:s3cret@{}/db",
        "postgresql://meter:s3cret%zz@{}/db",
        "postgresql://{}/db?password=s3cret&sslmode=s3cret",
        "postgresql://meter:s3cret@[{}/db",
        "mysql://meter:s3cret@{}/db",
        "host={} password=s3cret",
    ],
)
def test_no_error_shows_a_password(url):
    pytest.importorskip("psycopg")
    with dead_address() as address, pytest.raises((LedgerError, InvalidRequestError)) as caught:
        Meter(ledger=url.format(address.removeprefix("http://")))
    assert "s3cret" not in str(caught.value)
    assert caught.value.__context__ is None or caught.value.__suppress_context__


def test_a_meter_shows_no_password(postgres):
    assert PASSWORD not in repr(Meter(ledger=postgres.new_ledger()))


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: Meter(period="week"), "period is 'week'"),
        (lambda: Meter(tier="1"), "tier is '1'"),
        (lambda: Meter(ledger=""), "neither a file"),
        (lambda: Meter().scope(budget=1), "has none"),
        (lambda: Meter().scope(model="a"), "can't name a tag"),
        (lambda: Meter().scope(**{"a b": "c"}), "can't name a tag"),
        (lambda: Meter().scope(tenant=None), "tenant is None"),
        (lambda: Meter().scope(tenant="a" * 257), "256 at most"),
        (lambda: Meter().reserve(Decimal(1)), "takes an Estimate"),
        (lambda: Meter().report(start="January"), "not a day"),
        (lambda: Meter().report(start="2027-02-01", end="2027-01-01"), "is after"),
        (lambda: Meter().transport("http://gateway"), "takes an httpx transport"),
    ],
)
def test_bad_arguments(call, cause):
    with pytest.raises(InvalidRequestError, match=cause):
        call()


@pytest.mark.parametrize(
    ("path", "uri"),
    [
        (r"\\server\share\my spend.db", "file:////server/share/my%20spend.db?mode=ro"),
        (r"C:\data\spend.db", "file:///C:/data/spend.db?mode=ro"),
    ],
)
def test_a_windows_path_gives_sqlite_no_host(path, uri):
    assert sqlite_uri(PureWindowsPath(path), "ro") == uri


def test_a_ledgers_name_may_hold_what_is_special_in_a_uri(tmp_path):
    path = tmp_path / "a b?mode=ro#%41é.db"
    Meter(ledger=path).record(reply(5))
    # With two slashes in front, it has the form of a network path.
    with closing(sqlite3.connect(sqlite_uri(type(path)(f"/{path}"), "ro"), uri=True)) as database:
        assert database.execute("SELECT total_tokens FROM voyage_tok_days").fetchall() == [(5,)]
    assert path.is_file()


def test_a_sqlite_that_is_too_old_is_named(monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 23, 1))
    with pytest.raises(LedgerError, match=r"SQLite 3\.24 or later"):
        Meter()
