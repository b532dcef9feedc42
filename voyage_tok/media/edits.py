"""Count the frames that an MP4 or QuickTime clip plays.

Trimming without re-encoding keeps frames that others depend on, and adds an edit list to say which
spans of time to play. MediaInfo only multiplies their length by the mean frame rate.
"""

import struct
from bisect import bisect_left
from collections.abc import Iterator
from itertools import accumulate, zip_longest
from typing import IO

from ..error import VideoProcessingError

_MAX_FRAMES = 2_000_000
_NO_BOX = range(0)


def played_frames(file: IO[bytes], size: int) -> int | None:
    """Count the first video track's frames whose time lies in an edit, or None without edits."""
    movie = next(_boxes(file, range(size), b"moov"), _NO_BOX)
    tracks = _boxes(file, movie, b"trak")
    videos = (each for each in tracks if _read(file, each, b"mdia/hdlr")[8:12] == b"vide")
    track = next(videos, _NO_BOX)
    edits = _read(file, track, b"edts/elst")
    # A fragmented clip keeps its frames' times elsewhere.
    if not edits or any(_boxes(file, movie, b"mvex")):
        return None
    starts = accumulate(_per_frame(_read(file, track, b"mdia/minf/stbl/stts")), initial=0)
    delays = _per_frame(_read(file, track, b"mdia/minf/stbl/ctts"))
    times = sorted(map(sum, zip_longest([*starts][:-1], delays, fillvalue=0)))
    scale = _ticks(_read(file, track, b"mdia/mdhd")) / _ticks(_read(file, movie, b"mvhd"))
    return sum(
        bisect_left(times, start + round(length * scale)) - bisect_left(times, start)
        for length, start in _entries(edits, ">Qq4x" if edits[0] else ">Ii4x")
        if start != -1  # A pause.
    )


def _boxes(file: IO[bytes], parent: range, name: bytes) -> Iterator[range]:
    """Yield the span of the content of each box of this name."""
    position = parent.start
    while position + 8 <= parent.stop:
        file.seek(position)
        length, found = struct.unpack(">I4s", file.read(8))
        if length == 1:
            length = int.from_bytes(file.read(8))
        position = min(position + length, parent.stop) if length else parent.stop
        if found == name:
            yield range(file.tell(), position)


def _read(file: IO[bytes], span: range, path: bytes) -> bytes:
    """Read the first box at this path. It is empty if there is none."""
    for name in path.split(b"/"):
        span = next(_boxes(file, span, name), _NO_BOX)
    file.seek(span.start)
    return file.read(len(span))


def _entries(table: bytes, layout: str) -> Iterator[tuple[int, ...]]:
    """Unpack a table, which starts with its version and its number of entries."""
    length = int.from_bytes(table[4:8]) * struct.calcsize(layout)
    return struct.iter_unpack(layout, table[8 : 8 + length])


def _per_frame(table: bytes) -> list[int]:
    """Expand a table of runs, each a number of frames and their value."""
    runs = list(_entries(table, ">Ii"))
    if sum(count for count, _ in runs) > _MAX_FRAMES:
        raise VideoProcessingError(f"is a clip of over {_MAX_FRAMES:,} frames. Split it.")
    return [value for count, value in runs for _ in range(count)]


def _ticks(header: bytes) -> int:
    """Read a header's units of time per second, which follow two dates."""
    return int.from_bytes(header[20:24] if header[0] else header[12:16])
