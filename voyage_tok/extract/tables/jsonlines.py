"""JSON Lines."""

import io
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, takewhile
from typing import IO, Any

from ... import jsontext
from ...error import InvalidRequestError
from ..decoding import BLOCK_BYTES, text_blocks, whole_lines
from ..ranges import Ranges, is_utf8
from ..source import Source, Span, Texts
from .records import SEARCH_BYTES, Choice, Run, choose_from
from .selection import Unreadable
from .values import all_plain

_Lines = tuple[str, range]
_FIRST_READ = 1 << 10
# Records with more keys than this use them as data, so that the next ones differ.
_MAX_SHAPE = 500


def spans(source: Source, size: int) -> Sequence[Span]:
    """Ranges of bytes, each with what the first records chose."""
    if not is_utf8(source):
        return []
    runs = _checked(_runs(_numbered(source, source.blocks())))
    choice = choose_from(
        source, takewhile(lambda _: source.bytes_read < 2 * SEARCH_BYTES, runs), []
    )
    return Ranges(range(0, source.size, size), choice) if choice else []


def read(source: Source) -> Iterator[Texts]:
    if source.span is None:
        yield from read_lines(source, source.blocks())
        return
    start, size, choice = source.span.where
    source.notes += choice.notes
    file, stop = source.file, start + source.span.size
    offset = _line_start(file, range(start, stop))
    # In a sample, spans in which no line starts are one with the span before them.
    widens = source.reading.sample
    if widens and offset == stop:
        start = _last_line_start(file, start) // size * size
        stop = min(start + size, source.size)
        offset = _line_start(file, range(start, stop))
    blocks = text_blocks(_lines_up_to(file, stop), "utf-8", offset)
    yield from _texts(source, choice, _numbered(source, blocks))
    if widens:
        end = source.size if file.tell() >= source.size else file.tell() // size * size
        source.span = source.span._replace(size=end - start)
        source.owned = file.tell() - offset


def read_lines(source: Source, blocks: Iterable[str]) -> Iterator[Texts]:
    lines = _numbered(source, blocks)
    head: list[Run] = []
    if choice := choose_from(source, _checked(_runs(lines)), head):
        while head:
            yield choice.texts(source, head.pop(0))
        yield from _texts(source, choice, lines)


def _texts(source: Source, choice: Choice, lines: Iterator[_Lines]) -> Iterator[Texts]:
    """While records are like the first ones, only the values that are wanted are parsed."""
    if all(len(key) == 1 for key in choice.keys) and len(choice.shape or ()) <= _MAX_SHAPE:
        pick = jsontext.picker(tuple(key[0] for key in choice.keys), choice.shape)
        for block, rows in lines:
            columns = pick(block)
            if columns is None or len(columns[0]) != len(rows):
                lines = chain([(block, rows)], lines)
                break
            yield choice.selection.texts(list(map(all_plain, columns)), rows)
    for run in _runs(lines):
        yield choice.texts(source, run)


def _numbered(source: Source, blocks: Iterable[str]) -> Iterator[_Lines]:
    for block in whole_lines(blocks):
        if "\r" in block:
            block = block.replace("\r\n", "\n").replace("\r", "\n")
        first = source.rows + 1
        source.rows += block.count("\n") + (not block.endswith("\n"))
        yield block, range(first, source.rows + 1)


def _runs(numbered: Iterable[_Lines]) -> Iterator[Run]:
    for block, rows in numbered:
        run = Run([], rows)
        with suppress(RecursionError, ValueError):
            run = Run(jsontext.loads_lines(block), rows)
        if len(run.records) != len(rows):
            lines = {
                n: line for n, line in enumerate(block.split("\n"), rows.start) if line.strip()
            }
            run = Run(list(map(_parse_line, lines.values())), list(lines))
        if run.records:
            yield run


def _parse_line(line: str) -> Any:
    try:
        # Files that were joined keep their byte-order marks.
        return jsontext.loads(line.removeprefix("\ufeff"))
    except ValueError as error:
        cause = str(error).replace("line 1 column", "column")
        return Unreadable(f"is not valid JSON ({cause}). Mend the line or remove it.")


def _checked(runs: Iterator[Run]) -> Iterator[Run]:
    """Some lines of an indented document parse too: the last string or record of each list."""
    for records, rows in runs:
        good = sum(isinstance(record, dict | str) for record in records)
        if not isinstance(records[0], dict | str) and 2 * good < len(records) - records.count(None):
            cause = getattr(records[0], "cause", "is not a record.")
            raise InvalidRequestError(
                f"is not JSON Lines: line {rows[0]} {cause} If the file is one JSON document, or "
                "its records are indented, pass --format json."
            )
        yield Run(records, rows)
        break
    yield from runs


def _line_start(file: IO[bytes], span: range) -> int:
    """A span owns the lines that start in it. Seek to the first."""
    file.seek(max(span.start - 1, 0))
    for size in _growing() if span.start else ():
        block = file.read(min(size, span.stop - file.tell()))
        if (end := block.find(b"\n")) >= 0:
            file.seek(end + 1 - len(block), io.SEEK_CUR)
        if end >= 0 or not block:
            break
    return file.tell()


def _last_line_start(file: IO[bytes], before: int) -> int:
    sizes = _growing()
    while before:
        start = file.seek(max(before - next(sizes), 0))
        if end := file.read(before - start).rfind(b"\n") + 1:
            return start + end
        before = start
    return 0


def _lines_up_to(file: IO[bytes], stop: int) -> Iterator[bytes]:
    block = b"\n"
    while file.tell() < stop and (block := file.read(min(BLOCK_BYTES, stop - file.tell()))):
        yield block
    # The last line is read to its end. The line limit stops one that has none.
    sizes = _growing()
    while block and not block.endswith(b"\n"):
        block = file.read(next(sizes))
        if end := block.find(b"\n") + 1:
            file.seek(end - len(block), io.SEEK_CUR)
            block = block[:end]
        yield block


def _growing() -> Iterator[int]:
    """How much to read in search of a line's end, which is mostly near."""
    size = _FIRST_READ
    while True:
        yield size
        size = min(2 * size, BLOCK_BYTES)
