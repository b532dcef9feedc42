"""The formulas of an .xlsx that were never worked out, as libraries such as openpyxl save them."""

import io
import posixpath
import re
import zipfile
import zlib
from contextlib import suppress
from functools import reduce
from xml.etree import ElementTree

# For each row's number, the places of some of its cells.
Cells = dict[int, list[int]]

_NO_RESULT = re.compile(rb"<f(?: [^<>]*)?(?:/>|>[^<]*</f>)\s*(?:<v ?/>|<v></v>)?\s*</c>")
# A formula that gave an empty string has the type "str".
_CELL = re.compile(rb'<c (?![^>]*\bt="str")[^>]*?\br="([A-Z]{1,3})(\d{1,7})"')
_TAG_BYTES = 300


def unsaved(data: bytes) -> dict[str, Cells]:
    """By the name of each sheet that is shown. Call it in the subprocess."""
    found: dict[str, Cells] = {}
    # Other kinds of workbook, and damage, are for the workbook's reader to judge.
    with (
        suppress(zipfile.BadZipFile, zlib.error, EOFError, KeyError, ElementTree.ParseError),
        zipfile.ZipFile(io.BytesIO(data)) as package,
    ):
        links = ElementTree.fromstring(package.read("xl/_rels/workbook.xml.rels"))
        targets = {link.attrib["Id"]: link.attrib["Target"] for link in links}
        for sheet in ElementTree.fromstring(package.read("xl/workbook.xml")).iterfind(
            ".//{*}sheet"
        ):
            about = {name.rpartition("}")[2]: value for name, value in sheet.items()}
            if about.get("state", "visible") == "visible":
                path = posixpath.join("/xl", targets[about["id"]])[1:]
                if cells := _cells(package.read(path)):
                    found[about["name"]] = cells
    return found


def _cells(sheet: bytes) -> Cells:
    cells: Cells = {}
    for formula in _NO_RESULT.finditer(sheet):
        end = formula.start()
        start = sheet.rfind(b"<c ", max(end - _TAG_BYTES, 0), end)
        if start >= 0 and (cell := _CELL.match(sheet, start, end)):
            column = reduce(lambda total, letter: total * 26 + letter - ord("@"), cell[1], 0)
            cells.setdefault(int(cell[2]), []).append(column - 1)
    return cells
