"""Hold the stream against an earlier manifest, and write the next one."""

import hashlib
import re
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import chain, pairwise
from pathlib import Path

from ..find import File
from ..find.omission import Omission
from ..text import stable
from ..version import __version__
from .ids import ID_BYTES, Digests, digest, split_ids
from .manifest import Draft, Manifest, Row, Settings, check_saving
from .plan import Plan
from .report import UNCOUNTED, Changes
from .run import Run
from .stream import Event

UNCHANGED = Omission("is unchanged since the manifest.")
_SETTINGS = (
    "field template id_field separator header_row encoding format pdf_dpi chunk_tokens overlap "
    "truncate input_type"
).split()
_HASHING_THREADS = 4
_BLOCK_BYTES = 1 << 20
# What survey.py puts before a name that two named folders hold.
_REPEATED_NAME = re.compile(rb"^\([^/]*\)/")


class Tracker:
    def __init__(self, plan: Plan, since: Path | None, save: Path | None) -> None:
        self._plan, self._save = plan, save
        if save:
            check_saving(save)
        self._old = Manifest(since, _settings(plan)) if since else None
        self._new: Draft | None = None
        self._digests: dict[str, bytes | None] = {}
        # The old manifest's files whose fate is not yet known.
        self._unseen: dict[bytes, bytes | None] = {}
        self._unchanged: set[bytes] = set()
        self._failed: set[bytes] = set()
        self._all_in_doubt = False
        self._sent = self._kept = 0
        self._removed = bytearray()

    def compare(self, files: list[File]) -> list[File]:
        """The files, with an omission on each whose content is as it was.

        Times are not trusted: a checkout changes them, and an edit need not.
        """
        (model,) = self._plan.models
        wanted = [
            f for f in files if not (f.omission or self._plan.format_of(f).unwanted_by(model))
        ]
        self._digests = _digests(wanted)
        self._unseen = self._old.digests() if self._old else {}
        return [self._compared(file) for file in files]

    def follow(self, events: Iterable[Event]) -> Iterator[Event]:
        """The same events, less the inputs that the old manifest has."""
        if self._save:
            self._new = Draft(self._save, _settings(self._plan))
        file = None
        for event in events:
            file = file or _OpenFile(event.part.file, self._old)
            if isinstance(event.item, Run):
                row = file.sift(event.item, self._digests.get(event.part.file.name))
                if self._new:
                    self._new.add([row])
            else:
                self._close(file, event.part.file, event.item.omission)
                file = None
            yield event

    def finish(self) -> Changes | None:
        carried = self._carried()
        if self._new:
            self._new.add(carried)
        else:
            for _ in carried:
                pass
        if self._old:
            self._old.close()
        if self._new:
            self._new.publish()
        if not self._old:
            return None
        return Changes(self._sent, self._kept, len(self._unchanged), bytes(self._removed))

    def close(self) -> None:
        for manifest in self._old, self._new:
            if manifest:
                manifest.close()

    def _compared(self, file: File) -> File:
        name, now = _key(file), self._digests.get(file.name)
        if now is None or now != self._unseen.get(name) or file.omission:
            return file
        del self._unseen[name], self._digests[file.name]
        self._unchanged.add(name)
        return file._replace(omission=UNCHANGED)

    def _close(self, sifted: "_OpenFile", file: File, omission: Omission | None) -> None:
        name = sifted.name
        if omission:
            if self._new and sifted.runs:
                self._new.drop(name)
            if omission.failed:
                self._failed.add(_REPEATED_NAME.sub(b"", name, 1))
                # Names don't say which of the named folders a file was in.
                self._all_in_doubt |= bool(
                    file.named and file.omission and name not in self._unseen
                )
            return
        self._unseen.pop(name, None)
        self._sent += sifted.sent
        self._kept += sifted.kept
        if not sifted.incomplete:
            self._removed += sifted.unmatched()
        elif self._new:
            # They may be those of the rows that could not be read.
            self._new.add([Row(name, None, sifted.unmatched(), b"")])
            self._new.read_again(name)

    def _carried(self) -> Iterator[Row]:
        """The old rows that stay. Those of files that are gone go to the removed."""
        for row in self._old.rows() if self._old else ():
            if row.name in self._unchanged:
                self._kept += len(row.ids) // ID_BYTES
                yield row
            elif row.name in self._unseen and self._is_in_doubt(row.name):
                yield row._replace(digest=None)
            elif row.name in self._unseen:
                self._removed += row.ids

    def _is_in_doubt(self, name: bytes) -> bool:
        """Whether the file failed, or a folder or an archive that may hold it."""
        levels = _REPEATED_NAME.sub(b"", name, 1).split(b"/")
        above = (b"/".join(levels[: depth + 1]) for depth in range(len(levels)))
        return self._all_in_doubt or not self._failed.isdisjoint(above)


class _OpenFile:
    def __init__(self, file: File, old: Manifest | None) -> None:
        self.name, self._old = _key(file), old
        self.runs = self.sent = self.kept = 0
        self.incomplete = False
        self._known = Digests()
        for row in old.rows(self.name) if old and not file.omission else ():
            self._known.add_distinct(split_ids(row.ids + row.documents))

    def sift(self, run: Run, file_digest: bytes | None) -> Row:
        """Drop the run's known inputs, and give the row that records them all."""
        ids, documents = run.chunks.ids, []
        if ids and run.bill.demand.chunks:
            # A chunk's embedding depends on the rest of its document, which is sent whole.
            documents = [digest(b"".join(ids[a:b])) for a, b in pairwise(run.starts())]
        self.runs += 1
        self.incomplete |= any(each.rule in UNCOUNTED for each in run.listed)
        if self._old:
            known = list(map(self._known.take, ids))
            known = list(map(self._known.take, documents)) or known
            if any(known):
                run.keep([place for place, is_known in enumerate(known) if not is_known])
            self.sent += len(run.chunks.ids)
            self.kept += len(ids) - len(run.chunks.ids)
            run.refused = None
        return Row(self.name, file_digest, b"".join(ids), b"".join(documents))

    def unmatched(self) -> bytes:
        rows = self._old.rows(self.name) if self._old else ()
        is_left = self._known.take
        return b"".join(
            b"".join(each for each in split_ids(row.ids) if is_left(each)) for row in rows
        )


def _settings(plan: Plan) -> Settings:
    """Whatever changes the chunks, or their embeddings."""
    (model,) = plan.models
    return {name: getattr(plan, name) for name in _SETTINGS} | {
        "model": model.name,
        "stable": plan.stable and f"version {stable.VERSION}",
        "extract": sorted(plan.extract),
        "query": plan.query and digest(plan.query.encode(errors="replace")).hex(),
    }


def _key(file: File) -> bytes:
    return file.name.encode(errors="surrogatepass")


def _digests(files: list[File]) -> dict[str, bytes | None]:
    """Threads help only where a file is large or far away."""
    slow = [file for file in files if file.is_remote or file.size >= _BLOCK_BYTES]
    threads = ThreadPoolExecutor(_HASHING_THREADS)
    try:
        later = threads.map(_digest, slow)
        quick = [file for file in files if not file.is_remote and file.size < _BLOCK_BYTES]
        digests = chain(map(_digest, quick), later)
        return dict(zip((file.name for file in quick + slow), digests, strict=True))
    finally:
        threads.shutdown(cancel_futures=True)


def _digest(file: File) -> bytes | None:
    if file.is_stdin:
        return None
    # A later release may read the same bytes better, so it reads them again.
    content = hashlib.sha256(__version__.encode())
    # Nothing is sent from here, so there is nothing to look for.
    file = file._replace(screened=False)
    if file.size < _BLOCK_BYTES and file.is_plain_local and (data := file.short_content()):
        content.update(data)
        return content.digest()
    # The reader meets the same fault, and reports it.
    with suppress(Exception):
        with file.open() as opened:
            while block := opened.read(_BLOCK_BYTES):
                content.update(block)
        return content.digest()
    return None
