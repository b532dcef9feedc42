"""A meter as an HTTP server, for programs in any language."""

import functools
import os
import secrets
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from urllib.parse import urlsplit

import httpx

from ..billing.estimate import Estimate
from ..billing.replies import model_label
from ..billing.spend import as_estimate
from ..error import BudgetExceededError, InvalidRequestError, VoyageError, WaitExceededError
from ..metering.chain import Chain
from ..metering.location import digest
from ..metering.meter import Meter
from ..metering.scopes import TagValue
from ..wire import layers
from ..wire.child import RunSettings
from ..wire.messages import MOCK_HEADER, Request, Response, Send, is_voyage_host
from ..wire.relay import TARGET_HEADER
from . import launcher
from . import upstream as _upstream
from .app import App, Caller, json_object
from .listening import Listening
from .mock import Mock
from .plain import RefusedError
from .report import OVER_BUDGET, Observer, TrafficReport

# Any other error of the meter is its ledger's, and may pass.
_STATUSES = {BudgetExceededError: OVER_BUDGET, WaitExceededError: 429, InvalidRequestError: 400}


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
        self._meter, self._observer = meter or Meter(), Observer()
        self._books = self._meter._books
        if mock and self._books.location is not None:
            raise InvalidRequestError("The mock's spend must not enter a ledger. Leave that out.")
        if mock and upstream:
            raise InvalidRequestError("With the mock nothing is sent. Leave out the upstream.")
        self._mock = Mock(self._books.endpoints) if mock else None
        self._base_url = upstream and _upstream.checked_url(upstream)
        self._scope = functools.partial(self._meter.scope, budget=None, **tags or {})
        self._scope()  # A bad tag raises now.

    @contextmanager
    def listen(self, port: int = 0, host: str = "127.0.0.1") -> Iterator[str]:
        """Serve for the length of a `with` block, which gets the base URL. Port 0 is a free one."""
        with self._serving(host, port, self._base_url, is_run=False) as url:
            yield url

    def run(self, command: Sequence[str]) -> int:
        """Run a command with its Voyage traffic sent through here, and give its exit status."""
        books = self._books
        # What the program would have used, had we not put our own URL in its place.
        given = self._base_url or launcher.own_base_url(os.environ)
        with (
            self._serving(
                "127.0.0.1", 0, given and _upstream.checked_url(given), is_run=True
            ) as url,
            tempfile.TemporaryDirectory(prefix="voyage-tok-", ignore_cleanup_errors=True) as folder,
        ):
            settings = RunSettings(
                url,
                list(books.catalog.models),
                keeps_timeout=books.tier is None and not self._mock,
                mock_folder=folder if self._mock else None,
                ledger=digest(books.location) if books.location else None,
            )
            return launcher.launch(command, settings)

    def report(self) -> TrafficReport:
        """What has passed through this server so far."""
        report, catalog = self._observer.report(), self._books.catalog
        if self._mock:
            billed = self._mock.report()
            report = replace(report, total=billed.total, groups=billed.groups, is_mock=True)
        tier = 1 if self._books.tier is None else self._books.tier
        estimates = [
            as_estimate(catalog.get(str(m)), spend) for (m,), spend in report.groups.items()
        ]
        return replace(report, tier=tier, least_time=sum(estimates, Estimate()).least_time(tier))

    @contextmanager
    def _serving(self, host: str, port: int, base_url: str | None, is_run: bool) -> Iterator[str]:
        observer, connections = self._observer, _upstream.Upstream()
        is_pacing = not (is_run and self._mock)
        chain = Chain(self._books, (observer.on_event,), observer.on_split, is_pacing)

        async def answer(request: Request, headers: Mapping[str, str], caller: Caller) -> Response:
            # Only the program under `run` knows the secret, and so may say where to send.
            target = headers.get(TARGET_HEADER.lower()) if is_run else None
            if not target or (self._base_url and is_voyage_host(urlsplit(target).hostname)):
                target = (base_url or _upstream.voyage_for(headers)) + request.url
            send = (
                self._mock.send
                if self._mock
                else functools.partial(connections.send, target, headers)
            )
            response = await self._metered(chain, request, lambda each: caller.protect(send(each)))
            if response.status >= 400:
                observer.on_refusal(model_label(request.model), response.status)
            return response

        secret = secrets.token_urlsafe(24) if is_run else ""
        app = App(answer, secret, {MOCK_HEADER: "1"} if self._mock else {})
        listening = Listening(app, host, port, connections.close)
        try:
            yield listening.url
        finally:
            listening.stop()

    async def _metered(self, chain: Chain, request: Request, send: Send) -> Response:
        """The reply to a request that went through the meter. Every failure becomes one too."""
        try:
            if "model" not in json_object(request.body):
                raise RefusedError(400, "Argument 'model' is required.")
            with self._scope():
                return await layers.through([chain], send, request)
        except RefusedError as refusal:
            return refusal.response
        except VoyageError as error:
            status = next((n for kind, n in _STATUSES.items() if isinstance(error, kind)), 503)
            return RefusedError(status, str(error)).response
        except (httpx.HTTPError, httpx.InvalidURL, ValueError) as error:
            return _upstream.refusal_for(error).response
