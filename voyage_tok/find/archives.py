"""A zip or tar file as a tree of folders."""

import posixpath

from ..error import InvalidRequestError
from . import compression, indexes, urls
from .indexes import IndexEntry
from .members import Archive, Member, open_member
from .omission import Omission
from .tree import Node

MAX_DEPTH = 3
MAX_LEVELS = 100
_MAX_NAME_CHARS = 4_096
_MAX_LINKS = 40
_ENDINGS = ".zip", ".tar", ".tgz", ".tbz", ".tbz2", ".txz", ".tzst"

_BAD_NAME = Omission(
    f"has no name, or one past the limit of {MAX_LEVELS} levels or {_MAX_NAME_CHARS:,} characters.",
    failed=True,
    fix="Extract the archive first.",
)
_CLASH = Omission(
    "would extract to the same name as another member.", failed=True, fix="Rename one of them."
)
_REPLACED = Omission("is replaced by a later member of the same name.")
_DANGLING = Omission(
    "is a link to something that the archive doesn't hold.",
    failed=True,
    fix="Exclude it, or archive the file in its place.",
)


def is_archive(name: str) -> bool:
    return compression.content_name(name).endswith(_ENDINGS)


class ArchiveTree:
    """An archive's members as a `Tree`. A place is "" for the top, and "/a/b" below it.

    Attributes:
        count: Its files and folders, of which there may be `most`.
        strays: The members that have no place in the tree, each with the reason.
    """

    def __init__(self, archive: Archive, name: str, most: int) -> None:
        if archive.depth > MAX_DEPTH:
            raise InvalidRequestError(
                f"is an archive inside {MAX_DEPTH} others, past the limit. Extract the outer one."
            )
        self.count, self._most = 0, most
        self.strays: list[tuple[str, Omission]] = []
        self._folders: dict[str, dict[str, Node]] = {"": {}}
        self._entries: dict[str, IndexEntry] = {}
        for entry in indexes.entries(archive, name, most):
            self._count_one()
            if entry.node.kind != "folder":
                self._add(entry)
        self._share_room(archive.room)

    def member(self, place: str) -> Member:
        return self._entries[place].member

    def children(self, place: str, deep: bool = False) -> list[Node]:
        return list(self._folders[place].values())

    def place_below(self, place: str, name: str) -> str:
        return f"{place}/{name}"

    def path_below(self, path: str, name: str) -> str:
        return urls.join(path, name) if urls.is_url(path) else f"{path}/{name}"

    def read(self, place: str, node: Node, most: int) -> bytes:
        if node.fault:
            raise node.fault
        _, member, content = self._entries[place]
        if content is None:
            return open_member(member, node.size).read(most)
        return content[:most]

    def follow(self, place: str) -> tuple[str, Node]:
        """Resolve a place a level at a time, as the system would, but never leave the archive."""
        ahead = place.split("/")[::-1]
        reached, links = "", 0
        while ahead:
            name = ahead.pop()
            if name in ("", "."):
                continue
            if name == ".." and reached:
                reached = posixpath.dirname(reached).rstrip("/")
                continue
            node = self._folders.get(reached, {}).get(name)
            if node is None:
                raise _DANGLING.error()
            if node.kind != "link":
                reached = f"{reached}/{name}"
                continue
            target = self.read(f"{reached}/{name}", node, _MAX_NAME_CHARS)
            links += 1
            if target.startswith(b"/") or links > _MAX_LINKS:
                raise _DANGLING.error()
            ahead += reversed(target.decode("utf-8", "surrogateescape").split("/"))
        if reached in self._folders:
            return reached, Node(posixpath.basename(reached), "folder")
        return reached, self._entries[reached].node

    def _add(self, entry: IndexEntry) -> None:
        """Put a member in its folder. As when it is extracted, a later one replaces an earlier."""
        node = entry.node
        levels = indexes.levels_of(node.name)
        if not 0 < len(levels) <= MAX_LEVELS or len(node.name) > _MAX_NAME_CHARS:
            self.strays.append(("/".join(levels)[:200], _BAD_NAME))
            return
        folder, name = self._make_folders(levels[:-1]), levels[-1]
        place = f"{folder}/{name}"
        if place in self._folders:
            self.strays.append((place[1:], _CLASH))
            return
        if earlier := self._entries.get(place):
            self.strays.append((place[1:], _REPLACED if earlier.node.name == node.name else _CLASH))
        self._entries[place] = entry
        self._folders[folder][name] = Node(name, node.kind, node.size, fault=node.fault)

    def _make_folders(self, names: list[str]) -> str:
        """Make any of these nested folders that is missing, and give the place of the last."""
        place = ""
        for name in names:
            above, place = place, f"{place}/{name}"
            if place not in self._folders:
                self._count_one()
                if self._entries.pop(place, None):
                    self.strays.append((place[1:], _CLASH))
                self._folders[place] = {}
                self._folders[above][name] = Node(name, "folder")
        return place

    def _count_one(self) -> None:
        self.count += 1
        if self.count > self._most:
            raise indexes.TooManyMembersError

    def _share_room(self, room: int) -> None:
        """Share the limit among the members that grow further, so that nesting gains nothing."""
        sizes = {place: entry.node.size for place, entry in self._entries.items()}
        if sum(sizes.values()) > room:
            raise compression.TOO_LARGE.error()
        growing = [each for each in sizes if is_archive(each) or compression.codecs_by_name(each)]
        total = sum(sizes[place] for place in growing) or 1
        for place in growing:
            entry = self._entries[place]
            member = entry.member._replace(room=room * sizes[place] // total)
            self._entries[place] = entry._replace(member=member)
