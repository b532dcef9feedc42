"""Callers' messages and documents, in the form that templates expect."""

from typing import Any

from ..error import InvalidRequestError
from ..text.inputs import iterate
from .plain import plain

Message = dict[str, Any]

REASONING_FIELDS = ("reasoning_content", "thinking", "reasoning")


def is_batch(messages: object) -> bool:
    if not isinstance(messages, list | tuple) or not messages:
        return False
    return isinstance(messages[0], list | tuple) or hasattr(messages[0], "messages")


def read_messages(conversation: object) -> list[Message]:
    """A copy that shares nothing with the caller's messages."""
    given = getattr(conversation, "messages", conversation)
    if isinstance(given, dict):
        raise InvalidRequestError("messages is a dict. Pass a list of messages, even for one.")
    messages = [
        _message(message, f"messages[{index}]")
        for index, message in enumerate(iterate(given, "messages", "a list of messages"))
    ]
    if not messages:
        raise InvalidRequestError("The conversation is empty. Pass at least one message.")
    return messages


def read_documents(documents: object) -> list[dict[str, Any]] | None:
    if documents is None:
        return None
    copies = []
    for index, document in enumerate(iterate(documents, "documents", "a list of dicts")):
        if not isinstance(document, dict):
            raise InvalidRequestError(
                f"documents[{index}] is of type {type(document).__name__}. "
                "Pass a dict with 'title' and 'text'."
            )
        copies.append(plain(document, f"documents[{index}]"))
    return copies


def label(messages: list[Message], index: int) -> str:
    role = messages[index].get("role")
    return f"messages[{index}] ({'no role' if role is None else f'role {role!r}'})"


def _message(given: object, where: str) -> Message:
    message = plain(given, where)
    if not isinstance(message, dict):
        raise InvalidRequestError(
            f"{where} is of type {type(given).__name__}. "
            "Pass a dict such as {'role': 'user', 'content': 'Hello'}."
        )
    if None in message.values():
        message = {key: value for key, value in message.items() if value is not None}
    for field in REASONING_FIELDS:
        if field in message:
            # Templates disagree on what reasoning is called.
            return {"thinking": message[field]} | message | {"reasoning_content": message[field]}
    return message
