"""Find the header of a CSV file or a sheet: the first row, unless titles stand above it."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from enum import Enum, auto
from itertools import islice, pairwise, zip_longest
from typing import NamedTuple

from ...error import InvalidRequestError
from ..source import Reading
from .rows import TEXT_NAMES, fold, listing, numbered_names
from .selection import NoColumnError

Line = list[str]
# A row's cells, with its number as a spreadsheet shows it.
NumberedLine = tuple[int, Line]

HEADER_WITHIN = 30
_TOP_ROWS = 100
_BY_NUMBER = re.compile(r"#[1-9]\d*")
# What the values of a column can look like, and its name usually doesn't.
_SHAPE = re.compile(
    r"(?P<year>(19|20)\d\d)|(?P<number>\W*\d[\W\dTZeE]*)|(?P<link>\w+://\S+)"
    r"|(?P<flag>(?i:true|false))"
)
# A row is wordy if its cells average a phrase, or one of them is a sentence.
_PHRASE_WORDS = 3
_SENTENCE_WORDS = 6
_CELLS_SHOWN = 5
_WORD_BYTES = 12


class Header(NamedTuple):
    """A table's header row. `number` is 0 if it has none, and `cells` are then "#1" and so on."""

    number: int
    cells: Line

    @property
    def names(self) -> list[str]:
        """The columns' names. The column's number fills a blank one, and follows a repeated one."""
        names: dict[str, None] = {}
        for cell, by_number in zip(self.cells, numbered_names(len(self.cells)), strict=True):
            name = cell.strip() or by_number
            while name in names:
                name += by_number
            names[name] = None
        return list(names)


class Looks(Enum):
    """What a row looks like, beside the rows below it."""

    LIKE_NAMES = auto()
    LIKE_DATA = auto()
    LIKE_EITHER = auto()


def top_lines(lines: Iterable[NumberedLine], reading: Reading) -> list[NumberedLine]:
    """Take the first rows that aren't blank, from `header_row` on."""
    first = reading.header_row or 0
    filled = ((number, line) for number, line in lines if number >= first and not is_blank(line))
    return list(islice(filled, _TOP_ROWS))


def find_header(top: Sequence[NumberedLine], reading: Reading) -> Header:
    """Find the header among a table's `top_lines`, or fail and say what would settle it."""
    asked, wanted = reading.header_row, reading.wanted
    if asked and (not top or top[0][0] != asked):
        raise NoColumnError(
            f"has no header in row {asked}, which is blank or past its end. Pass another "
            "--header-row (header_row=), counting blank rows too."
        )
    if asked:
        return Header(*top[0])
    if not top:
        return Header(0, [])
    only_numbers = all(_BY_NUMBER.fullmatch(name) and name not in top[0][1] for name in wanted)
    if asked == 0 or (wanted and only_numbers):
        return Header(0, numbered_names(usual_width(top)))
    return _row_with(wanted, top) if wanted else _row_of_names(top)


def _row_with(wanted: Sequence[str], top: Sequence[NumberedLine]) -> Header:
    """Take the first row that has the wanted names, if those above it are titles."""
    for place, (number, line) in enumerate(top[:HEADER_WITHIN]):
        if not has_names(line, wanted):
            continue
        is_fuller = all(_filled(above) < _filled(line) for _, above in top[:place])
        if is_fuller or (follows_gap(top, place) and looks_of(top, place) != Looks.LIKE_DATA):
            return Header(number, line)
        raise NoColumnError(
            f"has {listing(wanted)} in row {number}, but not in its first row, "
            f"{listing(top[0][1], _CELLS_SHOWN)}. If row {number} is the header, pass "
            f"--header-row {number} (header_row=)."
        )
    return Header(*top[0])


def _row_of_names(top: Sequence[NumberedLine]) -> Header:
    """Take the first row, unless a lower one is plainly the header, or the first is data."""
    first, width = top[0][1], usual_width(top)
    if len(first) >= width and has_text_name(first):
        return Header(*top[0])
    place = _rival_place(top)
    if place and _is_under_titles(top, place):
        return Header(*top[place])
    place = place or _place_under_wide_title(top)
    if place and not _leaves_some_unnamed(first, top[place][1]):
        number, line = top[place]
        raise InvalidRequestError(
            f"may have its header in row {top[0][0]}, {listing(first, _CELLS_SHOWN)}, or in row "
            f"{number}, {listing(line, _CELLS_SHOWN)}. Say which with --header-row (header_row=), "
            "0 for neither."
        )
    if looks_of(top, 0) == Looks.LIKE_DATA and not _has_numbers_for_names(first):
        raise InvalidRequestError(
            f"has no header row, it seems: it starts with {listing(first, _CELLS_SHOWN)}. Pass "
            f"--header-row (header_row=): 0 if it has none, {top[0][0]} if that is the header, or "
            "the header's own row."
        )
    return Header(*top[0])


def _has_numbers_for_names(line: Line) -> bool:
    """Whether a row names columns for years, or counts them from 0 as pandas does."""
    numbers = [cell for cell in map(str.strip, line) if cell.isdigit()]
    counts_from_0 = len(numbers) > 2 and numbers == list(map(str, range(len(numbers))))
    return counts_from_0 or list(map(_shape, numbers)).count("year") > 1


def _rival_place(top: Sequence[NumberedLine]) -> int:
    """Find a lower row that may be the header, or give 0.

    That is the first to fill every column, or else one that a blank row sets off.
    """
    width = usual_width(top)
    counts = [min(_filled(line), width) for _, line in top[:HEADER_WITHIN]]
    if fullest := counts.index(max(counts)):
        return fullest
    for place in range(1, len(counts)):
        if follows_gap(top, place) and top[place][1] != top[0][1]:
            is_under_title = place == 1 and width == 1
            return place if is_under_title or looks_of(top, place) == Looks.LIKE_NAMES else 0
    return 0


def _place_under_wide_title(top: Sequence[NumberedLine]) -> int:
    """Find the next full row if it reads as a header, so that the first may be a title. Or 0."""
    first, width = top[0][1], usual_width(top)
    for place, (_, line) in enumerate(top[:HEADER_WITHIN]):
        if line != first and _filled(line) >= width:
            looks = looks_of(top, place)
            is_hinted = has_text_name(line) or (_is_prose(first) and not _is_prose(line))
            is_rival = looks == Looks.LIKE_NAMES or (looks == Looks.LIKE_EITHER and is_hinted)
            return place if is_rival else 0
    return 0


def _is_prose(line: Line) -> bool:
    """Whether a space follows each separator, as it follows a comma in a sentence."""
    return all(cell.startswith(" ") for cell in line[1:])


def _is_under_titles(top: Sequence[NumberedLine], place: int) -> bool:
    """Whether the rival row is plainly the header."""
    first, line = top[0][1], top[place][1]
    looks, is_fuller = looks_of(top, place), _filled(first) < _filled(line)
    # What stands above may be a table of its own.
    if _filled(first) > 1 and place > 2 and looks_of(top[:place], 0) == Looks.LIKE_NAMES:
        return False
    if looks == Looks.LIKE_EITHER:
        return is_fuller and follows_gap(top, place)
    # A survey has its questions in the first row, and under them "Response" again and again.
    if _leaves_some_unnamed(first, line) and len(set(line)) < len(line):
        return False
    return looks == Looks.LIKE_NAMES and (is_fuller or len(line) == 1)


def _leaves_some_unnamed(first: Line, rival: Line) -> bool:
    """Whether the first row can be a header with blank names, though a lower row is fuller."""
    return 1 < _filled(first) < _filled(rival) <= len(first)


def looks_of(top: Sequence[NumberedLine], place: int) -> Looks:
    """Compare a row with those below it. A header has words, or years, where they have numbers."""
    line = [cell.strip() for cell in top[place][1]]
    shapes = list(map(_shape, line))
    below = [other[: len(line)] for _, other in top[place + 1 :] if other != top[place][1]]
    columns = [[cell.strip() for cell in column] for column in zip_longest(*below, fillvalue="")]

    usual_shapes = map(_usual_shape, columns)
    alike = [
        shape == usual
        for cell, shape, usual in zip(line, shapes, usual_shapes, strict=False)
        if cell and usual
    ]
    if alike and all(alike):
        return Looks.LIKE_DATA
    if alike:
        return Looks.LIKE_EITHER if any(alike) else Looks.LIKE_NAMES

    # With only words below it, a row is data if it is wordy, or one of its values recurs.
    if has_text_name(line):
        return Looks.LIKE_NAMES
    is_survey = _count_questions(line) > 1 and not any(map(_count_questions, below[:1]))
    is_wordy = _is_wordy(line) and not is_survey
    pairs = zip(line, columns, strict=False)
    recurs = len(line) > 1 and any(cell and cell in column for cell, column in pairs)
    is_lone_record = not below and "number" in shapes
    return Looks.LIKE_DATA if is_wordy or recurs or is_lone_record else Looks.LIKE_EITHER


def _usual_shape(column: Line) -> str | None:
    shapes = Counter(_shape(cell) for cell in column if cell)
    return max(shapes, key=shapes.__getitem__, default=None)


def _shape(cell: str) -> str | None:
    match = _SHAPE.fullmatch(cell)
    return match.lastgroup if match else None


def _is_wordy(line: Line) -> bool:
    words = list(map(_count_words, line))
    return sum(words) >= _PHRASE_WORDS * len(words) or max(words) >= _SENTENCE_WORDS


def _count_questions(line: Line) -> int:
    return sum("?" in cell for cell in line)


def _count_words(cell: str) -> int:
    """Count a cell's words. In scripts that put no spaces between them, go by its length."""
    by_length = 0 if cell.isascii() else len(cell.encode(errors="replace")) // _WORD_BYTES
    return max(len(cell.split()), by_length)


def has_text_name(line: Line) -> bool:
    return not TEXT_NAMES.isdisjoint(map(fold, line))


def _filled(line: Line) -> int:
    """Count a row's filled cells. The first always counts, as pandas leaves its index unnamed."""
    return 1 + sum(bool(cell.strip()) for cell in line[1:])


def has_names(line: Line, wanted: Sequence[str]) -> bool:
    """Whether a row, as a header, would have all these columns."""
    names = {*map(fold, line), *numbered_names(len(line))}
    return all(fold(name) in names for name in wanted)


def is_blank(line: Line) -> bool:
    return not any(map(str.strip, line))


def usual_width(top: Sequence[NumberedLine]) -> int:
    """Find the number of cells that most rows have. Of two that are as common, the larger."""
    widths = Counter(len(line) for _, line in top)
    return max(widths, key=lambda width: (widths[width], width), default=1)


def follows_gap(top: Sequence[NumberedLine], place: int) -> bool:
    """Whether a blank row stands above this one, in a table that isn't double-spaced."""
    numbers = [number for number, _ in top[: place + 4]]
    gaps = [below - above > 1 for above, below in pairwise(numbers)]
    return 0 < place <= len(gaps) and gaps[place - 1] and not all(gaps)
