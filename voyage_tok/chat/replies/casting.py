"""Give arguments that a model wrote as bare text the types that their tool declares."""

import json
import math
from collections.abc import Callable, Iterator
from typing import Any

from ..toolset import Toolset


def cast_arguments(function: dict[str, Any], tools: Toolset | None, keep_strings: bool) -> None:
    """In place. With `keep_strings`, the format has quotes, so a string was meant as one."""
    arguments = function.get("arguments")
    if tools is None or not isinstance(arguments, dict):
        return
    properties = _properties(tools, function.get("name"))
    for name, value in arguments.items():
        types = list(_types(properties.get(name)))
        if keep_strings and "string" in types:
            continue
        if isinstance(value, list) and "array" not in types:
            arguments[name] = [_cast(item, types) for item in value]
        else:
            arguments[name] = _cast(value, types)


def _properties(tools: Toolset, name: object) -> dict[str, Any]:
    for function in reversed(tools.functions):
        if function.get("name") == name:
            match function:
                case {"parameters": {"properties": dict(properties)}}:
                    return properties
            break
    return {}


def _types(schema: object) -> Iterator[str]:
    if not isinstance(schema, dict):
        return
    declared = schema.get("type")
    for name in declared if isinstance(declared, list) else [declared]:
        if isinstance(name, str):
            yield name
    for key in ("anyOf", "oneOf"):
        if isinstance(schema.get(key), list | tuple):
            for member in schema[key]:
                yield from _types(member)
    if schema.get("nullable"):
        yield "null"


def _cast(value: object, types: list[str]) -> object:
    """The first type that fits wins, and text that fits none stays text."""
    if isinstance(value, str):
        for name in types:
            try:
                return _CASTS[name](value)
            except (KeyError, ValueError):
                continue
    return value


def _integer(text: str) -> int:
    try:
        return int(text)
    except ValueError:
        if not float(text).is_integer():
            raise
        return int(float(text))


def _number(text: str) -> float:
    number = float(text)
    if not math.isfinite(number):
        raise ValueError(text)
    return int(number) if number.is_integer() and "." not in text else number


def _container(kind: type, text: str) -> object:
    value = json.loads(text)
    if not isinstance(value, kind):
        raise ValueError(text)
    return value


_BOOLEANS = {"true": True, "1": True, "false": False, "0": False}
_NULLS = {"null": None, "None": None}
_CASTS: dict[str, Callable[[str], object]] = {
    "integer": _integer,
    "number": _number,
    "boolean": lambda text: _BOOLEANS[text.strip().lower()],
    "null": lambda text: _NULLS[text.strip()],
    "array": lambda text: _container(list, text),
    "object": lambda text: _container(dict, text),
}
