"""What a meter tells its listeners and the log."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Literal

from ..billing.spend import Spend
from ..display import dollars
from .budgets import Budget
from .database import log
from .scopes import Tags


@dataclass(frozen=True)
class Event:
    """Something that happened to a request, for `Meter(on_event=)`.

    Attributes:
        kind: "settled" when a request is charged, "refused" when the meter sends none, "waited"
            after a wait for the rate limits, and "threshold" at 80% and 100% of a budget.
        id: The request's id in the ledger.
        spend: What it was charged if settled, and otherwise what it was expected to cost.
        seconds: How long it waited.
        error: Why it was refused.
        budget: The budget that refused it, or that reached a threshold.
        threshold: 0.8 or 1.0.
    """

    kind: Literal["settled", "refused", "waited", "threshold"]
    id: str
    model: str
    tags: Tags
    spend: Spend
    seconds: float = 0.0
    error: Exception | None = None
    budget: Budget | None = None
    threshold: float | None = None


Listener = Callable[[Event], object]


def announce(event: Event, listeners: Iterable[Listener]) -> None:
    """Log an event that calls for it, and tell each listener. Their errors go no further."""
    if event.kind == "refused":
        log.warning(
            "A request to %s was not sent. %s", event.model, event.error, extra={"kind": event.kind}
        )
    elif event.kind == "threshold" and event.budget:
        share, spent = f"{event.threshold:.0%}", dollars(event.budget.spent)
        log.warning("Spend has reached %s of %s, at %s.", share, event.budget, spent)
    for listener in listeners:
        try:
            listener(event)
        except Exception:
            log.exception("on_event failed for a %s event.", event.kind)
