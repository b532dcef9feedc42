"""Fast JSON and checked conversion, on msgspec. Every failure is a ValueError."""

import functools
import json
from collections import defaultdict
from collections.abc import Callable, Iterable
from operator import attrgetter
from types import GenericAlias
from typing import Any, TypeVar

import msgspec

T = TypeVar("T")
Unparsed = msgspec.Raw

dumps = msgspec.json.encode
loads_strictly = msgspec.json.Decoder().decode
loads_lines = msgspec.json.Decoder().decode_lines
_members = msgspec.json.Decoder(dict[str, Unparsed]).decode


def loads(data: str | bytes) -> Any:
    """Parse JSON, including the NaN and lone surrogates that Python programs write."""
    try:
        try:
            return loads_strictly(data)
        except ValueError:
            # The standard parser also says on which line and column it gave up.
            return json.loads(data)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def members(data: str | bytes | Unparsed) -> dict[str, Unparsed]:
    """Give the members of a JSON object, left unparsed: skipping a vocabulary saves 50 ms."""
    return _members(data)


def convert(value: object, kind: type[T]) -> T:
    """Build the dataclass `kind` from plain data, checking every type."""
    return msgspec.convert(value, kind)


def lines_keep_to(lines: str, paths: frozenset[str]) -> bool:
    """Whether every line of JSON Lines is an object with none but these paths. Parses no value."""
    try:
        msgspec.json.Decoder(_record_type(paths, Unparsed)).decode_lines(lines)
    except (RecursionError, ValueError):
        return False
    return True


def records_keep_to(records: Iterable[Any], paths: frozenset[str]) -> bool:
    """Do what `lines_keep_to` does, for records that are parsed already."""
    try:
        msgspec.convert(records, GenericAlias(list, _record_type(paths, Any)))
    except (RecursionError, ValueError):
        return False
    return True


@functools.lru_cache(maxsize=32)
def _record_type(paths: frozenset[str], value_type: Any) -> Any:
    """Make the type of an object that has no other paths than these, such as "meta.body"."""
    types = dict.fromkeys(paths, value_type)
    nested = defaultdict(set)
    for key, dot, rest in (path.partition(".") for path in paths):
        if dot:
            nested[key].add(rest)
    for key, inner_paths in nested.items():
        inner = _record_type(frozenset(inner_paths), value_type)
        types[key] = inner | GenericAlias(list, inner) | None
    keys = {f"f{place}": key for place, key in enumerate(types)}
    fields = [(name, types[key], None) for name, key in keys.items()]
    return msgspec.defstruct("Record", fields, rename=keys, forbid_unknown_fields=True, gc=False)


def pick_from_lines(lines: str, keys: tuple[str, ...]) -> list[list[Any]] | None:
    """Give a column for each key of JSON Lines, and skip all other values.

    None unless every line is an object that has the keys.
    """
    distinct = tuple(dict.fromkeys(keys))
    try:
        records = _line_decoder(distinct)(lines)
    except (RecursionError, ValueError):
        # Among the causes is a key that JSON must escape, which msgspec doesn't take.
        return None
    return [list(map(attrgetter(f"f{distinct.index(key)}"), records)) for key in keys]


@functools.lru_cache(maxsize=32)
def _line_decoder(keys: tuple[str, ...]) -> Callable[[str], list[Any]]:
    """Make a parser of JSON Lines whose records hold these keys as `f0`, `f1` and so on."""
    fields = {f"f{place}": key for place, key in enumerate(keys)}
    record = msgspec.defstruct("Record", list(fields), rename=fields, gc=False)
    return msgspec.json.Decoder(record).decode_lines
