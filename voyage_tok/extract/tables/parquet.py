"""Read Parquet, with pyarrow."""

import os
import threading
from collections.abc import Iterable, Iterator
from typing import Any

from ...error import InvalidRequestError
from ..source import Content, Source, Span
from .columnar import Projection, project, read_batches, rows_in_a_batch, spans_of_groups
from .schema import pyarrow

_LEAST_BUFFER_BYTES, _MOST_BUFFER_BYTES = 1 << 14, 1 << 20
_FOOTERS_KEPT = 4

# Parsing the footer of a large file takes longer than reading one of its spans. They are kept by
# a token that the spans of one file share, so that a file that changes is never mistaken.
_footers: dict[bytes, Any] = {}
_footers_lock = threading.Lock()


def read(source: Source) -> Iterator[Content]:
    """Read a file, or some of its row groups."""
    if source.span:
        token, projection, groups = source.span.where
        file = _open(source, _footers.get(token))
        _keep_footer(token, file.metadata)
    else:
        file = _open(source)
        groups = range(file.metadata.num_row_groups)
        if not _count_rows(file, groups):
            return
        projection = _project(file, source)
    batches = _batches(file, groups, projection.columns(source.images))
    yield from read_batches(projection, batches, source)


def spans(source: Source, size: int) -> list[Span]:
    """Cut a file into runs of row groups, weighed by the columns that are read."""
    file, token = _open(source), os.urandom(16)
    _keep_footer(token, file.metadata)
    projection = _project(file, source)
    groups = range(file.metadata.num_row_groups)
    weights = _weights(file, groups, projection.columns(source.images))
    return spans_of_groups(weights, source.size, size, lambda own: (token, projection, own))


def _project(file: Any, source: Source) -> Projection:
    def from_start(columns: list[str]) -> Iterator[Any]:
        for group in range(file.metadata.num_row_groups):
            yield from _batches(file, range(group, group + 1), columns)

    return project(file.schema_arrow, from_start, source.reading)


def _batches(file: Any, groups: range, columns: list[str]) -> Iterable[Any]:
    """Decode these columns of some row groups, in record batches of a handy size."""
    rows = _count_rows(file, groups)
    if rows:
        batch_rows = rows_in_a_batch(rows, sum(_weights(file, groups, columns)))
        places = _places(file, columns)
        yield from file.reader.iter_batches(batch_rows, list(groups), places, use_threads=False)


def _count_rows(file: Any, groups: range) -> int:
    """Add the groups' rows up, since the footer's own total is sometimes wrong."""
    metadata = file.metadata
    return sum(metadata.row_group(group).num_rows for group in groups)


def _weights(file: Any, groups: range, columns: list[str]) -> list[int]:
    """Give the uncompressed bytes of these columns in each group."""
    places = _places(file, columns)
    return [
        sum(group.column(place).total_uncompressed_size for place in places)
        for group in map(file.metadata.row_group, groups)
    ]


def _places(file: Any, columns: list[str]) -> list[int]:
    """Find columns by number, since pyarrow would take a name with a dot for a path."""
    return [place for place, path in enumerate(file.reader.column_paths) if path[0] in columns]


def _keep_footer(token: bytes, metadata: Any) -> None:
    """Keep a parsed footer, and drop the one that has gone unused the longest."""
    with _footers_lock:
        _footers.pop(token, None)
        _footers[token] = metadata
        if len(_footers) > _FOOTERS_KEPT:
            del _footers[next(iter(_footers))]


def _open(source: Source, metadata: Any = None) -> Any:
    # A small span of a remote file should fetch little.
    wanted_bytes = source.span.size if source.span else _MOST_BUFFER_BYTES
    buffer_size = min(max(wanted_bytes, _LEAST_BUFFER_BYTES), _MOST_BUFFER_BYTES)
    parquet = pyarrow("parquet")
    try:
        return parquet.ParquetFile(
            source.file, metadata=metadata, buffer_size=buffer_size, pre_buffer=False
        )
    except pyarrow().ArrowInvalid as error:
        raise InvalidRequestError(
            f"can't be read as Parquet ({str(error)[:200]}). If it was cut off, copy it again."
        ) from None
