"""Find the damage in a PDF that PDFium passes over, reading a page as blank or short.

One pass checks the whole file. Only if that finds damage, or a page is blank, are pages looked
at, each in a copy of that page alone.
"""

import io
import mmap
import re
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager

from pypdfium2 import PdfDocument, raw

from ..document import Gap
from .streams import PdfBytes, streams_in

_DAMAGED = "has damaged content or fonts, so text may be lost or garbled. Get a sound copy."
_CUT_OFF = "is cut off, so pages may be missing. Get a whole copy."
_END_MARK = b"%%EOF"
_CONTENTS = re.compile(rb"/Contents\s*(\[[^\]]*\]|\d+ 0 R)")
_REFERENCE = re.compile(rb"(\d+) 0 R")
_OBJECT = re.compile(rb"\n(\d+) 0 obj")
_BINARY = re.compile(rb"[\0-\x08]")
# A copy of the whole of a larger file might not fit in memory.
_MAX_COPIED_BYTES = 200_000_000


def damage_in(document: PdfDocument, stored: str | bytes, blank_pages: Sequence[int]) -> list[Gap]:
    """List the damaged pages, or the file if its damage is on no one page, and a missing end.

    `blank_pages` are the numbers of those that drew nothing.
    """
    is_encrypted = raw.FPDF_GetSecurityHandlerRevision(document) != -1
    with _bytes_of(stored) as data:
        can_copy = len(data) <= _MAX_COPIED_BYTES
        is_cut_off = data.find(b" obj", data.rfind(_END_MARK) + 1) >= 0
        if is_encrypted:
            is_damaged = any(stream.follows_hole() for stream in streams_in(data))
            is_damaged = is_damaged or (can_copy and _is_damaged(_saved(document)))
        else:
            is_damaged = _is_damaged(data)

    damaged = _falsely_blank(document, blank_pages, can_copy)
    if is_damaged:
        numbers = range(1, len(document) + 1)
        damaged |= {number for number in numbers if _is_damaged(_page_alone(document, number))}
    gaps = [Gap(_DAMAGED, page=number) for number in sorted(damaged)]
    if is_cut_off:
        return [*gaps, Gap(_CUT_OFF)]
    return [Gap(_DAMAGED)] if is_damaged and not gaps else gaps


@contextmanager
def _bytes_of(stored: str | bytes) -> Iterator[PdfBytes]:
    if isinstance(stored, bytes):
        yield stored
        return
    with open(stored, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as mapped:
        yield mapped


def _is_damaged(data: PdfBytes) -> bool:
    return any(stream.follows_hole() or stream.content() is None for stream in streams_in(data))


def _falsely_blank(document: PdfDocument, blank_pages: Sequence[int], can_copy: bool) -> set[int]:
    """Of the pages that drew nothing, give those whose content is garbled or lost."""
    garbled, without_content = set(), set()
    for number in blank_pages:
        copy = _page_alone(document, number)
        if not _CONTENTS.search(copy):
            without_content.add(number)
        elif _has_binary_content(copy):
            garbled.add(number)
    # A page's copy drops a reference to lost content, and so looks like a truly blank page.
    if without_content and can_copy and _lacks_content(_saved(document)):
        return garbled | without_content
    return garbled


def _has_binary_content(page: bytes) -> bool:
    """Check the copy of a page that drew nothing. Commands are text, so binary data is damage."""
    numbers = _content_numbers(page)
    return any(
        _BINARY.search(stream.content() or b"")
        for stream in streams_in(page)
        if numbers.intersection(_OBJECT.findall(stream.lead)[-1:])
    )


def _lacks_content(copy: bytes) -> bool:
    return not _content_numbers(copy).issubset(_OBJECT.findall(copy))


def _content_numbers(copy: bytes) -> set[bytes]:
    """Give the numbers of the objects that a copy's pages name as their content."""
    return set(_REFERENCE.findall(b" ".join(_CONTENTS.findall(copy))))


def _page_alone(document: PdfDocument, number: int) -> bytes:
    with closing(PdfDocument.new()) as alone:
        alone.import_pages(document, [number - 1])
        return _saved(alone)


def _saved(document: PdfDocument) -> bytes:
    """Give a document as PDFium writes it: decrypted, and with each object standing alone."""
    document.save(out := io.BytesIO(), flags=raw.FPDF_REMOVE_SECURITY)
    return out.getvalue()
