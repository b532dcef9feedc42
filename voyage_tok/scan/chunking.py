"""Turn a file's texts into the pieces that would be sent, with their tokens and their places."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, pairwise

from ..billing.bill import Refusal, take
from ..billing.rules import Rules, empty_texts
from ..error import InvalidRequestError
from ..extract.source import Texts
from ..text.cutting import Splitter
from ..text.inputs import surrogate_in
from ..text.seams import next_seam, rejoined
from ..text.tokenizer import Counting
from .plan import Plan
from .splitter import SplitText, find_starts, split_with

# No token is longer than 128 characters, so the server drops whatever lies past this many.
_CHARS_PER_TOKEN_AT_MOST = 128
# A text of more characters than this for each token of room is all but sure to need splitting.
_SURELY_LONG = 4


@dataclass(slots=True)
class Pieces:
    """The pieces of some texts, by column.

    Attributes:
        counts: Each piece's tokens.
        sources: The position of each piece's text among those that were cut.
        starts: Each piece's offset in its text, or None where that is unknown.
        refusals: The pieces that the API would refuse, in order.
    """

    texts: list[str]
    counts: list[int]
    sources: Sequence[int]
    starts: Sequence[int | None]
    refusals: list[Refusal] = field(default_factory=list)

    def of_sources(self, first: int, stop: int) -> "Pieces":
        """Give those that were cut from this range of the texts, as if it had been cut alone."""
        start, end = bisect_left(self.sources, first), bisect_left(self.sources, stop)
        low, high = (bisect_left(self.refusals, (place,)) for place in (start, end))
        return Pieces(
            self.texts[start:end],
            self.counts[start:end],
            [source - first for source in self.sources[start:end]],
            self.starts[start:end],
            [each._replace(place=each.place - start) for each in self.refusals[low:high]],
        )

    def without_blanks(self) -> "Pieces":
        """Drop the pieces that are only white space, whose vectors would mean nothing."""
        if not any(map(str.isspace, self.texts)):
            return self
        places = [place for place, text in enumerate(self.texts) if not text.isspace()]
        return Pieces(
            take(self.texts, places),
            take(self.counts, places),
            take(self.sources, places),
            take(self.starts, places),
            [each._replace(place=bisect_left(places, each.place)) for each in self.refusals],
        )


@dataclass(unsafe_hash=True)
class Chunker:
    """Cuts texts and counts the pieces for a model. Models with equal chunkers share the work.

    With neither of the two splitters, each text stays whole.
    """

    _rules: Rules = field(compare=False)
    _tokenizer: Counting
    _prefix: str
    _splitter: Splitter | None
    _callers_splitter: SplitText | None = field(compare=False)

    @classmethod
    def of(cls, rules: Rules, plan: Plan) -> "Chunker":
        tokenizer, splitter = rules.tokenizer, None
        if plan.chunk_tokens:
            # The user's own chunks are those of Client.split, which knows of no prompt.
            budget = plan.chunk_tokens - sum(tokenizer.wrapping())
            splitter = Splitter(tokenizer, budget, plan.overlap, stable=plan.stable)
        elif not plan.truncate and plan.splitter is None:
            splitter = Splitter(tokenizer, rules.room, plan.overlap, rules.prefix, plan.stable)
        return cls(rules, tokenizer, rules.prefix, splitter, plan.splitter)

    def of_texts(self, contents: Sequence[Texts]) -> list[Pieces]:
        """Cut each of the contents. All go to the engine in one call, which uses every core."""
        edges = [0, *accumulate(len(content.texts) for content in contents)]
        texts = [text for content in contents for text in content.texts]
        refusals = [
            refusal._replace(place=start + refusal.place)
            for start, content in zip(edges, contents, strict=False)
            for refusal in content.refusals
        ]
        if self._callers_splitter is None:
            pieces = self._cut(texts, refusals)
        else:
            pieces = self._cut_by_caller(self._callers_splitter, texts, refusals)
        if len(contents) == 1:
            return [pieces]
        return [pieces.of_sources(first, stop) for first, stop in pairwise(edges)]

    def of_blocks(self, blocks: Iterator[str]) -> Iterator[Pieces]:
        """Cut one long text as its blocks arrive. Blank pieces stay, so that none is missing."""
        if self._splitter:
            for texts, counts, starts in self._splitter.split(blocks):
                yield self._with_prompt(Pieces(texts, counts, [0] * len(texts), starts))
            return
        head, total = "", 0
        has_seams = self._tokenizer.has_seams or not self._tokenizer.exact
        for block in rejoined(blocks, has_seams):
            total += self._tokenizer.count([block], "" if head else self._prefix)[0]
            if len(head) < self._rules.model.context * _CHARS_PER_TOKEN_AT_MOST:
                head += block
            # Keeps step with other models' chunkers, which read the same blocks.
            yield Pieces([], [], [], [])
        yield Pieces([head], [total], [0], [0])

    def _cut(self, texts: list[str], refusals: list[Refusal]) -> Pieces:
        """Count all the texts at once, and split those that prove too long."""
        splitter = self._splitter
        if splitter is None:
            return self._whole(texts, texts, self._prefix, refusals)
        # Splitting counts a text anyway, so one that is surely too long is not counted first.
        longest, counted = splitter.budget * _SURELY_LONG, texts
        if max(map(len, texts)) > longest:
            counted = [text if len(text) <= longest or surrogate_in(text) else "" for text in texts]
        pieces = self._whole(texts, counted, splitter.prefix, refusals)
        if counted is not texts or max(pieces.counts) > splitter.budget:
            pieces = _split_long(splitter, pieces, counted).without_blanks()
        return self._with_prompt(pieces)

    def _cut_by_caller(
        self, splitter: SplitText, texts: list[str], refusals: list[Refusal]
    ) -> Pieces:
        cut: list[str] = []
        sources: list[int] = []
        starts: list[int | None] = []
        for source, text in enumerate(texts):
            # An empty text stays, to be listed as a problem.
            own = [each for each in split_with(splitter, text) if each.strip()] if text else [""]
            cut += own
            sources += [source] * len(own)
            starts += find_starts(text, own)
        refusals = [each._replace(place=bisect_left(sources, each.place)) for each in refusals]
        pieces = self._whole(cut, cut, self._prefix, refusals)
        pieces.sources, pieces.starts = sources, starts
        return pieces

    def _whole(
        self, texts: list[str], counted: list[str], prefix: str, refusals: list[Refusal]
    ) -> Pieces:
        """Make one piece of each text, with the tokens of its stand-in in `counted`."""
        try:
            counts, invalid = self._rules.count(counted, prefix, int)
        except InvalidRequestError as error:
            raise InvalidRequestError(f"can't be counted. {error}") from None
        # The reader's own refusal says more than "is empty", so it comes last and wins.
        by_place = {each.place: each for each in (*invalid, *empty_texts(texts), *refusals)}
        return Pieces(texts, counts, range(len(texts)), [0] * len(texts), sorted(by_place.values()))

    def _with_prompt(self, pieces: Pieces) -> Pieces:
        """Add the prompt's effect to counts made without it. It reaches only to the first seam."""
        if self._splitter and self._splitter.prefix != self._prefix:
            heads = pieces.texts
            if self._tokenizer.has_seams:
                heads = [text[: next_seam(text, 0, len(text))] for text in heads]
            prompted, _ = self._rules.count(heads, self._prefix, int)
            alone, _ = self._rules.count(heads, "", int)
            pieces.counts = [
                count + after - before
                for count, after, before in zip(pieces.counts, prompted, alone, strict=True)
            ]
        return pieces


def _split_long(splitter: Splitter, whole: Pieces, counted: list[str]) -> Pieces:
    """Split each whole text that is over the budget, or that was too long to be counted."""
    texts: list[str] = []
    counts: list[int] = []
    sources: list[int] = []
    starts: list[int] = []
    refused = {refusal.place for refusal in whole.refusals}
    for source, (text, count) in enumerate(zip(whole.texts, whole.counts, strict=True)):
        stays_whole = source in refused or (counted[source] and count <= splitter.budget)
        windows = [([text], [count], [0])] if stays_whole else splitter.split([text])
        for own_texts, own_counts, own_starts in windows:
            texts += own_texts
            counts += own_counts
            starts += own_starts
            sources += [source] * len(own_texts)
    refusals = [each._replace(place=bisect_left(sources, each.place)) for each in whole.refusals]
    return Pieces(texts, counts, sources, starts, refusals)
