"""Find the usage in a reply from Voyage, in any of the forms that programs hold it in."""

import hashlib
import json
import re
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, Literal, NamedTuple

from .. import jsontext
from ..catalog import Model
from ..error import InvalidRequestError
from .bill import Tally

# How the id of a Batch API line starts.
LINE = "line-"
_FIELDS = ("total_tokens", "text_tokens", "image_pixels", "video_pixels")
_MAX_FIGURE = 10**15
# msgspec can skip these without parsing them, which is ten times as fast.
_BULKY = {"data", "results"}
# The quotes within a JSON string are escaped, so this finds only keys.
_RESULT_KEYS = re.compile(rb'"(data|embedding|relevance_score)"\s*:')


class Reply(NamedTuple):
    """`line` names a Batch API output line, the same each time that it is read."""

    usage: Mapping[str, Any]
    model: str | None
    line: str | None = None

    @property
    def total_tokens(self) -> int:
        return self._figure("total_tokens")

    def tally(self, model: Model | None) -> Tally:
        total = self.total_tokens
        has_pixels = self.usage.get("image_pixels") or self.usage.get("video_pixels")
        if not (model.image if model else has_pixels):
            if model and has_pixels:
                raise InvalidRequestError(
                    f"The reply has pixels, and {model.name} takes only text. Check the model."
                )
            return Tally(total)
        text, images = self._figure("text_tokens"), self._figure("image_pixels")
        video = self._figure("video_pixels") if self.usage.get("video_pixels") else 0
        return Tally(text, images, video, total - text)

    def _figure(self, name: str) -> int:
        figure = self.usage.get(name)
        if not isinstance(figure, int) or isinstance(figure, bool) or not 0 <= figure < _MAX_FIGURE:
            raise InvalidRequestError(
                f"The reply's usage has {figure!r:.40} for {name}, so it can't be priced. "
                "Pass the whole reply."
            )
        return figure


class Results(NamedTuple):
    """What a reply holds. A contextualized document is a group of embeddings."""

    groups: int
    embeddings: int
    scores: int


def count_results(body: Mapping[str, Any]) -> Results:
    """Of a body from `parse`, still without parsing its embeddings."""
    keys = Counter(key for name in _BULKY for key in _RESULT_KEYS.findall(body.get(name, b"")))
    return Results(keys[b"data"], keys[b"embedding"], keys[b"relevance_score"])


def is_response(reply: object) -> bool:
    """Of httpx or requests. Asked of the class, since `content` may read or raise."""
    return hasattr(type(reply), "content") and hasattr(reply, "status_code")


def read_reply(reply: Any) -> Reply | None:
    """None for a Batch API line that failed, and so isn't billed."""
    if is_response(reply):
        reply = content_of(reply)
    if isinstance(reply, str | bytes):
        reply = parse(reply)
    if isinstance(reply, Mapping) and "custom_id" in reply:
        return _from_batch_line(reply)
    if not isinstance(reply, Mapping) and hasattr(reply, "total_tokens"):
        return Reply(_usage(reply), None)
    return _from_body(reply)


def is_client_result(reply: object) -> bool:
    """Whether this is a result object of the official SDK, litellm or OpenAI's SDK."""
    return type(reply).__module__.partition(".")[0] in ("voyageai", "litellm", "openai")


def cached_share(reply: object) -> Literal["none", "some", "all"]:
    """How much of a reply came from litellm's cache."""
    hidden = _member(reply, "_hidden_params")
    if _member(hidden, "cache_hit") is not True:
        return "none"
    # `aembedding` also calls it a hit when it sent some of the inputs. Only then does it time the
    # call and yet name no key.
    was_sent = _member(reply, "_response_ms") is not None and not _member(hidden, "cache_key")
    return "some" if was_sent else "all"


def content_of(response: Any) -> bytes:
    try:
        # httpx runs event hooks before the body is read.
        content: bytes = response.read() if hasattr(response, "read") else response.content
    except RuntimeError as error:
        raise InvalidRequestError(
            f"The response's body can't be read ({error}). With an async client, "
            "`await response.aread()` before record()."
        ) from error
    return content


def request_of(response: Any) -> tuple[str, bytes] | None:
    """The URL and the body of the request that a response answers, unless it was made by hand."""
    try:
        request = response.request
        url = str(request.url)
    except (AttributeError, RuntimeError):
        return None
    body = None
    with suppress(RuntimeError):  # It was a stream.
        body = request.content if hasattr(type(request), "content") else request.body
    body = body.encode() if isinstance(body, str) else body
    return url, body if isinstance(body, bytes) else b""


def parse(text: str | bytes) -> dict[str, Any]:
    """A JSON object, with its embeddings left unparsed."""
    return {
        key: value if key in _BULKY else _parsed(key, value)
        for key, value in _members(text).items()
    }


def _members(text: str | bytes | jsontext.Unparsed) -> dict[str, jsontext.Unparsed]:
    try:
        return jsontext.members(text)
    except (RecursionError, ValueError) as error:
        raise InvalidRequestError(f"The reply is not a JSON object ({error}).") from error


def _parsed(key: str, value: Any) -> Any:
    if key in ("response", "body") and bytes(memoryview(value)[:1]) == b"{":
        return parse(value)
    try:
        return jsontext.loads(bytes(value))
    except ValueError as error:
        raise InvalidRequestError(f"The reply's {key!r:.40} can't be read ({error}).") from error


def _from_batch_line(line: Mapping[str, Any]) -> Reply | None:
    response = line.get("response")
    if not isinstance(response, Mapping):
        return None if line.get("error") else _from_body(line)
    if response.get("status_code", 200) != 200:
        return None
    reply = _from_body(response.get("body"))
    # With no job named, only the line's whole content tells one job's reply from another's.
    facts = [line["batch_id"], line["custom_id"]] if line.get("batch_id") else line
    text = json.dumps(facts, sort_keys=True, default=_plain)
    return reply._replace(line=f"{LINE}{hashlib.sha256(text.encode()).hexdigest()[:32]}")


def _plain(value: Any) -> object:
    if isinstance(value, jsontext.Unparsed):
        return jsontext.loads(bytes(value))
    return dict(value) if isinstance(value, Mapping) else repr(value)


def _from_body(body: object) -> Reply:
    """JSON, or the result objects of OpenAI's SDK and litellm."""
    # litellm gives a reranker's usage in Cohere's form.
    usage = _member(body, "usage") or _member(_member(body, "meta"), "billed_units")
    if usage is not None and not isinstance(usage, str | int | float | list):
        hidden = _member(body, "_hidden_params")
        model = _member(body, "model") or _member(hidden, "litellm_model_name")
        return Reply(_usage(usage), model if isinstance(model, str) and model.strip() else None)
    if isinstance(body, Mapping) or body is None:
        raise InvalidRequestError("The reply has no 'usage'. Pass a whole, successful reply.")
    raise InvalidRequestError(
        f"The reply, of type {type(body).__name__}, holds no usage. Pass a result of the official "
        "SDK, litellm or OpenAI's SDK, a reply's JSON, a Batch API output line or an HTTP response."
    )


def _usage(usage: object) -> dict[str, Any]:
    return {name: _member(usage, name) for name in _FIELDS}


def _member(value: object, name: str) -> Any:
    return value.get(name) if isinstance(value, Mapping) else getattr(value, name, None)


def model_label(name: object) -> str:
    """How the ledger lists a model that the catalogue lacks. Other text stays out of it."""
    is_name = isinstance(name, str) and re.fullmatch(r"[\w.:/@+-]{1,100}", name)
    return str(name) if is_name else "unknown"
