"""A cache with a bound on its size."""

from typing import TypeVar

K = TypeVar("K")
V = TypeVar("V")


class Memo(dict[K, V]):
    """Starts afresh when it is full.

    Reading is then a plain dict look-up, and threads need no lock: a race only loses entries.
    """

    def __init__(self, capacity: int) -> None:
        self._capacity = self._room = capacity

    def keep(self, key: K, value: V, weight: int = 1) -> V:
        if weight <= self._capacity:
            if weight > self._room:
                self.clear()
                self._room = self._capacity
            self._room -= weight
            self[key] = value
        return value
