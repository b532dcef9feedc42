"""Find and check the streams of a PDF as they are stored, since PDFium gives no access to them."""

import base64
import mmap
import re
import zlib
from collections.abc import Iterator
from typing import NamedTuple

Stored = bytes | mmap.mmap

_START = re.compile(rb"stream(?:\r\n|\r|\n)")
_END = b"endstream"
_HEADER_BYTES = 1 << 16
_FONT = re.compile(rb"/Length[123]\b|/Subtype\s*/(?:Type1C|CIDFontType0C|OpenType)")
# Pictures, attached files, colour profiles and the like. A form is a piece of a page's content.
_NO_TEXT = re.compile(
    rb"/Subtype\s*+/(?!Form)|/Type\s*+/(?!XObject)|/N\s|/(?:Function|Shading)Type|/Params"
)
_FILTER = re.compile(rb"/(\w+)Decode\b")
# Disks and downloads leave NULs where data was lost.
_HOLE = bytes(64)
_INLINE_PICTURE = re.compile(rb"\bBI\s")
# How a compressed stream ends that was flushed and never closed.
_FLUSHED = b"\0\0\xff\xff"


class PdfStream(NamedTuple):
    """A stream that text depends on. Its `header` runs from the object's number to the body."""

    header: bytes
    body: bytes
    is_font: bool

    def looks_damaged(self) -> bool:
        """Check it quickly. Fonts are often most of a file, so those are not decompressed."""
        if self.is_font:
            return b"/FlateDecode" in self.header and _HOLE in self.body
        return self.content() is None

    def content(self) -> bytes | None:
        """Give it decoded, None if it is damaged, or b"" if its filter is a rare one."""
        filters = _FILTER.findall(self.header)
        content = self.body
        if not filters and _HOLE in content and not _INLINE_PICTURE.search(content):
            return None
        try:
            for name in filters:
                if name == b"ASCII85":
                    content = base64.a85decode(content.partition(b"~")[0])
                elif name == b"Flate" and content.strip():
                    content = _inflated(content)
                else:
                    return b""
        except (ValueError, zlib.error):
            return None
        return content


def streams_in(data: Stored) -> Iterator[PdfStream]:
    """Give the streams that are, or may be, a page's content, a font or a font's map."""
    at = 0
    while found := _START.search(data, at):
        before = data[max(at, found.start() - _HEADER_BYTES) : found.start()]
        header = before[before.rfind(b"\n", 0, max(before.rfind(b" obj"), 0)) + 1 :]
        end = data.find(_END, found.end())
        if end < 0:
            end = len(data)
        is_font = bool(_FONT.search(header))
        if is_font or not _NO_TEXT.search(header):
            yield PdfStream(header, data[found.end() : end].removesuffix(b"\r\n"), is_font)
        at = end + len(_END)


def _inflated(stored: bytes) -> bytes:
    """Decompress a stream. One that is whole but for its checksum or its closing is sound."""
    inflater = zlib.decompressobj()
    content = inflater.decompress(stored)
    if inflater.eof or stored.rstrip(b"\r\n").endswith(_FLUSHED):
        return content
    # Without its header of two bytes, it needs no checksum.
    return zlib.decompress(stored[2:], wbits=-zlib.MAX_WBITS)
