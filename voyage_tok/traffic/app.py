"""The ASGI program of our servers: it reads a request, has it answered, and writes the reply."""

import asyncio
import hmac
from collections.abc import Awaitable, Callable, Mapping
from typing import Any

from .. import jsontext
from ..wire.messages import ENDPOINTS, Request, Response, headers_for
from .plain import RefusedError

# A dozen of the largest images that Voyage takes, in base64.
MAX_BODY_BYTES = 320_000_000
# These are about one connection, and are not passed on to another.
HOP_HEADERS = frozenset(
    "connection keep-alive proxy-authorization proxy-connection te trailer transfer-encoding "
    "upgrade expect host".split()
)
_Message = dict[str, Any]
_Receive = Callable[[], Awaitable[_Message]]


class Caller:
    """Whoever waits for a request's answer. When they hang up, nothing more is sent for them."""

    def __init__(self) -> None:
        self._task = asyncio.current_task()
        self.has_gone = self._is_sending = False

    def leave(self) -> None:
        self.has_gone = True
        if self._task and not self._is_sending:
            self._task.cancel()

    async def protect(self, sending: Awaitable[Response]) -> Response:
        """Await a request that is on its way, even if the caller leaves: it must be settled."""
        self._is_sending = True
        try:
            return await sending
        finally:
            self._is_sending = False
            if self.has_gone:
                self.leave()  # It takes effect at the next wait, which comes after settling.


Answer = Callable[[Request, Mapping[str, str], Caller], Awaitable[Response]]


class App:
    """Serves POST /v1/ENDPOINT.

    Args:
        answer: Gives the reply to a request and its headers, whose names are in lower case.
        secret: A path that must come before /v1, so that only those who were told it are served.
        mark: Headers for every reply.
    """

    def __init__(
        self, answer: Answer, secret: str = "", mark: Mapping[str, str] | None = None
    ) -> None:
        self._answer, self._mark = answer, mark or {}
        self.base = f"/{secret}/v1" if secret else "/v1"

    async def __call__(
        self, scope: _Message, receive: _Receive, send: Callable[[_Message], Awaitable[None]]
    ) -> None:
        caller = Caller()
        try:
            response = await self._respond(scope, receive, caller)
            content = response.content()
        except RefusedError as refusal:
            response, content = refusal.response, refusal.response.content()
        except asyncio.CancelledError:
            return  # The caller has gone, or the server is stopping.
        if caller.has_gone:
            return
        headers = [
            (name.encode("latin-1"), value.encode("latin-1", "replace"))
            for name, value in headers_for(content, {**response.headers, **self._mark}).items()
            if name.lower() not in HOP_HEADERS
        ]
        await send({"type": "http.response.start", "status": response.status, "headers": headers})
        await send({"type": "http.response.body", "body": content})

    async def _respond(self, scope: _Message, receive: _Receive, caller: Caller) -> Response:
        base, _, endpoint = scope["path"].rstrip("/").rpartition("/")
        is_ours = hmac.compare_digest(base.rstrip("/").encode(errors="replace"), self.base.encode())
        if not is_ours or endpoint not in ENDPOINTS:
            raise RefusedError(404, f"This server has, under its base URL, {', '.join(ENDPOINTS)}.")
        if scope["method"] != "POST":
            raise RefusedError(405, f"Send a POST to {endpoint}.")
        headers = {
            name.decode("latin-1"): value.decode("latin-1") for name, value in scope["headers"]
        }
        if headers.get("content-encoding", "identity").lower() != "identity":
            raise RefusedError(
                415, "The body is compressed, so it can't be metered. Send plain JSON."
            )
        _check_size(int(headers.get("content-length", 0)))
        query = scope["query_string"].decode("latin-1")
        body = await _body(receive)
        request = Request(f"/{endpoint}{query and '?'}{query}", body, is_async=True)
        watcher = asyncio.create_task(_watch(receive, caller))
        try:
            return await self._answer(request, headers, caller)
        finally:
            watcher.cancel()


def json_object(body: bytes) -> dict[str, Any]:
    try:
        parsed = jsontext.loads(body)
    except ValueError as error:
        raise RefusedError(
            400, f"The body is not JSON in a valid UTF-8 format ({error})."
        ) from None
    if not isinstance(parsed, dict):
        raise RefusedError(400, "The body is not a JSON object. Send one with a model and inputs.")
    return parsed


async def _body(receive: _Receive) -> bytes:
    pieces, size = [], 0
    while (message := await receive())["type"] == "http.request":
        pieces.append(message.get("body", b""))
        _check_size(size := size + len(pieces[-1]))
        if not message.get("more_body"):
            return b"".join(pieces)
    raise asyncio.CancelledError


def _check_size(size: int) -> None:
    if size > MAX_BODY_BYTES:
        limit = f"{MAX_BODY_BYTES / 1e6:g} MB"
        raise RefusedError(
            413, f"The body is over this server's limit of {limit}. Send fewer inputs."
        )


async def _watch(receive: _Receive, caller: Caller) -> None:
    await receive()  # After the body, the only message is that the connection has closed.
    caller.leave()
