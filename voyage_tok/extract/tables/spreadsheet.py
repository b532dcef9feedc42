"""Read a workbook as one document or, with fields, as a table in each sheet, with calamine."""

import dataclasses
import datetime
import io
from collections.abc import Iterator
from itertools import chain
from typing import Any

from ...error import InvalidRequestError
from ..documents import office
from ..documents.document import check_growth, whole
from ..documents.office import formulas
from ..isolation import isolated
from ..source import Content, Note, Reading, Source, Texts
from .grid import Grid
from .header import Line, NumberedLine, find_header, has_names, top_lines
from .merged import MergedCell, fill_down, merged_in_opendocument
from .rows import Unreadable, listing
from .selection import NoColumnError

_UNSAVED = Unreadable(f"has a formula with no saved result. {formulas.RECALCULATE}")


def read(source: Source) -> Iterator[Content]:
    reading = source.reading
    if not reading.wanted:
        yield from office.read(source)
        return
    data = whole(source)
    # A subclass may hold more than these options, and not all of it can be pickled.
    options = {each.name: getattr(reading, each.name) for each in dataclasses.fields(Reading)}
    contents = isolated(_read_workbook, data, Reading(**options))
    if contents is None:
        # The library doesn't say what it met instead; the reader of documents mostly can.
        office.extract(data, reading.encoding)
        raise InvalidRequestError(
            "is no workbook, whatever its name, so it has no fields. Open it, and save it as "
            ".xlsx or CSV."
        )
    yield from contents


def _read_workbook(data: bytes, reading: Reading) -> list[Content] | None:
    """Read every sheet that has the fields. None if the data can't be opened as a workbook."""
    import python_calamine as calamine

    from ..documents.office.workbook import mended

    mended_data, unsaved, may_merge_cells = mended(data)
    try:
        workbook = calamine.load_workbook(io.BytesIO(mended_data))
    except calamine.CalamineError:
        return None
    # The library reads every other format's merged cells itself.
    merged = merged_in_opendocument(data)
    notes: list[str] = []
    tables: dict[str, list[Texts]] = {}
    lacking: dict[str, NoColumnError] = {}
    for about in workbook.sheets_metadata:
        name = about.name
        if about.visible != calamine.SheetVisibleEnum.Visible:
            notes.append(f"has a hidden sheet, {name!r}, passed over. Unhide it to count it.")
        elif about.typ == calamine.SheetTypeEnum.WorkSheet:
            try:
                sheet, cells = _load(workbook, name, may_merge_cells and merged is None)
                cells = merged.get(name, []) if merged else cells
                contents = _read_sheet(sheet, cells, unsaved.get(name, {}), reading)
            except NoColumnError as error:
                lacking[name] = error
            except InvalidRequestError as error:
                raise InvalidRequestError(_of_sheet(name, error)) from None
            else:
                notes += [_of_sheet(name, each.text) for each in contents if isinstance(each, Note)]
                if texts := [each for each in contents if isinstance(each, Texts)]:
                    tables[name] = texts

    if lacking and not tables:
        first, *others = lacking
        rest = f" Nor do {listing(others)} fit." if others else ""
        raise InvalidRequestError(_of_sheet(first, lacking[first]) + rest)
    notes += [f"has a sheet, {name!r}, passed over: it {why}" for name, why in lacking.items()]
    if len(tables) > 1:
        # Each sheet numbers its rows from 1, so only the field can tell them apart.
        tables = {name: [_named(name, each) for each in texts] for name, texts in tables.items()}
    texts = list(chain.from_iterable(tables.values()))
    check_growth(sum(len(text) for each in texts for text in each.texts), len(data))
    return [*map(Note, notes), *texts]


def _load(workbook: Any, name: str, with_merged: bool) -> tuple[Any, list[MergedCell]]:
    """Parse a sheet and, if asked, its merged cells, which take a second pass."""
    from python_calamine import CalamineError

    try:
        sheet = workbook.get_sheet_by_name(name, load_merged_cells=with_merged)
    except CalamineError as error:
        # The library has one kind of error for both causes.
        raise InvalidRequestError(
            f"is damaged or too large ({error}). Save it again, without any stray cell far from "
            "its table: all the empty cells between them count."
        ) from None
    # The library counts rows from 0.
    ranges = sheet.merged_cell_ranges if with_merged else []
    return sheet, [MergedCell(column, top + 1, bottom + 1) for (top, column), (bottom, _) in ranges]


def _read_sheet(
    sheet: Any, merged: list[MergedCell], unsaved: formulas.Cells, reading: Reading
) -> list[Content]:
    """Read one sheet. Only one that lacks the wanted fields raises `NoColumnError`."""
    if not (sheet.start or unsaved):
        return []
    header = find_header(top_lines(_lines(sheet, unsaved), reading), reading)
    lines = _lines(sheet, unsaved)
    if below_header := [cell for cell in merged if header.number < cell.first_row < cell.last_row]:
        lines = fill_down(lines, below_header)
    try:
        return list(Grid(lines, header).read(reading))
    except NoColumnError as error:
        if has_names(header.cells, reading.wanted):
            # A sheet that has the text must not be passed over for want of an id.
            raise InvalidRequestError(str(error)) from None
        raise


def _of_sheet(name: str, sentence: object) -> str:
    return f"has a sheet, {name!r}, that {sentence}"


def _named(sheet_name: str, texts: Texts) -> Texts:
    """Put the sheet's name before each field, as in "Reviews!text"."""
    spelled = {field: f"{sheet_name}!{field}" for field in set(texts.fields)}
    return dataclasses.replace(texts, fields=[spelled[field] for field in texts.fields])


def _lines(sheet: Any, unsaved: formulas.Cells) -> Iterator[NumberedLine]:
    """Give a sheet's lines, with the formulas that have no result, which the library omits."""
    lines = _saved_lines(sheet) if sheet.start else iter(())
    return _with_unsaved(dict(lines), unsaved) if unsaved else lines


def _with_unsaved(saved: dict[int, Line], unsaved: formulas.Cells) -> Iterator[NumberedLine]:
    width = max(chain(map(len, saved.values()), (max(each) + 1 for each in unsaved.values())))
    for number in sorted(saved.keys() | unsaved.keys()):
        line = saved.pop(number, [])
        line += [""] * (width - len(line))
        for place in unsaved.get(number, ()):
            line[place] = _UNSAVED
        yield number, line


def _saved_lines(sheet: Any) -> Iterator[NumberedLine]:
    # The library gives the rows from the sheet's first, but the columns from the first in use.
    margin = [""] * sheet.start[1]
    for number, row in enumerate(sheet.iter_rows(), 1):
        if row.count("") < len(row):
            yield number, margin + [cell if type(cell) is str else _shown(cell) for cell in row]


def _shown(value: object) -> str:
    """Write a value as a spreadsheet shows it: 7 and not 7.0, 0.3 and not 0.30000000000000004."""
    if isinstance(value, float):
        return str(int(value)) if value.is_integer() and abs(value) < 1e21 else f"{value:.15g}"
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, datetime.timedelta):
        minutes, seconds = divmod(abs(round(value.total_seconds())), 60)
        sign = "-" if value.days < 0 else ""
        return f"{sign}{minutes // 60}:{minutes % 60:02}:{seconds:02}"
    if isinstance(value, datetime.datetime):
        return str(value).removesuffix(" 00:00:00")
    return str(value)
