"""Read JSON Lines, with a record on each line."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import chain, islice
from typing import Any

from ... import jsontext
from ...error import InvalidRequestError
from ..decoding import whole_lines
from ..ranges import is_utf8, line_start, range_blocks
from ..source import ByteRanges, Content, Reading, RowCount, Source, Span
from .records import Records, plain_column
from .rows import Cells, Table, Unreadable
from .selection import select
from .texts import read_rows, read_table


class JsonLines:
    """A batch of lines. While they are regular, only the values that are wanted are parsed."""

    def __init__(self, text: str, numbers: range) -> None:
        self._text, self.numbers = text, numbers
        self.size = len(text)

    def columns(self, names: Sequence[str]) -> tuple[Sequence[int], list[Sequence[Any]]]:
        picked = jsontext.pick_from_lines(self._text, tuple(names)) if names else None
        if picked and len(picked[0]) == len(self.numbers):
            return self.numbers, list(map(plain_column, picked))
        return self.parsed.columns(names)

    def cells(self) -> Iterator[tuple[int, Cells]]:
        return self.parsed.cells()

    def keeps_to(self, names: frozenset[str]) -> bool:
        return jsontext.lines_keep_to(self._text, names)

    @cached_property
    def parsed(self) -> Records:
        """The records, without the blank lines. A line that is not JSON is an `Unreadable`."""
        with suppress(RecursionError, ValueError):
            records = jsontext.loads_lines(self._text)
            if len(records) == len(self.numbers):
                return Records(records, self.numbers)
        lines = zip(self.numbers, self._text.split("\n"), strict=False)
        filled = {number: line for number, line in lines if line.strip()}
        return Records(list(map(_parse_line, filled.values())), list(filled))


def read(source: Source) -> Iterator[Content]:
    """Read a file, or a range of it."""
    if source.span is None:
        yield from read_lines(source.blocks(), source.reading)
        return
    start, selection = source.span.where
    lines = _LineCounter()
    blocks = range_blocks(source.file, start, source.span.size)
    yield from read_rows(selection, lines.batches(blocks))
    yield RowCount(lines.count)


def read_lines(blocks: Iterable[str], reading: Reading) -> Iterator[Content]:
    """Read a whole file's text as JSON Lines."""
    return read_table(_table(blocks), reading)


def spans(source: Source, size: int) -> ByteRanges | list[Span]:
    """Offer ranges of lines, with what the first records chose."""
    if not is_utf8(source):
        return []
    selection, _ = select(_table(source.blocks()), source.reading)
    return ByteRanges(line_start, selection)


def _table(blocks: Iterable[str]) -> Table:
    """Make a table of a whole file, and fail if its first lines are not JSON Lines."""
    batches = _LineCounter().batches(blocks)
    return Table(chain(map(_checked, islice(batches, 1)), batches))


class _LineCounter:
    """Numbers lines from 1, and knows how many it has passed."""

    count = 0

    def batches(self, blocks: Iterable[str]) -> Iterator[JsonLines]:
        for block in whole_lines(blocks):
            if "\r" in block:
                block = block.replace("\r\n", "\n").replace("\r", "\n")
            first = self.count + 1
            self.count += block.count("\n") + (not block.endswith("\n"))
            if not block.isspace():
                yield JsonLines(block, range(first, self.count + 1))


def _parse_line(line: str) -> Any:
    try:
        # Files that were joined keep their byte-order marks.
        return jsontext.loads(line.removeprefix("\ufeff"))
    except ValueError as error:
        cause = str(error).replace("line 1 column", "column")
        return Unreadable(f"is not valid JSON ({cause}). Mend the line or remove it.")


def _checked(batch: JsonLines) -> JsonLines:
    """Pass the first batch on, unless its first line is no record and nor are most of the others.

    Some lines of an indented document do parse: the last string or record of each list.
    """
    records = [record for record in batch.parsed.records if record is not None]
    are_records = [type(record) in (dict, str) for record in records]
    if records and not are_records[0] and 2 * sum(are_records) < len(records):
        cause = records[0] if isinstance(records[0], Unreadable) else "is not a record."
        raise InvalidRequestError(
            f"is not JSON Lines: line {batch.parsed.numbers[0]} {cause} If the file is one JSON "
            "document, or its records are indented, pass --format json."
        )
    return batch
