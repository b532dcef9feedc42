"""What lets `record` pass over a reply that was counted on its way in."""

import threading
import weakref
from contextlib import suppress


class Counted:
    """What one ledger has counted in this process."""

    def __init__(self) -> None:
        # By id(), as replies needn't be hashable. None is kept alive.
        self._objects: weakref.WeakValueDictionary[int, object] = weakref.WeakValueDictionary()
        self._instruments = 0
        self._unrecorded_tokens = 0
        self._lock = threading.Lock()

    @property
    def is_instrumented(self) -> bool:
        return self._instruments > 0

    def has(self, reply: object) -> bool:
        return id(reply) in self._objects

    def remember(self, reply: object) -> None:
        with suppress(TypeError):  # Plain JSON and text can't be told from their copies.
            self._objects[id(reply)] = reply

    def instrument(self, change: int) -> None:
        """Note that `instrument()` was called (1) or undone (-1)."""
        with self._lock:
            self._instruments += change
            if not self._instruments:
                self._unrecorded_tokens = 0

    def metered(self, tokens: int) -> None:
        """Note a reply on the wire, from which a client may now make a result."""
        with self._lock:
            if self._instruments:
                self._unrecorded_tokens += tokens

    def accounts_for(self, tokens: int) -> bool:
        """Whether a client's result of this many tokens is taken to have come over the wire here.

        Past all that `instrument()` has metered it can't have: another process made it, say.
        """
        with self._lock:
            if not self._instruments or tokens > self._unrecorded_tokens:
                return False
            self._unrecorded_tokens -= tokens
            return True


_by_database: weakref.WeakKeyDictionary[object, Counted] = weakref.WeakKeyDictionary()


def counted_in(database: object) -> Counted:
    return _by_database.setdefault(database, Counted())
