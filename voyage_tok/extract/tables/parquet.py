"""Parquet, on pyarrow."""

import os
import threading
from collections.abc import Iterable, Iterator
from typing import Any

from ...error import InvalidRequestError
from ...text.inputs import SLICE_CHARS
from ..source import Content, Source, Span
from .columnar import MAX_RUN, Wanted, contents, find_wanted, library, spans_of_groups

_BUFFER_BYTES = 1 << 20
_FOOTERS_KEPT = 4

# By a token that the spans of one file share, so that a file that changes is never mistaken.
_footers: dict[bytes, Any] = {}
_footers_lock = threading.Lock()


def spans(source: Source, size: int) -> list[Span]:
    """Runs of row groups."""
    table, token = _open(source), os.urandom(16)
    wanted, metadata = _wanted(source, table), table.metadata
    groups = range(metadata.num_row_groups)
    weights = _weights(table, groups, wanted.columns_for(source))
    _keep(token, metadata)
    return spans_of_groups(source, weights, size, lambda own: (token, wanted, own))


def read(source: Source) -> Iterator[Content]:
    if source.span:
        token, wanted, groups = source.span.where
        table = _open(source, _footers.get(token))
        _keep(token, table.metadata)
    else:
        table = _open(source)
        groups = range(table.metadata.num_row_groups)
        # The footer's own count of rows is sometimes wrong.
        if not _rows(table, groups):
            return
        wanted = _wanted(source, table)
    yield from contents(source, wanted, _batches(table, groups, wanted.columns_for(source)))


def _wanted(source: Source, table: Any) -> Wanted:
    def from_start(columns: list[str]) -> Iterator[Any]:
        for group in range(table.metadata.num_row_groups):
            yield from _batches(table, range(group, group + 1), columns)

    return find_wanted(source, table.schema_arrow, from_start)


def _batches(table: Any, groups: range, columns: list[str]) -> Iterable[Any]:
    rows = _rows(table, groups)
    size = sum(_weights(table, groups, columns))
    # The stated size of a dictionary-coded column says little about its size in memory.
    run = max(1, min(MAX_RUN, SLICE_CHARS * rows // max(size, 1)))
    # By number, since a name with a dot would be taken for a path.
    batches: Iterable[Any] = table.reader.iter_batches(
        run, list(groups), _places(table, columns), use_threads=False
    )
    return batches if rows else ()


def _rows(table: Any, groups: range) -> int:
    metadata = table.metadata
    return sum(metadata.row_group(group).num_rows for group in groups)


def _weights(table: Any, groups: range, columns: list[str]) -> list[int]:
    """The uncompressed bytes of these columns in each group."""
    places = _places(table, columns)
    return [
        sum(group.column(place).total_uncompressed_size for place in places)
        for group in map(table.metadata.row_group, groups)
    ]


def _places(table: Any, columns: list[str]) -> list[int]:
    return [place for place, path in enumerate(table.reader.column_paths) if path[0] in columns]


def _keep(token: bytes, metadata: Any) -> None:
    with _footers_lock:
        _footers.pop(token, None)
        _footers[token] = metadata
        if len(_footers) > _FOOTERS_KEPT:
            del _footers[next(iter(_footers))]


def _open(source: Source, metadata: Any = None) -> Any:
    buffer = min(_BUFFER_BYTES, max(source.span.size, 1 << 14)) if source.span else _BUFFER_BYTES
    parquet = library("parquet")
    try:
        return parquet.ParquetFile(
            source.file, metadata=metadata, buffer_size=buffer, pre_buffer=False
        )
    except library().ArrowInvalid as error:
        raise InvalidRequestError(
            f"can't be read as Parquet ({str(error)[:200]}). If it was cut off, copy it again."
        ) from None
