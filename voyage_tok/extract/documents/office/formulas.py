"""Find the formulas of an .xlsx that have no saved result, as libraries like openpyxl write them.

To the libraries that read workbooks, such a cell is simply empty.
"""

import re

RECALCULATE = "Open the workbook in a spreadsheet program, and save it."
# For each row's number, from 1, the columns of some of its cells, from 0.
Cells = dict[int, list[int]]

_NO_RESULT = re.compile(rb"<f(?: [^<>]*)?(?:/>|>[^<]*</f>)\s*(?:<v ?/>|<v></v>)?\s*</c>")
# A formula that gave an empty string has the type "str".
_CELL = re.compile(rb'<c (?![^>]*\bt="str")[^>]*?\br="(?P<column>[A-Z]{1,3})(?P<row>\d{1,7})"')
_CELL_TAG_BYTES = 300


def unsaved_cells(sheet: bytes) -> Cells:
    """Find the cells with a formula and no result, in the XML of one sheet."""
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
