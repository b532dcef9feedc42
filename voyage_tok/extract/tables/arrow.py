"""Arrow's stream format, in which `datasets` saves, and its file format or Feather, on pyarrow."""

import io
import mmap
import struct
import warnings
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import IO, Any

from ...error import InvalidRequestError
from ...text.inputs import SLICE_CHARS
from ..source import Content, Source, Span
from .columnar import MAX_RUN, Wanted, contents, find_wanted, library, spans_of_groups
from .columns import SAMPLE_ROWS

_FILE, _FEATHER_1 = b"ARROW1", b"FEA1"
_CONTINUES = b"\xff" * 4
_DICTIONARY, _BATCH = 2, 3


def spans(source: Source, size: int) -> list[Span]:
    """Runs of batches."""
    file, magic = source.file, _magic(source.file)
    if magic.startswith(_FEATHER_1):
        return []
    offsets, weights = _indexed(file) if magic == _FILE else _walked(file)
    if not weights:
        return []
    wanted, data = _wanted(source), _mapped(file)
    # Elsewhere the wanted columns' sizes can't be had without reading them.
    if _is_in_place(data, offsets):
        columns = wanted.columns_for(source)
        weights = [batch.get_total_buffer_size() for batch in _batches(data, columns)]
    return spans_of_groups(source, weights, size, lambda own: (wanted, own, offsets[own.start]))


def read(source: Source) -> Iterator[Content]:
    try:
        if source.span:
            wanted, groups, offset = source.span.where
            runs = _of_span(source.file, wanted.columns_for(source), groups, offset)
        elif source.size:
            wanted = _wanted(source)
            batches = _batches(source.file, wanted.columns_for(source))
            runs = (run for batch in batches for run in _runs(batch, range(len(batch))))
        else:
            return
        yield from contents(source, wanted, runs)
    except library().ArrowException as error:
        raise InvalidRequestError(
            f"can't be read as Arrow ({str(error)[:200]}). If it was cut off, copy it again."
        ) from None


def _wanted(source: Source) -> Wanted:
    data = _mapped(source.file)

    def from_start(columns: list[str]) -> Iterator[Any]:
        for batch in _batches(data, columns):
            # The rest of a large batch is seldom looked at.
            rows = range(len(batch))
            yield from _runs(batch, rows[:SAMPLE_ROWS])
            yield from _runs(batch, rows[SAMPLE_ROWS:])

    return find_wanted(source, _open(data).schema, from_start)


def _batches(file: Any, columns: list[str]) -> Iterator[Any]:
    reader = _open(file, columns)
    if hasattr(reader, "get_batch"):
        reader = map(reader.get_batch, range(reader.num_record_batches))
    return (batch.select(columns) for batch in reader)


def _of_span(file: IO[bytes], columns: list[str], groups: range, offset: int) -> Iterator[Any]:
    reader = _open(file, columns)
    if hasattr(reader, "get_batch"):
        batches: Iterable[Any] = map(reader.get_batch, groups)
    else:
        if any("dictionary<" in str(kind) for kind in reader.schema.types):
            # They are loaded on the way to the first batch.
            reader.read_next_batch()
        file.seek(offset)
        batches = islice(reader, len(groups))
    for batch in batches:
        yield from _runs(batch.select(columns), range(len(batch)))


def _runs(batch: Any, rows: range) -> Iterator[Any]:
    run = max(1, min(MAX_RUN, SLICE_CHARS * len(batch) // max(batch.get_total_buffer_size(), 1)))
    # pyarrow trusts a file's offsets, and would crash on damaged ones.
    batch.validate()
    own = batch.slice(rows.start, len(rows))
    own.validate(full=True)
    return (own.slice(start, run) for start in range(0, len(rows), run))


def _open(file: Any, columns: list[str] | None = None) -> Any:
    ipc, magic = library("ipc"), _magic(file)
    if magic.startswith(_FEATHER_1):
        with warnings.catch_warnings(action="ignore"):
            return library("feather").read_table(file).to_reader()
    if magic != _FILE:
        return ipc.open_stream(file)
    reader = ipc.open_file(file)
    # Choosing columns copies them, which a mapped file needs only to unpack no others.
    if not columns or _is_in_place(file):
        return reader
    places = [place for place, name in enumerate(reader.schema.names) if name in columns]
    return ipc.open_file(file, options=ipc.IpcReadOptions(included_fields=places))


def _magic(file: Any) -> bytes:
    file.seek(0)
    magic: bytes = file.read(len(_FILE))
    file.seek(0)
    return magic


def _mapped(file: IO[bytes]) -> Any:
    """Of a local file that is mapped, only the rows that are used get read."""
    if not isinstance(getattr(file, "raw", None), io.FileIO):
        return file
    return library().BufferReader(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))


# pyarrow doesn't say where a batch is, or how large, without reading it. The headers that do are
# FlatBuffers: Footer and Message in Arrow's File.fbs and Message.fbs.


def _indexed(file: IO[bytes]) -> tuple[list[int], list[int]]:
    """Where the batches of a file start, and their sizes."""
    end = file.seek(-4 - len(_FILE), io.SEEK_END)
    (size,) = struct.unpack("<i", file.read(4))
    file.seek(end - size)
    footer = file.read(size)
    at = _field(footer, 3)
    at += struct.unpack_from("<I", footer, at)[0]
    (count,) = struct.unpack_from("<I", footer, at)
    blocks = list(struct.iter_unpack("<qi4xq", footer[at + 4 : at + 4 + 24 * count]))
    return [block[0] for block in blocks], [block[1] + block[2] for block in blocks]


def _walked(file: IO[bytes]) -> tuple[list[int], list[int]]:
    """The same for a stream, or nothing if it can't be entered in the middle."""
    offsets: list[int] = []
    sizes: list[int] = []
    # A stream has no index, and a remote file would be fetched whole to find its headers.
    if getattr(file, "blocksize", None):
        return [], []
    start = 0
    while prefix := file.read(8):
        if prefix[:4] != _CONTINUES:
            return [], []
        if not (header := file.read(struct.unpack_from("<I", prefix, 4)[0])):
            break
        kind, body = header[_field(header, 1)], _field(header, 3)
        end = file.seek(body and struct.unpack_from("<Q", header, body)[0], io.SEEK_CUR)
        if kind == _DICTIONARY and offsets:
            return [], []
        if kind == _BATCH:
            offsets.append(start)
            sizes.append(end - start)
        start = end
    return offsets, sizes


def _is_in_place(file: Any, offsets: list[int] | None = None) -> bool:
    """Whether a batch costs nothing to read: the file is mapped, and not compressed."""
    if not isinstance(file, library().BufferReader):
        return False
    for offset in (offsets or _indexed(file)[0])[:1]:
        file.seek(offset)
        if file.read(4) == _CONTINUES:
            header = file.read(struct.unpack("<I", file.read(4))[0])
            return not _field(header, 3, within=_field(header, 2))
    return False


def _field(data: bytes, number: int, within: int = 0) -> int:
    """Where a field is, or 0 if it is left out. `within` is the place that points to its table."""
    table = within + struct.unpack_from("<I", data, within)[0]
    layout = table - struct.unpack_from("<i", data, table)[0]
    if 4 + 2 * number >= struct.unpack_from("<H", data, layout)[0]:
        return 0
    offset: int = struct.unpack_from("<H", data, layout + 4 + 2 * number)[0]
    return offset and table + offset
