"""Pass a request on to Voyage or a gateway, with its caller's own key."""

import functools
import urllib.request
from collections import defaultdict
from collections.abc import Mapping
from urllib.parse import urlsplit

import httpx

from ..display import without_secrets
from ..error import InvalidRequestError
from ..wire.for_httpx import Sending
from ..wire.messages import Request, Response, is_unsent
from ..wire.relay import TARGET_HEADER
from .app import HOP_HEADERS
from .plain import PlainResponse, RefusedError

_VOYAGE, _MONGODB = "https://api.voyageai.com/v1", "https://ai.mongodb.com/v1"
_NOT_PASSED = HOP_HEADERS | {"content-length", "accept-encoding", TARGET_HEADER.lower()}
# As long as the official SDK waits for a reply.
_TIMEOUT = {"timeout": httpx.Timeout(600, connect=20).as_dict()}


def checked_url(url: str) -> str:
    """A base URL, without its last slash."""
    try:
        parsed = httpx.URL(url)
        if parsed.scheme in ("http", "https") and parsed.host and not parsed.userinfo:
            return url.rstrip("/")
    except httpx.InvalidURL:
        pass
    raise InvalidRequestError(
        f"The upstream is {without_secrets(url)!r}. Pass a base URL with no password, "
        f"such as {_VOYAGE}."
    )


def voyage_for(headers: Mapping[str, str]) -> str:
    """Voyage's base URL for this caller. As in the official SDK, an Atlas key goes to MongoDB."""
    return _MONGODB if headers.get("authorization", "").startswith("Bearer al-") else _VOYAGE


class Upstream:
    """Connections to the servers that we send to, for one event loop.

    Each has a transport of its own, since httpx's pool looks through all its connections and
    waiting requests for every request.
    """

    def __init__(self) -> None:
        self._idle: dict[str, list[httpx.AsyncHTTPTransport]] = defaultdict(list)

    async def send(self, url: str, headers: Mapping[str, str], request: Request) -> Response:
        """The reply, whatever its status. A failure to get one is raised as httpx's error."""
        passed = [
            (name.encode("latin-1"), value.encode("latin-1"))
            for name, value in headers.items()
            if name not in _NOT_PASSED
        ]
        original = httpx.Request(
            "POST", url, headers=[*passed, (b"accept-encoding", b"gzip")], extensions=_TIMEOUT
        )
        idle = self._idle[url]
        transport = idle.pop() if idle else self._transport(url)
        try:
            sending = Sending(httpx, transport, type(transport).handle_async_request, is_async=True)
            response = await sending.transmit(original, request)
        finally:
            idle.append(transport)
        return PlainResponse(response.status, response.content(), response.headers)

    async def close(self) -> None:
        for transports in self._idle.values():
            for transport in transports:
                await transport.aclose()

    @functools.cached_property
    def _certificates(self) -> object:
        return httpx.create_ssl_context()

    def _transport(self, url: str) -> httpx.AsyncHTTPTransport:
        address, proxies = urlsplit(url), urllib.request.getproxies()
        proxy = proxies.get(address.scheme) or proxies.get("all")
        if urllib.request.proxy_bypass(address.netloc):
            proxy = None
        return httpx.AsyncHTTPTransport(self._certificates, proxy=proxy)  # type: ignore[arg-type]


def refusal_for(error: Exception) -> RefusedError:
    """The caller's reply when upstream gave none. A meter reads 503 as free, and 502 as unknown."""
    # The error's own message may quote a header, and so a key.
    cause = type(error).__name__
    if is_unsent(error):
        return RefusedError(503, f"The request was not sent: upstream can't be reached ({cause}).")
    status = 504 if isinstance(error, httpx.TimeoutException) else 502
    return RefusedError(
        status, f"Upstream gave no reply ({cause}), and may have billed the request."
    )
