"""Find the files under some paths, and account for each one that is left out."""

import os
from collections.abc import Iterable, Iterator, Sequence

from .file import File
from .named import NamedPaths
from .nested import files_in
from .omission import Omission, omission
from .selection import Selector
from .visits import REPORTED

_DATABASE_ENDINGS = ".db", ".sqlite", ".sqlite3"


class Walker:
    """One walk, with the options of a scan. A file that ends in one of `opaque` is no archive.

    Attributes:
        notices: Sentences for the report, once the walk has ended.
    """

    def __init__(
        self,
        include: Sequence[str] = (),
        exclude: Sequence[str] = (),
        hidden: bool = False,
        follow_links: bool = False,
        opaque: Iterable[str] = (),
    ) -> None:
        self._selector = Selector(include, exclude, hidden, follow_links, opaque)
        self._paths = NamedPaths(self._selector)
        self.notices: list[str] = []

    def avoid(self, path: str, reason: str) -> None:
        """Skip a local file or folder that the run itself writes."""
        self._paths.on_disk.visits.avoided[os.path.realpath(path)] = Omission(reason)

    def walk(self, paths: Iterable[str]) -> Iterator[File]:
        """Give the files in the order of `paths`: by name in a folder, as stored in an archive.

        Links come last.
        """
        for found in self._paths.found(paths):
            files = [found] if isinstance(found, File) else files_in(found, self._selector)
            for file in files:
                if file.screened and file.name.lower().endswith(_DATABASE_ENDINGS):
                    yield _screened_now(file)
                elif file.omission != REPORTED:
                    yield file
        self.notices = self._selector.exclude.notices() + self._selector.include.notices()


def _screened_now(database: File) -> File:
    """Screen a database, which no reader will open, in case it is our ledger or manifest."""
    try:
        with database.open(small_reads=True):
            return database
    except Exception as error:
        return database.left_out(omission(error))
