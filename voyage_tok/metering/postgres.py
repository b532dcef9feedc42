"""A ledger on a PostgreSQL server, on psycopg."""

import functools
import re
import time
from collections.abc import Generator, Sequence
from typing import Any, cast
from urllib.parse import unquote

from ..error import LedgerError
from .dialect import PATIENCE, Connection, Cursor

_CONNECT_SECONDS = 10
_LOCK = int.from_bytes(b"voyagetk")
# Seconds past its lock's timeout after which a server that says nothing is taken to have frozen.
_SILENCE = 1.0
# A report on a large ledger may take longer than any transaction.
_READ_SECONDS = 3 * PATIENCE


class PostgreSQL:
    """The `SqlDialect` of PostgreSQL.

    It keeps nothing in the session, neither settings nor prepared statements, since a pooler such
    as PgBouncer lends that to other programs between transactions.
    """

    is_local = False
    keyed = ""
    tag = "(CAST(tags AS json) ->> CAST(? AS text))"
    clock = "CAST(extract(epoch FROM clock_timestamp()) AS double precision)"

    def __init__(self, url: str) -> None:
        try:
            import psycopg
        except ImportError as error:
            raise LedgerError(
                "A PostgreSQL ledger needs psycopg. Install voyage-tok with its `postgres` extra."
            ) from error
        self._psycopg = psycopg
        self._url = url
        self.errors: tuple[type[Exception], ...] = (psycopg.Error, UnicodeError)
        # A password that wasn't escaped may hold any of the URL's own punctuation.
        public, *rest = re.split(r"(?i)[?&]\w*password=", url)
        user, _, place = public.partition("://")[2].rpartition("@")
        self.name = f"postgresql://{place.partition('?')[0]}"
        secrets = " ".join([user.partition(":")[2], *(each.partition("&")[0] for each in rest)])
        self._secrets = set(re.findall(r"\w+", f"{secrets} {unquote(secrets)}"))

    def connect(self, create: bool) -> Connection:
        # The URL's own settings win. These end a wait on a server that has vanished.
        defaults: dict[str, Any] = {
            "connect_timeout": _CONNECT_SECONDS,
            "tcp_user_timeout": int(PATIENCE * 1000),
            "keepalives_idle": _CONNECT_SECONDS,
        }
        settings: dict[str, Any] = defaults | self._psycopg.conninfo.conninfo_to_dict(self._url)
        kind = _impatient_connection(self._psycopg)
        return _Batching(kind.connect(autocommit=True, prepare_threshold=None, **settings))

    def is_new(self, connection: Connection) -> bool:
        return not connection.execute(
            "SELECT 1 FROM pg_class WHERE relname = ? AND pg_table_is_visible(oid)",
            ["voyage_tok_ledger"],
        ).fetchall()

    def prepare(self, connection: Connection) -> None:
        pass

    def begin(self, connection: Connection, deadline: float) -> None:
        assert isinstance(connection, _Batching)
        seconds = max(deadline - time.monotonic(), 0.001)
        # The second setting frees the lock of a client that froze, or whose machine vanished.
        connection.begin(
            f"""BEGIN ISOLATION LEVEL READ COMMITTED;
            SET LOCAL lock_timeout = {seconds * 1000:.0f};
            SET LOCAL idle_in_transaction_session_timeout = {PATIENCE * 500:.0f};
            SELECT pg_advisory_xact_lock({_LOCK})""",
            seconds + _SILENCE,
        )

    def is_stale(self) -> bool:
        return False

    def is_passing(self, error: Exception) -> bool:
        # No state: the connection failed. 08 and 57P: it was lost or ended. 25P03: we froze.
        state = getattr(error, "sqlstate", None)
        if state is None:
            return isinstance(error, self._psycopg.OperationalError)
        return bool(state.startswith(("08", "57P", "25P03")))

    def explain(self, error: Exception) -> str:
        message = str(error).strip().partition("\n")[0]
        return re.sub(r"\w+", lambda word: "***" if word[0] in self._secrets else word[0], message)


class _Batching:
    """A connection that holds back a transaction's writes, and sends them with its next read.

    Each round trip is made while everyone else waits for the lock, so there should be few.
    """

    def __init__(self, connection: Any) -> None:
        self._connection = connection
        self._held: list[str] = []
        self._is_in_transaction = False

    def begin(self, sql: str, patience: float) -> None:
        self._held, self._is_in_transaction = [sql], True
        self._connection.patience = patience

    def execute(self, sql: str, parameters: Sequence[Any] = (), /) -> Cursor:
        if sql == "ROLLBACK":
            self._held.clear()
        self._held.append(_spelled(sql) % tuple(map(self._connection.literal, parameters)))
        cursor: Any = None
        is_last = sql in ("COMMIT", "ROLLBACK")
        if is_last or sql.startswith("SELECT") or not self._is_in_transaction:
            batch, self._held = ";".join(self._held), []
            if not self._is_in_transaction:
                self._connection.patience = _READ_SECONDS
            self._is_in_transaction &= not is_last
            cursor = self._connection.execute(batch)
            while cursor.nextset():
                pass
        return cast(Cursor, cursor)

    def close(self) -> None:
        self._connection.close()


@functools.cache
def _impatient_connection(psycopg: Any) -> Any:
    class ImpatientConnection(psycopg.Connection):  # type: ignore[misc]
        """Gives up on a server that has frozen, which no timeout of TCP or of its own would end."""

        patience = _READ_SECONDS

        def literal(self, value: object) -> str:
            """A number or a text as SQL. libpq quotes it, since `sql.Literal` is slow."""
            if isinstance(value, int | float):
                return repr(value)
            encoding = self.info.encoding
            quoted = psycopg.pq.Escaping(self.pgconn).escape_literal(str(value).encode(encoding))
            return str(quoted, encoding)

        def wait(self, steps: Any, *arguments: Any, **options: Any) -> Any:
            return super().wait(self._until_late(steps), *arguments, **options)

        def _until_late(self, steps: Generator[Any, Any, Any]) -> Generator[Any, Any, Any]:
            # psycopg resumes a waiting generator ten times a second.
            deadline, ready = time.monotonic() + self.patience, None
            try:
                while time.monotonic() < deadline:
                    ready = yield steps.send(ready)
            except StopIteration as stop:
                return stop.value
            self.pgconn.finish()
            raise psycopg.OperationalError("the server does not answer")

    return ImpatientConnection


@functools.lru_cache(256)
def _spelled(sql: str) -> str:
    # The space keeps a minus sign and a negative value from making a comment.
    return sql.replace("?", " %s")
