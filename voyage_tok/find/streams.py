"""The bases of our streams, each of which reads from another."""

import io
import os
from collections.abc import Callable
from typing import IO, Any

# How much of a file's start `peek` gives, and so how much is looked at before the file is read.
HEAD_BYTES = 16 << 10
BLOCK_BYTES = 1 << 20


class PassThroughStream(io.RawIOBase):
    """A stream that passes on another's bytes, and leaves that one open.

    A subclass changes what is read by overriding `take`.
    """

    def __init__(self, inner: IO[bytes]) -> None:
        self.inner = inner

    def take(self, size: int) -> bytes:
        """Up to `size` more bytes, and none only at the end."""
        return self.inner.read(size)

    def buffered(self) -> io.BufferedReader:
        return io.BufferedReader(self, HEAD_BYTES)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self.take(len(buffer))
        buffer[: len(data)] = data
        return len(data)

    def readall(self) -> bytes:
        return b"".join(iter(lambda: self.take(BLOCK_BYTES), b""))

    def seekable(self) -> bool:
        return self.inner.seekable()

    def seek(self, offset: int, whence: int = 0) -> int:
        self.inner.seek(offset, whence)
        return self.inner.tell()

    def tell(self) -> int:
        return self.inner.tell()


class PositionedStream(PassThroughStream):
    """A file of `size` bytes with a position of its own, which `read_at(offset, size)` serves."""

    def __init__(self, read_at: Callable[[int, int], bytes], size: float) -> None:
        self._read_at, self._size, self._position = read_at, size, 0

    def take(self, size: int) -> bytes:
        size = int(min(size, self._size - self._position))
        if size <= 0:
            return b""
        data = self._read_at(self._position, size)
        self._position += len(data)
        return data

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        origins = {os.SEEK_SET: 0, os.SEEK_CUR: self._position, os.SEEK_END: self._size}
        position = int(origins[whence]) + offset
        if position < 0:
            raise OSError("it points to before its start")
        self._position = position
        return position

    def tell(self) -> int:
        return self._position
