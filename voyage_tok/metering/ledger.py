"""The ledger: a row for each request, and the sums that keep checks and reports quick.

`requests` is the record. `totals` sums it by tags, day and model, and `days` by day and model.
`spent` has a running cost for every budget of each kind (a period and tags' names) in `budgets`.
"""

import functools
import json
import os
import time
from collections.abc import Hashable, Iterable, Sequence
from decimal import ROUND_CEILING, Decimal
from operator import sub
from pathlib import Path
from typing import Any, NamedTuple

from ..billing.estimate import EXACT, tidy
from ..billing.spend import COUNTS, MONEY, NOTHING, Spend, figures
from ..display import dollars
from ..error import BudgetExceededError
from . import pacing
from .database import Transaction, opened
from .dialect import Connection
from .scopes import Budget, Tags, spelled

# Money is two integers, billionths of a dollar and billionths of those, so that SQL sums exactly.
_BILLION = 10**9
FIGURES = [*(f"{name}_{unit}" for name in MONEY for unit in ("nano", "atto")), *COUNTS]
_ZEROS = (0,) * len(FIGURES)
_TYPED = ", ".join(f"{name} BIGINT NOT NULL" for name in FIGURES)
_MARKS = ", ".join("?" * len(FIGURES))
_ADD = ", ".join(f"{name} = t.{name} + excluded.{name}" for name in FIGURES)
_TABLES = [
    f"""CREATE TABLE voyage_tok_requests (
        id TEXT PRIMARY KEY, at DOUBLE PRECISION NOT NULL, model TEXT NOT NULL,
        tags TEXT NOT NULL, {_TYPED}) {{keyed}}""",
    f"""CREATE TABLE voyage_tok_totals (
        tags TEXT, day TEXT, model TEXT, {_TYPED}, PRIMARY KEY (tags, day, model)) {{keyed}}""",
    f"""CREATE TABLE voyage_tok_days (
        day TEXT, model TEXT, {_TYPED}, PRIMARY KEY (day, model)) {{keyed}}""",
    "CREATE TABLE voyage_tok_budgets (kind TEXT PRIMARY KEY) {keyed}",
    """CREATE TABLE voyage_tok_spent (
        budget TEXT PRIMARY KEY, nano BIGINT NOT NULL, atto BIGINT NOT NULL) {keyed}""",
    *pacing.TABLES,
]
_SELECT_REQUEST = f"SELECT at, {', '.join(FIGURES)} FROM voyage_tok_requests WHERE id = ?"
_INSERT_REQUEST = f"INSERT INTO voyage_tok_requests VALUES (?, ?, ?, ?, {_MARKS})"
_UPDATE_REQUEST = f"UPDATE voyage_tok_requests SET ({', '.join(FIGURES)}) = ({_MARKS}) WHERE id = ?"
_ADD_TO_TOTALS = f"""INSERT INTO voyage_tok_totals AS t VALUES (?, ?, ?, {_MARKS})
    ON CONFLICT (tags, day, model) DO UPDATE SET {_ADD}"""
_ADD_TO_DAYS = f"""INSERT INTO voyage_tok_days AS t VALUES (?, ?, {_MARKS})
    ON CONFLICT (day, model) DO UPDATE SET {_ADD}"""
_ADD_TO_SPENT = """INSERT INTO voyage_tok_spent AS t VALUES (?, ?, ?) ON CONFLICT (budget)
    DO UPDATE SET nano = t.nano + excluded.nano, atto = t.atto + excluded.atto"""
_COLUMNS = {"model": "model", "day": "day", "month": "substr(day, 1, 7)"}
_PERIOD_LENGTHS = {None: 0, "month": len("2027-01"), "day": len("2027-01-31")}
# Seconds for which a ledger in memory keeps a settled request apart from the sums.
_MEMORY = 600

Key = tuple[str | None, ...]


class Entry(NamedTuple):
    """What a request's row is known by."""

    id: str
    model: str
    tags: Tags


def new_id() -> str:
    """In order of time, so that new rows go to the end of their table."""
    return f"{time.time_ns() // 1000:014x}{os.urandom(7).hex()}"


class Ledger:
    def __init__(self, location: str | Path | None, create: bool = True) -> None:
        self.database = opened(location, _TABLES, create)
        self.identity: Hashable = location or object()
        self._forgotten = time.time()

    def has(self, transaction: Transaction, entry: Entry) -> bool:
        return bool(transaction.connection.execute(_SELECT_REQUEST, [entry.id]).fetchall())

    def add(self, transaction: Transaction, entry: Entry, spend: Spend) -> bool:
        """Write a request, unless the ledger has it already."""
        if new := not self.has(transaction, entry):
            self.put(transaction, entry, spend)
        return new

    def put(self, transaction: Transaction, entry: Entry, spend: Spend) -> None:
        """Make `spend` what a request is charged. It stays in the day when it was first put."""
        execute = transaction.connection.execute
        row = execute(_SELECT_REQUEST, [entry.id]).fetchone()
        at, old = (row[0], row[1:]) if row else (transaction.now, _ZEROS)
        new, tags = columns(spend), spelled(entry.tags)
        if new == old:
            return
        if spend == NOTHING:
            execute("DELETE FROM voyage_tok_requests WHERE id = ?", [entry.id])
        elif row:
            execute(_UPDATE_REQUEST, [*new, entry.id])
        else:
            execute(_INSERT_REQUEST, [entry.id, at, entry.model, tags, *new])
        day, change = _day(at), list(map(sub, new, old))
        execute(_ADD_TO_TOTALS, [tags, day, entry.model, *change])
        execute(_ADD_TO_DAYS, [day, entry.model, *change])
        if any(cost := change[:2]):
            for (kind,) in execute("SELECT kind FROM voyage_tok_budgets").fetchall():
                if budget := _budget_key(kind, day, entry.tags):
                    execute(_ADD_TO_SPENT, [budget, *cost])
        if self.database.in_memory and transaction.now > self._forgotten + _MEMORY:
            self._forget(transaction)

    def move(self, transaction: Transaction, old: Entry, new: Entry, spend: Spend) -> None:
        """A row that was forgotten is in the sums for good, and is not written again."""
        if self.has(transaction, old):
            self.put(transaction, old, NOTHING)
            self.put(transaction, new, spend)

    def check(self, transaction: Transaction, budgets: Iterable[Budget], cost: Decimal) -> None:
        for budget in budgets:
            spent = self.spent(transaction, budget)
            if EXACT.add(spent, cost) > budget.amount:
                when = {None: "", "day": " today", "month": " this month"}[budget.period]
                whose = ", ".join(f"{name}={value!r}" for name, value in budget.tags.items())
                raise BudgetExceededError(
                    f"This would cost {dollars(cost)} on top of the {dollars(spent)} spent{when}, "
                    f"passing the budget of {dollars(budget.amount)}{whose and ' for '}{whose}. "
                    "Send less, or raise the budget."
                )

    def spent(self, transaction: Transaction, budget: Budget) -> Decimal:
        execute = transaction.connection.execute
        kind = " ".join([budget.period or "ever", *sorted(budget.tags)])
        key = _budget_key(kind, _day(transaction.now), budget.tags)
        select = "SELECT nano, atto FROM voyage_tok_spent WHERE budget = ?"
        row = execute(select, [key]).fetchone()
        if row is None and self._start_counting(transaction.connection, kind):
            row = execute(select, [key]).fetchone()
        return _money(*row or (0, 0))

    def sums(self, by: Sequence[str], start: str = "", end: str = "9") -> dict[Key, Spend]:
        """The spend from one day to another, for each value of the columns and tags in `by`."""
        rows = self.database.read(lambda connection: self._sums(connection, by, start, end))
        spends = {tuple(row[: len(by)]): _spend(row[len(by) :]) for row in rows}
        return {key: spend for key, spend in spends.items() if spend.requests}

    def tag_names(self) -> list[str]:
        """Of up to some thousands of the sets of tags, which is enough for a hint."""
        sql = "SELECT DISTINCT tags FROM voyage_tok_totals LIMIT 5000"
        rows = self.database.read(lambda connection: connection.execute(sql).fetchall())
        return sorted({name for (tags,) in rows for name in json.loads(tags)})

    def _sums(self, connection: Connection, by: Sequence[str], start: str, end: str) -> list[Any]:
        tags = [name for name in by if name not in _COLUMNS]
        sums = ", ".join(f"sum({name}) AS {name}" for name in FIGURES)
        source = "voyage_tok_days WHERE day BETWEEN ? AND ?"
        if tags:
            # Summed first in the table's own order, which leaves far fewer tags to parse and sort.
            kept = ", ".join(["tags", *sorted({_source(name) for name in by} - {"tags"})])
            source = f"""(SELECT {kept}, {sums} FROM voyage_tok_totals
                WHERE day BETWEEN ? AND ? GROUP BY {kept}) AS summed"""
        keys = "".join(f"{_COLUMNS.get(name, self.database.dialect.tag)}, " for name in by)
        groups = ", ".join(str(number + 1) for number in range(len(by)))
        sql = f"SELECT {keys}{sums} FROM {source}{groups and ' GROUP BY '}{groups}"
        return connection.execute(sql, [*tags, start, end]).fetchall()

    def _start_counting(self, connection: Connection, kind: str) -> bool:
        """The first budget of its kind takes in all that was spent before it."""
        if connection.execute("SELECT 1 FROM voyage_tok_budgets WHERE kind = ?", [kind]).fetchall():
            return False
        connection.execute("INSERT INTO voyage_tok_budgets VALUES (?)", [kind])
        period, names = _parsed(kind)
        for row in self._sums(connection, [*names, *filter(None, [period])], "", "9"):
            tags = {name: row[at] for at, name in enumerate(names) if row[at] is not None}
            cost = [int(figure or 0) for figure in row[-len(FIGURES) :][:2]]
            if budget := _budget_key(kind, row[len(names)] if period else "", tags):
                connection.execute(_ADD_TO_SPENT, [budget, *cost])
        return True

    def _forget(self, transaction: Transaction) -> None:
        """A long-lived process must not grow. Batch API lines stay, to be known if seen again."""
        transaction.connection.execute(
            """DELETE FROM voyage_tok_requests
            WHERE at < ? AND unsettled_requests = 0 AND substr(id, 1, 5) != 'line-'""",
            [self._forgotten],
        )
        self._forgotten = transaction.now


def columns(spend: Spend) -> tuple[int, ...]:
    values = figures(spend)
    parts: list[int] = []
    for amount in values[: len(MONEY)]:
        atto = int(EXACT.scaleb(amount, 18).to_integral_value(ROUND_CEILING)) if amount else 0
        parts += divmod(atto, _BILLION)
    return (*parts, *values[len(MONEY) :])


def _spend(row: Sequence[Any]) -> Spend:
    values: list[Any] = [int(value or 0) for value in row]
    parts = 2 * len(MONEY)
    values[:parts] = map(_money, values[:parts:2], values[1:parts:2])
    return Spend(*values)


def _money(nano: int, atto: int) -> Decimal:
    return tidy(EXACT.scaleb(nano * _BILLION + atto, -18))


def _day(at: float) -> str:
    return time.strftime("%Y-%m-%d", time.gmtime(at))


def _source(name: str) -> str:
    return {"model": "model", "day": "day", "month": "day"}.get(name, "tags")


@functools.lru_cache(256)
def _parsed(kind: str) -> tuple[str | None, list[str]]:
    period, *names = kind.split(" ")
    return None if period == "ever" else period, names


def _budget_key(kind: str, day: str, tags: Tags) -> str | None:
    """The budget of this kind that spend with these tags counts toward, if any."""
    period, names = _parsed(kind)
    if not all(name in tags for name in names):
        return None
    return f"{day[: _PERIOD_LENGTHS[period]]} {spelled({name: tags[name] for name in names})}"
