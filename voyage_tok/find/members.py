"""Read any stretch of an archive, so that members read in order take one pass over it.

A packed archive can be read only forwards. Its half-read streams wait here for the next member,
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

from . import packing, storage
from .screen import HEAD_BYTES
from .streams import Layer

_BLOCK_BYTES = 1 << 20
_REMOTE_BLOCK_BYTES = 4 << 20
# Covers the steps back with which a zip's index is found.
_KEPT_BYTES = 256 << 10
# For each depth: two for each thread, since a file may be read twice.
_MOST_WAITING = 16
_ZIP_HEADER = struct.Struct("<4s22xHH")
_ZIP_CODECS = {12: "bzip2", 93: "zstd", 95: "xz"}
_STORED, _DEFLATED, _LZMA = 0, 8, 14
ZIP_METHODS = {_STORED, _DEFLATED, _LZMA, *_ZIP_CODECS}


class Zipped(NamedTuple):
    method: int
    size: int
    crc: int


class Member(NamedTuple):
    """Where a file lies in an archive. `room` is the most that it may unpack to in turn."""

    archive: "Archive"
    offset: int
    zipped: Zipped | None = None
    room: int = 0

    @property
    def can_seek(self) -> bool:
        return not self.zipped and self.archive.can_seek


class Archive(NamedTuple):
    """A stored file, or a member of one. Offsets count its bytes once `codecs` are undone."""

    location: str
    size: int
    stamp: storage.Stamp
    member: Member | None = None
    codecs: tuple[str, ...] = ()

    @property
    def can_seek(self) -> bool:
        return not self.codecs and (not self.member or self.member.can_seek)

    @property
    def depth(self) -> int:
        return self.member.archive.depth + 1 if self.member else 1

    @property
    def room(self) -> int:
        return self.member.room if self.member else packing.room_for(self.size)

    def check(self) -> None:
        """A remote one is checked with each block that is fetched."""
        if self.member:
            self.member.archive.check()
        elif not storage.is_url(self.location):
            storage.check_local(self.location, self.size, self.stamp)


class Window(Layer):
    """A stretch of an archive, as a file."""

    def __init__(self, archive: Archive, start: int = 0, size: float = math.inf) -> None:
        self._archive, self._start, self._size = archive, start, size
        self._at = 0

    def take(self, size: int) -> bytes:
        size = int(min(size, self._size - self._at))
        data = read_at(self._archive, self._start + self._at, size) if size > 0 else b""
        self._at += len(data)
        return data

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = 0) -> int:
        to = int((0, self._at, self._size)[whence]) + offset
        if to < 0:
            raise OSError("it points to before its start")
        self._at = to
        return to

    def tell(self) -> int:
        return self._at


def open_member(member: Member, size: int) -> io.BufferedReader:
    archive, offset, zipped, _ = member
    if not zipped:
        return Window(archive, offset, size).buffered()
    import zipfile

    header = read_at(archive, offset, _ZIP_HEADER.size).ljust(_ZIP_HEADER.size)
    magic, name_size, extra_size = _ZIP_HEADER.unpack(header)
    if magic != b"PK\3\4":
        raise packing.damaged("zipped", "its header is missing")
    stream = Window(archive, offset + len(header) + name_size + extra_size, zipped.size).buffered()
    info = zipfile.ZipInfo("member")
    info.compress_type, info.compress_size, info.CRC = zipped
    info.file_size = size
    # zipfile unpacks whatever it reads of these at once, however large that turns out.
    if codec := _ZIP_CODECS.get(zipped.method):
        stream = packing.unpacked(stream, [codec], size)
        info.compress_type, info.compress_size = _STORED, size
    most = HEAD_BYTES if zipped.method == _LZMA else _BLOCK_BYTES
    read = zipfile.ZipExtFile(stream, "r", info).read
    return packing.Unpacking(lambda size: read(min(size, most)), "zipped", lambda: size).buffered()


def read_at(archive: Archive, offset: int, size: int) -> bytes:
    """Fewer bytes only at the archive's end."""
    if archive.can_seek and archive.member:
        size = min(size, archive.size - offset)
        return read_at(archive.member.archive, archive.member.offset + offset, max(size, 0))
    if archive.can_seek and not storage.is_url(archive.location):
        with open(archive.location, "rb", buffering=HEAD_BYTES) as file:
            file.seek(offset)
            data = file.read(size)
            storage.check_local(file.fileno(), archive.size, archive.stamp)
            return data
    cursor = _waiting.take(archive, offset) or _Cursor(archive)
    try:
        data = cursor.read(offset, size)
    except BaseException:
        cursor.close()
        raise
    _waiting.put(cursor)
    return data


def release(locations: Collection[str]) -> None:
    _waiting.drop(locations)


class _Cursor:
    def __init__(self, archive: Archive) -> None:
        self.archive, self.start, self._data = archive, 0, b""
        self._stack = ExitStack()
        self._check: storage.Check = lambda: None
        self._stream: IO[bytes] | None
        if archive.codecs:
            stored = Window(archive._replace(codecs=())).buffered()
            self._stream = packing.unpacked(stored, archive.codecs, archive.room)
        elif archive.member:
            self._stream = open_member(archive.member, archive.size)
        else:
            self._stream, self._check = self._stack.enter_context(storage.opened(*archive[:3]))

    def read(self, offset: int, size: int) -> bytes:
        pieces = []
        while True:
            pieces.append(self._data[offset - self.start : offset - self.start + size])
            offset, size = offset + len(pieces[-1]), size - len(pieces[-1])
            if not size or not self._stream:
                return b"".join(pieces)
            self._advance(self._stream, offset)

    def close(self) -> None:
        self._stream = None
        self._stack.close()

    def _advance(self, stream: IO[bytes], offset: int) -> None:
        is_remote = self.archive.can_seek
        if is_remote and offset > self.start + len(self._data) + _REMOTE_BLOCK_BYTES:
            self.start, self._data = stream.seek(offset - _KEPT_BYTES), b""
        wanted = _REMOTE_BLOCK_BYTES if is_remote else _BLOCK_BYTES
        try:
            block = stream.read(wanted)
        finally:
            self._check()
        kept = self._data[-_KEPT_BYTES:]
        self.start += len(self._data) - len(kept)
        self._data = kept + block
        if len(block) < wanted:
            self.close()


class _Waiting:
    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._lock = threading.Lock()
        self._cursors: dict[tuple[int, bool], list[_Cursor]] = {}

    def take(self, archive: Archive, offset: int) -> _Cursor | None:
        """The one that is nearest to `offset`, and not past it."""
        with self._lock:
            cursors = self._like(archive)
            behind = [each for each in cursors if each.start <= offset and each.archive == archive]
            if nearest := max(behind, key=lambda each: each.start, default=None):
                cursors.remove(nearest)
            return nearest

    def put(self, cursor: _Cursor) -> None:
        with self._lock:
            cursors = self._like(cursor.archive)
            cursors.append(cursor)
            if len(cursors) > _MOST_WAITING:
                cursors.pop(0).close()

    def drop(self, locations: Collection[str]) -> None:
        with self._lock:
            for cursors in self._cursors.values():
                for cursor in [each for each in cursors if each.archive.location in locations]:
                    cursors.remove(cursor)
                    cursor.close()

    def _like(self, archive: Archive) -> list[_Cursor]:
        """Apart by layer, so that many small inner archives can't crowd out the outer one."""
        return self._cursors.setdefault((archive.depth, bool(archive.codecs)), [])


_waiting = _Waiting()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_waiting.reset)
