"""CSV and TSV, as spreadsheets and people save them."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice
from typing import Any, NamedTuple

from ..error import InvalidRequestError
from ..text.inputs import SLICE_CHARS
from .columns import SAMPLE_ROWS, find_columns, fold, is_words, listing, only_text_column
from .content import Texts
from .decoding import MAX_LINE_CHARS, whole_lines

_SEPARATORS = ",;\t|"
_SEPARATOR_LINE = re.compile(r'"?sep=(.)"?[\r\n]', re.IGNORECASE)
# How far down a header may stand, below titles and notes.
_HEADER_WITHIN = 20
_USUAL_HEADERS = {"text", "content", "body", "document", "chunk", "passage", "sentence", "input"}
_RUN = 10_000

Row = list[str]


class _Sample(NamedTuple):
    """The start of the file under one dialect: its rows that aren't blank, with their numbers."""

    dialect: dict[str, Any]
    rows: list[tuple[int, Row]]
    width: int
    regularity: float


def read_table(blocks: Iterable[str], fields: Sequence[str], separator: str) -> Iterator[Texts]:
    # The limit is the process's own, 128 KB by default, and documents are often longer.
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_CHARS))
    blocks = whole_lines(blocks)
    head = "".join(islice(blocks, 2))
    sample = _best_sample(head, separator)
    if not sample.rows:
        return
    at = _header_place(sample, fields)
    header_number, header = sample.rows[at]
    if body := [row for _, row in sample.rows[at + 1 :]]:
        places = find_columns(header, fields) if fields else [_text_column(header, body)]
        lines = chain.from_iterable(io.StringIO(each, newline="") for each in chain([head], blocks))
        yield from _texts(csv.reader(lines, **sample.dialect), header_number, header, places)


def _texts(reader: Any, header_number: int, header: Row, places: list[int]) -> Iterator[Texts]:
    width, separator = len(header), reader.dialect.delimiter
    texts: list[str] = []
    rows: list[int] = []
    flaws: dict[int, tuple[str, str]] = {}
    size = number = 0

    def run() -> Texts:
        names = [header[place].strip() for place in places] * (len(texts) // len(places))
        return Texts(texts, rows, names, flaws)

    try:
        for number, row in enumerate(reader, 1):
            if number <= header_number or row == header or _is_blank(row):
                continue
            if len(row) > width and not _is_blank(row[width:]):
                if width > 1:
                    cause = f"has {len(row)} cells for {width} columns. Quote cells that hold "
                    for place in range(len(texts), len(texts) + len(places)):
                        flaws[place] = "unreadable", f"{cause}{separator!r}."
                row = [separator.join(row)] if width == 1 else []
            for place in places:
                texts.append(row[place] if place < len(row) else "")
                rows.append(number)
                size += len(texts[-1])
            if size > SLICE_CHARS or len(texts) > _RUN:
                yield run()
                texts, rows, flaws, size = [], [], {}, 0
    except csv.Error as error:
        raise InvalidRequestError(
            f"is not a valid table at row {number + 1} ({error}). Close the open quote, and "
            "double any quote inside a quoted cell."
        ) from None
    if texts:
        yield run()


def _best_sample(head: str, usual: str) -> _Sample:
    stated = _SEPARATOR_LINE.match(head)
    separators = stated[1] if stated else dict.fromkeys(usual + _SEPARATORS)
    samples = [
        _sample(head, bool(stated), delimiter=separator, quoting=quoting, strict=True)
        for separator in separators
        # Tab-separated files often use no quoting, and keep quotes as they are.
        for quoting in (csv.QUOTE_MINIMAL, csv.QUOTE_NONE)[: 1 + (separator == "\t")]
    ]
    best = max(samples, key=lambda sample: sample.regularity)
    later_cells = [cell for _, row in best.rows for cell in row[1:] if cell]
    if later_cells and all(cell.startswith(" ") for cell in later_cells[: max(best.width - 1, 1)]):
        spaced = _sample(head, bool(stated), **best.dialect, skipinitialspace=True)
        return spaced if spaced.regularity >= best.regularity and _has_header(spaced) else best
    return best


def _has_header(sample: _Sample) -> bool:
    return bool(sample.rows) and _filled(sample.rows[0][1]) > 1


def _sample(head: str, skip_first: bool, **dialect: Any) -> _Sample:
    rows = []
    lines = io.StringIO(head, newline="")
    with suppress(csv.Error):
        for number, row in enumerate(islice(csv.reader(lines, **dialect), SAMPLE_ROWS), 1):
            if not _is_blank(row) and not (skip_first and number == 1):
                rows.append((number, row))
        lines.seek(len(head))
    widths = Counter(len(row) for _, row in rows if len(row) > 1)
    width, count = widths.most_common(1)[0] if widths else (1, 0)
    # A dialect that breaks down early is a poor fit, however regular the rows before that.
    reached = lines.tell() / max(len(head), 1)
    return _Sample(dialect, rows, width, reached * (count / len(rows) + 0.01) if rows else 0)


def _header_place(sample: _Sample, fields: Sequence[str]) -> int:
    rows = [row for _, row in sample.rows]
    top = rows[:_HEADER_WITHIN]
    wanted = set(map(fold, fields))
    for place, row in enumerate(top):
        if wanted and wanted <= set(map(fold, row)):
            return place
    usual = next((n for n, row in enumerate(top) if _is_usual_header(row)), None)
    width = Counter(map(_filled, rows)).most_common(1)[0][0]
    if sample.regularity > 0.4:
        width = max(width, min(2, max(map(_filled, rows))))
    wide = next((place for place, row in enumerate(top) if _filled(row) >= width), 0)
    return usual if usual is not None and (usual < wide or width == 1) else wide


def _text_column(header: Row, body: list[Row]) -> int:
    if len(header) == 1:
        body = [[" ".join(row)] for row in body]
    columns = {n: [row[n] for row in body if n < len(row)] for n in range(len(header))}
    place = only_text_column(header, columns)
    name = header[place].strip()
    numbers = sum(bool(cell.strip()) and not is_words(cell) for cell in header[:2])
    if numbers or len(name.split()) > 4 or name.endswith((".", "!", "。")):
        raise InvalidRequestError(
            f"has no header row, it seems: it starts with {listing(header)}. Add one, or if "
            "that is the header, name the column with --field (field=)."
        )
    return place


def _is_usual_header(row: Row) -> bool:
    return _filled(row) == 1 and fold(row[0]) in _USUAL_HEADERS


def _filled(row: Row) -> int:
    """The row's length without trailing empty cells."""
    return max((place + 1 for place, cell in enumerate(row) if cell.strip()), default=0)


def _is_blank(row: Row) -> bool:
    return not any(map(str.strip, row))
