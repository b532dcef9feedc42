"""The adapter for requests, at `HTTPAdapter.send`, which every redirect passes too."""

from __future__ import annotations

import io
from collections.abc import Iterator
from typing import Any

from . import layers, patching
from .messages import Request, Response, finish, headers_for, unsent_unless


def patch(requests: Any) -> None:
    patching.wrap(requests.adapters.HTTPAdapter, "send", _adapted)


def _adapted(original: Any) -> Any:
    def send(adapter: Any, request: Any, *arguments: Any, **options: Any) -> Any:
        candidates = layers.for_request(request.method, request.url)
        if not candidates:
            return original(adapter, request, *arguments, **options)
        options.update(zip(("stream", "timeout", "verify", "cert", "proxies"), arguments))
        first = Request(request.url, _read_body(request), is_async=False)
        takers = layers.taking(candidates, first)
        if not takers:
            return original(adapter, request, **options)

        async def transmit(each: Request) -> Response:
            prepared, settings = request.copy(), dict(options)
            prepared.body = body = _WatchedBody(each.body)
            prepared.headers.pop("Transfer-Encoding", None)
            prepared.headers["Content-Length"] = str(len(each.body))
            if each.detour:
                prepared.url, settings["proxies"] = each.detour.url, {}
                prepared.headers.update(each.detour.headers)
                if not each.detour.keeps_timeout:
                    settings["timeout"] = None
            earlier: Any = ()
            try:
                with unsent_unless(lambda: body.writes > 0):
                    response = original(adapter, prepared, **settings)
                earlier = getattr(getattr(response.raw, "retries", None), "history", ())
            finally:
                each.note_writes(body.writes, (attempt.status for attempt in earlier))
            response.request, response.url = request, request.url
            return _RequestsResponse(response, response.content, bool(options.get("stream")))

        return finish(layers.through(takers, transmit, first)).native

    return send


def _read_body(request: Any) -> bytes:
    """A file or an iterator can be read only once, so the request keeps its bytes instead."""
    body = request.body
    if isinstance(body, (str, bytes, bytearray)):
        return body.encode() if isinstance(body, str) else bytes(body)
    pieces = [body.read()] if hasattr(body, "read") else body or ()
    content = b"".join(each.encode() if isinstance(each, str) else each for each in pieces)
    request.body = content
    return content


class _WatchedBody:
    """A body that counts how often urllib3 begins to write it."""

    def __init__(self, content: bytes) -> None:
        self._content, self.writes = content, 0

    def __iter__(self) -> Iterator[bytes]:
        self.writes += 1
        yield self._content


class _RequestsResponse(Response):
    def __init__(self, response: Any, content: bytes, is_streamed: bool) -> None:
        super().__init__(response.status_code, response.headers, response)
        self._content, self._is_streamed = content, is_streamed
        response._content = content
        if is_streamed:  # Its caller may read `raw`, which we have emptied.
            response.raw = type(response.raw)(
                io.BytesIO(content),
                headers_for(content, response.headers),
                self.status,
                preload_content=False,
                original_response=response.raw._original_response,
            )

    def content(self) -> bytes:
        return self._content

    def with_content(self, content: bytes) -> Response:
        self.native.headers = type(self.native.headers)(headers_for(content, self.headers))
        return _RequestsResponse(self.native, content, self._is_streamed)
