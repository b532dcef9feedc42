"""An operator's work on a ledger: requests of unknown fate, and old rows."""

import datetime
from collections.abc import Iterable
from dataclasses import dataclass, replace
from decimal import Decimal

from ..billing.spend import NOTHING, Spend
from ..error import InvalidRequestError
from .database import Transaction
from .ledger import Ledger
from .scopes import Tags


@dataclass(frozen=True)
class UnsettledRequest:
    """A request that is in flight or of unknown fate, and is charged at its prediction."""

    id: str
    sent: datetime.datetime
    model: str
    tags: Tags
    spend: Spend

    def to_dict(self) -> dict[str, object]:
        """The fields as JSON values, with money as decimal strings."""
        return {
            "id": self.id,
            "sent": self.sent.isoformat(timespec="seconds"),
            "model": self.model,
            "tags": dict(self.tags),
            "spend": self.spend.to_dict(),
        }


def unsettled(ledger: Ledger) -> list[UnsettledRequest]:
    return [
        UnsettledRequest(key.id, datetime.datetime.fromtimestamp(at, datetime.UTC), *key[1:], spend)
        for key, at, spend in ledger.database.read(ledger.unsettled)
    ]


def settle(ledger: Ledger, ids: str | Iterable[str], was_billed: bool) -> None:
    """Settle these requests at their predictions, or free them. If one is not there, none is."""
    wanted = [ids] if isinstance(ids, str) else list(dict.fromkeys(ids))

    def write(transaction: Transaction) -> None:
        for id in wanted:
            found = ledger.unsettled(transaction.connection, str(id))
            if not found:
                raise InvalidRequestError(
                    f"No unsettled request has the id {id!r:.80}, so nothing was changed. It may "
                    "have been settled since: list them again."
                )
            ((key, _, spend),) = found
            ledger.put(transaction, key, _confirmed(spend) if was_billed else NOTHING)

    ledger.database.transact(write)


def _confirmed(spend: Spend) -> Spend:
    return replace(spend, unsettled_cost=Decimal(0), unsettled_requests=0)
