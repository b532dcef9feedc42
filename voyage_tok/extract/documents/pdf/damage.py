"""Find the damage in a PDF that PDFium passes over, reading a page as blank or short.

One quick pass checks the whole file's streams. Then each doubtful page is checked in a copy of
that page alone.
"""

import io
import mmap
import re
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager

from pypdfium2 import PdfDocument, raw

from ..document import Gap
from .streams import Stored, streams_in

_DAMAGED = "has damaged content or fonts, so text may be lost or garbled. Get a sound copy."
_CUT_OFF = "is cut off, so pages may be missing. Get a whole copy."
_END_MARK = b"%%EOF"
_CONTENTS = re.compile(rb"/Contents\s*(\[[^\]]*\]|\d+ 0 R)")
_REFERENCE = re.compile(rb"(\d+) 0 R")
_OBJECT = re.compile(rb"\n(\d+) 0 obj")
_BINARY = re.compile(rb"[\0-\x08]")
# A copy of the whole of a larger file might not fit in memory.
_MAX_COPIED_BYTES = 200_000_000


def damage_in(document: PdfDocument, stored: str | bytes, are_blank: Sequence[bool]) -> list[Gap]:
    """List the damaged pages, and a missing end. `are_blank` says which pages drew nothing."""
    is_encrypted = raw.FPDF_GetSecurityHandlerRevision(document) != -1
    with _bytes_of(stored) as data:
        can_copy = len(data) <= _MAX_COPIED_BYTES
        is_cut_off = data.find(b" obj", data.rfind(_END_MARK) + 1) >= 0
        if is_encrypted:
            doubts_all = can_copy and _looks_damaged(_saved(document))
        else:
            doubts_all = _looks_damaged(data)

    damaged, without_content = [], []
    for index, is_blank in enumerate(are_blank):
        if doubts_all or is_blank:
            copy = _page_alone(document, index)
            if not _CONTENTS.search(copy):
                without_content.append(index + 1)
            elif _is_falsely_blank(copy) if is_blank else _has_damage(copy):
                damaged.append(index + 1)
    # A page's copy drops a reference to lost content, and so looks like a truly blank page.
    if without_content and can_copy and _lacks_content(_saved(document)):
        damaged += without_content
    gaps = [Gap(_DAMAGED, page=number) for number in sorted(damaged)]
    return [*gaps, Gap(_CUT_OFF)] if is_cut_off else gaps


@contextmanager
def _bytes_of(stored: str | bytes) -> Iterator[Stored]:
    if isinstance(stored, bytes):
        yield stored
        return
    with open(stored, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as mapped:
        yield mapped


def _looks_damaged(data: Stored) -> bool:
    return any(stream.looks_damaged() for stream in streams_in(data))


def _has_damage(page: bytes) -> bool:
    """Check the copy of a page that drew something: its content, and its compressed fonts."""
    own_objects = _own_objects(page)
    return any(
        stream.content() is None
        for stream in streams_in(page)
        # Other streams that are not compressed may rightly have runs of NULs.
        if stream.header.startswith(own_objects) or b"/Filter" in stream.header
    )


def _is_falsely_blank(page: bytes) -> bool:
    """Check the copy of a page that drew nothing. Commands are text, so binary data is damage."""
    own_objects = _own_objects(page)
    for stream in streams_in(page):
        if stream.header.startswith(own_objects):
            content = stream.content()
            if content is None or _BINARY.search(content):
                return True
    return False


def _lacks_content(copy: bytes) -> bool:
    return not set(_content_numbers(copy)) <= set(_OBJECT.findall(copy))


def _own_objects(page: bytes) -> tuple[bytes, ...]:
    """Give how each object starts that is the content of a page."""
    return tuple(number + b" 0 obj" for number in _content_numbers(page))


def _content_numbers(copy: bytes) -> list[bytes]:
    return _REFERENCE.findall(b" ".join(_CONTENTS.findall(copy)))


def _page_alone(document: PdfDocument, index: int) -> bytes:
    with closing(PdfDocument.new()) as alone:
        alone.import_pages(document, [index])
        return _saved(alone)


def _saved(document: PdfDocument) -> bytes:
    """Give a document as PDFium writes it: decrypted, and with each object standing alone."""
    document.save(out := io.BytesIO(), flags=raw.FPDF_REMOVE_SECURITY)
    return out.getvalue()
