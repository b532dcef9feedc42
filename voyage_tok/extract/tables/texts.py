"""Turn the rows of any table into inputs."""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

from ...billing.bill import Refusal
from ..source import Content, Reading, TableRule, Texts
from .rows import Cells, Rows, Table, Unreadable, is_missing, is_vector
from .selection import Selection, check_late_text, select


def read_table(table: Table, reading: Reading) -> Iterator[Content]:
    """Choose a table's text, and give that of all its rows."""
    first = next(table.batches, None)
    if first is not None:
        selection, batches = select(table._replace(batches=chain([first], table.batches)), reading)
        yield from read_rows(selection, batches)


def read_rows(selection: Selection, batches: Iterator[Rows]) -> Iterator[Content]:
    """Give the rule that chose, if one did, and then the texts of each batch."""
    if selection.rule:
        yield selection.rule
    for rows in batches:
        yield texts_of(selection, rows)


def texts_of(selection: Selection, rows: Rows) -> Texts:
    """Make the inputs of one batch. A value that is no text becomes a refusal in its place."""
    check_late_text(selection, rows)
    names = list(selection.names)
    id_names = [] if selection.id_name is None else [selection.id_name]
    numbers, columns = rows.columns(names + id_names)
    ids = list(map(_record_id, columns.pop())) if id_names else []

    if selection.rule == TableRule.WHOLE_ROW:
        columns = [[_whole_row(cells) for _, cells in rows.cells()]]
    elif (pattern := selection.pattern) is not None:
        columns = [[_filled(pattern, names, values) for values in zip(*columns, strict=True)]]
        names = ["+".join(dict.fromkeys(names))]

    if set(map(type, chain.from_iterable(columns))) != {str}:
        return _checked(columns, names, numbers, ids)
    if len(columns) == 1:
        return Texts(list(columns[0]), numbers, names * len(numbers), record_ids=ids)
    return Texts(
        list(chain.from_iterable(zip(*columns, strict=True))),
        [number for number in numbers for _ in names],
        names * len(numbers),
        record_ids=[record_id for record_id in ids for _ in names],
    )


def _whole_row(cells: Cells) -> str | None:
    """Write a row as lines of "name: value", without its bytes and lists of numbers.

    A missing value leaves its line empty, as row loaders do. None if all are missing.
    """
    lines = []
    has_value = False
    for name, value in cells:
        if type(value) is not str:
            if isinstance(value, Unreadable):
                return value
            if isinstance(value, bytes | list):
                continue
            value = "" if is_missing(value) else str(value)
        if value := value.strip():
            has_value = True
        lines.append(f"{name}: {value}" if name else value)
    return "\n".join(lines) if has_value else None


def _filled(pattern: str, names: list[str], values: Sequence[Any]) -> str | None:
    """Fill a template in with one row's values. None if they are all missing."""
    texts = []
    for name, value in zip(names, values, strict=True):
        if type(value) is not str:
            items = value if isinstance(value, list) else [value]
            items = [item for item in items if not is_missing(item)]
            for item in items:
                if isinstance(item, Unreadable):
                    return item
                if isinstance(item, dict | list | bytes):
                    kind = type(item).__name__
                    return Unreadable(f"has a {kind} in {name!r}, not text. Name a text field.")
            value = ", ".join(map(str, items))
        texts.append(value)
    return pattern.format(*texts) if any(map(str.strip, texts)) else None


def _checked(
    columns: Sequence[Sequence[Any]],
    names: list[str],
    numbers: Sequence[int],
    ids: list[str | None],
) -> Texts:
    """Make inputs one value at a time, for columns that hold more than plain strings."""
    texts: list[str] = []
    row_places, fields, refusals = [], [], []
    for row_place, values in enumerate(zip(*columns, strict=True)):
        # A row that can't be read at all is one problem, not one for each field.
        if all(isinstance(value, Unreadable) for value in values):
            values = values[:1]
        for column, value in enumerate(values):
            for item in _items(value):
                refusal = _refusal(item, len(texts))
                if refusal:
                    refusals.append(refusal)
                texts.append("" if refusal else str(item))
                row_places.append(row_place)
                # Whole rows have no field.
                fields += names[column : column + 1]
    rows = [numbers[place] for place in row_places]
    record_ids = [ids[place] for place in row_places] if ids else []
    return Texts(texts, rows, fields, refusals, record_ids)


def _items(value: Any) -> list[Any]:
    """Give the inputs that a value makes: a list is several, unless it is a list of numbers."""
    return value if isinstance(value, list) and value and not is_vector(value) else [value]


def _refusal(value: Any, place: int) -> Refusal | None:
    """Say why a value can't be sent as text, if it can't."""
    if isinstance(value, Unreadable):
        return Refusal(place, "unreadable", str(value))
    if is_missing(value):
        return Refusal(place, "empty", "has no value. Fill it in or leave the row out.")
    if isinstance(value, dict | list | bytes):
        cause = f"is of type {type(value).__name__}, not text. Name a text field."
        return Refusal(place, "unreadable", cause)
    return None


def _record_id(value: Any) -> str | None:
    if is_missing(value) or value == "" or isinstance(value, Unreadable):
        return None
    if isinstance(value, bytes):
        return value.hex()
    # One missing id makes pandas store all the others as floats.
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return str(value)
