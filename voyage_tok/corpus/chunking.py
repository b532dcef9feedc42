"""Turn a file's texts into the inputs that would be sent, with their counts."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from ..billing.bill import Refusal
from ..billing.rules import Rules, empty_texts
from ..error import InvalidRequestError
from ..text.cutting import Splitter
from ..text.inputs import surrogate_in
from ..text.seams import next_seam, rejoined
from .content import Texts

# No token is longer than 128 characters, so the server drops whatever lies past this many.
_CHARS_PER_TOKEN_AT_MOST = 128
# A text of more characters than this for each token of room is all but sure to need splitting.
_SURELY_LONG = 4


@dataclass(slots=True)
class Chunks:
    """`sources` gives each chunk's place among the texts it was cut from."""

    texts: list[str]
    counts: list[int]
    sources: Sequence[int]
    refusals: list[Refusal] = field(default_factory=list)


class Chunker:
    """Models whose chunkers have equal keys get the same chunks, so one does the work."""

    def __init__(
        self, rules: Rules, chunk_tokens: int | None, overlap: int, truncate: bool
    ) -> None:
        self._rules = rules
        self._tokenizer = tokenizer = rules.tokenizer
        self._splitter = None
        if chunk_tokens:
            # The user's own chunks are those of Client.split, which knows of no prompt.
            self._splitter = Splitter(tokenizer, chunk_tokens - sum(tokenizer.wrapping()), overlap)
        elif not truncate:
            self._splitter = Splitter(tokenizer, rules.room, overlap, rules.prefix)
        self.key = tokenizer, rules.prefix, self._splitter

    def of_texts(self, content: Texts) -> Chunks:
        texts, splitter = content.texts, self._splitter
        longest = splitter.budget * _SURELY_LONG if splitter else None
        short = texts
        if longest and max(map(len, texts)) > longest:
            short = [text if len(text) <= longest or surrogate_in(text) else "" for text in texts]
        prefix = splitter.prefix if splitter else self._rules.prefix
        try:
            counts, refusals = self._rules.count(short, prefix, int)
        except InvalidRequestError as error:
            raise InvalidRequestError(f"can't be counted. {error}") from None
        refusals += [
            Refusal(each.place, *content.flaws[each.place]) if each.place in content.flaws else each
            for each in empty_texts(texts)
        ]
        chunks = Chunks(texts, counts, range(len(texts)), refusals)
        if splitter and (short is not texts or max(counts) > splitter.budget):
            chunks = self._split(splitter, chunks, short)
        return self._prompted(chunks)

    def of_blocks(self, blocks: Iterator[str]) -> Iterator[Chunks]:
        if self._splitter:
            for texts, counts in self._splitter.split(blocks):
                yield self._prompted(Chunks(texts, counts, [0] * len(texts)))
            return
        head, total = "", 0
        cuttable = self._tokenizer.has_seams or not self._tokenizer.exact
        for block in rejoined(blocks, cuttable):
            total += self._tokenizer.count([block], "" if head else self._rules.prefix)[0]
            if len(head) < self._rules.model.context * _CHARS_PER_TOKEN_AT_MOST:
                head += block
            # Keeps step with other models' chunkers, which read the same blocks.
            yield Chunks([], [], [])
        yield Chunks([head], [total], [0])

    def _split(self, splitter: Splitter, whole: Chunks, counted: list[str]) -> Chunks:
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
        return Chunks(texts, counts, sources, refusals)

    def _prompted(self, chunks: Chunks) -> Chunks:
        """Add the prompt's effect to counts made without it. It reaches only to the first seam."""
        prefix = self._rules.prefix
        if self._splitter and self._splitter.prefix != prefix:
            heads = chunks.texts
            if self._tokenizer.has_seams:
                heads = [text[: next_seam(text, 0, len(text))] for text in heads]
            after, alone = (self._rules.count(heads, each, int)[0] for each in (prefix, ""))
            chunks.counts = [n + a - b for n, a, b in zip(chunks.counts, after, alone, strict=True)]
        return chunks
