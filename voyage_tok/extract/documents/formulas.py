"""Find the formulas of an .xlsx that have no saved result, as libraries like openpyxl write them.

To the libraries that read workbooks, such a cell is simply empty.
"""

import io
import posixpath
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import suppress
from xml.etree import ElementTree

# For each row's number, from 1, the columns of some of its cells, from 0.
Cells = dict[int, list[int]]

_NO_RESULT = re.compile(rb"<f(?: [^<>]*)?(?:/>|>[^<]*</f>)\s*(?:<v ?/>|<v></v>)?\s*</c>")
# A formula that gave an empty string has the type "str".
_CELL = re.compile(rb'<c (?![^>]*\bt="str")[^>]*?\br="(?P<column>[A-Z]{1,3})(?P<row>\d{1,7})"')
_CELL_TAG_BYTES = 300


def unsaved(data: bytes) -> dict[str, Cells]:
    """Find the cells with no result, by the name of each shown sheet. Call it in the subprocess."""
    found: dict[str, Cells] = {}
    # Other kinds of workbook, and damage, are for the workbook's reader to judge.
    with (
        suppress(zipfile.BadZipFile, zlib.error, EOFError, KeyError, ElementTree.ParseError),
        zipfile.ZipFile(io.BytesIO(data)) as package,
    ):
        for name, path in _shown_sheets(package):
            if cells := _unsaved_cells(package.read(path)):
                found[name] = cells
    return found


def _shown_sheets(package: zipfile.ZipFile) -> Iterator[tuple[str, str]]:
    """Give the name of each sheet that is not hidden, and the path of its part."""
    links = ElementTree.fromstring(package.read("xl/_rels/workbook.xml.rels"))
    targets = {link.attrib["Id"]: link.attrib["Target"] for link in links}
    workbook = ElementTree.fromstring(package.read("xl/workbook.xml"))
    for sheet in workbook.iterfind(".//{*}sheet"):
        attributes = {name.rpartition("}")[2]: value for name, value in sheet.items()}
        if attributes.get("state", "visible") == "visible":
            yield attributes["name"], posixpath.join("/xl", targets[attributes["id"]])[1:]


def _unsaved_cells(sheet: bytes) -> Cells:
    cells: Cells = {}
    for formula in _NO_RESULT.finditer(sheet):
        end = formula.start()
        start = sheet.rfind(b"<c ", max(end - _CELL_TAG_BYTES, 0), end)
        if start >= 0 and (cell := _CELL.match(sheet, start, end)):
            cells.setdefault(int(cell["row"]), []).append(_column_index(cell["column"]))
    return cells


def _column_index(letters: bytes) -> int:
    """Give 0 for "A", and 26 for "AA"."""
    number = 0
    for letter in letters:
        number = number * 26 + letter - ord("A") + 1
    return number - 1
