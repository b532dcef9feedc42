"""Find the records in one JSON document: a list, one of pandas' layouts, or under a key."""

import re
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any, NamedTuple

from ... import jsontext
from ...error import InvalidRequestError
from ...find.omission import SkipError
from ..source import Reading
from .mongo import is_extended_json
from .records import in_batches, plain, value_of
from .rows import Unreadable, fold, listing, numbered_names

_FRAME_KEYS = {"columns", "index", "data", "name", "schema"}
_ROW_LABEL = re.compile(r"-?\d+")
_OPENS_ROW_LABELS = re.compile(rb'\{\s*"-?\d+"')
_MAX_WRAPPING = 4
_LONG_TEXT_CHARS = 300


class JsonTable(NamedTuple):
    """The records of a document.

    Attributes:
        layout: Continues "was read as", unless the document simply is its records.
        path: The keys that lead to them, with dots between, if they are a list under a key.
    """

    records: Iterable[Any]
    layout: str = ""
    path: str = ""


def is_surely_no_table(text: str) -> bool:
    """Tell from its keys alone that an object is in no table's layout, which spares parsing it."""
    try:
        members = jsontext.members(text)
    except (RecursionError, ValueError):
        return False
    if members.keys() <= _FRAME_KEYS or "_id" in members or _has_row_labels(members):
        return False
    return not _OPENS_ROW_LABELS.match(next(iter(members.values())))


def find_records(document: Any, reading: Reading) -> JsonTable | None:
    """Find a document's records. None if it is counted as stored, which with fields it never is."""
    table = None
    if isinstance(document, list):
        table = _of_list(document, reading)
    elif isinstance(document, dict):
        # pandas' index is a column only on request, as it is no part of the data.
        with_index = "index" in map(fold, reading.asked)
        table = _frame(document, with_index)
        if table is None and reading.wanted:
            table = _with_fields(document, reading, with_index)
        elif table is None:
            table = _without_fields(document, with_index)
    if table is None and reading.wanted:
        raise SkipError(f"holds no records, and no field named {listing(reading.wanted)}.")
    return table


def _of_list(items: list[Any], reading: Reading) -> JsonTable | None:
    types = set(map(type, items))
    if types == {list} and len(set(map(len, items))) == 1:
        records = _named(numbered_names(len(items[0])), items)
        return JsonTable(records, "rows of values, in columns named '#1' and so on")
    if types <= {dict, str, type(None)} or (reading.wanted and types & {dict, str, list}):
        return JsonTable(items)
    return None


def _frame(document: dict[str, Any], with_index: bool) -> JsonTable | None:
    """Read the layouts of pandas that name their columns apart from the data."""
    data, names, schema = map(document.get, ("data", "columns", "schema"))
    if not (isinstance(data, list) and document.keys() <= _FRAME_KEYS):
        return None
    if isinstance(schema, dict) and "fields" in schema:
        return JsonTable(data, "a table in pandas' layout 'table'")
    is_series = "name" in document and not any(isinstance(item, dict | list) for item in data)
    if is_series:
        names, data = [document["name"] or "#1"], [[item] for item in data]
    if not isinstance(names, list):
        return None
    if not all(isinstance(row, list) and len(row) == len(names) for row in data):
        return None
    # A column of a MultiIndex is named by a list.
    names = [".".join(map(str, name)) if isinstance(name, list) else str(name) for name in names]
    if len(set(names)) < len(names):
        raise InvalidRequestError(f"has columns of the same name: {listing(names)}. Rename them.")
    records, labels = _named(names, data), document.get("index")
    if with_index and isinstance(labels, list) and len(labels) == len(data):
        records = _labelled(records, labels)
    return JsonTable(records, "a table in pandas' layout 'split'")


def _without_fields(document: dict[str, Any], with_index: bool) -> JsonTable | None:
    """Take an object for a table only if its rows are numbered, or it is a MongoDB document."""
    if _is_single_value(document.get("_id")):
        return JsonTable([document])
    if _is_grid(document) and _has_row_labels(next(iter(document.values()))):
        return _by_column(document, with_index)
    if _has_row_labels(document):
        types = set(map(type, document.values()))
        if types == {dict}:
            return _by_row(document, with_index)
        if types <= {dict, str}:
            return JsonTable(document.values(), "a series")
    return None


def _with_fields(document: dict[str, Any], reading: Reading, with_index: bool) -> JsonTable | None:
    """Take the one reading of an object that has the most of the wanted fields."""
    wanted = reading.wanted
    if all(name.startswith(".") for name in wanted):
        return JsonTable([{**document, "": document}])
    lists = list(_lists_of_records(document))
    for table in lists:
        # An id outside the list makes the whole object the record.
        names = reading.asked if _has([document], reading.id_field or "") else wanted
        if all(fold(name).startswith(f"{fold(table.path)}.") for name in names):
            return table._replace(records=_also_under(table.path, table.records))

    tables = [_as_columns(document) or JsonTable([document]), *lists]
    if set(map(type, document.values())) == {dict}:
        tables.append(_by_row(document, with_index))
        # Turning columns into rows takes as much memory again, so it needs a reason.
        keys = set(map(fold, document))
        has_key = any({fold(name), fold(name.partition(".")[0])} & keys for name in wanted)
        if has_key and _is_grid(document) and not _has([document], wanted[0]):
            tables.append(_by_column(document, with_index))
    scores = [sum(_has(table.records, name) for name in wanted) for table in tables]
    if not any(scores):
        return _worth_failing(document, tables[0], lists)
    best = [table for table, score in zip(tables, scores, strict=True) if score == max(scores)]
    if len(best) > 1:
        choices = list(dict.fromkeys(f"{table.path}.{wanted[0]}" for table in best))
        raise InvalidRequestError(
            f"has {wanted[0]!r} at more than one level. Name it by its path, as one of "
            f"{listing(choices)}, in {reading.wanted_by}."
        )
    return best[0]


def _worth_failing(
    document: dict[str, Any], whole: JsonTable, lists: list[JsonTable]
) -> JsonTable | None:
    """Give what an object holds in place of the fields, so that reading it fails with its names.

    A file of settings, which has neither records nor a long text, is skipped instead.
    """
    if lists:
        return max(lists, key=lambda table: len(list(table.records)))
    if len(document) > 1 and _is_grid(document):
        return _by_row(document, with_index=False)
    ((_, cells),) = next(in_batches([document])).cells()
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
    for key, value in record.items():
        keys = (*above, key)
        if isinstance(value, list):
            if any(isinstance(item, dict) and not _is_single_value(item) for item in value[:10]):
                path = ".".join(keys)
                yield JsonTable(value, f"the records in {listing([path])}", path)
        elif isinstance(value, dict) and len(keys) < _MAX_WRAPPING and not _has_row_labels(value):
            yield from _lists_of_records(value, keys)


def _also_under(path: str, records: Iterable[Any]) -> Iterator[dict[str, Any]]:
    """Let each record's fields be named by their full path too."""
    for record in records:
        yield {**record, path: record} if isinstance(record, dict) else {path: record}


def _as_columns(document: dict[str, Any]) -> JsonTable | None:
    """Read an object of several lists of one length, as in {"id": [...], "text": [...]}."""
    columns = list(document.values())
    if len(columns) < 2 or set(map(type, columns)) != {list} or len(set(map(len, columns))) > 1:
        return None
    return JsonTable(list(_named(document, zip(*columns, strict=True))), "columns of lists")


def _by_column(document: dict[str, Any], with_index: bool) -> JsonTable:
    labels = next(iter(document.values()))
    rows = ([column[label] for column in document.values()] for label in labels)
    records = _named(document, rows)
    if with_index:
        records = _labelled(records, labels)
    return JsonTable(list(records), "a table in pandas' layout 'columns'")


def _by_row(document: dict[str, Any], with_index: bool) -> JsonTable:
    records = _labelled(document.values(), document) if with_index else document.values()
    return JsonTable(list(records), "one record for each of its keys")


def _named(names: Iterable[str], rows: Iterable[Iterable[Any]]) -> Iterator[dict[str, Any]]:
    return (dict(zip(names, row, strict=True)) for row in rows)


def _labelled(records: Iterable[Any], labels: Iterable[Any]) -> Iterator[dict[str, Any]]:
    return ({"index": label, **record} for record, label in zip(records, labels, strict=True))


def _is_grid(document: dict[str, Any]) -> bool:
    """Whether all its values are objects with the same keys."""
    first = next(iter(document.values()), None)
    return isinstance(first, dict) and all(
        isinstance(value, dict) and value.keys() == first.keys() for value in document.values()
    )


def _has_row_labels(record: dict[str, Any]) -> bool:
    """Whether its keys are whole numbers, as pandas' usual index is."""
    return bool(record) and all(map(_ROW_LABEL.fullmatch, islice(record, 100)))


def _is_single_value(value: Any) -> bool:
    return isinstance(value, dict) and is_extended_json(value)
