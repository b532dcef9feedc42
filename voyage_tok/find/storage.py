"""Local paths, standard input and fsspec URLs, opened and listed alike."""

import io
import os
import re
import stat
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Literal, NamedTuple

from ..display import without_secrets
from ..error import InvalidRequestError
from .screen import HEAD_BYTES
from .streams import Layer

STDIN = "-"
_SMALL_BLOCK_BYTES = 128 << 10
_URL = re.compile(r"[a-z][a-z0-9+]+(://|::)")
# In a chain such as simplecache::zip://docs::s3://bucket/a.zip, the path follows any caches.
_CHAIN = r"((?:(?:simplecache|filecache|blockcache|cached)(?:://)?::)*)(.*?)(::\w.*|::/.*|)"
_VERSION_KEYS = "ETag etag generation blob_id sha mtime LastModified last_modified created".split()
# On Windows, st_ctime means different things to stat and fstat.
_HOST = os.uname().nodename if hasattr(os, "uname") else ""

Kind = Literal["file", "folder", "link", "special"]
# Tells the versions of a file apart. Empty if nothing is known.
Stamp = tuple[Any, ...]
Check = Callable[[], None]


class Node(NamedTuple):
    kind: Kind
    size: int = 0
    stamp: Stamp = ()
    # Why it can't be read.
    fault: Exception | None = None


def is_url(path: str) -> bool:
    return "://" in path and _URL.match(path) is not None


def plain(path: str) -> str:
    """A file:// URL as a local path, which can tell links and pipes from files."""
    return _resolve(path)[1] if path.startswith(("file://", "local://")) else path


def shown(path: str) -> str:
    """With no secret. Outside HTTP, a question mark that starts no query is part of a name."""
    if not is_url(path) or re.search("https?://", path):
        return without_secrets(path)
    return without_secrets(re.sub(r"\?(?![^/]*=)", "\0", path)).replace("\0", "?")


def innermost(url: str) -> str:
    """The link of a chain that has the path."""
    return _links(url)[1]


def last_name(url: str) -> str:
    return innermost(shown(url)).rstrip("/").rpartition("/")[2]


def join(url: str, name: str) -> str:
    caches, path, outer = _links(url)
    return f"{caches}{path}{'' if path.endswith('/') else '/'}{name}{outer}"


def describe(path: str) -> Node:
    """What it is, or what it leads to."""
    if path == STDIN:
        return Node("file")
    if is_url(path):
        filesystem, inner = _resolve(path)
        filesystem.invalidate_cache()
        return _remote_node(filesystem.info(inner) | {"islink": False})
    return _local_node(os.stat(path))


def local_children(folder: str) -> dict[str, Node]:
    nodes = {}
    with os.scandir(folder) as entries:
        for entry in entries:
            try:
                # Windows lists sizes and times that may be stale.
                status = entry.stat(follow_symlinks=False) if _HOST else os.lstat(entry.path)
                nodes[entry.name] = _local_node(status)
            except OSError as error:
                nodes[entry.name] = Node("file", fault=error)
    return nodes


def remote_children(url: str) -> dict[str, Node]:
    filesystem, inner = _resolve(url)
    listed = {info["name"].rstrip("/"): info for info in filesystem.ls(inner, detail=True)}
    listed.pop(inner.rstrip("/"), None)
    return {name.rpartition("/")[2]: _remote_node(info) for name, info in listed.items()}


@contextmanager
def opened(
    path: str, size: int, stamp: Stamp, small_reads: bool = False
) -> Iterator[tuple[Any, Check]]:
    """A buffered stream, and a check that raises unless all read so far is of this version."""
    if path == STDIN:
        if sys.stdin is None:
            raise InvalidRequestError("is closed. Name a file, or pipe the text in.")
        yield sys.stdin.buffer, lambda: None
    elif is_url(path):
        # An archive's file system closes when it is dropped, so it is held while the file is open.
        filesystem, inner = _resolve(path)
        with filesystem.open(
            inner, "rb", **({"block_size": _SMALL_BLOCK_BYTES} if small_reads else {})
        ) as file:
            yield Layer(file).buffered(), lambda: _check_remote(filesystem, inner, size, stamp)
    else:
        with io.BufferedReader(io.FileIO(path), HEAD_BYTES) as local:
            descriptor = local.fileno()
            yield local, lambda: check_local(descriptor, size, stamp)


def read_local(path: str, size: int, stamp: Stamp) -> bytes:
    descriptor = os.open(path, os.O_RDONLY | getattr(os, "O_BINARY", 0))
    try:
        data = os.read(descriptor, size + 1)
        check_local(descriptor, size, stamp)
    finally:
        os.close(descriptor)
    if len(data) != size:
        raise _changed()
    return data


def check_local(file: str | int, size: int, stamp: Stamp) -> None:
    if stamp:
        now = os.stat(file)
        modified, changed, host = stamp
        # Another machine may have its own copy, which was made at another time.
        was_touched = host and host == _HOST and changed != now.st_ctime_ns
        if now.st_size != size or now.st_mtime_ns != modified or was_touched:
            raise _changed()


def _check_remote(filesystem: Any, inner: str, size: int, stamp: Stamp) -> None:
    if stamp:
        filesystem.invalidate_cache(inner)
        info = filesystem.info(inner)
        key, version = stamp
        was_resized = size and info.get("size") not in (None, size)
        if was_resized or (key in info and _version(info[key]) != version):
            raise _changed()


def _version(value: Any) -> str:
    """A listing and a look-up may spell one value differently."""
    return str(value.timestamp() if hasattr(value, "timestamp") else value).strip('"')


def _changed() -> InvalidRequestError:
    return InvalidRequestError("changed during the scan. Scan again once nothing writes to it.")


def _local_node(status: os.stat_result) -> Node:
    mode = status.st_mode
    if stat.S_ISREG(mode):
        return Node("file", status.st_size, (status.st_mtime_ns, status.st_ctime_ns, _HOST))
    is_junction = getattr(status, "st_reparse_tag", 0) == 0xA0000003
    if stat.S_ISLNK(mode) or is_junction:
        return Node("link")
    return Node("folder" if stat.S_ISDIR(mode) else "special")


def _remote_node(info: dict[str, Any]) -> Node:
    kinds: dict[str, Kind] = {"file": "file", "directory": "folder", "link": "link"}
    kind = "link" if info.get("islink") else kinds.get(info["type"], "special")
    key = next((key for key in _VERSION_KEYS if info.get(key)), "")
    size = info.get("size") or 0
    return Node(kind, size, (key, _version(info.get(key))) if key or size else ())


def _links(url: str) -> tuple[str, str, str]:
    """What comes before the link of a chain that has the path, that link, and the rest."""
    caches, path, outer = re.findall(rf"(?s)\A{_CHAIN}\Z", url)[0]
    return caches, path if "://" in path else f"{path}://", outer


def _resolve(url: str) -> tuple[Any, str]:
    import fsspec

    filesystem, inner = fsspec.core.url_to_fs(url)
    return filesystem, inner
