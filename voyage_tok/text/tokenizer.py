"""One tokenizer file, and the engine that serves a job of a given size."""

import functools
import os
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NoReturn, Protocol

from ..error import TokenizerError, VoyageError
from . import engines
from .definition import Definition
from .engines import Engine, RawEncoding
from .inputs import SLICE_CHARS, UncountableTextError, surrogate_in
from .pruning import Pruner
from .seams import stretches
from .sizes import Job, job_of

# A longer text is counted in stretches of this size: on all cores, and in bounded memory.
_STRETCH_CHARS = 32_000
# An engine that starts quickly runs slowly. It gets this many characters, which bounds what a
# hint that is too low can cost. With no hint it gets one call, in case that is all there is.
_ALLOWANCES = {"unknown": 1, "page": 3_000_000, "short": 6_000_000, "stream": 3_000_000}
_CHARS_PER_CALL = 200


class Counting(Protocol):
    """Counts leave out special tokens. With a prefix they are n(prefix + text) - n(prefix)."""

    exact: bool
    has_seams: bool

    def count(self, texts: list[str], prefix: str = "") -> list[int]: ...
    def count_one(self, text: str) -> int: ...
    def wrapping(self) -> tuple[int, int]: ...
    def preload(self) -> None: ...


class Tokenizer:
    """The job chooses the engine, and never changes a result."""

    exact = True

    def __init__(
        self, definition: Definition, job: Job = "unknown", file: "_SharedEngines | None" = None
    ) -> None:
        self.definition = definition
        self.has_seams = definition.is_qwen
        self._job = job
        self._file = file or _SharedEngines(definition)
        self._file.tokenizers[job] = self
        self._allowance = _ALLOWANCES.get(job, 0) if definition.is_qwen else 0
        self._engine: Engine | None = None
        self._pruner: Pruner | None = None
        self._loading_in: int | None = None  # A forked child has none of its parent's threads.
        self._wrapping = (0, 0) if definition.is_qwen else None
        # A remembered string is faster than a new one from the engine.
        self._token = functools.cache(self._find_token)

    def expecting(self, size: float | None) -> "Tokenizer":
        """The same tokenizer, for a caller that will put about `size` bytes to it in all."""
        job = job_of(size)
        return self._file.tokenizers.get(job) or Tokenizer(self.definition, job, self._file)

    @property
    def is_ready(self) -> bool:
        """Whether its lasting engine is loaded."""
        return self._engine is not None

    def preload(self) -> None:
        """Start to load a large job's engine on another thread. The fast ones release the GIL."""
        if self._engine is None and self._job in ("short", "ordinary", "bulk"):
            threading.Thread(target=self._preload, name="voyage_tok-preload").start()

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
            if self.has_seams and max(map(len, texts)) > _STRETCH_CHARS:
                counts = self._count_in_stretches([*texts, ""] if prefix else texts, prefix)
            else:
                batch = [prefix + text for text in (*texts, "")] if prefix else texts
                counts = (self._engine or self._engine_for(batch)).count(batch)
            return _less(counts, counts.pop()) if prefix else counts
        except BaseException as error:
            _translate(error, texts)

    def count_one(self, text: str) -> int:
        if len(text) > _STRETCH_CHARS and self.has_seams:
            return self.count([text])[0]
        try:
            return (self._engine or self._engine_for([text])).count_one(text)
        except BaseException as error:
            _translate(error, [text])

    def encode(self, texts: list[str], special: bool) -> list[RawEncoding]:
        try:
            return (self._engine or self._engine_for(texts)).encode(texts, special)
        except BaseException as error:
            _translate(error, texts)

    def tokens(self, ids: Sequence[int]) -> list[str]:
        return list(map(self._token, ids))

    def decode(self, ids: Sequence[int], skip_special: bool) -> str:
        try:
            return (self._engine or self._whole()).decode(ids, skip_special)
        except BaseException as error:
            _translate(error, [])

    def _count_in_stretches(self, texts: list[str], prefix: str) -> list[int]:
        totals = [0] * len(texts)
        for places, batch in _stretch_batches(texts, prefix):
            counts = (self._engine or self._engine_for(batch)).count(batch)
            for place, count in zip(places, counts, strict=True):
                totals[place] += count
        return totals

    def _find_token(self, number: int) -> str:
        known = pruner.tokens.get(number) if (pruner := self._pruner) else None
        return known or (self._engine or self._engine_for(None)).token(number)

    def _engine_for(self, texts: list[str] | None) -> Engine:
        """One that starts quickly while the allowance lasts, unless the whole one is there."""
        if self._job == "service" and texts and (pruned := self._while_loading(texts)):
            return pruned
        with _loading:
            if self._allowance <= 0 or self._whole_kind() in self._file.engines:
                return self._whole()
            if texts is not None:
                self._allowance -= sum(map(len, texts)) + _CHARS_PER_CALL
                if self._job != "short":
                    self._pruner = self._pruner or Pruner(self.definition, _small_engine)
                    if pruned := self._pruner.engine_for(texts):
                        return pruned
            is_short = self._job in ("page", "short") and self._allowance > 0
            if is_short and not engines.is_tokenizers_1():
                return self._file.engine(engines.Tokenizers023)
            return self._whole()

    def _while_loading(self, texts: list[str]) -> Engine | None:
        """A small engine for these texts, while another thread loads the whole one."""
        if not self.definition.is_qwen or self._whole_kind() in self._file.engines:
            return None
        with _pruning:
            pruner = self._pruner or Pruner(self.definition, _small_engine, builds=sys.maxsize)
            self._pruner, pruned = pruner, pruner.engine_for(texts)
            if pruned and self._loading_in != os.getpid():
                self._loading_in = os.getpid()
                threading.Thread(target=self._preload, name="voyage_tok-preload").start()
            return pruned

    def _whole(self) -> Engine:
        self._engine = self._file.engine(self._whole_kind())
        self._pruner = None
        return self._engine

    def _whole_kind(self) -> type[Engine]:
        is_new = engines.is_tokenizers_1()
        if not self.definition.is_qwen:
            return engines.Tokenizers1 if is_new else engines.Tokenizers023
        if (not is_new or self._job in ("bulk", "stream")) and engines.has_fastokens():
            return engines.Fastokens
        return engines.Tokenizers1ForQwen if is_new else engines.Tokenizers023

    def _preload(self) -> None:
        # The first call meets the same failure, and reports it.
        with suppress(BaseException):
            self._engine_for(None)


class _SharedEngines:
    """What the tokenizers of one file share, so that no engine is loaded twice."""

    def __init__(self, definition: Definition) -> None:
        self._definition = definition
        self.tokenizers: dict[Job, Tokenizer] = {}
        self.engines: dict[type[Engine], Engine] = {}

    def engine(self, kind: type[Engine]) -> Engine:
        with _loading:
            if kind not in self.engines:
                document = self._definition.to_json()
                self.engines[kind] = (
                    engines.Tokenizers1ForQwen(document, lambda: self.engine(engines.Fastokens))
                    if kind is engines.Tokenizers1ForQwen
                    else kind(document)
                )
            return self.engines[kind]


def shared_tokenizer(data: bytes) -> Tokenizer:
    """The one Tokenizer of this process for these bytes. Raises ValueError if they are damaged."""
    return _shared.get(data) or _shared.setdefault(data, Tokenizer(Definition(data)))


def _small_engine(document: bytes) -> Engine:
    if not engines.is_tokenizers_1():
        return engines.Tokenizers023(document)
    reference = functools.cache(lambda: engines.Fastokens(document))
    return engines.Tokenizers1ForQwen(document, reference)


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
_loading, _pruning = threading.RLock(), threading.Lock()


def _renew_locks() -> None:
    """Another thread may hold a lock at a fork, and it doesn't exist in the child."""
    global _loading, _pruning
    _loading, _pruning = threading.RLock(), threading.Lock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_renew_locks)
