"""Refuse a prompt from which the template left something out, so that nothing counts as free."""

import re
from dataclasses import replace
from typing import Any

from ..error import InvalidRequestError
from .conversation import Message, label
from .memo import Memo
from .outline import MARK, call_mark, has_text_part, is_parts, marked_tool, outline, text_mark
from .plain import fingerprint
from .prompt import Renderer
from .toolset import Toolset

_OTHER_TEMPLATE = "use a model or a chat_template= that supports it"
# Many templates leave reasoning out on purpose.
_REASONING_PARTS = ("thinking", "redacted_thinking", "reasoning")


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
    has_tools = renderer.tools and bool(renderer.tools.schemas)
    key = renderer.template, has_tools, fingerprint((shapes, renderer.variables))
    if key in _complete:
        return
    marked = outline(messages)
    text = _try_render(renderer, marked)
    if text is None:
        # The template looked inside the real text, which it has therefore not ignored.
        return
    shown = {match[0] for match in MARK.finditer(text)}

    def is_lost(index: int, mark: str) -> bool:
        # What the template showed on an earlier turn it has trimmed on purpose, and is free.
        earlier = (_try_render(renderer, marked[:end]) for end in (index + 1, index + 2))
        return mark not in shown and not any(mark in (prompt or "") for prompt in earlier)

    for index, message in enumerate(messages):
        content, calls = message.get("content"), message.get("tool_calls") or ()
        if is_parts(content):
            marks = [text_mark(index, place) for place in _places_to_show(content)]
            if any(is_lost(index, mark) or _is_quoted(content, mark, text) for mark in marks):
                raise InvalidRequestError(
                    "The chat template can't render the list of parts in "
                    f"{label(messages, index)}. Join their text into one string."
                )
        elif content and not calls and is_lost(index, text_mark(index)):
            raise _ignored("the content", messages, index)
        for place in range(len(calls)):
            if is_lost(index, call_mark(index, place)):
                raise _ignored(
                    f"tool_calls[{place}]" if place else "the tool_calls", messages, index
                )
    _complete.keep(key, True, len(key[2]))


def _places_to_show(parts: Any) -> list[int]:
    if not has_text_part(parts):
        return [0]
    return [
        place
        for place, part in enumerate(parts)
        if part["type"] not in _REASONING_PARTS and ("text" in part or len(part) > 1)
    ]


def _is_quoted(parts: Any, mark: str, text: str) -> bool:
    """Whether the template printed the list itself. As JSON, that is right for a tool's data."""
    is_text = all(part["type"] == "text" for part in parts)
    return f"'{mark}'" in text or (is_text and bool(re.search(f'"text": ?"{mark}"', text)))


def _ignored(what: str, messages: list[Message], index: int) -> InvalidRequestError:
    return InvalidRequestError(
        f"The chat template ignores {what} of {label(messages, index)}, which would count as "
        f"free. Change or remove that message, or {_OTHER_TEMPLATE}."
    )


def _shape(message: Message) -> tuple[Any, ...]:
    content: Any = message.get("content")
    parts = None
    if type(content) is not str and is_parts(content):
        parts = [(part["type"], list(part)) for part in content]
    calls = list(map(list, message.get("tool_calls") or ()))
    return message["role"], list(message), type(content).__name__, parts, bool(content), calls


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
