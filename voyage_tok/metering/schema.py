"""The ledger's tables, as the steps that lead from an empty database to each format.

`requests` is the record. `totals` sums it by tags, day and model, and `days` by day and model.
`spent` has a running cost for every budget of each kind (a period and tags' names) in `kinds`.
`limits` holds the stored budgets, and `alerts` the thresholds that have been announced.
`minutes`, `turns` and `queue` are for pacing.
"""

from ..billing.spend import COUNTS, MONEY
from ..error import LedgerError
from .dialect import Connection, SqlDialect

FORMAT = 2
# Money is two integers, billionths of a dollar and billionths of those, so that SQL sums exactly.
FIGURES = [*(f"{name}_{unit}" for name in MONEY for unit in ("nano", "atto")), *COUNTS]
_TYPED = ", ".join(f"{name} BIGINT NOT NULL" for name in FIGURES)

_FORMAT_1 = [
    "CREATE TABLE voyage_tok_ledger (format INTEGER NOT NULL)",
    "INSERT INTO voyage_tok_ledger VALUES (1)",
    f"""CREATE TABLE voyage_tok_requests (
        id TEXT PRIMARY KEY, at DOUBLE PRECISION NOT NULL, model TEXT NOT NULL,
        tags TEXT NOT NULL, {_TYPED}) {{keyed}}""",
    f"""CREATE TABLE voyage_tok_totals (
        tags TEXT, day TEXT, model TEXT, {_TYPED}, PRIMARY KEY (tags, day, model)) {{keyed}}""",
    f"""CREATE TABLE voyage_tok_days (
        day TEXT, model TEXT, {_TYPED}, PRIMARY KEY (day, model)) {{keyed}}""",
    "CREATE TABLE voyage_tok_budgets (kind TEXT PRIMARY KEY) {keyed}",
    """CREATE TABLE voyage_tok_spent (
        budget TEXT PRIMARY KEY, nano BIGINT NOT NULL, atto BIGINT NOT NULL) {keyed}""",
    """CREATE TABLE voyage_tok_minutes (
        model TEXT PRIMARY KEY, tokens BIGINT NOT NULL, requests BIGINT NOT NULL,
        paused_at DOUBLE PRECISION NOT NULL, pause DOUBLE PRECISION NOT NULL) {keyed}""",
    """CREATE TABLE voyage_tok_turns (
        id TEXT PRIMARY KEY, model TEXT NOT NULL, tokens BIGINT NOT NULL,
        requests BIGINT NOT NULL, ends DOUBLE PRECISION NOT NULL) {keyed}""",
    "CREATE INDEX voyage_tok_turns_by_end ON voyage_tok_turns (model, ends)",
    """CREATE TABLE voyage_tok_queue (
        id TEXT PRIMARY KEY, model TEXT NOT NULL, tokens BIGINT NOT NULL,
        requests BIGINT NOT NULL, asked DOUBLE PRECISION NOT NULL,
        ends DOUBLE PRECISION NOT NULL) {keyed}""",
]
_FORMAT_2 = [
    # Release 0.2.0 checks the format only as it connects, but reads this table before it sends.
    # With the name gone, a process of it that is still running fails, and ignores no budget.
    "ALTER TABLE voyage_tok_budgets RENAME TO voyage_tok_kinds",
    # It changes whenever `kinds` or `limits` do, so that processes can keep them in memory.
    "ALTER TABLE voyage_tok_ledger ADD COLUMN revision TEXT NOT NULL DEFAULT ''",
    """CREATE TABLE voyage_tok_limits (
        period TEXT, tags TEXT, dollars TEXT NOT NULL, PRIMARY KEY (period, tags)) {keyed}""",
    "CREATE TABLE voyage_tok_alerts (alert TEXT PRIMARY KEY) {keyed}",
    "ALTER TABLE voyage_tok_minutes ADD COLUMN search_tokens BIGINT NOT NULL DEFAULT 0",
    "ALTER TABLE voyage_tok_minutes ADD COLUMN search_requests BIGINT NOT NULL DEFAULT 0",
    "ALTER TABLE voyage_tok_minutes ADD COLUMN seen DOUBLE PRECISION NOT NULL DEFAULT 0",
    "ALTER TABLE voyage_tok_turns ADD COLUMN is_search INTEGER NOT NULL DEFAULT 0",
    "ALTER TABLE voyage_tok_queue ADD COLUMN is_search INTEGER NOT NULL DEFAULT 0",
    "UPDATE voyage_tok_ledger SET format = 2",
]


def format_of(connection: Connection, dialect: SqlDialect) -> int:
    """The ledger's format, or 0 for an empty database. Raises if it is newer than ours."""
    if dialect.is_new(connection):
        return 0
    (found,) = connection.execute("SELECT max(format) FROM voyage_tok_ledger").fetchone()
    return checked_format(found, dialect)


def checked_format(found: int, dialect: SqlDialect) -> int:
    if found not in range(1, FORMAT + 1):
        raise LedgerError(
            f"The ledger {dialect.name} has format {found}, and this release reads "
            f"format {FORMAT}. A newer release wrote it: upgrade voyage-tok."
        )
    return found


def upgrade(connection: Connection, dialect: SqlDialect, deadline: float) -> None:
    """Bring an empty database or an older ledger to the present format, in one transaction."""
    dialect.begin(connection, deadline)
    # Asked again under the lock, since another process may have done it meanwhile.
    for statements in [_FORMAT_1, _FORMAT_2][format_of(connection, dialect) :]:
        for statement in statements:
            connection.execute(statement.format(keyed=dialect.keyed))
    connection.execute("COMMIT")
