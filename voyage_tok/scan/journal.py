"""Remember what a run told its caller to add to a store, or to delete, in case the run dies.

A nightly job changes its store as the chunks come, and moves the new manifest into place last. If
it dies before that, the store is somewhere between the two manifests. So each id is written down
before it is handed out, and a later run from the same manifest trusts nothing about those ids: it
sends each again if it is still wanted, and lists it for removal if it is not.

While a run lasts, the ids are in a hidden file beside the manifest that it will save. They end up
in that manifest, where the next run finds them if it was never moved into place.
"""

import json
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from pathlib import Path

from .drafts import sync
from .ids import split_ids
from .manifest import Manifest, NamedIds, is_manifest
from .pricing import PricedInputs
from .stream import FileEvent

# Waiting for the disk takes as long as reading many small files, so it is done once for so much
# text. An event counts as some text too, since it takes time even if it has none.
_CHARS_AT_A_TIME, _CHARS_PER_EVENT = 4_000_000, 5_000


def journal_beside(save: Path) -> Path:
    """Give the path of the journal of the runs that save this manifest."""
    return save.with_name(f".{save.name}.pending")


def by_name(named_ids: Iterable[NamedIds]) -> dict[str, bytes]:
    """Join the ids of each name, without repeats."""
    parts: dict[str, list[bytes]] = {}
    for name, ids in named_ids:
        parts.setdefault(name, []).append(ids)
    return {name: b"".join(dict.fromkeys(split_ids(b"".join(own)))) for name, own in parts.items()}


class Journal:
    """The ids that were handed out on the way to the manifest `save`, by this run and dead ones.

    Args:
        since: The identity of the manifest that this run starts from, if there is one.

    Attributes:
        handed_out: At first those of the dead runs. `recording` adds this run's.
    """

    def __init__(self, save: Path, since: str | None) -> None:
        self._path = journal_beside(save)
        of_dead_runs = self._read()
        if is_manifest(save):
            with closing(Manifest(save)) as left_behind:
                of_dead_runs += left_behind.handed_out(since)
        self.handed_out: list[NamedIds] = list(by_name(of_dead_runs).items())

    def recording(self, events: Iterable[FileEvent]) -> Iterator[FileEvent]:
        """Give the same events, each only once its ids are safe on the disk."""
        held: list[FileEvent] = []
        size = 0
        for event in events:
            held.append(event)
            if isinstance(event.item, PricedInputs):
                size += _CHARS_PER_EVENT + sum(map(len, event.item.chunks.texts))
            if size >= _CHARS_AT_A_TIME:
                self._record(held)
                yield from held
                held, size = [], 0
        self._record(held)
        yield from held

    def remove(self) -> None:
        """Delete the file, once the new manifest holds its ids."""
        self._path.unlink(missing_ok=True)

    def _record(self, events: list[FileEvent]) -> None:
        # A file is noted even if all its chunks are kept, since the caller may move their places.
        entries = [
            (part.file.name, b"".join(item.chunks.ids))
            for part, item in events
            if isinstance(item, PricedInputs)
        ]
        if not entries:
            return
        self.handed_out += entries
        try:
            with self._path.open("a", encoding="ascii") as file:
                for name, ids in entries:
                    # The line break comes first, since a dead run may have left half a line.
                    file.write("\n" + json.dumps({"voyage-tok": name, "ids": ids.hex()}))
            sync(self._path)
            sync(self._path.parent)
        except OSError as error:
            raise OSError(f"{self._path} can't be written ({error.strerror}).") from error

    def _read(self) -> list[NamedIds]:
        entries = []
        with suppress(FileNotFoundError), self._path.open("rb") as lines:
            for line in lines:
                # The ids of a line that was cut off were never handed out.
                with suppress(ValueError):
                    entry = json.loads(line)
                    entries.append((entry["voyage-tok"], bytes.fromhex(entry["ids"])))
        return entries
