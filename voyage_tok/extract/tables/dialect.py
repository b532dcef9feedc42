"""Find a CSV or TSV file's separator and quoting, from the top of the file."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from ...error import InvalidRequestError
from ..decoding import BLOCK_BYTES
from ..source import Reading
from .header import (
    HEADER_WITHIN,
    Line,
    Looks,
    NumberedLine,
    follows_gap,
    has_names,
    has_text_name,
    is_blank,
    looks_of,
    top_lines,
    usual_width,
)
from .rows import listing

SEPARATORS = ",;\t|"
# Excel obeys such a first line.
STATED_SEPARATOR = re.compile(r'"?sep=([^"\r\n])"?[\r\n]', re.IGNORECASE)
# A table that was pasted from a chat stands between two fences.
FENCE = re.compile(r"\s*(```\w*)[\r\n]")
_QUOTED_AFTER_TAB = re.compile(r'[\t\r\n]"')
_ID = re.compile(r"""[^\s"\d]*\d[^\s"]*""")


class CsvDialect(NamedTuple):
    """How a file's lines are cut into cells.

    Attributes:
        is_spaced: Whether a space after the separator belongs to it.
        has_quotes: Whether quotes enclose cells, or are text like any other.
    """

    separator: str
    is_spaced: bool = False
    has_quotes: bool = True

    def as_one_column(self) -> "CsvDialect":
        """Make each line one cell, by a separator that no text has."""
        return self._replace(separator="\uffff")

    def reader(self, lines: Any, strict: bool = True) -> Iterator[Line]:
        return csv.reader(
            lines,
            delimiter=self.separator,
            skipinitialspace=self.is_spaced,
            quoting=csv.QUOTE_MINIMAL if self.has_quotes else csv.QUOTE_NONE,
            strict=strict,
        )


class _Fit(NamedTuple):
    """How well a separator cuts the top of a file. The earlier a member, the more it counts."""

    gives_the_fields: bool
    cuts_half_the_rows: bool
    cuts_the_first_row: bool
    rows_of_one_width: int


def find_dialect(
    head: str, standard: str, reading: Reading
) -> tuple[CsvDialect, list[NumberedLine]]:
    """Find the dialect, and the `top_lines` in it. `standard` is the extension's separator."""
    stated = STATED_SEPARATOR.match(head)
    given = reading.separator or (stated[1] if stated else None)
    standard = given or standard
    tops = {standard: _top(head, CsvDialect(standard), reading)}
    if not given:
        for rival in _rivals(standard, tops[standard], head, reading):
            tops[rival] = _top(head, CsvDialect(rival), reading)
    separator = _best_separator(tops, reading)
    if separator is None:
        return CsvDialect(standard), _top(head, CsvDialect(standard).as_one_column(), reading)
    if separator == "\t" and has_quoted_cell(head):
        dialect = CsvDialect("\t", has_quotes=tabs_have_quotes(head))
        return dialect, _top(head, dialect, reading)
    return CsvDialect(separator), tops[separator]


def _rivals(standard: str, top: list[NumberedLine], head: str, reading: Reading) -> list[str]:
    """List the other separators worth trying. If the standard one fits, they are in the header."""
    fit = _fit(top, is_standard=True, reading=reading)
    searched = "".join(_telling_row(top, reading)) if fit and all(fit) else head
    return [each for each in SEPARATORS if each != standard and each in searched]


def with_spacing(dialect: CsvDialect, header: Line, head: str, reading: Reading) -> CsvDialect:
    """Take spaces after separators as part of them, if the header or the quoted cells say so."""
    if len(header) < 2:
        return dialect
    spaced = dialect._replace(is_spaced=True)
    if not header[0].startswith(" ") and all(cell.startswith(" ") for cell in header[1:]):
        return spaced

    def fits(each: CsvDialect) -> bool:
        return all(is_blank(line[len(header) :]) for _, line in _top(head, each, reading))

    if f'{dialect.separator} "' in head and not fits(dialect) and fits(spaced):
        return spaced
    return dialect


def without_wrapping(head: str, lines: Iterator[NumberedLine]) -> Iterator[NumberedLine]:
    """Leave out the line that states the separator, or the fences."""
    if STATED_SEPARATOR.match(head):
        return ((number, line) for number, line in lines if number > 1)
    if fence := FENCE.match(head):
        return ((number, line) for number, line in lines if line not in ([fence[1]], ["```"]))
    return lines


def _top(head: str, dialect: CsvDialect, reading: Reading) -> list[NumberedLine]:
    """Parse the first rows leniently. A fault in them is reported when they are read."""
    lines = enumerate(dialect.reader(io.StringIO(head, newline=""), strict=False), 1)
    return top_lines(without_wrapping(head, lines), reading)


def _best_separator(tops: dict[str, list[NumberedLine]], reading: Reading) -> str | None:
    """Take the separator that fits best, and fail if two fit alike. None for one column."""
    standard = next(iter(tops))
    fits = {
        each: fit for each, top in tops.items() if (fit := _fit(top, each == standard, reading))
    }
    best = max(fits.values(), default=None)
    if best is None:
        return None
    tied = [each for each, fit in fits.items() if fit == best]
    # Tabs are not in every row by chance, and a header alone has nothing to misread.
    if len(tied) == 1 or len(tops[standard]) == 1:
        return tied[0]
    if "\t" in tied:
        return "\t"
    choices = " or ".join(f"{each!r} (giving {listing(tops[each][0][1])})" for each in tied)
    raise InvalidRequestError(
        f"may be separated by {choices}. Say which with --separator (separator=)."
    )


def _fit(top: Sequence[NumberedLine], is_standard: bool, reading: Reading) -> _Fit | None:
    """Measure how a separator cut these rows. None if it leaves the file one column."""
    if not top:
        return None
    lines, wanted = [line for _, line in top], reading.wanted
    cut = [line for line in lines if len(line) > 1]
    first = _telling_row(top, reading)
    cuts_half = 2 * len(cut) >= len(lines)
    if len(first) == 1 and not (cuts_half and _may_be_under_title(top, is_standard, reading)):
        return None
    width = len(first) if len(first) > 1 else usual_width(top)
    return _Fit(
        any(has_names(line, wanted) for line in lines[:HEADER_WITHIN]),
        cuts_half,
        len(first) > 1,
        sum(len(line) == width for line in lines),
    )


def _telling_row(top: Sequence[NumberedLine], reading: Reading) -> Line:
    """Give the first row, or the second if a blank row sets the first off as a title."""
    return top[1 if follows_gap(top, 1) and not reading.header_row else 0][1]


def _may_be_under_title(top: Sequence[NumberedLine], is_standard: bool, reading: Reading) -> bool:
    """Whether a first row of one cell may be a title, and not the name of the only column."""
    first, wanted = top[0][1], reading.wanted
    if reading.header_row or has_text_name(first) or (wanted and has_names(first, wanted)):
        return False
    # As punctuation, a separator is followed by a space or ends the line.
    is_prose = [all(cell[:1] in ("", " ") for cell in line[1:]) for _, line in top if len(line) > 1]
    if len(is_prose) < 2 or 2 * sum(is_prose) >= len(is_prose):
        return False
    # One word above "a|b" names a column of lists.
    return is_standard or " " in first[0] or looks_of(top, 1) == Looks.LIKE_NAMES


def has_quoted_cell(text: str) -> bool:
    """Whether a cell of tab-separated text starts with a quote."""
    return text.startswith('"') or ('"' in text and bool(_QUOTED_AFTER_TAB.search(text)))


def tabs_have_quotes(text: str) -> bool:
    """Whether quotes enclose cells in tab-separated text. Many such files keep them as text.

    They are text if they don't pair up, or if they would join lines that are rows of their own.
    """
    cells: list[str] = []
    pair_up = False
    source = io.StringIO(text, newline="")
    with suppress(csv.Error):
        for line in CsvDialect("\t").reader(source):
            cells += line
        pair_up = True
    joining = [cell for cell in cells if "\n" in cell]
    if pair_up and not joining:
        return True
    plain = [line.split("\t") for line in re.split("[\r\n]+", text) if line]
    widths = set(map(len, plain))
    if len(widths) > 1 or widths == {1}:
        # The last quoted cell of a full block may only have been cut off there.
        is_cut_off = source.tell() == len(text) > BLOCK_BYTES // 4
        return pair_up or is_cut_off or any("\t" not in cell for cell in joining)
    # A writer that quotes would have doubled the quotes inside cells.
    has_stray = '""' not in text and any('"' in cell for cell in cells)
    has_ids = any(all(map(_ID.fullmatch, column)) for column in zip(*plain[1:], strict=True))
    return pair_up and not has_stray and not has_ids
