"""Cut a large file into spans that can be read apart: row groups, or ranges of whole rows."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from itertools import pairwise
from typing import IO, TypeVar

from ..extract.decoding import BLOCK_BYTES
from ..extract.source import ByteRanges, Span
from ..find import File
from . import parts
from .parts import Part
from .plan import Plan

_REMOTE_THREADS = 8

# Gives the first start of a row at or after an offset.
_RowStart = Callable[[int], int]
_Found = TypeVar("_Found")


def parts_of(plan: Plan, file: File) -> list[Part]:
    """Divide a file into the parts that a full reading takes."""
    kind = plan.format_of(file)
    if kind.is_plain and 0 < file.size < BLOCK_BYTES and plan.bundles and file.is_plain_local:
        return [Part(file, kind, is_short=True)]
    whole = Part(file, kind)
    if whole.size <= parts.PART_BYTES or not kind.exact_spans:
        return [whole]
    spans = division_of(plan, whole, parts.PART_BYTES)
    if isinstance(spans, ByteRanges):
        spans = _tiles(file, spans, parts.PART_BYTES)
    if not spans:
        return [whole]
    last = len(spans) - 1
    return [Part(file, kind, span, is_last=number == last) for number, span in enumerate(spans)]


def can_be_divided(whole: Part) -> bool:
    return bool(whole.format.parts) and whole.file.can_seek


def division_of(plan: Plan, whole: Part, size: int) -> Sequence[Span] | ByteRanges:
    """Ask the file's reader for spans of about `size` bytes. Empty if it must be read whole."""
    if can_be_divided(whole):
        images = any(map(whole.format.gives_images_to, plan.models))
        # Whoever reads the file whole meets the same fault, and reports it.
        with suppress(Exception), whole.open(plan, images) as source:
            return whole.format.spans(source, size)
    return []


def ranges_around(file: File, ranges: ByteRanges, size: int, offsets: list[int]) -> list[Span]:
    """Give the range that holds each of the ascending offsets. Empty if the file can't be read.

    A range is the rows that start within the same `size` bytes, so ranges never overlap, and one
    with a very long row is as long as that row.
    """
    edges = _search(file, ranges, partial(_edges_around, size), offsets)
    return [Span(stop - start, (start, ranges.settled)) for start, stop in edges]


def _tiles(file: File, ranges: ByteRanges, size: int) -> list[Span]:
    """Give all the ranges of the file, in order. Empty if it can't be read."""
    starts = _search(file, ranges, _starts_after, range(0, file.size, size))
    edges = pairwise(sorted({*starts, file.size}))
    return [Span(stop - start, (start, ranges.settled)) for start, stop in edges]


def _starts_after(row_start: _RowStart, offsets: Iterable[int]) -> Iterator[int]:
    start = -1
    for offset in offsets:
        # A long row is searched once, however many offsets lie in it.
        if offset > start:
            start = row_start(offset)
            yield start


def _edges_around(
    size: int, row_start: _RowStart, offsets: Iterable[int]
) -> Iterator[tuple[int, int]]:
    start = stop = 0
    for offset in offsets:
        if offset >= stop:
            # In a long row, the range starts far before the offset: look back in growing steps.
            back = 0
            while (stop := row_start(max(offset // size - back, 0) * size)) > offset:
                back = 4 * back + 1
        while stop <= offset:
            start, stop = stop, row_start((stop // size + 1) * size)
        yield start, stop


def _search(
    file: File,
    ranges: ByteRanges,
    find: Callable[[_RowStart, Iterable[int]], Iterator[_Found]],
    offsets: Sequence[int],
) -> list[_Found]:
    """Open the file and run `find` on it. For a remote file, several threads share the offsets."""

    def row_start(opened: IO[bytes], offset: int) -> int:
        if 0 < offset < file.size:
            return ranges.row_start(opened, offset)
        return min(offset, file.size)

    def search(some: Sequence[int]) -> list[_Found]:
        # Only the edges of rows are sought here. Their reader looks for keys.
        with file._replace(screened=False).open(small_reads=True) as opened:
            return list(find(partial(row_start, opened), some))

    # Whoever reads the file whole meets the same fault, and reports it.
    with suppress(Exception):
        if not file.is_remote:
            return search(offsets)
        step = len(offsets) // _REMOTE_THREADS + 1
        shares = [offsets[at : at + step] for at in range(0, len(offsets), step)]
        with ThreadPoolExecutor(_REMOTE_THREADS) as threads:
            return [each for found in threads.map(search, shares) for each in found]
    return []
