"""A manifest: a SQLite file with each file's digest and its chunks' ids, and none of its text.

Format 1 has the tables `settings` and `runs`. Format 2 adds:

- `files`: each file's path, and the named path that it was found under.
- `unsure`: the ids that a store may or may not hold, of files that could not be read since.
- `handed_out`: every id that was given to the caller to add or to delete since the manifest named
  by the setting `since`. See `journal`.
"""

from __future__ import annotations

import hashlib
import json
import shutil
import sqlite3
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from ..error import InvalidRequestError
from ..files import sqlite_uri
from ..version import __version__
from .drafts import draft_folder, publish

if TYPE_CHECKING:
    from ..find import File

FORMAT = 2
# In a batch folder.
NAME = "manifest"
_APPLICATION_ID = b"VTMF"
_APPLICATION_ID_AT = 68
_SCHEMA = f"""
PRAGMA application_id = {int.from_bytes(_APPLICATION_ID)};
PRAGMA user_version = {FORMAT};
PRAGMA journal_mode = OFF;
BEGIN;
CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE runs (name BLOB NOT NULL, digest BLOB, ids BLOB NOT NULL, documents BLOB NOT NULL);
CREATE INDEX runs_by_name ON runs (name);
CREATE TABLE files (name BLOB NOT NULL, path BLOB NOT NULL, root BLOB);
CREATE TABLE unsure (name BLOB NOT NULL, ids BLOB NOT NULL);
CREATE TABLE handed_out (name BLOB NOT NULL, ids BLOB NOT NULL);
"""
_RELEASE_OF_FORMAT_1 = "0.2.0"
_DIGEST_THREADS = 4
_BLOCK_BYTES = 1 << 20

Settings = dict[str, object]
# Some ids, joined, with the name of their file.
NamedIds = tuple[str, bytes]


class StoredIds(NamedTuple):
    """The ids of some of a file's chunks: one row of `runs`.

    Attributes:
        digest: Of the whole file. If its last row has none, the file is read again next time.
        documents: Where an input is several chunks, a digest of each input's ids.
    """

    name: str
    digest: bytes | None
    ids: bytes
    documents: bytes = b""


class Origin(NamedTuple):
    """Where a file was: its path in the report, and the named folder that held it, if any."""

    path: str
    root: str | None

    @classmethod
    def of(cls, file: File) -> Origin:
        return cls(file.path, None if file.path == file.root else file.root)


def locate(path: Path) -> Path:
    """Give the manifest that `since` means: the file itself, or the one in a batch folder."""
    return path / NAME if path.is_dir() else path


def is_manifest(path: Path) -> bool:
    """Whether it is a file with our mark in SQLite's header."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(100).startswith(_APPLICATION_ID, _APPLICATION_ID_AT)


def identity(path: Path) -> str:
    """Give a digest that tells this manifest from any other, wherever it is moved."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def check_saving(path: Path) -> None:
    """Refuse to write a manifest over anything but another, or an empty file."""
    is_empty = path.is_file() and not path.stat().st_size
    if path.exists() and not (is_empty or is_manifest(path)):
        raise InvalidRequestError(
            f"{path} exists, and is not a manifest. Move it, or choose another place."
        )


def copy(manifest: Path, path: Path) -> None:
    """Copy a manifest so that it appears whole or not at all."""
    with draft_folder(path.parent) as folder:
        publish(shutil.copyfile(manifest, folder / NAME), path)


class Manifest:
    """A manifest of any format so far, open for reading. With no path, it is an empty one."""

    def __init__(self, path: Path | None) -> None:
        self.path = path
        if path is None:
            self._database = sqlite3.connect(":memory:", check_same_thread=False)
            self._database.executescript(_SCHEMA)
        elif is_manifest(path):
            address = f"{sqlite_uri(path.absolute(), 'ro')}&immutable=1"
            self._database = sqlite3.connect(address, uri=True, check_same_thread=False)
        else:
            cause = "is not a manifest" if path.exists() else "does not exist"
            raise InvalidRequestError(
                f"{path} {cause}. Pass --since (since=) a file that --save wrote, or a folder "
                "that batch wrote. On a first run, leave it out."
            )
        try:
            ((self._format,),) = self._query("PRAGMA user_version")
            if self._format > FORMAT:
                raise InvalidRequestError(
                    f"{path} is a manifest of format {self._format}, and this release reads up to "
                    f"{FORMAT}. Upgrade voyage-tok."
                )
            self._settings = dict(self._query("SELECT name, value FROM settings"))
        except BaseException:
            self.close()
            raise

    def check_settings(self, settings: Settings) -> None:
        """Refuse settings that would give other chunks, or other embeddings, than it records."""
        stored = {name: self._settings.get(name, "null") for name in settings}
        differences = [
            f"{name} was {_shown(stored[name])} and is {_shown(value)}"
            for name, value in _as_json(settings)
            if stored[name] != value
        ]
        if differences:
            raise InvalidRequestError(
                f"{self.path} was made with other settings: {'; '.join(differences)}. Use the "
                "same settings, or leave out --since (since=) to start again."
            )

    @cached_property
    def digests(self) -> dict[str, bytes | None]:
        """Each file's digest, by its name."""
        rows = self._query("SELECT name, digest FROM runs ORDER BY rowid")
        return {_text(name): digest for name, digest in rows}

    @cached_property
    def origins(self) -> dict[str, Origin]:
        """Each file's origin, by its name. Format 1 records none, and most runs need none."""
        rows = self._query("SELECT * FROM files") if self._format > 1 else ()
        return {_text(name): Origin(_text(path), root and _text(root)) for name, path, root in rows}

    def had_root(self, file: File) -> bool:
        """Whether the file of this name was found under the same named path."""
        return file.name in self.origins and self.origins[file.name].root == file.root

    def had_content(self, file: File) -> bool:
        """Whether the file of this name had the same content."""
        digest = self.digests.get(file.name)
        releases = __version__, _RELEASE_OF_FORMAT_1
        return digest is not None and any(_digest(file, each) == digest for each in releases)

    def stored_ids(self, name: str | None = None) -> Iterator[StoredIds]:
        """Give the ids of the file with this name, or of all the files."""
        if name is None:
            rows = self._query("SELECT * FROM runs")
        else:
            rows = self._query("SELECT * FROM runs WHERE name = ?", _blob(name))
        return (StoredIds(_text(own), *rest) for own, *rest in rows)

    def unsure(self) -> list[NamedIds]:
        """Give the ids that a store may or may not hold."""
        rows = self._query("SELECT * FROM unsure") if self._format > 1 else ()
        return [(_text(name), ids) for name, ids in rows]

    def handed_out(self, since: str | None) -> list[NamedIds]:
        """Give what its run handed out, if that run started from the manifest of this identity."""
        if self._settings.get("since") != json.dumps(since):
            return []
        return [(_text(name), ids) for name, ids in self._query("SELECT * FROM handed_out")]

    def close(self) -> None:
        self._database.close()

    def _query(self, statement: str, *values: object) -> Iterator[Any]:
        try:
            # Not `yield from`, which would close the cursor after the database.
            for row in self._database.execute(statement, values):  # noqa: UP028
                yield row
        except sqlite3.Error as error:
            raise InvalidRequestError(
                f"{self.path} is damaged ({error}). Remove it to start again, without --since "
                "(since=)."
            ) from error


class ManifestDraft:
    """A manifest that is being written beside `path`, where it appears whole or not at all."""

    def __init__(self, path: Path, settings: Settings) -> None:
        self._path = path
        with self._writing(), ExitStack() as stack:
            self._draft = stack.enter_context(draft_folder(path.parent)) / NAME
            self._database = sqlite3.connect(self._draft, check_same_thread=False)
            stack.callback(self._database.close)
            self._database.executescript(_SCHEMA)
            self._database.executemany("INSERT INTO settings VALUES (?, ?)", _as_json(settings))
            self._cleanup = stack.pop_all()

    def add(self, stored: Iterable[StoredIds]) -> None:
        """Add rows to `runs`."""
        rows = ((_blob(name), digest, ids, documents) for name, digest, ids, documents in stored)
        with self._writing():
            self._database.executemany("INSERT INTO runs VALUES (?, ?, ?, ?)", rows)

    def drop(self, name: str) -> None:
        """Take back all that was added of this file."""
        with self._writing():
            self._database.execute("DELETE FROM runs WHERE name = ?", [_blob(name)])

    def publish(
        self,
        origins: Iterable[tuple[str, Origin]],
        unsure: Iterable[NamedIds],
        handed_out: Iterable[NamedIds],
    ) -> None:
        """Fill the other tables in, and move the manifest into place."""
        files = ((_blob(name), _blob(path), root and _blob(root)) for name, (path, root) in origins)
        with self._writing():
            self._database.executemany("INSERT INTO files VALUES (?, ?, ?)", files)
            for table, named_ids in ("unsure", unsure), ("handed_out", handed_out):
                rows = ((_blob(name), ids) for name, ids in named_ids)
                self._database.executemany(f"INSERT INTO {table} VALUES (?, ?)", rows)
            self._database.commit()
            self._database.close()
            publish(self._draft, self._path)

    def close(self) -> None:
        self._cleanup.close()

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.Error) as error:
            cause = getattr(error, "strerror", None) or error
            raise OSError(f"{self._path} can't be written ({cause}).") from error


def digests_of(files: list[File]) -> dict[str, bytes | None]:
    """Give each file's digest by its name, or None for one that can't be read twice, or at all.

    Times are not trusted to tell of a change: a checkout changes them, and an edit need not.
    """
    # Threads help only where a file is large or far away.
    slow = {f.name: f for f in files if not f.version and (f.is_remote or f.size >= _BLOCK_BYTES)}
    threads = ThreadPoolExecutor(_DIGEST_THREADS)
    try:
        later = threads.map(_digest, slow.values())
        digests = {file.name: _digest(file) for file in files if file.name not in slow}
        return digests | dict(zip(slow, later, strict=True))
    finally:
        threads.shutdown(cancel_futures=True)


def _digest(file: File, release: str = __version__) -> bytes | None:
    if file.is_stdin:
        return None
    # A later release may read the same bytes better, so it reads them again.
    content = hashlib.sha256(release.encode())
    if file.version:
        # A bucket's own name for the content, which spares a download.
        content.update(f"\0{file.version}".encode(errors="surrogatepass"))
        return content.digest()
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


# A file's name need not be valid Unicode, which SQLite's text must be.
def _blob(text: str) -> bytes:
    return text.encode(errors="surrogatepass")


def _text(blob: bytes) -> str:
    return blob.decode(errors="surrogatepass")


def _as_json(settings: Settings) -> list[tuple[str, str]]:
    return [(name, json.dumps(value)) for name, value in settings.items()]


def _shown(value: str) -> str:
    return "not set" if value in ("null", "false", "[]") else value
