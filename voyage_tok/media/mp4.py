"""The times of an MP4 or QuickTime clip's frames, of which MediaInfo gives only a summary."""

import math
import struct
from bisect import bisect_left
from collections.abc import Iterator
from itertools import accumulate, zip_longest
from typing import IO, NamedTuple

from ..error import VideoProcessingError

_MAX_FRAMES = 2_000_000
_NO_BOX = range(0)
# ffprobe guesses a rate from so many frames, and takes a finer grid than this for jitter.
_PROBED_FRAMES, _FINEST_RATE = 99, 500


class Playback(NamedTuple):
    """The frames that a clip plays, and the rate that ffprobe would give if it varies."""

    frames: int
    rate: float


def playback_of(file: IO[bytes], size: int) -> Playback | None:
    """Read the first video track. None if it is fragmented, and so keeps its times elsewhere."""
    movie = next(_boxes(file, range(size), b"moov"), _NO_BOX)
    tracks = _boxes(file, movie, b"trak")
    videos = (each for each in tracks if _read(file, each, b"mdia/hdlr")[8:12] == b"vide")
    track = next(videos, _NO_BOX)
    durations = _per_frame(_read(file, track, b"mdia/minf/stbl/stts"))
    if not durations or any(_boxes(file, movie, b"mvex")):
        return None
    ticks, frames = _ticks(_read(file, track, b"mdia/mdhd")), len(durations)
    # Trimming without re-encoding keeps frames that others depend on, and lists what to play.
    if edits := _read(file, track, b"edts/elst"):
        delays = _per_frame(_read(file, track, b"mdia/minf/stbl/ctts"))
        starts = accumulate(durations[:-1], initial=0)
        times = sorted(map(sum, zip_longest(starts, delays, fillvalue=0)))
        scale = ticks / _ticks(_read(file, movie, b"mvhd"))
        frames = sum(
            bisect_left(times, start + round(length * scale)) - bisect_left(times, start)
            for length, start in _entries(edits, ">Qq4x" if edits[0] else ">Ii4x")
            if start != -1  # A pause.
        )
    return Playback(frames, _rate(durations[:_PROBED_FRAMES][:-1], ticks))


def _rate(gaps: list[int], ticks: int) -> float:
    """Give the lowest rate on whose grid all the frames lie, or if they jitter their mean rate."""
    if sum(gaps) <= 0:
        return 0
    grid = ticks / math.gcd(*gaps)
    return grid if grid < _FINEST_RATE else ticks * len(gaps) / sum(gaps)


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
