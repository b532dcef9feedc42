"""Transfers that always end: in bytes, or in a DownloadError that says why not.

A DownloadError's message continues a sentence that starts with the server's name.
"""

from __future__ import annotations

import contextvars
import math
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

from .error import DownloadError, InvalidRequestError

if TYPE_CHECKING:
    import httpx
    import httpx2

HttpClient: TypeAlias = "httpx.Client | httpx2.Client"
HttpResponse: TypeAlias = "httpx.Response | httpx2.Response"
T = TypeVar("T")

DEFAULT_TIMEOUT = 10.0
# A server that drips never trips a read timeout, so slower than this counts as stalled.
_SLOWEST_BYTES_A_SECOND = 4_000
_TICK_SECONDS = 0.1


class Deadline:
    """`timeout` seconds for an answer. Each byte of a body then earns a little more time."""

    def __init__(self, timeout: float) -> None:
        self.timeout = timeout
        self._end = time.monotonic() + timeout
        self._received = 0

    def answered(self) -> None:
        self.check()
        self._end, self._received = time.monotonic() + self.timeout, 0

    def received(self, total: int) -> None:
        """`total` is the size of the body so far."""
        if total > self._received:
            earned = (total - self._received) / _SLOWEST_BYTES_A_SECOND
            self._end = min(self._end + earned, time.monotonic() + self.timeout)
            self._received = total

    def check(self) -> None:
        if time.monotonic() > self._end:
            raise _stalled(self.timeout)

    def meter(self, chunks: Iterable[bytes], max_bytes: int) -> Iterator[bytes]:
        total = 0
        for chunk in chunks:
            total += len(chunk)
            if total > max_bytes:
                raise DownloadError(f"sent more than the limit of {max_bytes:,} bytes")
            self.received(total)
            self.check()
            yield chunk

    def wait_for(self, work: Callable[[], T], on_tick: Callable[[], None] = lambda: None) -> T:
        """The result of `work`, which runs in a thread that is left behind if it is late.

        A socket's timeout is for each read, so nothing else bounds headers that drip, a name
        look-up or a wait for a lock. The thread ends at its next `check`.
        """
        from concurrent.futures import Future

        outcome: Future[T] = Future()

        def run() -> None:
            try:
                outcome.set_result(work())
            except BaseException as error:
                outcome.set_exception(error)

        thread = threading.Thread(target=contextvars.copy_context().run, args=(run,), daemon=True)
        thread.start()
        try:
            while thread.is_alive():
                on_tick()
                self.check()
                thread.join(_TICK_SECONDS)
        except BaseException:
            self._end = -math.inf
            # Usually enough for it to remove its partial file before the process exits.
            thread.join(_TICK_SECONDS)
            raise
        return outcome.result()


def check_client(client: object) -> None:
    if not any(isinstance(client, library.Client) for library in _libraries()):
        raise InvalidRequestError(
            f"http_client is a {type(client).__name__}. Pass a Client() of httpx or httpx2."
        )


def _libraries() -> list[Any]:
    """httpx and httpx2, as far as they are loaded: a caller with a client has imported its own."""
    return [sys.modules[name] for name in ("httpx", "httpx2") if sys.modules.get(name)]


@contextmanager
def get(
    client: HttpClient, url: str, headers: Mapping[str, str], timeout: float
) -> Iterator[HttpResponse]:
    """The response, with its body still unread."""
    deadline = Deadline(timeout)

    def send() -> HttpResponse:
        request = client.build_request("GET", url, headers=headers, timeout=timeout)
        response = client.send(request, stream=True)  # type: ignore[arg-type]
        try:
            deadline.answered()
        except DownloadError:
            response.close()
            raise
        return response

    with _translated(timeout):
        response = deadline.wait_for(send)
    try:
        yield response
    finally:
        response.close()


def body(response: HttpResponse, timeout: float, max_bytes: int) -> Iterator[bytes]:
    with _translated(timeout):
        yield from Deadline(timeout).meter(response.iter_bytes(), max_bytes)


def explained(error: Exception, timeout: float, otherwise: str = "is unreachable") -> DownloadError:
    """By the class's name, which httpx, httpcore and their successors have in common."""
    kinds = {kind.__name__ for kind in type(error).__mro__}
    if "TimeoutException" in kinds:
        return _stalled(timeout)
    if "TooManyRedirects" in kinds:
        return DownloadError("redirects in a loop")
    if kinds & {"RemoteProtocolError", "ReadError", "DecodingError"}:
        return DownloadError(f"dropped the connection or sent a broken reply ({error})")
    if "InvalidURL" in kinds:
        # Its own message may quote part of a password.
        return DownloadError("is unreachable: it is not a valid URL")
    return DownloadError(f"{otherwise} ({error})")


def _stalled(timeout: float) -> DownloadError:
    return DownloadError(f"stalled: it sent nothing, or next to nothing, for {timeout:g} s")


@contextmanager
def _translated(timeout: float) -> Iterator[None]:
    theirs = [kind for each in _libraries() for kind in (each.HTTPError, each.InvalidURL)]
    try:
        yield
    except (*theirs, OSError, RuntimeError, ValueError) as error:
        raise explained(error, timeout) from error
