"""Cut the files into parts, and group the parts into tasks of a worthwhile size."""

import codecs
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import pairwise
from typing import NamedTuple

from . import storage
from .decoding import BLOCK_BYTES
from .formats import TEXTLESS_FORMATS, is_gzip
from .parquet import row_group_sizes
from .walk import File

PART_BYTES = 8 << 20
# What opening any file costs, in bytes of text; an image or a clip costs little more.
_FILE_WEIGHT = 16 << 10
_PDF_WEIGHT_PER_BYTE = 20


class Part(NamedTuple):
    """`span` is a range of bytes in JSON Lines, or of row groups in Parquet. None is all."""

    file: File
    location: str
    span: range | None
    size: int
    is_last: bool = True

    @property
    def is_short_document(self) -> bool:
        return self.file.format in ("text", "unknown") and 0 < self.size < BLOCK_BYTES

    @property
    def weight(self) -> int:
        if self.file.format in TEXTLESS_FORMATS:
            return _FILE_WEIGHT
        return _FILE_WEIGHT + self.size * (_PDF_WEIGHT_PER_BYTE if self.file.format == "pdf" else 1)


def whole(file: File, folder: str) -> Part:
    """Workers may not share our working folder, so the location is absolute."""
    local = file.path != storage.STDIN and not storage.is_url(file.path)
    return Part(file, os.path.join(folder, file.path) if local else file.path, None, file.size)


def tasks(files: Iterable[File], encoding: str) -> Iterator[list[Part]]:
    folder = os.getcwd()
    task: list[Part] = []
    weight = 0
    for file in files:
        for part in _parts(whole(file, folder), encoding):
            # Standard input is a task of its own, since only this process can read it.
            if task and (weight >= PART_BYTES or storage.STDIN in (file.path, task[0].location)):
                yield task
                task, weight = [], 0
            task.append(part)
            weight += part.weight
    if task:
        yield task


def _parts(part: Part, encoding: str) -> list[Part]:
    edges: list[int] = []
    if part.size > PART_BYTES and part.file.format in ("jsonl", "parquet"):
        # The worker meets the same fault, and reports it.
        with suppress(Exception), storage.open_binary(part.location) as file:
            if part.file.format == "parquet":
                edges = _group_edges(row_group_sizes(file))
            elif not is_gzip(part.location) and _is_utf8(file.read(2), encoding):
                edges = [*range(0, part.size, PART_BYTES), part.size]
    return [
        Part(
            part.file, part.location, range(a, b), part.size * (b - a) // edges[-1], b == edges[-1]
        )
        for a, b in pairwise(edges)
    ] or [part]


def _is_utf8(head: bytes, encoding: str) -> bool:
    """In UTF-16 a line feed's byte can be half of another character."""
    marks = codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE
    return codecs.lookup(encoding).name == "utf-8" and head not in marks


def _group_edges(sizes: list[int]) -> list[int]:
    edges, held = [0], 0
    for number, size in enumerate(sizes, 1):
        held += size
        if held >= PART_BYTES or number == len(sizes):
            edges.append(number)
            held = 0
    return edges
