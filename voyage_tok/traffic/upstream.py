"""Pass a request on to Voyage or a gateway, with its caller's own key, on httpx."""

import functools
import os
import ssl
import urllib.request
from collections import defaultdict
from collections.abc import Mapping

import httpx

from ..metering.database import log
from ..wire.for_httpx import Sending
from ..wire.messages import Request, Response, is_unsent, mark_unsent, unsent_unless
from ..wire.relay import TARGET_HEADER
from .app import HOP_HEADERS
from .plain import PlainResponse, RefusedError

_NOT_PASSED = HOP_HEADERS | {"content-length", "accept-encoding", TARGET_HEADER.lower()}
# As long as the official SDK waits for a reply.
_TIMEOUT = {"timeout": httpx.Timeout(600, connect=20).as_dict()}
_parsed = functools.lru_cache(64)(httpx.URL)


class Upstream:
    """Connections to the servers that we send to, for one event loop.

    Each has a transport of its own, since httpx's pool looks through all its connections and
    waiting requests for every request.
    """

    def __init__(self) -> None:
        self._idle: dict[bytes, list[httpx.AsyncHTTPTransport]] = defaultdict(list)
        self._logged: set[str] = set()

    async def send(self, url: str, headers: Mapping[str, str], request: Request) -> Response:
        """The reply, whatever its status. With none, it raises what the caller should be told."""
        try:
            response = await self._send(url, headers, request)
            return PlainResponse(response.status, response.content(), response.headers)
        except Exception as error:
            refusal = _refusal(error)
        # Clients show a 5xx as "overloaded", whatever its detail says.
        if str(refusal) not in self._logged:
            self._logged.add(str(refusal))
            log.warning("%s", refusal)
        raise refusal

    async def close(self) -> None:
        for transports in self._idle.values():
            for transport in transports:
                await transport.aclose()

    async def _send(self, url: str, headers: Mapping[str, str], request: Request) -> Response:
        with unsent_unless(lambda: False):
            original = _original(url, headers, request.body)
            idle = self._idle[original.url.netloc]
            transport = idle.pop() if idle else self._transport(original.url)
        try:
            sending = Sending(httpx, transport, type(transport).handle_async_request, is_async=True)
            return await sending.transmit(original, request)
        finally:
            idle.append(transport)

    @functools.cached_property
    def _certificates(self) -> object:
        """Those that the program's own client would trust: requests has a variable of its own."""
        bundle = os.environ.get("REQUESTS_CA_BUNDLE") or os.environ.get("CURL_CA_BUNDLE")
        if not bundle:
            return httpx.create_ssl_context()
        if os.path.isdir(bundle):
            return ssl.create_default_context(capath=bundle)
        return ssl.create_default_context(cafile=bundle)

    def _transport(self, url: httpx.URL) -> httpx.AsyncHTTPTransport:
        proxies = urllib.request.getproxies()
        proxy = proxies.get(url.scheme) or proxies.get("all")
        if urllib.request.proxy_bypass(url.netloc.decode()):
            proxy = None
        if proxy and "://" not in proxy:
            proxy = f"http://{proxy}"
        return httpx.AsyncHTTPTransport(self._certificates, proxy=proxy)  # type: ignore[arg-type]


def _original(url: str, headers: Mapping[str, str], body: bytes) -> httpx.Request:
    passed = [
        (name.encode("latin-1"), value.encode("latin-1"))
        for name, value in headers.items()
        if name not in _NOT_PASSED
    ]
    passed.append((b"accept-encoding", b"gzip"))
    return httpx.Request("POST", _parsed(url), headers=passed, content=body, extensions=_TIMEOUT)


def _refusal(error: Exception) -> RefusedError:
    """A caller's own meter reads the 503 as free, and the 502 and 504 as unknown."""
    # The messages of other errors may quote a header, and so a key.
    is_quotable = isinstance(error, httpx.ConnectError | ImportError | OSError)
    cause = f"{type(error).__name__}: {error}" if is_quotable else type(error).__name__
    if is_unsent(error):
        refusal = RefusedError(503, f"Nothing was sent: upstream can't be reached ({cause}).")
        mark_unsent(refusal)
        return refusal
    status = 504 if isinstance(error, httpx.TimeoutException) else 502
    return RefusedError(status, f"Upstream gave no reply ({cause}), and may have billed for it.")
