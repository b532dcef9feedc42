"""Decide which of a manifest's files are gone, and refuse to remove much of an index.

An unmounted share, or a typo in a pattern, looks just like deleted files.
"""

from collections import Counter
from collections.abc import Mapping, Set
from functools import cached_property
from itertools import accumulate, filterfalse

from ..display import plural
from ..error import InvalidRequestError
from ..find import File
from .manifest import Manifest, Origin
from .naming import without_mark

# Of fewer files, half may well go in one day.
_MANY_FILES = 10


class Absences:
    """Tells the files of a manifest that are gone from those that only could not be read.

    Args:
        files: All that was found this time, with the names that ids are made from.
        named_paths: How many paths were named.
        unsure: The names of the files whose chunks a dead run may have stored.
    """

    def __init__(
        self,
        old: Manifest,
        files: list[File],
        named_paths: int,
        unsure: Set[str],
        allow_removal: bool,
    ) -> None:
        self._old, self._allow_removal = old, allow_removal
        self._files, self._named_paths = files, named_paths
        self._roots = {file.root for file in files}
        self._names = old.digests.keys()
        self._only_unsure = unsure - self._names
        self._failed: set[str] = set()
        self._is_a_named_path_missing = False

    def note_failure(self, file: File) -> None:
        """Put in doubt this file, and all that it may hold."""
        self._failed.add(without_mark(file.name))
        if file.named and file.omission and file.name not in self._names:
            self._is_a_named_path_missing = True

    def is_in_doubt(self, name: str) -> bool:
        """Whether the file failed, or else a folder or an archive that may hold it."""
        # "a/b/c.md" gives "a", "a/b" and "a/b/c.md".
        above = accumulate(without_mark(name).split("/"), "{}/{}".format)
        return self._is_a_named_path_missing or not self._failed.isdisjoint(above)

    def gone(self, present: Set[str]) -> set[str]:
        """Name the files that are neither present nor in doubt, or raise if too many are."""
        gone = set(filterfalse(self.is_in_doubt, self._names - present))
        if not self._allow_removal:
            if gone:
                self._check_removal(gone)
            self._check_dead_runs(present)
        return gone

    def _check_removal(self, gone: set[str]) -> None:
        """Raise if a named path has lost all its files, or if over half of many are gone."""
        origins = self.origins
        had = Counter(origin.root for origin in origins.values())
        lost = Counter(origins[name].root for name in gone)
        # A file that was itself named has no root: it may be one of many from a shell's wildcard.
        del had[None]
        for root, count in lost.items():
            if count == had[root]:
                files = plural(count, "file")
                raise _refusal(f"{root} has lost all that the manifest has of it ({files})")
        # If other paths are named than the manifest's, any number of files counts as many.
        are_many = len(origins) >= _MANY_FILES or not self._roots.issuperset(had)
        if len(gone) == len(origins) or (are_many and 2 * len(gone) > len(origins)):
            raise _refusal(
                f"Of the manifest's {plural(len(origins), 'file')}, {len(gone):,} would go, such "
                f"as {origins[min(gone)].path}"
            )

    def _check_dead_runs(self, present: Set[str]) -> None:
        """Raise if files that only a dead run stored are gone, and a named path has none now.

        That run may have reached one file of many, so how many of its files are gone says nothing.
        """
        gone = list(filterfalse(self.is_in_doubt, self._only_unsure - present))
        if gone:
            filled = {f.root for f in self._files if f.name in present or f.path == f.root}
            if len(filled) < self._named_paths:
                raise _refusal(
                    "A path that you named has no files to read, and a run that died has stored "
                    f"{plural(len(gone), 'file')} that would go, such as {min(gone)}"
                )

    @cached_property
    def origins(self) -> Mapping[str, Origin]:
        """Where each of the manifest's files was.

        Format 1 doesn't say. There a file is taken to be from where it is now and, if a named path
        has no files, that is taken to have had all those that are gone.
        """
        if self._old.origins:
            return self._old.origins
        roots = {file.name: Origin.of(file).root for file in self._files}
        is_one_empty = len(self._roots) < self._named_paths
        of_the_gone = "A path that you named" if is_one_empty else None
        return {name: Origin(name, roots.get(name, of_the_gone)) for name in self._names}


def _refusal(what: str) -> InvalidRequestError:
    return InvalidRequestError(
        f"{what}. Check that the folder is mounted, that the paths and patterns are right, and "
        "that the manifest is theirs. If those chunks should be removed, pass --allow-removal "
        "(allow_removal=True)."
    )
