"""Open a part of a file with the reader for its format."""

import io
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import IO

from ..error import InvalidRequestError
from ..media.sources import measure
from . import storage
from .content import Content, LongText, Media, Texts
from .decoding import BLOCK_BYTES, BinaryFileError, Tick, byte_blocks, text_blocks
from .delimited import read_table
from .formats import TEXT_FORMATS, is_gzip
from .jsonfiles import keys_of_lines, read_json, read_lines
from .parquet import read_parquet
from .parts import Part
from .pdf import pdf_pages, pdf_text
from .records import Key


@dataclass(frozen=True)
class Reader:
    fields: tuple[str, ...]
    encoding: str
    pdf_dpi: int
    # The keys chosen for each file that is read in parts.
    _keys: dict[str, list[Key]] = field(default_factory=dict)

    def read(self, part: Part, as_images: bool, tick: Tick | None) -> Iterator[Content]:
        """`as_images` chooses a PDF's pages over its text."""
        kind = part.file.format
        with storage.open_binary(part.location) as file:
            if kind in TEXT_FORMATS:
                yield from self._read_text(file, part, tick)
                return
            if not file.seekable():
                file = io.BytesIO(file.read())
            if kind == "parquet":
                yield from read_parquet(file, self.fields, part.span)
            elif kind == "pdf":
                yield from [pdf_pages(file, self.pdf_dpi)] if as_images else pdf_text(file)
            else:
                size = file.seek(0, io.SEEK_END)
                file.seek(0)
                yield Media([measure(file, size, "video" if kind == "video" else None)])

    def short_text(self, part: Part) -> str | None:
        """None for a file that `read` should take: it will say what is wrong."""
        with suppress(Exception), storage.open_binary(part.location) as file:
            data = file.read(part.size + 1)
            if len(data) == part.size and not is_gzip(part.location):
                return "".join(text_blocks([data], self.encoding))
        return None

    def _read_text(self, file: IO[bytes], part: Part, tick: Tick | None) -> Iterator[Content]:
        kind = part.file.format
        gzipped = is_gzip(part.location)
        data = byte_blocks(file, gzipped, None if part.span else tick)
        blocks = text_blocks(data, self.encoding)
        try:
            if kind == "unknown" and self.fields and part.location == storage.STDIN:
                # A field was asked for, so this is a table, though it has no name to say which.
                head = next(blocks, "")
                kind = "json" if head.lstrip().startswith(("{", "[")) else "csv"
                blocks = chain([head], blocks)
            if part.span:
                keys = self._keys.get(part.location) or keys_of_lines(blocks, self.fields)
                self._keys[part.location] = keys
                start = _line_start(file, part.span)
                own = text_blocks(_lines_up_to(file, part.span.stop), self.encoding, start)
                yield from read_lines(own, self.fields, keys or None)
            elif kind == "jsonl":
                yield from read_lines(blocks, self.fields)
            elif kind in ("csv", "tsv"):
                yield from read_table(blocks, self.fields, "," if kind == "csv" else "\t")
            elif kind == "json":
                yield from map(_held_if_short, read_json(blocks, self.fields, part.file.named))
            else:
                yield _held_if_short(LongText(blocks))
        except BinaryFileError as error:
            # In a folder, a file of no known kind is merely skipped.
            if kind == "unknown" and not part.file.named:
                raise
            raise InvalidRequestError(str(error)) from None


def _held_if_short(content: Content) -> Content:
    if not isinstance(content, LongText):
        return content
    head = list(islice(content.blocks, 2))
    if len(head) < 2 and sum(map(len, head)) <= BLOCK_BYTES:
        return Texts([text for text in head if text])
    return LongText(chain(head, content.blocks))


def _line_start(file: IO[bytes], span: range) -> int:
    """A part owns the lines that start in it. Seek to the first."""
    file.seek(max(span.start - 1, 0))
    if span.start:
        for block in iter(lambda: file.read(min(BLOCK_BYTES, span.stop - file.tell())), b""):
            if (end := block.find(b"\n")) >= 0:
                file.seek(end + 1 - len(block), io.SEEK_CUR)
                break
    return file.tell()


def _lines_up_to(file: IO[bytes], stop: int) -> Iterator[bytes]:
    block = b"\n"
    while file.tell() < stop and (block := file.read(min(BLOCK_BYTES, stop - file.tell()))):
        yield block
    # The last line is read to its end. The line limit stops one that has none.
    while block and not block.endswith(b"\n"):
        block = file.read(BLOCK_BYTES)
        block = block[: block.find(b"\n") + 1] or block
        yield block
