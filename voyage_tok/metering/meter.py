"""The front door of metering."""

from __future__ import annotations

import calendar
import datetime
import functools
import inspect
import os
from collections.abc import Iterable, Mapping
from decimal import Decimal
from pathlib import Path
from typing import TYPE_CHECKING

from ..billing.endpoints import Endpoints
from ..billing.estimate import EXACT, Estimate, Prices, tidy
from ..billing.replies import is_response
from ..billing.spend import Spend, as_estimate, priced, spend_of
from ..budget import parse_budget
from ..catalog import load_catalog
from ..error import InvalidRequestError
from ..files import configured_path
from ..text.loader import Loader
from ..text.sizes import SERVICE
from ..transfer import DEFAULT_TIMEOUT
from . import budgets, pacing, reservation, scopes, upkeep
from .books import Books
from .budgets import Budget
from .chain import Chain
from .events import Listener
from .hold import Charge, Hold
from .instrumentation import Instrumentation
from .location import locate
from .report import Day, SpendReport, checked_day, report
from .reservation import Reservation
from .scopes import Limit, Period, ScopeBlock, TagValue
from .upkeep import UnsettledRequest

if TYPE_CHECKING:
    from ..batch.reconcile import Reconciliation
    from .transport import Transport

FilePath = str | os.PathLike[str]
Dollars = Decimal | float | str
# Lines of one transaction, so that live requests don't wait long behind a large job.
_LINES_AT_ONCE = 200


class Meter:
    """Holds requests to budgets and rate limits, and records what they cost.

    It is safe to share between threads and tasks, and with a ledger between processes.

    Args:
        budget: US dollars that the spend in the ledger must not pass.
        period: "day" or "month" (UTC), after which budgets start again. By default never.
        ledger: A SQLite file, or a postgresql:// URL. By default the meter lives in memory.
        tier: Pace requests to this tier's rate limits: 1, 2, 3, or 0 for no payment method.
        split: Send a request that passes a cap as several legal ones, and give one reply.
        max_wait: The most seconds to wait for a turn or for the ledger. Then it raises, unsent.
        on_event: A function that gets each `Event`.
        tokenizers, catalog: As for `Client`.
    """

    def __init__(
        self,
        budget: Dollars | None = None,
        *,
        period: Period | None = None,
        ledger: FilePath | None = None,
        tier: int | None = None,
        split: bool = True,
        max_wait: float | None = None,
        on_event: Listener | None = None,
        tokenizers: FilePath | None = None,
        catalog: FilePath | None = None,
    ) -> None:
        if max_wait is not None and not (isinstance(max_wait, int | float) and max_wait >= 0):
            raise InvalidRequestError(f"max_wait is {max_wait!r}. Pass seconds, 0 or more.")
        if on_event and (not callable(on_event) or inspect.iscoroutinefunction(on_event)):
            raise InvalidRequestError("on_event must be a plain function, which takes an Event.")
        self._chain = Chain(
            Books(
                endpoints_for_requests(tokenizers, catalog),
                locate(ledger),
                None if budget is None else parse_budget(budget),
                scopes.checked_period(period),
                pacing.checked_tier(tier),
                split,
                max_wait,
                (on_event,) if on_event else (),
            )
        )

    def instrument(self) -> Instrumentation:
        """Meter Voyage's requests from requests, aiohttp, httpx and httpx2 in this process.

        That covers the official SDK, litellm, OpenAI's SDK and all that is built on them. As a
        context manager, it is undone on exit.
        """
        return Instrumentation(self._chain)

    def transport(self, inner: object = None) -> Transport:
        """A transport for a `Client` or `AsyncClient` of httpx or httpx2 that meters its calls.

        Requests go out through `inner`, or else as from a client with default settings.
        """
        from .transport import Transport

        return Transport(self._chain, inner)

    def scope(self, *, budget: Dollars | None = None, **tags: TagValue) -> ScopeBlock:
        """Tag the spend of a block or a function. `budget` limits all spend that has these tags."""
        checked = scopes.checked_tags(tags)
        if budget is not None and not tags:
            raise InvalidRequestError(
                "A scope's budget is for its tags, and it has none. Add one, such as job='nightly'."
            )
        limit = None if budget is None else Limit(parse_budget(budget), self.period, checked)
        return ScopeBlock(self._books.ledger.identity, checked, limit)

    def set_budget(
        self, dollars: Dollars | None, /, *, period: Period | None = None, **tags: TagValue
    ) -> None:
        """Store a budget in the ledger, for every meter on it. None removes the budget.

        It is for the spend with these tags. A value of "*" makes it one for each value of that tag.
        """
        amount = None if dollars is None else parse_budget(dollars)
        checked = scopes.checked_period(period), scopes.checked_tags(tags)
        scopes.check_size(checked[1], self._books.ledger.identity)
        if not self._books.budgets.store(amount, *checked) and amount is None:
            raise InvalidRequestError(
                f"The ledger has no budget with the period {period!r} and the tags {checked[1]}, "
                "so none was removed. List its budgets to see theirs."
            )

    def reserve(self, estimate: Estimate) -> Reservation:
        """Hold `estimate` while you send it with any client, in `with` or `async with`."""
        _check_estimate("reserve", estimate)
        if len(names := [traffic.model for traffic in estimate._traffic]) != 1:
            raise InvalidRequestError(
                f"reserve takes the estimate of one model's inputs, and this has {len(names)} "
                "models. Reserve each batch.estimate."
            )
        model = self._books.catalog.priced(names[0])
        # At the prices that will settle it, which the client's catalogue may not share.
        discounted = priced(model, estimate._tally, batch_api=True)
        is_discounted = not discounted.unpriced_requests and discounted.cost == estimate.cost
        held = spend_of(Prices(model, is_discounted).estimate(estimate._tally, estimate.requests))
        self._books.check_can_send()
        is_search = estimate._is_query or model.kind == "rerank"
        limit = pacing.limits(model, self.tier)
        charge = Charge(model.name, model, held, estimate.exact, is_search, limit)
        return Reservation(Hold(self._books, charge))

    def record(self, reply: object, model: str | None = None, **hook_options: object) -> None:
        """Add a reply that had no reservation. Failed requests aren't billed, and add nothing.

        `reply` is a result of the official SDK (which needs `model`), litellm or OpenAI's SDK, a
        reply's JSON, a Batch API output line, or a response of httpx or requests. So this method
        can be a response hook of either, and passes over the options that requests gives a hook.
        """
        if hook_options and not is_response(reply):
            raise TypeError(f"record() takes no keyword {next(iter(hook_options))!r}.")
        reservation.record(self._books, reply, model)

    def check(self, estimate: Estimate) -> None:
        """Raise BudgetExceededError if `estimate` would pass a budget. It reserves nothing."""
        _check_estimate("check", estimate)
        if refusal := budgets.refusal(self._budgets(), estimate.cost, self._books.scope().tags):
            raise refusal

    def report(
        self,
        by: str | Iterable[str] = "model",
        *,
        start: Day = None,
        end: Day = None,
        tags: Mapping[str, TagValue] | None = None,
    ) -> SpendReport:
        """The ledger's spend and its stored budgets, as from `read_ledger`."""
        return report(self._books.ledger, by, start, end, tags)

    def unsettled(self) -> list[UnsettledRequest]:
        """The requests that are in flight or of unknown fate, oldest first."""
        return upkeep.unsettled(self._books.ledger)

    def release(self, ids: str | Iterable[str]) -> None:
        """Free the cost of unsettled requests that Voyage did not bill."""
        upkeep.settle(self._books.ledger, ids, was_billed=False)

    def confirm(self, ids: str | Iterable[str]) -> None:
        """Settle, at their predictions, unsettled requests that Voyage billed."""
        upkeep.settle(self._books.ledger, ids, was_billed=True)

    def prune(self, before: datetime.date | str) -> int:
        """Delete the rows of settled requests before a day, and give their number. Totals stay."""
        return self._books.ledger.prune(calendar.timegm(checked_day(before).timetuple()))

    def reconcile(
        self, folder: FilePath, outputs: FilePath | Iterable[FilePath], *, retry: bool = True
    ) -> Reconciliation:
        """Hold the Batch API's output and error files against the folder that `batch` wrote.

        The spend is recorded. With `retry`, what is missing or failed is written to new input
        files in the folder.
        """
        from ..batch.reconcile import reconcile

        paths = [outputs] if isinstance(outputs, str | os.PathLike) else outputs
        result = reconcile(self._books.endpoints, Path(folder), paths, self._record_lines, retry)
        self._books.warn_of_tokenizers()
        return result

    @property
    def budget(self) -> Decimal | None:
        return self._books.budget

    @budget.setter
    def budget(self, budget: Dollars | None) -> None:
        self._books.budget = None if budget is None else parse_budget(budget)

    @property
    def period(self) -> Period | None:
        return self._books.period

    @property
    def tier(self) -> int | None:
        return self._books.tier

    @property
    def remaining(self) -> Decimal | None:
        """What is left of the tightest budget that applies here and now, or None with none."""
        left = [EXACT.subtract(budget.limit, budget.spent) for budget in self._budgets()]
        return tidy(max(Decimal(0), min(left))) if left else None

    @property
    def by_model(self) -> dict[str, Estimate]:
        """Each model's `usage`, `cost` and `requests` so far."""
        return {
            str(name): as_estimate(self._books.catalog.get(str(name)), spend)
            for (name,), spend in sorted(self._books.ledger.sums(["model"]).items())
        }

    @property
    def usage(self) -> dict[str, int]:
        return as_estimate(None, self._total()).usage

    @property
    def cost(self) -> Decimal:
        """US dollars at list price, unrounded: all periods, and what is unsettled too."""
        return self._total().cost

    def __repr__(self) -> str:
        if self._books.location is not None:
            name = self._books.ledger.database.dialect.name
            return f"Meter(ledger={name!r}, budget={self.budget})"
        total = self._total()
        unpriced = f", unpriced_tokens={total.unpriced_tokens}" if total.unpriced_requests else ""
        return f"Meter(cost={total.cost:f}{unpriced}, budget={self.budget})"

    @property
    def _books(self) -> Books:
        return self._chain.books

    def _total(self) -> Spend:
        return self._books.ledger.sums([]).get((), Spend())

    def _budgets(self) -> list[Budget]:
        books = self._books
        applying = functools.partial(books.budgets.applying, scope=books.scope())
        return books.ledger.database.transact(applying, books.max_wait or None)

    def _record_lines(self, lines: list[tuple[str, str, Spend]]) -> int:
        books, scope = self._books, self._books.scope()
        slices = (lines[at : at + _LINES_AT_ONCE] for at in range(0, len(lines), _LINES_AT_ONCE))
        return sum(
            books.ledger.database.transact(functools.partial(books.add_lines, some, scope))
            for some in slices
        )


def endpoints_for_requests(tokenizers: FilePath | None, catalog: FilePath | None) -> Endpoints:
    """The billing rules, on tokenizers that never keep a request waiting while they load."""
    folder = configured_path(tokenizers, "tokenizers")
    return Endpoints(Loader(load_catalog(catalog), folder, DEFAULT_TIMEOUT, 0), size=SERVICE)


def _check_estimate(method: str, estimate: object) -> None:
    if not isinstance(estimate, Estimate):
        kind = type(estimate).__name__
        raise InvalidRequestError(
            f"{method} takes an Estimate, such as batch.estimate, not {kind}."
        )
