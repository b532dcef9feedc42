"""What a server has seen: its spend, and the requests that were refused or split."""

import datetime
import threading
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

from ..billing.spend import NOTHING, Spend
from ..metering.events import Event
from ..metering.report import SpendReport, summed

OVER_BUDGET = 402


@dataclass(frozen=True)
class TrafficReport(SpendReport):
    """The spend of one run or server, by model, and what else became of its requests.

    Attributes:
        refused: How many requests got each failing status, by model. 402 is the budget's.
        split: For each model, how many requests were split, and into how many parts in all.
        least_time: What the rate limits of `tier` impose, if the catalogue has them.
        blocked: How many connections to Voyage were stopped that the mock couldn't answer. Their
            requests are missing from the spend.
        is_mock: Whether the mock answered. Its unsettled spend is an upper bound.
    """

    refused: Mapping[tuple[str, int], int] = field(default_factory=dict)
    split: Mapping[str, tuple[int, int]] = field(default_factory=dict)
    tier: int = 1
    least_time: datetime.timedelta | None = None
    blocked: int = 0
    is_mock: bool = False

    @property
    def exact(self) -> bool:
        return not (self.total.unsettled_requests or self.total.unpriced_requests or self.blocked)

    @property
    def is_over_budget(self) -> bool:
        """Whether a budget stopped any request."""
        return any(status == OVER_BUDGET for _, status in self.refused)

    def to_dict(self) -> dict[str, object]:
        """As `--report` writes it."""
        return super().to_dict() | {
            "mock": self.is_mock,
            "exact": self.exact,
            "blocked": self.blocked,
            "refused": [
                {"model": model, "status": status, "requests": requests}
                for (model, status), requests in self.refused.items()
            ],
            "split": [
                {"model": model, "requests": requests, "parts": parts}
                for model, (requests, parts) in self.split.items()
            ],
        }


class Observer:
    """Adds up what happens on a server, whose ledger may hold others' spend too."""

    def __init__(self) -> None:
        self._spend: dict[tuple[str | None, ...], Spend] = {}
        self._refused: Counter[tuple[str, int]] = Counter()
        self._split: dict[str, tuple[int, int]] = {}
        self._blocked = 0
        self._lock = threading.Lock()

    def on_event(self, event: Event) -> None:
        if event.kind == "settled":
            with self._lock:
                self._spend[event.model,] = self._spend.get((event.model,), NOTHING) + event.spend

    def on_refusal(self, model: str, status: int) -> None:
        with self._lock:
            self._refused[model, status] += 1

    def on_split(self, model: str, parts: int) -> None:
        with self._lock:
            requests, so_far = self._split.get(model, (0, 0))
            self._split[model] = requests + 1, so_far + parts

    def on_block(self) -> None:
        with self._lock:
            self._blocked += 1

    def report(self) -> TrafficReport:
        with self._lock:
            refused, split = dict(sorted(self._refused.items())), dict(sorted(self._split.items()))
            spend = vars(summed(("model",), self._spend))
            return TrafficReport(**spend, refused=refused, split=split, blocked=self._blocked)
