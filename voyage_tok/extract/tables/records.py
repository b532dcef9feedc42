"""Rows that are nested records, as JSON, BSON and Arrow hold them."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from itertools import islice
from typing import Any, NamedTuple

from ... import jsontext
from .mongo import from_extended_json, is_extended_json
from .rows import BATCH_ROWS, MAX_DEPTH, Cells, Unreadable, decoded, fold, is_missing, is_vector

# Every column that is nested in a record repeats its name.
_MAX_PATH_CHARS = 10_000
_NOT_A_RECORD = Unreadable("is not a record with named fields.")
_TOO_DEEP = Unreadable(
    f"is nested past the limit of {MAX_DEPTH} levels, or {_MAX_PATH_CHARS:,} characters of keys. "
    "Name another column with --field (field=)."
)


class Records(NamedTuple):
    """A batch of records. One that is a bare string has a single column, whose name is empty."""

    records: Sequence[Any]
    numbers: Sequence[int]
    size: int = 0

    def columns(self, names: Sequence[str]) -> tuple[Sequence[int], list[Sequence[Any]]]:
        return self.numbers, [self._column(name) for name in names]

    def cells(self) -> Iterator[tuple[int, Cells]]:
        for number, record in zip(self.numbers, self.records, strict=True):
            cells: list[tuple[str, Any]] = []
            if type(record) is dict:
                _add_record(cells, "", record, 0)
            else:
                _add_value(cells, "", record, 0)
            yield number, cells

    def keeps_to(self, names: frozenset[str]) -> bool:
        return jsontext.records_keep_to(self.records, names)

    def _column(self, name: str) -> Sequence[Any]:
        # Mostly every record has the very name, or the very path.
        for path in ([name], name.split(".")):
            with suppress(KeyError, TypeError):
                values = self.records
                for key in path:
                    values = [each[key] for each in values]
                return plain_column(values)
        return [plain(value_of(record, name)) for record in self.records]


def in_batches(records: Iterable[Any]) -> Iterator[Records]:
    """Number records that are already in memory, from 1."""
    rest, first = iter(records), 1
    while batch := list(islice(rest, BATCH_ROWS)):
        yield Records(batch, range(first, first + len(batch)))
        first += len(batch)


def value_of(record: Any, name: str) -> Any:
    """Find a column's value in one record. Through a list of records, it is a list of values."""
    if type(record) is dict:
        return _look_up(record, name)
    if record is None or isinstance(record, Unreadable) or not name:
        return record
    return _NOT_A_RECORD


def _look_up(value: Any, name: str) -> Any:
    """Follow a name such as "meta.body", in any letter case. A key may itself hold dots."""
    if type(value) is list:
        found = [_look_up(item, name) for item in _flattened(value)]
        # As strings, so that one number from each record is not taken for a vector.
        return [str(item) if type(item) in (int, float) else item for item in _flattened(found)]
    if type(value) is not dict:
        return None if value is None else _NOT_A_RECORD
    if name in value:
        return value[name]
    name = fold(name)
    for key, inner in value.items():
        key = fold(key)
        if name == key:
            return inner
        if (
            name.startswith(f"{key}.")
            and (deeper := _look_up(inner, name[len(key) + 1 :])) is not None
        ):
            return deeper
    return None


def plain_column(values: Sequence[Any]) -> Sequence[Any]:
    """Apply `plain` to a column, unless it has nothing to change."""
    return values if set(map(type, values)) <= {str, int} else list(map(plain, values))


def plain(value: Any) -> Any:
    """Make a value that was asked for ready to send: text as a str, and nested lists as one."""
    if type(value) is list and not is_vector(value):
        return [item if type(item) is list else plain(item) for item in _flattened(value)]
    return decoded(_single(value))


def _single(value: Any) -> Any:
    """Give a date or one of MongoDB's values the same form, whichever format stored it."""
    if is_extended_json(value):
        value = from_extended_json(value)
    if isinstance(value, datetime):
        return value.isoformat().replace("+00:00", "Z")
    return value


def _flattened(values: list[Any], depth: int = 0) -> Iterator[Any]:
    """Go through lists of lists as through one list. A list of numbers stays one value."""
    for value in values:
        if type(value) is list and depth < MAX_DEPTH and not is_vector(value):
            yield from _flattened(value, depth + 1)
        else:
            yield value


def _add_record(
    cells: list[tuple[str, Any]], prefix: str, record: dict[str, Any], depth: int
) -> None:
    for key, value in record.items():
        if type(value) in (str, int, float):
            cells.append((prefix + key, value))
        else:
            _add_value(cells, prefix + key, value, depth + 1)


def _add_value(cells: list[tuple[str, Any]], name: str, value: Any, depth: int) -> None:
    """Add the cells of a value. A list of plain values is one cell, with commas between them."""
    value = _single(value)
    if depth > MAX_DEPTH or len(name) > _MAX_PATH_CHARS:
        cells.append((name, _TOO_DEEP))
    elif value == {}:
        cells.append((name, None))
    elif type(value) is dict:
        _add_record(cells, f"{name}.", value, depth)
    elif type(value) is not list or is_vector(value):
        cells.append((name, value))
    else:
        items = [item for item in map(_single, _flattened(value)) if not is_missing(item)]
        if not items or is_vector(items):
            cells.append((name, items or None))
        elif any(isinstance(item, dict | list | bytes) for item in items):
            for item in items:
                _add_value(cells, name, item, depth + 1)
        else:
            cells.append((name, ", ".join(map(str, items))))
