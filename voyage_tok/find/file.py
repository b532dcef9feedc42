"""A file that was found."""

import io
import math
import os
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from typing import IO, Any, NamedTuple

from ..error import InvalidRequestError
from . import members, names, packing, screen, storage
from .omission import Omission, SkipError
from .streams import Layer

# A larger file with a key in it is mostly other content, which is then missing from the total.
MAX_KEY_FILE_BYTES = 1_000_000


class File(NamedTuple):
    """Or, with an `omission`, a file or a whole folder that is not to be read."""

    # As reports show it, with no secret.
    path: str
    # From the folder that was named, with "/" between levels; a named file's last level.
    name: str
    # Workers may not share our working folder, so a local one is absolute. For a member of an
    # archive, that of the outermost archive.
    location: str
    size: int = 0
    # Asked for by name, not found in a folder.
    named: bool = True
    omission: Omission | None = None
    stamp: storage.Stamp = ()
    # Whether it is passed over if it turns out to be a key, minified, or our own output.
    screened: bool = False
    member: members.Member | None = None

    @property
    def is_stdin(self) -> bool:
        return self.location == storage.STDIN

    @property
    def is_remote(self) -> bool:
        return storage.is_url(self.location)

    @property
    def is_packed(self) -> bool:
        """Whether it can be read only from start to end. `size` may then be less than it holds."""
        if self.member and not self.member.can_seek:
            return True
        return bool(packing.codecs_of(self.name.lower()))

    @property
    def is_plain_local(self) -> bool:
        return not (self.member or self.omission or self.is_remote or self.is_packed)

    @property
    def extension(self) -> str:
        """Of its content, in lower case: ".csv" for "A.CSV.gz"."""
        stem, _, last = (
            packing.without_packing(self.name.lower()).rpartition("/")[2].rpartition(".")
        )
        return f".{last}" if stem.strip(".") else ""

    @contextmanager
    def open(self, small_reads: bool = False) -> Iterator[IO[bytes]]:
        """Its content, unpacked. Raises, at the latest on leaving, if the file has changed.

        With `small_reads`, little of a remote file is fetched ahead.
        """
        with self._stored(small_reads) as (stream, check):
            if self.is_stdin:
                yield stream
                return
            is_whole = False
            try:
                head = stream.peek()
                is_whole = len(head) == self.size
                if not self.is_remote:
                    check()
                yield self._content(stream, head, is_whole)
            except Exception:
                # A change explains whatever the reader made of it.
                check()
                raise
            if not is_whole or self.is_remote:
                check()

    def short_content(self) -> bytes | None:
        """What `open` gives for a plain local file, sooner. None leaves the verdict to it."""
        with suppress(OSError, InvalidRequestError):
            data = storage.read_local(self.location, self.size, self.stamp)
            head = data[: screen.HEAD_BYTES]
            screen.check_pointer(head)
            if not self.screened:
                return data
            rest = data[screen.HEAD_BYTES - screen.KEY_BYTES - 100 :]
            if not screen.is_wide(head) and not screen.has_marker(rest):
                self._screen(head, self.name.lower())
                return data
        return None

    def check_extracted(self, texts: Iterable[str]) -> None:
        """Raises for a key in a document, whose stored bytes don't show its text."""
        if self.screened and any(screen.holds_key(text.encode(errors="ignore")) for text in texts):
            raise _holds_key(self.size)

    def _stored(self, small_reads: bool) -> AbstractContextManager[tuple[Any, storage.Check]]:
        if not self.member:
            return storage.opened(self.location, self.size, self.stamp, small_reads)
        return nullcontext((members.open_member(self.member, self.size), self.member.archive.check))

    def _screen(self, head: bytes, name: str) -> None:
        screen.check_head(head, name)
        if not self.named and screen.is_minified(head, name):
            raise SkipError(names.MINIFIED)

    def _content(self, stream: io.BufferedReader, head: bytes, is_whole: bool) -> IO[bytes]:
        screen.check_pointer(head)
        name = self.name.lower()
        if codecs := packing.codecs_of(name):
            stream = packing.unpacked(stream, codecs, self.member.room if self.member else math.inf)
            name, head, is_whole = packing.without_packing(name), stream.peek(), False
        if not self.screened:
            return stream
        is_wide = screen.is_wide(head)
        self._screen(screen.narrowed(head) if is_wide else head, name)
        if is_whole or (not is_wide and head.count(0) > len(head) // 20):
            return stream
        return _Watched(stream, is_wide, self.size).buffered()


def named_file(path: str, size: int = 0) -> File:
    if storage.is_url(path):
        return File(storage.shown(path), storage.last_name(path), path, size)
    # After a link, ".." is not the folder that the path shows.
    above, climbs, below = path.rpartition("/../")
    absolute = os.path.join(os.path.realpath(above + climbs), below) if climbs else path
    location = path if path == storage.STDIN else os.path.abspath(absolute)
    return File(path, os.path.basename(location), location, size)


def release(files: Iterable[File]) -> None:
    """Let go of the streams that reading these files' archives left half read in this process."""
    members.release({file.location for file in files if file.member})


def _holds_key(size: int) -> InvalidRequestError:
    if size <= MAX_KEY_FILE_BYTES:
        return SkipError(screen.HOLDS_KEY)
    return InvalidRequestError(
        "holds a private key among much else. Take the key out, or name the file alone."
    )


class _Watched(Layer):
    """Raises in place of giving the bytes of a private key."""

    def __init__(self, inner: IO[bytes], is_wide: bool, size: int) -> None:
        super().__init__(inner)
        self._is_wide, self._size, self._tail = is_wide, size, b""

    def take(self, size: int) -> bytes:
        data = self.inner.read(size)
        text = screen.narrowed(data) if self._is_wide else data
        seam = self._tail + text[: screen.KEY_BYTES]
        if screen.holds_key(seam) or screen.holds_key(text):
            raise _holds_key(max(self._size, self.inner.tell()))
        self._tail = (text if len(text) > screen.KEY_BYTES else seam)[-screen.KEY_BYTES :]
        return data
