"""From rows of cells to inputs, for CSV files and sheets alike."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, zip_longest
from operator import itemgetter

from ...display import plural
from ...error import InvalidRequestError
from ...find.omission import SkipError
from ...text.inputs import SLICE_CHARS
from ..source import Source, Texts
from .columns import (
    SAMPLE_ROWS,
    NoColumnError,
    are_blank,
    has_any_text,
    has_phrases,
    holds_text,
    is_figure,
    is_words,
    late_rivals,
    listing,
    passed_over,
    stray_text,
)
from .header import BY_NUMBER, Header, Numbered, Row, is_data, numbered_names
from .selection import Selection, Unreadable, select

_RUN = 5_000
_SAMPLE_CHARS = 4 * SLICE_CHARS


class BrokenRow(list[str]):
    """Stands in for a row whose cells can't be told."""

    def __init__(self, cause: str) -> None:
        self.cause = cause


class Tally:
    """Rows of one kind, for a note."""

    count = first = 0

    def add(self, number: int) -> None:
        self.count, self.first = self.count + 1, self.first or number

    def note(self, source: Source, what: str) -> None:
        if self.count:
            where = f"{'from ' if self.count > 1 else ''}row {self.first:,}"
            source.notes.append(f"has {plural(self.count, 'row')} ({where}) {what}.")


def is_blank(row: Row) -> bool:
    return not any(map(str.strip, row)) and not isinstance(row, BrokenRow)


def first_rows(rows: Iterator[Numbered]) -> list[Numbered]:
    """Takes a sample off `rows`. Blank ones are dropped, which leaves gaps in the numbers."""
    sample, size = [], 0
    for number, row in rows:
        if not is_blank(row):
            sample.append((number, row))
            size += sum(map(len, row)) + len(row)
            if len(sample) > SAMPLE_ROWS or (size > _SAMPLE_CHARS and len(sample) > 2):
                break
    return sample


def read_table(
    source: Source, rows: Iterator[Numbered], header: Header, blank: Sequence[int] = ()
) -> Iterator[Texts]:
    """`blank`: for a span, the columns that were so where its field was chosen."""
    if not (sample := _sample(source, rows, header)):
        return
    try:
        selection = _select(source, header, sample)
    except SkipError:
        _check_has_no_text(source, header.names, rows)
        raise
    full = [row[0] for _, row in sample if len(row) == len(header.names)]
    is_keyed = bool(full) and all(map(is_figure, full))
    rows = _sound(source, chain(sample, rows), header, is_keyed)
    if blank := blank or selection.blank:
        rows = _watched(source, rows, header.names, selection._replace(blank=blank))
    yield from _texts(rows, selection)


def choose(source: Source, rows: Iterator[Numbered], header: Header) -> Selection:
    return _select(source, header, _sample(source, rows, header))


def _sample(source: Source, rows: Iterator[Numbered], header: Header) -> list[Numbered]:
    """Takes the header, and the first rows below it."""
    asked, names = source.reading.header_row, header.names
    if asked and header.number != asked:
        raise NoColumnError(
            f"has no header in row {asked}, which is blank or past its end. Pass another "
            "--header-row (header_row=), counting blank rows too."
        )
    if header.doubt:
        raise (NoColumnError if source.reading.wanted else InvalidRequestError)(header.doubt)
    titles = Tally()
    for number, row in rows if header.number else ():
        if number >= header.number:
            break
        if not is_blank(row):
            titles.add(number)
    titles.note(source, f"above its header in row {header.number}, passed over")
    if names and not header.number and asked is None:
        source.notes.append("was read with no header, since its columns were named by number.")
    return first_rows(rows)


def _check_has_no_text(source: Source, names: Row, rows: Iterator[Numbered]) -> None:
    """A table is skipped only if there is no text in any of it."""
    while True:
        run, limit = [], source.bytes_read + _SAMPLE_CHARS
        for _, row in rows:
            if row != names:
                run.append(row)
            if len(run) == _RUN or source.bytes_read > limit:
                break
        if not run:
            return
        columns = zip(names, zip_longest(*run), strict=False)
        if some := [name for name, values in columns if has_any_text(name, values)]:
            raise stray_text(some)


def _watched(
    source: Source, rows: Iterator[Numbered], names: Row, selection: Selection
) -> Iterator[Numbered]:
    """Text in a column that was blank at first would have had a say in the choice."""
    blank = selection.blank
    # With one place, it would give no tuple.
    pick, seen = itemgetter(*blank, blank[0]), dict[Row, None]()

    def check() -> None:
        columns = zip((names[n] for n in blank), zip(*seen, strict=True), strict=False)
        later = {name: values for name, values in columns if holds_text(name, values)}
        if rivals := [name for name, values in later.items() if has_phrases(values)]:
            raise late_rivals(selection.names[0], rivals, "rows")
        source.notes += [
            note for name in later if (note := passed_over([name])) not in source.notes
        ]
        seen.clear()

    for each in rows:
        if each[1] and (cells := pick(each[1])) not in seen:
            seen[cells] = None
            if len(seen) == SAMPLE_ROWS:
                check()
        yield each
    check()


def _select(source: Source, header: Header, sample: list[Numbered]) -> Selection:
    reading, names, width = source.reading, header.names, len(header.names)
    body = [
        each for each in sample if each[1] != names and not any(map(str.strip, each[1][width:]))
    ]
    if not body and len(sample) > 1 and len(sample[0][1]) > width:
        raise InvalidRequestError(
            f"has more cells in its rows than in its header, {listing(names)}. Name every column, "
            "or pass --header-row (header_row=) or --separator (separator=)."
        )
    unasked = () if reading.wanted else range(width)
    samples = {n: [row[n] for _, row in body or sample if n < len(row)] for n in unasked}
    asked = (*reading.wanted, reading.id_field or "")
    by_number = any(BY_NUMBER.fullmatch(name) and name not in names for name in asked)
    aliases = numbered_names(width) if by_number and header.number else []
    try:
        selection = select(source, names + aliases, samples)
    except NoColumnError as error:
        raise NoColumnError(
            f"{error} If that is not its header, pass --header-row (header_row=), 0 for none, "
            "or for a CSV file --separator (separator=)."
        ) from None
    places = [place % width for place in selection.text_places]
    if unasked and reading.header_row is None:
        if is_data(names, body, places[0]):
            raise InvalidRequestError(
                f"has no header row, it seems: it starts with {listing(names)}. Pass --header-row "
                f"(header_row=): 0 if it has none, {header.number} if that is the header, or the "
                "header's own row."
            )
        if width == 1:
            source.notes.append(f"was read as one column, with the header {listing(names)}.")
    id_place = None if selection.id_place is None else selection.id_place % width
    blank = [n for n, values in samples.items() if n != id_place and are_blank(values)]
    return selection._replace(text_places=places, id_place=id_place, blank=blank)


def _sound(
    source: Source, rows: Iterable[Numbered], header: Header, is_keyed: bool
) -> Iterator[Numbered]:
    """Rows of the header's width, or broken ones. `is_keyed`: the first column holds numbers."""
    names, width = header.names, len(header.names)
    # In a single column, the header's word may well be a value.
    again = [names, ["\ufeff" + names[0], *names[1:]]] if width > 1 and header.number else []
    repeats, last_short, shorts = Tally(), -1, Tally()
    for number, row in rows:
        if len(row) == width and (row[0].strip() or not is_blank(row)):
            if row in again:
                repeats.add(number)
                continue
        elif is_blank(row):
            continue
        elif len(row) > width:
            if not is_blank(row[width:]):
                row = BrokenRow(
                    f"has {len(row)} cells for {width} columns. Put quotes around a cell that "
                    "holds the separator, with no space before them."
                )
        elif row:
            if is_keyed and last_short == number - 1 and len(row) > 1 and is_words(row[0]):
                row = BrokenRow("continues the row above. Quote a cell that holds a line break.")
            else:
                shorts.add(number)
                row = row + [""] * (width - len(row))
            last_short = number
        yield number, row
    repeats.note(source, "repeating its header, passed over")
    shorts.note(source, "with too few cells, read as if the last ones were empty")


def _texts(rows: Iterator[Numbered], selection: Selection) -> Iterator[Texts]:
    places = selection.places
    while True:
        cells: list[str | Unreadable] = []
        numbers, size = [], 0
        for number, row in rows:
            numbers.append(number)
            if isinstance(row, BrokenRow):
                cells += [Unreadable(row.cause)] * len(places)
            else:
                for place in places:
                    cells.append(row[place])
                    size += len(row[place])
            if size > SLICE_CHARS or len(numbers) == _RUN:
                break
        if not numbers:
            return
        yield selection.texts([cells[n :: len(places)] for n in range(len(places))], numbers)
