"""Shrink a Qwen-pipeline tokenizer to what a little text can use, so that it compiles at once.

A merge can fire only if its result occurs in the text, so dropping the others changes no token.
"""

import functools
import unicodedata
from collections.abc import Callable, Iterable
from itertools import chain, compress
from operator import itemgetter

from .bytelevel import ALPHABET, spell
from .definition import Definition
from .engines import Engine, RawEncoding

# Above this, pruning saves too little to be worth trying.
MAX_BYTES = 250_000
# A result is kept if its first and last few bytes occur in the text: cheap, and a superset.
_GRAM = 5
# By then the whole engine would have been the quicker.
_MAX_BUILDS = 6


class Pruner:
    """Keeps an engine for all the text seen so far, and builds it again when new text needs it."""

    def __init__(
        self, definition: Definition, build: Callable[[bytes], Engine], builds: int = _MAX_BUILDS
    ) -> None:
        self._definition, self._build = definition, build
        self._text = ""
        self._bytes_left, self._builds_left = MAX_BYTES, builds
        self._grams: set[str] = set()
        self._engine: Engine | None = None
        self._merges: _Merges | None = None
        # The tokens behind the ids that were given out.
        self.tokens: dict[int, str] = {}

    def engine_for(self, texts: list[str]) -> Engine | None:
        """None if these texts need the whole engine, or would be quicker with it."""
        if sum(map(len, texts)) > MAX_BYTES:
            return None
        text = "".join(texts)
        if self._engine and text in self._text:
            return self._engine
        data = text.encode()
        if len(data) > self._bytes_left or not all(map(_is_normalized, texts)):
            return None
        grams = _grams(data)
        if not (self._engine and grams <= self._grams):
            if not self._builds_left:
                return None
            self._rebuild(grams | self._grams)
            self._bytes_left -= len(data)
            # Any slice of this is normalized, as nothing composes across a line break.
            self._text += "\n" + (text if _is_normalized(text) else "\n".join(texts))
        return self._engine

    def _rebuild(self, grams: set[str]) -> None:
        self._builds_left -= 1
        # Most jobs build once, and a process that still holds all the merges ends a tenth later.
        if self._engine and not self._merges:
            self._merges = _Merges(self._definition)
        kept = (self._merges or _Merges(self._definition)).within(grams)
        document, tokens = _document(self._definition, kept)
        self._engine = _Pruned(self._build(document), tokens, self._true_ids)
        self._grams = grams

    def _true_ids(self, tokens: list[str]) -> list[int]:
        vocabulary: dict[str, int] = self._definition.model_part("vocab")
        # Engines number added tokens by position, whatever the file says.
        for token in self._definition.added_tokens:
            vocabulary.setdefault(token["content"], len(vocabulary))
        ids = list(map(vocabulary.__getitem__, tokens))
        self.tokens.update(zip(ids, tokens, strict=True))
        return ids


class _Pruned(Engine):
    """A small engine numbers its tokens afresh. Only `encode` pays to look up the true ids."""

    def __init__(
        self, small: Engine, tokens: list[str], true_ids: Callable[[list[str]], list[int]]
    ) -> None:
        self._small, self._tokens, self._look_up = small, tokens, true_ids

    def encode(self, texts: list[str], special: bool) -> list[RawEncoding]:
        true_id = self._true_ids.__getitem__
        return [_Ids(map(true_id, each.ids)) for each in self._small.encode(texts, special)]

    def count(self, texts: list[str]) -> list[int]:
        return self._small.count(texts)

    def count_one(self, text: str) -> int:
        return self._small.count_one(text)

    @functools.cached_property
    def _true_ids(self) -> list[int]:
        return self._look_up(self._tokens)


class _Ids(list[int]):
    @property
    def ids(self) -> list[int]:
        return list(self)

    @property
    def type_ids(self) -> list[int]:
        return [0] * len(self)


class _Merges:
    def __init__(self, definition: Definition) -> None:
        merges = definition.model_part("merges")
        if merges and isinstance(merges[0], list):
            merges = list(map(" ".join, merges))
        self._merges: list[str] = merges
        self._results = "\n".join(merges).replace(" ", "").split("\n")

    def within(self, grams: set[str]) -> dict[str, str]:
        """The merges that can fire, in order, with their results."""
        starts = map(grams.__contains__, map(itemgetter(slice(_GRAM)), self._results))
        pairs = compress(zip(self._merges, self._results, strict=False), starts)
        return {merge: result for merge, result in pairs if result[-_GRAM:] in grams}


def _grams(data: bytes) -> set[str]:
    """Every run of two to _GRAM bytes, as the vocabulary spells it."""
    spelled = spell(data)
    longest = grams = {spelled[at : at + _GRAM] for at in range(len(spelled) - 1)}
    for size in range(_GRAM - 1, 1, -1):
        longest = set(map(itemgetter(slice(size)), longest))
        grams |= longest
    return grams


def _document(definition: Definition, merges: dict[str, str]) -> tuple[bytes, list[str]]:
    """A tokenizer.json with only these merges, and its tokens in the order of their ids."""
    tokens: Iterable[str] = chain(ALPHABET, merges.values(), " ".join(merges).split())
    ids = {token: number for number, token in enumerate(dict.fromkeys(tokens))}
    vocab = ids.copy()
    added = [
        token | {"id": ids.setdefault(token["content"], len(ids))}
        for token in definition.added_tokens
    ]
    model = {"vocab": vocab, "merges": list(merges)}
    return definition.to_json(model, added_tokens=added), list(ids)


_is_normalized = functools.partial(unicodedata.is_normalized, "NFC")
