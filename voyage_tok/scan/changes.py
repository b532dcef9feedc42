"""Hold the stream against an earlier manifest, and write the next one."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing
from pathlib import Path
from typing import NamedTuple

from ..find import File
from ..find.omission import Omission
from ..text import stable
from . import manifest
from .fingerprints import digests_of
from .ids import ID_BYTES, digest, split_ids
from .journal import Journal
from .manifest import Manifest, ManifestDraft, NamedIds, Settings, StoredIds
from .naming import with_distinct_names
from .plan import Plan
from .priced import PricedInputs
from .removal import Absences, origin_of
from .report import Changes
from .sieve import Sieve, document_digests
from .stream import FileEnd, FileEvent

UNCHANGED = Omission("is unchanged since the manifest.")
_SETTINGS = (
    "field template id_field separator header_row encoding format pdf_dpi chunk_tokens overlap "
    "truncate input_type namespace"
).split()


class Tracking(NamedTuple):
    """The options about manifests. `feeds_a_store` says that the caller is given the chunks."""

    since: Path | None = None
    save: Path | None = None
    allow_removal: bool = False
    feeds_a_store: bool = False
    include_kept: bool = False


class Tracker:
    """Works out what has changed since one manifest, and writes the next. Either may be missing.

    Call `compare` with the files, pass the stream through `follow`, and then call `changes` and
    `save`.
    """

    def __init__(self, plan: Plan, tracking: Tracking) -> None:
        self._plan, self._tracking = plan, tracking
        self._settings = _settings(plan)
        self._new: ManifestDraft | None = None
        with ExitStack() as stack:
            self._old = old = self._open_old(stack)
            self._journal = self._open_journal(stack)
            self._old_digests = old.digests if old else {}
            of_dead_runs = self._journal.of_dead_runs if self._journal else []
            # By name, the ids that the store may or may not hold, whatever the manifest says.
            self._unsure = _by_name([*(old.unsure() if old else ()), *of_dead_runs])
            self._cleanup = stack.pop_all()
        self._digests: dict[str, bytes | None] = {}
        # The next manifest has the files that were counted or are unchanged, and those in doubt.
        self._present: dict[str, File] = {}
        self._unchanged: set[str] = set()
        self._in_doubt: set[str] = set()
        self._still_unsure: list[NamedIds] = []
        self._new_chunks = self._kept_chunks = 0
        self._removed: list[NamedIds] = []

    def compare(self, files: list[File], named_paths: int) -> list[File]:
        """Give the files with their names, and an omission on each whose content is as it was."""
        files = with_distinct_names(files, self._old)
        self._absences = Absences(
            self._old, files, named_paths, self._unsure.keys(), self._tracking.allow_removal
        )
        (model,) = self._plan.models
        readable = []
        for file in files:
            omission = file.omission or self._plan.format_of(file).unwanted_by(model)
            if not omission:
                readable.append(file)
            elif omission.failed:
                self._absences.note_failure(file)
        # If too much is gone, say so before any chunk is sent.
        self._absences.sort(present={file.name for file in readable})
        self._digests = digests_of(readable)
        # The caller's splitter may have changed, which shows only in the chunks that it gives.
        if self._plan.splitter is not None:
            return files
        return [self._unchanged_file(file) if self._is_as_it_was(file) else file for file in files]

    def follow(self, events: Iterable[FileEvent]) -> Iterator[FileEvent]:
        """Give the same events, less the inputs that the store has."""
        if self._tracking.save:
            draft = ManifestDraft(self._tracking.save, self._settings)
            self._new = self._cleanup.enter_context(closing(draft))
        sieve = None
        for event in events:
            file, item = event.part.file, event.item
            sieve = sieve or Sieve(self._old, file.name, self._unsure.get(file.name, b""))
            if isinstance(item, PricedInputs):
                self._sift(sieve, file, item)
                yield event
            else:
                yield event._replace(item=self._end_file(sieve, file, item))
                sieve = None

    def changes(self) -> Changes | None:
        """Settle the files that were not read, and say what has changed. Call it once."""
        absences = self._absences
        gone, self._in_doubt = absences.sort(present=self._present.keys())
        carried = self._carried(gone)
        if self._new:
            self._new.add(carried)
        else:
            for _ in carried:
                pass
        for name in sorted(self._unsure.keys() - self._present.keys()):
            fate = self._still_unsure if absences.is_in_doubt(name) else self._removed
            fate.append((name, self._unsure[name]))
        if self._unsure:
            # An id may be both in the manifest and unsure.
            self._removed = list(_by_name(self._removed).items())
        removed = b"".join(ids for _, ids in self._removed)
        if not (self._old or removed):
            return None
        paths = tuple(sorted(absences.origins[name].path for name in gone))
        return Changes(self._new_chunks, self._kept_chunks, len(self._unchanged), removed, paths)

    def save(self) -> None:
        """Move the new manifest to `save`, if there is one."""
        if not self._new:
            return
        handed_out: list[NamedIds] = []
        if self._journal:
            handed_out += _by_name(self._journal.of_dead_runs).items()
            handed_out += self._journal.of_this_run
        if self._tracking.feeds_a_store:
            handed_out += self._removed
        origins = [(name, origin_of(file)) for name, file in self._present.items()]
        origins += [(name, self._absences.origins[name]) for name in sorted(self._in_doubt)]
        # Windows can't replace a file that is open.
        if self._old:
            self._old.close()
        self._new.publish(origins, self._still_unsure, handed_out)
        if self._journal:
            self._journal.remove()

    def close(self) -> None:
        self._cleanup.close()

    def _open_old(self, stack: ExitStack) -> Manifest | None:
        if not self._tracking.since:
            return None
        old = stack.enter_context(closing(Manifest(manifest.locate(self._tracking.since))))
        old.check_settings(self._settings)
        return old

    def _open_journal(self, stack: ExitStack) -> Journal | None:
        save = self._tracking.save
        if not save:
            return None
        manifest.check_saving(save)
        # A price with no manifest to start from has nothing to do with any store.
        if not (self._old or self._tracking.feeds_a_store):
            return None
        since = manifest.identity(self._old.path) if self._old else None
        self._settings["since"] = since
        return stack.enter_context(closing(Journal(save, since)))

    def _is_as_it_was(self, file: File) -> bool:
        """Whether its content is the manifest's, and no dead run has touched its chunks."""
        now = None if file.omission else self._digests.get(file.name)
        is_same = now is not None and now == self._old_digests.get(file.name)
        return is_same and file.name not in self._unsure

    def _unchanged_file(self, file: File) -> File:
        self._unchanged.add(file.name)
        self._present[file.name] = file
        return file._replace(omission=UNCHANGED)

    def _sift(self, sieve: Sieve, file: File, inputs: PricedInputs) -> None:
        """Record the inputs' ids, and take out those that the store has."""
        ids, documents = b"".join(inputs.chunks.ids), document_digests(inputs)
        if self._new:
            file_digest = self._digests.get(file.name)
            self._new.add([StoredIds(file.name, file_digest, ids, b"".join(documents))])
        sieve.drop_stored(inputs, documents, self._tracking.include_kept)
        # A file is noted even if all its chunks are kept, since the caller may move their places.
        if self._journal and self._tracking.feeds_a_store:
            self._journal.record(file.name, b"".join(inputs.chunks.ids))

    def _end_file(self, sieve: Sieve, file: File, end: FileEnd) -> FileEnd:
        """Settle a file that was read, and give its end as the report should have it."""
        name = file.name
        if end.omission:
            if end.omission.failed:
                self._absences.note_failure(file)
            if self._new and sieve.has_sifted:
                self._new.drop(name)
            return end
        self._present[name] = file
        stored, unsure = sieve.left_over()
        if self._is_as_it_was(file) and not (sieve.new_chunks or stored or sieve.is_incomplete):
            # It was read only to try the caller's splitter on it.
            if self._new:
                self._new.drop(name)
            self._unchanged.add(name)
            return FileEnd(UNCHANGED)
        self._new_chunks += sieve.new_chunks
        self._kept_chunks += sieve.kept_chunks
        if not sieve.is_incomplete:
            if stored or unsure:
                self._removed.append((name, stored + unsure))
            return end
        # What is left over may be of the rows that could not be read.
        if self._new:
            self._new.add([StoredIds(name, None, stored)])
            self._new.forget_digest(name)
        if unsure:
            self._still_unsure.append((name, unsure))
        return end

    def _carried(self, gone: set[str]) -> Iterator[StoredIds]:
        """Give the old ids that stay as they are, and list those of the files that are gone."""
        for stored in self._old.stored_ids() if self._old else ():
            if stored.name in self._unchanged:
                self._kept_chunks += len(stored.ids) // ID_BYTES
                yield stored
            elif stored.name in gone:
                self._removed.append((stored.name, stored.ids))
            elif stored.name in self._in_doubt:
                yield stored._replace(digest=None)


def _by_name(named_ids: Iterable[NamedIds]) -> dict[str, bytes]:
    """Join the ids of each name, without repeats."""
    parts: dict[str, list[bytes]] = {}
    for name, ids in named_ids:
        parts.setdefault(name, []).append(ids)
    return {name: b"".join(dict.fromkeys(split_ids(b"".join(own)))) for name, own in parts.items()}


def _settings(plan: Plan) -> Settings:
    """Give whatever changes the chunks, or their embeddings."""
    (model,) = plan.models
    return {name: getattr(plan, name) for name in _SETTINGS} | {
        "model": model.name,
        "stable": f"version {stable.VERSION}" if plan.stable else False,
        "splitter": None if plan.splitter is None else "your own",
        "extract": sorted(plan.extract),
        "query": plan.query and digest(plan.query.encode(errors="replace")).hex(),
    }
