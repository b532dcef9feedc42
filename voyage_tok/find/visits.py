"""What became of each place in a tree, so that none is read twice."""

from .wildcards import Wildcard


class Visits:
    """Each mapping is by place."""

    def __init__(self) -> None:
        # Whether each was chosen, as opposed to named by a wildcard.
        self.named: dict[str, bool] = {}
        # The path by which each is read, or the reason why it is not.
        self.read: dict[str, str] = {}
        self.passed: dict[str, str] = {}
        self.avoided: dict[str, str] = {}
        # The path by which a folder is searched. Another wildcard may want other files of it.
        self.searched: dict[tuple[str, Wildcard], str] = {}

    def repeated(self, place: str, path: str, wildcard: Wildcard | None = None) -> str | None:
        """Why it is not read again. Empty for the very same path, which is accounted for."""
        if place in self.avoided:
            return self.avoided[place]
        first = self.searched.get((place, wildcard)) if wildcard else self.read.get(place)
        if first is not None:
            return "" if first == path else same_as(first)
        if wildcard:
            self.searched[place, wildcard] = path
        else:
            self.read[place] = path
        return None


def same_as(path: str) -> str:
    return f"is the same as {path}, which is read once."
