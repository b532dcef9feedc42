"""The way of every request on the wire: split it, hold each part, send it, and settle it."""

import functools
from collections.abc import Callable
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from .. import jsontext
from ..billing.prediction import Order, read_order
from ..billing.replies import read_reply
from ..billing.spend import UNKNOWN, add_up, priced
from ..error import InvalidRequestError, VoyageError
from ..wire.messages import Request, Response, Send, is_unsent, unsent_unless
from . import pacing, reservation, splitting
from .books import Books
from .events import Listener
from .fates import Fate, fate_of_status
from .hold import Charge, Hold
from .settling import enter_reply, fate_of_response
from .waiting import BLOCKING, ON_LOOP, Waiting

# Counting a body this small takes less than handing it to another thread.
_SMALL_BYTES = 4_096
# Before each retry of a part, in minutes. Those after a 429 add up to more than one.
_PAUSES = (1 / 120, 1 / 30, 1 / 8)
_RATE_LIMITED_PAUSES = (1 / 20, 1 / 5, 4 / 5)
_PASSING_STATUSES = (408, 429, 500, 502, 503, 504)
# The holds of the request that is being sent. A second meter on one of their ledgers goes within.
_sending: ContextVar[tuple[Hold, ...]] = ContextVar("sending", default=())


@dataclass(eq=False)
class Chain:
    """A meter as a `Layer`.

    Attributes:
        listeners: They hear the events of these requests, as well as the meter's own do.
        on_split: Gets the model of each request that goes as several, and their number.
        is_pacing: False if no request should wait for the rate limits.
    """

    books: Books
    listeners: tuple[Listener, ...] = ()
    on_split: Callable[[str, int], object] | None = None
    is_pacing: bool = True

    def takes(self, request: Request) -> bool:
        return self.books.is_voyage(request)

    async def handle(self, request: Request, send: Send) -> Response:
        waiting = _waiting_for(request)
        read = functools.partial(self._read, request)
        with unsent_unless(lambda: False):
            is_quick = len(request.body) < _SMALL_BYTES and self.books.is_ready(request.model)
            order, charge = read() if is_quick else await waiting.compute(read)
        parent = self._parent(charge.name)
        tokens_a_minute = charge.limit.tokens if charge.limit else None
        parts = splitting.parts_of(order, tokens_a_minute) if order and self.books.split else []
        if order and parts:
            response = await self._send_parts(request, send, order, parts, parent)
        else:
            hold = self._hold(charge, parent)
            response = await self._send(
                request._replace(order=order), send, hold, self.books.max_wait
            )
        self.books.counted.remember(response.native)
        return response

    def _read(self, request: Request) -> tuple[Order | None, Charge]:
        body = request.parsed
        with suppress(ValueError):
            body = body or jsontext.loads(request.body)
        name, model = self.books.model(body.get("model") if isinstance(body, dict) else None)
        if model is None:
            # It has no rules either, so nothing is known of its tokens.
            return None, Charge(name, None, UNKNOWN, limit=pacing.limits(None, self.books.tier))
        order = read_order(self.books.endpoints, model, body)
        self.books.warn_of_tokenizers()
        return order, self._charge(order)

    def _charge(self, order: Order) -> Charge:
        model, limit = order.model, pacing.limits(order.model, self.books.tier)
        spend = priced(model, order.bill.tally())
        return Charge(model.name, model, spend, order.exact, order.is_search, limit)

    def _hold(self, charge: Charge, parent: Hold | None) -> Hold:
        return Hold(self.books, charge, parent, self.listeners, self.is_pacing)

    def _parent(self, model: str) -> Hold | None:
        for hold in reversed(_sending.get()):
            if hold.is_open and hold.books.ledger.identity == self.books.ledger.identity:
                return hold
        return reservation.enclosing(self.books, model)

    async def _send(
        self, request: Request, send: Send, hold: Hold, max_wait: float | None
    ) -> Response:
        """Send one request under its hold."""
        waiting = _waiting_for(request)
        await hold.admit(waiting, max_wait)
        outer = _sending.get()
        _sending.set((*outer, hold))
        repeats: list[int | None] = []
        try:
            response = await send(request._replace(repeats=repeats))
            if not hold.has_children:
                self._enter(hold, response)
            return response
        except BaseException as error:
            if is_unsent(error):
                hold.tab.rest = Fate.NEVER_SENT
            raise
        finally:
            _sending.set(outer)
            if hold.has_children:  # Another meter on this ledger has counted it.
                hold.tab.rest = Fate.NEVER_SENT
            else:
                self._charge_repeats(hold.charge, repeats, waiting)
            hold.close(waiting)
            if request.repeats is not None:
                request.repeats.extend(repeats)

    def _charge_repeats(self, charge: Charge, statuses: list[int | None], waiting: Waiting) -> None:
        """Charge, as unsettled, the attempts that a library made unasked and that may be billed."""
        for status in statuses:
            if status is None or fate_of_status(status) is Fate.UNKNOWN:
                self._hold(charge, None).close(waiting)

    def _enter(self, hold: Hold, response: Response) -> None:
        fate = fate_of_response(self.books, response.status, response.headers)
        if fate is Fate.ANSWERED:
            self.books.counted.metered(enter_reply(hold, lambda: read_reply(response.content())))
        else:
            hold.tab.fates.append(fate)
            if fate is Fate.NEVER_SENT:  # The mock's, which `record` must pass over as well.
                self.books.counted.metered(hold.charge.spend.total_tokens)

    async def _send_parts(
        self, request: Request, send: Send, order: Order, parts: list[Order], parent: Hold | None
    ) -> Response:
        """Hold the whole, send its parts in order, and give one reply, or the first failure."""
        waiting = _waiting_for(request)
        charges = list(map(self._charge, parts))
        spend = add_up(charge.spend for charge in charges)
        largest = max(charges, key=lambda charge: charge.load)
        whole = self._hold(largest._replace(spend=spend, largest_part=largest.load), parent)
        await whole.admit(waiting, self.books.max_wait)
        if self.on_split:
            self.on_split(order.model.name, len(parts))
        replies: list[dict[str, Any]] = []
        try:
            for part, charge in zip(parts, charges, strict=True):
                # Once a part is paid for, giving up on the rest would waste it.
                max_wait = None if replies else self.books.max_wait
                sent = request._replace(body=splitting.body_of(part), parsed=None, order=part)
                response = await self._send_with_retries(sent, send, charge, whole, max_wait)
                if not 200 <= response.status < 300:
                    return response
                replies.append(await waiting.compute(functools.partial(_reply_of, response)))
        finally:
            whole.tab.rest = Fate.NEVER_SENT
            whole.close(waiting)
        join = functools.partial(splitting.joined, order, parts, replies)
        return response.with_content(await waiting.compute(join))

    async def _send_with_retries(
        self, request: Request, send: Send, charge: Charge, whole: Hold, max_wait: float | None
    ) -> Response:
        """The caller's own retry would send, and pay for, the earlier parts again."""
        waiting = _waiting_for(request)
        for pause, rate_limited_pause in zip(_PAUSES, _RATE_LIMITED_PAUSES, strict=True):
            try:
                response = await self._send(request, send, self._hold(charge, whole), max_wait)
                if response.status not in _PASSING_STATUSES:
                    return response
                pause = rate_limited_pause if response.status == 429 else pause
            except VoyageError:
                raise
            except Exception:
                pass  # Each library has errors of its own. One that lasts is raised below.
            await waiting.sleep(pause * pacing.WINDOW)
        return await self._send(request, send, self._hold(charge, whole), max_wait)


def _waiting_for(request: Request) -> Waiting:
    return ON_LOOP if request.is_async else BLOCKING


def _reply_of(response: Response) -> dict[str, Any]:
    try:
        return splitting.parsed(response.content())
    except ValueError as error:
        raise InvalidRequestError(
            "This request passes a cap and was split, but the reply to a part is not in Voyage's "
            f"form ({error}), so the rest was not sent. If a gateway answers in a form of its own, "
            "pass split=False (--no-split)."
        ) from error
