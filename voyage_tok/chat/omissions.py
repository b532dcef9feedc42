"""Refuse a prompt from which the template left something out, so that nothing counts as free."""

import re
from dataclasses import replace
from typing import Any

from ..error import InvalidRequestError
from .conversation import Message, label
from .memo import Memo
from .outline import MARK, call_mark, is_parts, marked_tool, outline, text_mark
from .plain import fingerprint
from .prompt import Renderer
from .toolset import Toolset

_OTHER_TEMPLATE = "use a model or a chat_template= that supports it"


def check_nothing_omitted(renderer: Renderer, messages: list[Message], prompt: str) -> None:
    _check_tools(renderer, messages, prompt)
    _check_documents(renderer, messages)
    _check_messages(renderer, messages)


def _check_tools(renderer: Renderer, messages: list[Message], prompt: str) -> None:
    tools = renderer.tools
    if tools is None:
        return
    others = fingerprint((messages, renderer.variables))
    for index, phrase in enumerate(_phrases(tools)):
        # Words that are in the prompt and in no other input can only have come from the tool.
        if (
            phrase in prompt
            and phrase.encode() not in others
            and phrase not in renderer.template.source
        ):
            continue
        # Any tool is enough to switch on a heading, so leaving one out would be no fair test.
        schemas = [*tools.schemas]
        schemas[index] = marked_tool(schemas[index])
        if _renders_alike(renderer, renderer.with_tools(schemas), messages):
            raise InvalidRequestError(
                f"The chat template ignores {tools.label(index)}, so the model would never see "
                "it and it would count as free. Leave out tools, or pass a model or a "
                "chat_template= that renders them."
            )


def _check_documents(renderer: Renderer, messages: list[Message]) -> None:
    if renderer.variables["documents"]:
        without = replace(renderer, variables=renderer.variables | {"documents": None})
        if _renders_alike(renderer, without, messages):
            raise InvalidRequestError(
                "The chat template ignores documents, so they would count as free. Put their "
                f"text in a message, or {_OTHER_TEMPLATE}."
            )


def _check_messages(renderer: Renderer, messages: list[Message]) -> None:
    """Templates drop messages by their role and form, so each such shape is checked once."""
    shapes = list(map(_shape, messages))
    key = renderer.template, renderer.tools is None, fingerprint((shapes, renderer.variables))
    if key in _complete:
        return
    marked = outline(messages)
    text = _try_render(renderer, marked)
    if text is None:
        # The template looked inside the real text, which it has therefore not ignored.
        return
    shown = {match[0] for match in MARK.finditer(text)}
    for index, message in enumerate(messages):
        field = "tool_calls" if message.get("tool_calls") else "content"
        mark = text_mark(index) if field == "content" else call_mark(index)
        is_lost = message.get(field) and mark not in shown
        # What the template showed on an earlier turn it has trimmed on purpose, and is free.
        earlier = (_try_render(renderer, marked[:end]) for end in (index + 1, index + 2))
        is_lost = is_lost and not any(mark in (prompt or "") for prompt in earlier)
        if is_parts(message.get("content")) and (is_lost or f"'{text_mark(index)}'" in text):
            raise InvalidRequestError(
                f"The chat template can't render the list of parts in {label(messages, index)}. "
                "Join their text into one string."
            )
        if is_lost:
            raise InvalidRequestError(
                f"The chat template ignores the {field} of {label(messages, index)}, which would "
                f"count as free. Change or remove that message, or {_OTHER_TEMPLATE}."
            )
    _complete.keep(key, True, len(key[2]))


def _shape(message: Message) -> tuple[Any, ...]:
    content = message.get("content")
    form = is_parts(content) if type(content) is not str else None
    calls = len(message.get("tool_calls") or ())
    return message["role"], list(message), type(content).__name__, form, bool(content), calls


def _phrases(tools: Toolset) -> list[str]:
    """The start of each tool's description, which no escaping alters, or else its name."""
    phrases = _known_phrases.get(tools)
    if phrases is None:
        starts = [re.match(r"[\w ,.-]*", str(f.get("description", ""))) for f in tools.functions]
        phrases = [
            start[0] if start and start[0] else name.encode(errors="ignore").decode()
            for start, name in zip(starts, tools.names, strict=True)
        ]
        # A phrase that another tool holds too proves nothing, and nor does the empty one.
        everything = fingerprint(tools.schemas)
        phrases = [phrase if everything.count(phrase.encode()) == 1 else "" for phrase in phrases]
        _known_phrases.keep(tools, phrases, len(everything))
    return phrases


def _renders_alike(first: Renderer, second: Renderer, messages: list[Message]) -> bool:
    return _try_render(first, messages) == _try_render(second, messages)


def _try_render(renderer: Renderer, messages: list[Message]) -> str | None:
    try:
        return renderer.render(messages)
    except ValueError:
        return None


_complete: Memo[object, bool] = Memo(1_000_000)
_known_phrases: Memo[Toolset, list[str]] = Memo(1_000_000)
