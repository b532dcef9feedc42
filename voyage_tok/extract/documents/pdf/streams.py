"""Check a PDF's bytes as they are stored, since PDFium gives no access to them.

A PDF is a row of objects, some of which have a stream of data. Two things prove damage: a
compressed stream that fails its checksum, and a hole, which is the run of NULs that disks and
downloads leave where data was lost.
"""

import mmap
import re
import zlib
from collections.abc import Iterator, Sequence
from typing import NamedTuple

PdfBytes = bytes | mmap.mmap

_START = re.compile(rb"stream(?:\r\n|\r|\n)")
_END = b"endstream"
# Pictures, attached files, colour profiles and the like. No text depends on them.
_NO_TEXT = re.compile(
    rb"/(?:Subtype\s*+/(?!Form|Type1C|CIDFontType0C|OpenType)|Type\s*+/(?!XObject|CMap)"
    rb"|N\s|(?:Function|Shading)Type|Params)"
)
# A stream of other objects, such as pages and fonts.
_OBJECTS = b"/ObjStm"
_FILTER = re.compile(rb"/(\w+)Decode\b")
_HOLE = bytes(64)
_ESCAPE = re.compile(rb"\\.", re.S)
_SHOWS_TEXT = re.compile(rb"[)>\]] ?T[jJ]\s")
_INLINE_PICTURE = re.compile(rb"\sID\s.*?(?:EI\s|\Z)", re.S)
# How a compressed stream ends that was flushed and never closed.
_FLUSHED = b"\0\0\xff\xff"
_ASCII85_DIGITS = bytes((code - ord("!")) % 256 for code in range(256))


class PdfStream(NamedTuple):
    """One stream as it is stored.

    Attributes:
        lead: The objects that lie between the stream before and this one's body.
        filters: The names of the body's encodings, in the order in which to undo them.
        body: Empty if no text depends on the stream.
    """

    lead: bytes
    filters: Sequence[bytes] = ()
    body: bytes = b""

    def follows_hole(self) -> bool:
        """Tell whether objects before the stream are lost."""
        before, hole, _ = self.lead.partition(_HOLE)
        if not hole:
            return False
        # A string, such as a palette, may rightly hold NULs. Strings stand in brackets.
        start = _ESCAPE.sub(b"", before.rpartition(b" obj")[2])
        return start.count(b"(") <= start.count(b")")

    def content(self) -> bytes | None:
        """Give the stream decoded, None if it is damaged, or b"" if its filter is a rare one."""
        content = self.body
        if not self.filters:
            return None if _is_page_with_hole(content) else content
        try:
            for name in self.filters:
                if name == b"ASCII85":
                    content = _from_ascii85(content)
                elif name == b"Flate" and content.strip():
                    content = _inflated(content)
                else:
                    return None if _HOLE in content else b""
        except (OverflowError, zlib.error):
            return None
        return content


def streams_in(data: PdfBytes) -> Iterator[PdfStream]:
    """Give each stream of a PDF. The last has no body, and its lead is the remaining objects."""
    at = 0
    while found := _START.search(data, at):
        end = data.find(_END, found.end())
        if end < 0:
            end = len(data)
        lead = data[at : found.start()]
        header = lead.rpartition(b" obj")[2]
        if _NO_TEXT.search(header) and _OBJECTS not in header:
            yield PdfStream(lead)
        else:
            yield PdfStream(lead, _FILTER.findall(header), data[found.end() : end])
        at = end + len(_END)
    yield PdfStream(data[at : max(data.rfind(b"endobj"), at)])


def _is_page_with_hole(content: bytes) -> bool:
    """Check a stream that is not compressed. Fonts and pictures may rightly have runs of NULs."""
    if _HOLE not in content or not _SHOWS_TEXT.search(content):
        return False
    return _HOLE in _INLINE_PICTURE.sub(b"", content)


def _inflated(stored: bytes) -> bytes:
    """Decompress a stream. One that is whole but for its checksum or its closing is sound."""
    inflater = zlib.decompressobj()
    content = inflater.decompress(stored)
    if inflater.eof or stored.rstrip(b"\r\n").endswith(_FLUSHED):
        return content
    # Without its header of two bytes, it needs no checksum.
    return zlib.decompress(stored[2:], wbits=-zlib.MAX_WBITS)


def _from_ascii85(stored: bytes) -> bytes:
    """Decode groups of five digits in base 85 to four bytes each.

    `base64.a85decode` would take longer than reading the page. So all groups are worked out at
    once, side by side in one large integer.
    """
    text = b"".join(stored.partition(b"~")[0].split()).replace(b"z", b"!!!!!")
    padding = -len(text) % 5
    digits = (text + b"u" * padding).translate(_ASCII85_DIGITS)
    groups = bytearray(len(digits) // 5 * 4)
    total = 0
    for place in range(5):
        groups[3::4] = digits[place::5]
        total = total * 85 + int.from_bytes(groups)
    return total.to_bytes(len(groups))[: len(groups) - padding]
