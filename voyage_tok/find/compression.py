"""Decompress gzip, Zstandard, bzip2 and xz, within the limit on how far a file may grow."""

import io
import math
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import IO, Any

from ..error import InvalidRequestError, VoyageError
from .omission import Omission
from .streams import BLOCK_BYTES, PassThroughStream

# Deflate tops out near 1,030 to 1. Real text stays far below half of that.
MAX_RATIO = 500
TOO_LARGE = Omission(
    f"decompresses to over {MAX_RATIO} times its size, the limit.",
    failed=True,
    fix="If that is intended, decompress it first.",
)
# Any file may grow to this size, whatever its ratio.
_FREE_BYTES = 64_000_000
_INPUT_BYTES = 64 << 10
_CODECS = {".gz": "gzip", ".zst": "zstd", ".zstd": "zstd", ".bz2": "bzip2", ".xz": "xz"}
_SUFFIXES = tuple(_CODECS)
_MAGIC = {b"\x1f\x8b\x08": "gzip", b"\x28\xb5\x2f\xfd": "zstd", b"BZh": "bzip2", b"\xfd7zXZ": "xz"}


def content_name(name: str) -> str:
    """The name of what a file decompresses to, in lower case: "a.csv" for "A.CSV.gz"."""
    name = name.lower()
    while name.endswith(_SUFFIXES):
        name = name.rpartition(".")[0]
    return name


def codecs_by_name(name: str) -> tuple[str, ...]:
    """The codecs that a file's suffixes name, outermost first."""
    name, codecs = name.lower(), []
    while name.endswith(_SUFFIXES):
        name, _, suffix = name.rpartition(".")
        codecs.append(_CODECS[f".{suffix}"])
    return tuple(codecs)


def codecs_by_content(head: bytes) -> tuple[str, ...]:
    """The codec that a file's first bytes show, if they show one."""
    return tuple(codec for magic, codec in _MAGIC.items() if head.startswith(magic))


def room_for(stored_size: int) -> int:
    """The most that so many bytes may decompress to."""
    return max(_FREE_BYTES, stored_size * MAX_RATIO)


def damaged(kind: str, cause: object) -> InvalidRequestError:
    """The error for bytes that are not the `kind` of thing that their name says."""
    return InvalidRequestError(
        f"is damaged or cut off, or is not {kind} ({cause!s:.200}). Get a sound copy."
    )


@contextmanager
def errors_as_damage(kind: str) -> Iterator[None]:
    """Put a library's many kinds of error in our words, unless they are ours or the system's."""
    try:
        yield
    except Exception as error:
        if isinstance(error, VoyageError) or getattr(error, "errno", None):
            raise
        raise damaged(kind, str(error) or "it ends early") from error


def decompressed(stored: IO[bytes], codecs: Sequence[str], room: float) -> io.BufferedReader:
    """A stream with its `codecs` undone. `room` is the most that an archive lets it grow to."""
    counted = _CountedStream(stored.read)
    stream = counted.buffered()
    for codec in codecs:
        stream = DecompressedStream(
            _reader(stream, codec), codec, lambda: min(room, room_for(counted.size))
        ).buffered()
    return stream


class _CountedStream(PassThroughStream):
    """What a `read` function gives, as a stream that knows its `size` so far and can't seek."""

    def __init__(self, read: Callable[[int], bytes]) -> None:
        self._read, self.size = read, 0

    def take(self, size: int) -> bytes:
        data = self._read(min(size, BLOCK_BYTES))
        self.size += len(data)
        return data

    def seekable(self) -> bool:
        return False

    def tell(self) -> int:
        return self.size


class DecompressedStream(_CountedStream):
    """What a decompressor gives. It raises once that passes `room()`, or turns out damaged."""

    def __init__(
        self, read: Callable[[int], bytes], kind: str, room: Callable[[], float] = lambda: math.inf
    ) -> None:
        super().__init__(read)
        self._kind, self._room = kind, room

    def take(self, size: int) -> bytes:
        with errors_as_damage(self._kind):
            data = super().take(size)
        if self.size > self._room():
            raise TOO_LARGE.error()
        return data


def _reader(stream: IO[bytes], codec: str) -> Callable[[int], bytes]:
    if codec == "gzip":
        import gzip

        return gzip.GzipFile(fileobj=stream, mode="rb").read
    return _FrameReader(stream, codec).read


class _FrameReader:
    """Decompresses one frame after another, as `cat a.xz b.xz` leaves them.

    BZ2File and LZMAFile do that too, but take a damaged frame for the end of the file.
    """

    def __init__(self, stream: IO[bytes], codec: str) -> None:
        self._stream, self._codec = stream, codec
        # The decompressor of the latest frame.
        self._frame: Any = None

    def read(self, size: int) -> bytes:
        pieces = []
        while size and (data := self._next_input()) is not None:
            pieces.append(self._frame.decompress(data, size))
            size -= len(pieces[-1])
        return b"".join(pieces)

    def _next_input(self) -> bytes | None:
        """What to give the decompressor next, starting a new one if need be. None at the end."""
        frame = self._frame
        if frame and not frame.eof:
            if not frame.needs_input:
                return b""
            if data := self._stream.read(_INPUT_BYTES):
                return data
            raise EOFError("it ends early")
        # Zeros may pad a frame's end. Before the first frame they are damage.
        padding = b"\0" if frame else b""
        data = frame.unused_data.lstrip(padding) if frame else b""
        while not data:
            if not (block := self._stream.read(_INPUT_BYTES)):
                return None
            data = block.lstrip(padding)
        self._frame = _decompressor(self._codec)
        return data


def _decompressor(codec: str) -> Any:
    if codec == "bzip2":
        import bz2

        return bz2.BZ2Decompressor()
    if codec == "xz":
        import lzma

        # Left to choose, it would take zeros for empty files of the older .lzma format.
        return lzma.LZMADecompressor(lzma.FORMAT_XZ)
    if sys.version_info >= (3, 14):
        from compression import zstd
    else:
        from backports import zstd
    # Large public datasets are compressed with `zstd --long=31`.
    window = zstd.DecompressionParameter.window_log_max
    return zstd.ZstdDecompressor(options={window: window.bounds()[1]})
