"""The values in nested records, as JSON, BSON and Arrow hold them."""

import base64
import re
import uuid
from collections.abc import Callable, Container, Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from itertools import chain
from typing import Any, NamedTuple

from .columns import fold
from .selection import Unreadable

Key = tuple[str, ...]

_MAX_DEPTH = 16
# With more names than this, records are maps, in which most names are missing.
_FEW_NAMES = 32
_CONTROL = re.compile(r"[\0-\x08\x0e-\x1a]")


class Column(NamedTuple):
    """The values under one key, without blanks. `is_plain` unless in a list or a nested record."""

    values: list[Any]
    is_plain: bool


class _Literal(str):
    """How a value that is not text, such as a date, is written where it is asked for."""


def survey(records: Sequence[Any], known: Container[Key] = ()) -> dict[Key, Column]:
    """Every key that leads to values, but for those that, folded, are `known`."""
    found: dict[Key, Column] = {}

    def visit(values: list[Any], key: Key) -> None:
        kinds = set(map(type, values))
        if list in kinds:
            values = list(_flattened(values))
        inner = [v for v in values if type(v) is dict] if kinds & {dict, list} else []
        names = set().union(*inner)
        if not names.isdisjoint(_EXTENDED):
            inner = [each for each in inner if not is_extended(each)]
        if len(inner) < len(values) or not inner:
            leaves = (plain(v) for v in values if type(v) is not dict or is_extended(v))
            filled = [v if type(v) is str else 0 for v in leaves if v is not None and v != ""]
            if filled or not inner:
                found[key] = Column(filled, len(key) == 1 and list not in kinds)
        if len(key) < _MAX_DEPTH:
            descend(inner, names, key)

    def descend(inner: list[dict[str, Any]], names: set[str], key: Key) -> None:
        above = folded(key)
        if names := {name for name in names if (*above, fold(name)) not in known}:
            for name, values in _by_name(inner, names).items():
                visit(values, (*key, name))

    try:
        # Much quicker than checking each record's type, and a stray name has no values.
        names = set().union(*records)
        is_known = all(type(name) is str and (fold(name),) in known for name in names)
    except TypeError:
        is_known = False
    if not is_known:
        top = [record for record in records if type(record) is dict]
        descend(top, set().union(*top), ())
    return found


def folded(key: Key) -> Key:
    return tuple(map(fold, key))


def _by_name(records: list[dict[str, Any]], names: set[str]) -> dict[str, list[Any]]:
    """In the order of the file. Records may spell one key in different cases."""
    columns: dict[str, list[Any]] = {}
    if len(names) <= _FEW_NAMES and records and records[0].keys() >= names:
        columns = {n: [r.get(n) for r in records] for n in records[0] if n in names}
    else:
        for record in records:
            for name, value in record.items():
                if name in names:
                    columns.setdefault(name, []).append(value)
    spellings: dict[str, str] = {}
    for name in list(columns):
        first = spellings.setdefault(fold(name), name)
        if first != name and not any(first in each and name in each for each in records):
            columns[first] += columns.pop(name)
    return columns


def _flattened(values: list[Any], depth: int = 0) -> Iterator[Any]:
    """Lists of lists as one list. A vector stays one value."""
    for value in values:
        if type(value) is list and depth < _MAX_DEPTH and not _is_vector(value):
            yield from _flattened(value, depth + 1)
        else:
            yield value


def _is_vector(values: list[Any]) -> bool:
    return bool(values) and type(values[0]) in (int, float) and type(values[-1]) in (int, float)


def column(records: Sequence[Any], key: Key) -> Sequence[Any]:
    """Each record's value. Through a list, such as a chat's messages, that is a list of values."""
    with suppress(KeyError, TypeError):
        values = records
        for name in key:
            values = [each[name] for each in values]
        return all_plain(values)
    return [plain(look_up(record, key)) for record in records]


def all_plain(values: Sequence[Any]) -> Sequence[Any]:
    return values if set(map(type, values)) <= {str, int} else list(map(plain, values))


def look_up(value: Any, key: Key, is_record: bool = True) -> Any:
    for depth, name in enumerate(key):
        if type(value) is list and (depth or not is_record):
            found = (look_up(each, key[depth:], False) for each in _flattened(value))
            return list(chain.from_iterable(v if type(v) is list else [v] for v in found))
        if value is None or isinstance(value, Unreadable):
            return value
        if type(value) is not dict:
            return Unreadable("is not a record with named fields.")
        if name in value:
            value = value[name]
        else:
            name = fold(name)
            value = next((v for other, v in value.items() if fold(other) == name), None)
    return value


def plain(value: Any) -> Any:
    """Text as a str, however it is stored, and any other single value as what prints as it."""
    kind = type(value)
    if kind is str or value is None:
        return value
    if kind is list:
        if _is_vector(value):
            return value
        return [v if type(v) is list else plain(v) for v in _flattened(value)]
    if kind is dict and is_extended(value):
        name = next(name for name in value if name in _EXTENDED)
        with suppress(ArithmeticError, LookupError, TypeError, ValueError):
            return _EXTENDED[name](value[name])
    elif kind is bytes:
        with suppress(UnicodeDecodeError):
            text = value.decode()
            return value if _CONTROL.search(text) else text
    elif isinstance(value, datetime):
        return _Literal(value.isoformat().replace("+00:00", "Z"))
    return value


def is_extended(value: dict[str, Any]) -> bool:
    """Whether it is one value in MongoDB's extended JSON, such as {"$oid": "55f1..."}."""
    return (
        0 < len(value) <= 2
        and all(name[:1] == "$" for name in value)
        and not _EXTENDED.keys().isdisjoint(value)
    )


def _date(value: Any) -> Any:
    if isinstance(value, str):
        return plain(datetime.fromisoformat(value))
    milliseconds = int(value["$numberLong"] if isinstance(value, dict) else value)
    return plain(datetime.fromtimestamp(0, UTC) + timedelta(milliseconds=milliseconds))


def _binary(value: Any) -> Any:
    if isinstance(value, str):
        return base64.b64decode(value)
    data = base64.b64decode(value["base64"])
    return uuid.UUID(bytes=data) if int(value["subType"], 16) == 4 else plain(data)


_EXTENDED: dict[str, Callable[[Any], Any]] = {
    "$date": _date,
    "$binary": _binary,
    "$numberInt": int,
    "$numberLong": int,
    "$numberDouble": float,
    "$symbol": str,
    **dict.fromkeys(["$oid", "$uuid", "$numberDecimal", "$code", "$regex"], _Literal),
    **dict.fromkeys(["$timestamp", "$regularExpression", "$dbPointer"], _Literal),
    **dict.fromkeys(["$minKey", "$maxKey", "$undefined"], lambda _: None),
}
