"""Cut a reply into the regions of a response template, and build the message from them."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from ..conversation import Message
from ..toolset import Toolset
from .casting import cast_arguments
from .template import Field, ResponseTemplate
from .transform import apply_transform


class _Region(NamedTuple):
    field: Field
    body: str
    captures: dict[str, str]


def parse_regions(
    template: ResponseTemplate, text: str, prefix: str, tools: Toolset | None
) -> Message:
    """Raises ValueError if a region is malformed or a required one is missing."""
    turn_start = max((anchor.end() for anchor in template.start_anchor.finditer(prefix)), default=0)
    message = dict(template.defaults)
    for region in _regions(template.fields, prefix[turn_start:] + text):
        field = region.field
        try:
            value = _value(region)
            if not field.names_types:
                _cast_calls(value, tools, field.has_quotes)
            message[field.name] = _combined(field, message.get(field.name), value)
        except ValueError as error:
            place = f"[{len(_as_list(message.get(field.name)))}]" if _is_list(field) else ""
            raise ValueError(f"{field.name}{place}, {region.body!r:.120}, {error}") from None
    for field in template.fields:
        if field.required and field.name not in message:
            raise ValueError(f"it has no {field.name}, which the response template requires")
    return {
        name: value
        for name, value in message.items()
        if name in template.defaults or value not in (None, "", [], {})
    }


def _regions(fields: list[Field], text: str) -> Iterator[_Region]:
    """Text outside every other region belongs to the field that has no opener."""
    rest = next((field for field in fields if field.opener is None), None)
    watched = [(field.opener, field) for field in fields if field.opener]
    if rest and rest.closer:
        watched.append((rest.closer, rest))
    upcoming = [(pattern.search(text), field) for pattern, field in watched]
    position = 0
    while True:
        # A match that still lies ahead stands, so the text is not searched again for it.
        upcoming = [
            (match if match.start() >= position else match.re.search(text, position), field)
            for match, field in upcoming
            if match
        ]
        found = [(match, field) for match, field in upcoming if match]
        if not found:
            if rest and position < len(text):
                yield _Region(rest, text[position:], {})
            return
        match, field = min(
            found, key=lambda each: (each[0].start(), -each[0].end(), each[1] is rest, each[1].name)
        )
        if rest and match.start() > position:
            yield _Region(rest, text[position : match.start()], _captures(match, field is rest))
        end = match.end()
        if field is not rest:
            closing = field.closer.search(text, end) if field.closer else None
            body = text[end : closing.start() if closing else None]
            yield _Region(field, body, _captures(match) | _captures(closing))
            if not closing:
                return
            end = closing.end()
        if end == position:
            return
        position = end


def _captures(match: re.Match[str] | None, wanted: bool = True) -> dict[str, str]:
    groups = match.groupdict() if match and wanted else {}
    return {name: text for name, text in groups.items() if text is not None}


def _value(region: _Region) -> Any:
    field = region.field
    content = field.read(region.body)
    if field.transform is None:
        return content
    if not field.transform_each:
        return apply_transform(field.transform, region.captures | {"content": content})
    if not isinstance(content, list) or not all(isinstance(item, dict) for item in content):
        raise ValueError("is not a list of objects")
    return [apply_transform(field.transform, region.captures | item) for item in content]


def _cast_calls(value: object, tools: Toolset | None, keep_strings: bool) -> None:
    match value:
        case list():
            for item in value:
                _cast_calls(item, tools, keep_strings)
        case {"function": dict(function)}:
            cast_arguments(function, tools, keep_strings)


def _is_list(field: Field) -> bool:
    return field.repeats and field.join is None


def _as_list(earlier: object) -> list[Any]:
    return earlier if isinstance(earlier, list) else []


def _combined(field: Field, earlier: Any, value: Any) -> Any:
    if _is_list(field):
        return [*_as_list(earlier), value]
    if field.join is None:
        return value
    if not isinstance(value, str):
        raise ValueError("is not text, so it can't be joined")
    return value if earlier is None else f"{earlier}{field.join}{value}"
