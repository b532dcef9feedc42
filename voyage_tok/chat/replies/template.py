"""A response template: the regions of a reply, and how each becomes a field of the message."""

import re
from dataclasses import dataclass
from typing import Any

from ...error import InvalidRequestError
from ..plain import plain
from .transform import check_transform
from .values import Reader, reader

_TEMPLATE_KEYS = {
    "version": int,
    "defaults": dict,
    "fields": dict,
    "start_anchor": object,
    "start_anchor_pattern": str,
}
_FIELD_KEYS = {
    "open": object,
    "open_pattern": str,
    "close": object,
    "close_pattern": str,
    "content": str,
    "content_args": dict,
    "repeats": object,
    "join": str | None,
    "optional": object,
    "transform": object,
    "transform_each": bool,
}


@dataclass(frozen=True)
class Field:
    name: str
    opener: re.Pattern[str] | None
    closer: re.Pattern[str] | None
    read: Reader
    repeats: bool
    join: str | None
    required: bool
    transform: Any
    transform_each: bool
    # Whether the format itself tells strings from other values, and whether the model names types.
    has_quotes: bool
    names_types: bool


@dataclass(frozen=True)
class ResponseTemplate:
    defaults: dict[str, Any]
    fields: list[Field]
    start_anchor: re.Pattern[str]


def read_template(given: object) -> ResponseTemplate:
    spec = plain(given, "The response template")
    where = "The response template"
    try:
        _check_keys(spec, _TEMPLATE_KEYS)
        if spec.get("version", 1) != 1:
            raise ValueError(f"has version {spec['version']}, and only 1 is supported")
        anchor = _delimiter(spec, "start_anchor")
        if anchor is None or not spec.get("fields"):
            raise ValueError("needs fields, and start_anchor or start_anchor_pattern")
        fields: list[Field] = []
        for name, field in spec["fields"].items():
            where = f"Field {name!r} of the response template"
            fields.append(_field(name, field))
            if sum(each.opener is None for each in fields) > 1:
                raise ValueError("is the second without an opener, and only one can take the rest")
    except (ValueError, re.error) as error:
        cause = f"has an invalid pattern ({error})" if isinstance(error, re.error) else error
        raise InvalidRequestError(
            f"{where} {cause}. Mend it, or pass another as schema=."
        ) from None
    return ResponseTemplate(spec.get("defaults", {}), fields, anchor)


def _field(name: str, spec: Any) -> Field:
    _check_keys(spec, _FIELD_KEYS)
    content, options = spec.get("content", "text"), spec.get("content_args", {})
    field = Field(
        name=name,
        opener=_delimiter(spec, "open"),
        closer=_delimiter(spec, "close"),
        read=reader(content, options),
        repeats=bool(spec.get("repeats")),
        join=spec.get("join"),
        required=not spec.get("optional", True),
        transform=spec.get("transform"),
        transform_each=spec.get("transform_each", False),
        has_quotes=content in ("json", "python-call-list"),
        names_types="value_parser_by" in options,
    )
    if field.join is not None and not field.repeats:
        raise ValueError("has join without repeats")
    captures = any(pattern and pattern.groupindex for pattern in (field.opener, field.closer))
    if field.transform is None and (field.transform_each or captures):
        raise ValueError("needs a transform for its transform_each or its named groups")
    check_transform(field.transform)
    return field


def _check_keys(spec: object, kinds: dict[str, Any]) -> None:
    if not isinstance(spec, dict):
        raise ValueError("is not a dict")
    for key, value in spec.items():
        if key not in kinds:
            raise ValueError(f"has the unknown key {key!r}")
        if not isinstance(value, kinds[key]):
            raise ValueError(f"has a {key} of type {type(value).__name__}")


def _delimiter(spec: dict[str, Any], key: str) -> re.Pattern[str] | None:
    pattern = spec.get(f"{key}_pattern")
    if key in spec:
        if pattern is not None:
            raise ValueError(f"has both {key} and {key}_pattern")
        literals = spec[key] if isinstance(spec[key], list) else [spec[key]]
        if not literals or not all(isinstance(each, str) and each for each in literals):
            raise ValueError(f"needs one or more non-empty strings in {key}")
        pattern = "|".join(map(re.escape, sorted(literals, key=len, reverse=True)))
    return None if pattern is None else re.compile(pattern, re.DOTALL)
