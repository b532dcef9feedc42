"""Give each file that was found a path of its own, for the report, and a name, for its ids."""

import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from ..find import File
from .fingerprints import had_digest

if TYPE_CHECKING:
    from .manifest import Manifest

# What is put before a name that two named folders hold, as in "(docs)/README.md".
_MARK = re.compile(r"\([^/]*\)/")


def without_mark(name: str) -> str:
    mark = _MARK.match(name)
    return name[mark.end() :] if mark else name


def with_distinct_paths(found: Iterable[File]) -> list[File]:
    """List each file once. URLs that differ only in their secrets still get a path each."""
    files: dict[str, File] = {}
    for file in found:
        path, number = file.path, 1
        while path in files and files[path].location != file.location:
            number += 1
            path = f"{file.path} ({number})"
        # A file that its folder passes over may also have been named.
        if path not in files or files[path].omission:
            files[path] = file._replace(path=path) if number > 1 else file
    return list(files.values())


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
    others = [number for number in range(len(namesakes)) if number not in kept]
    if others and earlier and (name in earlier.digests or len(namesakes) == 1):
        # The bare name stays under the named path that had it or, failing that, with its content.
        origin = earlier.origins.get(name)
        owners = [number for number in others if origin and namesakes[number].root == origin.root]
        digest = earlier.digests.get(name)
        owners = owners or [number for number in others if had_digest(namesakes[number], digest)]
        kept[(owners or others)[0]] = name
    # The fewest folders that tell them all apart. Only numbers do if an archive has a name twice.
    new = next(
        (names for names in zip(*choices, strict=True) if len(set(names)) == len(namesakes)),
        [f"({number})/{name}" for number in range(len(namesakes))],
    )
    return [kept.get(number, new[number]) for number in range(len(namesakes))]


def _marked_names(namesakes: list[File]) -> list[list[str]]:
    """Give each file's name marked with the one folder above it, with the two, and so on."""
    name = namesakes[0].name
    above = [Path(os.path.abspath(file.path)).parts[: -name.count("/") - 1] for file in namesakes]
    depths = range(1, max(map(len, above)) + 1)
    return [
        [f"({':'.join(folders[-depth:]).replace('/', '')})/{name}" for depth in depths]
        for folders in above
    ]
