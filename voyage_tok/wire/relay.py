"""Send this process's Voyage requests to a server of ours, for `run` and for `MockVoyage`."""

from __future__ import annotations

import threading
from collections.abc import Iterable
from urllib.parse import urlsplit

from . import layers, patching
from .messages import ENDPOINTS, Detour, Request, Response, Send, is_voyage_host

# The address to which the program was sending, where the server of `run` sends on.
TARGET_HEADER = "Voyage-Tok-Target"
_relays: list[Relay] = []
_lock = threading.Lock()


class Relay:
    """The layer that comes after all meters, and gives a request a detour.

    Args:
        url: The server's base URL.
        models: The catalogue's names, which also mark a request to a gateway as Voyage's.
        is_mock: Whether the server is the mock, so that nothing may reach Voyage.
        keeps_timeout: False if the server may make a request wait, which is not Voyage's delay.
    """

    def __init__(self, url: str, models: Iterable[str], is_mock: bool, keeps_timeout: bool) -> None:
        self._url, self._models = url, frozenset(models)
        self._is_mock, self._keeps_timeout = is_mock, keeps_timeout

    def start(self) -> None:
        """Take the process's requests. Of several relays, the latest does."""
        patching.install()
        with _lock:
            _relays.append(self)
            _choose()

    def stop(self) -> None:
        with _lock:
            _relays.remove(self)
            _choose()

    def takes(self, request: Request) -> bool:
        # A client that was given the URL of one of our servers goes there by itself.
        if any(request.url.startswith(each._url) for each in _relays):
            return False
        address = urlsplit(request.url)
        # Any other path is the program's own service, such as /jobs/rebuild_embeddings.
        if request.endpoint not in ENDPOINTS and not is_voyage_host(address.hostname):
            return False
        return request.is_plainly_voyage or request.model.lower() in self._models

    async def handle(self, request: Request, send: Send) -> Response:
        headers = {TARGET_HEADER: request.url}
        detour = Detour(f"{self._url}/{request.endpoint}", headers, self._keeps_timeout)
        return await send(request._replace(detour=detour))


def _choose() -> None:
    layers.set_relay(_relays[-1:], is_sealed=any(each._is_mock for each in _relays))
