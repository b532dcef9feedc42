"""Meter one client of httpx or httpx2, sync or async."""

import sys
import threading
from typing import Any

import httpx

from ..error import InvalidRequestError
from ..wire.for_httpx import Sending
from ..wire.messages import Layer, finish, is_billed


class Transport(httpx.BaseTransport, httpx.AsyncBaseTransport):
    """For the `transport=` of a `Client` or `AsyncClient`. Made by `Meter.transport`."""

    def __init__(self, meter: Layer, inner: Any) -> None:
        can_send = hasattr(inner, "handle_request") or hasattr(inner, "handle_async_request")
        if inner is not None and not can_send:
            raise InvalidRequestError(
                f"transport() takes an httpx transport to send through, not {type(inner).__name__}."
            )
        self._meter, self._inner = meter, inner
        self._clients: dict[type, Any] = {}
        self._lock = threading.Lock()

    def handle_request(self, request: Any) -> Any:
        return finish(self._handle(request, is_async=False))

    async def handle_async_request(self, request: Any) -> Any:
        return await self._handle(request, is_async=True)

    def close(self) -> None:
        for sender in self._senders():
            if hasattr(sender, "close"):
                sender.close()
                self._clients.pop(type(sender), None)

    async def aclose(self) -> None:
        for sender in self._senders():
            if hasattr(sender, "aclose"):
                await sender.aclose()
                self._clients.pop(type(sender), None)

    def _senders(self) -> list[Any]:
        return [self._inner, *self._clients.values()]

    async def _handle(self, request: Any, is_async: bool) -> Any:
        library = sys.modules[type(request).__module__.partition(".")[0]]
        sending = self._through_inner if self._inner else self._through_client
        meters = [self._meter] if is_billed(request.method, str(request.url)) else []
        return await sending(library, is_async).send(meters, request)

    def _through_client(self, library: Any, is_async: bool) -> Sending:
        """A client of our own, since a bare transport would ignore the environment's proxies."""
        kind = library.AsyncClient if is_async else library.Client
        with self._lock:
            client = self._clients.get(kind) or self._clients.setdefault(kind, kind())

        def send(client: Any, request: Any) -> Any:
            # Auth() adds nothing: the caller's client has done all that.
            return client.send(request, stream=True, auth=library.Auth())

        return Sending(library, client, send, is_async)

    def _through_inner(self, library: Any, is_async: bool) -> Sending:
        kind = type(self._inner)
        send = getattr(kind, "handle_async_request" if is_async else "handle_request", None)
        is_foreign = {kind.__module__.partition(".")[0], library.__name__} == {"httpx", "httpx2"}
        if send is None or is_foreign:
            client = f"{library.__name__}.{'AsyncClient' if is_async else 'Client'}"
            raise InvalidRequestError(
                f"{kind.__name__} can't serve an {client}. Pass transport() one of the client's "
                "own library and kind, sync or async."
            )
        writes_stream = kind in (library.HTTPTransport, library.AsyncHTTPTransport)
        return Sending(library, self._inner, send, is_async, writes_stream)
