"""A CSV or TSV file's separator and quoting: the standard ones, unless they plainly don't fit."""

import csv
import io
import math
import re
from collections.abc import Iterator
from itertools import chain
from typing import Any, NamedTuple

from ...error import InvalidRequestError
from ..decoding import BLOCK_BYTES
from ..source import Reading, Source
from .columns import is_words, listing
from .header import Header, Numbered, Row, find_header
from .table import first_rows, is_blank

Dialect = dict[str, Any]

_HEADER_CHARS = 20_000
_SEPARATORS = ",;\t|"
_SEPARATOR_LINE = re.compile(r'"?sep=([^"\r\n])"?[\r\n]', re.IGNORECASE)
_FENCE = re.compile(r"\s*(```\w*)[\r\n]")
_QUOTED_CELL = re.compile(r'[\t\r\n]"')


class Layout(NamedTuple):
    """The start of the file under one dialect."""

    dialect: Dialect
    header: Header
    # The rows below the header that aren't blank.
    body: list[Numbered]
    parses: bool

    @property
    def fit(self) -> float:
        """The share of rows with a cell for each column."""
        width = len(self.header.names)
        full = sum(len(row) >= width and is_blank(row[width:]) for _, row in self.body)
        return full / len(self.body) if self.body else 1

    @property
    def rank(self) -> tuple[bool, bool, bool]:
        """Coarse, so that a row or two never settle which separator is meant."""
        return self.fit > 0.5, self.parses, self.fit >= 0.9

    @property
    def splits(self) -> bool:
        """Whether the separator is in half of the rows or more."""
        return 2 * sum(len(row) > 1 for _, row in self.body) >= len(self.body)


def find_layout(source: Source, head: str, standard: str) -> Layout:
    """`head` is the file's start, in whole lines. `standard` is its extension's separator."""
    reading, stated = source.reading, _SEPARATOR_LINE.match(head)
    given = reading.separator or (stated and stated[1])
    if given:
        layout = _layout(head, reading, given)
    else:
        first = _layout(head, reading, standard)
        # A header that fits as it stands has a rival only in a separator that is inside it.
        fits = first.header.number == 1 and len(first.header.names) > 1 and all(first.rank)
        is_settled = fits and not first.header.doubt and first.header.has(reading.wanted)
        start = "".join(first.header.names) if is_settled else head[:_HEADER_CHARS]
        others = [each for each in _SEPARATORS if each != standard and each in start]
        layout = _choose([first, *(_layout(head, reading, each) for each in others)], reading)
    separator = layout.dialect["delimiter"]
    if stated:
        source.notes.append(f"has the line {stated[0].strip()!r} at its start, passed over.")
    if _FENCE.match(head):
        source.notes.append("has a Markdown fence around it, passed over.")
    if separator not in (standard, reading.separator):
        source.notes.append(f"was read with {separator!r} as its separator.")
    if layout.dialect.get("skipinitialspace"):
        source.notes.append("has spaces after its separators, passed over.")
    if len(layout.header.names) == 1 and any(len(row) > 1 for _, row in layout.body):
        source.notes.append(f"has one column, so each {separator!r} was read as text.")
    return layout


def unwrapped(head: str, rows: Iterator[Numbered]) -> Iterator[Numbered]:
    """Without Excel's line that states the separator, or the fence of a pasted table."""
    if _SEPARATOR_LINE.match(head):
        return (each for each in rows if each[0] > 1)
    if fence := _FENCE.match(head):
        return (each for each in rows if each[1] not in ([fence[1]], ["```"]))
    return rows


def _choose(layouts: list[Layout], reading: Reading) -> Layout:
    """The first layout is the standard one."""
    standard, wanted = layouts[0], reading.wanted
    named = [each for each in layouts if wanted and each.header.has(wanted)]
    if len(named) == 1:
        return named[0]
    # A header that starts the file beats one that another separator finds lower down.
    split = [each for each in named or layouts if len(each.header.names) > 1]
    top = min((each.header.number for each in split if each.fit > 0.5), default=math.inf)
    fitting = [each for each in split if each.header.number <= top and each.splits]
    if not fitting:
        # A split header over a few full rows is too little to go by, and too much to ignore.
        others = [each for each in split if each.header.number and each.fit]
        if others and len(standard.header.names) == 1:
            raise _undecided([standard, *others])
        return standard
    best = max(each.rank for each in fitting)
    fitting = [each for each in fitting if each.rank == best]
    # Tabs are not in every row by chance, and a header alone has nothing to misread.
    if fitting[0] is standard and (standard.dialect["delimiter"] == "\t" or not standard.body):
        return standard
    if fitting[0] is not standard and _may_be_text(fitting[0]):
        fitting.insert(0, standard)
    if len(fitting) > 1:
        raise _undecided(fitting)
    return fitting[0]


def _undecided(layouts: list[Layout]) -> InvalidRequestError:
    choices = " or ".join(
        f"{each.dialect['delimiter']!r} (giving {listing(_first_row(each))})" for each in layouts
    )
    return InvalidRequestError(
        f"may be separated by {choices}. Say which with --separator (separator=)."
    )


def _first_row(layout: Layout) -> Row:
    return layout.header.names if layout.header.number or not layout.body else layout.body[0][1]


def _may_be_text(layout: Layout) -> bool:
    """With no header to go by, "Green tea | Shop" is as likely one cell as two."""
    cells = (cell for _, row in layout.body for cell in row[1:])
    return not layout.header.number and all(cell.startswith(" ") for cell in cells)


def _layout(head: str, reading: Reading, separator: str) -> Layout:
    dialect: Dialect = {"delimiter": separator, "strict": True}
    if separator == "\t" and has_quoted_cell(head):
        dialect |= tab_quoting(head)
    layout = _sample(head, reading, dialect)
    names = layout.header.names
    is_spaced = len(names) > 1 and [name.startswith(" ") for name in names] == [False] + [True] * (
        len(names) - 1
    )
    if is_spaced or (layout.fit < 1 and len(names) > 1 and f'{separator} "' in head):
        spaced = _sample(head, reading, layout.dialect | {"skipinitialspace": True})
        if spaced.parses and (is_spaced or spaced.fit == 1):
            return spaced
    return layout


def _sample(head: str, reading: Reading, dialect: Dialect) -> Layout:
    parser = _Parser(head, dialect)
    rows = unwrapped(head, enumerate(parser, 1))
    sample = first_rows(each for each in rows if each[0] >= (reading.header_row or 0))
    header = find_header(sample, reading)
    body = [each for each in sample if each[0] > header.number]
    return Layout(dialect, header, body, parser.parses)


class _Parser:
    """The rows of a text, up to its first fault."""

    parses = True
    is_unfinished = False

    def __init__(self, text: str, dialect: Dialect) -> None:
        self._text, self._dialect = text, dialect

    def __iter__(self) -> Iterator[Row]:
        lines = io.StringIO(self._text, newline="")
        try:
            yield from csv.reader(lines, **self._dialect)
        except csv.Error as error:
            # A quoted cell that runs to the end of a full block may only have been cut there.
            self.is_unfinished = "end of data" in str(error)
            self.parses = self.is_unfinished and len(self._text) > BLOCK_BYTES // 4


def has_quoted_cell(text: str) -> bool:
    return text.startswith('"') or ('"' in text and bool(_QUOTED_CELL.search(text)))


def tab_quoting(text: str) -> Dialect:
    """Many tab-separated files use no quoting, and keep quotes as they are."""
    standard: Dialect = {"quoting": csv.QUOTE_MINIMAL}
    literal: Dialect = {"quoting": csv.QUOTE_NONE}
    parser = _Parser(text, {"delimiter": "\t", "strict": True})
    cells = list(chain.from_iterable(parser))
    tall = [cell for cell in cells if "\n" in cell]
    if parser.parses and not parser.is_unfinished and not tall:
        return standard
    unquoted = _Parser(text, {"delimiter": "\t", **literal})
    widths = map(len, filter(None, unquoted))
    width = next(widths, 1)
    if width == 1 or any(each != width for each in widths):
        # A cell of several lines, none of them a row, shows that the writer did quote.
        return standard if parser.parses or any("\t" not in cell for cell in tall) else literal
    # Each line is a full row. Rows that have their own numbers or ids were not meant as one cell,
    # and a writer that quotes would have doubled the quotes inside cells.
    lines = list(filter(None, unquoted))
    is_keyed = any(all(map(_is_key, column)) for column in zip(*lines[1:], strict=True))
    has_stray = '""' not in text and any('"' in cell for cell in cells)
    is_sound = parser.parses and not parser.is_unfinished
    return standard if is_sound and not is_keyed and not has_stray else literal


def _is_key(cell: str) -> bool:
    return (
        '"' not in cell and any(map(str.isdigit, cell)) and (" " not in cell or not is_words(cell))
    )
