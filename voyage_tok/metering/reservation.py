"""Reserve, send, settle: the one mechanism behind every way of metering a request."""

import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import replace
from types import TracebackType
from typing import NamedTuple, Self, TypeVar

from ..billing.replies import Reply, is_response, read_reply
from ..billing.spend import NOTHING, UNKNOWN, Spend, compared, less, priced, unsettled
from ..catalog import Catalog, Model
from ..error import InvalidRequestError
from . import pacing, receipts
from .database import Transaction, log
from .ledger import Entry, Ledger, new_id
from .receipts import Receipt
from .scopes import Scope
from .traffic import Fate, fate_of_error, fate_of_status

T = TypeVar("T")


class Charge(NamedTuple):
    """What a request is expected to cost. If not `exact`, that is an upper bound."""

    name: str
    model: Model | None
    spend: Spend
    exact: bool
    limit: pacing.Load | None


class Reservation:
    """A request's cost, held against the budgets. Use it once, with `with` or `async with`.

    Entering waits for the request's turn. If the block ends with no reply recorded, the cost is
    freed when its exception shows a refusal, and otherwise stays charged as unsettled.
    """

    def __init__(
        self,
        ledger: Ledger,
        catalog: Catalog,
        scope: Scope,
        predict: Callable[[], Charge],
        by_hand: bool,
    ) -> None:
        self._ledger, self._catalog, self._scope = ledger, catalog, scope
        self._predict, self._by_hand = predict, by_hand
        self._outer = None if by_hand else open_by_hand(ledger)
        # Of a metered client's one request. By hand, each reply gets its own.
        self._receipt = Receipt()
        # Held while the ledger is asked, so that a cancelled task's clean-up comes after that.
        self._lock = threading.Lock()
        self._entered = self._in_loop = self._abandoned = self._has_yielded = self._has_news = False
        self._charge: Charge | None = None
        self._turn: pacing.Turn | None = None
        # When it was let go, by the ledger's clock. Ours times it from just before then to its
        # end, since the ledger may hear of that much later.
        self._sent: float | None = None
        self._asked = self._took = 0.0
        self._fates: list[Fate] = []
        # All that was billed, and the parts of it in this reservation's row for each model.
        self._billed = NOTHING
        self._own: dict[str, Spend] = {}
        # Batch API lines have rows of their own, by which they are known if they come again.
        self._lines: set[str] = set()
        self._unwritten: list[tuple[Entry, Spend]] = []
        # What was counted elsewhere, but has no other place in the minute.
        self._unpaced = NOTHING
        # Replies that were counted elsewhere in this block and are yet to be recorded here, by
        # their tokens; and for each, what was taken to be its JSON.
        self._witnessed: dict[int, list[Receipt]] = {}
        self._copies: dict[Receipt, tuple[str, Spend]] = {}

    def record(self, reply: T) -> T:
        """Settle at what `reply` was billed, and return it. It takes what `Meter.record` takes.

        A reply is never lost to an exception: if it can't be read, the cost stays unsettled.
        """
        if self._charge is None or self._sent is None:
            raise InvalidRequestError("Call record() inside `with meter.reserve(...) as hold:`.")
        self._record(reply, known_as=reply)
        return reply

    def release(self) -> None:
        """Free the cost of whatever was not sent after all."""
        if self._charge and self._sent is not None and not self._abandoned:
            self._conclude(*[Fate.NEVER_SENT] * (self._charge.spend.requests - len(self._fates)))

    def __enter__(self) -> Self:
        self._start()
        try:
            while wait := self._ask():
                time.sleep(wait)
        except BaseException as error:
            self._abandon()
            self._sign(error)
            raise
        return self._opened()

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None
    ) -> None:
        self._close(error)
        self._settle()

    async def __aenter__(self) -> Self:
        import asyncio

        self._start()
        try:
            while wait := await _in_thread(self._ask):
                await asyncio.sleep(wait)
        except (Exception, asyncio.CancelledError) as error:
            self._sign(error)
            await _in_thread(self._abandon)
            raise
        self._in_loop = True
        return self._opened()

    async def __aexit__(
        self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None
    ) -> None:
        import asyncio

        self._close(error)
        # Not awaited, so that neither the ledger nor a cancellation comes between a paid reply
        # and its caller. The loop's threads are joined before it closes.
        if self._owe() or self._has_yielded:
            with suppress(RuntimeError):  # With no loop left, it is written at exit.
                asyncio.get_running_loop().run_in_executor(None, self._ledger.database.catch_up)

    def _start(self) -> None:
        if self._entered:
            raise InvalidRequestError(
                "A reservation is used once. Call reserve() for each attempt."
            )
        self._entered = True

    def _opened(self) -> Self:
        if self._by_hand:
            self._around = _open.get()
            _open.set((*self._around, self))
        return self

    def _ask(self) -> float:
        """0 once the cost is held, or else the seconds after which to ask again."""
        with self._lock:
            if self._abandoned:
                return 0
            charge = self._charge or self._plan()

            def admit(transaction: Transaction) -> float:
                if not self._ledger.has(transaction, self._entry):
                    self._ledger.check(transaction, self._scope.budgets, charge.spend.cost)
                    # Nothing is charged while it waits, so a waiter that dies costs nothing.
                    if self._turn and (wait := self._turn.take(transaction)):
                        return wait
                    held = unsettled(charge.spend, NOTHING, charge.spend.requests)
                    self._ledger.put(transaction, self._entry, held)
                self._sent = transaction.now
                return 0

            self._asked = time.monotonic()
            return self._ledger.database.transact(admit)

    def _plan(self) -> Charge:
        charge = self._predict()
        self._entry = Entry(new_id(), charge.name, self._scope.tags)
        if charge.limit:
            tokens = charge.spend.total_tokens
            # A bound past the limit doesn't show that the request itself is.
            tokens = tokens if charge.exact else min(tokens, charge.limit.tokens)
            load = pacing.Load(tokens, charge.spend.requests)
            self._turn = pacing.Turn(self._entry.id, charge.name, load, charge.limit)
        self._receipt.paced = bool(self._turn)
        if self._outer:
            self._outer._hand_over(self._receipt, charge.name, charge.spend)
        self._charge = charge
        return charge

    def _record(self, reply: object, known_as: object) -> None:
        """`known_as` is the form of the reply that the caller gets."""
        if receipt := receipts.find(known_as, self._ledger.identity):
            self._recognize(receipt)
            return
        self._sign(known_as)
        fate, billed = Fate.ANSWERED, NOTHING
        if is_http := is_response(reply):
            fate = fate_of_status(getattr(reply, "status_code"))  # noqa: B009
        try:
            if fate is Fate.ANSWERED and (read := read_reply(reply)):
                name, billed = self._priced(read)
                # A response that had been counted would have had a receipt.
                may_be_copy = not (is_http or read.line)
                if read.line in self._lines or (may_be_copy and self._is_copy(name, billed)):
                    return
                self._add(name, billed, read.line)
            elif fate is Fate.ANSWERED:
                fate = Fate.REFUSED
        except InvalidRequestError as error:
            log.warning("%s Its reservation stays charged, as unsettled.", error)
            fate = Fate.UNKNOWN
        if self._by_hand and billed.requests:
            receipt = Receipt(billed, None, bool(self._turn), self._entry.id)
            receipts.attach(reply, self._ledger.identity, receipt)
        self._conclude(fate)

    def _priced(self, read: Reply) -> tuple[str, Spend]:
        """A fallback or a gateway may answer with another model than was asked for."""
        assert self._charge is not None
        name, model = self._charge.name, self._charge.model
        named = self._catalog.get(read.model) if read.model and read.model != name else None
        if named and named.price is not None:
            name, model = named.name, named
        return name, priced(model, read.tally(model), batch_api=bool(read.line))

    def _sign(self, outcome: object) -> None:
        """A metered client's reply or error may reach the meter again, from any thread."""
        if not self._by_hand:
            receipts.attach(outcome, self._ledger.identity, self._receipt)

    def _hand_over(self, receipt: Receipt, model: str, share: Spend) -> None:
        """A request in this block is metered otherwise, and must not be held twice."""
        assert self._charge is not None
        if model == self._charge.name and len(self._fates) < self._charge.spend.requests:
            self._yield_to(receipt, share)
            self._owe()

    def _witness(self, receipt: Receipt) -> None:
        with self._lock:
            self._witnessed.setdefault(receipt.spend.total_tokens, []).append(receipt)

    def _is_copy(self, name: str, billed: Spend) -> bool:
        """A reply's JSON has no receipt, and is known only by its tokens."""
        with self._lock:
            if not (alike := self._witnessed.get(billed.total_tokens)):
                return False
            self._copies[receipt := alike.pop()] = name, billed
        self._yield_to(receipt, receipt.spend)
        self._conclude()
        return True

    def _recognize(self, receipt: Receipt) -> None:
        self._yield_to(receipt, receipt.spend)
        with self._lock:
            alike = self._witnessed.get(receipt.spend.total_tokens, [])
            copy = self._copies.pop(receipt, None)
            if receipt in alike:
                alike.remove(receipt)
            elif copy and alike:
                self._copies[alike.pop()], copy = copy, None
        if copy:  # Here is the reply itself, so that was another of the same size.
            self._add(*copy, line=None)
        self._conclude(*[Fate.ANSWERED] * bool(copy))

    def _yield_to(self, receipt: Receipt, share: Spend) -> None:
        """Hold one request less, since it has a row elsewhere."""
        with self._lock:
            assert self._charge is not None
            if receipt.holder == self._entry.id:
                return
            # Around another metered client, this leaves the receipt for any block around both.
            if self._by_hand:
                if receipt.holder is None and receipt.entry:
                    self._refile(receipt, receipt.entry, self._charge)
                receipt.holder = self._entry.id
            share = replace(share, requests=1)
            if self._charge.spend.requests > self._billed.requests:
                self._charge = self._charge._replace(spend=less(self._charge.spend, share))
            if not receipt.paced:
                self._unpaced += share
            self._has_yielded = self._has_news = True

    def _refile(self, receipt: Receipt, old: Entry, charge: Charge) -> None:
        """A pool's thread knew nothing of this block's tags, nor a hook of its prediction."""
        new, spend = old._replace(tags={**self._scope.tags, **old.tags}), receipt.spend
        if charge.spend.requests == 1 and not self._fates:
            if spend is UNKNOWN:
                spend = unsettled(charge.spend, NOTHING, 1)
            elif charge.exact and not (spend.predicted_requests or spend.unsettled_requests):
                spend = compared(spend, charge.spend, same_model=old.model == charge.name)
        if (new, spend) != (old, receipt.spend):
            new = new._replace(id=new_id())
            self._ledger.database.owe(
                lambda transaction: self._ledger.move(transaction, old, new, spend)
            )

    def _abandon(self) -> None:
        """Undo the reservation of a request that will not be sent."""

        def undo(transaction: Transaction) -> None:
            self._ledger.put(transaction, self._entry, NOTHING)
            if self._turn:
                self._turn.withdraw(transaction)

        with self._lock:
            self._abandoned = True
            if self._sent is not None or (self._turn and self._turn.has_waited):
                self._ledger.database.transact_eventually(undo)

    def _add(self, name: str, billed: Spend, line: str | None) -> None:
        with self._lock:
            self._billed = self._billed + billed if self._billed.requests else billed
            if line:
                self._lines.add(line)
                self._unwritten.append((Entry(line, name, self._scope.tags), billed))
            else:
                self._own[name] = self._own[name] + billed if name in self._own else billed

    def _conclude(self, *fates: Fate) -> None:
        self._note(fates)
        if not self._in_loop:
            self._settle()

    def _note(self, fates: Sequence[Fate]) -> None:
        with self._lock:
            self._fates += fates
            self._has_news |= bool(fates)
            self._took = time.monotonic() - self._asked

    def _close(self, error: BaseException | None) -> None:
        if self._by_hand:
            _open.set(self._around)
        self._in_loop = False
        fate = Fate.NEVER_SENT if self._fates or self._has_yielded else Fate.UNKNOWN
        rest = fate
        if error is not None:
            fate, rest = self._fate_of(error), Fate.NEVER_SENT
        assert self._charge is not None
        if (left := self._charge.spend.requests - len(self._fates)) > 0:
            self._note([fate, *[rest] * (left - 1)])

    def _fate_of(self, error: BaseException) -> Fate:
        for outcome in (error, getattr(error, "response", None)):
            if receipt := receipts.find(outcome, self._ledger.identity):
                self._yield_to(receipt, receipt.spend)
                return Fate.NEVER_SENT  # Of what this still holds.
        self._sign(error)
        return fate_of_error(error)

    def _settle(self) -> None:
        if self._owe() or self._has_yielded:
            self._ledger.database.catch_up()

    def _owe(self) -> bool:
        """Whether there was news for the ledger."""
        with self._lock:
            if not self._has_news:
                return False
            self._has_news = False
            self._ledger.database.owe(self._settlement())
            return True

    def _settlement(self) -> Callable[[Transaction], None]:
        charge, sent, fates = self._charge, self._sent, self._fates.copy()
        assert charge is not None and sent is not None
        rows, ended = self._rows(charge), sent + self._took
        lines, self._unwritten = self._unwritten, []
        # A refused request takes its room too, as the server may count it.
        requests = max(charge.spend.requests, len(fates)) - fates.count(Fate.NEVER_SENT)
        tokens = sum(spend.total_tokens for _, spend in rows)
        if requests and charge.limit and not any(spend.requests for _, spend in rows):
            tokens = min(charge.spend.total_tokens, charge.limit.tokens)
        load = pacing.Load(tokens + self._unpaced.total_tokens, requests + self._unpaced.requests)
        if not self._by_hand and rows[-1][1].requests:
            self._receipt.entry, self._receipt.spend = rows[-1]
            if self._outer and self._billed.requests:
                self._outer._witness(self._receipt)

        def settle(transaction: Transaction) -> None:
            for row in rows:
                self._ledger.put(transaction, *row)
            for line in lines:
                self._ledger.add(transaction, *line)
            if self._turn:
                self._turn.end(transaction, load, ended)
            if Fate.RATE_LIMITED in fates:
                pacing.back_off(transaction, charge.name, sent)

        return settle

    def _rows(self, charge: Charge) -> list[tuple[Entry, Spend]]:
        """The reserved model's row, and then one for each other model that answered."""
        expected, fates = charge.spend.requests, self._fates
        unknown = fates.count(Fate.UNKNOWN) + max(0, expected - len(fates))
        # A reply that is recorded after the block has ended settles what was left unknown.
        unknown = min(unknown, max(0, expected - self._billed.requests))
        spends = {charge.name: NOTHING, **self._own}
        if unknown:
            spends[charge.name] += unsettled(charge.spend, self._billed, unknown)
        elif charge.exact and self._billed.requests == expected and not self._lines:
            # Only the whole was predicted, so any difference goes to the last row.
            rest, last = charge.spend, next(reversed(self._own), None)
            for name, spend in self._own.items():
                spends[name] = compared(spend, rest if name == last else spend, name == charge.name)
                rest = rest if name == last else less(rest, spend)
        id, tags = self._entry.id, self._entry.tags
        return [
            (Entry(id if name == charge.name else f"{id}-{name}", name, tags), spend)
            for name, spend in spends.items()
        ]


# The reservations that this thread or task has open by hand, from the outermost in.
_open: ContextVar[tuple[Reservation, ...]] = ContextVar("reservations", default=())


def open_by_hand(ledger: Ledger) -> Reservation | None:
    for hold in reversed(_open.get()):
        if hold._ledger.identity == ledger.identity:
            return hold
    return None


async def _in_thread(work: Callable[[], T]) -> T:
    """The work is done to its end even if the task is cancelled."""
    import asyncio

    return await asyncio.shield(asyncio.get_running_loop().run_in_executor(None, work))
