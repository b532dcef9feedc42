"""Copy callers' objects into plain data, the only kind that a template may see."""

import dataclasses
import marshal
import sys
from collections.abc import Mapping
from typing import Any

from ..error import InvalidRequestError

MAX_DEPTH = 100
_SCALARS = frozenset({str, int, float, bool, type(None)})


def plain(value: object, where: str) -> Any:
    """A deep copy out of dicts, lists, tuples and scalars. Other objects become "<TypeName>"."""
    try:
        return _copy(value, MAX_DEPTH)
    except RecursionError:
        raise InvalidRequestError(
            f"{where} is nested over {MAX_DEPTH} levels deep, or contains itself. Flatten it."
        ) from None


def fingerprint(data: Any) -> bytes:
    """Bytes that differ whenever plain data would render differently, its strings among them.

    Unlike ==, they tell 1 from True and one order of keys from another. Raises ValueError for
    most data that is not plain.
    """
    # Later versions of the format depend on reference counts.
    return marshal.dumps(data, 2)


def _copy(value: Any, depth: int) -> Any:
    kind = type(value)
    if kind in _SCALARS:
        return value
    if not depth:
        raise RecursionError
    depth -= 1
    if kind is dict or (kind is not list and isinstance(value, Mapping)):
        return {
            key if type(key) is str else _key(key): (
                item if type(item) is str else _copy(item, depth)
            )
            for key, item in value.items()
        }
    if isinstance(value, list):
        return [_copy(item, depth) for item in value]
    if isinstance(value, tuple):
        return tuple(_copy(item, depth) for item in value)
    return _copy(_simplified(value), depth)


def _key(key: object) -> object:
    copy = _copy(key, MAX_DEPTH)
    try:
        hash(copy)
    except TypeError:
        return _placeholder(key)
    return copy


def _simplified(value: Any) -> object:
    # The base type's own method gives the value of an enum member, not its name.
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, int):
        return int.__int__(value)
    if isinstance(value, float):
        return float.__float__(value)
    if (numpy := sys.modules.get("numpy")) and isinstance(value, numpy.generic):
        return value.item()
    if not isinstance(value, type):
        if dataclasses.is_dataclass(value):
            return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
        if callable(getattr(value, "model_dump", None)):
            return value.model_dump()
    return _placeholder(value)


def _placeholder(value: object) -> str:
    return f"<{type(value).__name__}>"
