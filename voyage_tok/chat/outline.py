"""A conversation with each message's text replaced by a mark.

Rendered, it shows where the template puts each message, and what the template itself adds.
"""

import re
from typing import Any

from .conversation import REASONING_FIELDS, Message
from .toolset import Schema, function_of, with_function

# Digits survive trimming, changes of case and every kind of escaping.
_STEM = "80461937250"
MARK = re.compile(rf"{_STEM}(\d{{7}})([01])")


def text_mark(index: int) -> str:
    return f"{_STEM}{index:07}0"


def call_mark(index: int) -> str:
    return f"{_STEM}{index:07}1"


def outline(messages: list[Message]) -> list[Message]:
    return [_outlined(message, index) for index, message in enumerate(messages)]


def _outlined(message: Message, index: int) -> Message:
    # What is empty stays empty, so that the template takes the same branches.
    marked = {
        field: _marked_text(message[field], text_mark(index))
        for field in ("content", *REASONING_FIELDS)
        if message.get(field)
    }
    if calls := message.get("tool_calls"):
        marked["tool_calls"] = [_marked_call(call, call_mark(index)) for call in calls]
    return message | marked


def is_parts(content: object) -> bool:
    """Whether content is a list of typed parts, and not a tool's result that is a list."""
    return (
        isinstance(content, list | tuple)
        and bool(content)
        and all(isinstance(part, dict) and "type" in part for part in content)
    )


def _marked_text(value: Any, mark: str) -> Any:
    if is_parts(value) and any("text" in part for part in value):
        return [part | {"text": mark} if "text" in part else part for part in value]
    if isinstance(value, dict):
        return {mark: mark}
    return [mark] if isinstance(value, list | tuple) else mark


def _marked_call(call: dict[str, Any], mark: str) -> dict[str, Any]:
    is_text = isinstance(function_of(call).get("arguments"), str)
    return with_function(call, name=mark, arguments="{}" if is_text else {})


def marked_tool(schema: Schema) -> Schema:
    """The tool under another name. A server's built-in tool has only a type."""
    return with_function(schema, **{"name" if "name" in function_of(schema) else "type": _STEM})
