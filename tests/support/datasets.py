"""Datasets as their tools save them."""

import io
import json
from itertools import pairwise

import pyarrow as pa
import pyarrow.parquet as pq

from voyage_tok.extract import FORMATS
from voyage_tok.extract.source import Reading, Source, Span, Texts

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


def spans_of(name, file, size, **options):
    """The spans of an open file, with ranges of bytes moved to where rows start."""
    end = file.seek(0, io.SEEK_END)
    file.seek(0)
    spans = FORMATS[name].spans(Source(file, end, Reading(**options)), size)
    if isinstance(spans, list):
        return spans
    edges = sorted({0, end, *(spans.row_start(file, at) for at in range(size, end, size))})
    return [Span(stop - start, (start, spans.settled)) for start, stop in pairwise(edges)]


def read_span(name, file, span, **options):
    """A span's texts with their rows, and all else that its reader gives."""
    source = Source(file, file.seek(0, io.SEEK_END), Reading(**options), span=span)
    file.seek(0)
    pairs, others = [], []
    for content in FORMATS[name].read(source):
        if isinstance(content, Texts):
            pairs += zip(content.rows, content.texts, strict=True)
        else:
            others.append(content)
    return pairs, others
