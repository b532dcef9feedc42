"""Turn a file's texts into the inputs that would be sent, with their counts."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, pairwise

from ..billing.bill import Refusal
from ..billing.rules import Rules, empty_texts
from ..error import InvalidRequestError
from ..extract.source import Texts
from ..text.cutting import Splitter
from ..text.inputs import surrogate_in
from ..text.seams import next_seam, rejoined
from ..text.tokenizer import Counting
from .plan import Plan

# No token is longer than 128 characters, so the server drops whatever lies past this many.
_CHARS_PER_TOKEN_AT_MOST = 128
# A text of more characters than this for each token of room is all but sure to need splitting.
_SURELY_LONG = 4


@dataclass(slots=True)
class Pieces:
    """`sources` gives each piece's place among the texts that were cut."""

    texts: list[str]
    counts: list[int]
    sources: Sequence[int]
    refusals: list[Refusal] = field(default_factory=list)

    def of_sources(self, first: int, stop: int) -> "Pieces":
        """Those that were cut from this range of the texts, as if it had been cut alone."""
        start, end = bisect_left(self.sources, first), bisect_left(self.sources, stop)
        low, high = (bisect_left(self.refusals, (place,)) for place in (start, end))
        return Pieces(
            self.texts[start:end],
            self.counts[start:end],
            [source - first for source in self.sources[start:end]],
            [each._replace(place=each.place - start) for each in self.refusals[low:high]],
        )


@dataclass(unsafe_hash=True)
class Chunker:
    """Models whose chunkers are equal get the same pieces, so one does the work."""

    _rules: Rules = field(compare=False)
    _tokenizer: Counting
    _prefix: str
    _splitter: Splitter | None

    @classmethod
    def of(cls, rules: Rules, plan: Plan) -> "Chunker":
        tokenizer, splitter = rules.tokenizer, None
        if plan.chunk_tokens:
            # The user's own chunks are those of Client.split, which knows of no prompt.
            budget = plan.chunk_tokens - sum(tokenizer.wrapping())
            splitter = Splitter(tokenizer, budget, plan.overlap, stable=plan.stable)
        elif not plan.truncate:
            splitter = Splitter(tokenizer, rules.room, plan.overlap, rules.prefix, plan.stable)
        return cls(rules, tokenizer, rules.prefix, splitter)

    def of_texts(self, contents: Sequence[Texts]) -> list[Pieces]:
        """Short documents go to the engine in one call, which then uses every core."""
        edges = [0, *accumulate(len(content.texts) for content in contents)]
        known = [
            refusal._replace(place=start + refusal.place)
            for start, content in zip(edges, contents, strict=False)
            for refusal in content.refusals
        ]
        pieces = self._cut([text for content in contents for text in content.texts], known)
        return [pieces.of_sources(*pair) for pair in pairwise(edges)] if edges[2:] else [pieces]

    def _cut(self, texts: list[str], known: list[Refusal]) -> Pieces:
        splitter = self._splitter
        longest = splitter.budget * _SURELY_LONG if splitter else None
        short = texts
        if longest and max(map(len, texts)) > longest:
            short = [text if len(text) <= longest or surrogate_in(text) else "" for text in texts]
        prefix = splitter.prefix if splitter else self._prefix
        try:
            counts, refusals = self._rules.count(short, prefix, int)
        except InvalidRequestError as error:
            raise InvalidRequestError(f"can't be counted. {error}") from None
        by_place = {each.place: each for each in (*refusals, *empty_texts(texts), *known)}
        pieces = Pieces(texts, counts, range(len(texts)), sorted(by_place.values()))
        if splitter and (short is not texts or max(counts) > splitter.budget):
            pieces = self._split(splitter, pieces, short)
        return self._prompted(pieces)

    def of_blocks(self, blocks: Iterator[str]) -> Iterator[Pieces]:
        if self._splitter:
            for texts, counts in self._splitter.split(blocks):
                yield self._prompted(Pieces(texts, counts, [0] * len(texts)))
            return
        head, total = "", 0
        cuttable = self._tokenizer.has_seams or not self._tokenizer.exact
        for block in rejoined(blocks, cuttable):
            total += self._tokenizer.count([block], "" if head else self._prefix)[0]
            if len(head) < self._rules.model.context * _CHARS_PER_TOKEN_AT_MOST:
                head += block
            # Keeps step with other models' chunkers, which read the same blocks.
            yield Pieces([], [], [])
        yield Pieces([head], [total], [0])

    def _split(self, splitter: Splitter, whole: Pieces, counted: list[str]) -> Pieces:
        texts: list[str] = []
        counts: list[int] = []
        sources: list[int] = []
        starts = []
        refused = {refusal.place for refusal in whole.refusals}
        for place, (text, count) in enumerate(zip(whole.texts, whole.counts, strict=True)):
            starts.append(len(texts))
            fits = place in refused or (counted[place] and count <= splitter.budget)
            for pieces, sizes in [([text], [count])] if fits else splitter.split([text]):
                texts += pieces
                counts += sizes
                sources += [place] * len(pieces)
        refusals = [refusal._replace(place=starts[refusal.place]) for refusal in whole.refusals]
        return Pieces(texts, counts, sources, refusals)

    def _prompted(self, pieces: Pieces) -> Pieces:
        """Add the prompt's effect to counts made without it. It reaches only to the first seam."""
        prefix = self._prefix
        if self._splitter and self._splitter.prefix != prefix:
            heads = pieces.texts
            if self._tokenizer.has_seams:
                heads = [text[: next_seam(text, 0, len(text))] for text in heads]
            after, alone = (self._rules.count(heads, each, int)[0] for each in (prefix, ""))
            pieces.counts = [n + a - b for n, a, b in zip(pieces.counts, after, alone, strict=True)]
        return pieces
