"""Turn the layouts in which pandas writes a table as JSON into records."""

import re
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any, NamedTuple

from ...error import InvalidRequestError
from .rows import listing, numbered_names

# The keys of the layouts "split" and "table".
FRAME_KEYS = {"columns", "index", "data", "name", "schema"}
_ROW_NUMBER = re.compile(r"-?\d+")


class JsonTable(NamedTuple):
    """The records of a JSON document.

    Attributes:
        layout: Continues "was read as", unless the document simply is its records.
        path: The keys that lead to them, with dots between, if they are a list under a key.
        labels: pandas' label for each record, if the layout keeps them apart.
    """

    records: Iterable[Any]
    layout: str = ""
    path: str = ""
    labels: Iterable[Any] = ()


def from_split_or_table(document: dict[str, Any]) -> JsonTable | None:
    """Read the two layouts that name their columns apart from the data. None for any other."""
    data, names, schema = map(document.get, ("data", "columns", "schema"))
    if not (isinstance(data, list) and document.keys() <= FRAME_KEYS):
        return None
    if isinstance(schema, dict) and "fields" in schema:
        return JsonTable(data, "a table in pandas' layout 'table'")
    is_series = "name" in document and not any(isinstance(item, dict | list) for item in data)
    if is_series:
        names, data = [document["name"] or "#1"], [[item] for item in data]
    if not isinstance(names, list) or not are_lists_of(len(names), data):
        return None
    # A column of a MultiIndex is named by a list.
    names = [".".join(map(str, name)) if isinstance(name, list) else str(name) for name in names]
    if len(set(names)) < len(names):
        raise InvalidRequestError(f"has columns of the same name: {listing(names)}. Rename them.")
    labels = document["index"] if are_lists_of(len(data), [document.get("index")]) else ()
    return JsonTable(_records(names, data), "a table in pandas' layout 'split'", labels=labels)


def from_values(rows: list[list[Any]]) -> JsonTable:
    """Read `[[1, "a"], [2, "b"]]`."""
    records = _records(numbered_names(len(rows[0])), rows)
    return JsonTable(records, "rows of values, in columns named '#1' and so on")


def from_lists(document: dict[str, list[Any]]) -> JsonTable:
    """Read `{"id": [1, 2], "text": ["a", "b"]}`."""
    rows = zip(*document.values(), strict=True)
    return JsonTable(list(_records(document, rows)), "columns of lists")


def from_columns(document: dict[str, dict[str, Any]]) -> JsonTable:
    """Read `{"id": {"0": 1, "1": 2}, "text": {"0": "a", "1": "b"}}`."""
    labels = next(iter(document.values()))
    rows = ([column[label] for column in document.values()] for label in labels)
    records = list(_records(document, rows))
    return JsonTable(records, "a table in pandas' layout 'columns'", labels=labels)


def from_index(document: dict[str, dict[str, Any]]) -> JsonTable:
    """Read `{"0": {"id": 1, "text": "a"}, "1": {"id": 2, "text": "b"}}`."""
    return JsonTable(document.values(), "one record for each of its keys", labels=document)


def are_lists_of(length: int, values: Iterable[Any]) -> bool:
    return all(isinstance(value, list) and len(value) == length for value in values)


def is_grid(document: dict[str, Any]) -> bool:
    """Whether all its values are objects with the same keys, as in "columns" and "index"."""
    first = next(iter(document.values()), None)
    return isinstance(first, dict) and all(
        isinstance(value, dict) and value.keys() == first.keys() for value in document.values()
    )


def has_row_numbers(record: dict[str, Any]) -> bool:
    """Whether its keys are whole numbers, as pandas' usual index is."""
    return bool(record) and all(map(_ROW_NUMBER.fullmatch, islice(record, 100)))


def _records(names: Iterable[str], rows: Iterable[Iterable[Any]]) -> Iterator[dict[str, Any]]:
    return (dict(zip(names, row, strict=True)) for row in rows)
