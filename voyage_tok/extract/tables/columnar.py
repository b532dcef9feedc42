"""What Parquet and Arrow files share: pyarrow's record batches, as rows and as images."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

from ...error import InvalidRequestError
from ...find.omission import SkipError
from ...text.inputs import SLICE_CHARS
from ..source import Content, Note, Reading, RowCount, Source, Span, TableRule
from .images import MediaColumns, find_media, has_image, read_images
from .records import Records, plain
from .rows import Cells, Table, fold, listing
from .schema import Kind, Leaf, leaves_of, pyarrow
from .selection import Selection, select
from .texts import texts_of

# Reads a file's record batches from its start, with only these top-level columns.
BatchReader = Callable[[list[str]], Iterable[Any]]

_MAX_BATCH_ROWS = 2_000
_ROWS_TELLING_MEDIA = 16
_PANDAS_INDEX = "__index_level_"


class ArrowRows:
    """One of pyarrow's record batches. Columns become Python values only when they are needed."""

    def __init__(self, batch: Any, numbers: range) -> None:
        self._batch, self.numbers = batch, numbers

    @property
    def size(self) -> int:
        return int(self._batch.nbytes)

    def columns(self, names: Sequence[str]) -> tuple[Sequence[int], list[Sequence[Any]]]:
        schema = self._batch.schema
        if all(name in schema.names and _needs_no_care(schema.field(name).type) for name in names):
            return self.numbers, [self._batch.column(name).to_pylist() for name in names]
        return self.records.columns(names)

    def cells(self) -> Iterator[tuple[int, Cells]]:
        return self.records.cells()

    def other_names(self, known: frozenset[str]) -> set[str]:
        return set(self._batch.schema.names) - known

    @cached_property
    def records(self) -> Records:
        names = self._batch.schema.names
        columns = list(map(_python_values, names, self._batch.columns))
        rows = zip(*columns, strict=True) if columns else [()] * len(self.numbers)
        return Records([dict(zip(names, row, strict=True)) for row in rows], self.numbers)


class Projection(NamedTuple):
    """What is read of a table. Spans carry it to other processes.

    Attributes:
        selection: None if the table has no text, or only its images were asked for.
        text_columns: The top-level columns that the selection needs.
    """

    selection: Selection | None
    text_columns: list[str]
    media: MediaColumns

    def columns(self, with_images: bool) -> list[str]:
        """Name the top-level columns to read."""
        images = self.media.images + self.media.blank if with_images else []
        return list(dict.fromkeys([*self.text_columns, *_tops(images)]))


def project(schema: Any, read: BatchReader, reading: Reading) -> Projection:
    """Decide, from a table's schema and its first rows, which columns to read and what for."""
    leaves = leaves_of(schema)
    media = _find_media([leaf for leaf in leaves if leaf.kind in (Kind.BYTES, Kind.FILE)], read)
    wanted = set(map(fold, reading.wanted))
    if named := [leaf for leaf in media.images if fold(leaf.name) in wanted]:
        if reading.template is not None:
            raise InvalidRequestError(
                f"has images, not text, in {_listed(named)}. Name a text field."
            )
        media = media._replace(images=named, blank=[])
        image_names = {fold(leaf.name) for leaf in named}
        fields = tuple(name for name in reading.field if fold(name) not in image_names)
        if not fields:
            return Projection(None, [], media)
        reading = replace(reading, field=fields)

    leaves = _readable([leaf for leaf in leaves if leaf not in named], media, reading)
    if not reading.wanted and all(
        fold(leaf.name) == fold(reading.id_field or "") for leaf in leaves
    ):
        return Projection(None, [], media)
    maps = [leaf for leaf in leaves if leaf.kind == Kind.MAP]
    names = [leaf.name for leaf in leaves if leaf not in maps]
    first_rows = _as_rows(read, _tops(maps if reading.wanted else leaves))
    selection, _ = select(Table(first_rows, names, has_all_names=not maps), reading)

    sent = [*selection.names, selection.id_name or ""]
    needed = [leaf for leaf in leaves if leaf.name in sent or _has_key_among(leaf, sent)]
    if selection.rule == TableRule.WHOLE_ROW:
        needed += [leaf for leaf in leaves if leaf.kind != Kind.BYTES]
    if not needed:
        return Projection(None, [], media)
    tops = set(_tops(needed))
    return Projection(selection, [name for name in schema.names if name in tops], media)


def read_batches(
    projection: Projection, batches: Iterable[Any], source: Source
) -> Iterator[Content]:
    """Give the texts and images of batches that have the projection's columns."""
    selection, text_columns, media = projection
    if selection is None and not (source.images and media.images):
        if media.images:
            raise SkipError(
                f"has only images, in {_listed(media.images)}, which the model doesn't take."
            )
        raise SkipError("has only bytes and lists of numbers. Name a column with --field (field=).")
    if selection and selection.rule:
        yield selection.rule
    if media.others:
        yield Note(
            f"has files in {_listed(media.others)} that are not images, and were passed over."
        )
    if media.images:
        yield Note(
            f"has images in {_listed(media.images)}, which are counted for a multimodal model and "
            "passed over for a text model."
        )
    count = 0
    for batch in batches:
        numbers = range(count + 1, count + len(batch) + 1)
        count += len(batch)
        if selection:
            yield texts_of(selection, ArrowRows(batch.select(text_columns), numbers))
        for leaf in media.images + media.blank if source.images else ():
            rows = ArrowRows(batch.select([leaf.top]), numbers).records
            if leaf in media.images or has_image(rows, leaf):
                yield from read_images(rows, leaf)
    if source.span:
        yield RowCount(count)


def rows_in_a_batch(rows: int, size: int) -> int:
    """Say how many rows to take at a time, of so many that hold `size` bytes."""
    return max(1, min(_MAX_BATCH_ROWS, SLICE_CHARS * rows // max(size, 1)))


def spans_of_groups(
    weights: Sequence[int], file_size: int, size: int, where: Callable[[range], Any]
) -> list[Span]:
    """Join row groups into spans of about `size`, each with its weights' share of the file."""
    total = max(sum(weights), 1)
    # Neither the bytes that a span stands for nor those that it unpacks to should pass `size`.
    target = size * min(1, total / max(file_size, 1))
    spans = []
    start = held = 0
    for end, weight in enumerate(weights, 1):
        held += weight
        if held >= target or end == len(weights):
            spans.append(Span(max(1, file_size * held // total), where(range(start, end))))
            start, held = end, 0
    return spans


def _readable(leaves: list[Leaf], media: MediaColumns, reading: Reading) -> list[Leaf]:
    """Leave out the images, files and vectors, and pandas' index, unless they are asked for."""
    asked = set(map(fold, reading.asked))
    readable = []
    for leaf in leaves:
        if leaf.kind == Kind.FILE:
            leaf = leaf._replace(name=f"{leaf.name}.path")
        is_large = leaf.kind in (Kind.FILE, Kind.VECTOR) or leaf in media.images
        if fold(leaf.name) in asked or not (is_large or leaf.name.startswith(_PANDAS_INDEX)):
            readable.append(leaf)
    return readable


def _find_media(leaves: list[Leaf], read: BatchReader) -> MediaColumns:
    records: list[Any] = []
    for batch in read(_tops(leaves)) if leaves else ():
        taken = batch.slice(0, _ROWS_TELLING_MEDIA - len(records))
        records += ArrowRows(taken, range(len(taken))).records.records
        if len(records) == _ROWS_TELLING_MEDIA:
            break
    return find_media(leaves, records)


def _as_rows(read: BatchReader, columns: list[str]) -> Iterator[ArrowRows]:
    """Start to read only when a row is asked for: with fields, the schema is mostly enough."""
    for batch in read(columns):
        yield ArrowRows(batch, range(len(batch)))


def _has_key_among(leaf: Leaf, names: list[str]) -> bool:
    return leaf.kind == Kind.MAP and any(name.startswith(f"{leaf.name}.") for name in names)


def _needs_no_care(arrow_type: Any) -> bool:
    """Whether pyarrow's own values of this type are ready to send."""
    types = pyarrow().types
    return bool(str(arrow_type).endswith(("string", "string_view")) or types.is_integer(arrow_type))


def _python_values(name: str, column: Any) -> list[Any]:
    arrow = pyarrow()
    if arrow.types.is_timestamp(column.type) and column.type.unit == "ns":
        # Python's dates have no nanoseconds.
        column = column.cast(arrow.timestamp("us", column.type.tz), safe=False)
    try:
        values: list[Any] = column.to_pylist()
    except (OverflowError, ValueError) as error:
        raise InvalidRequestError(
            f"has a value in {listing([name])} that can't be read ({str(error)[:200]}). Name the "
            "other columns with --field (field=) or --template."
        ) from None
    return list(map(_with_dicts, values)) if "map<" in str(column.type) else values


def _with_dicts(value: Any) -> Any:
    """Turn maps, which pyarrow gives as lists of pairs, into records."""
    if isinstance(value, dict):
        return {key: _with_dicts(inner) for key, inner in value.items()}
    if isinstance(value, list) and value and isinstance(value[0], tuple):
        return {str(plain(key)): _with_dicts(inner) for key, inner in value}
    return list(map(_with_dicts, value)) if isinstance(value, list) else value


def _tops(leaves: Iterable[Leaf]) -> list[str]:
    return list(dict.fromkeys(leaf.top for leaf in leaves))


def _listed(leaves: list[Leaf]) -> str:
    return listing([leaf.name for leaf in leaves])
