"""Read Arrow streams, in which `datasets` saves, and Arrow files or Feather, with pyarrow."""

import io
import mmap
import warnings
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import IO, Any

from ...error import InvalidRequestError
from ..source import Content, Source, Span
from .columnar import Projection, project, read_batches, rows_in_a_batch, spans_of_groups
from .schema import pyarrow

_FILE, _FEATHER_1 = b"ARROW1", b"FEA1"


def read(source: Source) -> Iterator[Content]:
    """Read a file, or some of its record batches."""
    if not source.size:
        return
    try:
        if source.span:
            projection, places, offset = source.span.where
        else:
            projection, places, offset = _project(source), None, None
        batches = _batches(source.file, projection.columns(source.images), places, offset)
        yield from read_batches(projection, batches, source)
    except pyarrow().ArrowException as error:
        raise InvalidRequestError(
            f"can't be read as Arrow ({str(error)[:200]}). If it was cut off, copy it again."
        ) from None


def spans(source: Source, size: int) -> list[Span]:
    """Cut a file into runs of record batches. Empty if pyarrow can't start at one of them."""
    data = _mapped(source.file)
    magic = _magic(data)
    offsets: list[int | None] = []
    weights = []
    if magic == _FILE:
        count = _open(data).num_record_batches
        offsets, weights = [None] * count, [source.size // max(count, 1)] * count
    # A stream has no index, so it is walked, which is quick only if it is mapped. Its
    # dictionaries may change on the way.
    elif data is not source.file and not magic.startswith(_FEATHER_1):
        messages = pyarrow("ipc").MessageReader.open_stream(data)
        start = 0
        for message in messages:
            if message.type == "dictionary":
                return []
            if message.type == "record batch":
                offsets.append(start)
                weights.append(data.tell() - start)
            start = data.tell()
    projection = _project(source)
    return spans_of_groups(
        weights, source.size, size, lambda own: (projection, own, offsets[own.start])
    )


def _project(source: Source) -> Projection:
    data = _mapped(source.file)
    return project(_open(data).schema, lambda columns: _batches(data, columns), source.reading)


def _batches(
    file: Any, columns: list[str], places: range | None = None, offset: int | None = None
) -> Iterator[Any]:
    """Read these columns of every batch, or of those at `places`, which start at `offset`."""
    reader = _open(file, columns)
    stored: Iterable[Any] = reader
    if hasattr(reader, "get_batch"):
        stored = map(reader.get_batch, places or range(reader.num_record_batches))
    elif places:
        file.seek(offset)
        stored = islice(reader, len(places))
    for batch in stored:
        batch = batch.select(columns)
        # pyarrow trusts a file's offsets, and would crash on damaged ones.
        batch.validate()
        step = rows_in_a_batch(len(batch), batch.get_total_buffer_size())
        for start in range(0, len(batch), step):
            rows = batch.slice(start, step)
            rows.validate(full=True)
            yield rows


def _open(file: Any, columns: list[str] | None = None) -> Any:
    """Open any of the three formats. Of an Arrow file, only `columns` are then unpacked."""
    ipc, magic = pyarrow("ipc"), _magic(file)
    if magic.startswith(_FEATHER_1):
        with warnings.catch_warnings(action="ignore"):
            return pyarrow("feather").read_table(file).to_reader()
    if magic != _FILE:
        return ipc.open_stream(file)
    reader = ipc.open_file(file)
    if not columns:
        return reader
    places = [place for place, name in enumerate(reader.schema.names) if name in columns]
    return ipc.open_file(file, options=ipc.IpcReadOptions(included_fields=places))


def _magic(file: Any) -> bytes:
    file.seek(0)
    magic: bytes = file.read(len(_FILE))
    file.seek(0)
    return magic


def _mapped(file: IO[bytes]) -> Any:
    """Map a local file into memory, so that only the bytes that are used get read."""
    if not isinstance(getattr(file, "raw", None), io.FileIO):
        return file
    return pyarrow().BufferReader(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
