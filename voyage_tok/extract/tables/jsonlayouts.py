"""Find the records in one JSON document: a list, one of pandas' layouts, or under a key."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from ... import jsontext
from ...error import InvalidRequestError
from ...find.omission import SkipError
from ..source import Reading
from . import frames
from .frames import JsonTable, are_lists_of, has_row_numbers, is_grid
from .mongo import is_extended_json
from .records import Records, plain, value_of
from .rows import Unreadable, fold, listing

_OPENS_ROW_NUMBERS = re.compile(rb'\{\s*"-?\d+"')
# How many objects may stand around a list of records.
_MAX_WRAPPING = 4
_LONG_TEXT_CHARS = 300


def is_surely_no_table(text: str) -> bool:
    """Tell from its keys alone that an object is in no table's layout, which spares parsing it."""
    try:
        members = jsontext.members(text)
    except (RecursionError, ValueError):
        return False
    if members.keys() <= frames.FRAME_KEYS or "_id" in members or has_row_numbers(members):
        return False
    return not _OPENS_ROW_NUMBERS.match(next(iter(members.values())))


def find_records(document: Any, reading: Reading) -> JsonTable | None:
    """Find a document's records. None if it is counted as stored, which with fields it never is."""
    table = None
    if isinstance(document, list):
        table = _of_list(document, reading)
    elif isinstance(document, dict):
        table = frames.from_split_or_table(document) or (
            _with_fields(document, reading) if reading.wanted else _without_fields(document)
        )
    if table is None and reading.wanted:
        raise SkipError(f"holds no records, and no field named {listing(reading.wanted)}.")
    return table and _as_asked(table, reading)


def _as_asked(table: JsonTable, reading: Reading) -> JsonTable:
    """Add pandas' index only on request, as it is no part of the data."""
    if not table.labels or "index" not in map(fold, reading.asked):
        return table
    pairs = zip(table.labels, table.records, strict=True)
    return table._replace(records=[{"index": label, **record} for label, record in pairs])


def _of_list(items: list[Any], reading: Reading) -> JsonTable | None:
    """Take a list for rows if it has only records and strings or, with fields, any of them."""
    types = set(map(type, items))
    if types == {list} and are_lists_of(len(items[0]), items):
        return frames.from_values(items)
    if types <= {dict, str, type(None)} or (reading.wanted and types & {dict, str, list}):
        return JsonTable(items)
    return None


def _without_fields(document: dict[str, Any]) -> JsonTable | None:
    """Take an object for a table only if its rows are numbered, or it is a MongoDB document."""
    if is_extended_json(document.get("_id")):
        return JsonTable([document])
    if is_grid(document) and has_row_numbers(next(iter(document.values()))):
        return frames.from_columns(document)
    types = set(map(type, document.values()))
    if not has_row_numbers(document) or not types <= {dict, str}:
        return None
    return JsonTable(document.values(), "a series") if str in types else frames.from_index(document)


def _with_fields(document: dict[str, Any], reading: Reading) -> JsonTable | None:
    """Take the records that the fields' path names, or else those that have the most of them."""
    wanted = reading.wanted
    if all(name.startswith(".") for name in wanted):
        return JsonTable([{**document, "": document}])
    lists = list(_lists_of_records(document))
    # An id outside the list makes the whole object the record.
    names = reading.asked if _has([document], reading.id_field or "") else wanted
    for table in lists:
        if all(fold(name).startswith(f"{fold(table.path)}.") for name in names):
            return table._replace(records=_also_under(table.path, table.records))

    tables = [*_tables_of_whole(document, wanted), *lists]
    scores = [
        sum(_has(_as_asked(table, reading).records, name) for name in wanted) for table in tables
    ]
    if not any(scores):
        # Reading a table fails with the names that it does have. A file of settings is skipped.
        longest = max(lists, key=lambda table: len(list(table.records)), default=None)
        return longest or _unless_settings(document, tables[0])
    best = [table for table, score in zip(tables, scores, strict=True) if score == max(scores)]
    if len(best) > 1:
        choices = list(dict.fromkeys(f"{table.path}.{wanted[0]}" for table in best))
        raise InvalidRequestError(
            f"has {wanted[0]!r} at more than one level. Name it by its path, as one of "
            f"{listing(choices)}, in {reading.wanted_by}."
        )
    return best[0]


def _tables_of_whole(document: dict[str, Any], wanted: Sequence[str]) -> Iterator[JsonTable]:
    """Give each way in which all of an object can be read as records."""
    values = list(document.values())
    types = set(map(type, values))
    if len(values) > 1 and types == {list} and are_lists_of(len(values[0]), values):
        yield frames.from_lists(document)
    else:
        yield JsonTable([document])
    if types == {dict}:
        yield frames.from_index(document)
        # Turning columns into rows takes as much memory again, so one must be wanted.
        keys = tuple(map(fold, document))
        if is_grid(document) and any(fold(name).startswith(keys) for name in wanted):
            yield frames.from_columns(document)


def _unless_settings(document: dict[str, Any], whole: JsonTable) -> JsonTable | None:
    """Give an object's table if it has several records or a long text, as settings don't."""
    if len(document) > 1 and is_grid(document):
        return frames.from_index(document)
    ((_, cells),) = Records([document], [1]).cells()
    has_long_text = any(type(value) is str and len(value) > _LONG_TEXT_CHARS for _, value in cells)
    return whole if has_long_text or whole.layout else None


def _has(records: Iterable[Any], name: str) -> bool:
    """Whether any record has a value of that name, other than a nested record."""
    for record in records:
        value = plain(value_of(record, name))
        items = value if isinstance(value, list) else [value]
        if any(item is not None and not isinstance(item, dict | Unreadable) for item in items):
            return True
    return False


def _lists_of_records(record: dict[str, Any], above: tuple[str, ...] = ()) -> Iterator[JsonTable]:
    """Find the lists of records in an object, and in the objects that are nested in it."""
    for key, value in record.items():
        keys = (*above, key)
        if isinstance(value, list):
            if any(isinstance(item, dict) and not is_extended_json(item) for item in value[:10]):
                path = ".".join(keys)
                yield JsonTable(value, f"the records in {listing([path])}", path)
        elif isinstance(value, dict) and len(keys) < _MAX_WRAPPING and not has_row_numbers(value):
            yield from _lists_of_records(value, keys)


def _also_under(path: str, records: Iterable[Any]) -> Iterator[dict[str, Any]]:
    """Let each record's fields be named by their full path too."""
    for record in records:
        yield {**record, path: record} if isinstance(record, dict) else {path: record}
