"""A meter as an HTTP server, for programs in any language."""

import functools
import os
import re
import secrets
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from urllib.parse import urlsplit

from ..billing.estimate import Estimate
from ..billing.replies import model_label
from ..billing.spend import as_estimate
from ..display import without_secrets
from ..error import (
    BudgetExceededError,
    InvalidRequestError,
    UnknownModelError,
    VoyageError,
    WaitExceededError,
)
from ..metering.chain import Chain
from ..metering.location import digest
from ..metering.meter import Meter
from ..metering.scopes import TagValue
from ..wire import layers
from ..wire.child import RunSettings
from ..wire.messages import MOCK_HEADER, Request, Response, Send, is_voyage_host
from ..wire.relay import TARGET_HEADER
from . import launcher
from .app import App, Caller, json_object
from .fence import fence
from .listening import Listening
from .mock import Mock
from .plain import RefusedError
from .report import OVER_BUDGET, Observer, TrafficReport

_VOYAGE, _MONGODB = "https://api.voyageai.com/v1", "https://ai.mongodb.com/v1"
# A model with no price is refused only by a budget. Any other error is the ledger's, and may pass.
_STATUSES = {
    BudgetExceededError: OVER_BUDGET,
    UnknownModelError: OVER_BUDGET,
    WaitExceededError: 429,
    InvalidRequestError: 400,
}
# Voyage's current models all have this one's tokenizer.
_USUAL_MODEL = "voyage-4"


class Server:
    """Meters the requests of other programs, and passes them on with their own keys.

    Args:
        meter: Its budgets, pacing and ledger apply. By default one with none of those.
        mock: The mock answers, and nothing reaches Voyage.
        upstream: The base URL to send to. By default Voyage's.
        tags: For all the spend.
    """

    def __init__(
        self,
        meter: Meter | None = None,
        *,
        mock: bool = False,
        upstream: str | None = None,
        tags: Mapping[str, TagValue] | None = None,
    ) -> None:
        meter = meter or Meter()
        self._books, self._observer = meter._books, Observer()
        if mock and self._books.location is not None:
            raise InvalidRequestError("The mock's spend must not enter a ledger. Leave that out.")
        if mock and upstream:
            raise InvalidRequestError("With the mock nothing is sent. Leave out the upstream.")
        self._mock = Mock(self._books.endpoints) if mock else None
        self._upstream = _checked_url(upstream)
        self._scope = functools.partial(meter.scope, budget=None, **tags or {})
        self._scope()  # A bad tag raises now.

    @contextmanager
    def listen(self, port: int = 0, host: str = "127.0.0.1") -> Iterator[str]:
        """Serve for the length of a `with` block, which gets the base URL. Port 0 is a free one."""
        with self._serving(host, port, is_run=False) as url:
            yield url

    def run(self, command: Sequence[str]) -> int:
        """Run a command with its Voyage traffic sent through here, and give its exit status."""
        books = self._books
        with (
            self._serving("127.0.0.1", 0, is_run=True) as url,
            tempfile.TemporaryDirectory(prefix="voyage-tok-", ignore_cleanup_errors=True) as folder,
            fence(self._observer.on_block) if self._mock else nullcontext() as proxy,
        ):
            settings = RunSettings(
                url,
                list(books.catalog.models),
                keeps_timeout=books.tier is None and not self._mock,
                mock_folder=folder if self._mock else None,
                ledger=digest(books.location) if books.location else None,
            )
            return launcher.launch(command, settings, bool(self._upstream), proxy)

    def report(self) -> TrafficReport:
        """What has passed through this server so far."""
        report, catalog = self._observer.report(), self._books.catalog
        if self._mock:
            billed = self._mock.report()
            report = replace(report, total=billed.total, groups=billed.groups, is_mock=True)
        tier = 1 if self._books.tier is None else self._books.tier
        estimates = (
            as_estimate(catalog.get(str(name)), spend) for (name,), spend in report.groups.items()
        )
        return replace(report, tier=tier, least_time=sum(estimates, Estimate()).least_time(tier))

    @contextmanager
    def _serving(self, host: str, port: int, is_run: bool) -> Iterator[str]:
        self._books.endpoints.loader.preload_if_stored(_USUAL_MODEL)
        observer, mock = self._observer, self._mock
        chain = Chain(self._books, (observer.on_event,), observer.on_split, not (is_run and mock))
        # Under `run`, what the program would have used had we not put our own URL in its place.
        base_url = self._upstream or _checked_url(
            launcher.own_base_url(os.environ) if is_run else None
        )
        if not mock:
            from .upstream import Upstream

            upstream = Upstream()

        async def answer(request: Request, headers: Mapping[str, str], caller: Caller) -> Response:
            # Only the program under `run` knows the secret, and so may say where to send.
            target = headers.get(TARGET_HEADER.lower()) if is_run else None
            if not target or (self._upstream and is_voyage_host(urlsplit(target).hostname)):
                target = (base_url or _voyage_for(headers)) + request.url
            send = mock.send if mock else functools.partial(upstream.send, target)
            response = await self._metered(
                chain, request, lambda each: caller.protect(send(headers, each))
            )
            if response.status >= 400:
                observer.on_refusal(model_label(request.model), response.status)
            return response

        app = App(
            answer, secrets.token_urlsafe(24) if is_run else "", {MOCK_HEADER: "1"} if mock else {}
        )
        listening = Listening(app, host, port, None if mock else upstream.close)
        try:
            yield listening.url
        finally:
            listening.stop()

    async def _metered(self, chain: Chain, request: Request, send: Send) -> Response:
        """The reply to a request that went through the meter. Every failure becomes one too."""
        try:
            body = json_object(request.body)
            if "model" not in body:
                raise RefusedError(400, "Argument 'model' is required.")
            with self._scope():
                return await layers.through([chain], send, request._replace(parsed=body))
        except RefusedError as refusal:
            return refusal.response
        except VoyageError as error:
            status = next((n for kind, n in _STATUSES.items() if isinstance(error, kind)), 503)
            return RefusedError(status, str(error)).response


def _checked_url(url: str | None) -> str | None:
    """A base URL, without its last slash."""
    if url is not None and not re.fullmatch(r"https?://[^\s/@?#]+(/[^\s?#]*)?", url):
        raise InvalidRequestError(
            f"The upstream is {without_secrets(url)!r}. Pass a base URL with no password or "
            f"query, such as {_VOYAGE}."
        )
    return url and url.rstrip("/")


def _voyage_for(headers: Mapping[str, str]) -> str:
    """Voyage's base URL for this caller. As in the official SDK, an Atlas key goes to MongoDB."""
    return _MONGODB if headers.get("authorization", "").startswith("Bearer al-") else _VOYAGE
