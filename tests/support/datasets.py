"""Datasets as their tools save them."""

import io
import json

import pyarrow as pa
import pyarrow.parquet as pq

from voyage_tok.extract import FORMATS
from voyage_tok.extract.source import Reading, Source

TEXTS = ["The kettle boils in two minutes.", 'Green tea, "cool" water.', "東京は日本の首都です。"]


def lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def as_table(data):
    return pa.Table.from_pylist(data) if isinstance(data, list) else pa.table(data)


def parquet(data, rows=None, **options):
    file = io.BytesIO()
    pq.write_table(as_table(data), file, row_group_size=rows, **options)
    return file.getvalue()


def arrow(data, rows=None, new=pa.ipc.new_stream, **options):
    table, file = as_table(data), io.BytesIO()
    with new(file, table.schema, options=pa.ipc.IpcWriteOptions(**options)) as writer:
        writer.write_table(table, rows)
    return file.getvalue()


def feather(data, rows=None):
    return arrow(data, rows, pa.ipc.new_file, compression="zstd")


class Counted(io.BytesIO):
    taken = 0

    def read(self, size=-1):
        data = super().read(size)
        self.taken += len(data)
        return data


def spans_of(name, data, size, **options):
    return FORMATS[name].spans(Source(io.BytesIO(data), len(data), Reading(**options)), size)


def read_span(name, file, span, reading=None, **options):
    """Its texts with their rows, and the source."""
    source = Source(file, file.seek(0, io.SEEK_END), reading or Reading(**options), span=span)
    found = [
        pair
        for each in FORMATS[name].read(source)
        for pair in zip(each.rows, each.texts, strict=True)
    ]
    return found, source
