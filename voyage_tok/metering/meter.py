"""The front door of metering."""

from __future__ import annotations

import functools
import os
from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager, suppress
from decimal import Decimal
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..billing.endpoints import Endpoints
from ..billing.estimate import EXACT, Estimate, Prices, tidy
from ..billing.prediction import predict
from ..billing.replies import LINE, content_of, is_response, model_label, read_reply, request_of
from ..billing.spend import UNKNOWN, Spend, as_estimate, priced, spend_of
from ..budget import parse_budget
from ..catalog import Model, load_catalog
from ..error import InvalidRequestError, UnknownModelError
from ..files import configured_path
from ..text.loader import Loader
from ..transfer import DEFAULT_TIMEOUT
from . import pacing, receipts, scopes
from .database import Transaction, locate, log
from .ledger import Entry, Ledger, new_id
from .report import Day, SpendReport, report
from .reservation import Charge, Reservation, open_by_hand
from .scopes import Budget, Period, Scope, TagValue
from .sdk import Instrumentation
from .traffic import Fate, fate_of_status, is_billed_path, is_voyage

if TYPE_CHECKING:
    from ..batch.reconcile import Line, Reconciliation
    from .transport import Inner, Transport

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
        tokenizers, catalog: As for `Client`.
    """

    def __init__(
        self,
        budget: Dollars | None = None,
        *,
        period: Period | None = None,
        ledger: FilePath | None = None,
        tier: int | None = None,
        tokenizers: FilePath | None = None,
        catalog: FilePath | None = None,
    ) -> None:
        if period not in (None, "day", "month"):
            raise InvalidRequestError(f"period is {period!r}. Pass 'day', 'month' or None.")
        if tier is not None and (type(tier) is not int or not 0 <= tier <= 3):
            raise InvalidRequestError(
                f"tier is {tier!r}. Pass 1, 2, 3, or 0 for no payment method."
            )
        self.budget = None if budget is None else parse_budget(budget)
        self.period = period
        self.tier = tier
        self._catalog = load_catalog(catalog)
        folder = configured_path(tokenizers, "tokenizers")
        self._endpoints = Endpoints(Loader(self._catalog, folder, DEFAULT_TIMEOUT, 0))
        self._location = locate(ledger)
        self._open()

    def instrument(self) -> Instrumentation:
        """Meter every call of the official SDK in this process, from now on.

        As a context manager, it is undone on exit.
        """
        return Instrumentation(self._ledger.identity, self._reserve_body)

    def transport(self, inner: Inner | None = None) -> Transport:
        """A transport for `httpx.Client` or `httpx.AsyncClient` that meters calls to Voyage.

        Requests go out through `inner`, or else as from a client with default settings.
        """
        from .transport import Transport

        def reserve(host: str, body: Mapping[str, Any]) -> Reservation | None:
            ours = is_voyage(self._catalog, host, body.get("model"))
            return self._reserve_body(body) if ours else None

        return Transport(reserve, inner)

    def scope(
        self, *, budget: Dollars | None = None, **tags: TagValue
    ) -> AbstractContextManager[None]:
        """Tag this thread's or task's spend. `budget` limits all spend that has these tags."""
        checked = scopes.checked_tags(tags)
        if budget is not None and not tags:
            raise InvalidRequestError(
                "A scope's budget is for its tags, and it has none. Add one, such as job='nightly'."
            )
        limit = None if budget is None else Budget(parse_budget(budget), self.period, checked)
        return scopes.entered(self._ledger.identity, checked, limit)

    def reserve(self, estimate: Estimate) -> Reservation:
        """Hold `estimate` while you send it with any client, in `with` or `async with`."""
        _check_estimate("reserve", estimate)
        if len(names := [traffic.model for traffic in estimate._traffic]) != 1:
            raise InvalidRequestError(
                f"reserve takes the estimate of one model's inputs, and this has {len(names)} "
                "models. Reserve each batch.estimate."
            )
        model = self._catalog.priced(names[0])
        # At the prices that will settle it, which the client's catalogue may not share.
        discounted = priced(model, estimate._tally, batch_api=True)
        is_discounted = not discounted.unpriced_requests and discounted.cost == estimate.cost
        held = Prices(model, is_discounted).estimate(estimate._tally, estimate.requests)
        charge = Charge(model.name, model, spend_of(held), estimate.exact, self._limit(model))
        return Reservation(
            self._ledger, self._catalog, self._scope_to_send(), lambda: charge, by_hand=True
        )

    def record(self, reply: object, model: str | None = None) -> None:
        """Add a reply that had no reservation. Failed requests aren't billed, and add nothing.

        `reply` is a result of the official SDK (which needs `model`), litellm or OpenAI's SDK, a
        reply's JSON, a Batch API output line, or a response of httpx or requests, so this method
        can be a response event hook. A result or response that the ledger has counted adds nothing.
        """
        if receipts.find(reply, self._ledger.identity):
            return
        found = (
            self._from_response(reply, model) if is_response(reply) else self._read(reply, model)
        )
        if found is None:
            return
        if self._ledger.database.is_forked_copy:
            self._warn_once(_FORKED)
        id, name, spend = found
        entry = Entry(id, name, self._scope().tags)
        self._ledger.database.owe(lambda transaction: self._ledger.add(transaction, entry, spend))
        if not id.startswith(LINE):
            receipts.attach(reply, self._ledger.identity, receipt := receipts.Receipt(spend, entry))
            if hold := open_by_hand(self._ledger):
                hold._witness(receipt)
                if is_response(reply):  # As a hook, on the block's own request.
                    hold._hand_over(receipt, name, spend)
        self._ledger.database.catch_up()

    def check(self, estimate: Estimate) -> None:
        """Raise BudgetExceededError if `estimate` would pass a budget. It reserves nothing."""
        _check_estimate("check", estimate)
        if budgets := self._scope().budgets:
            self._ledger.database.transact(
                lambda transaction: self._ledger.check(transaction, budgets, estimate.cost)
            )

    def report(
        self, by: str | Iterable[str] = "model", *, start: Day = None, end: Day = None
    ) -> SpendReport:
        """The ledger's spend, as from `read_ledger`."""
        return report(self._ledger, by, start, end)

    def reconcile(
        self, folder: FilePath, outputs: FilePath | Iterable[FilePath], *, retry: bool = True
    ) -> Reconciliation:
        """Hold the Batch API's output and error files against the folder that `batch` wrote.

        The spend is recorded. With `retry`, what is missing or failed is written to new input
        files in the folder.
        """
        from ..batch.reconcile import reconcile

        paths = [outputs] if isinstance(outputs, str | os.PathLike) else outputs
        result = reconcile(self._endpoints, Path(folder), paths, self._record_lines, retry)
        self._warn_of_tokenizers()
        return result

    @property
    def remaining(self) -> Decimal | None:
        """What is left of the tightest budget that applies here and now, or None with none."""

        def least(transaction: Transaction) -> Decimal:
            spent = functools.partial(self._ledger.spent, transaction)
            return min(EXACT.subtract(budget.amount, spent(budget)) for budget in budgets)

        budgets = self._scope().budgets
        return tidy(max(Decimal(0), self._ledger.database.transact(least))) if budgets else None

    @property
    def by_model(self) -> dict[str, Estimate]:
        """Each model's `usage`, `cost` and `requests` so far."""
        return {
            str(name): as_estimate(self._catalog.get(str(name)), spend)
            for (name,), spend in self.report().groups.items()
        }

    @property
    def usage(self) -> dict[str, int]:
        return as_estimate(None, self.report(()).total).usage

    @property
    def cost(self) -> Decimal:
        """US dollars at list price, unrounded: all periods, and what is unsettled too."""
        return self.report(()).total.cost

    def __repr__(self) -> str:
        if self._location is not None:
            return f"Meter(ledger={self._ledger.database.dialect.name!r}, budget={self.budget})"
        total = self.report(()).total
        unpriced = f", unpriced_tokens={total.unpriced_tokens}" * bool(total.unpriced_requests)
        return f"Meter(cost={total.cost:f}{unpriced}, budget={self.budget})"

    def __getstate__(self) -> dict[str, Any]:
        if self._location is None:
            raise InvalidRequestError(
                "This meter lives in one process's memory, so a copy would spend unseen. "
                "To share it, pass ledger=, as in Meter(ledger='spend.db')."
            )
        local = ("_ledger", "_warned")
        return {name: value for name, value in vars(self).items() if name not in local}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        # On another machine, a new file at the same path would be a budget of its own.
        self._open(create=False)

    def _open(self, create: bool = True) -> None:
        self._ledger = Ledger(self._location, create)
        self._warned: set[str] = set()

    def _scope(self) -> Scope:
        scope = scopes.current(self._ledger.identity)
        if self.budget is None:
            return scope
        own = Budget(parse_budget(self.budget), self.period, {})
        return Scope(scope.tags, (own, *scope.budgets))

    def _scope_to_send(self) -> Scope:
        if self._ledger.database.is_forked_copy:
            raise InvalidRequestError(_FORKED)
        return self._scope()

    def _limit(self, model: Model | None) -> pacing.Load | None:
        return None if self.tier is None else pacing.limits(model, self.tier)

    def _reserve_body(self, body: Mapping[str, Any]) -> Reservation:
        scope = self._scope_to_send()
        charge = functools.partial(self._charge, body, bool(scope.budgets))
        return Reservation(self._ledger, self._catalog, scope, charge, by_hand=False)

    def _charge(self, body: Mapping[str, Any], has_budget: bool) -> Charge:
        asked = body.get("model")
        if has_budget:
            try:
                self._catalog.priced(str(asked))
            except UnknownModelError as error:
                raise UnknownModelError(
                    f"A request with no price can't be held to a budget, and was not sent. {error}"
                ) from error
        name, model = self._model(asked)
        # A model that the catalogue lacks has no rules either, so nothing is known of its tokens.
        spend, exact = UNKNOWN, False
        if model:
            tally, exact = predict(self._endpoints, model, body)
            spend = priced(model, tally)
            self._warn_of_tokenizers()
        return Charge(name, model, spend, exact, self._limit(model))

    def _model(self, name: object) -> tuple[str, Model | None]:
        model = self._catalog.get(name) if isinstance(name, str) and name.strip() else None
        label = model.name if model else model_label(name)
        if model is None or model.price is None:
            self._warn_once(
                f"The catalogue has no price for the model {label}, so its tokens are recorded as "
                "unpriced. Your own catalogue file (catalog=) can give its price and rate limits."
            )
        return label, model

    def _read(self, reply: object, given: str | None) -> Line | None:
        """For a reply that the caller holds, and can pass again with its faults mended."""
        read = read_reply(reply)
        if read is None:
            return None
        name = given or read.model
        if name is None:
            raise InvalidRequestError("The reply doesn't name its model. Pass model=.")
        model = self._catalog.priced(name)
        spend = spend_of(Prices(model, bool(read.line)).estimate(read.tally(model), requests=1))
        return read.line or new_id(), model.name, spend

    def _from_response(self, response: Any, given: str | None) -> Line | None:
        """In an event hook, an exception would take a paid reply from its caller."""
        if fate_of_status(response.status_code) is not Fate.ANSWERED:
            return None
        if (request := request_of(response)) is None:
            return self._read(response, given)
        url, asked = request
        if not is_billed_path(url.path):
            return None
        content, read = content_of(response), None
        with suppress(InvalidRequestError):
            read = read_reply(content)
        names = [name for name in (given, read and read.model, asked) if name]
        ours = [name for name in names if is_voyage(self._catalog, "", name)]
        if not (ours or given or is_voyage(self._catalog, url.hostname or "", None)):
            return None
        name, model = self._model(given or next(iter(ours + names), None))
        with suppress(InvalidRequestError):
            if read:
                return new_id(), name, priced(model, read.tally(model))
        log.warning("A reply of %s has no usage that can be read. It is listed as unsettled.", name)
        return new_id(), name, UNKNOWN

    def _record_lines(self, lines: list[Line]) -> int:
        def add(some: list[tuple[str, str, Spend]], transaction: Transaction) -> int:
            entries = [(Entry(id, name, tags), spend) for id, name, spend in some]
            return sum(self._ledger.add(transaction, *entry) for entry in entries)

        tags = self._scope().tags
        return sum(
            self._ledger.database.transact(functools.partial(add, lines[at : at + _LINES_AT_ONCE]))
            for at in range(0, len(lines), _LINES_AT_ONCE)
        )

    def _warn_of_tokenizers(self) -> None:
        for name, cause in list(self._endpoints.unavailable.items()):
            self._warn_once(f"Requests to {name} can be predicted only as upper bounds. {cause}")

    def _warn_once(self, message: str) -> None:
        if message not in self._warned:
            self._warned.add(message)
            log.warning("%s", message)


_FORKED = (
    "This meter lives in the memory of the process that this one was forked from, which won't see "
    "what is spent here. To share it, pass ledger=, as in Meter(ledger='spend.db')."
)


def _check_estimate(method: str, estimate: object) -> None:
    if not isinstance(estimate, Estimate):
        kind = type(estimate).__name__
        raise InvalidRequestError(
            f"{method} takes an Estimate, such as batch.estimate, not {kind}."
        )
