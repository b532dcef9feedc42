"""Hold the stream against an earlier manifest, and write the next one."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

from ..find import File
from ..find.omission import Omission
from ..text import stable
from . import manifest
from .fingerprints import digests_of
from .ids import ID_BYTES, digest, split_ids
from .journal import Journal
from .manifest import Manifest, ManifestDraft, NamedIds, Origin, Settings, StoredIds
from .naming import with_distinct_names, without_mark
from .plan import Plan
from .priced import PricedInputs
from .removal import check_removal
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
            self._old_digests = old.digests() if old else {}
            self._old_origins = old.origins() if old else {}
            of_dead_runs = self._journal.of_dead_runs if self._journal else []
            # By name, the ids that the store may or may not hold, whatever the manifest says.
            self._unsure = _by_name([*(old.unsure() if old else ()), *of_dead_runs])
            self._cleanup = stack.pop_all()
        self._digests: dict[str, bytes | None] = {}
        # The files of the next manifest, and those of its ids that stay unsure.
        self._origins: dict[str, Origin] = {}
        self._still_unsure: list[NamedIds] = []
        self._unchanged: set[str] = set()
        self._failed: set[str] = set()
        self._is_a_named_path_missing = False
        self._new_chunks = self._kept_chunks = 0
        self._removed: list[NamedIds] = []

    def compare(self, files: list[File], named_paths: int) -> list[File]:
        """Give the files with their names, and an omission on each whose content is as it was."""
        roots = {name: origin.root for name, origin in self._old_origins.items()}
        files = with_distinct_names(files, dict.fromkeys(self._old_digests) | roots)
        if self._old and self._old.format == 1:
            self._old_origins = _guess_origins(self._old_digests, files, named_paths)
        (model,) = self._plan.models
        readable = []
        for file in files:
            omission = file.omission or self._plan.format_of(file).unwanted_by(model)
            if not omission:
                readable.append(file)
            elif omission.failed:
                self._note_failure(file)
        # Before any chunk is sent, or any file read.
        self._gone(present={file.name for file in readable})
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
        gone = self._gone(present=self._origins.keys())
        unread = self._old_origins.keys() - self._origins.keys()
        carried = self._carried(unread, gone)
        if self._new:
            self._new.add(carried)
        else:
            for _ in carried:
                pass
        for name in self._unsure.keys() - self._origins.keys():
            if self._is_in_doubt(name):
                self._still_unsure.append((name, self._unsure[name]))
            else:
                self._removed.append((name, self._unsure[name]))
        self._origins |= {name: self._old_origins[name] for name in sorted(unread - gone)}
        if self._unsure:
            # An id may be both in the manifest and unsure.
            self._removed = list(_by_name(self._removed).items())
        removed = b"".join(ids for _, ids in self._removed)
        if not (self._old or removed):
            return None
        paths = tuple(sorted(self._old_origins[name].path for name in gone))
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
        # Windows can't replace a file that is open.
        if self._old:
            self._old.close()
        self._new.publish(self._origins, self._still_unsure, handed_out)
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
        now = None if file.omission else self._digests.get(file.name)
        is_same = now is not None and now == self._old_digests.get(file.name)
        return is_same and file.name not in self._unsure

    def _unchanged_file(self, file: File) -> File:
        self._unchanged.add(file.name)
        self._origins[file.name] = _origin(file)
        return file._replace(omission=UNCHANGED)

    def _sift(self, sieve: Sieve, file: File, inputs: PricedInputs) -> None:
        ids, documents = b"".join(inputs.chunks.ids), document_digests(inputs)
        if self._new:
            file_digest = self._digests.get(file.name)
            self._new.add([StoredIds(file.name, file_digest, ids, b"".join(documents))])
        sieve.drop_stored(inputs, documents, self._tracking.include_kept)
        # A file is noted even if all its chunks are kept, since the caller may move their places.
        if self._journal and self._tracking.feeds_a_store:
            self._journal.record(file.name, b"".join(inputs.chunks.ids))

    def _end_file(self, sieve: Sieve, file: File, end: FileEnd) -> FileEnd:
        name = file.name
        if end.omission:
            if end.omission.failed:
                self._note_failure(file)
            if self._new and sieve.has_sifted:
                self._new.drop(name)
            return end
        self._origins[name] = _origin(file)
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

    def _carried(self, unread: set[str], gone: set[str]) -> Iterator[StoredIds]:
        """Give the old ids that stay as they are, and list those of the files that are gone."""
        for stored in self._old.stored_ids() if self._old else ():
            if stored.name in self._unchanged:
                self._kept_chunks += len(stored.ids) // ID_BYTES
                yield stored
            elif stored.name in gone:
                self._removed.append((stored.name, stored.ids))
            elif stored.name in unread:
                yield stored._replace(digest=None)

    def _gone(self, present: Iterable[str]) -> set[str]:
        """Give the names of the manifest's files that are no more, or raise if too many are."""
        gone = {name for name in self._old_origins.keys() - present if not self._is_in_doubt(name)}
        if not self._tracking.allow_removal:
            check_removal(self._old_origins, gone)
        return gone

    def _note_failure(self, file: File) -> None:
        self._failed.add(without_mark(file.name))
        if file.named and file.omission and file.name not in self._old_digests:
            self._is_a_named_path_missing = True

    def _is_in_doubt(self, name: str) -> bool:
        """Whether the file failed, or else a folder or an archive that may hold it."""
        above = accumulate(without_mark(name).split("/"), "{}/{}".format)
        return self._is_a_named_path_missing or not self._failed.isdisjoint(above)


def _by_name(named_ids: Iterable[NamedIds]) -> dict[str, bytes]:
    """Join the ids of each name, without repeats."""
    parts: dict[str, list[bytes]] = {}
    for name, ids in named_ids:
        parts.setdefault(name, []).append(ids)
    return {name: b"".join(dict.fromkeys(split_ids(b"".join(own)))) for name, own in parts.items()}


def _origin(file: File) -> Origin:
    return Origin(file.path, None if file.path == file.root else file.root)


def _guess_origins(names: Iterable[str], files: list[File], named_paths: int) -> dict[str, Origin]:
    """Stand in for the origins that format 1 lacks.

    A file is taken to be from where it is now. If a named path has no files, it is taken to have
    had all those that are gone.
    """
    roots = {file.name: _origin(file).root for file in files}
    is_one_empty = len({file.root for file in files}) < named_paths
    of_the_gone = "A path that you named" if is_one_empty else None
    return {name: Origin(name, roots.get(name, of_the_gone)) for name in names}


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
