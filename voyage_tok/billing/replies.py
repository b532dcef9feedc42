"""Find the usage in a reply from Voyage, in any of the forms that programs hold it in."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from .. import jsontext
from ..catalog import Model
from ..error import InvalidRequestError
from .bill import Tally

_BILLED_PATHS = ("embeddings", "rerank")
_FIELDS = ("total_tokens", "text_tokens", "image_pixels", "video_pixels")


class Reply(NamedTuple):
    usage: Mapping[str, Any]
    model: str | None
    batch_api: bool = False

    def tally(self, model: Model) -> Tally:
        total = self._figure("total_tokens")
        if model.kind != "multimodal":
            if self.usage.get("image_pixels") or self.usage.get("video_pixels"):
                raise InvalidRequestError(
                    f"The reply has pixels, and {model.name} takes only text. Check the model."
                )
            return Tally(total)
        text, images = self._figure("text_tokens"), self._figure("image_pixels")
        video = self._figure("video_pixels") if self.usage.get("video_pixels") else 0
        return Tally(text, images, video, total - text)

    def _figure(self, name: str) -> int:
        figure = self.usage.get(name)
        if not isinstance(figure, int) or isinstance(figure, bool) or figure < 0:
            raise InvalidRequestError(
                f"The reply's usage has {figure!r} for {name}, so it can't be priced. "
                "Pass the whole reply."
            )
        return figure


def read_reply(reply: Any) -> Reply | None:
    """None for a reply that isn't billed: a failure, or a call to another endpoint."""
    if hasattr(reply, "status_code") and hasattr(reply, "read"):
        return _from_response(reply)
    if isinstance(reply, str | bytes):
        reply = _parse(reply)
    if isinstance(reply, Mapping):
        return _from_batch_line(reply) if "custom_id" in reply else _from_body(reply)
    if hasattr(reply, "total_tokens"):
        return Reply({name: getattr(reply, name, None) for name in _FIELDS}, None)
    raise InvalidRequestError(
        f"The reply, of type {type(reply).__name__}, holds no usage. Pass one of the official "
        "SDK's results, a reply's JSON, a Batch API output line or an httpx.Response."
    )


def _from_response(response: Any) -> Reply | None:
    request = None
    with suppress(RuntimeError):  # A response made by hand has no request.
        request = response.request
    if not response.is_success:
        return None
    if request is not None and not request.url.path.rstrip("/").endswith(_BILLED_PATHS):
        return None
    try:
        # Event hooks run before the body is read.
        content = response.read()
    except RuntimeError as error:
        raise InvalidRequestError(
            f"The response's body can't be read ({error}). With an async client, "
            "`await response.aread()` before record()."
        ) from error
    reply = _from_body(_parse(content))
    if reply.model is None and request is not None:
        with suppress(AttributeError, RuntimeError, ValueError):
            return reply._replace(model=jsontext.loads(request.content).get("model"))
    return reply


def _from_batch_line(line: Mapping[str, Any]) -> Reply | None:
    response = line.get("response")
    if not isinstance(response, Mapping):
        return None if line.get("error") else _from_body(line)
    if response.get("status_code", 200) != 200:
        return None
    return _from_body(response.get("body"))._replace(batch_api=True)


def _from_body(body: object) -> Reply:
    if not isinstance(body, Mapping) or not isinstance(body.get("usage"), Mapping):
        raise InvalidRequestError("The reply has no 'usage'. Pass a whole, successful reply.")
    return Reply(body["usage"], body.get("model"))


def _parse(text: str | bytes) -> object:
    try:
        # Skipping the embeddings is ten times as fast as parsing them.
        members = jsontext.members(text)
        return {key: jsontext.loads_strictly(members[key]) for key in members.keys() - {"data"}}
    except (RecursionError, ValueError) as error:
        raise InvalidRequestError(f"The reply is not a JSON object ({error}).") from error
