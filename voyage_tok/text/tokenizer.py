"""One tokenizer file, and the engine that serves it."""

import functools
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import NoReturn, Protocol

from ..error import TokenizerError, VoyageError
from . import engines, pruning
from .definition import Definition
from .engines import Engine, RawEncoding
from .inputs import SLICE_CHARS, UncountableTextError, surrogate_in
from .seams import stretches

# A longer text is counted in stretches of this size: on all cores, and in bounded memory.
_STRETCH_CHARS = 32_000


class Counting(Protocol):
    """Counts leave out special tokens. With a prefix they are n(prefix + text) - n(prefix)."""

    exact: bool
    has_seams: bool

    def count(self, texts: list[str], prefix: str = "") -> list[int]: ...
    def count_one(self, text: str) -> int: ...
    def wrapping(self) -> tuple[int, int]: ...
    def compile(self) -> None: ...


class Tokenizer:
    exact = True

    def __init__(self, definition: Definition) -> None:
        self.definition = definition
        self.has_seams = definition.is_qwen
        self._may_prune = definition.is_qwen
        self._engine: Engine | None = None
        self._wrapping = (0, 0) if definition.is_qwen else None
        self._engines: dict[str, Engine] = {}
        # A remembered string is faster than a new one from the engine.
        self._token = functools.cache(lambda number: (self._engine or self._load()).token(number))

    def wrapping(self) -> tuple[int, int]:
        """How many special tokens go before and after every text."""
        if self._wrapping is None:
            bare, wrapped = (self.encode(["a"], special)[0].ids for special in (False, True))
            extra = len(wrapped) - len(bare)
            before = next((n for n in range(extra) if wrapped[n : n + len(bare)] == bare), extra)
            self._wrapping = before, extra - before
        return self._wrapping

    def count(self, texts: list[str], prefix: str = "") -> list[int]:
        if not texts:
            return []
        try:
            # A process's first count, if small, gets an engine that compiles ten times as fast.
            prune, self._may_prune = self._may_prune and pruning.can_prune(texts, prefix), False
            if not prune and self.has_seams and max(map(len, texts)) > _STRETCH_CHARS:
                return self._count_in_stretches(texts, prefix)
            batch = [prefix + text for text in (*texts, "")] if prefix else texts
            counts = (self._pruned_engine(batch) if prune else self._engine or self._load()).count(
                batch
            )
            return _less(counts, counts.pop()) if prefix else counts
        except BaseException as error:
            _translate(error, texts)

    def count_one(self, text: str) -> int:
        if len(text) > _STRETCH_CHARS and self.has_seams:
            return self.count([text])[0]
        try:
            return (self._engine or self._load()).count_one(text)
        except BaseException as error:
            _translate(error, [text])

    def encode(self, texts: list[str], special: bool) -> list[RawEncoding]:
        try:
            return (self._engine or self._load()).encode(texts, special)
        except BaseException as error:
            _translate(error, texts)

    def tokens(self, ids: Sequence[int]) -> list[str]:
        return list(map(self._token, ids))

    def decode(self, ids: Sequence[int], skip_special: bool) -> str:
        try:
            return (self._engine or self._load()).decode(ids, skip_special)
        except BaseException as error:
            _translate(error, [])

    def compile(self) -> None:
        """Get the whole engine ready, for a caller that will count more than once."""
        if self._engine is None:
            self.encode([], False)

    def _pruned_engine(self, texts: list[str]) -> Engine:
        return self._build(pruning.pruned(self.definition, texts), engines.Tokenizers023)

    def _count_in_stretches(self, texts: list[str], prefix: str) -> list[int]:
        totals = [-self.count_one(prefix)] * len(texts)
        for places, batch in _stretch_batches(texts, prefix):
            for place, count in zip(
                places, (self._engine or self._load()).count(batch), strict=True
            ):
                totals[place] += count
        return totals

    def _load(self) -> Engine:
        self._may_prune = False
        fast = self.definition.is_qwen and not engines.prefers_quick_start()
        bulk = engines.Fastokens if fast else engines.Tokenizers023
        self._engine = self._once("main", lambda document: self._build(document, bulk))
        return self._engine

    def _build(self, document: bytes, on_023: Callable[[bytes], Engine]) -> Engine:
        if not engines.is_tokenizers_1():
            return on_023(document)
        if not self.definition.is_qwen:
            return engines.Tokenizers1(document)
        return engines.Tokenizers1ForQwen(document, lambda: self._once("0.23", engines.Fastokens))

    def _once(self, role: str, build: Callable[[bytes], Engine]) -> Engine:
        with _lock:
            if role not in self._engines:
                self._engines[role] = build(self.definition.to_json())
            return self._engines[role]


def shared_tokenizer(data: bytes) -> Tokenizer:
    """The one Tokenizer of this process for these bytes. Raises ValueError if they are damaged."""
    with _lock:
        if data not in _shared:
            _shared[data] = Tokenizer(Definition(data))
        return _shared[data]


def _less(counts: list[int], amount: int) -> list[int]:
    return [count - amount for count in counts]


def _stretch_batches(texts: list[str], prefix: str) -> Iterator[tuple[list[int], list[str]]]:
    places: list[int] = []
    batch: list[str] = []
    size = 0
    for place, text in enumerate(texts):
        try:
            for number, stretch in enumerate(stretches(text, _STRETCH_CHARS // 2)):
                places.append(place)
                batch.append(stretch if number else prefix + stretch)
                size += len(stretch)
                if size >= SLICE_CHARS:
                    yield places, batch
                    places, batch, size = [], [], 0
        except UncountableTextError as error:
            raise UncountableTextError(place, error.cause) from None
    yield places, batch


def _translate(error: BaseException, texts: list[str]) -> NoReturn:
    # A Rust panic is not an Exception, and its class can't be imported.
    is_failure = isinstance(error, Exception) or type(error).__name__ == "PanicException"
    if not is_failure or isinstance(error, VoyageError | MemoryError):
        raise error
    for place, text in enumerate(texts):
        if cause := surrogate_in(text):
            raise UncountableTextError(place, cause) from None
    raise TokenizerError(
        f"The tokenizer failed ({error}). Its tokenizer.json may be damaged or unsupported: "
        "delete it and download it again."
    ) from error


_shared: dict[bytes, Tokenizer] = {}
_lock = threading.RLock()


def _renew_lock() -> None:
    """Another thread may hold the lock at a fork, and it doesn't exist in the child."""
    global _lock
    _lock = threading.RLock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_renew_lock)
