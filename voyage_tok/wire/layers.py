"""The layers that every request of this process passes, and those that one request has passed."""

from __future__ import annotations

import functools
import os
import re
import sys
import threading
from collections.abc import Sequence
from contextvars import ContextVar
from typing import Any
from urllib.parse import urlsplit

from .messages import Layer, Request, Response, Send, is_billed, is_voyage_host
from .patching import ADAPTERS

_LOOK_UPS = frozenset(["socket.getaddrinfo", "socket.gethostbyname"])
_PROXIED = re.compile(rb"(?:CONNECT |POST http://)([^:/\s]+)")
# From the caller inward. Both are replaced whole, so that a request reads them without a lock.
_meters: tuple[Layer, ...] = ()
_relays: tuple[Layer, ...] = ()
_is_sealed = False
_lock = threading.Lock()
# One library may send through another, and a request must pass each layer only once.
_passed: ContextVar[tuple[Layer, ...]] = ContextVar("passed", default=())


def add(layer: Layer) -> None:
    """Put a meter before every request."""
    global _meters
    with _lock:
        _meters = (*_meters, layer)


def remove(layer: Layer) -> None:
    """Undo one call of `add`."""
    global _meters
    with _lock:
        place = _meters.index(layer)
        _meters = _meters[:place] + _meters[place + 1 :]


def set_relay(relays: Sequence[Layer], is_sealed: bool) -> None:
    """Name the layer, if any, that comes after all meters and sends requests elsewhere.

    Args:
        is_sealed: Whether any other request to one of Voyage's hosts is refused.
    """
    global _relays, _is_sealed
    _relays, _is_sealed = tuple(relays), is_sealed
    if is_sealed:
        _watch_other_libraries()


def for_request(method: str | None, url: str) -> tuple[Layer, ...]:
    """The layers that may want this request. For nearly all traffic there are none."""
    if is_billed(method, url):
        return _meters + _relays
    if _is_sealed:
        _refuse_voyage(urlsplit(url).hostname)
    return ()


@functools.lru_cache(maxsize=None)
def _watch_other_libraries() -> None:
    """While sealed, stop those that have no adapter. Python can't remove such a hook again."""

    def watch(event: str, arguments: tuple[Any, ...]) -> None:
        if not _is_sealed:
            return
        if event in _LOOK_UPS and isinstance(arguments[0], (str, bytes)):
            _refuse_voyage(os.fsdecode(arguments[0]))
        elif event == "http.client.send" and isinstance(arguments[1], bytes):
            # Through a proxy there is no look-up: the first line sent names the host.
            named = _PROXIED.match(arguments[1])
            _refuse_voyage(named[1].decode("latin-1") if named else None)

    sys.addaudithook(watch)


def _refuse_voyage(host: str | None) -> None:
    if is_voyage_host(host):
        raise PermissionError(
            f"Nothing may reach {host} while voyage-tok's mock answers for it. The mock takes "
            f"embedding and rerank requests from {', '.join(ADAPTERS)}. Point any "
            "other client at its URL, which `run` puts in VOYAGE_TOK_BASE_URL."
        )


def taking(layers: Sequence[Layer], request: Request) -> list[Layer]:
    """Those of `layers` that want the request, and that it has not passed already."""
    passed = _passed.get()
    return [each for each in dict.fromkeys(layers) if each not in passed and each.takes(request)]


async def through(layers: Sequence[Layer], send: Send, request: Request) -> Response:
    """Pass a request through each of the layers in turn, and then to `send`."""
    first, *rest = layers
    outer = _passed.get()
    _passed.set((*outer, first))
    try:
        return await first.handle(request, functools.partial(through, rest, send) if rest else send)
    finally:
        _passed.set(outer)
