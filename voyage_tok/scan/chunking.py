"""Cut a file's texts into the pieces that would be sent, and count their tokens."""

import threading
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, chain, pairwise

from ..billing.bill import Refusal
from ..billing.rules import Rules, empty_texts
from ..error import InvalidRequestError
from ..extract.source import Texts
from ..text.cutting import Splitter
from ..text.inputs import surrogate_in
from ..text.seams import next_seam, rejoined
from ..text.tokenizer import Counting
from .options import SplitText
from .pieces import Pieces, find_starts
from .plan import Plan

# No token is longer than 128 characters, so the server drops whatever lies past this many.
_CHARS_PER_TOKEN_AT_MOST = 128
# A text of more characters than this for each token of room is all but sure to need splitting.
_SURELY_LONG = 4
# Splitters often hold a tokenizer or a parser that two threads must not use at once.
_callers_turn = threading.RLock()


@dataclass
class Chunker:
    """Cuts texts and counts the pieces for a model. Models with equal chunkers share the work.

    It cuts with our splitter or with the caller's. With neither, each text stays whole.
    """

    _rules: Rules = field(compare=False)
    _tokenizer: Counting
    _prefix: str
    _splitter: Splitter | None
    _callers_splitter: SplitText | None = field(compare=False)

    def __hash__(self) -> int:
        # It is hashed several times for each file, and a scan has very few.
        return hash(self._prefix)

    @classmethod
    def of(cls, rules: Rules, plan: Plan) -> "Chunker":
        """Make the chunker that the plan's options ask for."""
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
        """Have the caller's splitter cut each text, and then count the pieces."""
        # An empty text stays, to be listed as a problem.
        cut = [_callers_pieces(splitter, text) if text else [""] for text in texts]
        sources = [source for source, own in enumerate(cut) for _ in own]
        flat = list(chain.from_iterable(cut))
        pieces = self._whole(flat, flat, self._prefix, _on_first_pieces(refusals, sources))
        pieces.sources = sources
        pieces.starts = list(chain.from_iterable(map(find_starts, texts, cut)))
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
    return Pieces(texts, counts, sources, starts, _on_first_pieces(whole.refusals, sources))


def _on_first_pieces(refusals: list[Refusal], sources: list[int]) -> list[Refusal]:
    """Move each refusal from its text's position to that of the text's first piece."""
    return [each._replace(place=bisect_left(sources, each.place)) for each in refusals]


def _callers_pieces(splitter: SplitText, text: str) -> list[str]:
    """Give the pieces that aren't blank. An error continues a sentence after the file's path."""
    try:
        with _callers_turn:
            result = splitter(text)
            pieces = list(result)
    except Exception as error:
        raise InvalidRequestError(f"made your splitter raise {error!r:.300}.") from error
    if isinstance(result, str):
        raise InvalidRequestError("made your splitter return one str. Return a list of them.")
    return list(filter(str.strip, map(_text_of, pieces)))


def _text_of(piece: object) -> str:
    text = getattr(piece, "text", piece)
    if not isinstance(text, str):
        raise InvalidRequestError(
            f"made your splitter return a piece of type {type(piece).__name__}. Return each "
            "piece as a str, as LangChain's split_text does."
        )
    return text
