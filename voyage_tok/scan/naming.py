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
    """Mark the files that share a name, whose chunks would otherwise share their ids.

    A file keeps the name that it has in the `earlier` manifest, whatever namesakes come or go.
    """
    by_name: dict[str, list[int]] = {}
    for place, file in enumerate(files):
        if not file.omission or file.omission.failed:
            by_name.setdefault(file.name, []).append(place)
    # A name that is found as it stands has no mark: a folder may really be called "(docs)".
    not_found = earlier.digests.keys() - by_name.keys() if earlier else ()
    marked_earlier = {name for name in not_found if _MARK.match(name)}
    once_shared = set(map(without_mark, marked_earlier))
    renamed = list(files)
    for name, places in by_name.items():
        if len(places) > 1 or name in once_shared:
            namesakes = [files[place] for place in places]
            for place, own in zip(places, _names(namesakes, earlier, marked_earlier), strict=True):
                renamed[place] = files[place]._replace(name=own)
    return renamed


def _names(
    namesakes: list[File], earlier: "Manifest | None", marked_earlier: set[str]
) -> list[str]:
    """Give each of the files that share a name the one that it had, or else a new one.

    A name that is given out leaves `marked_earlier`.
    """
    name = namesakes[0].name
    choices = _marked_names(namesakes)
    kept: dict[int, str] = {}
    for number, own in enumerate(choices):
        if had := next((each for each in own if each in marked_earlier), None):
            kept[number] = had
            marked_earlier.remove(had)
    others = {number: file for number, file in enumerate(namesakes) if number not in kept}
    if others and earlier and (name in earlier.digests or len(namesakes) == 1):
        kept[_heir(others, earlier)] = name
    # The fewest folders that tell them all apart. Only numbers do if an archive has a name twice.
    new = next(
        (names for names in zip(*choices, strict=True) if len(set(names)) == len(namesakes)),
        [f"({number})/{name}" for number in range(len(namesakes))],
    )
    return [kept.get(number, new[number]) for number in range(len(namesakes))]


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
