"""Lay the files end to end, and find what lies under any point of that line.

What lies there is a whole file, a range of the rows of a line-based file, or a row group.
"""

from bisect import bisect_right
from collections.abc import Iterable, Sequence
from itertools import accumulate, groupby
from typing import NamedTuple

from ..extract.source import ByteRanges, Span
from ..find import File
from .parts import Part
from .plan import Plan
from .spans import can_be_divided, division_of, ranges_around
from .survey import SAMPLE_BYTES, text_in

_WHOLE_FILE_BYTES = 1 << 20
# A range is so small a share of all the data, within these sizes.
_RANGES, _SHORTEST_RANGE, _LONGEST_RANGE = 65_536, 4 << 10, 16 << 10
# A range of a text lacks one overlap and ends in a short chunk, which must not matter. These are
# its least bytes for each token of overlap, for each token of a chunk that is billed with a query,
# and with a splitter of which we know nothing.
_BYTES_PER_OVERLAP, _BYTES_PER_CHUNK_TOKEN, _BYTES_WITH_SPLITTER = 4_000, 800, 256 << 10
# Of a row group, at least this much text is counted.
_LEAST_COUNTED_BYTES = 256 << 10
# The length of an image or a clip: a guess at its cost, as so many bytes of text.
_MEDIA_LENGTH = 50_000
# A file that is this much of the line would be under one of the first points anyway.
_ALWAYS_READ_SHARE = 1 / 32


class Draw(NamedTuple):
    """What a point fell on: a file's number, and which of its spans, or None for all of it."""

    file: int
    span: int | None = None


class FileLine:
    """The files, end to end. Each is as long as a guess at its bytes of text.

    Attributes:
        files: All the files, each as one part, by number.
        apart: Those that are not on the line: they take no time, or are too large to leave out.
        length, size: The length of the line, and the stored bytes of its files.
    """

    def __init__(self, plan: Plan, files: list[File]) -> None:
        self._plan = plan
        self.files = [Part(file, plan.format_of(file)) for file in files]
        # Like beside like, so that neighbouring points differ little.
        self.files.sort(key=lambda part: (part.format.name, part.size.bit_length() // 2))
        self._lengths = list(map(self._guess_length, self.files))
        apart = self._always_read()
        self.apart = [Draw(number) for number in sorted(apart)]
        self._numbers = [number for number in range(len(self.files)) if number not in apart]
        self._edges = [0, *accumulate(self._lengths[number] for number in self._numbers)]
        self.length = self._edges[-1]
        self.size = sum(self.files[number].size for number in self._numbers)
        self._divisions: dict[int, Sequence[Span] | ByteRanges] = {}
        self._spans: dict[Draw, tuple[Part, float]] = {}

    def draws_at(self, points: Iterable[float]) -> list[Draw]:
        """Give what lies under each point. The points ascend, from 0 up to 1."""
        draws = []
        positions = (point * self.length for point in points)
        for index, own in groupby(positions, self._index_at):
            number, start = self._numbers[index], self._edges[index]
            shares = [(position - start) / self._lengths[number] for position in own]
            draws += self._draws_in(number, shares)
        return draws

    def part_of(self, draw: Draw) -> Part:
        return self.files[draw.file] if draw.span is None else self._spans[draw][0]

    def length_of(self, draw: Draw) -> float:
        """Give how much of the line it takes, which is in proportion to its chance."""
        return self._lengths[draw.file] if draw.span is None else self._spans[draw][1]

    def _index_at(self, position: float) -> int:
        return min(bisect_right(self._edges, position), len(self._numbers)) - 1

    def _draws_in(self, number: int, shares: list[float]) -> list[Draw]:
        """Give what lies at each of these shares of the way through one file."""
        whole, size = self.files[number], self._range_size(self.files[number])
        if number not in self._divisions:
            is_divisible = self._is_divisible(whole)
            self._divisions[number] = division_of(self._plan, whole, size) if is_divisible else []
        division = self._divisions[number]
        if isinstance(division, ByteRanges):
            offsets = [min(int(share * whole.size), whole.size - 1) for share in shares]
            spans = ranges_around(whole.file, division, size, offsets)
            draws = [self._draw(Draw(number, each.where[0]), each, whole.size) for each in spans]
        elif division:
            ends = list(accumulate(span.size for span in division))
            places = [bisect_right(ends, share * ends[-1], hi=len(ends) - 1) for share in shares]
            draws = [self._draw(Draw(number, at), division[at], ends[-1]) for at in places]
        else:
            draws = []
        return draws or [Draw(number)] * len(shares)

    def _draw(self, draw: Draw, span: Span, all_spans_size: int) -> Draw:
        """Note the part and the length of a span that was drawn."""
        whole = self.files[draw.file]
        length = self._lengths[draw.file] * span.size / all_spans_size
        share = 1.0
        if not whole.format.streams:
            # A row group can be far larger than a sample needs.
            share = min(1, max(SAMPLE_BYTES / self.length, _LEAST_COUNTED_BYTES / max(length, 1)))
        self._spans[draw] = whole._replace(span=span, share=share), length
        return draw

    def _range_size(self, whole: Part) -> int:
        plan = self._plan
        size = min(max(self.size // _RANGES, _SHORTEST_RANGE), _LONGEST_RANGE)
        if not whole.format.is_plain:
            return size
        if plan.splitter is not None:
            size = _BYTES_WITH_SPLITTER
        if plan.query or plan.searches:
            chunk_tokens = plan.chunk_tokens or max(model.context for model in plan.models)
            size = max(size, chunk_tokens * _BYTES_PER_CHUNK_TOKEN)
        return max(size, plan.overlap * _BYTES_PER_OVERLAP)

    def _is_divisible(self, whole: Part) -> bool:
        # What the server keeps of a whole document can't be told from a range of it.
        is_truncated = self._plan.truncate and whole.format.is_plain
        return whole.size > _WHOLE_FILE_BYTES and can_be_divided(whole) and not is_truncated

    def _guess_length(self, whole: Part) -> float:
        """Guess the file's bytes of text: 0 if no model takes it."""
        if whole.file.omission or all(map(whole.format.unwanted_by, self._plan.models)):
            return 0
        return text_in(whole.file, whole.format) if whole.format.weight else _MEDIA_LENGTH

    def _always_read(self) -> set[int]:
        lengths, rest = self._lengths, sum(self._lengths)
        apart = {number for number, length in enumerate(lengths) if not length}
        for number in sorted(range(len(lengths)), key=lengths.__getitem__, reverse=True):
            is_large = lengths[number] > rest * _ALWAYS_READ_SHARE
            if is_large and not self._is_divisible(self.files[number]):
                apart.add(number)
                rest -= lengths[number]
        return apart
