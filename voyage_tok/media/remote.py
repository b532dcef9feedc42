"""Read the needed byte ranges of a URL through the caller's HTTP client."""

import re
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from typing import IO

from .. import transfer
from ..display import scrubbed, without_secrets
from ..error import DownloadError, MediaError
from .ranges import range_file

# Three times the API's limit, so that an oversized file is still priced and reported.
MAX_DOWNLOAD_BYTES = 64_000_000
_MAX_REQUESTS = 1_000
_BLOCK = 65_536


@dataclass(frozen=True)
class Fetcher:
    client: transfer.HttpClient
    timeout: float

    @contextmanager
    def open(self, url: str) -> Iterator[tuple[IO[bytes], int]]:
        try:
            with self.get(url, 0, _BLOCK) as response:
                source = _Ranged(self, url) if response.status_code == 206 else _Whole(self)
                size = source.start(response)
                yield range_file(source.fetch, size, _BLOCK), size
        except DownloadError as error:
            shown = f"{without_secrets(url)[:2_000]} {scrubbed(str(error))}"
            raise MediaError(f"can't be read: {shown}.") from error

    def get(self, url: str, start: int, end: int) -> AbstractContextManager[transfer.HttpResponse]:
        headers = {"Range": f"bytes={start}-{end - 1}", "Accept-Encoding": "identity"}
        return transfer.get(self.client, url, headers, self.timeout)


class _Whole:
    """A server that ignores ranges: its one reply is read only as far as needed."""

    def __init__(self, fetcher: Fetcher) -> None:
        self._timeout = fetcher.timeout
        self._data = bytearray()

    def start(self, response: transfer.HttpResponse) -> int:
        if response.status_code != 200:
            fix = "; give the client follow_redirects=True" if response.is_redirect else ""
            raise DownloadError(f"answered HTTP {response.status_code}{fix}")
        self._chunks = transfer.body(response, self._timeout, MAX_DOWNLOAD_BYTES)
        length = response.headers.get("content-length", "")
        if length.isdecimal() and "content-encoding" not in response.headers:
            return int(length)
        return len(self.fetch(0, MAX_DOWNLOAD_BYTES + 1))

    def fetch(self, start: int, end: int) -> bytes:
        while len(self._data) < end and (chunk := next(self._chunks, None)):
            self._data += chunk
        return bytes(self._data[start:end])


class _Ranged:
    def __init__(self, fetcher: Fetcher, url: str) -> None:
        self._fetcher = fetcher
        self._url = url
        self._requests = 0
        self._received = 0

    def start(self, response: transfer.HttpResponse) -> int:
        self._head, size = self._read(response, 0)
        return size

    def fetch(self, start: int, end: int) -> bytes:
        if start < len(self._head):
            return self._head[start:end]
        self._requests += 1
        if self._requests > _MAX_REQUESTS:
            raise DownloadError(f"takes more than the limit of {_MAX_REQUESTS:,} requests")
        if self._received + end - start > MAX_DOWNLOAD_BYTES:
            raise DownloadError(f"takes more than the limit of {MAX_DOWNLOAD_BYTES:,} bytes")
        with self._fetcher.get(self._url, start, end) as response:
            return self._read(response, start)[0][: end - start]

    def _read(self, response: transfer.HttpResponse, start: int) -> tuple[bytes, int]:
        sent = re.fullmatch(
            r"bytes (\d+)-(\d+)/(\d{1,15})", response.headers.get("content-range", "")
        )
        if response.status_code != 206 or not sent or int(sent[1]) != start:
            raise DownloadError(f"answered a range request wrongly (HTTP {response.status_code})")
        length = int(sent[2]) + 1 - start
        limit = min(length, MAX_DOWNLOAD_BYTES - self._received)
        data = b"".join(transfer.body(response, self._fetcher.timeout, limit))
        if len(data) != length or not data:
            raise DownloadError(f"promised {length:,} bytes and sent {len(data):,}")
        self._received += length
        return data, int(sent[3])
