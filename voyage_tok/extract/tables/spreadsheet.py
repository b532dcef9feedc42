"""Workbooks: a document, or with `field` or `template` a table in each sheet, on calamine."""

import dataclasses
import datetime
import io
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

from ...error import InvalidRequestError
from ..documents import formulas, office
from ..documents.document import check_growth, whole
from ..isolation import isolated
from ..source import Content, Reading, Source, Texts
from .columns import NoColumnError, listing
from .header import Numbered, find_header
from .selection import BrokenCell
from .table import first_rows, read_table

_RECALCULATE = "Open the workbook in a spreadsheet program, and save it."


class _Unsaved(BrokenCell):
    __slots__ = ()
    cause = f"has a formula with no saved result. {_RECALCULATE}"


def read(source: Source) -> Iterable[Content]:
    data = whole(source)
    if not source.reading.wanted:
        contents = office.read_bytes(data, source)
        if isolated(formulas.unsaved, data):
            source.notes.append(f"has formulas with no saved result, not counted. {_RECALCULATE}")
        return contents
    # The scan's own reading holds more than these, and not all of it can be pickled.
    options = {
        each.name: getattr(source.reading, each.name) for each in dataclasses.fields(Reading)
    }
    result = isolated(_read_workbook, data, Reading(**options))
    if result is None:
        # The library doesn't say what it met instead; the reader of documents mostly can.
        office.read_bytes(data, source)
        raise InvalidRequestError(
            "is no workbook, whatever its name, so it has no fields. Open it, and save it as "
            ".xlsx or CSV."
        )
    source.notes += result[1]
    return result[0]


def _read_workbook(data: bytes, reading: Reading) -> tuple[list[Texts], list[str]] | None:
    """The inputs and the notes, or None if the data can't be opened as a workbook."""
    from python_calamine import CalamineError, load_workbook

    try:
        workbook = load_workbook(io.BytesIO(data))
    except CalamineError:
        return None
    notes: list[str] = []
    tables: dict[str, list[Texts]] = {}
    lacking: dict[str, NoColumnError] = {}
    unsaved = formulas.unsaved(data)
    for name, sheet in _sheets(workbook, notes):
        cells = unsaved.get(name, {})
        if not (sheet.start or cells):
            continue
        source = Source(io.BytesIO(), 0, reading)
        top = first_rows(
            each for each in _rows(sheet, cells) if each[0] >= (reading.header_row or 0)
        )
        header = find_header(top, reading)
        try:
            tables[name] = list(read_table(source, _rows(sheet, cells), header))
        except InvalidRequestError as error:
            # A sheet that has the text must not be lost for want of an id.
            if not isinstance(error, NoColumnError) or header.has(reading.wanted):
                raise InvalidRequestError(f"has a sheet, {name!r}, that {error}") from None
            lacking[name] = error
        else:
            notes += [f"has a sheet, {name!r}, that {note}" for note in source.notes]
    if lacking and not any(tables.values()):
        (name, first), *others = lacking.items()
        rest = f" Nor do {listing([other for other, _ in others])} fit." if others else ""
        raise InvalidRequestError(f"has a sheet, {name!r}, that {first}{rest}")
    notes += [f"has a sheet, {name!r}, passed over: it {why}" for name, why in lacking.items()]
    if len(tables) > 1:
        # Each sheet numbers its rows from 1.
        for name, contents in tables.items():
            for each in contents:
                spelled = {field: f"{name}!{field}" for field in set(each.fields)}
                each.fields = [spelled[field] for field in each.fields]
    contents = list(chain.from_iterable(tables.values()))
    check_growth(sum(len(text) for each in contents for text in each.texts), len(data))
    return contents, notes


def _sheets(workbook: Any, notes: list[str]) -> Iterator[tuple[str, Any]]:
    """Those that are shown."""
    import python_calamine as calamine

    try:
        for about in workbook.sheets_metadata:
            if about.visible != calamine.SheetVisibleEnum.Visible:
                notes.append(
                    f"has a hidden sheet, {about.name!r}, passed over. Unhide it to count it."
                )
            elif about.typ == calamine.SheetTypeEnum.WorkSheet:
                yield about.name, workbook.get_sheet_by_name(about.name, load_merged_cells=False)
    except calamine.CalamineError as error:
        if "limit exceeded" in str(error):
            raise InvalidRequestError(
                f"has a sheet too large to read ({error}). Delete any stray cell far from its "
                "table: all the empty cells between them count."
            ) from None
        raise InvalidRequestError(f"is damaged ({error}). Save it again.") from None


def _rows(sheet: Any, unsaved: formulas.Cells) -> Iterator[Numbered]:
    """To the library, the `unsaved` cells are empty."""
    rows = _saved_rows(sheet) if sheet.start else iter(())
    if not unsaved:
        yield from rows
        return
    saved = dict(rows)
    width = max(chain(map(len, saved.values()), (max(each) + 1 for each in unsaved.values())))
    for number in sorted(saved.keys() | unsaved.keys()):
        row = saved.pop(number, [])
        row += [""] * (width - len(row))
        for place in unsaved.get(number, ()):
            row[place] = _Unsaved("=")
        yield number, row


def _saved_rows(sheet: Any) -> Iterator[Numbered]:
    """The library gives the rows from the sheet's first, but the columns from the first used."""
    margin = [""] * sheet.start[1]
    for number, row in enumerate(sheet.iter_rows(), 1):
        if row.count("") < len(row):
            yield number, margin + [cell if type(cell) is str else _shown(cell) for cell in row]


def _shown(value: object) -> str:
    """As a spreadsheet shows it by default: 7 and not 7.0, 0.3 and not 0.30000000000000004."""
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, float):
        return str(int(value)) if value.is_integer() and abs(value) < 1e21 else f"{value:.15g}"
    if isinstance(value, datetime.timedelta):
        minutes, seconds = divmod(abs(round(value.total_seconds())), 60)
        return f"{'-' * (value.days < 0)}{minutes // 60}:{minutes % 60:02}:{seconds:02}"
    if isinstance(value, datetime.datetime):
        return str(value).removesuffix(" 00:00:00")
    return str(value)
