"""Give each file the name that its chunks' ids are made from.

That is its path under the folder that was named. Namesakes, which are files with the same such
path, are told apart by a mark of the folders above them, as in "(docs)/README.md".
"""

import os
import re
from pathlib import Path
from typing import TYPE_CHECKING

from ..find import File

if TYPE_CHECKING:
    from .manifest import Manifest

_MARK = re.compile(r"\([^/]*\)/")


def without_mark(name: str) -> str:
    """Give the path under the named folder that a name stands for."""
    mark = _MARK.match(name)
    return name[mark.end() :] if mark else name


def with_distinct_names(files: list[File], earlier: "Manifest | None") -> list[File]:
    """Mark the namesakes, whose chunks would otherwise share their ids.

    A file keeps the name that it has in the `earlier` manifest, whatever namesakes come or go.
    """
    by_name: dict[str, list[int]] = {}
    for place, file in enumerate(files):
        if not file.omission or file.omission.failed:
            by_name.setdefault(file.name, []).append(place)
    # A name that is found as it stands has no mark: a folder may really be called "(docs)".
    not_found = earlier.digests.keys() - by_name.keys() if earlier else ()
    unclaimed = set(filter(_MARK.match, not_found))
    once_shared = set(map(without_mark, unclaimed))
    renamed = list(files)
    for name, places in by_name.items():
        if len(places) > 1 or name in once_shared:
            names = _names([files[place] for place in places], earlier, unclaimed)
            for place, own in zip(places, names, strict=True):
                renamed[place] = files[place]._replace(name=own)
    return renamed


def _names(namesakes: list[File], earlier: "Manifest | None", unclaimed: set[str]) -> list[str]:
    """Give each namesake the name that it had, or else a new one.

    `unclaimed` has the manifest's marked names that no file has yet. Those given out leave it.
    """
    bare_name, choices = namesakes[0].name, _marked_names(namesakes)
    names = _fewest_folders(choices, bare_name)
    newcomers = dict(enumerate(namesakes))
    for number, own in enumerate(choices):
        if had := next(filter(unclaimed.__contains__, own), None):
            names[number] = had
            unclaimed.remove(had)
            del newcomers[number]
    if newcomers and earlier and (bare_name in earlier.digests or len(namesakes) == 1):
        names[_heir(newcomers, earlier)] = bare_name
    return names


def _fewest_folders(choices: list[list[str]], bare_name: str) -> list[str]:
    """Give the names with the fewest folders in their marks that tell all the namesakes apart."""
    for names in zip(*choices, strict=True):
        if len(set(names)) == len(names):
            return list(names)
    # An archive may hold one path twice.
    return [f"({number})/{bare_name}" for number in range(len(choices))]


def _heir(namesakes: dict[int, File], earlier: "Manifest") -> int:
    """Choose the namesake that has the bare name: by its named path or else by its content."""
    for is_the_one in earlier.had_root, earlier.had_content:
        for number, file in namesakes.items():
            if is_the_one(file):
                return number
    return min(namesakes)


def _marked_names(namesakes: list[File]) -> list[list[str]]:
    """Give each file's name marked with the one folder above it, with the two, and so on."""
    name = namesakes[0].name
    above = [Path(os.path.abspath(file.path)).parts[: -name.count("/") - 1] for file in namesakes]
    depths = range(1, max(map(len, above)) + 1)
    return [
        [f"({':'.join(folders[-depth:]).replace('/', '')})/{name}" for depth in depths]
        for folders in above
    ]
