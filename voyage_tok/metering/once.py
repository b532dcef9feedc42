"""What lets `record` pass over a reply that was counted on its way in."""

import weakref
from contextlib import suppress


class Counted:
    """What one ledger has counted in this process.

    Attributes:
        instruments: The calls of `instrument()` that are in force for the ledger.
    """

    def __init__(self) -> None:
        self.instruments: set[object] = set()
        # By id(), as replies needn't be hashable. None is kept alive.
        self._objects: weakref.WeakValueDictionary[int, object] = weakref.WeakValueDictionary()

    def has(self, reply: object) -> bool:
        return id(reply) in self._objects

    def remember(self, reply: object) -> None:
        with suppress(TypeError):  # Plain JSON and text can't be told from their copies.
            self._objects[id(reply)] = reply


_by_database: weakref.WeakKeyDictionary[object, Counted] = weakref.WeakKeyDictionary()


def counted_in(database: object) -> Counted:
    return _by_database.setdefault(database, Counted())
