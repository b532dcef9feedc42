"""Mend a workbook for python-calamine, which reads it when it is wanted as tables."""

import re
import struct
from contextlib import suppress
from typing import NamedTuple

from . import compound, package, xls, xlsx
from .formulas import Cells
from .passes import COMPOUND_SIGNATURE

_RANGE_FROM_ROW_0 = re.compile(rb'<(?:\w+:)?dimension ref="(?:[^"]*:)?[A-Z]*0[:"][^<>]*/>')
_HEAD_BYTES = 4_096


class MendedWorkbook(NamedTuple):
    """A workbook's bytes, and what was learned of it on the way.

    Attributes:
        unsaved: By each sheet's name, its formulas that have no saved result.
        may_merge_cells: False if it is known to have no merged cells, which are slow to look for.
    """

    data: bytes
    unsaved: dict[str, Cells]
    may_merge_cells: bool = True


def mended(data: bytes) -> MendedWorkbook:
    """Make Eastern dates plain ones, and drop impossible ranges. Call it in the subprocess.

    Any other file comes back as it is, for its reader to judge.
    """
    with suppress(*package.ZIP_ERRORS, struct.error):
        if data.startswith(package.SIGNATURE):
            return _mended_zip(package.Package(data))
        if data.startswith(COMPOUND_SIGNATURE):
            stream = compound.CompoundFile(data).read("Workbook")
            return MendedWorkbook(xls.with_plain_dates(data, stream, xls.read_book(stream)), {})
    return MendedWorkbook(data, {})


def _mended_zip(opened: package.Package) -> MendedWorkbook:
    xlsx.mend_dates(opened)
    for name, part in list(opened.text_parts.items()):
        if found := _RANGE_FROM_ROW_0.search(part, 0, _HEAD_BYTES):
            opened.replace(name, part[: found.start()] + part[found.end() :])
    sheets = [part for name, part in opened.text_parts.items() if name.startswith("xl/worksheets/")]
    may_merge_cells = not sheets or any(b"mergeCell" in sheet for sheet in sheets)
    return MendedWorkbook(opened.packed(), xlsx.unsaved_formulas(opened), may_merge_cells)
