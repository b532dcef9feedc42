"""A chat completion request, as OpenAI-compatible servers take it and logs record it."""

from typing import Any, NamedTuple

from ..error import InvalidRequestError

_OPTIONS = (
    "tools",
    "documents",
    "chat_template",
    "add_generation_prompt",
    "continue_final_message",
)
# Servers hand these to the template, as they do chat_template_kwargs.
_VARIABLES = ("reasoning_effort", "enable_thinking")
# Handed on, so that `count` says why they can't be honoured.
_REFUSED_BY_COUNT = (
    "padding",
    "truncation",
    "max_length",
    "return_tensors",
    "return_assistant_tokens_mask",
    "tokenizer_kwargs",
    "sanitize_control_tokens",
)
_IN_A_MESSAGE = "Put its text in a first message with the role 'system'."
_UNSUPPORTED = {
    "functions": "Move them to tools.",
    "system": _IN_A_MESSAGE,
    "instructions": _IN_A_MESSAGE,
    "add_special_tokens": "Leave it out: the template adds the model's special tokens.",
    "truncate_prompt_tokens": "Leave it out to count the whole prompt.",
}


class ChatRequest(NamedTuple):
    model: object
    messages: list[Any]
    # The other arguments of `ChatModel.count`.
    options: dict[str, Any]


def read_request(record: Any) -> ChatRequest:
    """Keys that don't reach the prompt, such as temperature, are passed over."""
    body: dict[str, Any]
    match record:
        case list():
            body = {"messages": record}
        case {"messages": list()}:
            body = dict(record)
        case {"body": {"messages": list()} as batched}:
            body = dict(batched)
        case _:
            raise InvalidRequestError(
                'This is not a chat request. Write one as {"messages": [...], "tools": [...]}.'
            )
    body |= _object(body, "extra_body")
    for key, fix in _UNSUPPORTED.items():
        if body.get(key):
            raise InvalidRequestError(
                f"The request sets {key}, which changes the count and is not supported. {fix}"
            )
    wanted = (*_OPTIONS, *_VARIABLES, *_REFUSED_BY_COUNT)
    options = {key: body[key] for key in wanted if body.get(key) is not None}
    options |= _object(body, "chat_template_kwargs")
    if clash := {"self", "messages"}.intersection(options):
        raise InvalidRequestError(f"chat_template_kwargs can't set {min(clash)}. Remove it.")
    options.setdefault("add_generation_prompt", _awaits_reply(body["messages"], options))
    if not isinstance(options["add_generation_prompt"], bool):
        raise InvalidRequestError("add_generation_prompt is not true or false. Remove its quotes.")
    return ChatRequest(body.get("model"), body["messages"], options)


def _object(body: dict[str, Any], key: str) -> dict[str, Any]:
    value = body.get(key) or {}
    if not isinstance(value, dict):
        raise InvalidRequestError(f"{key} is of type {type(value).__name__}. Make it an object.")
    return value


def _awaits_reply(messages: object, options: dict[str, Any]) -> bool:
    match messages:
        case [*_, {"role": "assistant"}]:
            return False
    return not options.get("continue_final_message")
