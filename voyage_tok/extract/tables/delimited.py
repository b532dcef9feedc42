"""Read CSV and TSV files, as spreadsheets and people save them."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain, islice
from typing import NamedTuple

from ...error import InvalidRequestError
from ..decoding import MAX_LINE_CHARS, whole_lines
from ..ranges import csv_row_start, is_utf8, range_blocks
from ..source import ByteRanges, Content, Note, Reading, RowCount, Source, Span
from .dialect import (
    FENCE,
    STATED_SEPARATOR,
    CsvDialect,
    find_dialect,
    has_quoted_cell,
    tabs_have_quotes,
    without_wrapping,
)
from .grid import Grid
from .header import Header, NumberedLine, find_header, is_blank
from .rows import Unreadable, listing
from .selection import select
from .texts import read_rows

_BARE_CR = re.compile(r"\r(?![\r\n]|\Z)")
_CUT_BY_CR = Unreadable("is broken by a carriage return (CR) outside quotes. Quote that cell.")


class Layout(NamedTuple):
    """What the top of a file says about all of it.

    Attributes:
        newline: For `io.StringIO`: "\\n" if lines end with LF or CRLF, or "" if with any of them.
    """

    dialect: CsvDialect
    header: Header
    newline: str


def read(source: Source, standard: str = ",") -> Iterator[Content]:
    """Read a file, or a range of it. `standard` is the separator that its extension implies."""
    if source.span:
        yield from _read_range(source)
        return
    head, blocks = _head_and_blocks(source)
    layout, notes = _find_layout(head, standard, source.reading)
    parser = _CsvParser(layout)
    grid = Grid(without_wrapping(head, parser.lines(blocks)), layout.header)
    yield from notes
    yield from grid.read(source.reading)
    if not parser.dialect.has_quotes:
        yield Note("has quotes that don't enclose cells, so all were read as text.")


def spans(source: Source, size: int, standard: str = ",") -> ByteRanges | list[Span]:
    """Offer ranges of rows. They are not exact: a stray quote can hide where a row starts."""
    if not is_utf8(source):
        return []
    head, blocks = _head_and_blocks(source)
    layout, _ = _find_layout(head, standard, source.reading)
    separator = layout.dialect.separator
    if not layout.newline or not separator.isascii():
        return []
    grid = Grid(without_wrapping(head, _CsvParser(layout).lines(blocks)), layout.header)
    selection, _ = select(grid.table(), source.reading)
    has_quotes = layout.dialect.has_quotes and '"' in head
    row_start = partial(csv_row_start, separator=separator.encode(), has_quotes=has_quotes)
    return ByteRanges(row_start, (layout, selection))


read_tsv = partial(read, standard="\t")
tsv_spans = partial(spans, standard="\t")


def _read_range(source: Source) -> Iterator[Content]:
    assert source.span
    start, (layout, selection) = source.span.where
    # Each range numbers its rows from 1, and only the first has the header among them.
    header = layout.header._replace(number=0) if start else layout.header
    parser = _CsvParser(layout)
    lines = parser.lines(whole_lines(range_blocks(source.file, start, source.span.size)))
    yield from read_rows(selection, Grid(lines, header).table().batches)
    yield RowCount(parser.rows)


def _head_and_blocks(source: Source) -> tuple[str, Iterator[str]]:
    """Give the file's start, and all its text in blocks of whole lines."""
    # The limit is the process's own, 128 KB by default, and documents are often longer.
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_CHARS))
    blocks = whole_lines(source.blocks())
    head = "".join(islice(blocks, 2))
    return head, chain([head], blocks)


def _find_layout(head: str, standard: str, reading: Reading) -> tuple[Layout, list[Note]]:
    """Work the layout out, with a note for each way in which it is not the standard one."""
    dialect, top = find_dialect(head, standard, reading)
    header = find_header(top, reading)
    width = len(header.cells)
    if width > 1 and all(cell.startswith(" ") for cell in header.cells[1:]):
        dialect = dialect._replace(is_spaced=True)
    body = [line for number, line in top if number > header.number]
    if len(body) > 1 and not dialect.is_spaced and not any(is_blank(line[width:]) for line in body):
        raise InvalidRequestError(
            f"has more cells in its rows than in its header, {listing(header.cells)}. Name every "
            "column, or pass --header-row (header_row=) or --separator (separator=)."
        )

    first_end = head.find("\n") + 1
    ends_with_lf = first_end and not _BARE_CR.search(head, 0, first_end)
    layout = Layout(dialect, header, "\n" if ends_with_lf else "")

    notes, separator = [], dialect.separator
    if stated := STATED_SEPARATOR.match(head):
        notes.append(f"has the line {stated[0].strip()!r} at its start, passed over.")
    if FENCE.match(head):
        notes.append("has a Markdown fence around it, passed over.")
    if separator not in (standard, reading.separator):
        notes.append(f"was read with {separator!r} as its separator.")
    if dialect.is_spaced:
        notes.append("has spaces after its separators, passed over.")
    if width == 1 and any(separator in line[0] for line in body):
        notes.append(f"has one column, so each {separator!r} was read as text.")
    return layout, list(map(Note, notes))


class _CsvParser:
    """Cuts a file's text into numbered lines of cells."""

    def __init__(self, layout: Layout) -> None:
        self.dialect = layout.dialect
        self._layout = layout
        self.rows = 0

    def lines(self, blocks: Iterator[str]) -> Iterator[NumberedLine]:
        """Parse blocks that end where lines do. `rows` counts the lines as they are given."""
        return chain.from_iterable(map(self._parsed, self._stretches(blocks)))

    def _stretches(self, blocks: Iterator[str]) -> Iterator[Iterable[str]]:
        """Group the blocks into those that one reader can take, and settle its dialect."""
        if self.dialect == CsvDialect("\t"):
            # Whether such cells are quoted shows only at the first that starts with a quote.
            for block in blocks:
                if has_quoted_cell(block):
                    block += next(blocks, "")
                    self.dialect = CsvDialect("\t", has_quotes=tabs_have_quotes(block))
                    blocks = chain([block], blocks)
                    break
                yield [block]
        yield blocks

    def _parsed(self, blocks: Iterable[str]) -> Iterator[NumberedLine]:
        """Parse one stretch. A line with a bare CR is unreadable, and a wrong quote an error."""
        is_one_column = len(self._layout.header.cells) == 1
        dialect = self.dialect.as_one_column() if is_one_column else self.dialect
        files = (io.StringIO(block, newline=self._layout.newline) for block in blocks)
        reader = dialect.reader(chain.from_iterable(files))
        while True:
            try:
                for line in reader:
                    self.rows += 1
                    yield self.rows, line
                return
            except csv.Error as error:
                self.rows += 1
                # The library has one class for all its errors.
                if "new-line character" not in str(error):
                    raise InvalidRequestError(
                        f"is not a valid table at row {self.rows}. Close the open quote, and "
                        "double any quote inside a quoted cell, or pass another --separator "
                        "(separator=)."
                    ) from None
                # The reader goes on with the next line.
                yield self.rows, [_CUT_BY_CR]
