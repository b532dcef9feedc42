"""The pass for .xlsx and .xlsb: gather the text boxes, and make Eastern dates plain ones."""

import re
from collections.abc import Iterator
from html import unescape
from typing import NamedTuple
from xml.etree import ElementTree

from ..document import damaged
from .dates import PLAIN_FORMAT, eastern_formats
from .formulas import RECALCULATE, Cells, unsaved_cells
from .package import Package
from .prepared import HIDDEN_CELLS_NOTE, Prepared
from .words import XML_TEXT, longest_words, sample, sampled_words

_HIDDEN_CELLS = re.compile(rb'<(?:row|col) [^>]*hidden="(?:1|true)"')
_SHEET = re.compile(r"""<(?:\w+:)?sheet\s(?:[^<>"]|"[^"]*")*>""")
_ATTRIBUTE = re.compile(r"""(\w+)=(["'])(.*?)\2""")
_FORMAT = re.compile(rb'numFmt (?=[^>]*numFmtId="(\d+)")[^>]*formatCode="([^"]*)"')
_FORMAT_IN_USE = re.compile(rb'xf [^>]*?numFmtId="(\d+)"')
# The same two in .xlsb, as records that start with their kind and size: a format's id and the
# length of its code, and the id that a cell style uses.
_BINARY_FORMAT = re.compile(rb"\x2c[\x80-\xff]?[\0-\x7f](.[\0\1])([^\0])\0\0\0", re.S)
_BINARY_FORMAT_IN_USE = re.compile(rb"\x2f\x10..(..).{12}", re.S)
# More records of .xlsb: a sheet's state and the length of its reference's id, which follows; and
# a row or some columns with the bit that hides them.
_BINARY_SHEET = re.compile(rb"\x9c\x01.([\0-\2])\0\0\0....([^\0])\0\0\0", re.S)
_BINARY_HIDDEN_CELLS = (
    re.compile(rb"\0\x19...\0..\0\0..[\0-\3][\x10-\x1f0-?P-_p-\x7f][\0\1]\x01\0\0\0", re.S),
    re.compile(rb"\x3c\x12..\0\0..\0\0..\0\0..\0\0[\1\3\5\7]", re.S),
)
_INLINE_STRING = re.compile(rb"<is><t(?: [^<>]*)?>" + XML_TEXT)
_STRING_NUMBER = re.compile(rb' t="s"[^<>]*><v>(\d{1,9})<')
_SHARED_STRING = re.compile(rb"<si\b(?:><t(?: [^<>]*)?>([^<]{0,200}))?")
_DRAWING = re.compile(r"xl/(?:drawings/drawing|diagrams/data)\w*\.xml")
_HAS_TEXT = re.compile(rb"<(?:\w+:)?t[ >]")


class _Sheet(NamedTuple):
    """A sheet, as the workbook lists it. The names of those in an .xlsb are not read."""

    part: str
    is_shown: bool
    name: str = ""


def prepare(package: Package) -> Prepared:
    """Mend a workbook's styles, read its drawings, and note the cells that give no text."""
    sheets = _sheets(package)
    shown = [sheet.part for sheet in sheets if sheet.is_shown]
    whole = [part for part in shown if not _hides_cells(package, part)]
    notes = [HIDDEN_CELLS_NOTE] if len(whole) < len(sheets) else []
    if any(unsaved_cells(package.text_parts.get(part, b"")) for part in shown):
        notes.append(f"has formulas with no saved result, not counted. {RECALCULATE}")
    mend_dates(package)
    drawings = [drawing for part in shown for drawing in _drawings(package, part)]
    text_boxes = [text for drawing in drawings for text in _texts(package.read(drawing))]
    return Prepared(package.packed(), notes, text_boxes, stored_words=_words_in(package, whole))


def unsaved_formulas(package: Package) -> dict[str, Cells]:
    """Find the formulas with no saved result, by the name of each shown sheet that has any."""
    return {
        sheet.name: cells
        for sheet in _sheets(package)
        if sheet.is_shown and (cells := unsaved_cells(package.text_parts.get(sheet.part, b"")))
    }


def mend_dates(package: Package) -> None:
    """Give the plain date format to each cell style that has an Eastern one."""
    if "xl/styles.bin" in package:
        _mend_binary_dates(package)
    styles = package.read("xl/styles.xml")
    defined = _FORMAT.findall(styles)
    eastern = eastern_formats({int(id_): unescape(code.decode()) for id_, code in defined})
    for number in eastern.intersection(map(int, _FORMAT_IN_USE.findall(styles))):
        in_use = rb'(xf [^>]*?numFmtId=)"%d"' % number
        styles = re.sub(in_use, rb'\1"%d"' % PLAIN_FORMAT, styles)
        package.replace("xl/styles.xml", styles)


def _mend_binary_dates(package: Package) -> None:
    styles = package.read("xl/styles.bin")
    defined = _BINARY_FORMAT.finditer(styles)
    codes = {int.from_bytes(found[1], "little"): _string_after(found) for found in defined}
    eastern = eastern_formats(codes)
    mended = bytearray(styles)
    for found in _BINARY_FORMAT_IN_USE.finditer(styles):
        if int.from_bytes(found[1], "little") in eastern:
            mended[found.start(1) : found.end(1)] = PLAIN_FORMAT.to_bytes(2, "little")
    if mended != styles:
        package.replace("xl/styles.bin", bytes(mended))


def _sheets(package: Package) -> list[_Sheet]:
    if "xl/workbook.xml" not in package:
        return list(_binary_sheets(package))
    links = package.links("xl/workbook.xml")
    sheets = []
    for tag in _SHEET.findall(package.text_parts["xl/workbook.xml"].decode(errors="replace")):
        sheet = {name: unescape(value) for name, _, value in _ATTRIBUTE.findall(tag)}
        is_shown = sheet.get("state", "visible") == "visible"
        sheets.append(_Sheet(links.get(sheet.get("id", ""), ""), is_shown, sheet.get("name", "")))
    return sheets


def _binary_sheets(package: Package) -> Iterator[_Sheet]:
    book, links = package.read("xl/workbook.bin"), package.links("xl/workbook.bin")
    for found in _BINARY_SHEET.finditer(book):
        if part := links.get(_string_after(found)):
            yield _Sheet(part, is_shown=found[1] == b"\0")


def _string_after(record: re.Match[bytes]) -> str:
    """Decode the string of .xlsb that follows a match, whose second group is its length."""
    end = record.end() + 2 * ord(record[2])
    return record.string[record.end() : end].decode("utf-16-le", "replace")


def _hides_cells(package: Package, part: str) -> bool:
    """Tell whether a sheet has hidden rows or columns."""
    if part.endswith(".bin"):
        records = package.read(part)
        return any(pattern.search(records) for pattern in _BINARY_HIDDEN_CELLS)
    xml = package.text_parts.get(part, b"")
    # The plain search spares most sheets the slower pattern.
    return b"hidden=" in xml and bool(_HIDDEN_CELLS.search(xml))


def _words_in(package: Package, sheets: list[str]) -> list[str]:
    """Sample the words of some sheets' cells. Most name their text by its number in a list."""
    cells = b"".join(package.text_parts.get(part, b"") for part in sheets)
    strings = _SHARED_STRING.findall(package.text_parts.get("xl/sharedStrings.xml", b""))
    if not strings:
        return sampled_words(_INLINE_STRING, cells)
    numbers = map(int, sample(_STRING_NUMBER, cells))
    return longest_words(strings[number] for number in numbers if number < len(strings))


def _drawings(package: Package, sheet: str) -> Iterator[str]:
    """Give the part with a sheet's shapes, and then those with its SmartArt."""
    for drawing in filter(_DRAWING.fullmatch, package.links(sheet).values()):
        yield drawing
        yield from filter(_DRAWING.fullmatch, package.links(drawing).values())


def _texts(drawing: bytes) -> Iterator[str]:
    """Give the text of each shape."""
    if not _HAS_TEXT.search(drawing):
        return
    try:
        root = ElementTree.fromstring(drawing)
    except ElementTree.ParseError as error:
        raise damaged(f"a drawing: {error}") from None
    # A fallback repeats a shape for older programs, or tells them that they can't show it.
    for fallback in root.findall(".//{*}Fallback"):
        fallback.clear()
    # Buttons and check boxes have hidden shapes too. The library reads the latter.
    for hidden in root.findall(".//{*}cNvPr[@hidden='1']/../.."):
        hidden.clear()
    for shape in root.iterfind(".//{*}p/.."):
        yield "\n".join(map(_paragraph_text, shape.iterfind("{*}p")))


def _paragraph_text(paragraph: ElementTree.Element) -> str:
    pieces = []
    for element in paragraph.iter():
        if element.tag.endswith("}t"):
            pieces.append(element.text or "")
        elif element.tag.endswith("}br"):
            pieces.append("\n")
    return "".join(pieces)
