"""A manifest: each file's digest and its chunks' ids, and no text. It is a SQLite file."""

import json
import os
import shutil
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from ..error import InvalidRequestError
from ..files import partial_beside

FORMAT = 1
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
"""

Settings = dict[str, object]


class Row(NamedTuple):
    """Some of a file's chunks. A file with no digest is read again next time."""

    name: bytes
    digest: bytes | None
    ids: bytes
    # Where an input is several chunks, a digest of each input's ids.
    documents: bytes


def is_manifest(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(100).startswith(_APPLICATION_ID, _APPLICATION_ID_AT)


class Manifest:
    def __init__(self, path: Path, settings: Settings) -> None:
        self._path = path = path / NAME if path.is_dir() else path
        if not path.is_file() or not is_manifest(path):
            cause = "is not a manifest" if path.exists() else "does not exist"
            raise InvalidRequestError(
                f"{path} {cause}. Pass --since (since=) a file that --save wrote, or a folder "
                "that batch wrote. On a first run, leave it out."
            )
        address = f"{path.absolute().as_uri()}?mode=ro&immutable=1"
        self._database = sqlite3.connect(address, uri=True, check_same_thread=False)
        try:
            self._check(settings)
        except BaseException:
            self.close()
            raise

    def digests(self) -> dict[bytes, bytes | None]:
        return dict(self._query("SELECT name, digest FROM runs"))

    def rows(self, name: bytes | None = None) -> Iterator[Row]:
        which = "" if name is None else " WHERE name = ?"
        return map(Row._make, self._query(f"SELECT * FROM runs{which}", *[name] * bool(which)))

    def close(self) -> None:
        self._database.close()

    def _check(self, settings: Settings) -> None:
        ((version,),) = self._query("PRAGMA user_version")
        if version > FORMAT:
            raise InvalidRequestError(
                f"{self._path} is a manifest of format {version}, and this release reads up to "
                f"{FORMAT}. Upgrade voyage-tok."
            )
        stored = dict(self._query("SELECT name, value FROM settings"))
        other = [
            f"{name} was {_shown(stored.get(name, 'null'))} and is {_shown(value)}"
            for name, value in _encoded(settings)
            if stored.get(name, "null") != value
        ]
        if other:
            raise InvalidRequestError(
                f"{self._path} was made with other settings: {'; '.join(other)}. Use the same "
                "settings, or leave out --since (since=) to start again."
            )

    def _query(self, statement: str, *values: object) -> Iterator[tuple]:  # type: ignore[type-arg]
        try:
            # Not `yield from`, which would close the cursor after the database.
            for row in self._database.execute(statement, values):  # noqa: UP028
                yield row
        except sqlite3.Error as error:
            raise InvalidRequestError(
                f"{self._path} is damaged ({error}). Leave out --since (since=) to start again."
            ) from error


class Draft:
    """A manifest that is being written beside `path`, where it appears whole or not at all."""

    def __init__(self, path: Path, settings: Settings) -> None:
        self.path, self._partial = path, partial_beside(path)
        with self._writing():
            path.parent.mkdir(parents=True, exist_ok=True)
            self._database = sqlite3.connect(self._partial, check_same_thread=False)
        try:
            with self._writing():
                self._database.executescript(_SCHEMA)
                self._database.executemany("INSERT INTO settings VALUES (?, ?)", _encoded(settings))
        except BaseException:
            self.close()
            raise

    def add(self, rows: Iterable[Row]) -> None:
        with self._writing():
            self._database.executemany("INSERT INTO runs VALUES (?, ?, ?, ?)", rows)

    def drop(self, name: bytes) -> None:
        with self._writing():
            self._database.execute("DELETE FROM runs WHERE name = ?", [name])

    def read_again(self, name: bytes) -> None:
        with self._writing():
            self._database.execute("UPDATE runs SET digest = NULL WHERE name = ?", [name])

    def publish(self) -> None:
        with self._writing():
            self._database.commit()
            self._database.close()
            self._partial.replace(self.path)

    def close(self) -> None:
        self._database.close()
        self._partial.unlink(missing_ok=True)

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.Error) as error:
            cause = getattr(error, "strerror", None) or error
            raise OSError(f"{self.path} can't be written ({cause}).") from error


def check_saving(path: Path) -> None:
    if path.exists() and not (path.is_file() and (is_manifest(path) or not path.stat().st_size)):
        raise InvalidRequestError(
            f"{path} exists, and is not a manifest. Move it, or choose another place."
        )


def copy(manifest: Path, path: Path) -> None:
    partial = partial_beside(path)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        os.replace(shutil.copyfile(manifest, partial), path)
    finally:
        with suppress(OSError):
            partial.unlink()


def _encoded(settings: Settings) -> list[tuple[str, str]]:
    return [(name, json.dumps(value)) for name, value in settings.items()]


def _shown(value: str) -> str:
    return "not set" if value in ("null", "false", "[]") else value
