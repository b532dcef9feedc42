"""Admit, send, settle: the one mechanism behind every way of metering a request."""

import math
import time
from typing import NamedTuple

from ..billing.spend import NOTHING, Spend
from ..catalog import Model
from ..error import (
    UnknownModelError,
    VoyageError,
    WaitExceededError,
)
from ..wire.messages import mark_unsent
from . import budgets, pacing
from .books import BRIEF_SECONDS, Books
from .database import Transaction, UnavailableError
from .dialect import PATIENCE
from .events import Event, Listener, announce
from .fates import Fate
from .ledger import RowKey, new_id
from .pacing import Load
from .tab import Tab
from .waiting import Waiting

# However short `max_wait` is, a ledger that is well gets the time to answer.
_LEAST_SECONDS = 0.25


class Charge(NamedTuple):
    """What some requests to one model are expected to cost.

    Attributes:
        name: How the ledger lists the model, which the catalogue may lack.
        is_exact: False if `spend` is an upper bound.
        is_search: Whether it goes before bulk work.
        limit: What the model's minute allows, if the requests are paced.
        largest_part: Set for a split request, whose parts each take a turn of their own.
    """

    name: str
    model: Model | None
    spend: Spend
    is_exact: bool = False
    is_search: bool = False
    limit: Load | None = None
    largest_part: Load | None = None

    @property
    def load(self) -> Load:
        tokens = self.spend.total_tokens
        # A bound past the limit doesn't show that the request itself is.
        if self.limit and not self.is_exact:
            tokens = min(tokens, self.limit.tokens)
        return Load(tokens, self.spend.requests)


class Hold:
    """A charge's row in the ledger and its turn in the minute, from admission to settlement.

    A hold may be made within another on the same ledger, as for a part of a split request or for
    a metered call in a `reserve` block. It then takes over its share of that parent's row and turn,
    and gives the share back if it turns out free.

    Args:
        listeners, is_pacing: As for `Chain`.

    Attributes:
        tab: Where its owner notes what became of the requests.
        has_children: Whether any hold was made within it.
    """

    def __init__(
        self,
        books: Books,
        charge: Charge,
        parent: "Hold | None" = None,
        listeners: tuple[Listener, ...] = (),
        is_pacing: bool = True,
    ) -> None:
        self.books, self.charge, self._parent = books, charge, parent
        self.tab = Tab(charge.name, charge.spend, charge.is_exact)
        self.scope = books.scope()
        self.is_open, self.has_children = True, False
        self._id = new_id()
        self._listeners = (*books.listeners, *listeners)
        self._is_pacing = is_pacing and books.is_pacing
        self._turn: pacing.Turn | None = None
        self._share: Spend | None = None
        # What it can cost with no budget at a threshold, which spares most requests a second look.
        self._harmless_cost = NOTHING.cost
        # By our own steady clock, since the ledger may hear of either much later.
        self._sent_at: float | None = None
        self._ended_at: float | None = None
        if parent:
            parent.has_children = True
            self._listeners = tuple(dict.fromkeys((*self._listeners, *parent._listeners)))
            self.charge = charge._replace(limit=charge.limit or parent.charge.limit)

    async def admit(self, waiting: Waiting, max_wait: float | None) -> None:
        """Wait until the cost is held and the requests may go. If this raises, none may."""
        try:
            self._check()
            await self._wait_for_admission(waiting, max_wait)
        except BaseException as error:
            mark_unsent(error)
            self.tab.rest = Fate.NEVER_SENT
            self.close(waiting)
            if isinstance(error, VoyageError):
                announce(self._refusal(error), self._listeners)
            raise

    def close(self, waiting: Waiting) -> None:
        """Settle at what the tab says. Never raises."""
        self.is_open, self._ended_at = False, time.monotonic()
        self.books.ledger.database.owe(self._settle)
        for model, spend in self.tab.charges().items() if self._listeners else ():
            if spend.requests:
                event = Event("settled", self._key(model).id, model, self.scope.tags, spend)
                announce(event, self._listeners)
        self.books.catch_up(waiting)

    def update(self, waiting: Waiting) -> None:
        """Bring the ledger up to date with the tab. Never raises."""
        self.books.ledger.database.owe(self._settle)
        self.books.catch_up(waiting)

    def _check(self) -> None:
        charge = self.charge
        self.books.check_can_send()
        if charge.limit:
            pacing.check_fits(charge.name, charge.largest_part or charge.load, charge.limit)
            if self._is_pacing and not charge.largest_part:
                self._turn = pacing.Turn(
                    self._id, charge.name, charge.load, charge.limit, charge.is_search
                )

    async def _wait_for_admission(self, waiting: Waiting, max_wait: float | None) -> None:
        started = time.monotonic()
        deadline = started + (math.inf if max_wait is None else max_wait)
        has_waited = False
        while wait := await self._ask(waiting, deadline):
            if (left := deadline - time.monotonic()) <= 0:
                raise WaitExceededError(
                    f"The rate limits of {self.charge.name} left no room within max_wait, "
                    f"{max_wait:g} s. Send it again later, or allow a longer wait."
                )
            await waiting.sleep(min(wait, left))
            has_waited = True
        if has_waited:
            request = self._id, self.charge.name, self.scope.tags, self.charge.spend
            announce(Event("waited", *request, time.monotonic() - started), self._listeners)

    async def _ask(self, waiting: Waiting, deadline: float) -> float:
        """0 once the requests may go, or else the seconds after which to ask again."""
        database = self.books.ledger.database
        patience = PATIENCE if deadline == math.inf else deadline - time.monotonic()
        patience = max(patience, _LEAST_SECONDS)
        must_ask = self.scope.limits or self.charge.limit or database.has_stored_budgets
        if must_ask or not database.is_sick:
            patience = patience if must_ask else min(patience, BRIEF_SECONDS)
            try:
                answer = await self._answer(waiting, patience)
            except UnavailableError:
                if must_ask:
                    raise
            else:
                if isinstance(answer, VoyageError):
                    raise answer
                return answer
        # There is nothing to enforce, so the request goes now and is written later.
        self._sent_at = time.monotonic()
        self.update(waiting)
        return 0

    async def _answer(self, waiting: Waiting, patience: float) -> float | VoyageError:
        database = self.books.ledger.database
        try:
            asked = database.start(self._try_to_admit, waiting.here_for, patience)
            return await waiting.result(asked, patience)
        except TimeoutError:
            error = database.failure(f"it is locked, or gave no answer in {patience:.2g} s")
            database.fall_sick(error)
            raise error from None

    def _try_to_admit(self, transaction: Transaction) -> float | VoyageError:
        """A refusal is returned and not raised, so that the thresholds it reaches are committed."""
        is_repeat = self._sent_at is not None and self.books.ledger.has(transaction, self._key())
        if is_repeat or not self.is_open:
            return 0
        self._borrow(transaction)
        answer = self._refusal_by_budget(transaction) or 0.0
        if self._turn and not answer:
            answer = self._turn.take(transaction)
        if answer:
            # Nothing is charged while it waits, so a waiter that dies costs nothing.
            self._give_back(transaction)
        else:
            self._sent_at = transaction.began
            self._put_rows(transaction)
        return answer

    def _refusal_by_budget(self, transaction: Transaction) -> VoyageError | None:
        books, charge, parent = self.books, self.charge, self._parent
        is_part = parent is not None and parent.charge.largest_part is not None
        if is_part and self._share and self._share.cost >= charge.spend.cost:
            return None  # It was admitted with the whole, and earlier parts are paid for.
        applying = books.budgets.applying(transaction, self.scope)
        try:
            if applying and charge.spend.unpriced_requests:
                books.catalog.priced(charge.name)
        except UnknownModelError as error:
            return UnknownModelError(
                f"A request with no price can't be held to a budget, and was not sent. {error}"
            )
        if not any(budgets.is_near(each, charge.spend.cost) for each in applying):
            self._harmless_cost = charge.spend.cost
        refusal = budgets.refusal(applying, charge.spend.cost, self.scope.tags)
        if refusal and refusal.budget:
            cause = self._refusal(refusal)
            books.watch_thresholds(transaction, [refusal.budget], cause, self._listeners)
        return refusal

    def _settle(self, transaction: Transaction) -> None:
        """Write the present state, whatever was written before."""
        charged = self.write(transaction)
        if self.is_open or charged.requests or self.has_children:
            self._borrow(transaction)
        else:
            self._give_back(transaction)
        if Fate.RATE_LIMITED in self.tab.fates and self._sent_at is not None:
            pacing.back_off(transaction, self.charge.name, transaction.time_of(self._sent_at))
        if charged.cost > self._harmless_cost and not self.is_open:
            applying = self.books.budgets.applying(transaction, self.scope)
            cause = Event("settled", self._id, self.charge.name, self.scope.tags, charged)
            self.books.watch_thresholds(transaction, applying, cause, self._listeners)

    def write(self, transaction: Transaction) -> Spend:
        """Put the rows and the turn, and give all that is charged."""
        charged = self._put_rows(transaction)
        if self._turn:
            # A refused request takes its room too, as the server may count it.
            tokens = charged.total_tokens if charged.requests else self.charge.load.tokens
            ended = self._ended_at and transaction.time_of(self._ended_at)
            self._turn.resize(transaction, Load(tokens, self.tab.sent), ended)
        return charged

    def _put_rows(self, transaction: Transaction) -> Spend:
        sent = self._sent_at and transaction.time_of(self._sent_at)
        charged = NOTHING
        for model, spend in self.tab.charges().items():
            self.books.ledger.put(transaction, self._key(model), spend, sent)
            charged = charged + spend if charged.requests else spend
        return charged

    def _borrow(self, transaction: Transaction) -> None:
        if self._parent:
            self._share = self._share or self._parent.tab.lend(self.charge.spend)
            self._parent.write(transaction)

    def _give_back(self, transaction: Transaction) -> None:
        if self._parent:
            self._parent.tab.take_back(self._share or NOTHING)
            self._share = None
            self._parent.write(transaction)

    def _key(self, model: str | None = None) -> RowKey:
        """A model that answered in place of the expected one has a row of its own."""
        if model in (None, self.charge.name):
            return RowKey(self._id, self.charge.name, self.scope.tags)
        return RowKey(f"{self._id}-{model}", str(model), self.scope.tags)

    def _refusal(self, error: VoyageError) -> Event:
        request = self._id, self.charge.name, self.scope.tags, self.charge.spend
        return Event("refused", *request, error=error, budget=getattr(error, "budget", None))
