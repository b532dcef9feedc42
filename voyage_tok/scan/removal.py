"""Refuse to remove much of an index: an unmounted share, or a typo, looks like deleted files."""

from collections import Counter
from collections.abc import Collection, Mapping

from ..display import plural
from ..error import InvalidRequestError
from .manifest import Origin

# Of fewer files, half may well go in one day.
_MANY_FILES = 10


def check_removal(indexed: Mapping[str, Origin], gone: Collection[str]) -> None:
    """Raise if a named path has lost all its files, or if over half of many are gone.

    `indexed` has the manifest's files by name, and `gone` the names of those that are no more.
    """
    if not gone:
        return
    had = Counter(origin.root for origin in indexed.values())
    lost = Counter(indexed[name].root for name in gone)
    # A file that was itself named has no root: it may be one of many from a shell's wildcard.
    emptied = [root for root, count in lost.items() if root and count == had[root]]
    example = indexed[min(gone)].path
    if emptied:
        what = f"{emptied[0]} has lost all that the manifest has of it"
        what += f" ({plural(had[emptied[0]], 'file')})"
    elif len(gone) == len(indexed) or _MANY_FILES <= len(indexed) < 2 * len(gone):
        what = f"Of the manifest's {plural(len(indexed), 'file')}, {len(gone):,} would go"
        what += f", such as {example}"
    else:
        return
    raise InvalidRequestError(
        f"{what}. Check that the folder is mounted, that the paths and patterns are right, and "
        "that the manifest is theirs. If those chunks should be removed, pass --allow-removal "
        "(allow_removal=True)."
    )
