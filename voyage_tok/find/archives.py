"""List a zip or tar file as a tree of folders."""

import io
import posixpath
import stat
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from ..error import InvalidRequestError, VoyageError
from . import packing, screen
from .git import MAX_RULE_BYTES, RULE_FILES
from .members import ZIP_METHODS, Archive, Member, Window, Zipped, open_member, read_at
from .storage import Kind, Node

MAX_DEPTH = 3
MAX_MEMBERS = 250_000
MAX_LEVELS = 100
_MAX_NAME_CHARS = 4_096
_MAX_INDEX_BYTES = 128 << 20
_MAX_LINKS = 40
_TARS = ".tar", ".tgz", ".tbz", ".tbz2", ".txz", ".tzst"
_ENDINGS = ".zip", *_TARS
_TAR_BLOCK = 512


class TooManyMembersError(InvalidRequestError):
    def __init__(self) -> None:
        super().__init__(f"has over {MAX_MEMBERS:,} members, the limit. Unpack it first.")


class _Entry(NamedTuple):
    name: str
    node: Node
    member: Member
    # A link's target, or a tar's file of rules, which it would take another pass to come back to.
    content: bytes | None = None


def is_archive(name: str) -> bool:
    return packing.without_packing(name.lower()).endswith(_ENDINGS)


class Contents:
    """An archive's members. A place is "" for the top, and "/a/b" below it.

    Attributes:
        count: Its files and folders, of which there may be `most`.
        strays: The names that have no place in the tree, each with why, and whether that fails.
    """

    def __init__(self, stored: Archive, name: str, most: int) -> None:
        if stored.depth > MAX_DEPTH:
            raise InvalidRequestError(
                f"is an archive inside {MAX_DEPTH} others, past the limit. Unpack the outer one."
            )
        self.count, self._most = 0, most
        self.strays: list[tuple[str, str, bool]] = []
        self._folders: dict[str, dict[str, Node]] = {"": {}}
        self._entries: dict[str, _Entry] = {}
        head = read_at(stored, 0, 1024)
        screen.check_pointer(head)
        is_zip = packing.without_packing(name.lower()).endswith(".zip")
        # As tar itself does, go by the content: a browser may have unpacked it on the way.
        codecs = () if head[257:262] == b"ustar" else packing.codecs_by_content(head)
        archive = stored._replace(codecs=codecs)
        try:
            for entry in _zip_entries(archive, most) if is_zip else _tar_entries(archive):
                self._add(entry)
        except Exception as error:  # zipfile and tarfile let many kinds through.
            if isinstance(error, VoyageError) or getattr(error, "errno", None):
                raise
            raise packing.damaged("a zip file" if is_zip else "a tar file", error) from error
        self._share_room(stored.room)

    def children(self, place: str) -> dict[str, Node]:
        return self._folders[place]

    def member(self, place: str) -> Member:
        return self._entries[place].member

    def read(self, place: str) -> bytes:
        _, node, member, content = self._entries[place]
        if node.fault:
            raise node.fault
        return (
            open_member(member, node.size).read(MAX_RULE_BYTES + 1) if content is None else content
        )

    def follow(self, place: str) -> tuple[str, Node]:
        ahead, at, links = place.split("/")[::-1], "", 0
        while ahead:
            name = ahead.pop()
            if name == ".." and at:
                at = posixpath.dirname(at).rstrip("/")
            elif name not in ("", "."):
                node = self._folders.get(at, {}).get(name)
                if node and node.kind != "link":
                    at = f"{at}/{name}"
                    continue
                target = _decoded(self.read(f"{at}/{name}")[:_MAX_NAME_CHARS]) if node else "/"
                if target.startswith("/") or (links := links + 1) > _MAX_LINKS:
                    raise InvalidRequestError(
                        "is a link to something that the archive doesn't hold. Exclude it, or "
                        "pack the file in its place."
                    )
                ahead += target.split("/")[::-1]
        return at, Node("folder") if at in self._folders else self._entries[at].node

    def _add(self, entry: _Entry) -> None:
        self._counted()
        levels = _levels(entry.name)
        if entry.node.kind == "folder":
            return
        if not 0 < len(levels) <= MAX_LEVELS or len(entry.name) > _MAX_NAME_CHARS:
            why = (
                f"has no name, or one of over {MAX_LEVELS} levels or {_MAX_NAME_CHARS:,} "
                "characters, the limit. Unpack the archive first."
            )
            self._stray("/".join(levels)[:200], why, True)
            return
        place = ""
        for name in levels[:-1]:
            above, place = place, f"{place}/{name}"
            if place not in self._folders:
                self._counted()
                if self._entries.pop(place, None):
                    self._stray(place[1:], _CLASH, True)
                self._folders[place], self._folders[above][name] = {}, Node("folder")
        folder, place = self._folders[place], f"{place}/{levels[-1]}"
        if place in self._folders:
            self._stray(place[1:], _CLASH, True)
            return
        if earlier := self._entries.get(place):
            if earlier.name == entry.name:
                self._stray(place[1:], "is replaced by a later member of the same name.", False)
            else:
                self._stray(place[1:], _CLASH, True)
        self._entries[place], folder[levels[-1]] = entry, entry.node

    def _counted(self) -> None:
        self.count += 1
        if self.count > self._most:
            raise TooManyMembersError

    def _stray(self, name: str, why: str, failed: bool) -> None:
        self.strays.append((f"{name} ({len(self.strays) + 1})".lstrip(), why, failed))

    def _share_room(self, room: int) -> None:
        """Members that unpack further share the archive's limit, so that nesting gains nothing."""
        sizes = {place: each.node.size for place, each in self._entries.items()}
        if sum(sizes.values()) > room:
            raise packing.too_large()
        packed = [each for each in sizes if is_archive(each) or packing.codecs_of(each.lower())]
        total = sum(sizes[place] for place in packed) or 1
        for place in packed:
            entry = self._entries[place]
            member = entry.member._replace(room=room * sizes[place] // total)
            self._entries[place] = entry._replace(member=member)


_CLASH = "would unpack to the same name as another member. Rename one of them."


class _Index(io.BufferedReader):
    """zipfile and tarfile read an index or a header whole, whatever size it claims."""

    most_members = MAX_MEMBERS

    def read(self, size: int | None = -1) -> bytes:
        if (size or 0) > _MAX_INDEX_BYTES:
            raise InvalidRequestError(
                f"has an index of over {_MAX_INDEX_BYTES >> 20} MB, the limit. Unpack it first."
            )
        data = super().read(size)
        if data.startswith(b"PK\1\2") and data.count(b"PK\1\2") > self.most_members:
            raise TooManyMembersError
        return data


def _zip_entries(archive: Archive, most: int) -> Iterator[_Entry]:
    import zipfile

    size = archive.size
    if archive.codecs or not size:
        size = sum(map(len, _blocks(archive, 0)))
    index = _Index(Window(archive, 0, size))
    index.most_members = most
    with zipfile.ZipFile(index) as listed:
        infos = sorted(listed.infolist(), key=lambda info: info.header_offset)
    end = 0
    for info in infos:
        if info.header_offset < 0:
            raise EOFError("its start is missing")
        if info.header_offset < end:
            raise InvalidRequestError(
                "has members that overlap, as a zip bomb does. Get a sound copy."
            )
        end = info.header_offset + 30 + info.compress_size
        name = info.filename
        # macOS and Linux write UTF-8 without the flag that says so.
        if not info.flag_bits & 0x800:
            with suppress(UnicodeError):
                name = name.encode("cp437").decode()
        name = name.replace("\\", "/")
        is_link = stat.S_ISLNK(info.external_attr >> 16)
        kind: Kind = "folder" if name.endswith("/") else "link" if is_link else "file"
        fault = None
        if info.flag_bits & 1:
            fault = InvalidRequestError("is encrypted. Unpack it with its password first.")
        elif info.compress_type not in ZIP_METHODS:
            method = zipfile.compressor_names.get(info.compress_type, info.compress_type)  # type: ignore[attr-defined]
            fault = InvalidRequestError(f"is packed by method {method}. Unpack it first.")
        elif info.file_size > packing.room_for(info.compress_size):
            fault = packing.too_large()
        zipped = Zipped(info.compress_type, info.compress_size, info.CRC)
        node = Node(kind, 0 if fault else info.file_size, (), fault)
        yield _Entry(name, node, Member(archive, info.header_offset, zipped))


def _tar_entries(archive: Archive) -> Iterator[_Entry]:
    import tarfile

    index = _Index(Window(archive), screen.HEAD_BYTES)
    with tarfile.TarFile(fileobj=index, encoding="utf-8") as listed:
        end = 0
        while info := listed.next():
            listed.members.clear()  # type: ignore[attr-defined]
            if info.size < 0 or listed.offset <= end:
                raise EOFError("a member has a negative size")
            end = listed.offset
            node, content = Node("folder" if info.isdir() else "special"), None
            if info.issym() or info.islnk():
                target = info.linkname
                # A hard link's target is named from the top.
                if info.islnk():
                    target = "../" * (len(_levels(info.name)) - 1) + "/".join(_levels(target))
                node, content = Node("link"), target.encode("utf-8", "surrogateescape")
            elif info.issparse():
                node = Node("file", fault=InvalidRequestError("is sparse. Unpack it first."))
            elif info.isreg():
                node = Node("file", info.size)
                if info.name.rpartition("/")[2] in RULE_FILES:
                    index.seek(info.offset_data)
                    content = index.read(min(info.size, MAX_RULE_BYTES + 1))
            yield _Entry(info.name, node, Member(archive, info.offset_data), content)
    # tarfile takes a damaged header for the end. Reading on also brings a codec to its checksum.
    padding = 0
    for block in _blocks(archive, end):
        if block.strip(b"\0"):
            raise EOFError(f"it can't be read past byte {end:,}")
        padding += len(block)
    if padding < _TAR_BLOCK:
        raise EOFError("its end is missing")


def _blocks(archive: Archive, offset: int) -> Iterator[bytes]:
    window = Window(archive, offset)
    return iter(lambda: window.take(1 << 20), b"")


def _levels(name: str) -> list[str]:
    """As unzip does, this keeps /a and ../a inside the archive."""
    return [level for level in name.split("/") if level not in ("", ".", "..")]


def _decoded(name: bytes) -> str:
    return name.decode("utf-8", "surrogateescape")
