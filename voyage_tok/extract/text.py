"""Read plain text and code as they are stored, and account for the binaries among them."""

import re
from collections.abc import Iterator
from itertools import chain, islice

from ..error import InvalidRequestError
from ..find.omission import SkipError
from .decoding import (
    BLOCK_BYTES,
    BinaryFileError,
    UndecodableError,
    byte_blocks,
    text_blocks,
    without_nul_runs,
)
from .ranges import character_start, is_utf8, range_blocks
from .source import ByteRanges, Content, LongText, Source, Span, Texts

# ELF, Windows, Mach-O, Java, WebAssembly and static libraries.
_PROGRAM = re.compile(
    rb"\x7fELF|MZ|[\xce\xcf]\xfa\xed\xfe|\xfe\xed\xfa[\xce\xcf]|\xca\xfe\xba\xbe|\0asm|!<arch>\n"
)
# PDF, zip, older Office, Parquet, Arrow, SQLite, gzip and Zstandard.
_HOLDS_CONTENT = re.compile(
    rb"%PDF-|PK\x03\x04|\xd0\xcf\x11\xe0|PAR1|ARROW1|SQLite format 3|\x1f\x8b|\x28\xb5\x2f\xfd"
)
# Text in another encoding has none of these.
_CONTROL = re.compile(rb"[\x01-\x06\x0e-\x19]")
_CONTROL_WITHIN = 1_000


def read(source: Source) -> Iterator[Content]:
    """Read a file whose extension says text, or any file under `--format text`."""
    try:
        yield _read(source)
    except BinaryFileError:
        if source.named or source.reading.format is None:
            raise
        raise SkipError("is binary, not text.") from None


def read_unknown(source: Source) -> Iterator[Content]:
    """Read a file of an unknown extension, or none.

    A binary that was found in a folder is skipped, unless it may hold content.
    """
    try:
        yield _read(source)
    except BinaryFileError as error:
        if source.named:
            raise
        if _PROGRAM.match(error.start):
            raise SkipError("is binary: a compiled program, which holds no text to send.") from None
        if not (source.extension or _HOLDS_CONTENT.match(error.start)):
            raise SkipError("is binary, and has no extension to say what it holds.") from None
        raise InvalidRequestError(
            "is binary, in a format that isn't known. Name its format with --format, leave it out "
            "with --exclude, or pass your own reader (extract=)."
        ) from None


def spans(source: Source, size: int) -> ByteRanges | list[Span]:
    """Offer ranges of characters. They are not exact: each is cut as a document of its own."""
    return ByteRanges(character_start) if is_utf8(source) else []


def one_document(blocks: Iterator[str]) -> Texts | LongText:
    """Hold a text whole if it is one block, and otherwise leave it to be read as it is cut."""
    head = list(islice(blocks, 2))
    if len(head) < 2 and sum(map(len, head)) <= BLOCK_BYTES:
        return Texts([text for text in head if text])
    return LongText(chain(head, blocks))


def _read(source: Source) -> Texts | LongText:
    if source.span:
        start, _ = source.span.where
        return one_document(
            without_nul_runs(range_blocks(source.file, start, source.span.size), start)
        )
    blocks = byte_blocks(source.file)
    first = list(islice(blocks, 1))
    try:
        decoded = text_blocks(chain(first, blocks), source.reading.encoding)
        return one_document(without_nul_runs(decoded))
    except UndecodableError:
        start = first[0][:_CONTROL_WITHIN]
        if _HOLDS_CONTENT.match(start) or (b"\0" not in start and _CONTROL.search(start)):
            raise BinaryFileError(start) from None
        raise
