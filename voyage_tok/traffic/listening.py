"""Serve an `App` on a port, from a thread of its own, on uvicorn."""

import asyncio
import socket
import threading
from collections.abc import Awaitable, Callable

from ..error import InvalidRequestError
from .app import App

# How long requests that are on their way may take to be settled when the server stops.
_STOP_SECONDS = 30
# A client doesn't send a POST again if its connection was closed just then, so it closes first.
_KEEP_ALIVE_SECONDS = 3_600


class Listening:
    """A running server. It takes connections as soon as it is made.

    Args:
        clean_up: Awaited on the server's loop when it has stopped.

    Attributes:
        url: Its base URL, ending in /v1.
    """

    def __init__(
        self, app: App, host: str, port: int, clean_up: Callable[[], Awaitable[None]] | None = None
    ) -> None:
        import uvicorn

        config = uvicorn.Config(
            app,
            interface="asgi3",
            lifespan="off",
            ws="none",
            log_config=None,
            access_log=False,
            proxy_headers=False,
            timeout_keep_alive=_KEEP_ALIVE_SECONDS,
            timeout_graceful_shutdown=_STOP_SECONDS,
        )
        config.load()
        self._server, self._clean_up = uvicorn.Server(config), clean_up
        self._server.lifespan = config.lifespan_class(config)
        self._socket = _bound(host, port)
        shown = f"[{host}]" if ":" in host else host
        self.url = f"http://{shown}:{self._socket.getsockname()[1]}{app.base}"
        self._loop, self._stopping = asyncio.new_event_loop(), asyncio.Event()
        self._thread = threading.Thread(target=self._run, name="voyage_tok-server", daemon=True)
        self._thread.start()

    def stop(self) -> None:
        self._loop.call_soon_threadsafe(self._stopping.set)
        self._thread.join()

    def _run(self) -> None:
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.run(self._serve())

    async def _serve(self) -> None:
        await self._server.startup([self._socket])
        await self._stopping.wait()
        await self._server.shutdown([self._socket])
        if self._clean_up:
            await self._clean_up()


def _bound(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        bound = socket.create_server((host, port), family=family, backlog=2_048)
    except (OSError, OverflowError) as error:
        raise InvalidRequestError(
            f"Port {port} of {host} can't be opened ({error}). Choose another, or 0 for a free one."
        ) from error
    # asyncio turns Nagle's delay off only for a socket that names its protocol.
    return socket.socket(family, socket.SOCK_STREAM, socket.IPPROTO_TCP, bound.detach())
