"""Hold the stream against an earlier manifest, and write the next one.

An id is *stored* if the earlier manifest has it. It is *unsure* if the caller's store may or may
not hold it, whatever the manifest says, since a run that died has handed it out (see `journal`).
"""

import dataclasses
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, closing
from itertools import pairwise
from pathlib import Path
from typing import Any

from ..error import InvalidRequestError
from ..find import File
from ..find.omission import Omission
from ..text import stable
from . import manifest
from .ids import ID_BYTES, IdCounter, digest, split_ids
from .journal import Journal, by_name, journal_beside
from .manifest import Manifest, ManifestDraft, NamedIds, Origin, Settings, StoredIds
from .naming import with_distinct_names
from .plan import Plan
from .pricing import PricedInputs
from .removal import Absences
from .report import Changes
from .stream import FileEnd, FileEvent

_UNCHANGED = Omission("is unchanged since the manifest.")
_SETTINGS = (
    "field template id_field separator header_row encoding format chunk_tokens overlap truncate "
    "input_type namespace"
).split()


class Tracker:
    """Works out what has changed since one manifest, and writes the next. Either may be missing.

    Call `compare` with the files, pass the stream through `follow`, and then call `changes` and
    `save`.

    Args:
        options: The scan's, once they are checked.
        feeds_a_store: Whether the caller is given the chunks, and so may store some and then die.

    Attributes:
        own_files: Why each of these paths, which it writes meanwhile, is not to be read.
    """

    def __init__(self, plan: Plan, options: Mapping[str, Any], feeds_a_store: bool) -> None:
        self._plan, self._options, self._feeds_a_store = plan, options, feeds_a_store
        self._settings = _settings(plan)
        self._new: ManifestDraft | None = None
        self.own_files: dict[str, str] = {}
        since = manifest.locate(options["since"]) if "since" in options else None
        with ExitStack() as stack:
            self._old = stack.enter_context(closing(Manifest(since)))
            if since:
                self._old.check_settings(self._settings)
            self._journal = self._open_journal(options["save"]) if "save" in options else None
            of_dead_runs = self._journal.handed_out if self._journal else []
            self._unsure = by_name(self._old.unsure() + of_dead_runs)
            self._cleanup = stack.pop_all()
        # By name, the files that were counted or are unchanged.
        self._present: dict[str, File] = {}
        self._unchanged: set[str] = set()
        self._removed: list[NamedIds] = []
        self._still_unsure: list[NamedIds] = []
        self._new_chunks = self._kept_chunks = 0

    def compare(self, files: list[File], named_paths: int) -> list[File]:
        """Give the files with their names, and an omission on each whose content is as it was."""
        files = with_distinct_names(files, self._old)
        allow_removal = self._options.get("allow_removal", False)
        self._absences = Absences(self._old, files, named_paths, self._unsure.keys(), allow_removal)
        (model,) = self._plan.models
        readable = []
        for file in files:
            omission = file.omission or self._plan.format_of(file).unwanted_by(model)
            if not omission:
                readable.append(file)
            elif omission.failed:
                self._absences.note_failure(file)
        # If too much is gone, this says so before any chunk is sent.
        self._absences.gone(present={file.name for file in readable})
        self._digests = manifest.digests_of(readable)
        # The caller's splitter may have changed, which shows only in the chunks that it gives.
        if self._plan.splitter is None:
            for place, file in enumerate(files):
                if self._is_as_it_was(file):
                    self._unchanged.add(file.name)
                    self._present[file.name] = file
                    files[place] = file.left_out(_UNCHANGED)
        return files

    def follow(self, events: Iterable[FileEvent]) -> Iterator[FileEvent]:
        """Give the same events, less the inputs that the store has."""
        if save := self._options.get("save"):
            self._new = self._cleanup.enter_context(closing(ManifestDraft(save, self._settings)))
        sifted = self._sifted(events)
        return self._journal.recording(sifted) if self._journal and self._feeds_a_store else sifted

    def changes(self) -> Changes | None:
        """Settle the files that were not read, and say what has changed. Call it once."""
        absences = self._absences
        gone = absences.gone(present=self._present.keys())
        for stored in self._old.stored_ids():
            if stored.name in self._unchanged:
                self._kept_chunks += len(stored.ids) // ID_BYTES
            elif stored.name in gone:
                self._removed.append((stored.name, stored.ids))
        for name in sorted(self._unsure.keys() - self._present.keys()):
            fate = self._still_unsure if absences.is_in_doubt(name) else self._removed
            fate.append((name, self._unsure[name]))
        if self._unsure:
            # An id may be both stored and unsure.
            self._removed = list(by_name(self._removed).items())
        removed = b"".join(ids for _, ids in self._removed)
        if not (self._old.path or removed):
            return None
        paths = tuple(sorted(absences.origins[name].path for name in gone))
        return Changes(self._new_chunks, self._kept_chunks, len(self._unchanged), removed, paths)

    def save(self) -> None:
        """Complete the new manifest, if there is one, and move it into place."""
        if not self._new:
            return
        absent = self._old.digests.keys() - self._present.keys()
        in_doubt = set(filter(self._absences.is_in_doubt, absent))
        self._new.add(each for each in self._old.stored_ids() if each.name in self._unchanged)
        origins = [(name, Origin.of(file)) for name, file in self._present.items()]
        for name in sorted(in_doubt):
            self._new.add(each._replace(digest=None) for each in self._old.stored_ids(name))
            origins.append((name, self._absences.origins[name]))
        handed_out = self._journal.handed_out if self._journal else []
        if self._feeds_a_store:
            handed_out = handed_out + self._removed
        # Windows can't replace a file that is open.
        self._old.close()
        self._new.publish(origins, self._still_unsure, handed_out)
        if self._journal:
            self._journal.remove()

    def close(self) -> None:
        self._cleanup.close()

    def _open_journal(self, save: Path) -> Journal | None:
        """Check that the new manifest may go to `save`, and see what dead runs have left there."""
        since = self._old.path
        manifest.check_saving(save)
        if self._feeds_a_store and since and os.path.realpath(since) == os.path.realpath(save):
            raise InvalidRequestError(
                f"since and save are both {save}, which would move on before the store has the "
                f"last chunks. Pass save='{save}.new', and rename that once it has them."
            )
        self.own_files[str(journal_beside(save))] = "was written by voyage-tok."
        # A price with no manifest to start from has nothing to do with any store.
        if not (since or self._feeds_a_store):
            return None
        self._settings["since"] = identity = manifest.identity(since) if since else None
        return Journal(save, identity)

    def _is_as_it_was(self, file: File) -> bool:
        """Whether its content is the manifest's, and no dead run has touched its chunks."""
        now = None if file.omission else self._digests.get(file.name)
        is_same = now is not None and now == self._old.digests.get(file.name)
        return is_same and file.name not in self._unsure

    def _sifted(self, events: Iterable[FileEvent]) -> Iterator[FileEvent]:
        """Put each file's ids in the new manifest, and take out the inputs that are stored."""
        sieve = None
        for part, item in events:
            name = part.file.name
            sieve = sieve or _Sieve(self._old, name, self._unsure.get(name, b""))
            if isinstance(item, PricedInputs):
                documents = _document_digests(item)
                self._add_to_new(name, self._digests.get(name), item.chunks.ids, documents)
                sieve.drop_stored(item, documents, self._options.get("include_kept", False))
            else:
                item, sieve = self._end_file(part.file, sieve, item), None
                if item.omission and self._new:
                    self._new.drop(name)
            yield FileEvent(part, item)

    def _end_file(self, file: File, sieve: "_Sieve", end: FileEnd) -> FileEnd:
        """Settle a file that was read, and give its end as the report should have it."""
        name = file.name
        if end.omission:
            if end.omission.failed:
                self._absences.note_failure(file)
            return end
        self._present[name] = file
        stored, unsure = sieve.left_over()
        if sieve.has_unreadable:
            # What is left over may be of the rows that could not be read.
            self._add_to_new(name, None, [stored], [])
            if unsure:
                self._still_unsure.append((name, unsure))
        elif stored or unsure:
            self._removed.append((name, stored + unsure))
        elif not sieve.new_chunks and self._is_as_it_was(file):
            # It was read only to try the caller's splitter on it.
            self._unchanged.add(name)
            return FileEnd(end.model, _UNCHANGED)
        self._new_chunks += sieve.new_chunks
        self._kept_chunks += sieve.kept_chunks
        return end

    def _add_to_new(
        self, name: str, digest: bytes | None, ids: Iterable[bytes], documents: list[bytes]
    ) -> None:
        if self._new:
            self._new.add([StoredIds(name, digest, b"".join(ids), b"".join(documents))])


class _Sieve:
    """Tells the new chunks of one file from those that the store surely has."""

    def __init__(self, old: Manifest, name: str, unsure: bytes) -> None:
        self._old, self._name = old, name
        self._is_known = name in old.digests or bool(unsure)
        # Each id leaves these two when the file turns out to have it still.
        self._stored = IdCounter()
        self._unsure = dict.fromkeys(split_ids(unsure))
        for stored in self._stored_rows():
            self._stored.add_distinct(split_ids(stored.ids + stored.documents))
        self.new_chunks = self.kept_chunks = 0
        self.has_unreadable = False

    def drop_stored(self, inputs: PricedInputs, documents: list[bytes], include_kept: bool) -> None:
        """Take out the inputs that need not be sent again."""
        self.has_unreadable |= inputs.has_unreadable
        chunks = len(inputs.chunks.ids)
        is_kept = self._are_kept(inputs, documents) if self._is_known else []
        if any(is_kept):
            if include_kept:
                inputs.with_kept = dataclasses.replace(inputs, is_kept=is_kept)
            inputs.keep_only([place for place, each in enumerate(is_kept) if not each])
        if self._old.path:
            # Only what is new is priced, and these are never sent.
            inputs.refused_bill = None
        self.new_chunks += len(inputs.chunks.ids)
        self.kept_chunks += chunks - len(inputs.chunks.ids)

    def left_over(self) -> tuple[bytes, bytes]:
        """Give the stored ids, and the unsure ones, that the file turned out not to have."""
        left = bytearray()
        for stored in self._stored_rows():
            left += b"".join(each for each in split_ids(stored.ids) if self._stored.take(each))
        return bytes(left), b"".join(self._unsure)

    def _stored_rows(self) -> Iterable[StoredIds]:
        return self._old.stored_ids(self._name) if self._is_known else ()

    def _are_kept(self, inputs: PricedInputs, documents: list[bytes]) -> list[bool]:
        """Say of each input whether the store surely has it."""
        ids = inputs.chunks.ids
        is_kept = list(map(self._stored.take, ids))
        if self._unsure:
            for place, each in enumerate(ids):
                if each in self._unsure:
                    del self._unsure[each]
                    is_kept[place] = False
        if not documents:
            return is_kept
        edges = pairwise(inputs.chunk_edges())
        return [
            self._stored.take(document) and all(is_kept[start:end])
            for document, (start, end) in zip(documents, edges, strict=True)
        ]


def _document_digests(inputs: PricedInputs) -> list[bytes]:
    """Digest each input of a contextualized model, whose embeddings depend on all its chunks."""
    ids = inputs.chunks.ids
    if not (ids and inputs.bill.demand.chunks):
        return []
    return [digest(b"".join(ids[start:end])) for start, end in pairwise(inputs.chunk_edges())]


def _settings(plan: Plan) -> Settings:
    """Give whatever changes the chunks, or their embeddings."""
    (model,) = plan.models
    names = [*_SETTINGS, "pdf_dpi"] if model.image else _SETTINGS
    return {name: getattr(plan, name) for name in names} | {
        "model": model.name,
        "stable": f"version {stable.VERSION}" if plan.stable else False,
        "splitter": None if plan.splitter is None else "your own",
        "extract": sorted(plan.extract),
        "query": plan.query and digest(plan.query.encode(errors="replace")).hex(),
    }
