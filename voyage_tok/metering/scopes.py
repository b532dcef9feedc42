"""The tags and budgets that apply to a thread or task."""

import functools
import inspect
import json
import re
from collections.abc import Callable, Hashable, Mapping
from decimal import Decimal
from types import MappingProxyType
from typing import Any, Literal, NamedTuple, TypeVar, cast
from uuid import UUID

from ..billing.spend import NAMES
from ..error import InvalidRequestError
from .following import Following

F = TypeVar("F", bound=Callable[..., Any])
Period = Literal["day", "month"]
Tags = Mapping[str, str]
TagValue = str | int | UUID
COLUMNS = ("model", "day", "month")
_MAX_TAGS, _MAX_VALUE = 32, 256
_MAX_INDEXED_BYTES = 2_400


class Limit(NamedTuple):
    """A limit on all the spend that has these tags, whatever other tags it has."""

    dollars: Decimal
    period: Period | None
    tags: Tags


class Scope(NamedTuple):
    """The tags of some work, and the limits that it must keep to."""

    tags: Tags = MappingProxyType({})
    limits: tuple[Limit, ...] = ()

    def inner(self, tags: Tags, limit: Limit | None) -> "Scope":
        merged = {**self.tags, **tags}
        if len(merged) > _MAX_TAGS:
            raise InvalidRequestError(f"There are {len(merged)} tags. Pass {_MAX_TAGS} at most.")
        kept = [each for each in self.limits if each.tags.items() <= merged.items()]
        return Scope(merged, (*kept, limit) if limit else tuple(kept))


# By ledger, so that a scope also holds for a copy of its meter.
_current: Following[Mapping[Hashable, Scope]] = Following(
    "scopes", MappingProxyType({}), leaves_process=True
)


def current(ledger: Hashable) -> Scope:
    return _current.get().get(ledger) or Scope()


class ScopeBlock:
    """What `Meter.scope` gives: a context manager, or a decorator of any kind of function."""

    def __init__(self, ledger: Hashable, tags: Tags, limit: Limit | None) -> None:
        self._ledger, self._tags, self._limit = ledger, tags, limit
        self._outer: Mapping[Hashable, Scope] | None = None

    def __enter__(self) -> None:
        if self._outer is not None:
            raise InvalidRequestError("This scope is open already. Call scope() for each block.")
        inner = current(self._ledger).inner(self._tags, self._limit)
        check_size(inner.tags, self._ledger)
        self._outer = _current.get()
        _current.set({**self._outer, self._ledger: inner})

    def __exit__(self, *_: object) -> None:
        assert self._outer is not None
        # Not reset(), which raises if a framework ends the block in a copy of the context.
        _current.set(self._outer)
        self._outer = None

    def __call__(self, function: F) -> F:
        if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
            raise InvalidRequestError(
                f"{function.__name__} is a generator, whose work is done after it returns. "
                "Put `with meter.scope(...)` around the loop that reads it."
            )
        block = functools.partial(ScopeBlock, self._ledger, self._tags, self._limit)

        def scoped(*arguments: Any, **options: Any) -> Any:
            with block():
                result = function(*arguments, **options)
            # A plain decorator may hide an async function, whose work is still to come.
            return awaited(result) if inspect.iscoroutine(result) else result

        async def awaited(coroutine: Any) -> Any:
            with block():
                return await coroutine

        async def scoped_async(*arguments: Any, **options: Any) -> Any:
            return await awaited(function(*arguments, **options))

        wrapper: Any = scoped_async if inspect.iscoroutinefunction(function) else scoped
        return cast(F, functools.wraps(function)(wrapper))


def checked_period(period: Period | None) -> Period | None:
    if period not in (None, "day", "month"):
        raise InvalidRequestError(f"period is {period!r}. Pass 'day', 'month' or None.")
    return period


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


def check_size(tags: Tags, ledger: Hashable) -> None:
    """Refuse tags that this ledger could not write. Only a PostgreSQL one is known by a str."""
    if isinstance(ledger, str) and (size := len(spelled(tags).encode())) > _MAX_INDEXED_BYTES:
        raise InvalidRequestError(
            f"The tags take {size:,} bytes together, and PostgreSQL can index "
            f"{_MAX_INDEXED_BYTES:,}. Pass fewer or shorter ones."
        )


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
