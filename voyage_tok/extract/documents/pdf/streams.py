"""Find the pages of a PDF whose content is damaged. PDFium reads those as blank or short, silently.

It gives no access to a page's content, so the streams are checked as they are stored. One quick
pass checks the whole file's. Then each doubtful page is checked in a copy of that page alone.
"""

import base64
import io
import mmap
import re
import zlib
from collections.abc import Iterator, Sequence
from contextlib import closing

from pypdfium2 import PdfDocument, raw

_STREAM_START = re.compile(rb"stream(?:\r\n|\r|\n)")
_STREAM_END = b"endstream"
_HEADER_BYTES = 1 << 16
# Pictures, fonts, colour profiles and the like. A form is a piece of a page's content.
_OTHER_STREAM = re.compile(
    rb"/Subtype\s*+/(?!Form)|/Type\s*+/(?!XObject)|/Length[123]\b|/N\s|/(?:Function|Shading)Type"
)
_FILTER = re.compile(rb"/(\w+)Decode\b")
_CONTENTS = re.compile(rb"/Contents\s*(\[[^\]]*\]|\d+ 0 R)")
_REFERENCE = re.compile(rb"(\d+) 0 R")
_OBJECT = re.compile(rb"\n(\d+) 0 obj")
# Disks and downloads leave NULs where data was lost.
_HOLE = bytes(32)
_BINARY = re.compile(rb"[\0-\x08]")
# How a compressed stream ends that was flushed and never closed.
_FLUSHED = b"\0\0\xff\xff"
# A copy of the whole of a larger file might not fit in memory.
_MAX_COPIED_BYTES = 200_000_000


def damaged_pages(
    document: PdfDocument, stored: str | bytes, size: int, are_blank: Sequence[bool]
) -> list[int]:
    """Give the numbers of the damaged pages, from 1. `are_blank` says which pages drew nothing."""
    can_copy = size <= _MAX_COPIED_BYTES
    if raw.FPDF_GetSecurityHandlerRevision(document) == -1:
        doubts_all = _file_has_damage(stored)
    else:
        doubts_all = can_copy and _has_damage(_saved(document))
    damaged, without_content = [], []
    for index, is_blank in enumerate(are_blank):
        if doubts_all or is_blank:
            copy = _page_alone(document, index)
            if not _CONTENTS.search(copy):
                without_content.append(index + 1)
            elif _page_has_damage(copy, is_blank):
                damaged.append(index + 1)
    # A page's copy drops a reference to lost content, and so looks like a truly blank page.
    if without_content and can_copy and _lacks_content(_saved(document)):
        damaged += without_content
    return sorted(damaged)


def _file_has_damage(stored: str | bytes) -> bool:
    if isinstance(stored, bytes):
        return _has_damage(stored)
    with open(stored, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as mapped:
        return _has_damage(mapped)


def _has_damage(data: bytes | mmap.mmap) -> bool:
    """Tell whether any stream that may be a page's content is damaged."""
    for header, body in _content_streams(data):
        # ASCII85 is too slow to decode for every page, but it is all printable.
        if _BINARY.search(body) if b"/ASCII85" in header else _decoded(header, body) is None:
            return True
    return False


def _page_has_damage(copy: bytes, is_blank: bool) -> bool:
    own_objects = tuple(number + b" 0 obj" for number in _content_objects(copy))
    for header, body in _content_streams(copy):
        is_own = header.startswith(own_objects)
        if is_own or b"/Form" in header:
            content = _decoded(header, body.removesuffix(b"\r\n"))
            # Commands are text, so binary data that drew nothing is no commands.
            if content is None or (is_own and is_blank and _BINARY.search(content)):
                return True
    return False


def _lacks_content(copy: bytes) -> bool:
    return not set(_content_objects(copy)) <= set(_OBJECT.findall(copy))


def _content_objects(copy: bytes) -> list[bytes]:
    """Give the numbers of the objects that pages name as their content."""
    return _REFERENCE.findall(b" ".join(_CONTENTS.findall(copy)))


def _content_streams(data: bytes | mmap.mmap) -> Iterator[tuple[bytes, bytes]]:
    """Give the header, from the object's number on, and the body of what may be content."""
    at = 0
    while found := _STREAM_START.search(data, at):
        before = data[max(at, found.start() - _HEADER_BYTES) : found.start()]
        header = before[before.rfind(b"\n", 0, max(before.rfind(b" obj"), 0)) + 1 :]
        end = data.find(_STREAM_END, found.end())
        if end < 0:
            end = len(data)
        if not _OTHER_STREAM.search(header):
            yield header, data[found.end() : end]
        at = end + len(_STREAM_END)


def _decoded(header: bytes, body: bytes) -> bytes | None:
    """Give a stream's content, None if it is damaged, or b"" if its filter is a rare one."""
    filters = _FILTER.findall(header)
    if not filters:
        # Only a picture that is written into the content can have such a run.
        return None if _HOLE in body and b"BI" not in body else body
    try:
        for name in filters:
            if name == b"ASCII85":
                body = base64.a85decode(body.partition(b"~")[0])
            elif name == b"Flate" and body.strip():
                body = _inflated(body)
            else:
                return b""
    except (ValueError, zlib.error):
        return None
    return body


def _inflated(stored: bytes) -> bytes:
    """Decompress a stream. One that is whole but for its checksum or its closing is sound."""
    inflater = zlib.decompressobj()
    content = inflater.decompress(stored)
    if inflater.eof or stored.rstrip(b"\r\n").endswith(_FLUSHED):
        return content
    # Without its header of two bytes, it needs no checksum.
    return zlib.decompress(stored[2:], wbits=-zlib.MAX_WBITS)


def _page_alone(document: PdfDocument, index: int) -> bytes:
    with closing(PdfDocument.new()) as alone:
        alone.import_pages(document, [index])
        return _saved(alone)


def _saved(document: PdfDocument) -> bytes:
    """Give a document as PDFium writes it: decrypted, and with each object standing alone."""
    document.save(out := io.BytesIO(), flags=raw.FPDF_REMOVE_SECURITY)
    return out.getvalue()
