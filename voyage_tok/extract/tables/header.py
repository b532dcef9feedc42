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
CELLS_SHOWN = 5
_TOP_ROWS = 100
_BY_NUMBER = re.compile(r"#[1-9]\d*")
# What the values of a column can look like, and its name usually doesn't.
_SHAPE = re.compile(
    r"(?P<year>(19|20)\d\d)|(?P<number>\W*\d[\W\dTZeE]*)|(?P<link>\w+://\S+)"
    r"|(?P<flag>(?i:true|false))"
)
# Four words, or about as much of a script that puts no spaces between them.
_PHRASE = re.compile(r"\S(?:\s++\S++){3}|[\u0e00-\U0010ffff]{12}")


class Header(NamedTuple):
    """A table's header row.

    Attributes:
        number: 0 if the table has none. `cells` are then "#1", "#2" and so on.
        is_assumed: Whether only its place says that it is the header, and not a title or data.
    """

    number: int
    cells: Line
    is_assumed: bool = False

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
        return Header(0, numbered_names(_usual_width(top)))
    return _header_with(wanted, top) if wanted else _header_under_titles(top)


def _header_with(wanted: Sequence[str], top: Sequence[NumberedLine]) -> Header:
    """Take the first row that has the wanted names, if it is fuller than those above or set off."""
    for place, (number, line) in enumerate(top[:HEADER_WITHIN]):
        if not has_names(line, wanted):
            continue
        is_set_off = _follows_gap(top, place) and _looks(top, place) != Looks.LIKE_DATA
        if is_set_off or _is_fuller(top, place):
            return Header(number, line)
        raise NoColumnError(_which_header(top[0], top[place]))
    return Header(*top[0])


def _header_under_titles(top: Sequence[NumberedLine]) -> Header:
    """Take the first row that is no title, and fail if the rows below it speak against that."""
    place, *lower = _without_titles(top)
    (number, line), looks = top[place], _looks(top, place)
    if looks == Looks.LIKE_DATA:
        raise InvalidRequestError(
            f"has no header row, it seems: row {number} is {listing(line, CELLS_SHOWN)}. Pass "
            f"--header-row (header_row=): 0 if it has none, {number} if that is the header, or "
            "the header's own row."
        )
    if place and looks == Looks.LIKE_EITHER and not _follows_gap(top, place):
        raise InvalidRequestError(_which_header(top[0], top[place]))
    # The row may be a wide title. The header would then follow a blank row, or be next.
    set_off = [each for each in lower if _follows_gap(top, each)]
    rivals = [] if has_text_name(line) else set_off[:1] + lower[:1]
    for rival in rivals:
        if top[rival][1] != line and _looks(top, rival) == Looks.LIKE_NAMES:
            raise InvalidRequestError(_which_header(top[place], top[rival]))
    return Header(number, line, is_assumed=looks == Looks.LIKE_EITHER)


def _without_titles(top: Sequence[NumberedLine]) -> list[int]:
    """Give the places of the first rows, but for those that end in the left half of the table.

    One wider row is a title too, if a row of names stands out below it.
    """
    reaches = [_reach(line) for _, line in top[:HEADER_WITHIN]]
    columns = min(max(reaches), _usual_width(top))
    first, *lower = (place for place, reach in enumerate(reaches) if 2 * reach > columns)
    if lower and not has_text_name(top[first][1]):
        second = lower[0]
        is_named = has_text_name(top[second][1]) and _is_fuller(top, second)
        if (is_named or _follows_gap(top, second)) and _looks(top, second) == Looks.LIKE_NAMES:
            return lower
    return [first, *lower]


def _which_header(upper: NumberedLine, lower: NumberedLine) -> str:
    """Ask the user to choose between two rows."""
    first, second = (f"row {at}, {listing(line, CELLS_SHOWN)}" for at, line in (upper, lower))
    return (
        f"may have its header in {first}, or in {second}. Say which with --header-row "
        "(header_row=), 0 for neither."
    )


def _looks(top: Sequence[NumberedLine], place: int) -> Looks:
    """Judge a row by those of its cells that tell. If none does, a phrase makes it data."""
    line = top[place][1]
    # pandas numbers the columns that have no names.
    if ["0", "1", "2"] in (line[:3], line[1:4]):
        return Looks.LIKE_EITHER
    below = [other[: len(line)] for _, other in top[place + 1 :] if other != line]
    columns = list(zip_longest(line, *below, fillvalue=""))
    verdicts = {_cell_looks(cell.strip(), column) for cell, *column in columns}
    verdicts.discard(Looks.LIKE_EITHER)
    if len(verdicts) == 1:
        return verdicts.pop()
    if not verdicts and any(_PHRASE.search(cell.strip()) for cell in line):
        return Looks.LIKE_DATA
    return Looks.LIKE_EITHER


def _cell_looks(cell: str, column: Line) -> Looks:
    """Judge a cell by the column below it. A name is a word, or a year, above numbers."""
    if not cell:
        return Looks.LIKE_EITHER
    if fold(cell) in TEXT_NAMES:
        return Looks.LIKE_NAMES
    values = [value for value in map(str.strip, column) if value]
    if cell in values:
        return Looks.LIKE_DATA
    shapes = Counter(map(_shape, values or [cell]))
    ((usual_shape, _),) = shapes.most_common(1)
    if usual_shape is None:
        return Looks.LIKE_EITHER
    return Looks.LIKE_DATA if _shape(cell) == usual_shape else Looks.LIKE_NAMES


def _shape(cell: str) -> str | None:
    """Say whether a cell is a year, a number or date, a link or a flag. None for words."""
    match = _SHAPE.fullmatch(cell)
    return match.lastgroup if match else None


def has_text_name(line: Line) -> bool:
    return not TEXT_NAMES.isdisjoint(map(fold, line))


def has_names(line: Line, wanted: Sequence[str]) -> bool:
    """Whether a row, as a header, would have all these columns."""
    names = {*map(fold, line), *numbered_names(len(line))}
    return all(fold(name) in names for name in wanted)


def is_blank(line: Line) -> bool:
    return not any(map(str.strip, line))


def _reach(line: Line) -> int:
    """Give the number of a row's last filled column."""
    return max(number for number, cell in enumerate(line, 1) if cell.strip())


def _is_fuller(top: Sequence[NumberedLine], place: int) -> bool:
    """Whether a row has more filled cells than any above it."""
    # The first column is not counted, as pandas leaves its index unnamed.
    *above, own = (sum(bool(cell.strip()) for cell in line[1:]) for _, line in top[: place + 1])
    return all(count < own for count in above)


def _usual_width(top: Sequence[NumberedLine]) -> int:
    """Find the number of cells that most rows have. Of two that are as common, the larger."""
    widths = Counter(len(line) for _, line in top)
    return max(widths, key=lambda width: (widths[width], width))


def _follows_gap(top: Sequence[NumberedLine], place: int) -> bool:
    """Whether a blank row stands above this one, in a table that isn't double-spaced."""
    numbers = [number for number, _ in top[: place + 4]]
    gaps = [below - above > 1 for above, below in pairwise(numbers)]
    return place > 0 and gaps[place - 1] and not all(gaps)
