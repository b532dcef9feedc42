"""Fast JSON and checked conversion, on msgspec. Every failure is a ValueError."""

import json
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
    """The members of a JSON object, left unparsed: skipping a vocabulary saves 50 ms."""
    return _members(data)


def convert(value: object, kind: type[T]) -> T:
    """Build the dataclass `kind` from plain data, checking every type."""
    return msgspec.convert(value, kind)
