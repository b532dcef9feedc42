"""Which row of a table or a sheet is its header: the first, unless it plainly can't be."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from ..source import Reading
from .columns import fold, is_figure, is_words, listing

Row = list[str]
Numbered = tuple[int, Row]

BY_NUMBER = re.compile(r"#[1-9]\d{0,5}")
# How far down a header may stand, below titles and notes.
_HEADER_WITHIN = 30
_TELLING_ROWS = 100
_YEAR = re.compile(r"(19|20)\d\d")
_VALUE_MARK = re.compile(r"[\d@/\\]")
_USUAL_NAMES = {
    "id",
    "text",
    "content",
    "body",
    "document",
    "chunk",
    "passage",
    "sentence",
    "input",
}
_NAME_WORDS = _USUAL_NAMES | {"name", "title", "description", "question", "comment", "review"}


class Header(NamedTuple):
    """`number` is 0 for no header. `doubt` says why it may be wrong, and continues "a.csv "."""

    number: int
    names: Row
    doubt: str = ""

    def has(self, wanted: Sequence[str]) -> bool:
        names = {*map(fold, self.names), *numbered_names(len(self.names))}
        return all(fold(name) in names for name in wanted)


def numbered_names(width: int) -> Row:
    return [f"#{place}" for place in range(1, width + 1)]


def usual_width(rows: Sequence[Numbered]) -> int:
    widths = Counter(len(row) for _, row in rows)
    return max(widths, key=lambda width: (widths[width], width), default=1)


def find_header(rows: Sequence[Numbered], reading: Reading) -> Header:
    """`rows` are the first that aren't blank, from `reading.header_row` on."""
    wanted = reading.wanted
    if not rows:
        return Header(0, [])
    by_number = wanted and all(BY_NUMBER.fullmatch(w) and w not in rows[0][1] for w in wanted)
    if reading.header_row == 0 or (by_number and reading.header_row is None):
        return Header(0, numbered_names(usual_width(rows)))
    first = Header(*rows[0])
    if reading.header_row or (wanted and first.has(wanted)):
        return first
    rows = rows[:_TELLING_ROWS]
    return _with_names(rows, wanted) if wanted else _without_names(rows)


def _with_names(rows: Sequence[Numbered], wanted: Sequence[str]) -> Header:
    """A lower row that has the wanted names may only have them as values."""
    for place, (number, row) in enumerate(rows[:_HEADER_WITHIN]):
        if Header(number, row).has(wanted) and any(not is_figure(name) for name in wanted):
            is_wider = all(_named(above) < _named(row) for _, above in rows[:place])
            stands_out = _follows_gap(rows, place) or _tops_figures(row, rows[place + 1 :])
            under_title = place == 1 and len(row) == 1 and " " in rows[0][1][0].strip()
            if is_wider or under_title or (stands_out and _are_names(row)):
                return Header(number, row)
            doubt = (
                f"has {listing(wanted)} in row {number}, but not in its first row, "
                f"{listing(rows[0][1])}. If row {number} is the header, pass --header-row "
                f"{number} (header_row=)."
            )
            return Header(*rows[0], doubt)
    return Header(*rows[0])


def _without_names(rows: Sequence[Numbered]) -> Header:
    """Titles leave columns unnamed. The first row that names all must also read as a header."""
    first, width = Header(*rows[0]), usual_width(rows)
    filled = Counter(n for _, row in rows for n, cell in enumerate(row[:width]) if cell.strip())
    # pandas leaves the first column, its index, unnamed.
    used = [n for n, count in filled.items() if n and count > 1]
    place = next(
        (
            place
            for place, (_, row) in enumerate(rows[:_HEADER_WITHIN])
            if all(n < len(row) and row[n].strip() for n in used)
        ),
        0,
    )
    is_single = not used and len(rows) > 2 and _named(first.names) == 1
    if is_single and _follows_gap(rows, 1):
        place = 1
    if not place or _has_usual_name(first.names):
        return first
    number, row = rows[place]
    gap, is_usual = _follows_gap(rows, place), _has_usual_name(row)
    if is_single:
        is_title = " " in first.names[0].strip()
        sure, likely = is_title and is_usual, is_usual or (is_title and " " not in row[0].strip())
    else:
        # Only the row right above, which may name groups of columns, can be as full as data.
        titles = all(_named(above) < 2 or len(above) < width for _, above in rows[: place - 1])
        below = rows[place + 1 :]
        tops = _tops_figures(row, below)
        is_regular = gap or sum(len(each) == len(row) for _, each in below) >= 0.9 * len(below)
        sure = _are_names(row) and (
            (tops and is_regular and titles) or (gap and (tops or is_usual))
        )
        is_prose = all(cell.startswith(" ") for _, each in rows for cell in each[1:])
        likely = not is_prose and _named(first.names) == 1 and (gap or len(first.names) != 2)
    if sure:
        return Header(number, row)
    doubt = (
        f"may have its header in row {first.number}, {listing(first.names)}, or in row {number}, "
        f"{listing(row)}. Say which with --header-row (header_row=), or name a --field (field=)."
    )
    return first._replace(doubt=doubt) if likely else first


def is_data(names: Row, body: Sequence[Numbered], place: int) -> bool:
    """Whether the supposed header reads as a title or as data. `place` is the text column's."""
    body = body[:_TELLING_ROWS]
    if _is_value(names[0]) and not _YEAR.fullmatch(names[0].strip()):
        return True
    if place and not names[place].strip():
        return True
    if _tops_figures(names, body):
        return False
    for n, name in enumerate(names):
        if n != place and name.strip() and (_is_value(name) or name in _column(body, n)):
            return True
    name = names[place].strip()
    words = fold(name).split()
    is_long = len(words) > 4 or (len(words) == 1 and len(name) > 12 and min(name) >= "\u0e00")
    is_phrase = len(words) > 2 and not _NAME_WORDS & set(words)
    return is_long or is_phrase or name.endswith((".", "!", "。", "\uff01", "\uff1f"))


def _tops_figures(row: Row, below: Sequence[Numbered]) -> bool:
    """Whether a cell is a name above numbers, dates or ids, or a year above other numbers."""
    for n, cell in enumerate(row):
        values = _column(below, n)
        if _YEAR.fullmatch(cell.strip()):
            values = [] if any(map(_YEAR.fullmatch, values)) or len(row) < 3 else values
        elif not is_words(cell):
            continue
        if values and sum(not is_words(value) for value in values) >= 0.75 * len(values):
            return True
    return False


def _column(rows: Sequence[Numbered], place: int) -> Row:
    return [row[place] for _, row in rows if place < len(row) and row[place].strip()]


def _has_usual_name(row: Row) -> bool:
    return not _USUAL_NAMES.isdisjoint(map(fold, row))


def _are_names(row: Row) -> bool:
    return all(_YEAR.fullmatch(cell.strip()) or not _is_value(cell) for cell in row)


def _is_value(cell: str) -> bool:
    """Unlike "#", "No" and "user.name", which are names though they are no text."""
    return bool(_VALUE_MARK.search(cell)) and not is_words(cell)


def _named(row: Row) -> int:
    """How many columns the row would name. An index needs no name."""
    named = sum(bool(cell.strip()) for cell in row)
    return named + (named == len(row) - 1 and not row[0].strip())


def _follows_gap(rows: Sequence[Numbered], place: int) -> bool:
    """Whether a blank row stands above, in a table that isn't double-spaced."""
    gaps = [b[0] - a[0] > 1 for a, b in pairwise(rows[: place + 4])]
    return gaps[place - 1] and (len(gaps) == 1 or not all(gaps))
