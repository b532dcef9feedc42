"""A field's transform: the shape of its value, with placeholders such as "{content.name}"."""

import re
from collections.abc import Callable
from typing import Any

_PLACEHOLDER = re.compile(r"\{(\w+(?:\.\w+)*)\}")


def check_transform(transform: Any) -> None:
    def check(text: str) -> None:
        if _PLACEHOLDER.search(text) and not _PLACEHOLDER.fullmatch(text):
            raise ValueError(f"has {text!r} in its transform, but a placeholder must stand alone")

    _map_strings(transform, check)


def apply_transform(transform: Any, scope: dict[str, Any]) -> Any:
    def fill(text: str) -> Any:
        placeholder = _PLACEHOLDER.fullmatch(text)
        if not placeholder:
            return text
        value: Any = scope
        for key in placeholder[1].split("."):
            if not isinstance(value, dict) or key not in value:
                raise ValueError(f"has no {key!r}")
            value = value[key]
        return value

    return _map_strings(transform, fill)


def _map_strings(shape: Any, change: Callable[[str], Any]) -> Any:
    if isinstance(shape, dict):
        return {key: _map_strings(value, change) for key, value in shape.items()}
    if isinstance(shape, list):
        return [_map_strings(value, change) for value in shape]
    return change(shape) if isinstance(shape, str) else shape
