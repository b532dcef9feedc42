"""A file that the walk has found, and how it is opened."""

import io
import math
import os
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from typing import IO, NamedTuple

from ..error import InvalidRequestError
from . import compression, disk, members, remote, screen, urls
from .omission import Omission
from .tree import Stamp, VersionCheck

# Such a name ends in a host's name or in flags, which are no extension.
_MAILDIR_NAME = re.compile(r"\d{10}\.(?:[A-Z][0-9a-f]+){2,}\.|[^:;!]*+.2,[A-Za-z]*$")


class File(NamedTuple):
    """A file to read or, with an `omission`, a file or a whole folder that is not to be read.

    Attributes:
        path: As reports show it, with no secret.
        name: From the folder that was named, with "/" between levels; for a named file, its last
            level. Chunks' ids are made from it.
        location: A URL, "-", or an absolute path, since workers may not share our working folder.
            For a member, that of the outermost archive.
        size: Its stored bytes, which for a compressed file are fewer than it holds.
        named: Whether it was asked for by name, and not found in a folder.
        stamp: The version that was found, which is the only one that `open` gives.
        screened: Whether it is left out if its content turns out to be unwanted, as a key is.
        member: Where it lies, if it is in an archive.
        root: The path that was given, as reports show it, under which this one was found.
    """

    path: str
    name: str
    location: str
    size: int = 0
    named: bool = True
    omission: Omission | None = None
    stamp: Stamp = ()
    screened: bool = False
    member: members.Member | None = None
    root: str = ""

    @property
    def is_stdin(self) -> bool:
        return self.location == disk.STDIN

    @property
    def is_remote(self) -> bool:
        return urls.is_url(self.location)

    @property
    def is_in_bucket(self) -> bool:
        """Whether it is an object of its own, of which many are best fetched at once."""
        return not self.member and urls.is_in_bucket(self.location)

    @property
    def is_compressed(self) -> bool:
        """Whether its own name ends in .gz or the like."""
        return bool(compression.codecs_by_name(self.name))

    @property
    def can_seek(self) -> bool:
        """Whether any part of it can be read without reading all that comes before."""
        return not self.is_compressed and (not self.member or self.member.can_seek)

    @property
    def is_plain_local(self) -> bool:
        """Whether its content is simply the bytes at `location`."""
        return not (self.member or self.omission or self.is_remote or self.is_compressed)

    @property
    def extension(self) -> str:
        """The extension of its content, in lower case: ".csv" for "A.CSV.gz". It may be empty."""
        last_name = self.name.rpartition("/")[2]
        stem, _, suffix = compression.content_name(last_name).rpartition(".")
        if not stem.strip(".") or _MAILDIR_NAME.match(last_name):
            return ""
        return f".{suffix}"

    @property
    def version(self) -> str | None:
        """What tells its content from any other without a download, if its bucket says."""
        if not self.member:
            return remote.content_version(self.location, self.size, self.stamp)
        archive = self.member.archive.outermost
        version = remote.content_version(archive.location, archive.size, archive.stamp)
        return version and f"{version} {self.name}"

    @contextmanager
    def open(self, small_reads: bool = False) -> Iterator[IO[bytes]]:
        """Give its content, decompressed. It raises, at the latest on leaving, if the file changed.

        With `small_reads`, little of a remote file is fetched ahead.
        """
        if self.is_stdin:
            if sys.stdin is None:
                raise InvalidRequestError("is closed. Name a file, or pipe the text in.")
            yield sys.stdin.buffer
            return
        with self._stored(small_reads) as (stream, check_unchanged):
            try:
                yield self._content(stream)
            except Exception:
                # A change explains whatever the reader made of it.
                check_unchanged()
                raise
            check_unchanged()

    def short_content(self) -> bytes | None:
        """What `open` gives for a small plain local file, sooner. None if `open` must judge it."""
        with suppress(OSError, InvalidRequestError):
            data = disk.read_whole(self.location, self.size, self.stamp)
            screen.check_not_pointer(data)
            if not self.screened or screen.passes_quickly(data, self.name.lower(), self.named):
                return data
        return None

    def check_extracted(
        self, texts: list[str], tokens: bool = False, has_rows: bool = False
    ) -> None:
        """Raise if texts from this file hold a private key or, with `tokens`, an API token."""
        if self.screened:
            screen.check_texts(texts, self.size, tokens, has_rows)

    def left_out(self, why: Omission) -> "File":
        """The same file, as one that is not to be read."""
        return self._replace(omission=why)

    def _stored(
        self, small_reads: bool
    ) -> AbstractContextManager[tuple[io.BufferedReader, VersionCheck]]:
        if self.member:
            stream = members.open_member(self.member, self.size)
            return nullcontext((stream, self.member.archive.check_unchanged))
        if self.is_remote:
            return remote.opened(self.location, self.size, self.stamp, small_reads)
        return disk.opened(self.location, self.size, self.stamp)

    def _content(self, stream: io.BufferedReader) -> IO[bytes]:
        head = stream.peek()
        screen.check_not_pointer(head)
        is_short = len(head) == self.size
        if codecs := compression.codecs_by_name(self.name):
            room = self.member.room if self.member else math.inf
            stream, is_short = compression.decompressed(stream, codecs, room), False
        if not self.screened:
            return stream
        name = compression.content_name(self.name)
        return screen.screened(stream, name, self.size, self.named, is_short)


def named_file(path: str, size: int = 0) -> File:
    """The file at a local path or a URL, or standard input for "-". Nothing is looked up."""
    if urls.is_url(path):
        return File(urls.shown(path), urls.last_name(path), path, size, root=urls.shown(path))
    location = path if path == disk.STDIN else _absolute(path)
    return File(path, os.path.basename(location), location, size, root=path)


def release(files: Iterable[File]) -> None:
    """Let go of the streams that reading these files' archives left half read in this process."""
    members.release({file.location for file in files if file.member})


def _absolute(path: str) -> str:
    # After a link, ".." is not the folder that the path shows.
    above, climbs, below = path.rpartition("/../")
    if climbs:
        path = os.path.join(os.path.realpath(above + climbs), below)
    return os.path.abspath(path)
