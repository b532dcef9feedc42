"""A mock of Voyage's four endpoints, which bills and refuses by our own rules."""

import functools
import threading
import time
from collections import defaultdict, deque
from collections.abc import Mapping
from typing import Self
from urllib.parse import urlsplit

from .. import jsontext
from ..billing.endpoints import Endpoints
from ..billing.prediction import Order, read_order
from ..billing.spend import NOTHING, Spend, compared, priced, unsettled
from ..error import InvalidRequestError
from ..metering import pacing
from ..metering.database import log
from ..metering.meter import FilePath, endpoints_for_requests
from ..metering.report import SpendReport, summed
from ..metering.waiting import ON_LOOP
from ..wire.messages import Request, Response, is_voyage_host
from ..wire.relay import TARGET_HEADER, Relay
from . import answers, refusals
from .app import App, json_object
from .listening import Listening
from .plain import PlainResponse, RefusedError


class Mock:
    """Answers requests as Voyage would, and keeps the bill.

    Args:
        tier: Give a 429 past this tier's rate limits.
    """

    def __init__(self, endpoints: Endpoints, tier: int | None = None) -> None:
        self._endpoints, self._tier = endpoints, tier
        self._bill: dict[tuple[str | None, ...], Spend] = {}
        # For each model, the time and the tokens of the requests of the last minute.
        self._minutes: dict[str, deque[tuple[float, int]]] = defaultdict(deque)
        self._lock = threading.Lock()

    async def send(self, headers: Mapping[str, str], request: Request) -> Response:
        target = headers.get(TARGET_HEADER.lower())
        is_gateway = target is not None and not is_voyage_host(urlsplit(target).hostname)
        return await ON_LOOP.compute(functools.partial(self._answer, request, is_gateway))

    def report(self) -> SpendReport:
        with self._lock:
            return summed(("model",), self._bill)

    def _answer(self, request: Request, is_gateway: bool) -> Response:
        try:
            order = self._read(request, is_gateway)
            refusals.check_inputs(order)
            tally = order.bill.tally()
            usage = tally.usage()
            self._check_rate(order, usage["total_tokens"])
            data = answers.data_for(order)
        except RefusedError as refusal:
            return refusal.response
        self._charge(order, priced(order.model, tally))
        if order.model.kind != "multimodal":
            usage = {"total_tokens": usage["total_tokens"]}
        reply = {"object": "list", "data": data, "model": order.body["model"], "usage": usage}
        return PlainResponse(200, jsontext.dumps(reply))

    def _read(self, request: Request, is_gateway: bool) -> Order:
        body = request.order.body if request.order else json_object(request.body)
        catalog = self._endpoints.loader.catalog
        model = refusals.checked_model(catalog, request.endpoint, body, is_gateway)
        return request.order or read_order(self._endpoints, model, body)

    def _check_rate(self, order: Order, tokens: int) -> None:
        limit = pacing.limits(order.model, self._tier)
        if limit is None:
            return
        with self._lock:
            now, minute = time.monotonic(), self._minutes[order.model.name]
            while minute and minute[0][0] <= now - pacing.WINDOW:
                minute.popleft()
            used = sum(earlier for _, earlier in minute)
            minute.append((now, tokens))  # A refused request is taken to count too.
            requests = len(minute)
        if used + tokens > limit.tokens:
            raise RefusedError(
                429,
                f"You have exceeded the Tokens Per Minute (TPM) rate limit of {limit.tokens}. "
                f"In the minute before this request, you used {used} tokens.",
            )
        if requests > limit.requests:
            raise RefusedError(
                429,
                f"You have exceeded the Requests Per Minute (RPM) rate limit of {limit.requests}.",
            )

    def _charge(self, order: Order, spend: Spend) -> None:
        """A bill that is only an upper bound is kept as unsettled."""
        spend = compared(spend, spend) if order.exact else unsettled(spend, NOTHING, 1)
        with self._lock:
            key = (order.model.name,)
            self._bill[key] = self._bill.get(key, NOTHING) + spend


class MockVoyage:
    """A context manager for tests, within which a mock answers in Voyage's place.

    It answers this process's clients wherever they send, and other processes at `url`. It refuses
    what Voyage would, and splits nothing.

    Args:
        tier: Give a 429 past this tier's rate limits: 1, 2, 3, or 0 for no payment method.
        key: Give a 401 for any other API key. By default every key is right, and so is none.
        tokenizers, catalog: As for `Client`.
    """

    def __init__(
        self,
        tier: int | None = None,
        *,
        key: str | None = None,
        tokenizers: FilePath | None = None,
        catalog: FilePath | None = None,
    ) -> None:
        self._endpoints = endpoints_for_requests(tokenizers, catalog)
        self._mock, self._key = Mock(self._endpoints, pacing.checked_tier(tier)), key
        self._running: tuple[Listening, Relay] | None = None

    @property
    def url(self) -> str:
        """Its base URL, which ends in /v1."""
        if self._running is None:
            raise InvalidRequestError("The mock is not running. Use `with MockVoyage() as mock:`.")
        return self._running[0].url

    def report(self) -> SpendReport:
        """What Voyage would have billed, by model. An upper bound is listed as unsettled."""
        for name, cause in self._endpoints.unavailable.items():
            log.warning("The bill for %s is only an upper bound. %s", name, cause)
        return self._mock.report()

    def __enter__(self) -> Self:
        if self._running:
            raise InvalidRequestError("This mock is running already. Make another.")
        listening = Listening(App(self._answer), "127.0.0.1", 0)
        models = self._endpoints.loader.catalog.models
        relay = Relay(listening.url, models, is_mock=True, keeps_timeout=True)
        relay.start()
        self._running = listening, relay
        return self

    def __exit__(self, *_: object) -> None:
        assert self._running is not None
        (listening, relay), self._running = self._running, None
        relay.stop()
        listening.stop()

    async def _answer(self, request: Request, headers: Mapping[str, str], _: object) -> Response:
        if self._key is not None and headers.get("authorization") != f"Bearer {self._key}":
            raise RefusedError(401, "Provided API key is invalid.")
        return await self._mock.send(headers, request)
