"""What the walk needs of the disk, of a remote file system and of an archive alike."""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple, Protocol

from .omission import Omission

CHANGED = Omission(
    "changed during the scan.", failed=True, fix="Scan again once nothing writes to it."
)

NodeKind = Literal["file", "folder", "link", "special"]
# Tells the versions of a file apart, in a form that its tree chooses. Empty if nothing is known.
Stamp = tuple[Any, ...]
# Raises unless all that has been read of a file is of the version that was found.
VersionCheck = Callable[[], None]


class Node(NamedTuple):
    """One item of a folder's listing. `fault` is why it can't be read, if that is known already."""

    name: str
    kind: NodeKind
    size: int = 0
    stamp: Stamp = ()
    fault: Exception | None = None


class Tree(Protocol):
    """Folders and files.

    A *place* is where something really is in the tree: the same by any route through links.
    A *path* is the route by which the walk came to it, as reports show it.
    """

    def children(self, place: str, deep: bool = False) -> list[Node]:
        """List a folder. `deep` says that the folders below it will be listed too."""

    def place_below(self, place: str, name: str) -> str:
        """The place of something in a folder."""

    def path_below(self, path: str, name: str) -> str:
        """The path of something in a folder."""

    def follow(self, place: str) -> tuple[str, Node]:
        """Where a link ends, and what is there."""

    def read(self, place: str, node: Node, most: int) -> bytes:
        """The first bytes of a small file that the walk itself needs, such as a .gitignore."""
