"""HTTP GET on httpx that always ends: in bytes, or in a DownloadError that says why not."""

from __future__ import annotations

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, TypeAlias

from .error import DownloadError, InvalidRequestError

if TYPE_CHECKING:
    import httpx

HttpClient: TypeAlias = "httpx.Client"
HttpResponse: TypeAlias = "httpx.Response"

DEFAULT_TIMEOUT = 10.0
# A server that drips never trips a read timeout, so slower than this counts as stalled.
_SLOWEST_BYTES_A_SECOND = 4_000


def new_client() -> HttpClient:
    import httpx

    try:
        return httpx.Client(follow_redirects=True)
    except (ImportError, OSError, ValueError, httpx.InvalidURL) as error:
        raise DownloadError(f"is unreachable with these proxy or TLS settings ({error})") from error


def check_client(client: object) -> None:
    import httpx

    if not isinstance(client, httpx.Client):
        raise InvalidRequestError(
            f"http_client is a {type(client).__name__}. Pass an httpx.Client()."
        )


@contextmanager
def get(
    client: HttpClient, url: str, headers: Mapping[str, str], timeout: float
) -> Iterator[HttpResponse]:
    """The response, with its body still unread."""
    with _translated(timeout):
        request = client.build_request("GET", url, headers=headers, timeout=timeout)
        response = client.send(request, stream=True)
    try:
        yield response
    finally:
        response.close()


def body(response: HttpResponse, timeout: float, max_bytes: int) -> Iterator[bytes]:
    started, received = time.monotonic(), 0
    with _translated(timeout):
        for chunk in response.iter_bytes():
            received += len(chunk)
            if received > max_bytes:
                raise DownloadError(f"sent more than the limit of {max_bytes:,} bytes")
            if time.monotonic() - started > timeout + received / _SLOWEST_BYTES_A_SECOND:
                raise DownloadError(f"stalled: it sent only {received:,} bytes in {timeout:g} s")
            yield chunk


@contextmanager
def _translated(timeout: float) -> Iterator[None]:
    """Messages continue a sentence that starts with the server's name."""
    import httpx

    try:
        yield
    except httpx.TimeoutException as error:
        raise DownloadError(f"stalled: it timed out after {timeout:g} s of silence") from error
    except httpx.TooManyRedirects as error:
        raise DownloadError("redirects in a loop") from error
    except (httpx.RemoteProtocolError, httpx.ReadError, httpx.DecodingError) as error:
        raise DownloadError(f"dropped the connection or sent a broken reply ({error})") from error
    except httpx.InvalidURL as error:
        # Its own message may quote part of a password.
        raise DownloadError("is unreachable: it is not a valid URL") from error
    except (httpx.HTTPError, OSError, RuntimeError, ValueError) as error:
        raise DownloadError(f"is unreachable ({error})") from error
