"""From a type hint to its JSON schema. The order of keys matters: it changes the tokens."""

import sys
from collections.abc import Iterable
from enum import Enum
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin

_SCALARS = {int: "integer", float: "number", str: "string", bool: "boolean", NoneType: "null"}
_TYPES = _SCALARS | {list: "array", tuple: "array", dict: "object"}
# Looked up without importing: a hint can only name a class whose module is already loaded.
_MEDIA = (("PIL.Image", "Image", "image"), ("torch", "Tensor", "audio"))


def hint_schema(hint: Any) -> dict[str, Any]:
    """Raises ValueError, with the cause and the fix, for a hint that has no schema."""
    origin, arguments = get_origin(hint), get_args(hint)
    if origin in (Union, UnionType):
        return _union(arguments)
    if origin is Literal:
        return _choice(hint, arguments)
    if isinstance(hint, type) and issubclass(hint, Enum):
        return _choice(hint, [member.value for member in hint])
    if origin is list and arguments:
        return {"type": "array", "items": hint_schema(arguments[0])}
    if origin is tuple and arguments:
        if len(arguments) == 1 or ... in arguments:
            raise ValueError(f"{hint!r} is not a tuple of two or more fixed items. Use list[...].")
        return {"type": "array", "prefixItems": list(map(hint_schema, arguments))}
    if origin is dict and len(arguments) == 2:
        return {"type": "object", "additionalProperties": hint_schema(arguments[1])}
    return {} if hint is Any else {"type": _type_name(origin or hint, hint)}


def _type_name(kind: object, hint: object) -> str:
    if isinstance(kind, type):
        if kind in _TYPES:
            return _TYPES[kind]
        for module, attribute, name in _MEDIA:
            if kind is getattr(sys.modules.get(module), attribute, None):
                return name
    raise ValueError(
        f"{hint!r} has no JSON schema. Use int, float, str, bool, Literal, an Enum, or a list, "
        "tuple, dict or union of those, or pass the tool's schema as a dict."
    )


def _union(members: tuple[Any, ...]) -> dict[str, Any]:
    schemas = [hint_schema(member) for member in members if member is not NoneType]
    if len(schemas) == 1:
        schema = schemas[0]
    elif all(list(each) == ["type"] for each in schemas):
        schema = _typed(sorted(each["type"] for each in schemas))
    else:
        schema = {"anyOf": schemas}
    return schema | {"nullable": True} if NoneType in members else schema


def _choice(hint: object, values: Iterable[object]) -> dict[str, Any]:
    values = list(values)
    if not values or not all(type(value) in _SCALARS for value in values):
        raise ValueError(
            f"{hint!r} offers {values!r}. Give it one or more values, each an int, float, str, "
            "bool or None."
        )
    return _typed(_SCALARS[type(value)] for value in values) | {"enum": values}


def _typed(names: Iterable[str]) -> dict[str, Any]:
    first, *others = dict.fromkeys(names)
    return {"type": [first, *others] if others else first}
