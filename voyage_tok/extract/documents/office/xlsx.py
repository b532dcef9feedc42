"""The pass for .xlsx and .xlsb: gather the text boxes, and make Eastern dates plain ones."""

import re
from collections.abc import Iterator
from html import unescape
from xml.etree import ElementTree

from ..document import damaged
from .dates import PLAIN_FORMAT, eastern_formats
from .formulas import RECALCULATE, Cells, unsaved_cells
from .package import Package
from .prepared import HIDDEN_CELLS_NOTE, Prepared

_HIDDEN = re.compile(rb'<(?:row|col|sheet) [^>]*(?:hidden="(?:1|true)"|state="(?:veryH|h)idden")')
_SHEET = re.compile(r"""<(?:\w+:)?sheet\s(?:[^<>"]|"[^"]*")*>""")
_ATTRIBUTE = re.compile(r"""(\w+)=(["'])(.*?)\2""")
_FORMAT = re.compile(rb'numFmt (?=[^>]*numFmtId="(\d+)")[^>]*formatCode="([^"]*)"')
_FORMAT_IN_USE = re.compile(rb'xf [^>]*?numFmtId="(\d+)"')
# The same two in .xlsb, as records that start with their kind and size: a format's id and the
# length of its code, and the id that a cell style uses.
_BINARY_FORMAT = re.compile(rb"\x2c[\x80-\xff]?[\0-\x7f](.[\0\1])([^\0])\0\0\0", re.S)
_BINARY_FORMAT_IN_USE = re.compile(rb"\x2f\x10..(..).{12}", re.S)
_DRAWING = re.compile(r"xl/(?:drawings/drawing|diagrams/data)\w*\.xml")
_HAS_TEXT = re.compile(rb"<(?:\w+:)?t[ >]")


def prepare(package: Package) -> Prepared:
    """Mend a workbook's styles, read its drawings, and note the cells that give no text."""
    notes = []
    # The plain search spares most sheets the slower pattern.
    if any(b"idden" in part and _HIDDEN.search(part) for part in package.text_parts.values()):
        notes.append(HIDDEN_CELLS_NOTE)
    if unsaved_formulas(package):
        notes.append(f"has formulas with no saved result, not counted. {RECALCULATE}")
    mend_dates(package)
    sheets = _shown_sheets(package).values()
    drawings = [drawing for sheet in sheets for drawing in _drawings(package, sheet)]
    text_boxes = [text for drawing in drawings for text in _texts(package.read(drawing))]
    return Prepared(package.packed(), notes, text_boxes)


def unsaved_formulas(package: Package) -> dict[str, Cells]:
    """Find the formulas with no saved result, by the name of each shown sheet that has any."""
    sheets = _shown_sheets(package).items()
    found = {name: unsaved_cells(package.text_parts.get(part, b"")) for name, part in sheets}
    return {name: cells for name, cells in found.items() if cells}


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
    codes = {}
    for found in _BINARY_FORMAT.finditer(styles):
        code = styles[found.end() : found.end() + 2 * found[2][0]]
        codes[int.from_bytes(found[1], "little")] = code.decode("utf-16-le", "replace")
    eastern = eastern_formats(codes)
    mended = bytearray(styles)
    for found in _BINARY_FORMAT_IN_USE.finditer(styles):
        if int.from_bytes(found[1], "little") in eastern:
            mended[found.start(1) : found.end(1)] = PLAIN_FORMAT.to_bytes(2, "little")
    if mended != styles:
        package.replace("xl/styles.bin", bytes(mended))


def _shown_sheets(package: Package) -> dict[str, str]:
    """Give the part of each sheet that isn't hidden, by the sheet's name."""
    if "xl/workbook.xml" not in package:
        # Those of an .xlsb are named in its records, so here each goes by its part.
        parts = package.links("xl/workbook.bin").values()
        return {part: part for part in sorted(parts) if "sheets/" in part}
    links = package.links("xl/workbook.xml")
    sheets = {}
    for tag in _SHEET.findall(package.text_parts["xl/workbook.xml"].decode(errors="replace")):
        sheet = {name: unescape(value) for name, _, value in _ATTRIBUTE.findall(tag)}
        if sheet.get("state", "visible") == "visible" and sheet.get("id") in links:
            sheets[sheet.get("name", "")] = links[sheet["id"]]
    return sheets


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
