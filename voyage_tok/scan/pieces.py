"""The pieces that texts were cut into, and where each lies, so that a chunk can be cited."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby, pairwise

from ..billing.bill import Refusal, take

# How far past one piece the next is sought. Without a limit, a splitter that rewrites its pieces
# would have the rest of the text searched for each of them.
_LONGEST_GAP = 100_000
_WHITE_SPACE = re.compile(r"\s*")


@dataclass(slots=True)
class Pieces:
    """The pieces of some texts, by column.

    Attributes:
        counts: Each piece's tokens.
        sources: The position of each piece's text among those that were cut.
        starts: Each piece's offset in its text, or None where that is unknown.
        refusals: The pieces that the API would refuse, in order.
        first_number, lines: Only for a window of a text that is too long to hold: how many pieces
            came before it, and each piece's line.
    """

    texts: list[str]
    counts: list[int]
    sources: Sequence[int]
    starts: Sequence[int | None]
    refusals: list[Refusal] = field(default_factory=list)
    first_number: int = 0
    lines: Sequence[int] = ()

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
            self.first_number,
            take(self.lines, places),
        )

    def numbers(self) -> list[int]:
        """Count the pieces of each text from 0."""
        if self._are_whole_texts:
            return [0] * len(self.texts)
        first = self.first_number
        return [number for _, own in groupby(self.sources) for number, _ in enumerate(own, first)]

    def lines_in(self, texts: Sequence[str]) -> Sequence[int | None]:
        """Give the line on which each piece starts, in the texts that they were cut from."""
        if self.lines or self._are_whole_texts:
            return self.lines or [1] * len(self.texts)
        lines: list[int | None] = []
        for source, places in groupby(range(len(self.texts)), self.sources.__getitem__):
            line, counted_to = 1, 0
            for start in map(self.starts.__getitem__, places):
                if start is None:
                    lines.append(None)
                else:
                    line += texts[source].count("\n", counted_to, start)
                    lines.append(line)
                    counted_to = start
        return lines

    def pages(self, page_starts: Sequence[int]) -> list[int | None]:
        """Give the page of each piece's first word: it may open with the last page's line end."""
        if not page_starts:
            return []
        return [
            None if at is None else bisect_right(page_starts, at + len(text) - len(text.lstrip()))
            for text, at in zip(self.texts, self.starts, strict=True)
        ]

    @property
    def _are_whole_texts(self) -> bool:
        """Whether no text was cut, as in most tables, which may have millions of rows."""
        return isinstance(self.sources, range)


def with_places(windows: Iterable[Pieces]) -> Iterator[Pieces]:
    """Give the windows of one long text their lines and numbers, from their pieces alone."""
    number, line, last_text, last_start = 0, 1, "", 0
    for pieces in windows:
        lines = []
        for text, start in zip(pieces.texts, pieces.starts, strict=True):
            assert start is not None
            # Each piece starts within the one before it, or just at its end.
            line += last_text.count("\n", 0, start - last_start)
            lines.append(line)
            last_text, last_start = text, start
        pieces.first_number, pieces.lines = number, lines
        number += len(pieces.without_blanks().texts)
        yield pieces


def find_starts(text: str, pieces: list[str]) -> list[int | None]:
    """Give each piece's offset in the text, or None where that can't be known.

    Pieces that fit one after another are taken to lie so. Where they overlap, a piece has a place
    only if just one is possible, which in text that repeats itself is not so.
    """
    bounds = list(_possible_starts(text, pieces))
    spans = [
        (last, last + len(piece))
        for (_, last), piece in zip(bounds, pieces, strict=True)
        if last is not None
    ]
    overlap = any(end > start for (_, end), (start, _) in pairwise(spans))
    return [None if overlap and first != last else last for first, last in bounds]


def _possible_starts(text: str, pieces: list[str]) -> Iterator[tuple[int | None, int | None]]:
    """Give the first and the last offset at which each piece may start, or None for both.

    A piece neither starts nor ends before the one before it, and leaves no words out if it can.
    """
    first_start = first_end = last_end = 0
    for piece in pieces:
        gap = _WHITE_SPACE.match(text, last_end)
        next_word = gap.end() if gap else last_end
        earliest = max(first_start, first_end - len(piece))
        if first_start + len(piece) == first_end:
            # That would be the piece before it again.
            earliest += 1
        first = text.find(piece, earliest, next_word + _LONGEST_GAP + len(piece))
        if first < 0:
            yield None, None
            continue
        last = max(first, text.rfind(piece, first, next_word + len(piece)))
        first_start, first_end, last_end = first, first + len(piece), last + len(piece)
        yield first, last
