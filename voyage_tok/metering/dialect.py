"""What a kind of database has to supply. All else about the ledger is written once."""

from collections.abc import Iterator, Sequence
from typing import Any, Protocol

# Seconds to wait for others to let go of the ledger, or for its server to answer.
PATIENCE = 20.0


class LockedError(Exception):
    """Someone else kept the ledger until the deadline."""


class Cursor(Protocol):
    def fetchone(self) -> Any: ...
    def fetchall(self) -> list[Any]: ...
    def __iter__(self) -> Iterator[Any]: ...


class Connection(Protocol):
    def execute(self, sql: str, parameters: Sequence[Any] = ..., /) -> Cursor: ...
    def close(self) -> None: ...


class SqlDialect(Protocol):
    """One kind of database. Statements mark their parameters with `?`.

    Attributes:
        name: The ledger's location, with no secret in it.
        is_local: Whether a transaction that has the lock is done at once, with no server to await.
        keyed: What follows a table's definition, if it is only ever reached by its key.
        tag: The value of the tag whose name is its parameter.
        clock: An expression for the seconds since 1970, or NULL if this machine's clock serves.
        errors: What the driver raises.
    """

    name: str
    is_local: bool
    keyed: str
    tag: str
    clock: str
    errors: tuple[type[Exception], ...]

    def connect(self, create: bool) -> Connection: ...

    def is_new(self, connection: Connection) -> bool:
        """Whether the tables are still to be made. Raises if they don't belong here."""

    def prepare(self, connection: Connection) -> None:
        """Make the settings that must wait until the database is known to be a ledger."""

    def begin(self, connection: Connection, deadline: float) -> None:
        """Start a transaction once no other process is in one, or raise by `deadline`."""

    def is_stale(self) -> bool:
        """Whether what the open connection writes would go unseen by others."""

    def is_passing(self, error: Exception) -> bool:
        """Whether the same work may succeed on a new connection."""

    def explain(self, error: Exception) -> str: ...
