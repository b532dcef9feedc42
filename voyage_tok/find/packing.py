"""gzip, Zstandard, bzip2 and xz, within the limit on unpacking."""

import io
import sys
from collections.abc import Callable, Sequence
from typing import IO, Any

from ..error import InvalidRequestError, VoyageError
from .streams import Layer

# Deflate tops out near 1,030 to 1. Real text stays far below half of that.
MAX_RATIO = 500
_FREE_BYTES = 64_000_000
_INPUT_BYTES = 64 << 10
_CODECS = {".gz": "gzip", ".zst": "zstd", ".zstd": "zstd", ".bz2": "bzip2", ".xz": "xz"}
_SUFFIXES = tuple(_CODECS)
_MAGIC = {b"\x1f\x8b\x08": "gzip", b"\x28\xb5\x2f\xfd": "zstd", b"BZh": "bzip2", b"\xfd7zXZ": "xz"}


def without_packing(name: str) -> str:
    """`name` is in lower case, here and for `codecs_of`."""
    while name.endswith(_SUFFIXES):
        name = name.rpartition(".")[0]
    return name


def codecs_of(name: str) -> tuple[str, ...]:
    """Outermost first."""
    if not name.endswith(_SUFFIXES):
        return ()
    suffixes = name[len(without_packing(name)) :].split(".")[:0:-1]
    return tuple(_CODECS[f".{suffix}"] for suffix in suffixes)


def codecs_by_content(head: bytes) -> tuple[str, ...]:
    return tuple(codec for magic, codec in _MAGIC.items() if head.startswith(magic))


def room_for(packed_size: int) -> int:
    return max(_FREE_BYTES, packed_size * MAX_RATIO)


def too_large() -> InvalidRequestError:
    return InvalidRequestError(
        f"unpacks to over {MAX_RATIO} times its size, the limit. "
        "If that is intended, unpack it first."
    )


def damaged(kind: str, cause: object) -> InvalidRequestError:
    return InvalidRequestError(
        f"is damaged or cut off, or is not {kind} ({cause!s:.200}). Get a sound copy."
    )


def unpacked(stored: IO[bytes], codecs: Sequence[str], room: float) -> io.BufferedReader:
    """`room` is the most that the archive around it lets it grow to."""
    counted = Unpacking(stored.read, "", lambda: sys.maxsize)
    stream = counted.buffered()
    for codec in codecs:
        read = decompressing(stream, codec)
        stream = Unpacking(read, codec, lambda: min(room, room_for(counted.size))).buffered()
    return stream


def decompressing(stream: IO[bytes], codec: str) -> Callable[[int], bytes]:
    if codec == "gzip":
        import gzip

        return gzip.GzipFile(fileobj=stream, mode="rb").read
    return _Frames(stream, codec).read


class Unpacking(Layer):
    """Counts what `read` gives, refuses more than `room`, and puts its errors in our words."""

    def __init__(self, read: Callable[[int], bytes], kind: str, room: Callable[[], float]) -> None:
        self._read, self._kind, self._room = read, kind, room
        self.size = 0

    def take(self, size: int) -> bytes:
        try:
            data = self._read(min(size, 1 << 20))
        except Exception as error:  # Each library has its own.
            if not self._kind or isinstance(error, VoyageError) or getattr(error, "errno", None):
                raise
            raise damaged(self._kind, str(error) or "it ends early") from error
        self.size += len(data)
        if self.size > self._room():
            raise too_large()
        return data

    def seekable(self) -> bool:
        return False

    def tell(self) -> int:
        return self.size


class _Frames:
    """Joined streams. BZ2File and LZMAFile would take a damaged one for the end of the file."""

    def __init__(self, stream: IO[bytes], codec: str) -> None:
        self._stream, self._codec = stream, codec
        self._frame: Any = None
        self._rest = b""

    def read(self, size: int) -> bytes:
        pieces = []
        while size:
            data = b""
            if self._frame is None or self._frame.needs_input:
                data, self._rest = self._rest or self._stream.read(_INPUT_BYTES), b""
                if not data and self._frame:
                    raise EOFError("it ends early")
                if not data:
                    break
            if self._frame is None:
                # Padding may follow a stream.
                if not (data := data.lstrip(b"\0")):
                    continue
                self._frame = _decompressor(self._codec)
            pieces.append(self._frame.decompress(data, size))
            size -= len(pieces[-1])
            if self._frame.eof:
                self._rest, self._frame = self._frame.unused_data, None
        return b"".join(pieces)


def _decompressor(codec: str) -> Any:
    if codec == "bzip2":
        import bz2

        return bz2.BZ2Decompressor()
    if codec == "xz":
        import lzma

        return lzma.LZMADecompressor()
    if sys.version_info >= (3, 14):
        from compression import zstd
    else:
        from backports import zstd
    # Large public datasets are packed with `zstd --long=31`.
    window = zstd.DecompressionParameter.window_log_max
    return zstd.ZstdDecompressor(options={window: window.bounds()[1]})
