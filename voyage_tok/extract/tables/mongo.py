"""MongoDB's extended JSON, in which an object such as {"$oid": "55f1..."} is a single value."""

import base64
import uuid
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from typing import Any


def is_extended_json(value: Any) -> bool:
    """Whether a value is an object that stands for one of MongoDB's single values."""
    return (
        type(value) is dict
        and len(value) <= 2
        and not _CONVERTERS.keys().isdisjoint(value)
        and all(key.startswith("$") for key in value)
    )


def from_extended_json(value: dict[str, Any]) -> Any:
    """Convert it to what a BSON dump would give. One that is malformed stays an object."""
    key = next(key for key in value if key in _CONVERTERS)
    try:
        return _CONVERTERS[key](value[key])
    except (ArithmeticError, LookupError, TypeError, ValueError):
        return value


def _date(value: Any) -> datetime:
    if isinstance(value, str):
        return datetime.fromisoformat(value)
    milliseconds = int(value["$numberLong"] if isinstance(value, dict) else value)
    return datetime.fromtimestamp(0, UTC) + timedelta(milliseconds=milliseconds)


def _binary(value: Any) -> bytes | uuid.UUID:
    if isinstance(value, str):
        return base64.b64decode(value)
    data = base64.b64decode(value["base64"])
    return uuid.UUID(bytes=data) if int(value["subType"], 16) == 4 else data


_CONVERTERS: dict[str, Callable[[Any], Any]] = {
    "$date": _date,
    "$binary": _binary,
    "$numberInt": int,
    "$numberLong": int,
    "$numberDouble": float,
    **dict.fromkeys(["$oid", "$uuid", "$numberDecimal", "$code", "$regex", "$symbol"], str),
    **dict.fromkeys(["$timestamp", "$regularExpression", "$dbPointer"], str),
    **dict.fromkeys(["$minKey", "$maxKey", "$undefined"], lambda _: None),
}
