"""Know a reply that a ledger has counted, by the object itself, when it comes again."""

import weakref
from collections.abc import Hashable
from dataclasses import dataclass

from ..billing.spend import NOTHING, Spend
from .ledger import Entry


@dataclass(eq=False, slots=True)
class Receipt:
    """How one request was counted."""

    spend: Spend = NOTHING
    # Its row, unless that is shared with other requests.
    entry: Entry | None = None
    # Whether it took room in the minute.
    paced: bool = False
    # The id of the reservation that has allowed for it.
    holder: str | None = None


# By id(), as replies needn't be hashable. Nothing is kept on a reply, or keeps it alive.
_receipts: dict[int, tuple[weakref.ref[object], dict[Hashable, Receipt]]] = {}


def find(reply: object, ledger: Hashable) -> Receipt | None:
    known = _receipts.get(id(reply))
    return known[1].get(ledger) if known else None


def attach(reply: object, ledger: Hashable, receipt: Receipt) -> None:
    """Plain JSON and text take no weak reference, and so get no receipt."""
    if type(reply).__weakrefoffset__:
        key, forget = id(reply), _receipts.pop
        known = _receipts.setdefault(key, (weakref.ref(reply, lambda _: forget(key, None)), {}))
        known[1][ledger] = receipt


def pass_on(source: object, made: object) -> None:
    """`made` is another form of the reply `source`."""
    if known := _receipts.get(id(source)):
        for ledger, receipt in list(known[1].items()):
            attach(made, ledger, receipt)
