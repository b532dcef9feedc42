"""Give a sheet's cell that is merged down several rows to each of those rows."""

import io
import zipfile
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple
from xml.parsers import expat

from .header import NumberedLine


class MergedCell(NamedTuple):
    """A cell that covers several rows. Rows count from 1, and columns from 0."""

    column: int
    first_row: int
    last_row: int


def fill_down(lines: Iterable[NumberedLine], cells: Iterable[MergedCell]) -> Iterator[NumberedLine]:
    """Repeat the value of each merged cell in the lines that it covers."""
    starting = defaultdict(list)
    for cell in cells:
        starting[cell.first_row].append(cell)
    values: dict[MergedCell, str] = {}
    for number, line in lines:
        values = {cell: value for cell, value in values.items() if number <= cell.last_row}
        for cell, value in values.items():
            line[cell.column] = line[cell.column] or value
        for cell in starting.get(number, ()):
            if cell.column < len(line):
                values[cell] = line[cell.column]
        yield number, line


def merged_in_opendocument(data: bytes) -> dict[str, list[MergedCell]] | None:
    """List an .ods file's merged cells by the name of their sheet. None for another format."""
    try:
        content = zipfile.ZipFile(io.BytesIO(data)).read("content.xml")
    except (KeyError, zipfile.BadZipFile):
        return None
    found: defaultdict[str, list[MergedCell]] = defaultdict(list)
    sheet, row, next_row, column = "", 0, 1, 0

    def visit(tag: str, attributes: dict[str, str]) -> None:
        nonlocal sheet, row, next_row, column
        if tag == "table:table":
            sheet, next_row = attributes.get("table:name", ""), 1
        elif tag == "table:table-row":
            row, column = next_row, 0
            next_row += int(attributes.get("table:number-rows-repeated", 1))
        elif tag in ("table:table-cell", "table:covered-table-cell"):
            if (rows := int(attributes.get("table:number-rows-spanned", 1))) > 1:
                found[sheet].append(MergedCell(column, row, row + rows - 1))
            column += int(attributes.get("table:number-columns-repeated", 1))

    if b"number-rows-spanned" in content:
        parser = expat.ParserCreate()
        parser.StartElementHandler = visit
        parser.Parse(content, True)
    return found
