"""The pass for .xls: gather the text boxes, and make Eastern dates plain ones.

The workbook is one stream of records, which Microsoft's [MS-XLS] describes: first those of the
whole book, then those of each sheet. A record starts with its kind and its size. Walking every
cell's record would be slow, so those of the sheets are found by patterns.
"""

import re
import struct
from bisect import bisect_right
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from ..document import damaged
from . import compound
from .dates import PLAIN_FORMAT, eastern_formats
from .prepared import HIDDEN_CELLS_NOTE, HOLE, Prepared

_RECORD_HEAD = struct.Struct("<HH")
_BEGIN, _END, _CONTINUE, _PASSWORD = 0x809, 0x0A, 0x3C, 0x2F
_SHEET, _FORMAT, _CELL_STYLE, _STRINGS = 0x85, 0x41E, 0xE0, 0xFC
_EXCEL_97 = struct.pack("<HHH", _BEGIN, 16, 0x600)
_END_RECORD = _RECORD_HEAD.pack(_END, 0)
_SHEET_START = struct.pack("<H", _BEGIN)
_HIDDEN_BITS = 3
# The record of some columns, and that of a row, with the bit that hides them.
_HIDDEN_CELLS = (
    re.compile(rb"\x7d\0\x0c\0.{8}[\1\3\5\7]", re.S),
    re.compile(rb"\x08\x02\x10\0.{12}[\x20-\x3f\x60-\x7f\xa0-\xbf\xe0-\xff]", re.S),
)
# The record with the length of an object's text. The text follows, in records that continue it.
_OBJECT_TEXT = re.compile(rb"\xb6\x01\x12\0.{10}(?P<length>..).{6}(?=\x3c\0)", re.S)
# How an object's own record starts. The object's kind comes next.
_OBJECT = b"\x15\0\x12\0"
# A rectangle, an oval, a text box, a polygon, any other shape. The rest are comments and controls.
_SHAPES = 2, 3, 6, 9, 30


class BookRecords(NamedTuple):
    """What the records of the whole book say.

    Attributes:
        is_shown: For each sheet, by the place where its records start.
        formats: The code of each number format that the book defines, by its id.
        formats_in_use: The id of each cell style's number format, by the place where it stands.
    """

    is_shown: dict[int, bool]
    formats: dict[int, str]
    formats_in_use: dict[int, int]


def prepare(data: bytes, stream: bytes) -> Prepared:
    """Mend the cell styles of a workbook, whose records are `stream`, and read its shapes."""
    book = read_book(stream)
    sheet_starts = sorted(book.is_shown)
    # The library passes over a sheet that isn't where the book says.
    if not all(stream.startswith(_SHEET_START, start) for start in sheet_starts):
        raise damaged("a sheet is missing")
    if any(_has_hole(stream, *edges) for edges in pairwise([0, *sheet_starts, len(stream)])):
        raise damaged("a part of it is missing")
    if not sheet_starts:
        return Prepared(data)
    hides_sheets = not all(book.is_shown.values())
    hides_cells = hides_sheets or any(pattern.search(stream) for pattern in _HIDDEN_CELLS)
    return Prepared(
        with_plain_dates(data, stream, book),
        [HIDDEN_CELLS_NOTE] if hides_cells else [],
        list(_shape_texts(stream, book)),
    )


def with_plain_dates(data: bytes, stream: bytes, book: BookRecords) -> bytes:
    """Give a workbook whose cell styles have no Eastern date format."""
    eastern = eastern_formats(book.formats)
    if eastern.isdisjoint(book.formats_in_use.values()):
        return data
    mended = bytearray(stream)
    for at, format_id in book.formats_in_use.items():
        if format_id in eastern:
            struct.pack_into("<H", mended, at, PLAIN_FORMAT)
    return compound.packed({"Workbook": bytes(mended)})


def read_book(stream: bytes) -> BookRecords:
    """Read the records of the whole book. One that is encrypted or from before 1997 gives none."""
    book = BookRecords({}, {}, {})
    if not stream.startswith(_EXCEL_97):
        return book
    for kind, start, end in _records(stream, 0):
        if kind == _CELL_STYLE:
            book.formats_in_use[start + 2] = _number(stream, start + 2)
        elif kind == _FORMAT:
            book.formats[_number(stream, start)] = _characters(stream[start + 4 : end])
        elif kind == _SHEET:
            place, state = struct.unpack_from("<IB", stream, start)
            book.is_shown[place] = not state & _HIDDEN_BITS
        elif kind in (_END, _PASSWORD):
            break
    return book


def _records(stream: bytes, at: int) -> Iterator[tuple[int, int, int]]:
    """Give each record's kind, and the start and end of its body."""
    last = len(stream) - _RECORD_HEAD.size
    while at <= last:
        kind, size = _RECORD_HEAD.unpack_from(stream, at)
        start = at + _RECORD_HEAD.size
        at = start + size
        yield kind, start, at


def _has_hole(stream: bytes, first: int, last: int) -> bool:
    """Tell whether records or strings are lost from the book's own records, or from a sheet's.

    Pictures and a printer's settings may rightly have runs of NULs. They come before the cells,
    so a sound sheet is not walked far.
    """
    last_hole = stream.rfind(HOLE, first, stream.rfind(_END_RECORD, first, last))
    is_strings = False
    for kind, start, end in _records(stream, first):
        if start > last_hole + len(HOLE) or last_hole < 0:
            break
        is_strings = kind == _STRINGS or (kind == _CONTINUE and is_strings)
        if kind == 0 or (is_strings and HOLE in stream[start:end]):
            return True
    return False


def _shape_texts(stream: bytes, book: BookRecords) -> Iterator[str]:
    """Give the text of each shape on a shown sheet."""
    sheets = sorted(book.is_shown)
    for found in _OBJECT_TEXT.finditer(stream, sheets[0]):
        sheet = sheets[bisect_right(sheets, found.start()) - 1]
        kind = _number(stream, stream.rfind(_OBJECT, 0, found.start()) + len(_OBJECT))
        if book.is_shown[sheet] and kind in _SHAPES:
            yield _continued_text(stream, found.end(), _number(found["length"], 0))


def _continued_text(stream: bytes, at: int, length: int) -> str:
    """Join a text of `length` units of UTF-16 from the records that start `at` a place."""
    pieces = []
    for kind, start, end in _records(stream, at):
        if kind != _CONTINUE or length <= 0:
            break
        pieces.append(_characters(stream[start:end]))
        length -= len(pieces[-1].encode("utf-16-le")) // 2
    return "".join(pieces)


def _number(stored: bytes, at: int) -> int:
    return int.from_bytes(stored[at : at + 2], "little")


def _characters(stored: bytes) -> str:
    """Decode a string whose first byte says whether each character takes two bytes."""
    return stored[1:].decode("utf-16-le" if stored.startswith(b"\1") else "latin-1", "replace")
