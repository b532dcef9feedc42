"""List and open local files, and notice when one changes under us."""

import io
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager

from .streams import HEAD_BYTES
from .tree import CHANGED, Node, Stamp, VersionCheck

STDIN = "-"
_SEPARATORS = "/" + os.sep
_IS_WINDOWS = os.name == "nt"
_JUNCTION_TAG = 0xA0000003
# Whose st_ctime a stamp has. Nobody's on Windows, where stat and fstat mean different things by it.
_HOST = os.uname().nodename if hasattr(os, "uname") else ""


class DiskTree:
    """The local file system as a `Tree`. A place is an absolute path with no link in it."""

    def describe(self, path: str) -> Node:
        """What a path is or, for a link, what it leads to."""
        return _node(os.path.basename(path), os.stat(path))

    def children(self, place: str, deep: bool = False) -> list[Node]:
        nodes = []
        with os.scandir(place) as entries:
            for entry in entries:
                try:
                    # Windows lists sizes and times that may be stale.
                    status = os.lstat(entry) if _IS_WINDOWS else entry.stat(follow_symlinks=False)
                    nodes.append(_node(entry.name, status))
                except OSError as error:
                    nodes.append(Node(entry.name, "file", fault=error))
        return nodes

    def place_below(self, place: str, name: str) -> str:
        # os.path.join would take a large share of the time that a file costs.
        return place + name if place[-1] in _SEPARATORS else f"{place}{os.sep}{name}"

    def path_below(self, path: str, name: str) -> str:
        if path == "." and name != STDIN:
            return name
        return self.place_below(path, name)

    def follow(self, place: str) -> tuple[str, Node]:
        return os.path.realpath(place), self.describe(place)

    def read(self, place: str, node: Node, most: int) -> bytes:
        with open(place, "rb") as file:
            return file.read(most)


@contextmanager
def opened(path: str, size: int, stamp: Stamp) -> Iterator[tuple[io.BufferedReader, VersionCheck]]:
    """Open a local file, with a check that it is still the version that was found."""
    file: io.BufferedReader = io.BufferedReader(io.FileIO(path), HEAD_BYTES)
    with file:
        descriptor = file.fileno()
        yield file, lambda: check_unchanged(descriptor, size, stamp)


def read_whole(path: str, size: int, stamp: Stamp) -> bytes:
    """Read a small file with the fewest system calls."""
    descriptor = os.open(path, os.O_RDONLY | getattr(os, "O_BINARY", 0))
    try:
        data = os.read(descriptor, size + 1)
        check_unchanged(descriptor, size, stamp)
    finally:
        os.close(descriptor)
    if len(data) != size:
        raise CHANGED.error()
    return data


def check_unchanged(file: str | int, size: int, stamp: Stamp) -> None:
    """Raise unless the file at a path or descriptor is as it was when it was found."""
    if not stamp:
        return
    now = os.stat(file)
    modified, changed, host = stamp
    # A worker on another machine may have its own copy, which was made at another time.
    was_touched = host and host == _HOST and changed != now.st_ctime_ns
    if now.st_size != size or now.st_mtime_ns != modified or was_touched:
        raise CHANGED.error()


def _node(name: str, status: os.stat_result) -> Node:
    mode = status.st_mode
    if stat.S_ISREG(mode):
        return Node(name, "file", status.st_size, (status.st_mtime_ns, status.st_ctime_ns, _HOST))
    if stat.S_ISLNK(mode) or getattr(status, "st_reparse_tag", 0) == _JUNCTION_TAG:
        return Node(name, "link")
    return Node(name, "folder" if stat.S_ISDIR(mode) else "special")
