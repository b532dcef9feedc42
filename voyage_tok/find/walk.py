"""Find the files under some paths, and account for each one that is passed over."""

import os
from collections.abc import Iterable, Iterator, Sequence

from . import storage
from .descent import Descent, Found, unless_ours
from .file import File
from .named import named_paths, under
from .nested import files_in
from .rules import Rules
from .trees import Disk, Remote


class Walker:
    """For one walk. Files that end in one of `opaque` are not opened as archives."""

    def __init__(
        self,
        include: Sequence[str] = (),
        exclude: Sequence[str] = (),
        hidden: bool = False,
        follow_links: bool = False,
        opaque: Iterable[str] = (),
    ) -> None:
        self._rules = rules = Rules(include, exclude, hidden, follow_links, opaque)
        self._disk, self._remote = Descent(rules, Disk()), Descent(rules, Remote())
        # Sentences for the report, once the walk has ended.
        self.notices: list[str] = []

    def avoid(self, path: str, reason: str) -> None:
        """Pass over a local file or folder that the run itself writes."""
        self._disk.visits.avoided[os.path.realpath(path)] = reason

    def walk(self, paths: Iterable[str]) -> Iterator[File]:
        """In the order given: by name in a folder, as stored in an archive, and links last."""
        for found in self._found(paths):
            if isinstance(found, File):
                yield unless_ours(found)
            else:
                yield from files_in(found, self._rules)
        self.notices = self._rules.exclude.notices() + self._rules.include.notices()

    def _found(self, paths: Iterable[str]) -> Iterator[Found]:
        roots = [
            (path, self._remote if path.file.is_remote else self._disk)
            for path in named_paths(map(storage.plain, paths))
        ]
        for path, descent in roots:
            if not path.wildcard:
                named = descent.visits.named
                named[path.place] = path.is_chosen or named.get(path.place, False)
        for path, descent in roots:
            yield from under(path, descent)
        for descent in self._disk, self._remote:
            yield from descent.links()
            yield from descent.unmatched()
