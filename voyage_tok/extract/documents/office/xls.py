"""The pass for .xls: gather the text boxes, and make Eastern dates plain ones.

The workbook is one stream of records, which Microsoft's [MS-XLS] describes: first those of the
whole book, then those of each sheet.
"""

import struct
from collections.abc import Iterator
from typing import NamedTuple

from . import compound
from .dates import PLAIN_FORMAT, eastern_formats
from .prepared import Prepared

_BEGIN, _END, _CONTINUE, _PASSWORD = 0x809, 0x0A, 0x3C, 0x2F
_SHEET, _FORMAT, _CELL_STYLE, _OBJECT, _OBJECT_TEXT = 0x85, 0x41E, 0xE0, 0x5D, 0x1B6
_EXCEL_97 = struct.pack("<HHH", _BEGIN, 16, 0x600)
_ANY_OBJECT_TEXT = struct.pack("<HH", _OBJECT_TEXT, 18)
# The kinds of object that are a rectangle, an oval, a text box, a polygon or any other shape.
# The rest are comments, and controls such as buttons.
_SHAPES = 2, 3, 6, 9, 30


class _BiffRecord(NamedTuple):
    kind: int
    body: bytes
    body_start: int


def prepare(data: bytes, stream: bytes) -> Prepared:
    """Mend the cell styles of a workbook, whose records are `stream`, and read its shapes."""
    text_boxes: list[str] = []
    # Walking every cell's record is slow, and few workbooks need it.
    if _ANY_OBJECT_TEXT in stream:
        for sheet in (record for record in _book_records(stream) if record.kind == _SHEET):
            start, visibility = struct.unpack_from("<IB", sheet.body)
            if not visibility & 3:
                text_boxes += _shape_texts(_records(stream, start))
    return Prepared(with_plain_dates(data, stream), text_boxes=text_boxes)


def with_plain_dates(data: bytes, stream: bytes) -> bytes:
    """Give a workbook whose cell styles have no Eastern date format."""
    book = _book_records(stream)
    formats = (record.body for record in book if record.kind == _FORMAT)
    eastern = eastern_formats({_number(body, 0): _characters(body[4:]) for body in formats})
    styles = (record for record in book if record.kind == _CELL_STYLE)
    to_mend = [style for style in styles if _number(style.body, 2) in eastern]
    if not to_mend:
        return data
    mended = bytearray(stream)
    for style in to_mend:
        struct.pack_into("<H", mended, style.body_start + 2, PLAIN_FORMAT)
    return compound.packed({"Workbook": bytes(mended)})


def _book_records(stream: bytes) -> list[_BiffRecord]:
    """Give the records of the whole book. One that is encrypted or from before 1997 has none."""
    book = list(_records(stream, 0)) if stream.startswith(_EXCEL_97) else []
    return [] if any(record.kind == _PASSWORD for record in book) else book


def _records(stream: bytes, at: int) -> Iterator[_BiffRecord]:
    """Give the records of the book or sheet that begins `at`, with those of its charts."""
    depth = 0
    while at + 4 <= len(stream):
        kind, size = struct.unpack_from("<HH", stream, at)
        yield _BiffRecord(kind, stream[at + 4 : at + 4 + size], at + 4)
        at += 4 + size
        depth += (kind == _BEGIN) - (kind == _END)
        if depth <= 0:
            return


def _shape_texts(records: Iterator[_BiffRecord]) -> list[str]:
    """Read each shape's text, which follows it in as many records as its length needs."""
    texts: list[str] = []
    is_shape, length = False, 0
    for kind, body, _ in records:
        if kind == _OBJECT:
            is_shape, length = _number(body, 4) in _SHAPES, 0
        elif kind == _OBJECT_TEXT and is_shape:
            length = _number(body, 10)
            texts.append("")
        elif kind == _CONTINUE and length > 0:
            texts[-1] += _characters(body)
            is_wide = body.startswith(b"\1")
            length -= (len(body) - 1) // (2 if is_wide else 1)
    return texts


def _number(body: bytes, at: int) -> int:
    return int.from_bytes(body[at : at + 2], "little")


def _characters(stored: bytes) -> str:
    """Decode a string whose first byte says whether each character takes two bytes."""
    return stored[1:].decode("utf-16-le" if stored.startswith(b"\1") else "latin-1", "replace")
