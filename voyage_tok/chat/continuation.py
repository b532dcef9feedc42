"""continue_final_message: end the prompt inside the last message, for the model to carry on."""

from typing import Any

from ..error import InvalidRequestError
from .conversation import REASONING_FIELDS, Message, label

# Whether the space after the mark survives shows whether the template trims the text.
_MARK = "THE_PROMPT_ENDS_AT_THIS_MARK"


def mark_end(messages: list[Message], field: str, source: str) -> list[Message]:
    """The messages with a mark after the text to continue."""
    last = messages[-1]
    value = last.get(field)
    place, text = _final_text(messages, field)
    fields = [field]
    if field in REASONING_FIELDS:
        fields = [name for name in REASONING_FIELDS if last.get(name) == value]
    if not any(name in source for name in fields):
        raise _cannot_continue(messages, f"the chat template never reads {field!r}")
    marked: Any = f"{text}{_MARK} "
    if place is not None:
        parts = list(last[field])
        parts[place] = parts[place] | {"text": marked}
        marked = parts
    return [*messages[:-1], last | dict.fromkeys(fields, marked)]


def cut_at_mark(prompt: str, messages: list[Message], field: str) -> str:
    before, mark, after = prompt.rpartition(_MARK)
    if not mark or _final_text(messages, field)[1].strip() not in prompt:
        raise _cannot_continue(messages, f"the chat template drops or rewrites its {field!r}")
    return before if after.startswith(" ") else before.rstrip()


def _final_text(messages: list[Message], field: str) -> tuple[int | None, str]:
    """The last text in the field, with its place if the field is a list of parts."""
    value = messages[-1].get(field)
    if isinstance(value, str):
        return None, value
    if isinstance(value, list | tuple):
        for place, part in reversed(list(enumerate(value))):
            if isinstance(part, dict) and isinstance(part.get("text"), str):
                return place, part["text"]
    raise _cannot_continue(messages, f"it has no text in {field!r}")


def _cannot_continue(messages: list[Message], cause: str) -> InvalidRequestError:
    return InvalidRequestError(
        f"{label(messages, len(messages) - 1)} can't be continued: {cause}. "
        "Change the message, or leave out continue_final_message."
    )
