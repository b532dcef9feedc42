"""The tags and budgets that apply to a thread or task."""

import json
import re
from collections.abc import Hashable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from decimal import Decimal
from types import MappingProxyType
from typing import Literal, NamedTuple
from uuid import UUID

from ..billing.spend import NAMES
from ..error import InvalidRequestError

Period = Literal["day", "month"]
Tags = Mapping[str, str]
TagValue = str | int | UUID
COLUMNS = ("model", "day", "month")
_MAX_TAGS, _MAX_VALUE = 32, 256


class Budget(NamedTuple):
    """A limit on all the spend that has these tags, whatever other tags it has."""

    amount: Decimal
    period: Period | None
    tags: Tags


class Scope(NamedTuple):
    tags: Tags = MappingProxyType({})
    budgets: tuple[Budget, ...] = ()

    def inner(self, tags: Tags, budget: Budget | None) -> "Scope":
        merged = {**self.tags, **tags}
        if len(merged) > _MAX_TAGS:
            raise InvalidRequestError(f"There are {len(merged)} tags. Pass {_MAX_TAGS} at most.")
        kept = [each for each in self.budgets if each.tags.items() <= merged.items()]
        return Scope(merged, (*kept, budget) if budget else tuple(kept))


# By ledger, so that a scope also holds for a copy of its meter.
_current: ContextVar[Mapping[Hashable, Scope]] = ContextVar("scopes", default=MappingProxyType({}))


def current(ledger: Hashable) -> Scope:
    return _current.get().get(ledger) or Scope()


@contextmanager
def entered(ledger: Hashable, tags: Tags, budget: Budget | None) -> Iterator[None]:
    outer = _current.get()
    _current.set({**outer, ledger: current(ledger).inner(tags, budget)})
    try:
        yield
    finally:
        # Not reset(), which raises if a framework ends the block in a copy of the context.
        _current.set(outer)


def checked_tags(tags: Mapping[str, object]) -> Tags:
    for name, value in tags.items():
        check_tag_name(name)
        text = str(value)
        if not isinstance(value, TagValue) or re.search("[\0\ud800-\udfff]", text):
            raise InvalidRequestError(
                f"The tag {name} is {value!r:.80}. Pass valid text, a whole number or a UUID."
            )
        if len(text) > _MAX_VALUE:
            raise InvalidRequestError(
                f"The tag {name} has {len(text):,} characters. Pass {_MAX_VALUE} at most."
            )
    return {name: str(value) for name, value in tags.items()}


def check_tag_name(name: object) -> None:
    if name in COLUMNS or name in NAMES or name == "period":
        raise InvalidRequestError(f"{name} can't name a tag, as the meter uses it. Choose another.")
    if not isinstance(name, str) or not re.fullmatch(r"[\w.:/-]{1,64}", name):
        raise InvalidRequestError(
            f"{name!r:.80} can't name a tag. Use up to 64 letters, digits and _ . : / -"
        )


def spelled(tags: Tags) -> str:
    """The same tags always give the same JSON."""
    return json.dumps(tags, sort_keys=True, ensure_ascii=False) if tags else "{}"
