"""Lay the files end to end, and find what lies under any point of that line.

What lies there is a whole file, a range of the rows of a line-based file, or a row group.
"""

import random
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import accumulate, filterfalse, groupby

from ..billing.bill import take
from ..extract.source import ByteRanges, Span, StoredTexts, Texts
from ..find import File
from .parts import Part, ranges_around
from .plan import Plan, text_bytes_in

_WHOLE_FILE_BYTES = 1 << 20
# A range is so small a share of all the data, within these sizes.
_RANGES, _SHORTEST_RANGE, _LONGEST_RANGE = 65_536, 4 << 10, 16 << 10
# A range of a text lacks one overlap and ends in a short chunk, which must not matter. These are
# its least bytes for each token of overlap, for each token of a chunk that is billed with a query,
# and with a splitter of which we know nothing.
_BYTES_PER_OVERLAP, _BYTES_PER_CHUNK_TOKEN, _BYTES_WITH_SPLITTER = 4_000, 800, 256 << 10
# Row groups are thinned as if to count so much text of them all, but at least so much of each.
_COUNTED_BYTES, _LEAST_COUNTED_BYTES = 100_000_000, 256 << 10
# The length of an image or a clip: a guess at its cost, as so many bytes of text.
_MEDIA_LENGTH = 50_000
# A file that is this much of the line would be under one of the first points anyway.
_ALWAYS_READ_SHARE = 1 / 32
# A ten-thousandth of the text that is counted. A row as long in proportion could sway the sum.
_SWAYING_CHARS = _COUNTED_BYTES // 10_000


@dataclass(frozen=True)
class Draw:
    """What a point fell on. Two are equal if they are the same span of the same file.

    Attributes:
        file: The file's number.
        span: Tells the file's spans apart. None stands for the whole file.
        length: How much of the line it takes, which is in proportion to its chance.
    """

    file: int
    span: int | None
    part: Part = field(compare=False)
    length: float = field(compare=False)


class FileLine:
    """The files, end to end. Each is as long as a guess at its bytes of text.

    Attributes:
        files: All the files, each as one draw, by number.
        apart: Those that are not on the line: they take no time, or are too large to leave out.
        length, size: The length of the line, and the stored bytes of its files.
    """

    def __init__(self, plan: Plan, files: list[File]) -> None:
        self._plan = plan
        parts = [Part(file, plan.format_of(file)) for file in files]
        # Like beside like, so that neighbouring points differ little.
        parts.sort(key=lambda part: (part.format.name, part.size.bit_length() // 2))
        self.files = [
            Draw(number, None, part, self._guess_length(part)) for number, part in enumerate(parts)
        ]
        self.apart: list[Draw] = []
        rest = sum(each.length for each in self.files)
        for each in sorted(self.files, key=lambda each: -each.length):
            is_large = each.length > rest * _ALWAYS_READ_SHARE
            if not each.length or (is_large and not self._is_divisible(each.part)):
                self.apart.append(each)
                rest -= each.length
        self._on_line = list(filterfalse(set(self.apart).__contains__, self.files))
        self._edges = [0, *accumulate(each.length for each in self._on_line)]
        self.length = self._edges[-1]
        self.size = sum(each.part.size for each in self._on_line)
        self._divisions: dict[Draw, Sequence[Span] | ByteRanges] = {}

    def draws_at(self, points: Iterable[float]) -> list[Draw]:
        """Give what lies under each point. The points ascend, from 0 up to 1."""
        draws = []
        positions = (point * self.length for point in points)
        for index, own in groupby(positions, self._index_at):
            whole, start = self._on_line[index], self._edges[index]
            draws += self._draws_in(whole, [(position - start) / whole.length for position in own])
        return draws

    def _index_at(self, position: float) -> int:
        return min(bisect_right(self._edges, position), len(self._on_line)) - 1

    def _draws_in(self, whole: Draw, shares: list[float]) -> list[Draw]:
        """Give what lies at each of these shares of the way through one file."""
        part, size, draws = whole.part, self._range_size(whole.part), []
        if whole not in self._divisions and self._is_divisible(part):
            self._divisions[whole] = part.division(self._plan, size)
        division = self._divisions.get(whole)
        if isinstance(division, ByteRanges):
            offsets = [min(int(share * part.size), part.size - 1) for share in shares]
            spans = ranges_around(part.file, division, size, offsets)
            draws = [self._span(whole, each.where[0], each, part.size) for each in spans]
        elif division:
            ends = list(accumulate(span.size for span in division))
            places = [bisect_right(ends, share * ends[-1], hi=len(ends) - 1) for share in shares]
            draws = [self._span(whole, at, division[at], ends[-1]) for at in places]
        return draws or [whole] * len(shares)

    def _span(self, whole: Draw, key: int, span: Span, all_spans_size: int) -> Draw:
        """Make the draw of one span of a file."""
        length, share = whole.length * span.size / all_spans_size, 1.0
        if not whole.part.format.streams:
            # A row group can be far larger than a sample needs.
            share = min(1, max(_COUNTED_BYTES / self.length, _LEAST_COUNTED_BYTES / max(length, 1)))
        return Draw(whole.file, key, whole.part._replace(span=span, share=share), length)

    def _range_size(self, whole: Part) -> int:
        """Decide how many bytes a range of this file's rows takes."""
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
        return whole.size > _WHOLE_FILE_BYTES and whole.can_be_divided and not is_truncated

    def _guess_length(self, whole: Part) -> float:
        """Guess the file's bytes of text: 0 if no model takes it."""
        if whole.file.omission or all(map(whole.format.unwanted_by, self._plan.models)):
            return 0
        return text_bytes_in(whole.file, whole.format) if whole.format.weight else _MEDIA_LENGTH


def thinned(content: Texts | StoredTexts, part: Part, seed: int) -> list[tuple[Texts, float]]:
    """Draw the part's share of these rows, in groups, each with the times that it counts.

    A row group can only be decoded whole, but counting takes far longer than decoding. A text that
    is long enough to sway the sum is always drawn, and stands for itself alone. So is an empty one,
    which has a problem to report.
    """
    if isinstance(content, Texts):
        content = StoredTexts(list(map(len, content.texts)), partial(_only, content))
    lengths, only = content
    total, longest = sum(lengths), _SWAYING_CHARS / part.share
    ordinary = [length if length < longest else 0 for length in lengths]
    if not any(ordinary):
        return [(only(range(len(lengths))), 1)]
    # Every `step`th row is drawn, and each such set has a chance in proportion to its length.
    # With equal chances the sum would be too high, as short rows have more tokens for their size.
    step = round(1 / part.share)
    (row,) = random.Random(f"{seed} {part.size} {total}").choices(range(len(lengths)), ordinary)
    drawn = [at for at in range(row % step, len(lengths), step) if ordinary[at]]
    always = [] if all(ordinary) else [at for at, length in enumerate(ordinary) if not length]
    weight = sum(ordinary) / sum(take(lengths, drawn))
    return [(only(drawn), weight), (only(always), 1)]


def _only(content: Texts, places: Sequence[int]) -> Texts:
    """Give the texts at these positions, which ascend."""
    moved = {old: new for new, old in enumerate(places)} if content.refusals else {}
    return Texts(
        take(content.texts, places),
        take(content.rows, places),
        take(content.fields, places),
        [
            each._replace(place=moved[each.place])
            for each in content.refusals
            if each.place in moved
        ],
        take(content.record_ids, places),
    )
