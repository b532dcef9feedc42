"""Hold a call into huggingface_hub to a deadline.

Left alone it retries a dead or stalled server for minutes, whatever it is told, and reports a
body's progress only every 10 MB. So two hooks on its HTTP client watch our own requests. They do
nothing in any other thread.
"""

import re
from collections.abc import Callable, Mapping
from contextvars import ContextVar
from typing import Any, TypeVar

from ..error import DownloadError
from ..transfer import Deadline, explained

T = TypeVar("T")

MAX_FILE_BYTES = 200_000_000
_MAX_REQUESTS = 30
_watch: ContextVar["Watch | None"] = ContextVar("watch", default=None)


class UndeliveredError(DownloadError):
    """The Hub is there and may have the file, so this failure is no sign that it is absent."""


class HubRefusedError(DownloadError):
    """The Hub answered with an error status."""

    def __init__(self, status: int, headers: Mapping[str, str]) -> None:
        super().__init__(f"answered HTTP {status}")
        self.status = status
        self.code = headers.get("x-error-code")
        self.is_passing = status in (408, 429) or status >= 500
        wait = re.fullmatch(r"(\d{1,9})", headers.get("retry-after", "")) or re.search(
            r"\br=0\s*;\s*t=(\d{1,9})", headers.get("ratelimit", "")
        )
        self.retry_after = int(wait[1]) if wait else None

    def __reduce__(self) -> tuple[type[DownloadError], tuple[object, ...]]:
        return DownloadError, self.args


class Watch:
    """The calls for one file.

    Attributes:
        found: Whether the Hub has said that it has a file.
        headers_for_404: Added to a 404, for huggingface_hub to read.
    """

    def __init__(self, timeout: float, arriving_bytes: Callable[[], int]) -> None:
        """`arriving_bytes` shows the progress of another process whose lock a call waits for."""
        self.found = False
        self.headers_for_404: Mapping[str, str] = {}
        self._arriving_bytes = arriving_bytes
        self._deadline = Deadline(timeout)
        self._refusal: HubRefusedError | None = None
        self._requests = 0

    def run(self, call: Callable[[], T]) -> T:
        from huggingface_hub import get_session

        hooks = get_session().event_hooks
        for event, hook in (("request", _on_request), ("response", _on_response)):
            if hook not in hooks[event]:
                hooks[event].append(hook)

        def watched() -> T:
            _watch.set(self)
            return call()

        self.found, self._refusal = False, None
        self._deadline = deadline = Deadline(self._deadline.timeout)
        before = self._arriving_bytes()
        try:
            return deadline.wait_for(
                watched, lambda: deadline.received(self._arriving_bytes() - before)
            )
        except Exception:
            # huggingface_hub wraps a status in one of many errors, some of which hide it.
            if self._refusal:
                raise self._refusal from None
            raise

    def progress_bar(self) -> Any:
        """A bar that shows nothing. It is the only sign of life from a transfer through Xet."""
        from huggingface_hub.utils.tqdm import tqdm

        def note(total: int) -> None:
            self._deadline.received(total)

        class Hidden(tqdm):
            def __init__(self, **options: Any) -> None:
                super().__init__(**options | {"disable": True})  # type: ignore[no-untyped-call]

            def update(self, n: float | None = 1) -> None:
                self.n += n or 0
                note(int(self.n))

        return Hidden

    def on_request(self, request: Any) -> None:
        self._deadline.check()
        self._refusal = None
        self._requests += 1
        if self._requests > _MAX_REQUESTS:
            raise DownloadError("redirects in a loop")
        stages = "connect", "read", "write", "pool"
        request.extensions["timeout"] = dict.fromkeys(stages, self._deadline.timeout)
        request.extensions["trace"] = self._on_event

    def on_response(self, response: Any) -> None:
        self._deadline.answered()
        # Others are huggingface_hub's own business, such as signing in.
        is_for_file = self.found or "/resolve" in response.url.path
        if is_for_file and response.is_error:
            self._refuse(response)
        elif is_for_file and (response.is_success or "x-linked-etag" in response.headers):
            self.found = True
        size = response.headers.get("x-linked-size") or response.headers.get("content-length", "")
        if size.isdecimal() and int(size) > MAX_FILE_BYTES:
            raise DownloadError(f"offers more than the limit of {MAX_FILE_BYTES:,} bytes")
        chunks = response.iter_bytes
        response.iter_bytes = lambda chunk_size=None: self._deadline.meter(chunks(), MAX_FILE_BYTES)

    def _refuse(self, response: Any) -> None:
        if response.status_code == 404:
            response.headers.update(self.headers_for_404)
        refusal = HubRefusedError(response.status_code, response.headers)
        if refusal.is_passing:
            raise refusal
        if self.found:
            raise DownloadError(f"has the file, but its store {refusal}")
        # Left for huggingface_hub to raise, as it first records a missing file in the cache.
        self._refusal = refusal

    def _on_event(self, name: str, details: Mapping[str, object]) -> None:
        """Turns a network fault into an error that huggingface_hub doesn't retry."""
        if isinstance(error := details.get("exception"), Exception):
            raise explained(error, self._deadline.timeout) from error


def _on_request(request: object) -> None:
    if watch := _watch.get():
        watch.on_request(request)


def _on_response(response: object) -> None:
    if watch := _watch.get():
        watch.on_response(response)
