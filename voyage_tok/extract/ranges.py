"""Ranges of a text file's bytes."""

import codecs
import re
from collections.abc import Sequence
from typing import IO, Any, overload

from .source import Source, Span

_FIRST_READ, _LONGEST_READ = 4 << 10, 1 << 20
_LONE_QUOTE = re.compile(rb'(?<!")"(?:"")*(?!")')


class Ranges(Sequence[Span]):
    """Each is at `(start, size, chosen)`, and made on demand: a sample draws a few of millions."""

    def __init__(self, starts: range, chosen: Any) -> None:
        self._starts, self._chosen = starts, chosen

    def __len__(self) -> int:
        return len(self._starts)

    @overload
    def __getitem__(self, index: int) -> Span: ...
    @overload
    def __getitem__(self, index: slice) -> list[Span]: ...
    def __getitem__(self, index: int | slice) -> Span | list[Span]:
        if isinstance(index, slice):
            return [self[each] for each in range(len(self))[index]]
        start, size = self._starts[index], self._starts.step
        return Span(min(size, self._starts.stop - start), (start, size, self._chosen))


def is_utf8(source: Source) -> bool:
    """In other encodings, a byte may look like a character and be half of another."""
    is_utf16 = source.file.read(2) in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
    source.file.seek(0)
    return not is_utf16 and codecs.lookup(source.reading.encoding).name in ("utf-8", "utf-8-sig")


def character_start(file: IO[bytes], at: int) -> int:
    """The first at or after `at`."""
    file.seek(at)
    after = file.read(3)
    return at + len(after) - len(after.lstrip(bytes(range(0x80, 0xC0))))


def row_start(file: IO[bytes], at: int, separator: bytes, has_quotes: bool) -> int:
    """The first at or after `at`, which is above 0, in a table whose cells may hold line breaks."""
    size = _FIRST_READ
    while True:
        file.seek(at - 1)
        data = file.read(size)
        is_last = len(data) < size
        inside = has_quotes and _starts_in_quotes(data, separator)
        if inside is not None or is_last or size >= _LONGEST_READ:
            start = 0
            while end := data.find(b"\n", start) + 1:
                inside = has_quotes and bool(inside) != bool(data.count(b'"', start, end) % 2)
                if not inside:
                    return at - 1 + end
                start = end
            if is_last:
                return at - 1 + len(data)
        size *= 4


def _starts_in_quotes(data: bytes, separator: bytes) -> bool | None:
    """A lone quote with a cell's edge only before it opens a cell; only after it, closes one."""
    edges = separator + b"\r\n"
    for quote in _LONE_QUOTE.finditer(data):
        start, end = quote.span()
        if start and end < len(data) and (data[start - 1] in edges) != (data[end] in edges):
            return (data[end] in edges) != bool(data.count(b'"', 0, start) % 2)
    return None
