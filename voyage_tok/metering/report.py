"""Spend by model, day, month and tag."""

import datetime
import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass

from ..billing.spend import Spend, add_up
from ..error import InvalidRequestError
from .database import locate
from .ledger import Ledger
from .scopes import COLUMNS, check_tag_name

Day = datetime.date | str | None


@dataclass(frozen=True)
class SpendReport:
    """What a ledger holds.

    Attributes:
        groups: The spend for each combination of values of `by`, in order. Days are spelled
            "2027-01-31" and months "2027-01". A tag is None for the spend that lacks it.
    """

    by: tuple[str, ...]
    total: Spend
    groups: Mapping[tuple[str | None, ...], Spend]

    def to_dict(self) -> dict[str, object]:
        """As `voyage-tok usage --json` prints it."""
        groups = [
            dict(zip(self.by, key, strict=True)) | spend.to_dict()
            for key, spend in self.groups.items()
        ]
        return {"format": 1, "total": self.total.to_dict(), "groups": groups}


def read_ledger(
    ledger: str | os.PathLike[str],
    by: str | Iterable[str] = "model",
    *,
    start: Day = None,
    end: Day = None,
) -> SpendReport:
    """The spend in a SQLite file or at a postgresql:// URL, which must hold a ledger already.

    Args:
        by: "model", "day", "month" or a tag's name, or several of them.
        start, end: The first and the last day to include, in UTC.
    """
    return report(Ledger(locate(ledger or ""), create=False), by, start, end)


def report(ledger: Ledger, by: str | Iterable[str], start: Day, end: Day) -> SpendReport:
    names = tuple(dict.fromkeys([by] if isinstance(by, str) else by))
    tags = [name for name in names if name not in COLUMNS]
    for name in tags:
        check_tag_name(name)
    first, last = _day(start, datetime.date.min), _day(end, datetime.date.max)
    if first > last:
        raise InvalidRequestError(f"The first day, {first}, is after the last, {last}. Swap them.")
    sums = ledger.sums(names, first, last)
    for name in tags:
        if sums and all(key[names.index(name)] is None for key in sums):
            _check_known(ledger, name)
    order = sorted(sums, key=lambda key: [(value is None, value or "") for value in key])
    return SpendReport(names, add_up(sums.values()), {key: sums[key] for key in order})


def _check_known(ledger: Ledger, name: str) -> None:
    """A tag that these days lack is fine. One that the whole ledger lacks is a slip."""
    if set(ledger.sums([name])) == {(None,)}:
        raise InvalidRequestError(
            f"No spend has a tag named {name}. Group by "
            f"{', '.join([*COLUMNS, *ledger.tag_names()])}."
        )


def _day(day: object, default: datetime.date) -> str:
    if isinstance(day, str):
        with suppress(ValueError):
            day = datetime.date.fromisoformat(day)
    if isinstance(day, datetime.datetime) or not isinstance(day, datetime.date | None):
        raise InvalidRequestError(f"{day!r} is not a day. Pass one such as 2027-01-31.")
    return (day or default).isoformat()
