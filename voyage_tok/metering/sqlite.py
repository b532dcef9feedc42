"""A ledger in a SQLite file, or in memory."""

import os
import sqlite3
import time
from pathlib import Path

from ..error import LedgerError
from ..files import sqlite_uri
from .dialect import PATIENCE, Connection, LockedError

# The first with INSERT ... ON CONFLICT DO UPDATE.
_OLDEST = (3, 24)


class SQLite:
    """The `SqlDialect` of SQLite."""

    is_local = True
    clock = "NULL"
    keyed = "WITHOUT ROWID"
    tag = """json_extract(tags, '$."' || ? || '"')"""
    errors: tuple[type[Exception], ...] = (sqlite3.Error, OSError)

    def __init__(self, path: Path | None) -> None:
        if sqlite3.sqlite_version_info < _OLDEST:
            raise LedgerError(
                f"A meter needs SQLite 3.24 or later, and this Python has {sqlite3.sqlite_version}."
                " Use a Python with a newer one, or a postgresql:// ledger."
            )
        self._path = path
        self.name = str(path or "in memory")
        self._opened: list[int | None] = []

    def connect(self, create: bool) -> Connection:
        address = ":memory:"
        if self._path:
            if self._path.exists() and not self._path.is_file():
                raise self._not_a_ledger()
            if create:
                self._path.parent.mkdir(parents=True, exist_ok=True)
            elif not self._path.exists():
                raise LedgerError(f"There is no ledger at {self.name}. Check the path.")
            address = sqlite_uri(self._path, "rwc" if create else "rw")
        connection = sqlite3.connect(
            address, timeout=PATIENCE, isolation_level=None, check_same_thread=False, uri=True
        )
        # For a new file only. A commit writes a whole page of each table for one small row.
        connection.execute("PRAGMA page_size = 1024")
        return connection

    def is_new(self, connection: Connection) -> bool:
        try:
            names = [name for (name,) in connection.execute("SELECT name FROM sqlite_master")]
        except sqlite3.DatabaseError as error:
            if error.sqlite_errorcode == sqlite3.SQLITE_NOTADB:
                raise self._not_a_ledger() from error
            raise
        # SQLite takes a file of one byte for an empty database.
        stray = not names and self._path and self._path.stat().st_size == 1
        if stray or (names and "voyage_tok_ledger" not in names):
            raise self._not_a_ledger()
        return not names

    def prepare(self, connection: Connection) -> None:
        # A commit then survives the death of any process, without waiting for the disk.
        connection.execute("PRAGMA journal_mode = WAL").fetchall()
        connection.execute("PRAGMA synchronous = NORMAL")
        connection.execute("PRAGMA wal_autocheckpoint = 8000")
        connection.execute("SELECT 1 FROM voyage_tok_ledger").fetchall()  # Opens the log.
        connection.execute("PRAGMA busy_timeout = 0")
        self._opened = self._files()

    def begin(self, connection: Connection, deadline: float) -> None:
        # SQLite's own waits grow to 100 ms, for a lock that is held for a thousandth of that.
        started = time.monotonic()
        while True:
            try:
                connection.execute("BEGIN IMMEDIATE")
                return
            except sqlite3.OperationalError as error:
                if not self.is_passing(error):
                    raise
            if (now := time.monotonic()) >= deadline:
                raise LockedError
            time.sleep(min(0.0001 + (now - started) / 10, 0.01))

    def is_stale(self) -> bool:
        # A process that reads the file in any other way, as a scan of its folder does, loses its
        # locks. The next to close the ledger then takes itself for the last, and removes the log.
        return self._files() != self._opened

    def is_passing(self, error: Exception) -> bool:
        # A change of journal mode doesn't wait for the lock as other statements do.
        return getattr(error, "sqlite_errorcode", 0) & 0xFF == sqlite3.SQLITE_BUSY

    def explain(self, error: Exception) -> str:
        return str(error)

    def _files(self) -> list[int | None]:
        return [_inode(self.name), _inode(f"{self.name}-wal")] if self._path else []

    def _not_a_ledger(self) -> LedgerError:
        return LedgerError(
            f"{self.name} is not a voyage-tok ledger, and was left as it is. Name another file."
        )


def _inode(path: str) -> int | None:
    try:
        return os.stat(path).st_ino
    except OSError:
        return None
