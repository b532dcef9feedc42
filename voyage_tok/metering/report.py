"""Spend by model, day, month and tag."""

import datetime
import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass

from ..billing.spend import Spend, add_up
from ..error import InvalidRequestError
from .budgets import Budget, stored_budgets
from .ledger import GroupKey, Ledger
from .location import locate
from .scopes import COLUMNS, TagValue, check_tag_name, checked_tags

Day = datetime.date | str | None


@dataclass(frozen=True)
class SpendReport:
    """What a ledger holds.

    Attributes:
        groups: The spend for each combination of values of `by`, in order. Days are spelled
            "2027-01-31" and months "2027-01". A tag is None for the spend that lacks it.
        budgets: The stored budgets, each with the spend of its present period.
    """

    by: tuple[str, ...]
    total: Spend
    groups: Mapping[tuple[str | None, ...], Spend]
    budgets: tuple[Budget, ...] = ()

    def to_dict(self) -> dict[str, object]:
        """As `voyage-tok usage --json` prints it."""
        groups = [
            dict(zip(self.by, key, strict=True)) | spend.to_dict()
            for key, spend in self.groups.items()
        ]
        budgets = [budget.to_dict() for budget in self.budgets]
        return {"format": 1, "total": self.total.to_dict(), "groups": groups, "budgets": budgets}


def read_ledger(
    ledger: str | os.PathLike[str],
    by: str | Iterable[str] = "model",
    *,
    start: Day = None,
    end: Day = None,
    tags: Mapping[str, TagValue] | None = None,
) -> SpendReport:
    """The spend in a SQLite file or at a postgresql:// URL, which must hold a ledger already.

    Args:
        by: "model", "day", "month" or a tag's name, or several of them.
        start, end: The first and the last day to include, in UTC.
        tags: Only the spend that has these tags, and the budgets that are for them.
    """
    return report(Ledger(locate(ledger or ""), create=False, upgrade=False), by, start, end, tags)


def report(
    ledger: Ledger,
    by: str | Iterable[str],
    start: Day,
    end: Day,
    tags: Mapping[str, TagValue] | None,
) -> SpendReport:
    names = tuple(dict.fromkeys([by] if isinstance(by, str) else by))
    for name in names:
        if name not in COLUMNS:
            check_tag_name(name)
    wanted = checked_tags(tags or {})
    first = datetime.date.min if start is None else checked_day(start)
    last = datetime.date.max if end is None else checked_day(end)
    if first > last:
        raise InvalidRequestError(f"The first day, {first}, is after the last, {last}. Swap them.")
    sums = ledger.sums(names, first.isoformat(), last.isoformat(), wanted)
    return summed(names, sums, stored_budgets(ledger, wanted))


def summed(
    by: tuple[str, ...], groups: Mapping[GroupKey, Spend], budgets: Iterable[Budget] = ()
) -> SpendReport:
    """The report of these groups, in order and with their total."""
    order = sorted(groups, key=lambda key: [(value is None, value or "") for value in key])
    return SpendReport(
        by, add_up(groups.values()), {key: groups[key] for key in order}, (*budgets,)
    )


def checked_day(day: object) -> datetime.date:
    if isinstance(day, str):
        with suppress(ValueError):
            day = datetime.date.fromisoformat(day)
    if isinstance(day, datetime.datetime) or not isinstance(day, datetime.date):
        raise InvalidRequestError(f"{day!r} is not a day. Pass one such as 2027-01-31.")
    return day
