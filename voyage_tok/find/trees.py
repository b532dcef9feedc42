"""The disk, a remote file system and an archive, as the walk sees them all."""

import os
from typing import Protocol

from ..error import InvalidRequestError
from . import storage
from .archives import Contents
from .file import File
from .git import MAX_RULE_BYTES
from .storage import Node

_SEPARATORS = "/" + os.sep


class Tree(Protocol):
    """A place is where something really is in the tree: the same by any route through links."""

    def children(self, place: str) -> dict[str, Node]: ...

    def below(self, place: str, name: str) -> str: ...

    def shown_below(self, path: str, name: str) -> str: ...

    def follow(self, place: str) -> tuple[str, Node]:
        """Where a link ends."""

    def read(self, place: str) -> bytes:
        """A file of git's rules."""

    def file(self, path: str, name: str, place: str, node: Node, screened: bool) -> File: ...


class _Stored:
    def read(self, place: str) -> bytes:
        with storage.opened(place, 0, ()) as (file, _):
            return bytes(file.read(MAX_RULE_BYTES + 1))

    def file(self, path: str, name: str, place: str, node: Node, screened: bool) -> File:
        return File(path, name, place, node.size, False, None, node.stamp, screened)


class Disk(_Stored):
    def children(self, place: str) -> dict[str, Node]:
        return storage.local_children(place)

    def below(self, place: str, name: str) -> str:
        return place + name if place[-1] in _SEPARATORS else f"{place}{os.sep}{name}"

    def shown_below(self, path: str, name: str) -> str:
        return name if path == "." and name != storage.STDIN else self.below(path, name)

    def follow(self, place: str) -> tuple[str, Node]:
        return os.path.realpath(place), storage.describe(place)


class Remote(_Stored):
    def children(self, place: str) -> dict[str, Node]:
        return storage.remote_children(place)

    def below(self, place: str, name: str) -> str:
        return storage.join(place, name)

    shown_below = below

    def follow(self, place: str) -> tuple[str, Node]:
        raise InvalidRequestError("is a link on another machine. Name what it leads to instead.")


class Packed(Contents):
    def below(self, place: str, name: str) -> str:
        return f"{place}/{name}"

    def shown_below(self, path: str, name: str) -> str:
        return storage.join(path, name) if storage.is_url(path) else f"{path}/{name}"

    def file(self, path: str, name: str, place: str, node: Node, screened: bool) -> File:
        member = self.member(place)
        return File(
            path, name, member.archive.location, node.size, False, None, (), screened, member
        )
