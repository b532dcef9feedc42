"""List the members of a zip or a tar, and refuse an index that is damaged or past our limits."""

import io
import stat
from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

from ..error import InvalidRequestError
from . import compression, screen
from .git import MAX_RULE_BYTES, RULE_FILES
from .members import ZIP_HEADER, ZIP_METHODS, Archive, Member, Window, Zipped, read_at
from .streams import BLOCK_BYTES, HEAD_BYTES
from .tree import Node, NodeKind

if TYPE_CHECKING:
    from tarfile import TarInfo
    from zipfile import ZipInfo

MAX_MEMBERS = 250_000
_MAX_INDEX_BYTES = 128 << 20
_ZIP_INDEX_MARK = b"PK\1\2"
_ZIP_ENCRYPTED, _ZIP_UTF8 = 0x1, 0x800
_TAR_MARK, _TAR_MARK_AT = b"ustar", 257
_TAR_BLOCK = 512
# tar fills its last record with zeros. Records are 10 KB unless they are set larger, for a tape.
_MAX_TAR_PADDING = 2 << 20


class TooManyMembersError(InvalidRequestError):
    """An archive, with those nested in it, is past the limit. The outermost fails whole."""

    def __init__(self) -> None:
        super().__init__(f"has over {MAX_MEMBERS:,} members, the limit. Extract it first.")


class IndexEntry(NamedTuple):
    """A member as its archive lists it. The node has its whole name, with its folders.

    `content` is a tar's link target or file of rules, to spare a second pass for it.
    """

    node: Node
    member: Member
    content: bytes | None = None


def entries(stored: Archive, name: str, most: int) -> Iterator[IndexEntry]:
    """List the archive of this name, in the order in which its members are stored."""
    head = read_at(stored, 0, 1024)
    screen.check_not_pointer(head)
    is_zip = compression.content_name(name).endswith(".zip")
    # As tar itself does, go by the content: a browser may have decompressed it on the way.
    is_bare_tar = head.startswith(_TAR_MARK, _TAR_MARK_AT)
    archive = stored._replace(codecs=() if is_bare_tar else compression.codecs_by_content(head))
    with compression.errors_as_damage("a zip file" if is_zip else "a tar file"):
        # This is what an unfinished download leaves, though it would pass for an empty tar.
        if head and not head.strip(b"\0"):
            raise EOFError("it starts with nothing but zeros")
        yield from _zip_entries(archive, most) if is_zip else _tar_entries(archive)


def levels_of(name: str) -> list[str]:
    """The folders and the last name of a member. As in unzip, /a and ../a stay in the archive."""
    return [level for level in name.split("/") if level not in ("", ".", "..")]


class _IndexReader(io.BufferedReader):
    """Holds zipfile and tarfile to our limits: they read an index whole, whatever it claims."""

    most_members = MAX_MEMBERS

    def read(self, size: int | None = -1) -> bytes:
        if (size or 0) > _MAX_INDEX_BYTES:
            raise InvalidRequestError(
                f"has an index of over {_MAX_INDEX_BYTES >> 20} MB, the limit. Extract it first."
            )
        data = super().read(size)
        if data.startswith(_ZIP_INDEX_MARK) and data.count(_ZIP_INDEX_MARK) > self.most_members:
            raise TooManyMembersError
        return data


def _zip_entries(archive: Archive, most: int) -> Iterator[IndexEntry]:
    """Read the index at a zip's end. It may list `most` members."""
    import zipfile

    size = archive.size
    if archive.codecs or not size:
        size = sum(map(len, _blocks(archive, 0)))
    reader = _IndexReader(Window(archive, 0, size))
    reader.most_members = most
    with zipfile.ZipFile(reader) as index:
        infos = sorted(index.infolist(), key=lambda info: info.header_offset)
    end = 0
    for info in infos:
        if info.header_offset < 0:
            raise EOFError("its start is missing")
        if info.header_offset < end:
            raise InvalidRequestError(
                "has members that overlap, as a zip bomb does. Get a sound copy."
            )
        end = info.header_offset + ZIP_HEADER.size + info.compress_size
        zipped = Zipped(info.compress_type, info.compress_size, info.CRC)
        yield IndexEntry(_zip_node(info), Member(archive, info.header_offset, zipped))


def _zip_node(info: "ZipInfo") -> Node:
    name = info.filename
    # macOS and Linux write UTF-8 without the flag that says so.
    if not info.flag_bits & _ZIP_UTF8:
        with suppress(UnicodeError):
            name = name.encode("cp437").decode()
    name = name.replace("\\", "/")
    kind: NodeKind = "file"
    if name.endswith("/"):
        kind = "folder"
    elif stat.S_ISLNK(info.external_attr >> 16):
        kind = "link"
    if fault := _zip_fault(info):
        return Node(name, kind, info.compress_size, fault=fault)
    return Node(name, kind, info.file_size)


def _zip_fault(info: "ZipInfo") -> Exception | None:
    """Why a member can't be read, as far as the index shows."""
    if info.flag_bits & _ZIP_ENCRYPTED:
        return InvalidRequestError("is encrypted. Extract it with its password first.")
    if info.compress_type not in ZIP_METHODS:
        from zipfile import compressor_names  # type: ignore[attr-defined]

        method = compressor_names.get(info.compress_type, info.compress_type)
        return InvalidRequestError(f"is compressed by method {method}. Extract it first.")
    if info.file_size > compression.room_for(info.compress_size):
        return compression.TOO_LARGE.error()
    return None


def _tar_entries(archive: Archive) -> Iterator[IndexEntry]:
    """Pass over a whole tar, which has a header before each member and no index."""
    import tarfile

    reader = _IndexReader(Window(archive), HEAD_BYTES)
    end = 0
    with tarfile.TarFile(fileobj=reader, encoding="utf-8") as tar:
        while info := tar.next():
            # tarfile would keep every header.
            tar.members.clear()  # type: ignore[attr-defined]
            if info.size < 0 or tar.offset <= end:
                raise EOFError("a member has a negative size")
            end = tar.offset
            yield _tar_entry(info, Member(archive, info.offset_data), reader)
    _check_tar_end(archive, end)


def _tar_entry(info: "TarInfo", member: Member, reader: _IndexReader) -> IndexEntry:
    name = info.name
    if info.issym() or info.islnk():
        target = info.linkname
        # A hard link's target is named from the top.
        if info.islnk():
            target = "../" * (len(levels_of(name)) - 1) + "/".join(levels_of(target))
        return IndexEntry(Node(name, "link"), member, target.encode("utf-8", "surrogateescape"))
    if info.issparse():
        fault = InvalidRequestError("is sparse. Extract it first.")
        return IndexEntry(Node(name, "file", fault=fault), member)
    if not info.isreg():
        return IndexEntry(Node(name, "folder" if info.isdir() else "special"), member)
    content = None
    if name.rpartition("/")[2] in RULE_FILES:
        reader.seek(member.offset)
        content = reader.read(min(info.size, MAX_RULE_BYTES + 1))
    return IndexEntry(Node(name, "file", info.size), member, content)


def _check_tar_end(archive: Archive, end: int) -> None:
    """Raise unless only padding follows, since tarfile takes a damaged header for the end.

    Reading on also brings a codec to its checksum.
    """
    padding = 0
    for block in _blocks(archive, end):
        padding += len(block)
        if block.strip(b"\0") or padding > _MAX_TAR_PADDING:
            raise EOFError(f"it can't be read past byte {end:,}")
    if padding < _TAR_BLOCK:
        raise EOFError("its end is missing")


def _blocks(archive: Archive, offset: int) -> Iterator[bytes]:
    window = Window(archive, offset)
    return iter(lambda: window.take(BLOCK_BYTES), b"")
