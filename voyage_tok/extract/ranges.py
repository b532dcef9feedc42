"""Read a range of a text file's bytes, and find where a character, a line or a row starts.

Each `*_start` gives the first start at or after `at`, which is above 0, or the file's size.
"""

import codecs
import re
from collections.abc import Iterator
from typing import IO

from .decoding import BLOCK_BYTES, decoded_blocks, means_utf8
from .source import Source

# A line's end is mostly near, and a remote file should fetch little.
_FIRST_READ = 4 << 10
_CONTINUATION_BYTES = bytes(range(0x80, 0xC0))
_LONE_QUOTE = re.compile(rb'(?<!")"(?:"")*(?!")')


def is_utf8(source: Source) -> bool:
    """Whether a file can be read in ranges. In other encodings a byte may be half a character."""
    is_utf16 = source.file.read(2) in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
    source.file.seek(0)
    return not is_utf16 and means_utf8(source.reading.encoding)


def range_bytes(file: IO[bytes], start: int, size: int) -> Iterator[bytes]:
    """Read `size` bytes from `start`, a block at a time."""
    file.seek(start)
    while size and (block := file.read(min(size, BLOCK_BYTES))):
        size -= len(block)
        yield block


def range_blocks(file: IO[bytes], start: int, size: int) -> Iterator[str]:
    """Decode the same."""
    return decoded_blocks(range_bytes(file, start, size), "utf-8", start)


def character_start(file: IO[bytes], at: int) -> int:
    file.seek(at)
    after = file.read(3)
    return at + len(after) - len(after.lstrip(_CONTINUATION_BYTES))


def line_start(file: IO[bytes], at: int) -> int:
    offset, size = file.seek(at - 1), _FIRST_READ
    while block := file.read(size):
        if end := block.find(b"\n") + 1:
            return offset + end
        offset += len(block)
        size = min(2 * size, BLOCK_BYTES)
    return offset


def csv_row_start(file: IO[bytes], at: int, separator: bytes, has_quotes: bool) -> int:
    """Find a row's start in a table whose quoted cells may hold line breaks."""
    if not has_quotes:
        return line_start(file, at)
    size = _FIRST_READ
    while True:
        file.seek(at - 1)
        data = file.read(size)
        is_last = len(data) < size
        in_quotes = _starts_in_quotes(data, separator)
        if in_quotes is not None or is_last or size >= BLOCK_BYTES:
            if end := _row_end(data, bool(in_quotes)):
                return at - 1 + end
            if is_last:
                return at - 1 + len(data)
        size *= 4


def _row_end(data: bytes, in_quotes: bool) -> int:
    """Find the offset after the first line break outside quotes, or give 0."""
    start = 0
    while end := data.find(b"\n", start) + 1:
        if data.count(b'"', start, end) % 2:
            in_quotes = not in_quotes
        if not in_quotes:
            return end
        start = end
    return 0


def _starts_in_quotes(data: bytes, separator: bytes) -> bool | None:
    """Tell whether these bytes start inside a quoted cell. None if no quote in them shows it.

    A lone quote with a cell's edge only before it opens a cell; only after it, closes one.
    """
    edges = separator + b"\r\n"
    for quote in _LONE_QUOTE.finditer(data):
        start, end = quote.span()
        if start and end < len(data) and (data[start - 1] in edges) != (data[end] in edges):
            closes = data[end] in edges
            odd_before = data.count(b'"', 0, start) % 2 == 1
            return closes != odd_before
    return None
