"""The arithmetic of a hold: what was expected, what has happened, and what that is charged."""

import threading
from dataclasses import replace

from ..billing.spend import NOTHING, Spend, compared, less, unsettled
from .fates import Fate


class Tab:
    """What has become of the requests that one hold was made for. Threads may share it.

    Attributes:
        expected: The prediction, less the shares that other holds have taken over.
        fates: What became of each request that has ended.
        rest: The fate of all the other expected requests. They are charged while it is unknown.
    """

    def __init__(self, model: str, expected: Spend, is_exact: bool) -> None:
        self.expected = expected
        self.fates: list[Fate] = []
        self.rest = Fate.UNKNOWN
        self._model, self._is_exact = model, is_exact
        self._billed = NOTHING
        # The part of that which goes in this hold's own rows, for each model that answered.
        self._own: dict[str, Spend] = {}
        self._lock = threading.Lock()

    @property
    def outstanding(self) -> int:
        """How many of the expected requests have no fate of their own."""
        return max(0, self.expected.requests - len(self.fates))

    @property
    def sent(self) -> int:
        """How many requests were or may be sent, refused ones included."""
        rest = self.outstanding if self.rest is Fate.UNKNOWN else 0
        return len(self.fates) - self.fates.count(Fate.NEVER_SENT) + rest

    def add_reply(self, model: str, billed: Spend, has_own_row: bool = False) -> None:
        """Note a paid reply. A Batch API line has a row of its own, by which it is known again."""
        with self._lock:
            self.fates.append(Fate.ANSWERED)
            self._billed = self._billed + billed if self._billed.requests else billed
            if has_own_row:
                self._is_exact = False
            else:
                self._own[model] = self._own[model] + billed if model in self._own else billed

    def lend(self, wanted: Spend) -> Spend:
        """Give up as much of `wanted` as is still held, to a hold that will count it instead."""
        with self._lock:
            free = replace(less(self.expected, self._billed), requests=self.outstanding)
            share = less(free, less(free, wanted))
            self.expected = less(self.expected, share)
            return share

    def take_back(self, share: Spend) -> None:
        with self._lock:
            self.expected += share

    def charges(self) -> dict[str, Spend]:
        """What to charge the expected model, and each other one that answered."""
        with self._lock:
            charges = {self._model: NOTHING, **self._own}
            if unknown := self._unknown():
                held = unsettled(self.expected, self._billed, unknown)
                charges[self._model] = charges[self._model] + held if self._own else held
            elif self._is_exact and self._billed.requests == self.expected.requests:
                charges |= self._compared()
            return charges

    def _unknown(self) -> int:
        unknown = self.fates.count(Fate.UNKNOWN)
        if self.rest is Fate.UNKNOWN:
            unknown += self.outstanding
        # A reply that is recorded after the block has ended settles what was left unknown.
        return min(unknown, max(0, self.expected.requests - self._billed.requests))

    def _compared(self) -> dict[str, Spend]:
        """Only the whole was predicted, so any difference goes to the model that answered last."""
        charges, rest = {}, self.expected
        for number, (model, billed) in enumerate(self._own.items(), 1):
            is_last = number == len(self._own)
            charges[model] = compared(billed, rest if is_last else billed, model == self._model)
            rest = rest if is_last else less(rest, billed)
        return charges
