"""Plain text and code, counted as stored, and the tables and binaries that go by their names."""

import csv
import io
import re
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, islice
from typing import IO, cast

from .. import jsontext
from ..error import InvalidRequestError
from ..find.omission import SkipError
from .decoding import BLOCK_BYTES, BinaryFileError, text_blocks
from .documents.disguises import document_format
from .ranges import Ranges, character_start, is_utf8
from .source import Content, LongText, Source, Span, Texts
from .tables.columns import fold

_HEAD_BYTES = 1 << 16
_OPENS_RECORD = re.compile(r'\s*(\[\s*)?\{\s*"[^"\r\n]*"\s*:')
_OPENS_LIST = re.compile(r'\s*\[\s*(\[\s*)?("([^"\\\r\n]|\\.)*+"|[-\d.]++)\s*,')
# ELF, Windows, Mach-O, Java, WebAssembly and static libraries.
_PROGRAM = re.compile(
    rb"\x7fELF|MZ|[\xce\xcf]\xfa\xed\xfe|\xfe\xed\xfa[\xce\xcf]|\xca\xfe\xba\xbe|\0asm|!<arch>\n"
)
_HAS_CONTENT = re.compile(
    rb"%PDF-|PK\x03\x04|\xd0\xcf\x11\xe0|PAR1|ARROW1|SQLite format 3|\x1f\x8b|\x28\xb5\x2f\xfd"
)
_CONTROL = re.compile(rb"[\x01-\x06\x0e-\x19]")
_COLUMN_NAME = re.compile(r"(?!\d)\w[\w ./#%()-]{0,39}")
_TELLING_ROWS = 20
_HOLDS = {
    "json": "JSON",
    "csv": "a table",
    "tsv": "a table",
    "mbox": "a mailbox",
    "mail": "a mail message",
    "html": "a web page",
}


def true_format(source: Source, is_unknown: bool) -> str | None:
    """The name of the format that the content plainly is in, though the file's name isn't."""
    may_be_document = is_unknown and not source.is_stdin
    if source.span or _is_forced(source) or not (may_be_document or source.reading.wanted):
        return None
    head = _head(source)
    name = document_format(head, source.extension) if may_be_document else None
    if not name and source.reading.wanted:
        try:
            name = _table_format(source, head)
        except InvalidRequestError:
            # The reader tells a binary that was found from text in another encoding.
            if source.named:
                raise
    if name and not source.is_stdin:
        source.notes.append(f"holds {_HOLDS[name]}, and was read as such.")
    return name


def unknown_spans(source: Source, size: int) -> Sequence[Span]:
    found = spans(source, size)
    if found:
        source.file.seek(0)
    return [] if found and document_format(_head(source), source.extension) else found


def spans(source: Source, size: int) -> Sequence[Span]:
    """Only for a sample, since each range is cut as a document of its own."""
    reading = source.reading
    is_even = reading.sample and not reading.truncate and not reading.wanted and is_utf8(source)
    starts = range(0, source.size, max(size, reading.least_text_range))
    return Ranges(starts, None) if is_even and source.size > starts.step else []


def read(source: Source) -> Iterator[Content]:
    if _is_forced(source):
        return _read(source, lambda _: SkipError("is binary, not text."))
    return _read(source, lambda _: None)


def read_unknown(source: Source) -> Iterator[Content]:
    def verdict(head: bytes) -> Exception:
        if _PROGRAM.match(head):
            return SkipError("is binary: a compiled program, which holds no text to send.")
        if not (source.extension or _HAS_CONTENT.match(head)):
            return SkipError("is binary, and has no extension to say what it holds.")
        return InvalidRequestError(
            "is binary, in a format that isn't known. Name its format with --format, leave it out "
            "with --exclude, or pass your own reader (extract=)."
        )

    return _read(source, verdict)


def document(blocks: Iterator[str]) -> Texts | LongText:
    head = list(islice(blocks, 2))
    if len(head) < 2 and sum(map(len, head)) <= BLOCK_BYTES:
        return Texts([text for text in head if text])
    return LongText(chain(head, blocks))


class _Reread:
    """A stream whose start was looked at, from that start. A pipe gives it in small pieces."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self.head, self._has_ended = file, b"", False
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


def _head(source: Source) -> bytes:
    """The file's first bytes, which stay to be read."""
    file = cast(object, source.file)
    if not isinstance(file, _Reread):
        file = _Reread(source.file)
        source.file = cast(IO[bytes], file)
    return file.head


def _read(source: Source, if_binary: Callable[[bytes], Exception | None]) -> Iterator[Content]:
    """`if_binary` gives the error for a binary file that was found, from its first bytes."""
    if source.span:
        at = source.span.where[0]
        start, stop = (character_start(source.file, each) for each in (at, at + source.span.size))
        source.file.seek(start)
        source.file = io.BytesIO(source.file.read(stop - start))
    head = _head(source)
    try:
        content = document(source.blocks())
    except InvalidRequestError as error:
        if not source.named and _is_binary(head, error):
            raise if_binary(head) or error from None
        raise
    yield content


def _is_forced(source: Source) -> bool:
    """By `--format text`."""
    return source.reading.format is not None


def _is_binary(head: bytes, error: Exception) -> bool:
    """Text in another encoding is not, though UTF-16 is full of NULs."""
    if isinstance(error, BinaryFileError):
        return b"\0\0\0" in head[:1_000] or "UTF-16" not in str(error)
    return isinstance(error.__context__, UnicodeDecodeError) and bool(
        _HAS_CONTENT.match(head) or _CONTROL.search(head, 0, 1_000)
    )


def _table_format(source: Source, head: bytes) -> str | None:
    reading = source.reading
    # Only the first block is asked for, so a character that the head cuts is no fault.
    text = next(text_blocks([head], reading.encoding), "")
    if source.is_stdin:
        return "json" if text.lstrip().startswith(("{", "[")) else "csv"
    if _is_json(text, is_whole=len(head) < BLOCK_BYTES):
        return "json"
    readings = {each: _first_rows(source, text, each) for each in reading.separator or "\t,;|"}
    fitting = [each for each, rows in readings.items() if _has_fields(source, rows, each)]
    # A table that lacks the fields is to fail, as it would under a table's name.
    fitting += [each for each, rows in readings.items() if _is_table(rows)]
    return ("tsv" if fitting[0] == "\t" else "csv") if fitting else None


def _is_json(text: str, is_whole: bool) -> bool:
    """Records that are broken further on are JSON still, to be reported and not sent."""
    if _OPENS_RECORD.match(text) or not is_whole:
        return bool(_OPENS_RECORD.match(text) or _OPENS_LIST.match(text))
    try:
        return text.lstrip().startswith("[") and bool(jsontext.loads(text))
    except ValueError:
        return False


def _first_rows(source: Source, text: str, separator: str) -> list[list[str]]:
    """From the header on."""
    rows = csv.reader(io.StringIO(text[:_HEAD_BYTES], newline=""), delimiter=separator)
    try:
        filled = filter(None, islice(rows, max((source.reading.header_row or 1) - 1, 0), None))
        header, *below = list(islice(filled, _TELLING_ROWS)) or [[]]
    except csv.Error:
        return [[]]
    is_markdown = separator == "|" and bool(below) and not "".join(below[0]).strip(" -:")
    if len(text) > _HEAD_BYTES and 1 < len(below) < _TELLING_ROWS - 1:
        below.pop()  # It is cut off.
    return [[]] if is_markdown and len(header) > 1 else [header, *below]


def _is_table(rows: list[list[str]]) -> bool:
    """Names, with no space before them as in prose, above rows that are all as wide."""
    header, *below = rows
    # pandas leaves its index unnamed.
    names = header if header and header[0] else header[1:]
    are_names = len(names) > 1 and all(map(_COLUMN_NAME.fullmatch, names))
    return are_names and set(map(len, below)) == {len(header)}


def _has_fields(source: Source, rows: list[list[str]], separator: str) -> bool:
    reading, (header, *below) = source.reading, rows[:4]
    if reading.header_row is not None and all(name[:1] == "#" for name in reading.wanted):
        return len(header) > 1
    if not set(map(fold, reading.wanted)) <= set(map(fold, header)):
        return False
    if len(header) == 1:
        # A document may start with a heading of that name.
        return source.named and not reading.has_tables and separator == (reading.separator or ",")
    return any(len(row) == len(header) for row in below or [header])
