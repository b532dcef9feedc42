"""Where the records are in one JSON document."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice, repeat
from typing import Any, NamedTuple

from ...error import InvalidRequestError
from ...find.omission import SkipError
from ..source import Source
from .columns import fold, listing
from .records import asked
from .values import Key, is_extended, look_up, plain, survey

# How those objects start that are tables though no field is named.
OPENS_TABLE = re.compile(
    r"""\s*\{\s*(
      "columns"\s*:\s*\[[^\]{]*(\]\s*,\s*"(index|data)"|$)
    | "schema"\s*:\s*\{\s*"fields"
    | ("name"\s*:[^,]*,\s*)? "index"\s*:\s*\[
    | "data"\s*:\s*\[\s*\[
    | ("[^"]*"\s*:\s*\{\s*)? "-?\d+"\s*:
    )""",
    re.VERBOSE,
)
_ROW_LABEL = re.compile(r"-?\d+")
_MAX_WRAPPING = 4
_PROSE_CHARS = 300
# What `datasets` and mongodump write beside the data: keys that each has, and keys that it may.
_SIDE_FILES = [
    ({"_data_files", "_fingerprint"}, None),
    ({"citation", "description", "features", "homepage"}, None),
    ({"splits"}, {"splits"}),
    ({"indexes"}, {"indexes", "options", "uuid", "collectionName", "type"}),
    ({"ServerVersion", "ToolVersion"}, None),
]


class _Table(NamedTuple):
    """`layout` continues "was read as"; `path` leads to a list of records."""

    records: Iterable[Any]
    layout: str = ""
    path: Key = ()


def find_records(source: Source, value: Any) -> Iterable[Any] | None:
    """None for a document that is counted as it is, which it never is if a field is wanted."""
    if isinstance(value, dict) and _is_side_file(value, source.reading.wanted):
        raise SkipError("describes a saved dataset or dump, and holds none of its records.")
    table = _of_list(source, value) if isinstance(value, list) else _of_object(source, value)
    if table and table.layout:
        source.notes.append(f"was read as {table.layout}.")
    if table is None and source.reading.wanted:
        raise SkipError(f"holds no records, and no field named {listing(source.reading.wanted)}.")
    return table and table.records


def _is_side_file(value: dict[str, Any], wanted: Sequence[str]) -> bool:
    return any(
        value.keys() >= has and value.keys() <= (may or value.keys()) for has, may in _SIDE_FILES
    ) and not any(_has([value], name) for name in wanted)


def _of_list(source: Source, values: list[Any]) -> _Table | None:
    kinds = set(map(type, values)) - {type(None)}
    if kinds == {list} and None not in values and len(set(map(len, values))) == 1:
        names = [f"#{place}" for place in range(1, len(values[0]) + 1)]
        return _Table(_zipped(names, values), "rows of values, in columns named '#1' and so on")
    if kinds <= {dict, str} or (source.reading.wanted and kinds & {dict, str, list}):
        return _Table(values)
    return None


def _of_object(source: Source, value: Any) -> _Table | None:
    if not isinstance(value, dict):
        return _Table([value]) if isinstance(value, str) and source.reading.wanted else None
    # A row's label is a field only on request, or it would rival the text.
    label = "index" if "index" in map(fold, asked(source)) else None
    if frame := _frame(value, label):
        return frame
    lists = list(_lists(value, ()))
    if source.reading.wanted:
        return _with_fields(source, value, lists, label)
    if isinstance(value.get("_id"), dict) and is_extended(value["_id"]):
        return _Table([value])
    if _is_grid(value) and _are_row_labels(next(iter(value.values()))):
        return _by_column(value, label)
    if _are_row_labels(value) and (kinds := set(map(type, value.values()))) <= {dict, str}:
        return _by_row(value, label) if kinds == {dict} else _Table(value.values(), "a series")
    if lists:
        source.notes.append(
            f"was counted as stored, keys included. --field reads {lists[0].layout} instead."
        )
    return None


def _with_fields(
    source: Source, value: dict[str, Any], lists: list[_Table], label: str | None
) -> _Table | None:
    wanted, id_field = source.reading.wanted, source.reading.id_field
    if all(name.startswith(".") for name in wanted):
        return _Table([{**value, "": value}])
    for table in lists:
        prefix = fold(".".join(table.path)) + "."
        if all(fold(name).startswith(prefix) for name in wanted) and not (
            id_field and not fold(id_field).startswith(prefix) and _has([value], id_field)
        ):
            return table._replace(records=(_wrapped(each, table.path) for each in table.records))
    whole = _Table([value])
    if _is_lists(value):
        whole = _Table(list(_zipped(value, zip(*value.values(), strict=True))), "columns of lists")
    tables = [whole, *lists]
    if value and all(isinstance(each, dict) for each in value.values()):
        if _is_grid(value) and not _has([value], wanted[0]):
            # Only on request, since it takes as much memory again.
            tops = {fold(part) for name in wanted for part in (name, name.partition(".")[0])}
            if not tops.isdisjoint(map(fold, value)):
                tables.append(_by_column(value, label))
        tables.append(_by_row(value, label))
    shares = [sum(_has(table.records, name) for name in wanted) for table in tables]
    best = [table for table, share in zip(tables, shares, strict=True) if share == max(shares)]
    if not max(shares):
        # Reading them fails, with the names that they have.
        return (
            max(tables[1:], key=_weight, default=None) if _holds_records(tables) else _prose(whole)
        )
    if len(best) > 1:
        choices = [".".join((*(table.path or [""]), wanted[0])) for table in best]
        raise InvalidRequestError(
            f"has {wanted[0]!r} at more than one level. Name it by its path, as one of "
            f"{listing(list(dict.fromkeys(choices)))}, in {source.reading.wanted_by}."
        )
    return best[0]


def _holds_records(tables: list[_Table]) -> bool:
    """Any list of them does. Keyed ones must be alike, as a configuration's sections are not."""
    return any(
        table.path or (_weight(table) > 1 and len(set(map(frozenset, table.records))) == 1)
        for table in tables[1:]
    )


def _prose(whole: _Table) -> _Table | None:
    columns = survey(list(whole.records)).values()
    texts = (text for each in columns for text in each.values if text)
    return whole if whole.layout or any(len(text) > _PROSE_CHARS for text in texts) else None


def _weight(table: _Table) -> int:
    return sum(1 for _ in table.records)


def _has(records: Iterable[Any], name: str) -> bool:
    keys = {(name,), tuple(name.split("."))}
    for record in records:
        for key in keys if isinstance(record, dict) else ():
            value = plain(look_up(record, key))
            for each in value if isinstance(value, list) else [value]:
                if each is not None and not isinstance(each, dict | tuple):
                    return True
    return False


def _lists(value: dict[str, Any], path: Key) -> Iterator[_Table]:
    for name, inner in value.items():
        here = (*path, name)
        if isinstance(inner, list) and any(
            isinstance(each, dict) and not is_extended(each) for each in inner[:10]
        ):
            yield _Table(inner, f"the records in {'.'.join(here)[:60]!r}", here)
        elif isinstance(inner, dict) and len(here) < _MAX_WRAPPING and not _are_row_labels(inner):
            yield from _lists(inner, here)


def _wrapped(record: Any, path: Key) -> Any:
    """With its fields under their full path too."""
    inner = record
    for name in reversed(path):
        inner = {name: inner}
    return {**record, **inner} if isinstance(record, dict) else inner


def _frame(value: dict[str, Any], label: str | None) -> _Table | None:
    """The layouts of pandas that name their columns apart from the data."""
    data, names, schema = value.get("data"), value.get("columns"), value.get("schema")
    if not isinstance(data, list):
        return None
    if value.keys() == {"schema", "data"} and isinstance(schema, dict) and "fields" in schema:
        return _Table(data, "a table in pandas' layout 'table'")
    if value.keys() in ({"name", "index", "data"}, {"name", "data"}) and not any(
        isinstance(each, dict | list) for each in data
    ):
        names, data = [value["name"] or "#1"], [[each] for each in data]
    elif not (isinstance(names, list) and value.keys() <= {"columns", "index", "data"}):
        return None
    if not all(isinstance(row, list) and len(row) == len(names) for row in data):
        return None
    names = [".".join(map(str, name)) if isinstance(name, list) else str(name) for name in names]
    if len(set(names)) < len(names):
        raise InvalidRequestError(f"has columns of the same name: {listing(names)}. Rename them.")
    labels = value["index"] if isinstance(value.get("index"), list) else []
    return _Table(
        _labelled(_zipped(names, data), labels, label), "a table in pandas' layout 'split'"
    )


def _by_column(value: dict[str, Any], label: str | None) -> _Table:
    labels = next(iter(value.values()))
    rows = ([each[row] for each in value.values()] for row in labels)
    records = _labelled(_zipped(value, rows), labels, label)
    return _Table(list(records), "a table in pandas' layout 'columns'")


def _by_row(value: dict[str, Any], label: str | None) -> _Table:
    return _Table(list(_labelled(value.values(), value, label)), "one record for each of its keys")


def _zipped(names: Iterable[str], rows: Iterable[Iterable[Any]]) -> Iterator[dict[str, Any]]:
    return (dict(zip(names, row, strict=True)) for row in rows)


def _labelled(records: Iterable[Any], labels: Iterable[Any], name: str | None) -> Iterable[Any]:
    pairs = zip(records, chain(labels, repeat(None)), strict=False)
    return ({name: label, **record} for record, label in pairs) if name else records


def _is_grid(value: dict[str, Any]) -> bool:
    """Whether all its values are objects with the same keys."""
    first = next(iter(value.values()), None)
    return isinstance(first, dict) and all(
        isinstance(each, dict) and each.keys() == first.keys() for each in value.values()
    )


def _is_lists(value: dict[str, Any]) -> bool:
    """Whether it is several columns, each a list of the same length."""
    return (
        len(value) > 1
        and all(isinstance(each, list) for each in value.values())
        and len(set(map(len, value.values()))) == 1
    )


def _are_row_labels(value: dict[str, Any]) -> bool:
    return bool(value) and all(map(_ROW_LABEL.fullmatch, islice(value, 100)))
