"""The request and the response that every adapter translates to, and the layers that they pass.

A layer is written once, as a coroutine. For a blocking client nothing in it ever suspends, and
`finish` runs it with no event loop.
"""

from __future__ import annotations

import re
from collections.abc import Awaitable, Callable, Coroutine, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple, Protocol, TypeVar
from urllib.parse import urlsplit

T = TypeVar("T")

ENDPOINTS = ("embeddings", "contextualizedembeddings", "multimodalembeddings", "rerank")
# Every reply of a server that runs with --mock has this header.
MOCK_HEADER = "Voyage-Tok-Mock"
_HOSTS = re.compile(r"(.+\.)?(voyageai\.com|ai\.mongodb\.com)\.?", re.IGNORECASE)
# Other vendors' rerankers are named like "rerank-v3.5" and "rerank-english-v3.0".
_MODELS = re.compile(r"(voyage(ai)?[/:]|mongodb/)?(voyage-|rerank-\d)", re.IGNORECASE)
# The quotes within a JSON string are escaped, so this finds only a key.
_MODEL_KEY = re.compile(rb'"model"\s*:\s*"([^"]{1,200})"')
_UNSENT = "voyage_tok_unsent"


class Detour(NamedTuple):
    """Sends a request to a server on this machine, past any proxy, in place of its own address."""

    url: str
    headers: Mapping[str, str]
    keeps_timeout: bool


class Request(NamedTuple):
    """A POST to one of the billed paths.

    Attributes:
        is_async: Whether its client runs on an event loop, which must not be blocked.
        parsed: The body as JSON, if a server has parsed it already.
        order: What the meter has read in the body, so that the mock needn't read it again.
        repeats: If the library sends the body more than once by itself, the adapter adds here the
            status of each earlier attempt, or None where it doesn't know one.
    """

    url: str
    body: bytes
    is_async: bool
    detour: Detour | None = None
    parsed: Any = None
    order: Any = None
    repeats: list[int | None] | None = None

    @property
    def endpoint(self) -> str:
        """The last part of its path."""
        return self.url.partition("?")[0].rstrip("/").rpartition("/")[2]

    def note_writes(self, writes: int, statuses: Iterable[int | None] = ()) -> None:
        """Note that the body was written so many times, and what is known of the earlier ones."""
        if self.repeats is not None and writes > 1:
            known = [status for status in statuses if status]
            self.repeats.extend([*known, *[None] * writes][: writes - 1])

    @property
    def model(self) -> str:
        """The model that the body names, or "". The rest of the body is not parsed."""
        found = _MODEL_KEY.search(self.body)
        return found[1].decode(errors="replace").replace("\\/", "/").strip() if found else ""

    @property
    def is_plainly_voyage(self) -> bool:
        """Whether its host, or behind a gateway its model's name, is one of Voyage's."""
        return bool(_MODELS.match(self.model)) or is_voyage_host(urlsplit(self.url).hostname)


class Response:
    """A reply that has been received whole. Each adapter has a subclass.

    Attributes:
        native: The HTTP library's own object for it, still unread, which the caller gets.
    """

    def __init__(self, status: int, headers: Mapping[str, str], native: Any) -> None:
        self.status, self.headers, self.native = status, headers, native

    def content(self) -> bytes:
        """The body, decompressed. Raises ValueError if it can't be."""
        raise NotImplementedError

    def with_content(self, content: bytes) -> Response:
        """The same reply with another body, which is not compressed."""
        raise NotImplementedError


class Send(Protocol):
    """Sends a request on toward the network."""

    def __call__(self, request: Request, /) -> Awaitable[Response]: ...


class Layer(Protocol):
    """Something that a request passes on its way, such as a meter."""

    def takes(self, request: Request) -> bool: ...

    async def handle(self, request: Request, send: Send) -> Response: ...


def is_billed(method: str | None, url: str) -> bool:
    """Whether this is a POST to one of Voyage's four paths, on any host."""
    path = url.partition("?")[0].rstrip("/")
    return path.endswith(("embeddings", "rerank")) and str(method).upper() == "POST"


def is_voyage_host(host: str | None) -> bool:
    return bool(host and _HOSTS.fullmatch(host))


def headers_for(content: bytes, headers: Mapping[str, str]) -> dict[str, str]:
    """The headers of a message whose body has been replaced by `content`."""
    stale = ("content-length", "content-encoding", "transfer-encoding")
    kept = {name: value for name, value in headers.items() if name.lower() not in stale}
    return {**kept, "Content-Length": str(len(content))}


def mark_unsent(error: BaseException) -> None:
    """Note on an error that no byte of the request's body left, so that it can't be billed."""
    setattr(error, _UNSENT, True)


def is_unsent(error: BaseException) -> bool:
    return hasattr(error, _UNSENT)


@contextmanager
def unsent_unless(has_left: Callable[[], bool]) -> Iterator[None]:
    """Mark any error of the block as unsent, unless the body has begun to leave by then."""
    try:
        yield
    except BaseException as error:
        if not has_left():
            mark_unsent(error)
        raise


def finish(coroutine: Coroutine[Any, Any, T]) -> T:
    """Run a coroutine that never suspends, and give its result."""
    try:
        coroutine.send(None)
    except StopIteration as stop:
        result: T = stop.value
        return result
    raise RuntimeError("A blocking client's request tried to wait on an event loop.")
