"""The ledger: a row for each request, and the sums that keep checks and reports quick."""

import functools
import json
import os
import time
from collections.abc import Hashable, Sequence
from decimal import ROUND_CEILING, Decimal
from operator import sub
from types import MappingProxyType
from typing import Any, NamedTuple

from ..billing.estimate import EXACT, tidy
from ..billing.spend import MONEY, NOTHING, Spend, figures
from .database import Transaction, opened
from .dialect import Connection
from .location import Location
from .schema import FIGURES
from .scopes import Period, Tags, spelled

_BILLION = 10**9
_ZEROS = (0,) * len(FIGURES)
_NAMES, _MARKS = ", ".join(FIGURES), ", ".join("?" * len(FIGURES))
_ADD = ", ".join(f"{name} = t.{name} + excluded.{name}" for name in FIGURES)
_SELECT_REQUEST = f"SELECT at, {_NAMES} FROM voyage_tok_requests WHERE id = ?"
_INSERT_REQUEST = f"INSERT INTO voyage_tok_requests VALUES (?, ?, ?, ?, {_MARKS})"
_UPDATE_REQUEST = f"UPDATE voyage_tok_requests SET ({_NAMES}) = ({_MARKS}) WHERE id = ?"
_ADD_TO_TOTALS = f"""INSERT INTO voyage_tok_totals AS t VALUES (?, ?, ?, {_MARKS})
    ON CONFLICT (tags, day, model) DO UPDATE SET {_ADD}"""
_ADD_TO_DAYS = f"""INSERT INTO voyage_tok_days AS t VALUES (?, ?, {_MARKS})
    ON CONFLICT (day, model) DO UPDATE SET {_ADD}"""
_ADD_TO_SPENT = """INSERT INTO voyage_tok_spent AS t VALUES (?, ?, ?) ON CONFLICT (budget)
    DO UPDATE SET nano = t.nano + excluded.nano, atto = t.atto + excluded.atto"""
# Batch API lines stay, to be known if they are seen again.
_PRUNABLE = """FROM voyage_tok_requests
    WHERE at < ? AND unsettled_requests = 0 AND substr(id, 1, 5) != 'line-'"""
_COLUMNS = {"model": "model", "day": "day", "month": "substr(day, 1, 7)"}
_PERIOD_LENGTHS = {None: 0, "month": len("2027-01"), "day": len("2027-01-31")}
# Seconds for which a ledger in memory keeps a settled request apart from the sums.
_MEMORY = 600
# As long as the official SDK waits for a reply.
_REPLY_SECONDS = 600
_PRUNED_AT_ONCE = 2_000

GroupKey = tuple[str | None, ...]


class RowKey(NamedTuple):
    """What a request's row is known by."""

    id: str
    model: str
    tags: Tags


def new_id() -> str:
    """A request's id. They are in order of time, so that new rows go to the end of their table."""
    return f"{_id_prefix(time.time())}{os.urandom(7).hex()}"


def _id_prefix(at: float) -> str:
    return f"{int(at * 1_000_000):014x}"


class Ledger:
    """The spend in one database.

    Attributes:
        identity: Equal for all the meters of a process that share the ledger.
    """

    def __init__(self, location: Location, create: bool = True, upgrade: bool = True) -> None:
        self.database = opened(location, create, upgrade)
        self.identity: Hashable = location or object()
        self._forgotten = time.time()
        self._kinds: tuple[str | None, list[str]] = None, []

    def has(self, transaction: Transaction, key: RowKey) -> bool:
        return bool(transaction.connection.execute(_SELECT_REQUEST, [key.id]).fetchall())

    def add(self, transaction: Transaction, key: RowKey, spend: Spend) -> bool:
        """Write a request unless the ledger has it already, and say whether it was new."""
        if is_new := not self.has(transaction, key):
            self.put(transaction, key, spend)
        return is_new

    def put(
        self, transaction: Transaction, key: RowKey, spend: Spend, sent: float | None = None
    ) -> None:
        """Make `spend` what a request is charged. It stays in the day when it was first put.

        Args:
            sent: When it was sent, if that was not just now.
        """
        execute = transaction.connection.execute
        row = execute(_SELECT_REQUEST, [key.id]).fetchone()
        at, old = (row[0], row[1:]) if row else (sent or transaction.now, _ZEROS)
        new, tags = _columns(spend), spelled(key.tags)
        if new == old:
            return
        if new == _ZEROS:
            execute("DELETE FROM voyage_tok_requests WHERE id = ?", [key.id])
        elif row:
            execute(_UPDATE_REQUEST, [*new, key.id])
        else:
            execute(_INSERT_REQUEST, [key.id, at, key.model, tags, *new])
        day, change = day_of(at), list(map(sub, new, old))
        execute(_ADD_TO_TOTALS, [tags, day, key.model, *change])
        execute(_ADD_TO_DAYS, [day, key.model, *change])
        if any(cost := change[:2]):
            for kind in self._counted_kinds(transaction):
                if running := running_key(*_parsed(kind), day, key.tags):
                    execute(_ADD_TO_SPENT, [running, *cost])
        if self.database.in_memory and transaction.now > self._forgotten + _MEMORY:
            execute(f"DELETE {_PRUNABLE}", [self._forgotten])  # A long-lived process must not grow.
            self._forgotten = transaction.now

    def spent(self, transaction: Transaction, period: Period | None, tags: Tags) -> Decimal:
        """What has been spent with these tags in the present period, unsettled spend included."""
        kind = " ".join([period or "ever", *sorted(tags)])
        if kind not in self._counted_kinds(transaction):
            self._start_counting(transaction, kind)
        running = running_key(period, list(tags), day_of(transaction.now), tags)
        select = "SELECT nano, atto FROM voyage_tok_spent WHERE budget = ?"
        return _money(*transaction.connection.execute(select, [running]).fetchone() or (0, 0))

    def in_flight(self, transaction: Transaction, tags: Tags) -> Decimal:
        """The unsettled cost with these tags that is so recent that a reply may still come."""
        rows = transaction.connection.execute(
            """SELECT tags, unsettled_cost_nano, unsettled_cost_atto FROM voyage_tok_requests
            WHERE id > ? AND id < 'line-' AND unsettled_requests > 0""",
            [_id_prefix(time.time() - _REPLY_SECONDS)],
        )
        ours = [row for row in rows if tags.items() <= json.loads(row[0]).items()]
        return _money(sum(row[1] for row in ours), sum(row[2] for row in ours))

    def sums(
        self, by: Sequence[str], start: str = "", end: str = "9", tags: Tags = MappingProxyType({})
    ) -> dict[GroupKey, Spend]:
        """The spend with `tags` from one day to another, for each value of the names in `by`."""
        rows = self.database.read(lambda connection: self._sums(connection, by, start, end, tags))
        spends = {tuple(row[: len(by)]): _spend(row[len(by) :]) for row in rows}
        return {key: spend for key, spend in spends.items() if spend.requests}

    def unsettled(
        self, connection: Connection, id: str | None = None
    ) -> list[tuple[RowKey, float, Spend]]:
        """Each request of unknown fate with its time, oldest first, or the one that has `id`."""
        rows = connection.execute(
            f"""SELECT id, model, tags, at, {_NAMES} FROM voyage_tok_requests
            WHERE unsettled_requests > 0 {"" if id is None else "AND id = ?"} ORDER BY at""",
            [] if id is None else [id],
        )
        return [
            (RowKey(row[0], row[1], json.loads(row[2])), row[3], _spend(row[4:])) for row in rows
        ]

    def prune(self, before: float) -> int:
        """Delete the rows of settled requests before a time, and give their number. Sums stay."""

        def some(after: str, transaction: Transaction) -> list[str]:
            execute = transaction.connection.execute
            select = f"SELECT id {_PRUNABLE} AND id > ? ORDER BY id LIMIT {_PRUNED_AT_ONCE}"
            if ids := [id for (id,) in execute(select, [before, after])]:
                execute(f"DELETE {_PRUNABLE} AND id BETWEEN ? AND ?", [before, ids[0], ids[-1]])
            return ids

        pruned, last = 0, ""
        while ids := self.database.transact(functools.partial(some, last)):
            pruned, last = pruned + len(ids), ids[-1]
            time.sleep(0.02)  # Live requests get their turn at the lock.
        return pruned

    def _sums(
        self, connection: Connection, by: Sequence[str], start: str, end: str, tags: Tags
    ) -> list[Any]:
        tag, tag_names = self.database.dialect.tag, [name for name in by if name not in _COLUMNS]
        sums = ", ".join(f"sum({name}) AS {name}" for name in FIGURES)
        source = "voyage_tok_days WHERE day BETWEEN ? AND ?"
        if tag_names or tags:
            # Summed first in the table's own order, which leaves far fewer tags to parse and sort.
            kept = ", ".join(["tags", *sorted({_source(name) for name in by} - {"tags"})])
            source = f"""(SELECT {kept}, {sums} FROM voyage_tok_totals
                WHERE day BETWEEN ? AND ? {f" AND {tag} = ?" * len(tags)}
                GROUP BY {kept}) AS summed"""
        keys = "".join(f"{_COLUMNS.get(name, tag)}, " for name in by)
        groups = ", ".join(str(number + 1) for number in range(len(by)))
        sql = f"SELECT {keys}{sums} FROM {source}{groups and ' GROUP BY '}{groups}"
        wanted = [part for pair in tags.items() for part in pair]
        return connection.execute(sql, [*tag_names, start, end, *wanted]).fetchall()

    def _counted_kinds(self, transaction: Transaction) -> list[str]:
        if self._kinds[0] != transaction.revision:
            rows = transaction.connection.execute("SELECT kind FROM voyage_tok_kinds")
            self._kinds = transaction.revision, [kind for (kind,) in rows]
        return self._kinds[1]

    def _start_counting(self, transaction: Transaction, kind: str) -> None:
        """The first budget of its kind takes in all that was spent before it."""
        connection = transaction.connection
        connection.execute("INSERT INTO voyage_tok_kinds VALUES (?)", [kind])
        revise(transaction)
        period, names = _parsed(kind)
        for row in self._sums(connection, [*names, *filter(None, [period])], "", "9", {}):
            tags = {name: row[at] for at, name in enumerate(names) if row[at] is not None}
            cost = [int(figure or 0) for figure in row[-len(FIGURES) :][:2]]
            if running := running_key(period, names, row[len(names)] if period else "", tags):
                connection.execute(_ADD_TO_SPENT, [running, *cost])


def revise(transaction: Transaction) -> None:
    """Tell every process that the budgets, or their kinds, have changed."""
    # Never a count, which a transaction that is rolled back would leave to be used again.
    transaction.revision = new_id()
    transaction.connection.execute(
        "UPDATE voyage_tok_ledger SET revision = ?", [transaction.revision]
    )


def day_of(at: float) -> str:
    return _day(int(at // 86_400))


@functools.lru_cache(4)
def _day(number: int) -> str:
    return time.strftime("%Y-%m-%d", time.gmtime(number * 86_400))


def running_key(period: str | None, names: list[str], day: str, tags: Tags) -> str | None:
    """The running cost, for budgets on `names`, that spend with these tags adds to, if any."""
    if not all(name in tags for name in names):
        return None
    return f"{day[: _PERIOD_LENGTHS[period]]} {spelled({name: tags[name] for name in names})}"


def _columns(spend: Spend) -> tuple[int, ...]:
    if spend is NOTHING:
        return _ZEROS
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


def _source(name: str) -> str:
    return {"model": "model", "day": "day", "month": "day"}.get(name, "tags")


@functools.lru_cache(256)
def _parsed(kind: str) -> tuple[str | None, list[str]]:
    period, *names = kind.split(" ")
    return None if period == "ever" else period, names
