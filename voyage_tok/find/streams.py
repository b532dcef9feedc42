"""One stream on top of another."""

import io
from typing import IO, Any

from .screen import HEAD_BYTES


class Layer(io.RawIOBase):
    """Subclasses change what `take` gives. `inner` is left open."""

    def __init__(self, inner: IO[bytes]) -> None:
        self.inner = inner

    def take(self, size: int) -> bytes:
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
        return b"".join(iter(lambda: self.take(1 << 20), b""))

    def seekable(self) -> bool:
        return self.inner.seekable()

    def seek(self, offset: int, whence: int = 0) -> int:
        self.inner.seek(offset, whence)
        return self.inner.tell()

    def tell(self) -> int:
        return self.inner.tell()
