"""Find a CSV or TSV file's separator and quoting, from the top of the file."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from ...error import InvalidRequestError
from ..decoding import BLOCK_BYTES
from ..source import Reading
from .header import HEADER_WITHIN, Line, NumberedLine, has_names, has_text_name, top_lines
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

    def reader(self, lines: Iterable[str], strict: bool = True) -> Iterator[Line]:
        """Parse lines of text. Unless `strict`, a quote in a wrong place is no error."""
        return csv.reader(
            lines,
            delimiter=self.separator,
            skipinitialspace=self.is_spaced,
            quoting=csv.QUOTE_MINIMAL if self.has_quotes else csv.QUOTE_NONE,
            strict=strict,
        )


class _Fit(NamedTuple):
    """How well a separator cuts the top of a file. The first member counts before the second."""

    gives_the_fields: bool
    rows_cut_alike: int


def find_dialect(
    head: str, standard: str, reading: Reading
) -> tuple[CsvDialect, list[NumberedLine]]:
    """Find the dialect, and the `top_lines` in it. `standard` is the extension's separator."""
    stated = STATED_SEPARATOR.match(head)
    given = reading.separator or (stated[1] if stated else None)
    separators = [each for each in given or SEPARATORS if each in head]
    tops = {each: _top(head, CsvDialect(each), reading) for each in separators}
    tops = {each: top for each, top in tops.items() if _has_columns(top, reading)}
    if not tops:
        dialect = CsvDialect(given or standard)
        return dialect, _top(head, dialect.as_one_column(), reading)
    separator = _best_separator(tops, reading)
    if separator == "\t" and has_quoted_cell(head):
        dialect = CsvDialect("\t", has_quotes=tabs_have_quotes(head))
        return dialect, _top(head, dialect, reading)
    return CsvDialect(separator), tops[separator]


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


def _has_columns(top: Sequence[NumberedLine], reading: Reading) -> bool:
    """Whether a separator cut the first row or, if that may be a title, most of the others."""
    if not top:
        return False
    first, *others = (line for _, line in top)
    if len(first) > 1:
        return True
    if reading.header_row or has_text_name(first):
        return False
    if reading.wanted and has_names(first, reading.wanted):
        return False
    # As punctuation, a separator is followed by a space or ends the line.
    cut = sum(any(cell[:1].strip() for cell in line[1:]) for line in others)
    return cut > 1 and 2 * cut >= len(others)


def _best_separator(tops: dict[str, list[NumberedLine]], reading: Reading) -> str:
    """Take the separator that fits best, and fail if two fit alike."""
    fits = {separator: _fit(top, reading) for separator, top in tops.items()}
    best = [separator for separator, fit in fits.items() if fit == max(fits.values())]
    if len(best) == 1:
        return best[0]
    choices = " or ".join(f"{each!r} (giving {listing(tops[each][0][1])})" for each in best)
    raise InvalidRequestError(
        f"may be separated by {choices}. Say which with --separator (separator=)."
    )


def _fit(top: Sequence[NumberedLine], reading: Reading) -> _Fit:
    lines = [line for _, line in top]
    widths = Counter(len(line) for line in lines if len(line) > 1)
    gives_the_fields = any(has_names(line, reading.wanted) for line in lines[:HEADER_WITHIN])
    return _Fit(gives_the_fields, max(widths.values()))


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
    several_lines = [cell for cell in cells if "\n" in cell]
    if pair_up and not several_lines:
        return True

    unquoted = [line.split("\t") for line in re.split("[\r\n]+", text) if line]
    widths = set(map(len, unquoted))
    if len(widths) > 1 or widths == {1}:
        # Without quotes the lines make no table, so any sign of quoting is enough. The last
        # quoted cell of a full block may only have been cut off there.
        is_cut_off = source.tell() == len(text) > BLOCK_BYTES // 4
        return pair_up or is_cut_off or any("\t" not in cell for cell in several_lines)
    # Both readings make a table. A writer that quotes would have doubled the quotes inside cells,
    # and only lines that are rows would each have an id.
    has_lone_quote = '""' not in text and any('"' in cell for cell in cells)
    has_ids = any(all(map(_ID.fullmatch, column)) for column in zip(*unquoted[1:], strict=True))
    return pair_up and not has_lone_quote and not has_ids
