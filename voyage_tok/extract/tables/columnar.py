"""What Parquet and Arrow files share: pyarrow's record batches, as rows and as images."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from ...error import InvalidRequestError
from ...find.omission import SkipError
from ...text.inputs import SLICE_CHARS
from ..source import Content, Note, Reading, RowCount, Source, Span, StoredTexts, TableRule, Texts
from .arrowrows import ArrowRows
from .images import MediaColumns, find_media, has_image, read_images
from .rows import Table, fold, listing
from .schema import Kind, Leaf, leaves_of
from .selection import Selection, select
from .texts import texts_of

# Reads a file's record batches from its start, with only these top-level columns.
BatchReader = Callable[[list[str]], Iterable[Any]]

_MAX_BATCH_ROWS = 2_000
_ROWS_TELLING_MEDIA = 16
_PANDAS_INDEX = "__index_level_"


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
    named = [leaf for leaf in media.images if fold(leaf.name) in wanted]
    if named:
        media = media._replace(images=named, blank=[])
        reading = _without_images(reading, named)
        if not reading.field:
            return Projection(None, [], media)

    leaves = _readable([leaf for leaf in leaves if leaf not in named], media, reading)
    maps = [leaf for leaf in leaves if leaf.kind == Kind.MAP]
    names = [leaf.name for leaf in leaves if leaf not in maps]
    first_rows = _as_rows(read, _tops(maps if reading.wanted else leaves))
    selection, _ = select(Table(first_rows, names, has_all_names=not maps), reading)

    if selection.rule == TableRule.WHOLE_ROW:
        needed = [leaf for leaf in leaves if leaf.kind != Kind.BYTES]
    else:
        watched = [*selection.names, *selection.blank_names]
        needed = [leaf for leaf in leaves if _holds_any(leaf, watched)]
        # Any map may bring a new key.
        needed += maps if selection.first_names else []
    ids = [leaf for leaf in leaves if _holds_any(leaf, [selection.id_name or ""])]
    if not selection.names and needed in ([], ids):
        return Projection(None, [], media)
    tops = set(_tops(needed + ids))
    return Projection(selection, [name for name in schema.names if name in tops], media)


def _without_images(reading: Reading, images: list[Leaf]) -> Reading:
    """Take the image columns out of the fields, which leaves those that are text."""
    if reading.template is not None:
        raise InvalidRequestError(f"has images, not text, in {_listed(images)}. Name a text field.")
    names = {fold(leaf.name) for leaf in images}
    return replace(reading, field=tuple(name for name in reading.field if fold(name) not in names))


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
            yield _texts(selection, ArrowRows(batch.select(text_columns), numbers), source.picks)
        for leaf in media.images + media.blank if source.images else ():
            rows = ArrowRows(batch.select([leaf.top]), numbers).records
            if leaf in media.images or has_image(rows, leaf):
                yield from read_images(rows, leaf)
    if source.span:
        yield RowCount(count)


def _texts(selection: Selection, rows: ArrowRows, picks: bool) -> Texts | StoredTexts:
    if picks and (lengths := rows.lengths()):
        return StoredTexts(lengths, lambda places: texts_of(selection, rows.only(places)))
    return texts_of(selection, rows)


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
    for batch in read(columns) if columns else ():
        yield ArrowRows(batch, range(len(batch)))


def _holds_any(leaf: Leaf, names: Sequence[str]) -> bool:
    """Whether a column is one of these, or is a map with one of them among its keys."""
    if leaf.kind == Kind.MAP:
        return any(name == leaf.name or name.startswith(f"{leaf.name}.") for name in names)
    return leaf.name in names


def _tops(leaves: Iterable[Leaf]) -> list[str]:
    """Name the top-level columns that hold these, once each."""
    return list(dict.fromkeys(leaf.top for leaf in leaves))


def _listed(leaves: list[Leaf]) -> str:
    return listing([leaf.name for leaf in leaves])
