"""The time and memory that a chat template may spend on one conversation."""

from collections.abc import ItemsView, Iterable, Iterator, KeysView, ValuesView
from contextvars import ContextVar
from sys import getrefcount, getsizeof
from time import monotonic, thread_time
from types import MappingProxyType, MethodType, NoneType
from typing import Any, NamedTuple, TypeVar

from ..error import InvalidRequestError

T = TypeVar("T")

# Each limit grows with the request, since some published templates are quadratic in it.
_SECONDS, _SECONDS_PER_VALUE, _SECONDS_PER_BYTE, _MAX_SECONDS = 1, 0.005, 1e-6, 60
_BYTES, _BYTES_PER_BYTE = 32_000_000, 32
_MAX_DEPTH = 200
_MAX_DIGITS = 4_300
# What Python's string methods get through in a second, at best.
_STEPS_PER_SECOND = 1e9
# A shorter string is counted only as a part of what holds it.
_SHORT = 200
_ENTRY_BYTES = 200
_SCALARS = frozenset({int, float, bool, NoneType})


class LimitError(InvalidRequestError):
    """Not a ValueError, so that nothing takes it for a template's own failure and tries again."""

    def __str__(self) -> str:
        return (
            f"The chat template goes past its limit of {self.args[0]}. Mend it, or pass another "
            "as chat_template=."
        )


class _Entry(NamedTuple):
    value: object
    own_bytes: int
    # A part that the value holds twice is stored once, but printed twice.
    printed_bytes: int
    depth: int


class RenderBudget:
    """Enter it for each render. The time is for all of them, and the memory for each."""

    def __init__(self, request: object) -> None:
        self._request, self._has_grown = request, False
        self._seconds: float = _SECONDS
        self._bytes = _BYTES
        self._spent, self._has_overrun = 0.0, False
        self._entries: dict[int, _Entry] = {}

    def __enter__(self) -> None:
        self._used = 0
        self._started = thread_time()
        self._next_look = monotonic() + self._seconds - self._spent
        self._token = current.set(self)

    def __exit__(self, *error: object) -> None:
        current.reset(self._token)
        self._spent += thread_time() - self._started
        self._entries.clear()

    def tick(self) -> None:
        # The wall clock is quicker to read, but a busy machine must not fail a template.
        if monotonic() > self._next_look:
            self.need_steps(0)

    def need_steps(self, steps: float) -> None:
        """Before work that can't be interrupted."""
        spent = self._spent + thread_time() - self._started
        if spent > self._seconds and not self._has_overrun:
            # One long pause may be a large program collecting its garbage.
            self._has_overrun = True
            self._spent -= spent - 0.9 * self._seconds
            spent = 0.9 * self._seconds
        while spent + steps / _STEPS_PER_SECOND > self._seconds:
            if not self._grow():
                raise LimitError(f"{self._seconds:.1f} s of processor time")
        self._next_look = monotonic() + self._seconds - spent

    def need(self, size: float) -> None:
        """Before making a value of that many bytes."""
        while size > self._bytes:
            if not self._grow():
                raise LimitError(f"{self._bytes // 1_000_000:,} MB of memory")

    def need_bits(self, bits: float) -> None:
        if bits > _MAX_DIGITS * 10 // 3:
            raise LimitError(f"{_MAX_DIGITS:,} digits in a number")

    def use(self, size: int) -> None:
        self._used += size
        if self._used > self._bytes:
            self._release()
            self.need(self._used)

    def made(self, value: T, sources: Iterable[object] = ()) -> T:
        """Counts a value for as long as the template holds it. An iterator holds its `sources`."""
        self.size(value, sources)
        return value

    def made_from(self, value: T, *parts: tuple[object, int]) -> T:
        """Counts a list or tuple of repeated `parts`, without a pass over its items."""
        entries = [(self._entry(part, ()), max(times, 0)) for part, times in parts]
        if id(value) not in self._entries:
            own = sum(entry.own_bytes * times for entry, times in entries)
            printed = sum(entry.printed_bytes * times for entry, times in entries)
            self._record(value, own, printed, max(entry.depth for entry, _ in entries))
        return value

    def size(self, value: Any, sources: Iterable[object] = ()) -> int:
        """About the bytes of a value when it is printed."""
        kind = type(value)
        if kind is str and len(value) < _SHORT:
            return len(value)
        if kind is int:
            self.need_bits(value.bit_length())
        return getsizeof(value) if kind in _SCALARS else self._entry(value, sources).printed_bytes

    def metered(self, items: Iterable[T], bytes_each: int = 0) -> Iterator[T]:
        """Interrupts a function that would otherwise go through all the items in one step."""
        total = 0
        for item in items:
            self.tick()
            total += self.size(item) + bytes_each + 8
            self.need(total)
            yield item

    def _entry(self, value: object, sources: Iterable[object]) -> _Entry:
        if entry := self._entries.get(id(value)):
            return entry
        self.tick()
        own, held, depth = getsizeof(value), 0, 0
        for part in _parts(value, sources):
            if type(part) in _SCALARS or (type(part) is str and len(part) < _SHORT):
                own += getsizeof(part)
            else:
                entry = self._entry(part, ())
                held, depth = held + entry.printed_bytes, max(depth, entry.depth)
        return self._record(value, own, own + held, depth + 1)

    def _record(self, value: object, own: int, printed: int, depth: int) -> _Entry:
        if depth > _MAX_DEPTH:
            raise LimitError(f"{_MAX_DEPTH} levels of nesting in a value")
        self.need(printed)
        entry = self._entries[id(value)] = _Entry(value, own, printed, depth)
        self.use(own + _ENTRY_BYTES)
        return entry

    def _release(self) -> None:
        """Forgets what only we still hold, so that building a text step by step costs it once."""
        unheld = _Entry(object(), 0, 0, 0)
        # Newest first: dropping a list frees its items, which were recorded before it.
        for key in reversed(list(self._entries)):
            entry = self._entries[key]
            if getrefcount(entry.value) <= getrefcount(unheld.value):
                self._used -= entry.own_bytes + _ENTRY_BYTES
                del self._entries[key]

    def _grow(self) -> bool:
        """Few templates come near the least limits, so the request is measured only then."""
        if self._has_grown:
            return False
        self._has_grown = True
        values, size, pending = 0, 0, [self._request]
        while pending:
            value = pending.pop()
            values, size = values + 1, size + getsizeof(value)
            pending += value.values() if isinstance(value, dict) else _parts(value, ())
        extra = values * _SECONDS_PER_VALUE + size * _SECONDS_PER_BYTE
        self._seconds = min(_SECONDS + extra, _MAX_SECONDS)
        self._bytes = _BYTES + size * _BYTES_PER_BYTE
        return True


def _parts(value: object, sources: Iterable[object]) -> Iterable[object]:
    if isinstance(value, str | bytes):
        return ()
    if isinstance(value, dict | MappingProxyType):
        return (*value, *value.values())
    if isinstance(value, list | tuple | set | KeysView | ValuesView | ItemsView):
        return value
    return (value.__self__,) if isinstance(value, MethodType) else sources


current: ContextVar[RenderBudget] = ContextVar("budget")
