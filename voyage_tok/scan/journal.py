"""Remember what a run told its caller to add to a store, or to delete, in case the run dies.

A nightly job changes its store as the chunks come, and moves the new manifest into place last. If
it dies before that, the store is somewhere between the two manifests. So each id is written down
before it is handed out, and a later run from the same manifest trusts nothing about those ids: it
sends each again if it is still wanted, and lists it for removal if it is not.

While a run lasts, the ids are in a hidden file beside the manifest that it will save. They end up
in that manifest, where the next run finds them if it was never moved into place.
"""

import json
from contextlib import closing, suppress
from pathlib import Path
from typing import IO

from .manifest import Manifest, NamedIds, is_manifest


def journal_beside(save: Path) -> Path:
    return save.with_name(f".{save.name}.pending")


class Journal:
    """The ids that were handed out on the way to the manifest `save`, by this run and dead ones.

    Args:
        since: The identity of the manifest that this run starts from, if there is one.

    Attributes:
        of_dead_runs: What earlier runs handed out, whose manifest was never moved into place.
        of_this_run: What has been recorded so far.
    """

    def __init__(self, save: Path, since: str | None) -> None:
        self._path = journal_beside(save)
        self._file: IO[str] | None = None
        self.of_dead_runs = self._read()
        self.of_this_run: list[NamedIds] = []
        if is_manifest(save):
            with closing(Manifest(save)) as left_behind:
                self.of_dead_runs += left_behind.handed_out(since)

    def record(self, name: str, ids: bytes) -> None:
        """Write down these ids of the named file, before the caller is given them."""
        self.of_this_run.append((name, ids))
        try:
            self._file = self._file or self._path.open("a", encoding="ascii")
            # The line break comes first, since a dead run may have left half a line.
            self._file.write("\n" + json.dumps({"voyage-tok": name, "ids": ids.hex()}))
            self._file.flush()
        except OSError as error:
            raise OSError(f"{self._path} can't be written ({error.strerror}).") from error

    def remove(self) -> None:
        """Delete the file, once the new manifest holds its ids."""
        self.close()
        self._path.unlink(missing_ok=True)

    def close(self) -> None:
        if self._file:
            # A fault in writing has been raised already.
            with suppress(OSError):
                self._file.close()

    def _read(self) -> list[NamedIds]:
        entries = []
        with suppress(FileNotFoundError), self._path.open("rb") as lines:
            for line in lines:
                # The ids of a line that was cut off were never handed out.
                with suppress(ValueError):
                    entry = json.loads(line)
                    entries.append((entry["voyage-tok"], bytes.fromhex(entry["ids"])))
        return entries
