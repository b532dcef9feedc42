"""CSV and TSV, as spreadsheets and people save them."""

import csv
import dataclasses
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice

from ...error import InvalidRequestError
from ..decoding import MAX_LINE_CHARS, whole_lines
from ..ranges import Ranges, is_utf8, row_start
from ..source import Source, Span, Texts
from .header import Header, Numbered, Row
from .layout import Layout, find_layout, has_quoted_cell, tab_quoting, unwrapped
from .table import BrokenRow, choose, read_table

# A noncharacter, with which each line is one cell.
_NO_SEPARATOR = "\uffff"
_BARE_CR = re.compile(r"\r(?![\r\n])")
_CUT_BY_CR = BrokenRow("is broken by a carriage return (CR) outside quotes. Quote that cell.")


def read_csv(source: Source) -> Iterator[Texts]:
    return _read(source, ",")


def read_tsv(source: Source) -> Iterator[Texts]:
    return _read(source, "\t")


def csv_spans(source: Source, size: int) -> Sequence[Span]:
    return _spans(source, size, ",")


def tsv_spans(source: Source, size: int) -> Sequence[Span]:
    return _spans(source, size, "\t")


def _spans(source: Source, size: int, standard: str) -> Sequence[Span]:
    """Only for a sample: a stray quote can mislead the search for a row's start."""
    reading = source.reading
    if not (reading.sample and is_utf8(source)):
        return []
    selection = choose(source, *_table(source, standard))
    source.file.seek(0)
    head = next(whole_lines(source.blocks()))
    dialect, header, *_ = find_layout(source, head, standard)
    top = "".join(islice(io.StringIO(head, newline=""), header.number))
    if top.count('"') % 2 or "\n" not in head or not dialect["delimiter"].isascii():
        return []
    settled = {"separator": dialect["delimiter"], "header_row": header.number}
    if not reading.wanted:
        settled["field"] = (selection.names[0],)
    has_quotes = '"' in head and dialect.get("quoting") != csv.QUOTE_NONE
    return Ranges(range(0, source.size, size), (top.encode(), settled, has_quotes, selection.blank))


def _narrow(source: Source, span: Span) -> list[int]:
    """Make the source a table of the header and the span's rows. Gives the columns to watch."""
    at, _, (top, settled, has_quotes, blank) = span.where
    separator = settled["separator"].encode()
    start, stop = (
        each and row_start(source.file, each, separator, has_quotes)
        for each in (at, at + span.size)
    )
    source.file.seek(start)
    source.owned = max(stop - start, 0)
    source.file = io.BytesIO(top * bool(start) + source.file.read(source.owned))
    source.reading = dataclasses.replace(source.reading, **settled)
    return list(blank)


def _read(source: Source, standard: str) -> Iterator[Texts]:
    blank = _narrow(source, source.span) if source.span else []
    return read_table(source, *_table(source, standard), blank)


def _table(source: Source, standard: str) -> tuple[Iterator[Numbered], Header]:
    # The limit is the process's own, 128 KB by default, and documents are often longer.
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_CHARS))
    blocks = whole_lines(source.blocks())
    head = "".join(islice(blocks, 2))
    layout = find_layout(source, head, standard)
    rows = _rows(source, head, blocks, layout)
    if not layout.header.names:
        # A fault in the first row is better told than that there are no rows.
        for _ in rows:
            pass
    return unwrapped(head, rows), layout.header


class _Lines:
    """A file's lines. In one whose lines end with LF, `at_cr` says that the latest didn't."""

    at_cr = False

    def __init__(self, head: str) -> None:
        self._uses_lf = head.count("\n") > 0 and not _BARE_CR.search(head, 0, head.find("\n") + 1)

    def of(self, block: str) -> Iterable[str]:
        lines = io.StringIO(block, newline="")
        return self._watched(lines) if self._uses_lf and _BARE_CR.search(block) else lines

    def _watched(self, lines: Iterable[str]) -> Iterator[str]:
        for line in lines:
            self.at_cr = line[-1] == "\r"
            yield line
        self.at_cr = False


def _rows(source: Source, head: str, blocks: Iterator[str], layout: Layout) -> Iterator[Numbered]:
    lines, width, number = _Lines(head), len(layout.header.names), 0
    held: Row | None = None
    try:
        for row in _parsed(source, chain([head], blocks), lines, layout):
            # A bare CR ends a row only if there is a full one on each side, or nothing after.
            if held is not None:
                if len(held) == len(row) == width > 1:
                    yield (number := number + 1), held
                else:
                    row = _CUT_BY_CR if row or held is _CUT_BY_CR else held
                held = None
            if lines.at_cr:
                held = row
            else:
                yield (number := number + 1), row
    except csv.Error as error:
        cause = str(error).replace(f"'{_NO_SEPARATOR}'", "a line break")
        raise InvalidRequestError(
            f"is not a valid table at row {number + 1} ({cause}). Close the open quote, and "
            "double any quote inside a quoted cell, or pass another --separator (separator=)."
        ) from None
    if held is not None:
        yield number + 1, held


def _parsed(source: Source, blocks: Iterator[str], lines: _Lines, layout: Layout) -> Iterator[Row]:
    dialect = layout.dialect
    is_open = dialect["delimiter"] == "\t" and "quoting" not in dialect
    if len(layout.header.names) == 1:
        dialect = dialect | {"delimiter": _NO_SEPARATOR}
    # Whether tab-separated cells are quoted shows only at the first that starts with a quote.
    for block in blocks if is_open else ():
        if has_quoted_cell(block):
            text = block + next(blocks, "")
            dialect, blocks = dialect | tab_quoting(text), chain([text], blocks)
            break
        yield from csv.reader(lines.of(block), **dialect)
    if dialect.get("quoting") == csv.QUOTE_NONE:
        source.notes.append("has quotes that don't enclose cells, so all were read as text.")
    yield from csv.reader(chain.from_iterable(map(lines.of, blocks)), **dialect)
