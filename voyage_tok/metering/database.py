"""One connection to a ledger: its transactions, and what follows a failure."""

import atexit
import logging
import os
import threading
import time
import weakref
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, TypeVar

from ..error import LedgerError
from . import schema
from .dialect import PATIENCE, Connection, LockedError, SqlDialect
from .location import Location

T = TypeVar("T")
log = logging.getLogger("voyage_tok")
_RETRY_SECONDS = 0.05
_SICK_RETRY_SECONDS = 0.5
# A long backlog is written in several transactions, so that none keeps others waiting for long.
_OWED_AT_ONCE = 200


@dataclass(slots=True)
class Transaction:
    """A transaction on the ledger. While it lasts, no one else changes the ledger.

    Attributes:
        now: Seconds since 1970, by a clock that everyone on the ledger shares.
        began: The same moment by this process's steady clock, or just before it.
        revision: Changes whenever the ledger's budgets do.
        afterwards: Called once it is committed, and the ledger is free again.
    """

    connection: Connection
    now: float
    began: float
    revision: str
    afterwards: list[Callable[[], object]] = field(default_factory=list)

    def time_of(self, moment: float) -> float:
        """The ledger's time for a moment of `time.monotonic`, which no one can set back."""
        return self.now + moment - self.began


class UnavailableError(LedgerError):
    """The ledger is there, but can't be used just now: it is locked, say, or its disk is full."""


Work = Callable[[Transaction], T]


def opened(location: Location, create: bool, upgrade: bool) -> "Database":
    """This process's one connection to a ledger, however many meters and copies use it."""
    with _forking:
        key = location or object()
        database = _databases.get(key) or _databases.setdefault(key, Database(location))
    database.open(create, upgrade)
    return database


class Database:
    """Runs work on the ledger, in the caller's thread or in one of its own.

    Work must be safe to repeat, since a commit whose answer was lost is tried again.

    Attributes:
        is_sick: Whether the ledger has failed or been late since its last transaction.
        has_stored_budgets: Whether it had any when a meter of this process last looked.
        is_forked_copy: Whether it lives in the memory of the process that this one was forked from.
    """

    def __init__(self, location: Location) -> None:
        self.dialect = _dialect(location)
        self.in_memory = location is None
        self.is_sick = self.has_stored_budgets = self.is_forked_copy = False
        self._lock = threading.Lock()
        self._connection: Connection | None = None
        self._close: Callable[[], object] = lambda: None
        self._backlog: list[Work[object]] = []
        self._forget_helper()

    def open(self, create: bool, upgrade: bool) -> None:
        """Check the ledger. Only here is one made: one that vanishes must not start again at 0."""

        def check(connection: Connection) -> None:
            if upgrade and self._verify(connection, create) < schema.FORMAT:
                schema.upgrade(connection, self.dialect, time.monotonic() + PATIENCE)

        # A file that others are making is waited for. A wrong address is reported at once.
        self._use(check, PATIENCE, create, retry=self.dialect.is_local)

    def read(self, work: Callable[[Connection], T]) -> T:
        """Run work that only reads, and so needs no transaction."""
        if self._backlog:
            self.transact(_nothing)
        return self._use(work, PATIENCE)

    def transact(self, work: Work[T], patience: float | None = None) -> T:
        """Run `work` in this thread, after all that is owed."""
        while len(self._backlog) > _OWED_AT_ONCE:
            self._transact(_nothing, patience)
        return self._transact(work, patience)

    def start(self, work: Work[T], here_for: float, patience: float = 0) -> "Future[T]":
        """Run `work` here if the ledger is free within `here_for` seconds, or else in a thread.

        So a caller chooses how long it waits, and no thread of an event loop ever does.
        """
        future: Future[T] = Future()
        if threading.current_thread() is self._helper:  # From a callback: it can't await itself.
            self._fulfil(future, work, PATIENCE)
            return future
        if self.dialect.is_local and self._connection and not self.is_sick:
            with suppress(_BusyError):
                self._fulfil(future, work, here_for, passing=_BusyError)
                return future
        with self._helper_lock:
            self._jobs.append((future, work, max(patience, PATIENCE)))
            self._has_news.set()
        self._wake_helper()
        return future

    def owe(self, work: Work[object]) -> None:
        """Have `work` done before this process next reads or writes the ledger. Never waits."""
        self._backlog.append(work)

    def catch_up(self, here_for: float) -> "Future[None] | None":
        """Start on what is owed. While the ledger is sick, that is left to the background."""
        future = None if self.is_sick else self.start(_nothing, here_for)
        if self.is_sick:
            self._wake_helper()
        return future

    def failure(
        self, cause: str, kind: type[UnavailableError] = UnavailableError
    ) -> UnavailableError:
        return kind(
            f"The ledger {self.dialect.name} can't be used ({cause}). "
            "Check its location, its permissions, the free space and any server."
        )

    def fall_sick(self, error: BaseException) -> None:
        """Note a failure or a delay, and say so once for each spell."""
        if not self.is_sick:
            self.is_sick = True
            log.warning("%s What is owed to it will be written when it is back.", error)

    def _fulfil(
        self, future: "Future[T]", work: Work[T], patience: float, passing: Any = ()
    ) -> None:
        try:
            future.set_result(self.transact(work, patience))
        except passing:
            raise
        except Exception as error:
            if isinstance(error, UnavailableError):
                self.fall_sick(error)
            elif self._backlog:  # Waiting won't mend it, so each request will ask and be told.
                self.is_sick = False
                log.error("%s Spend is left unwritten.", error)
            future.set_exception(error)

    def _forget_helper(self) -> None:
        self._helper_lock = threading.Lock()
        self._has_news = threading.Event()
        self._helper: threading.Thread | None = None
        self._jobs: deque[tuple[Future[Any], Work[Any], float]] = deque()

    def _wake_helper(self) -> None:
        with self._helper_lock:
            if self._helper:
                return
            # No daemon, so that a worker process doesn't end with spend unwritten.
            self._helper = threading.Thread(
                target=self._help, name="voyage_tok-ledger", daemon=False
            )
        try:
            self._helper.start()
        except RuntimeError:  # The interpreter is shutting down.
            self._help()

    def _help(self) -> None:
        """Do the jobs in order, and then write what is owed, for as long as waiting may help."""
        is_hopeless = False
        while True:
            with self._helper_lock:
                self._has_news.clear()
                is_hopeless |= self.is_sick and not threading.main_thread().is_alive()
                if not self._jobs and (is_hopeless or not self._backlog):
                    self._helper = None
                    return
                job = self._jobs.popleft() if self._jobs else None
            if job is None and self.is_sick and self._has_news.wait(_SICK_RETRY_SECONDS):
                continue
            future, work, patience = job or (Future(), _nothing, PATIENCE)
            if work is _nothing and not self._backlog:
                future.set_result(None)
            elif future.set_running_or_notify_cancel():
                self._fulfil(future, work, patience)
                is_hopeless = future.exception() is not None and not self.is_sick

    def _transact(self, work: Work[T], patience: float | None) -> T:
        patience = PATIENCE if patience is None else patience
        deadline = time.monotonic() + patience

        def atomically(connection: Connection) -> tuple[T, Transaction]:
            self.dialect.begin(connection, deadline)
            began = time.monotonic()
            found, revision, now = connection.execute(
                f"SELECT format, revision, {self.dialect.clock} FROM voyage_tok_ledger"
            ).fetchone()
            schema.checked_format(found, self.dialect)
            transaction = Transaction(connection, now or time.time(), began, revision)
            for each in (owed := self._backlog[:_OWED_AT_ONCE]):
                each(transaction)
            result = work(transaction)
            connection.execute("COMMIT")
            del self._backlog[: len(owed)]
            self.is_sick = False
            return result, transaction

        result, transaction = self._use(atomically, patience)
        for each in transaction.afterwards:
            each()
        return result

    def _use(
        self,
        work: Callable[[Connection], T],
        patience: float,
        create: bool = False,
        retry: bool = True,
    ) -> T:
        deadline = time.monotonic() + patience
        while True:
            if not self._lock.acquire(timeout=max(0, deadline - time.monotonic())):
                raise self.failure("it is locked", _BusyError)
            # A connection may have died since its last use, which says nothing about a new one.
            may_retry = retry or self._connection is not None
            try:
                return self._attempt(work, create)
            except LockedError:
                raise self.failure("it is locked", _BusyError) from None
            except self.dialect.errors as error:
                is_passing = self.dialect.is_passing(error)
                if not (is_passing and may_retry and time.monotonic() < deadline):
                    kind = _BusyError if is_passing else UnavailableError
                    # Not chained, as the driver's message may quote a password.
                    raise self.failure(self.dialect.explain(error), kind) from None
            finally:
                self._lock.release()
            time.sleep(_RETRY_SECONDS)

    def _attempt(self, work: Callable[[Connection], T], create: bool) -> T:
        if self._connection and self.dialect.is_stale():
            self._disconnect()
        connection = self._connection or self._connect(create)
        try:
            return work(connection)
        except BaseException as error:
            with suppress(*self.dialect.errors):
                connection.execute("ROLLBACK")
            if isinstance(error, self.dialect.errors):
                self._disconnect()
            raise

    def _connect(self, create: bool) -> Connection:
        connection = self.dialect.connect(create)
        try:
            self._verify(connection, create)
            self.dialect.prepare(connection)
        except BaseException:
            connection.close()
            raise
        self._connection = connection
        self._close = weakref.finalize(self, connection.close)
        # At exit, other threads and handlers may still have spend to write.
        self._close.atexit = False
        return connection

    def _verify(self, connection: Connection, create: bool) -> int:
        """The format of the ledger, which is made first if it is missing and may be."""
        if found := schema.format_of(connection, self.dialect):
            return found
        if not create:
            raise LedgerError(f"There is no ledger in {self.dialect.name}. Check the name.")
        schema.upgrade(connection, self.dialect, time.monotonic() + PATIENCE)
        return schema.FORMAT

    def _disconnect(self) -> None:
        if not self.in_memory:
            self._connection = None
            with suppress(*self.dialect.errors):
                self._close()


class _BusyError(UnavailableError):
    """The ledger may be usable after a longer wait."""


def _nothing(transaction: Transaction) -> None:
    """The work of a transaction that is only for what is owed."""


def _dialect(location: Location) -> SqlDialect:
    if isinstance(location, str):
        from .postgres import PostgreSQL

        return PostgreSQL(location)
    from .sqlite import SQLite

    return SQLite(location)


_databases: weakref.WeakValueDictionary[object, Database] = weakref.WeakValueDictionary()
_forking = threading.Lock()


def _before_fork() -> None:
    """Neither SQLite's locks nor a server's socket can be shared with a child."""
    _forking.acquire()
    for database in _databases.values():
        database._lock.acquire()
        database._disconnect()


def _after_fork(in_child: bool) -> None:
    for database in _databases.values():
        if in_child:
            database._backlog.clear()
            database._forget_helper()
            database.is_forked_copy = database.in_memory
        database._lock.release()
    _forking.release()


@atexit.register
def _finish() -> None:
    for database in list(_databases.values()):
        try:
            if database._backlog:
                database.transact(_nothing, PATIENCE / 4)
        except LedgerError as error:
            log.error("%s This process ends with spend unwritten.", error)
        # The last to close a SQLite ledger folds its log back into the one file.
        if database._lock.acquire(timeout=1):
            database._disconnect()
            database._lock.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_before_fork,
        after_in_parent=lambda: _after_fork(in_child=False),
        after_in_child=lambda: _after_fork(in_child=True),
    )
