"""Record what became of each place in a tree, so that none is read twice."""

import os

from .omission import Omission
from .wildcards import Wildcard

# The report has this very path already, or will have, so it gets no second entry.
REPORTED = Omission("is reported elsewhere.")


class Visits:
    """The places of one tree that the walk has come to.

    Attributes:
        named: The places of the paths that were given. True for one that someone surely typed.
        left_out: Why each of these is not read.
        avoided: The same for those that the run itself writes, which nothing brings back.
    """

    def __init__(self) -> None:
        self.named: dict[str, bool] = {}
        self.left_out: dict[str, Omission] = {}
        self.avoided: dict[str, Omission] = {}
        # The path by which each is read. In a bucket, one place may be both a file and a folder.
        self._files: dict[str, str] = {}
        # A folder may be searched by several wildcards, which want different files of it.
        self._folders: dict[tuple[str, Wildcard | None], str] = {}

    def claim_file(self, place: str, path: str) -> Omission | None:
        """Record that a file is read by this path, or else say why it is not."""
        if place in self.avoided:
            return self.avoided[place]
        if first := self._files.get(place):
            return _repeat(first, path)
        self._files[place] = path
        return None

    def claim_folder(self, place: str, path: str, wildcard: Wildcard | None) -> Omission | None:
        """The same for a folder, or for what a wildcard matches in it."""
        if place in self.avoided:
            return self.avoided[place]
        if first := self._folders.get((place, wildcard)):
            return _repeat(first, path)
        self._folders[place, wildcard] = path
        return None

    def withdraw_folder(self, place: str, wildcard: Wildcard | None) -> None:
        """Take back the claim on a folder whose listing shows that it is not read after all."""
        del self._folders[place, wildcard]

    def leave_out(self, place: str, why: Omission) -> Omission:
        """Record why a place in a folder is not read, and give what the report is to say."""
        if why != REPORTED:
            self.left_out.setdefault(place, why)
        # One that was named as well is judged in its own turn.
        return REPORTED if place in self.named and not self.first_path(place) else why

    def first_path(self, place: str, wildcard: Wildcard | None = None) -> str | None:
        """The path by which a place is read whole, or is searched by this wildcard."""
        return (
            self._files.get(place)
            or self._folders.get((place, None))
            or self._folders.get((place, wildcard))
        )

    def omission_around(self, place: str) -> Omission | None:
        """Why a place is left out, or the nearest folder above it that the walk has come to."""
        while not self.first_path(place):
            if why := self.avoided.get(place) or self.left_out.get(place):
                return why
            above = os.path.dirname(place)
            if above == place:
                break
            place = above
        return None


def same_as(path: str) -> Omission:
    return Omission(f"is the same as {path}, which is read once.")


def _repeat(first: str, path: str) -> Omission:
    return REPORTED if first == path else same_as(first)
