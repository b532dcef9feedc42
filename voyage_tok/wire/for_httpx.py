"""The adapter for httpx and httpx2, at the transports that every client, mount and proxy uses."""

from __future__ import annotations

import functools
from collections.abc import AsyncIterator, Iterator, Sequence
from typing import Any

from . import layers, patching
from .messages import Layer, Request, Response, finish, headers_for, unsent_unless


def patch(httpx: Any) -> None:
    def blocking(original: Any) -> Any:
        def handle_request(transport: Any, request: Any) -> Any:
            candidates = layers.for_request(request.method, str(request.url))
            if not candidates:
                return original(transport, request)
            return finish(Sending(httpx, transport, original, False).send(candidates, request))

        return handle_request

    def awaited(original: Any) -> Any:
        async def handle_async_request(transport: Any, request: Any) -> Any:
            candidates = layers.for_request(request.method, str(request.url))
            if not candidates:
                return await original(transport, request)
            return await Sending(httpx, transport, original, True).send(candidates, request)

        return handle_async_request

    patching.wrap(httpx.HTTPTransport, "handle_request", blocking)
    patching.wrap(httpx.AsyncHTTPTransport, "handle_async_request", awaited)


class Sending:
    """Passes an httpx request through layers, and then to `handle(transport, request)`.

    Args:
        httpx: The library, which may be httpx2.
        writes_stream: Whether the transport takes the body from the request's stream as it sends,
            as httpx's own do. With any other, a failed request may have left.
    """

    def __init__(
        self, httpx: Any, transport: Any, handle: Any, is_async: bool, writes_stream: bool = True
    ) -> None:
        self._httpx, self._transport, self._handle = httpx, transport, handle
        self._is_async, self._writes_stream = is_async, writes_stream

    async def send(self, candidates: Sequence[Layer], request: Any) -> Any:
        body = await request.aread() if self._is_async else request.read()
        first = Request(str(request.url), body, self._is_async)
        takers = layers.taking(candidates, first)
        if not takers:
            return await self._call(self._transport, request)
        transmit = functools.partial(self.transmit, request)
        return (await layers.through(takers, transmit, first)).native

    async def transmit(self, original: Any, each: Request) -> Response:
        """Send the body of `each` with the headers and settings of httpx's request `original`."""
        httpx, transport = self._httpx, self._transport
        # Not copy.copy, which drops the extensions, nor a new request, which is slow to make.
        request: Any = object.__new__(type(original))
        vars(request).update(vars(original))
        request.stream = body = _watched_stream(httpx)(each.body)
        request._content = each.body  # For transports that take it from `content`.
        if each.detour or each.body is not original.content:
            request.headers = original.headers.copy()
            request.headers.pop("Transfer-Encoding", None)
            request.headers["Content-Length"] = str(len(each.body))
        if each.detour:
            transport, request.url = self._direct_transport(), httpx.URL(each.detour.url)
            request.headers.update({**each.detour.headers, "Host": request.url.netloc.decode()})
            request.extensions = original.extensions if each.detour.keeps_timeout else {}
        with unsent_unless(lambda: body.has_left or not self._writes_stream):
            response = await self._call(transport, request)
        return _HttpxResponse(httpx, response, await self._receive(response.stream))

    async def _call(self, transport: Any, request: Any) -> Any:
        response = self._handle(transport, request)
        return await response if self._is_async else response

    async def _receive(self, stream: Any) -> bytes:
        try:
            return b"".join([each async for each in stream] if self._is_async else stream)
        finally:
            if self._is_async:
                await stream.aclose()
            else:
                stream.close()

    def _direct_transport(self) -> Any:
        """One for loopback, since the caller's may lead to a proxy. It keeps no connection open."""
        kind = self._httpx.AsyncHTTPTransport if self._is_async else self._httpx.HTTPTransport
        # Nothing is encrypted on loopback, and loading certificates is slow.
        return kind(
            verify=_no_certificates(), limits=self._httpx.Limits(max_keepalive_connections=0)
        )


@functools.lru_cache(maxsize=None)
def _no_certificates() -> Any:
    import ssl

    return ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)


@functools.lru_cache(maxsize=None)
def _watched_stream(httpx: Any) -> Any:
    class WatchedStream(httpx.ByteStream):  # type: ignore[misc]
        """A body that notes when the transport begins to write it."""

        has_left = False

        def __iter__(self) -> Iterator[bytes]:
            self.has_left = True
            yield self._stream

        async def __aiter__(self) -> AsyncIterator[bytes]:
            self.has_left = True
            yield self._stream

    return WatchedStream


def decompressed(httpx: Any, raw: bytes, encoding: str) -> bytes:
    """A body that was sent with this Content-Encoding. Raises ValueError if it is damaged."""
    if not encoding:
        return raw
    try:
        content: bytes = httpx.Response(
            200, headers={"Content-Encoding": encoding}, content=raw
        ).content
    except httpx.DecodingError as error:
        raise ValueError(f"it can't be decompressed: {error}") from error
    return content


class _HttpxResponse(Response):
    def __init__(self, httpx: Any, response: Any, raw: bytes) -> None:
        super().__init__(response.status_code, response.headers, response)
        self._httpx, self._raw = httpx, raw
        response.stream = httpx.ByteStream(raw)

    def content(self) -> bytes:
        return decompressed(self._httpx, self._raw, self.headers.get("Content-Encoding", ""))

    def with_content(self, content: bytes) -> Response:
        response = self._httpx.Response(
            self.status,
            headers=headers_for(content, self.headers),
            stream=self._httpx.ByteStream(content),
            extensions=self.native.extensions,
        )
        return _HttpxResponse(self._httpx, response, content)
