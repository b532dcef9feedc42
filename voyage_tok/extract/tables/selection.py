"""From a table's values to its inputs, by `field`, `template` and `id_field`, for every format."""

from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Any, ClassVar, NamedTuple

from ...billing.bill import Refusal
from ..source import Source, Texts
from .columns import find_column, only_text_column


class Unreadable(NamedTuple):
    """Stands in for a value that can't be had. `cause` continues "a.csv, row 3, "."""

    cause: str


class BrokenCell(str):
    """The same in a row of strings."""

    __slots__ = ()
    cause: ClassVar[str]


class Selection(NamedTuple):
    """Which columns make the inputs, and how. It can be pickled."""

    text_places: list[int]
    # The name of each, as the file spells it.
    names: list[str]
    id_place: int | None = None
    pattern: str | None = None
    # Columns that had no say in the choice, being blank in a table's first rows.
    blank: Sequence[int] = ()

    @property
    def places(self) -> list[int]:
        """The columns to read."""
        return self.text_places + ([] if self.id_place is None else [self.id_place])

    def texts(self, columns: Sequence[Sequence[Any]], rows: Sequence[int]) -> Texts:
        """`columns` has, for each of `places`, a value for each of `rows`."""
        ids: list[str | None] = []
        if self.id_place is not None:
            *columns, values = columns
            ids = list(map(_record_id, values))
        names = self.names
        if self.pattern is not None:
            columns = [[_filled(self.pattern, names, each) for each in zip(*columns, strict=True)]]
            names = ["+".join(dict.fromkeys(names))]
        if set(map(type, chain.from_iterable(columns))) != {str}:
            return _checked(columns, names, rows, ids)
        if len(columns) == 1:
            return Texts(list(columns[0]), rows, names * len(rows), [], ids)
        texts = list(chain.from_iterable(zip(*columns, strict=True)))
        rows_of, ids_of = [n for n in rows for _ in names], [n for n in ids for _ in names]
        return Texts(texts, rows_of, names * len(rows), [], ids_of)


def select(source: Source, names: Sequence[str], samples: Mapping[int, Sequence[Any]]) -> Selection:
    """`samples` are the first values of the columns that may be chosen if none is asked for."""
    reading = source.reading
    places = [find_column(names, name, reading.wanted_by) for name in reading.wanted]
    id_place = None
    if reading.id_field is not None:
        id_place = find_column(names, reading.id_field, "--id-field (id_field=)")
    if not places:
        rivals = {place: values for place, values in samples.items() if place != id_place}
        places = [only_text_column(names, rivals)]
        if len(names) > 1:
            name = names[places[0]].strip()[:60]
            source.notes.append(f"was read from {name!r}, its one text column.")
    if reading.pattern is None:
        places = list(dict.fromkeys(places))
    return Selection(places, [names[place].strip() for place in places], id_place, reading.pattern)


def _checked(
    columns: Sequence[Sequence[Any]], names: list[str], rows: Sequence[int], ids: list[str | None]
) -> Texts:
    texts: list[str] = []
    records, fields, refusals = [], [], []
    for record, values in enumerate(zip(*columns, strict=True)):
        # A record that can't be read at all is one problem, not one for each field.
        broken = all(isinstance(value, Unreadable) for value in values)
        for name, value in zip(names, values[:1] if broken else values, strict=False):
            for text in spread(value):
                if refused := _why_not_text(text):
                    refusals.append(Refusal(len(texts), *refused))
                texts.append("" if refused else str(text))
                records.append(record)
                fields.append(name)
    return Texts(
        texts, [rows[n] for n in records], fields, refusals, ids and [ids[n] for n in records]
    )


def spread(value: Any) -> list[Any]:
    """A list of texts is several inputs. Any other value, even a vector, is one."""
    return value if isinstance(value, list) and any(isinstance(v, str) for v in value) else [value]


def _filled(pattern: str, names: list[str], values: Sequence[Any]) -> str | Unreadable | None:
    texts = []
    for name, value in zip(names, values, strict=True):
        if type(value) is not str:
            items = [
                v for v in (value if isinstance(value, list) else [value]) if not _is_missing(v)
            ]
            for item in items:
                if isinstance(item, Unreadable | BrokenCell):
                    return Unreadable(item.cause)
                if isinstance(item, dict | list | bytes):
                    kind = type(item).__name__
                    return Unreadable(f"has a {kind} in {name!r}, not text. Name a text field.")
            value = ", ".join(map(str, items))
        texts.append(value)
    return pattern.format(*texts) if any(map(str.strip, texts)) else None


def _record_id(value: Any) -> str | None:
    if _is_missing(value) or value == "" or isinstance(value, Unreadable | BrokenCell):
        return None
    if isinstance(value, bytes):
        return value.hex()
    # One missing id makes pandas store all the others as floats.
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def _is_missing(value: Any) -> bool:
    return bool(value is None or value == [] or value != value)


def _why_not_text(value: Any) -> tuple[str, str] | None:
    if isinstance(value, Unreadable | BrokenCell):
        return "unreadable", value.cause
    if _is_missing(value):
        return "empty", "has no value. Fill it in or leave the row out."
    if isinstance(value, dict | list | bytes):
        return "unreadable", f"is of type {type(value).__name__}, not text. Name a text field."
    return None
