"""A meter's settings and its open ledger, which all its holds share."""

import functools
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

from ..billing.endpoints import Endpoints
from ..billing.replies import model_label
from ..billing.spend import Spend
from ..catalog import Catalog, Model
from ..error import InvalidRequestError
from ..wire import child
from ..wire.messages import Request
from . import once, scopes
from .budgets import Budget, Budgets
from .database import Transaction, log
from .events import Event, Listener, announce
from .ledger import Ledger, RowKey
from .location import Location, digest
from .scopes import Limit, Period, Scope
from .waiting import Waiting

# How long a paid reply waits for the ledger, and a request that has nothing to be held to.
BRIEF_SECONDS = 1.0
FORKED = (
    "This meter lives in the memory of the process that this one was forked from, which won't see "
    "what is spent here. To share it, pass ledger=, as in Meter(ledger='spend.db')."
)


@dataclass(eq=False)
class Books:
    """The inside of a `Meter`, whose arguments these are. It pickles as those alone.

    Attributes:
        is_pacing: False where the mock answers, for which no one should wait.
        is_real: Whether the ledger is one that lasts, which the mock's spend must not enter.
    """

    endpoints: Endpoints
    location: Location
    budget: Decimal | None
    period: Period | None
    tier: int | None
    split: bool
    max_wait: float | None
    listeners: tuple[Listener, ...]
    # A copy in another process makes no ledger: there, a new file would be a budget of its own.
    may_create: bool = True
    _warned: set[str] = field(default_factory=set)

    def __post_init__(self) -> None:
        run = child.run_settings()
        # It has, unless PYTHONPATH was replaced. The mock's ledger must not stand alone.
        child.join()
        if run and self.location and run.ledger == digest(self.location):
            raise InvalidRequestError(
                "This program's Meter and `voyage-tok run` have the same ledger, where each "
                "request would count twice. Leave out run's --ledger."
            )
        self.is_pacing = not (run and run.mock_folder)
        self.is_real = self.is_pacing and self.location is not None
        self.ledger = Ledger(self.location, self.may_create)
        self.budgets = Budgets(self.ledger)
        self.counted = once.counted_in(self.ledger.database)

    def __reduce__(self) -> tuple[Any, ...]:
        if self.location is None:
            raise InvalidRequestError(
                "This meter lives in one process's memory, so a copy would spend unseen. "
                "To share it, pass ledger=, as in Meter(ledger='spend.db')."
            )
        settings = self.budget, self.period, self.tier, self.split, self.max_wait, self.listeners
        return Books, (self.endpoints, self.location, *settings, False)

    @property
    def catalog(self) -> Catalog:
        return self.endpoints.loader.catalog

    def scope(self) -> Scope:
        """The tags and limits of this thread or task, with the meter's own budget."""
        scope = scopes.current(self.ledger.identity)
        if self.budget is None:
            return scope
        return Scope(scope.tags, (Limit(self.budget, self.period, {}), *scope.limits))

    def check_can_send(self) -> None:
        if self.ledger.database.is_forked_copy:
            raise InvalidRequestError(FORKED)

    def is_voyage(self, request: Request) -> bool:
        """Whether a request to a billed path is Voyage's, by its host or by its model's name."""
        return request.is_plainly_voyage or bool(request.model and self.catalog.get(request.model))

    def is_ready(self, model: str) -> bool:
        """Whether a short text can be counted for this model at once, with nothing to load."""
        return self.endpoints.loader.is_ready(model, self.endpoints.size)

    def model(self, name: object) -> tuple[str, Model | None]:
        """How the ledger lists a model, and its entry in the catalogue, if it has one."""
        model = self.catalog.get(name) if isinstance(name, str) and name.strip() else None
        label = model.name if model else model_label(name)
        if model is None or model.price is None:
            self.warn_once(
                f"The catalogue has no price for the model {label}, so its tokens are recorded as "
                "unpriced. Your own catalogue file (catalog=) can give its price and rate limits."
            )
        return label, model

    def catch_up(self, waiting: Waiting) -> None:
        """Write what is owed, or leave it to the background if the ledger is slow. Never raises."""
        written = self.ledger.database.catch_up(waiting.here_for)
        if written and not written.done():
            waiting.linger(written, BRIEF_SECONDS)

    def add_lines(
        self, lines: list[tuple[str, str, Spend]], scope: Scope, transaction: Transaction
    ) -> int:
        """Write each Batch API line (id, model and spend) that is new, and give their number."""
        new = [
            Event("settled", id, model, scope.tags, spend)
            for id, model, spend in lines
            if self.ledger.add(transaction, RowKey(id, model, scope.tags), spend)
        ]
        transaction.afterwards += [
            functools.partial(announce, each, self.listeners) for each in new
        ]
        for last in new[-1:]:
            budgets = self.budgets.applying(transaction, scope)
            self.watch_thresholds(transaction, budgets, last, self.listeners)
        return len(new)

    def watch_thresholds(
        self,
        transaction: Transaction,
        budgets: list[Budget],
        cause: Event,
        listeners: tuple[Listener, ...],
    ) -> None:
        """Announce, after the transaction, each threshold that a request's event has reached."""
        for budget in budgets:
            if budget.tags.keys() <= cause.tags.keys():
                has_refused = cause.kind == "refused"
                for percent in self.budgets.newly_reached(transaction, budget, has_refused):
                    request = cause.id, cause.model, cause.tags, cause.spend
                    event = Event("threshold", *request, budget=budget, threshold=percent / 100)
                    transaction.afterwards.append(functools.partial(announce, event, listeners))

    def warn_of_tokenizers(self) -> None:
        for name, cause in list(self.endpoints.unavailable.items()):
            self.warn_once(f"Requests to {name} can be predicted only as upper bounds. {cause}")

    def warn_once(self, message: str) -> None:
        if message not in self._warned:
            self._warned.add(message)
            log.warning("%s", message)
