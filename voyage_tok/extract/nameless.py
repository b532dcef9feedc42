"""Tell the format of standard input, or of a file with no extension, from its content."""

import re
from typing import IO, cast

from ..error import InvalidRequestError
from .decoding import BLOCK_BYTES, text_blocks
from .documents.disguises import document_format
from .source import Source
from .tables.rows import fold

_HEAD_BYTES = 1 << 16
_OPENS_RECORDS = re.compile(r'\s*(\[\s*)?\{\s*"|\s*\[\s*(\[|"[^"\r\n]*"\s*,)')
_CELL_EDGE = re.compile(r'"?[,;|\t]"?|^"|"$')


class _Rewound:
    """A stream whose start was looked at, from that start. It may not be able to seek."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self.head, self._has_ended = file, b"", False
        # A pipe gives its bytes in small pieces.
        while len(self.head) < _HEAD_BYTES and not self._has_ended:
            piece = file.read(BLOCK_BYTES - len(self.head))
            self.head += piece
            self._has_ended = not piece
        self._unread = self.head

    def read(self, size: int) -> bytes:
        if self._unread:
            data, self._unread = self._unread[:size], self._unread[size:]
            return data
        # A terminal would wait for a second end of input.
        return b"" if self._has_ended else self._file.read(size)


def format_by_content(source: Source) -> tuple[str | None, Source]:
    """Name the format, or give None for text. The source that comes back reads from the start."""
    file = _Rewound(source.file)
    name = None if source.is_stdin else document_format(file.head)
    if not name and source.reading.wanted:
        name = _table_format(file.head, source)
    return name, source._replace(file=cast(IO[bytes], file))


def _table_format(head: bytes, source: Source) -> str | None:
    """Take it for JSON if it opens as records do, or for CSV if its first line has the fields."""
    reading = source.reading
    try:
        # Only the first block is asked for, so a character that the head cuts is no fault.
        text = next(text_blocks([head], reading.encoding), "")
    except InvalidRequestError:
        # The reader says what is wrong.
        text = ""
    if source.is_stdin:
        return "json" if text.lstrip().startswith(("{", "[")) else "csv"
    if _OPENS_RECORDS.match(text):
        return "json"
    cells = _CELL_EDGE.split(text.partition("\n")[0].strip())
    has_fields = set(map(fold, reading.wanted)) <= set(map(fold, cells))
    return "csv" if has_fields and len(cells) > 1 else None
