"""Rows that are lines of cells under a header, as CSV files and sheets hold them."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from ...display import plural
from ...error import InvalidRequestError
from ...text.inputs import SLICE_CHARS
from ..decoding import NUL_RUN
from ..source import Content, Note, Reading
from .header import CELLS_SHOWN, Header, Line, NumberedLine, is_blank
from .rows import BATCH_ROWS, Cells, Table, Unreadable, listing
from .selection import NoColumnError
from .texts import read_table

_HAS_NULS = Unreadable("has a run of NUL characters, where data may be lost. Get a sound copy.")


class GridRows(NamedTuple):
    """A batch of lines, each with a cell for every name.

    Attributes:
        values: All their cells in one list. With a list for each line, garbage collection is slow.
    """

    names: list[str]
    values: list[str]
    numbers: list[int]
    size: int

    def columns(self, names: Sequence[str]) -> tuple[Sequence[int], list[Sequence[Any]]]:
        places = map(self.names.index, names)
        return self.numbers, [self.values[place :: len(self.names)] for place in places]

    def cells(self) -> Iterator[tuple[int, Cells]]:
        width = len(self.names)
        # A separator at the end of every line makes a last column with no name and no values.
        is_last_unnamed = self.names[-1] == f"#{width}"
        for place, number in enumerate(self.numbers):
            line = self.values[place * width : (place + 1) * width]
            if is_last_unnamed and not line[-1].strip():
                line.pop()
            yield number, zip(self.names, line, strict=False)

    def keeps_to(self, names: frozenset[str]) -> bool:
        return names.issuperset(self.names)


class _Oddity:
    """Counts the rows that are odd in one way, for a note."""

    def __init__(self, what: str) -> None:
        self._what = what
        self._count = self._first = 0

    def add(self, number: int) -> None:
        self._count += 1
        self._first = self._first or number

    def notes(self) -> list[Note]:
        if not self._count:
            return []
        where = f"from row {self._first:,}" if self._count > 1 else f"row {self._first:,}"
        return [Note(f"has {plural(self._count, 'row')} ({where}) {self._what}.")]


class Grid:
    """The lines of one table, fitted to its header as they are read."""

    def __init__(self, lines: Iterable[NumberedLine], header: Header) -> None:
        self._lines, self._header = lines, header
        self._names = header.names
        self._titles = _Oddity(f"above its header in row {header.number}, passed over")
        self._repeats = _Oddity("repeating its header, passed over")
        self._short = _Oddity("with too few cells, read as if the last ones were empty")

    def read(self, reading: Reading) -> Iterator[Content]:
        """Give the table's texts, and then notes on the rows that were odd."""
        for name in reading.asked:
            if [cell.strip() for cell in self._header.cells].count(name) > 1:
                raise InvalidRequestError(
                    f"has more than one column named {name!r}. Name one by its number, as in '#2', "
                    f"with --header-row {self._header.number}."
                )
        try:
            yield from read_table(self.table(), reading)
        except NoColumnError as error:
            raise NoColumnError(
                f"{error} If that is not its header, pass --header-row (header_row=), 0 for none, "
                "or for a CSV file --separator (separator=)."
            ) from None
        if self._header.is_assumed:
            yield Note(
                f"was read with row {self._header.number}, "
                f"{listing(self._header.cells, CELLS_SHOWN)}, as its header. If that is a title or "
                "data, pass --header-row (header_row=): the header's own row, or 0 for none."
            )
        if self._names and not self._header.number and reading.header_row is None:
            yield Note("was read with no header, since its columns were named by number.")
        yield from self._titles.notes() + self._repeats.notes() + self._short.notes()

    def table(self) -> Table:
        """Give the lines as a table, which can be read once."""
        return Table(self._batches(), self._names, has_all_names=True, is_numbered=True)

    def _batches(self) -> Iterator[GridRows]:
        """Give the lines that hold data, each as wide as the header."""
        header_number, cells = self._header.number, self._header.cells
        width = len(cells)
        # Joined files repeat their header. In a single column, its word may well be a value.
        repeats = [cells, ["\ufeff" + cells[0], *cells[1:]]] if width > 1 else []
        values: list[str] = []
        numbers: list[int] = []
        # A row that is sent whole repeats the names.
        size, names_size = 0, sum(map(len, self._names))
        for number, line in self._lines:
            text = "".join(line)
            if not text or text.isspace() or number == header_number:
                continue
            if number < header_number:
                self._titles.add(number)
            elif line in repeats:
                self._repeats.add(number)
            else:
                if NUL_RUN in text:
                    line = [_HAS_NULS] * width
                values += line if len(line) == width else self._fitted(number, line, width)
                numbers.append(number)
                size += len(text) + names_size
            if size > SLICE_CHARS or len(numbers) == BATCH_ROWS:
                yield GridRows(self._names, values, numbers, size)
                values, numbers, size = [], [], 0
        if numbers:
            yield GridRows(self._names, values, numbers, size)

    def _fitted(self, number: int, line: Line, width: int) -> Line:
        """Give a line the header's width, or make all its cells unreadable."""
        if isinstance(line[0], Unreadable):
            return [line[0]] * width
        if len(line) > width:
            if is_blank(line[width:]):
                return line[:width]
            cause = (
                f"has {len(line)} cells for {width} columns. Put quotes around a cell that holds "
                "the separator, with no space before them."
            )
            return [Unreadable(cause)] * width
        self._short.add(number)
        return line + [""] * (width - len(line))
