"""Choose how to read a reply, and check the calls that come out."""

from ...error import InvalidRequestError
from ..conversation import Message
from ..toolset import Toolset
from .hermes import parse_hermes
from .regions import parse_regions
from .template import read_template


def parse_reply(
    text: object, template: object, prefix: object, tools: Toolset | None, eos_token: str | None
) -> Message:
    reply, prompt = _text(text, "text"), _text(prefix, "prefix")
    try:
        if template is None:
            return parse_hermes(reply, prompt, tools, eos_token)
        message = parse_regions(read_template(template), reply, prompt, tools)
        _check_calls(message.get("tool_calls"))
    except (ValueError, RecursionError) as error:
        cause = error if isinstance(error, ValueError) else "it is nested too deeply"
        raise InvalidRequestError(
            f"The reply can't be parsed: {cause}. If it was cut off, generate more tokens; "
            "otherwise ask the model again."
        ) from None
    return message


def _text(value: object, name: str) -> str:
    if not isinstance(value, str):
        raise InvalidRequestError(
            f"{name} is of type {type(value).__name__}. Pass one str; decode() makes one from ids."
        )
    return value


def _check_calls(calls: object) -> None:
    for place, call in enumerate(calls if isinstance(calls, list) else ()):
        match call:
            case {"function": {"name": str(), **rest}} if isinstance(
                rest.get("arguments", {}), dict | str
            ):
                pass
            case {"function": function}:
                raise ValueError(
                    f"tool_calls[{place}] is {function!r:.200}, not a name with its arguments"
                )
