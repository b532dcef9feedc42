"""The adapter for aiohttp, at `ClientSession._request`, before the client's timeout starts."""

from __future__ import annotations

import asyncio
import functools
from contextlib import suppress
from typing import Any

from . import layers, patching
from .for_httpx import decompressed
from .messages import Detour, Request, Response, headers_for, unsent_unless


def patch(aiohttp: Any) -> None:
    patching.wrap(aiohttp.ClientSession, "_request", functools.partial(_adapted, aiohttp))


def _adapted(aiohttp: Any, original: Any) -> Any:
    async def _request(session: Any, method: str, str_or_url: Any, **options: Any) -> Any:
        url = str(session._build_url(str_or_url) if session._base_url else str_or_url)
        candidates = layers.for_request(method, url)
        payload = _payload(aiohttp, session, options) if candidates else None
        if payload is None:
            return await original(session, method, str_or_url, **options)
        first = Request(url, await _read(payload), is_async=True)
        watched = functools.partial(_watched_payload(aiohttp), content_type=payload.content_type)
        options.update(json=None, data=watched(first.body))
        takers = layers.taking(candidates, first)
        if not takers:
            return await original(session, method, str_or_url, **options)

        async def transmit(each: Request) -> Response:
            body, headers = watched(each.body), session._prepare_headers(options.get("headers"))
            if "Content-Length" in headers:
                headers["Content-Length"] = str(len(each.body))
            settings = {**options, "data": body, "headers": headers, "raise_for_status": False}
            earlier: Any = ()
            try:
                with unsent_unless(lambda: body.writes > 0):
                    if each.detour:
                        settings.setdefault("timeout", session.timeout)
                        response = await _take_detour(aiohttp, original, each.detour, settings)
                    else:
                        response = await original(session, method, str_or_url, **settings)
                        await response.read()
                earlier = response.history
            finally:
                each.note_writes(body.writes, (redirect.status for redirect in earlier))
            return _AiohttpResponse(aiohttp, response, response._body, is_raw)

        is_raw = not _setting(session, options, "auto_decompress")
        response = (await layers.through(takers, transmit, first)).native
        check = _setting(session, options, "raise_for_status")
        if callable(check):
            await check(response)
        elif check:
            response.raise_for_status()
        return response

    return _request


def _setting(session: Any, options: dict[str, Any], name: str) -> Any:
    return getattr(session, f"_{name}") if options.get(name) is None else options[name]


def _payload(aiohttp: Any, session: Any, options: dict[str, Any]) -> Any:
    """The body as aiohttp would write it, or None if it is a form or there is none."""
    if options.get("json") is not None:
        if getattr(session, "_json_serialize_bytes", None):
            return aiohttp.payload.JsonBytesPayload(options["json"], session._json_serialize_bytes)
        return aiohttp.JsonPayload(options["json"], dumps=session._json_serialize)
    with suppress(aiohttp.payload.LookupError):
        return aiohttp.get_payload(options.get("data"), disposition=None)
    return None


async def _read(payload: Any) -> bytes:
    pieces = []

    class Collector:
        async def write(self, piece: bytes) -> None:
            pieces.append(piece)

    await payload.write(Collector())
    return b"".join(pieces)


async def _take_detour(aiohttp: Any, request: Any, detour: Detour, settings: dict[str, Any]) -> Any:
    """Send by a session of our own, since the caller's may lead to a proxy."""
    headers = settings["headers"]
    headers.popall("Host", None)
    # Our own session would decompress, whatever the caller's does.
    headers.update({**detour.headers, "Accept-Encoding": "identity"})
    kept = {name: settings.get(name) for name in ("data", "headers", "auth")}
    timeout = settings["timeout"] if detour.keeps_timeout else None
    async with aiohttp.ClientSession() as session:
        response = await request(session, "POST", detour.url, timeout=timeout, **kept)
        await response.read()
    return response


@functools.lru_cache(maxsize=None)
def _watched_payload(aiohttp: Any) -> Any:
    class WatchedPayload(aiohttp.Payload):  # type: ignore[misc]
        """A body that counts how often aiohttp begins to write it."""

        writes = 0
        _autoclose = True

        @property
        def size(self) -> int:
            return len(self._value)

        def decode(self, encoding: str = "utf-8", errors: str = "strict") -> str:
            return str(self._value, encoding, errors)

        async def write(self, writer: Any) -> None:
            self.writes += 1
            await writer.write(self._value)

    return WatchedPayload


class _AiohttpResponse(Response):
    def __init__(self, aiohttp: Any, response: Any, body: bytes, is_raw: bool) -> None:
        super().__init__(response.status, response.headers, response)
        self._aiohttp, self._body, self._is_raw = aiohttp, body, is_raw
        # The caller may read the stream, which we have emptied. Its connection has gone back to
        # the pool, so the new one gets a protocol of its own.
        loop = asyncio.get_running_loop()
        protocol = aiohttp.client_proto.ResponseHandler(loop)
        response.content = aiohttp.StreamReader(protocol, len(body) + 1, loop=loop)
        response.content.feed_data(body)
        response.content.feed_eof()
        response._body = None

    def content(self) -> bytes:
        import httpx

        encoding = self.headers.get("Content-Encoding", "") if self._is_raw else ""
        return decompressed(httpx, self._body, encoding)

    def with_content(self, content: bytes) -> Response:
        headers = self.native.headers.copy()
        headers.clear()
        headers.update(headers_for(content, self.headers))
        self.native._headers = self.native._cache["headers"] = type(self.native.headers)(headers)
        return _AiohttpResponse(self._aiohttp, self.native, content, self._is_raw)
