"""List and open files through fsspec, in as few requests as a bucket allows."""

import io
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

from ..error import InvalidRequestError
from . import urls
from .streams import HEAD_BYTES, PassThroughStream, PositionedStream
from .tree import CHANGED, Node, NodeKind, Stamp, VersionCheck

if TYPE_CHECKING:
    from .hubfiles import HubCommits

# An object up to this size is fetched whole, in one request.
_WHOLE_BYTES = 8 << 20
_SMALL_BLOCK_BYTES = 128 << 10
# What listings call a file's version, best first.
_CONTENT_VERSIONS = "ETag", "etag", "generation", "blob_id", "xet_hash", "sha"
_TIMES = "mtime", "LastModified", "last_modified", "created"
_KINDS: dict[str, NodeKind] = {"file": "file", "directory": "folder", "link": "link"}

# What fsspec says of one file or folder.
Info = dict[str, Any]


class RemoteStamp(NamedTuple):
    """The `Stamp` of a remote file.

    Attributes:
        key: What the listing calls the `version`, such as "ETag".
        hub_url: On the Hub, where it is served from the commit that was listed.
    """

    key: str
    version: str
    hub_url: str = ""


class RemoteTree:
    """The file systems of fsspec as a `Tree`, for one walk. A place is a URL."""

    def __init__(self) -> None:
        # The folders of buckets that came with the listing of a folder above them.
        self._listed: dict[str, list[Node]] = {}
        self._commits: HubCommits | None = None

    def describe(self, url: str) -> Node:
        """What a URL is or, for a link, what it leads to."""
        filesystem, path = self._reach(url)
        # An earlier scan may have left stale listings, though not of a commit on the Hub.
        if not _is_on_hub(url):
            filesystem.invalidate_cache()
        info = filesystem.info(path) | {"islink": False}
        return _node(urls.last_name(url), info, filesystem, url)

    def has_objects_below(self, url: str) -> bool:
        """Whether the key of an object is also a folder, as it can be in a bucket."""
        if not _lists_flat(url) or _is_on_hub(url):
            return False
        # One may be allowed to read an object, and not to list any.
        with suppress(PermissionError):
            return bool(self.children(url, deep=True))
        return False

    def children(self, place: str, deep: bool = False) -> list[Node]:
        if place in self._listed:
            return self._listed[place]
        filesystem, path = self._reach(place)
        if not _lists_flat(place):
            return _one_level(filesystem, path, place)[0]
        nodes: list[Node] = []
        is_complete = False
        # Azure's `ls` drops keys with "//", and all those under a placeholder, without a sign.
        if not deep and not _is_on_azure(place):
            nodes, is_complete = _one_level(filesystem, path, place)
        if not is_complete:
            self._listed |= _all_levels(filesystem, path, place)
            nodes = self._listed[place]
        # From its own record, s3fs would take an object for the folder of the same name, and the
        # Hub's file system would copy that record for each thread.
        filesystem.dircache.clear()
        return nodes

    def place_below(self, place: str, name: str) -> str:
        return urls.join(place, name)

    def path_below(self, path: str, name: str) -> str:
        return urls.join(path, name)

    def follow(self, place: str) -> tuple[str, Node]:
        raise InvalidRequestError("is a link on another machine. Name what it leads to instead.")

    def read(self, place: str, node: Node, most: int) -> bytes:
        with opened(place, node.size, node.stamp) as (file, _):
            return file.read(most)

    def _reach(self, url: str) -> tuple[Any, str]:
        """The file system of a URL, and the path in it that this walk reads."""
        filesystem, path = resolve(url)
        if not _is_on_hub(url):
            return filesystem, path
        if self._commits is None:
            from .hubfiles import HubCommits

            self._commits = HubCommits()
            filesystem.invalidate_cache()
        return filesystem, self._commits.pinned(filesystem, path)


def resolve(url: str) -> tuple[Any, str]:
    """The file system of a URL, and the path in it."""
    import fsspec

    chain = urls.chain_of(url)
    # fsspec would take any "::" in a name for a link of the chain.
    filesystem, path = fsspec.core.url_to_fs(chain.with_inner(chain.inner.replace("::", "\0")))
    return filesystem, path.replace("\0", "::")


def as_local(path: str) -> str:
    """Turn a file:// URL into a local path, which can tell links and pipes from files."""
    return resolve(path)[1] if path.startswith(("file://", "local://")) else path


def content_version(url: str, size: int, stamp: Stamp) -> str | None:
    """What a bucket's listing says of an object that changes whenever its content does."""
    if not (stamp and urls.is_in_bucket(url)):
        return None
    key, version, _ = stamp
    return f"{key} {version} {size}" if key in _CONTENT_VERSIONS else None


@contextmanager
def opened(
    url: str, size: int, stamp: Stamp, small_reads: bool = False
) -> Iterator[tuple[io.BufferedReader, VersionCheck]]:
    """Open a remote file. With `small_reads`, little is fetched ahead of what is read."""
    # An archive's file system closes when it is dropped, so it is held while the file is open.
    filesystem, path = resolve(url)
    options = {"block_size": _SMALL_BLOCK_BYTES} if small_reads else {}
    if hub_url := stamp and RemoteStamp(*stamp).hub_url:
        from .hubfiles import HubFile

        with HubFile(filesystem, hub_url, size=size, **options) as file:
            yield PassThroughStream(file).buffered(), _cannot_change
    elif stamp and urls.is_in_bucket(url) and size <= options.get("block_size", _WHOLE_BYTES):
        data = _fetch_whole(filesystem, path, size, stamp)
        yield io.BufferedReader(io.BytesIO(data), HEAD_BYTES), _cannot_change
    else:
        check = partial(_check_unchanged, filesystem, path, size, stamp)
        with filesystem.open(path, "rb", **options) as file:
            yield _own_stream(file).buffered(), check


def _own_stream(file: Any) -> PassThroughStream:
    """Give a reader its own position, since memory:// hands one file to all the threads."""
    if not isinstance(file, io.BytesIO):
        return PassThroughStream(file)
    # After `getvalue`, fsspec's next look at the size would copy the whole file.
    return PositionedStream(
        lambda offset, size: file.getbuffer()[offset : offset + size].tobytes(),
        file.getbuffer().nbytes,
    )


def _one_level(filesystem: Any, path: str, url: str) -> tuple[list[Node], bool]:
    """List one folder, and say whether that left nothing out."""
    nodes, is_complete = [], True
    for info in filesystem.ls(path, detail=True):
        key = info["name"].rstrip("/")
        if key != path.rstrip("/"):
            nodes.append(_node(key.rpartition("/")[2], info, filesystem, url))
        elif info["type"] != "file" or info["size"]:
            # This is how `ls` gives the keys that go on with "//", and it can't enter them.
            is_complete = False
    return nodes, is_complete


def _all_levels(filesystem: Any, path: str, url: str) -> dict[str, list[Node]]:
    """List all the keys under a prefix, a thousand to a request, and sort them into folders."""
    prefix = f"{path.rstrip('/')}/"
    listed: dict[str, list[Node]] = {url: []}
    if _is_on_azure(url):
        # Its `find` stops at a path that is an object, so it starts from the container.
        container, _, start = path.partition("/")
        keys = filesystem.find(container, prefix=start, detail=True)
    else:
        keys = filesystem.find(path, detail=True)
    for key, info in keys.items():
        if not key.startswith(prefix):
            continue
        *folders, name = key.removeprefix(prefix).split("/")
        place = url
        for folder in folders:
            above, place = place, urls.join(place, folder)
            if place not in listed:
                listed[place] = []
                listed[above].append(Node(folder, "folder"))
        # An empty object whose key ends in "/" only stands for its folder.
        if name:
            listed[place].append(_node(name, info, filesystem, url))
        elif info["size"]:
            fault = InvalidRequestError("has content, but a key that ends in /. Rename it.")
            listed[place].append(Node(name, "file", info["size"], fault=fault))
    return listed


def _cannot_change() -> None:
    """The `VersionCheck` of a file in a commit, or of bytes that are fetched and checked."""


def _fetch_whole(filesystem: Any, path: str, size: int, stamp: Stamp) -> bytes:
    """Fetch a small object, and make sure that it is the version that was listed."""
    import hashlib

    try:
        # The byte past its end shows whether it has grown.
        data: bytes = filesystem.cat_file(path, start=0, end=size + 1) if size else b""
    except OSError:
        # One that was emptied has no such range.
        _check_unchanged(filesystem, path, size, stamp)
        raise
    if len(data) != size:
        raise CHANGED.error()
    # Most of S3's ETags are the content's MD5, which spares a second request.
    if hashlib.md5(data, usedforsecurity=False).hexdigest() != RemoteStamp(*stamp).version:
        _check_unchanged(filesystem, path, size, stamp)
    return data


def _check_unchanged(filesystem: Any, path: str, size: int, stamp: Stamp) -> None:
    """Ask the server whether a file is still the version that was found, and raise if not."""
    if not stamp:
        return
    key, version, _ = stamp
    filesystem.invalidate_cache(path)
    info = filesystem.info(path)
    was_resized = size and info.get("size") not in (None, size)
    if was_resized or (key in info and _version(info[key]) != version):
        raise CHANGED.error()


def _lists_flat(url: str) -> bool:
    """Whether it is in a bucket, where `find` gives every key under a prefix."""
    return urls.is_in_bucket(urls.without_caches(url))


def _is_on_azure(url: str) -> bool:
    return urls.without_caches(url).startswith(urls.AZURE)


def _is_on_hub(url: str) -> bool:
    """Whether it is in a repository on the Hub, whose buckets are like any others."""
    return url.startswith("hf://") and not url.startswith("hf://buckets/")


def _node(name: str, info: Info, filesystem: Any, url: str) -> Node:
    """Make a node of what a file system said when it was asked about `url`."""
    kind = "link" if info.get("islink") else _KINDS.get(info["type"], "special")
    key = next((key for key in _CONTENT_VERSIONS + _TIMES if info.get(key)), "")
    size = info.get("size") or 0
    stamp = RemoteStamp(key, _version(info.get(key)))
    if kind == "file" and _is_on_hub(url):
        from .hubfiles import download_url

        stamp = stamp._replace(hub_url=download_url(filesystem, info["name"]))
    return Node(name, kind, size, stamp if key or size else ())


def _version(value: Any) -> str:
    """Spell a version one way, since a listing and a look-up may spell it differently."""
    return str(value.timestamp() if hasattr(value, "timestamp") else value).strip('"')
