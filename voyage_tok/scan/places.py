"""Work out the line, the page and the number of each piece, so that a chunk can be cited."""

from bisect import bisect_right
from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

from ..extract.source import Texts
from .chunking import Pieces


class Places(NamedTuple):
    """Where each of some pieces lies in its text, as `Chunk` gives it. `pages` may be empty."""

    numbers: Sequence[int]
    lines: Sequence[int | None]
    pages: Sequence[int | None] = ()


def places_in(content: Texts, pieces: Pieces) -> Places:
    """Place the pieces that were cut from these texts."""
    count = len(pieces.texts)
    if pieces.sources == range(count):
        # No text was cut, as in most tables, which may have millions of rows.
        return Places([0] * count, [1] * count, _pages(content, pieces))
    numbers: list[int] = []
    lines: list[int | None] = []
    for source, places in groupby(range(count), pieces.sources.__getitem__):
        text, line, counted_to = content.texts[source], 1, 0
        for number, place in enumerate(places):
            numbers.append(number)
            start = pieces.starts[place]
            if start is None:
                lines.append(None)
            else:
                line += text.count("\n", counted_to, start)
                lines.append(line)
                counted_to = start
    return Places(numbers, lines, _pages(content, pieces))


def _pages(content: Texts, pieces: Pieces) -> list[int | None]:
    """Give the page of each piece's first word. A piece may open with the last page's line end."""
    if not content.page_starts:
        return []
    return [
        None
        if start is None
        else bisect_right(content.page_starts, start + len(text) - len(text.lstrip()))
        for text, start in zip(pieces.texts, pieces.starts, strict=True)
    ]


class LongTextPlaces:
    """Places the pieces of a text that is too long to hold, from the pieces alone."""

    def __init__(self) -> None:
        self._pieces_so_far = 0
        self._last_text, self._last_start, self._last_line = "", 0, 1

    def of(self, pieces: Pieces) -> Places:
        """Take the next pieces, with none left out, and place those that are not blank."""
        lines = []
        for text, start in zip(pieces.texts, pieces.starts, strict=True):
            assert start is not None
            # Each piece starts within the one before it, or just at its end.
            self._last_line += self._last_text.count("\n", 0, start - self._last_start)
            self._last_text, self._last_start = text, start
            if not text.isspace():
                lines.append(self._last_line)
        first = self._pieces_so_far
        self._pieces_so_far += len(lines)
        return Places(range(first, self._pieces_so_far), lines)
