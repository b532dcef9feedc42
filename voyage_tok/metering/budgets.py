"""Budgets: those that a ledger stores, the check of a cost against them, and their thresholds."""

import json
import time
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from decimal import Decimal

from ..billing.estimate import EXACT, tidy
from ..display import dollars
from ..error import BudgetExceededError
from . import schema
from .database import Transaction
from .dialect import Connection
from .ledger import GroupKey, Ledger, day_of, revise, running_key
from .scopes import Limit, Period, Scope, Tags, spelled

# As a tag's value in a stored budget: one budget for each value of that tag.
EACH = "*"
_WARNING_PERCENT, _FULL_PERCENT = 80, 100


@dataclass(frozen=True)
class Budget:
    """A budget, and how much of it is used.

    Attributes:
        limit: US dollars that the spend with these `tags` must not pass in a `period`.
        spent: The present period's spend, with what is unsettled.
    """

    limit: Decimal
    spent: Decimal
    period: Period | None
    tags: Tags

    @property
    def share(self) -> float:
        """The part that is used, where 1.0 is all."""
        return float(self.spent / self.limit) if self.limit else 1.0

    @property
    def for_each(self) -> tuple[str, ...]:
        """The tags whose value is "*": it stands for one budget for each of their values."""
        return tuple(name for name, value in self.tags.items() if value == EACH)

    def to_dict(self) -> dict[str, object]:
        """The fields as JSON values, with money as decimal strings."""
        money = {"limit": f"{self.limit:f}", "spent": f"{self.spent:f}"}
        return money | {"period": self.period, "tags": dict(self.tags)}

    def __str__(self) -> str:
        whose = ", ".join(f"{name}={value!r}" for name, value in self.tags.items())
        return f"the budget of {dollars(self.limit)}{whose and ' for '}{whose}"


class Budgets:
    """The budgets of one ledger. The stored ones are kept in memory until they are revised."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._revision: str | None = None
        # By the names of their fixed tags and then by those tags' values, for there may be many.
        self._stored: dict[tuple[str, ...], dict[tuple[str | None, ...], list[Limit]]] = {}
        ledger.database.read(self._load)

    def refresh(self, transaction: Transaction) -> None:
        if self._revision != transaction.revision:
            self._load(transaction.connection)
            self._revision = transaction.revision

    def store(self, amount: Decimal | None, period: Period | None, tags: Tags) -> bool:
        """Set the budget for this period and these tags, or remove it. Say if there was one."""

        def write(transaction: Transaction) -> bool:
            execute, key = transaction.connection.execute, [period or "ever", spelled(tags)]
            rows = "FROM voyage_tok_limits WHERE period = ? AND tags = ?"
            existed = bool(execute(f"SELECT 1 {rows}", key).fetchall())
            execute(f"DELETE {rows}", key)
            if amount is not None:
                execute("INSERT INTO voyage_tok_limits VALUES (?, ?, ?)", [*key, f"{amount:f}"])
                # Sums the earlier spend now, so that no request has to wait for that.
                self._ledger.spent(transaction, period, tags)
            revise(transaction)
            self.refresh(transaction)
            return existed

        return self._ledger.database.transact(write)

    def applying(self, transaction: Transaction, scope: Scope) -> list[Budget]:
        """Every budget that work in this scope must keep to: the scope's, and the stored ones.

        A budget for each value of a tag that the scope lacks keeps its "*", and has no room.
        """
        self.refresh(transaction)
        budgets = [self._with_spend(transaction, limit) for limit in scope.limits]
        for limit in self._stored_for(scope.tags):
            tags = {name: scope.tags[name] for name in limit.tags if name in scope.tags}
            if len(tags) == len(limit.tags):
                budgets.append(self._with_spend(transaction, limit._replace(tags=tags)))
            else:
                budgets.append(Budget(limit.dollars, limit.dollars, limit.period, limit.tags))
        return budgets

    def newly_reached(
        self, transaction: Transaction, budget: Budget, has_refused: bool = False
    ) -> list[int]:
        """The thresholds, in percent, that a budget has reached and no process has announced.

        Requests in flight don't count, as they may yet be freed. Spend seldom meets a limit
        exactly, so a budget that refuses a request after 80% counts as full.
        """
        execute = transaction.connection.execute
        whose = running_key(budget.period, list(budget.tags), day_of(transaction.now), budget.tags)
        alerts = {
            percent: [f"{percent}% of {tidy(budget.limit):f} {whose}"]
            for percent in _reached(budget, has_refused)
        }
        select = "SELECT 1 FROM voyage_tok_alerts WHERE alert = ?"
        new = [percent for percent in alerts if not execute(select, alerts[percent]).fetchall()]
        if new:
            in_flight = self._ledger.in_flight(transaction, budget.tags)
            settled = replace(budget, spent=EXACT.subtract(budget.spent, in_flight))
            new = [percent for percent in new if percent in _reached(settled, has_refused)]
        for percent in new:
            execute("INSERT INTO voyage_tok_alerts VALUES (?)", alerts[percent])
        return new

    def _with_spend(self, transaction: Transaction, limit: Limit) -> Budget:
        spent = self._ledger.spent(transaction, limit.period, limit.tags)
        return Budget(limit.dollars, spent, limit.period, dict(limit.tags))

    def _stored_for(self, tags: Tags) -> Iterator[Limit]:
        for names, by_values in self._stored.items():
            yield from by_values.get(tuple(map(tags.get, names)), ())

    def _load(self, connection: Connection) -> None:
        stored: dict[tuple[str, ...], dict[tuple[str | None, ...], list[Limit]]] = {}
        for limit in _read_limits(connection):
            fixed = {name: value for name, value in limit.tags.items() if value != EACH}
            stored.setdefault(tuple(fixed), {}).setdefault(tuple(fixed.values()), []).append(limit)
        self._stored = stored
        self._ledger.database.has_stored_budgets = bool(stored)


def is_near(budget: Budget, cost: Decimal = Decimal(0)) -> bool:
    """Whether a budget is at its first threshold, or would be after `cost`."""
    spent = EXACT.add(budget.spent, cost)
    return EXACT.multiply(spent, 100) >= EXACT.multiply(budget.limit, _WARNING_PERCENT)


def _reached(budget: Budget, has_refused: bool) -> list[int]:
    if not is_near(budget):
        return []
    is_full = has_refused or budget.spent >= budget.limit
    return [_WARNING_PERCENT, _FULL_PERCENT] if is_full else [_WARNING_PERCENT]


def refusal(budgets: Iterable[Budget], cost: Decimal, tags: Tags) -> BudgetExceededError | None:
    """The error for the first budget that `cost` would pass. What is free passes none."""
    for budget in budgets if cost else ():
        if EXACT.add(budget.spent, cost) <= budget.limit:
            continue
        if missing := [name for name in budget.tags if name not in tags]:
            error = BudgetExceededError(
                f"The ledger has a budget for each {missing[0]}, and this request has no such tag. "
                f"Send it inside meter.scope({missing[0]}=...), from a thread that this reaches."
            )
        else:
            when = {None: "", "day": " today", "month": " this month"}[budget.period]
            error = BudgetExceededError(
                f"This would cost {dollars(cost)} on top of the {dollars(budget.spent)} "
                f"spent{when}, passing {budget}. Send less, or raise the budget."
            )
        error.budget = budget
        return error
    return None


def stored_budgets(ledger: Ledger, wanted: Tags) -> list[Budget]:
    """The stored budgets that bear on spend with the `wanted` tags. Nothing is written.

    One that is for each value of a tag stands first as it is stored, with nothing spent, and then
    once for each value that has spend in the period.
    """

    def read(connection: Connection) -> list[Limit]:
        is_old = schema.format_of(connection, ledger.database.dialect) == 1
        return [] if is_old else _read_limits(connection)

    today = day_of(time.time())
    first_days = {None: "", "month": today[:7], "day": today}
    sums: dict[object, dict[GroupKey, Decimal]] = {}
    budgets = []
    for amount, period, stored_tags in ledger.database.read(read):
        tags = {name: wanted.get(name, EACH) if v == EACH else v for name, v in stored_tags.items()}
        if not wanted.items() <= tags.items():
            continue
        if (kind := (period, *tags)) not in sums:
            spends = ledger.sums(list(tags), first_days[period])
            sums[kind] = {values: spend.cost for values, spend in spends.items()}
        spent = sums[kind].get(tuple(tags.values()), Decimal(0))
        budgets.append(Budget(amount, spent, period, tags))
        if budgets[-1].for_each:
            budgets += _for_each_value(budgets[-1], sums[kind])
    return budgets


def _for_each_value(general: Budget, spends: Mapping[GroupKey, Decimal]) -> list[Budget]:
    """The budgets that one with a "*" stands for, given the spend by its tags. Most used first."""
    budgets = []
    for values, spent in sorted(spends.items(), key=lambda each: each[1], reverse=True):
        pairs = zip(general.tags.values(), values, strict=True)
        if None not in values and all(stored in (EACH, value) for stored, value in pairs):
            tags = dict(zip(general.tags, map(str, values), strict=True))
            budgets.append(replace(general, spent=spent, tags=tags))
    return budgets


def _read_limits(connection: Connection) -> list[Limit]:
    rows = connection.execute("SELECT dollars, period, tags FROM voyage_tok_limits").fetchall()
    return [
        Limit(Decimal(amount), None if period == "ever" else period, json.loads(tags))
        for amount, period, tags in sorted(rows, key=lambda row: (row[2] != "{}", row[2], row[1]))
    ]
