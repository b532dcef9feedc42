"""Share each model's sliding minute among everyone on a ledger: searches first, then bulk work.

The server counts a request at some moment between its sending and its reply. So a request takes
its room from when it is let go until a minute after the reply.
"""

import math
from typing import NamedTuple

from ..billing.estimate import _UNPAID_REQUESTS_A_MINUTE, _UNPAID_TOKENS_A_MINUTE
from ..catalog import Model
from ..error import InvalidRequestError
from .database import Transaction

WINDOW = 60.0
# A request with no reply yet is taken to have reached the server within this many seconds.
GRACE = 10.0
# A waiter that is this many seconds late to ask again is taken for dead.
LEASE = 5.0
# Bulk work takes no more of the minute than the first share. Where searches use the rest, it still
# stops at the second, so that the next search finds room.
_BULK_SHARE, _FULL_SHARE = 0.93, 0.98
_NO_LIMIT = 1 << 50
_SUMS = "coalesce(sum(tokens), 0), coalesce(sum(requests), 0)"


class Load(NamedTuple):
    """Tokens and requests: what something takes of a minute, or what a minute allows."""

    tokens: int = 0
    requests: int = 0

    def plus(self, other: "Load") -> "Load":
        return Load(self.tokens + other.tokens, self.requests + other.requests)

    def minus(self, other: "Load") -> "Load":
        return Load(self.tokens - other.tokens, self.requests - other.requests)

    def times(self, share: float) -> "Load":
        return Load(math.ceil(self.tokens * share), math.ceil(self.requests * share))

    def at_least(self, other: "Load") -> "Load":
        return Load(max(self.tokens, other.tokens), max(self.requests, other.requests))


def checked_tier(tier: int | None) -> int | None:
    if tier is not None and (type(tier) is not int or not 0 <= tier <= 3):
        raise InvalidRequestError(f"tier is {tier!r}. Pass 1, 2, 3, or 0 for no payment method.")
    return tier


def limits(model: Model | None, tier: int | None) -> Load | None:
    """What a minute allows at this tier, or None if nothing is known or asked for."""
    if tier == 0:
        return Load(_UNPAID_TOKENS_A_MINUTE, _UNPAID_REQUESTS_A_MINUTE)
    if model is None or tier is None:
        return None
    return Load(tier * (model.tokens_per_minute or _NO_LIMIT), tier * model.requests_per_minute)


def check_fits(model: str, load: Load, limit: Load) -> None:
    if load.tokens > limit.tokens or load.requests > limit.requests:
        unit = "tokens" if load.tokens > limit.tokens else "requests"
        raise InvalidRequestError(
            f"This takes {getattr(load, unit):,} {unit}, and {model} allows "
            f"{getattr(limit, unit):,} a minute at this tier, so it can never be sent. Make "
            f"smaller requests with batches(max_tokens={limit.tokens}), and reserve each."
        )


class _Minute:
    """One model's row of sums over its turns, read within a transaction and written by `save`."""

    def __init__(self, transaction: Transaction, model: str) -> None:
        self._execute, self._now, self._model = (
            transaction.connection.execute,
            transaction.now,
            model,
        )
        row = self._execute(
            """SELECT tokens, requests, search_tokens, search_requests, paused_at, pause, seen
            FROM voyage_tok_minutes WHERE model = ?""",
            [model],
        ).fetchone() or (0, 0, 0, 0, 0.0, 0.0, 0.0)
        self.used, self.searched = Load(*row[:2]), Load(*row[2:4])
        self.paused_at, self.pause, seen = map(float, row[4:])
        if seen > self._now:
            self._follow_clock(seen - self._now)

    def count(self, change: Load, is_search: bool) -> None:
        self.used = self.used.plus(change)
        if is_search:
            self.searched = self.searched.plus(change)

    def drop(self, condition: str, value: object) -> None:
        """Take the turns that meet a condition out of the minute."""
        rows = f"FROM voyage_tok_turns WHERE model = ? AND {condition}"
        select = f"SELECT tokens, requests, is_search {rows}"
        if dropped := self._execute(select, [self._model, value]).fetchall():
            self._execute(f"DELETE {rows}", [self._model, value])
        for tokens, requests, is_search in dropped:
            self.count(Load(-tokens, -requests), is_search)

    def save(self) -> None:
        self._execute(
            """INSERT INTO voyage_tok_minutes VALUES (?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (model)
            DO UPDATE SET tokens = excluded.tokens, requests = excluded.requests,
            paused_at = excluded.paused_at, pause = excluded.pause, seen = excluded.seen,
            search_tokens = excluded.search_tokens, search_requests = excluded.search_requests""",
            [self._model, *self.used, self.paused_at, self.pause, *self.searched, self._now],
        )

    def _follow_clock(self, step: float) -> None:
        """The clock was set back, so every time that was noted by it goes back as far."""
        self.paused_at -= step
        self._execute(
            "UPDATE voyage_tok_turns SET ends = ends - ? WHERE model = ?", [step, self._model]
        )
        self._execute(
            "UPDATE voyage_tok_queue SET asked = asked - ?, ends = ends - ? WHERE model = ?",
            [step, step, self._model],
        )


class Turn:
    """One request's place in the queue, and then in the minute."""

    def __init__(self, id: str, model: str, load: Load, limit: Load, is_search: bool) -> None:
        self._id, self._model, self._load, self._limit = id, model, load, limit
        self._is_search = is_search
        self._has_waited = False
        self._as_taken: float | None = None  # When it entered the minute, unless resized since.

    def take(self, transaction: Transaction) -> float:
        """0 if the request may go now, or else the seconds after which to ask again."""
        execute, now, model = transaction.connection.execute, transaction.now, self._model
        minute = _Minute(transaction, model)
        minute.drop("ends <= ?", now)
        asked = self._leave_queue(transaction)
        bulk = minute.used.minus(minute.searched)
        is_bulk_behind = min(self._limit.times(0.5).minus(bulk)) > 0
        ahead = self._ahead(transaction, asked, is_bulk_behind)
        # A request goes before those ahead of it only if it leaves room for all of them.
        wanted = ahead.plus(self._load)
        room = self._limit if self._is_search or is_bulk_behind else self._limit.times(_FULL_SHARE)
        excess, bulk_excess = minute.used.plus(wanted).minus(room), Load()
        if not self._is_search:
            bulk_room = self._limit.times(_BULK_SHARE).at_least(self._load)
            bulk_excess = bulk.plus(wanted).minus(bulk_room)
        paused_for = minute.paused_at + minute.pause - now
        wait = 0.0
        if max(*excess, *bulk_excess, paused_for) <= 0:
            self._enter(transaction, minute, self._load, now + GRACE + WINDOW)
            self._as_taken = now
        else:
            # Those ahead may fill whole minutes that have yet to start.
            minutes = max(
                (want - 1) // most for want, most in zip(wanted, self._limit, strict=True)
            )
            wait = (
                WINDOW * minutes
                if minutes > 0
                else self._until_room(transaction, excess, bulk_excess)
            )
            # Room can come early, so ask again meanwhile; from far back in the queue, less often.
            wait = max(min(max(wait, paused_for), WINDOW / 60 * (1 + ahead.requests / 20)), 0.001)
            if not ahead.requests:
                execute("DELETE FROM voyage_tok_queue WHERE model = ? AND ends <= ?", [model, now])
            execute(
                "INSERT INTO voyage_tok_queue VALUES (?, ?, ?, ?, ?, ?, ?)",
                [self._id, model, *self._load, asked, now + wait + LEASE, int(self._is_search)],
            )
            self._has_waited = True
        minute.save()
        return wait

    def resize(self, transaction: Transaction, load: Load, ended: float | None) -> None:
        """Make `load` what the request takes. `ended` is None while it is still in flight."""
        if ended and self._as_taken and load == self._load and 0 <= ended - self._as_taken < GRACE:
            # The usual case, in which the sums stay as they are, and the turn only ends sooner.
            transaction.connection.execute(
                "UPDATE voyage_tok_turns SET ends = ? WHERE id = ? AND ends > ?",
                [ended + WINDOW, self._id, ended + WINDOW],
            )
            return
        self._as_taken = None
        minute = _Minute(transaction, self._model)
        minute.drop("id = ?", self._id)
        if load.requests:
            ends = WINDOW + (transaction.now + GRACE if ended is None else ended)
            self._enter(transaction, minute, load, ends)
        else:
            self._leave_queue(transaction)
        minute.save()

    def _enter(self, transaction: Transaction, minute: _Minute, load: Load, ends: float) -> None:
        transaction.connection.execute(
            "INSERT INTO voyage_tok_turns VALUES (?, ?, ?, ?, ?, ?)",
            [self._id, self._model, *load, ends, int(self._is_search)],
        )
        minute.count(load, self._is_search)

    def _leave_queue(self, transaction: Transaction) -> float:
        """Take the request out of the queue, and give the time when it first asked."""
        if not self._has_waited:
            return transaction.now
        execute, rows = transaction.connection.execute, "FROM voyage_tok_queue WHERE id = ?"
        row = execute(f"SELECT asked {rows}", [self._id]).fetchone()
        execute(f"DELETE {rows}", [self._id])
        return row[0] if row else transaction.now

    def _ahead(self, transaction: Transaction, asked: float, is_bulk_behind: bool) -> Load:
        """What waits ahead of this request: the earlier ones of its kind, and for bulk, searches.

        While bulk work has under half of the minute, its oldest request goes before the searches
        that came more than a minute after it. So a flood of them can't starve it.
        """
        execute = transaction.connection.execute
        waiting = "FROM voyage_tok_queue WHERE model = ? AND ends > ?"
        searches_until = asked if self._is_search else asked + WINDOW if is_bulk_behind else 1e18
        bulk_until = 0 if self._is_search else asked
        row = execute(
            f"""SELECT {_SUMS} {waiting}
            AND (is_search = 1 AND asked < ? OR is_search = 0 AND asked < ?)""",
            [self._model, transaction.now, searches_until, bulk_until],
        ).fetchone()
        ahead = Load(int(row[0]), int(row[1]))
        if self._is_search and is_bulk_behind:
            oldest = execute(
                f"""SELECT tokens, requests {waiting} AND is_search = 0 AND asked < ?
                ORDER BY asked LIMIT 1""",
                [self._model, transaction.now, asked - WINDOW],
            ).fetchone()
            ahead = ahead.plus(Load(*oldest or ()))
        return ahead

    def _until_room(self, transaction: Transaction, excess: Load, bulk_excess: Load) -> float:
        """Seconds until enough turns have ended, of any kind and of bulk work."""
        ends = transaction.now
        for tokens, requests, is_search, ending in transaction.connection.execute(
            """SELECT tokens, requests, is_search, ends FROM voyage_tok_turns
            WHERE model = ? ORDER BY ends""",
            [self._model],
        ):
            if max(*excess, *bulk_excess) <= 0:
                break
            excess, ends = excess.minus(Load(tokens, requests)), ending
            if not is_search:
                bulk_excess = bulk_excess.minus(Load(tokens, requests))
        # A request in flight may end at any moment, and then has one minute left.
        return min(float(ends - transaction.now), WINDOW)


def back_off(transaction: Transaction, model: str, sent: float) -> None:
    """Pause a model after a 429: twice as long as last time, if that was within the minute."""
    minute, now = _Minute(transaction, model), transaction.now
    resumed = minute.paused_at + minute.pause
    # Requests that were in flight together are refused together, and count as one refusal.
    if sent >= resumed:
        minute.pause = min(2 * minute.pause, WINDOW) if now < resumed + WINDOW else WINDOW / 12
        minute.paused_at = now
    minute.save()
