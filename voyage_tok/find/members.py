"""Read any stretch of an archive, so that members read in order take one pass over it.

A compressed archive can be read only forwards. Its half-read streams wait here for the next member,
each with the block that it gave last. No local file is open between two reads.
"""

import io
import math
import os
import struct
import threading
from collections.abc import Collection
from contextlib import ExitStack
from typing import IO, NamedTuple

from . import compression, disk, remote, urls
from .streams import HEAD_BYTES, PositionedStream
from .tree import Stamp, VersionCheck

_BLOCK_BYTES = 1 << 20
_REMOTE_BLOCK_BYTES = 4 << 20
# Covers the steps back with which a zip's index is found.
_KEPT_BYTES = 256 << 10
# For each depth: two for each thread, since a file may be read twice.
_MOST_WAITING = 16
ZIP_HEADER = struct.Struct("<4s22xHH")
# Zip's methods of compression, by their numbers.
_STORED, _DEFLATED, _LZMA = 0, 8, 14
_ZIP_CODECS = {12: "bzip2", 93: "zstd", 95: "xz"}
ZIP_METHODS = {_STORED, _DEFLATED, _LZMA, *_ZIP_CODECS}


class Zipped(NamedTuple):
    """How a member of a zip is stored: its method, its stored size and its checksum."""

    method: int
    size: int
    crc: int


class Member(NamedTuple):
    """Where a file lies in an archive. `room` is the most that it may decompress to in turn."""

    archive: "Archive"
    offset: int
    zipped: Zipped | None = None
    room: int = 0

    @property
    def can_seek(self) -> bool:
        return not self.zipped and self.archive.can_seek


class Archive(NamedTuple):
    """A zip or tar: a stored file, or a `member` of another archive.

    Offsets in it count its bytes once its `codecs` are undone.
    """

    location: str
    size: int
    stamp: Stamp
    member: Member | None = None
    codecs: tuple[str, ...] = ()

    @property
    def can_seek(self) -> bool:
        return not self.codecs and (not self.member or self.member.can_seek)

    @property
    def depth(self) -> int:
        """1 for a stored file, 2 for an archive inside that, and so on."""
        return self.member.archive.depth + 1 if self.member else 1

    @property
    def outermost(self) -> "Archive":
        return self.member.archive.outermost if self.member else self

    @property
    def room(self) -> int:
        """The most that it may decompress to, with all that is nested in it."""
        return self.member.room if self.member else compression.room_for(self.size)

    def check_unchanged(self) -> None:
        """Raise if a local archive has changed. A remote one is checked with each block."""
        stored = self.outermost
        if not urls.is_url(stored.location):
            disk.check_unchanged(stored.location, stored.size, stored.stamp)


class Window(PositionedStream):
    """A stretch of an archive, as a file."""

    def __init__(self, archive: Archive, start: int = 0, size: float = math.inf) -> None:
        super().__init__(lambda offset, count: read_at(archive, start + offset, count), size)


def open_member(member: Member, size: int) -> io.BufferedReader:
    """Open a member of `size` bytes. One in a zip is held to its checksum."""
    archive, offset, zipped, _ = member
    if not zipped:
        return Window(archive, offset, size).buffered()
    import zipfile

    header = read_at(archive, offset, ZIP_HEADER.size).ljust(ZIP_HEADER.size)
    magic, name_size, extra_size = ZIP_HEADER.unpack(header)
    if magic != b"PK\3\4":
        raise compression.damaged("zipped", "its header is missing")
    stream = Window(archive, offset + len(header) + name_size + extra_size, zipped.size).buffered()
    info = zipfile.ZipInfo("member")
    info.compress_type, info.compress_size, info.CRC = zipped
    info.file_size = size
    # Unless it is deflated, zipfile decompresses all that it reads at once, however large that
    # turns out. So we undo the other codecs ourselves, and let it read LZMA only in small pieces.
    if codec := _ZIP_CODECS.get(zipped.method):
        stream = compression.decompressed(stream, [codec], size)
        info.compress_type, info.compress_size = _STORED, size
    most = HEAD_BYTES if zipped.method == _LZMA else _BLOCK_BYTES
    read = zipfile.ZipExtFile(stream, "r", info).read
    return compression.DecompressedStream(lambda size: read(min(size, most)), "zipped").buffered()


def read_at(archive: Archive, offset: int, size: int) -> bytes:
    """Read `size` bytes from an offset in an archive, or fewer at its end."""
    if archive.can_seek and archive.member:
        size = min(size, archive.size - offset)
        return read_at(archive.member.archive, archive.member.offset + offset, max(size, 0))
    if archive.can_seek and not urls.is_url(archive.location):
        with open(archive.location, "rb", buffering=HEAD_BYTES) as file:
            file.seek(offset)
            data = file.read(size)
            disk.check_unchanged(file.fileno(), archive.size, archive.stamp)
            return data
    stream = _waiting.take(archive, offset) or _ForwardStream(archive)
    try:
        data = stream.read(offset, size)
    except BaseException:
        stream.close()
        raise
    _waiting.put(stream)
    return data


def release(locations: Collection[str]) -> None:
    """Close the streams that wait for further reads of the archives at these locations."""
    _waiting.drop(locations)


class _ForwardStream:
    """A compressed or remote archive, read forwards. It holds a block, from the offset `start`."""

    def __init__(self, archive: Archive) -> None:
        self.archive, self.start, self._block = archive, 0, b""
        self._stack = ExitStack()
        self._check_unchanged: VersionCheck = lambda: None
        # None once it has ended.
        self._stream: IO[bytes] | None
        if archive.codecs:
            stored = Window(archive._replace(codecs=())).buffered()
            self._stream = compression.decompressed(stored, archive.codecs, archive.room)
        elif archive.member:
            self._stream = open_member(archive.member, archive.size)
        else:
            opened = remote.opened(archive.location, archive.size, archive.stamp)
            self._stream, self._check_unchanged = self._stack.enter_context(opened)

    def read(self, offset: int, size: int) -> bytes:
        pieces = []
        while True:
            piece = self._block[offset - self.start : offset - self.start + size]
            pieces.append(piece)
            offset, size = offset + len(piece), size - len(piece)
            if not size or not self._stream:
                return b"".join(pieces)
            self._advance(self._stream, offset)

    def close(self) -> None:
        self._stream = None
        self._stack.close()

    def _advance(self, stream: IO[bytes], offset: int) -> None:
        """Read the next block on the way to `offset`."""
        # An archive that can seek is read here only if it is remote.
        is_remote = self.archive.can_seek
        if is_remote and offset > self.start + len(self._block) + _REMOTE_BLOCK_BYTES:
            self.start, self._block = stream.seek(offset - _KEPT_BYTES), b""
        wanted = _REMOTE_BLOCK_BYTES if is_remote else _BLOCK_BYTES
        try:
            block = stream.read(wanted)
        finally:
            self._check_unchanged()
        kept = self._block[-_KEPT_BYTES:]
        self.start += len(self._block) - len(kept)
        self._block = kept + block
        if len(block) < wanted:
            self.close()


class _WaitingStreams:
    """The half-read streams that no thread is using."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._lock = threading.Lock()
        self._by_layer: dict[tuple[int, bool], list[_ForwardStream]] = {}

    def take(self, archive: Archive, offset: int) -> _ForwardStream | None:
        """Take the stream of this archive that is nearest to `offset`, and not past it."""
        with self._lock:
            streams = self._layer_of(archive)
            behind = [each for each in streams if each.start <= offset and each.archive == archive]
            if nearest := max(behind, key=lambda each: each.start, default=None):
                streams.remove(nearest)
            return nearest

    def put(self, stream: _ForwardStream) -> None:
        with self._lock:
            streams = self._layer_of(stream.archive)
            streams.append(stream)
            if len(streams) > _MOST_WAITING:
                streams.pop(0).close()

    def drop(self, locations: Collection[str]) -> None:
        with self._lock:
            for streams in self._by_layer.values():
                for stream in [each for each in streams if each.archive.location in locations]:
                    streams.remove(stream)
                    stream.close()

    def _layer_of(self, archive: Archive) -> list[_ForwardStream]:
        """The streams at an archive's depth, kept apart so inner ones can't crowd out the outer."""
        return self._by_layer.setdefault((archive.depth, bool(archive.codecs)), [])


_waiting = _WaitingStreams()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_waiting.reset)
