"""The layout of a .doc, as far as its passes need it. Microsoft's [MS-DOC] describes the rest.

The text is a list of pieces, each a stretch of the main stream. It holds several stories in a
row: the body, the footnotes, the page headers and so on. Formats apply to stretches of the
stream, and are listed in pages of 512 bytes.
"""

import struct
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

_PAGE_BYTES = 512
# In a piece's stored offset, the bit that says that each character takes one byte.
_NARROW = 1 << 30


class TextPiece(NamedTuple):
    """`length` characters of `width` bytes each, from `offset` in the main stream."""

    offset: int
    length: int
    width: int
    # What a quick save has changed in the piece's format.
    format_change: int = 0

    def cut(self, start: int, end: int) -> "TextPiece":
        """Give a part of the piece, by the places of its characters."""
        return self._replace(offset=self.offset + start * self.width, length=end - start)

    def stored_in(self, stream: bytes) -> bytes:
        """Give the piece's bytes."""
        return stream[self.offset : self.offset + self.length * self.width]


class Stories(NamedTuple):
    """The length of each story, in the order in which they are stored."""

    body: int
    footnotes: int
    headers: int
    macros: int
    comments: int
    endnotes: int
    text_boxes: int

    def places(self, name: str) -> slice:
        """Give where a story lies in the whole text."""
        start = sum(self[: self._fields.index(name)])
        return slice(start, start + getattr(self, name))


class FormatRun(NamedTuple):
    """A stretch of the main stream, and the list of its formats as stored."""

    start: int
    end: int
    formats: bytes


def structure(main: bytes, at: int, table: bytes) -> bytes:
    """Give the structure whose offset in `table` and size stand `at` a place in the header."""
    offset, size = struct.unpack_from("<II", main, at)
    return table[offset : offset + size]


def read_pieces(stored: bytes, is_word_6: bool = False) -> tuple[bytes, list[TextPiece]]:
    """Give the format changes that a list of pieces starts with, as stored, and the pieces."""
    start = 0
    # A change is the byte 1, a size of two bytes, and a body. Then come the byte 2, a size of four
    # bytes, the pieces' edges in four bytes each, and their entries in eight.
    while stored[start] == 1:
        start += 3 + int.from_bytes(stored[start + 1 : start + 3], "little")
    count = struct.unpack_from("<I", stored, start + 1)[0] // 12
    edges = struct.unpack_from(f"<{count + 1}I", stored, start + 5)
    entries = struct.iter_unpack("<2xIH", stored[start + 9 + 4 * count :][: 8 * count])
    pieces = []
    for (first, last), (offset, change) in zip(pairwise(edges), entries, strict=False):
        if offset & _NARROW:
            pieces.append(TextPiece((offset - _NARROW) // 2, last - first, 1, change))
        else:
            pieces.append(TextPiece(offset, last - first, 1 if is_word_6 else 2, change))
    return stored[:start], pieces


def stored_pieces(pieces: Sequence[TextPiece]) -> bytes:
    """Write a list of pieces as Word 97 stores it."""
    edges = [0, *accumulate(piece.length for piece in pieces)]
    stored = bytearray(struct.pack(f"<{len(edges)}I", *edges))
    for offset, _, width, change in pieces:
        stored += struct.pack("<2xIH", offset if width == 2 else offset * 2 + _NARROW, change)
    return struct.pack("<BI", 2, len(stored)) + stored


def format_pages(main: bytes, index: bytes, number_bytes: int) -> Iterator[bytes]:
    """Give the pages of formats. Their index has their edges, and then their numbers."""
    count = len(index) // (4 + number_bytes)
    for at in range(4 * (count + 1), len(index), number_bytes):
        start = int.from_bytes(index[at : at + number_bytes], "little") * _PAGE_BYTES
        if len(page := main[start : start + _PAGE_BYTES]) == _PAGE_BYTES:
            yield page


def character_runs(page: bytes) -> Iterator[FormatRun]:
    """Give the runs of a page that differ from their paragraph's style."""
    for start, end, at in _entries(page, entry_bytes=1):
        yield FormatRun(start, end, page[at + 1 : at + 1 + page[at]])


def paragraph_runs(page: bytes) -> Iterator[FormatRun]:
    """Give the paragraphs of a page. Of their formats, it keeps only the number of the style."""
    for start, end, at in _entries(page, entry_bytes=13):
        # The size of the formats comes first, in one byte or after a NUL.
        at += 1 if page[at] else 2
        yield FormatRun(start, end, page[at : at + 2])


def _entries(page: bytes, entry_bytes: int) -> Iterator[tuple[int, int, int]]:
    """Give each stretch that has formats: its start, its end, and their place in the page."""
    count = page[-1]
    edges = struct.unpack_from(f"<{count + 1}I", page)
    half_places = page[4 * (count + 1) :: entry_bytes]
    for (start, end), half_place in zip(pairwise(edges), half_places, strict=False):
        if half_place:
            yield start, end, 2 * half_place


def places_of(
    runs: Iterable[FormatRun], pieces: Sequence[TextPiece]
) -> Iterator[tuple[slice, bytes]]:
    """Give where the runs' characters lie in the whole text, each time with their formats."""
    starts = accumulate((piece.length for piece in pieces), initial=0)
    in_stream_order = sorted(zip(pieces, starts, strict=False))
    offsets = [piece.offset for piece, _ in in_stream_order]
    for run in runs:
        first = max(bisect_right(offsets, run.start) - 1, 0)
        for piece, place in in_stream_order[first : bisect_left(offsets, run.end)]:
            start = max(0, (run.start - piece.offset) // piece.width)
            end = min(piece.length, (run.end - piece.offset) // piece.width)
            if start < end:
                yield slice(place + start, place + end), run.formats
