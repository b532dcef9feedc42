"""Metering by hand: a `reserve` block, and `record` for a reply that had none."""

from contextlib import suppress
from types import TracebackType
from typing import Any, Self, TypeVar

from ..billing import replies
from ..billing.spend import NOTHING, UNKNOWN
from ..catalog import voyage_name
from ..error import InvalidRequestError
from ..wire.messages import Request, finish, is_billed
from .books import FORKED, Books
from .fates import Fate, fate_of_error
from .following import Following
from .hold import Charge, Hold
from .settling import enter_reply, fate_of_response
from .waiting import BLOCKING, ON_LOOP, Waiting

T = TypeVar("T")
_MAY_BE_A_COPY = (
    "record() got a reply in a block whose requests were all metered already. If it is a copy of "
    "one of theirs, such as its JSON, it has counted twice: leave out the call."
)
# The blocks that this thread or task is in, from the outermost in.
_open: Following[tuple["Reservation", ...]] = Following("reservations", (), leaves_process=False)


class Reservation:
    """A request's cost, held against the budgets. Use it once, with `with` or `async with`.

    Entering waits for the request's turn. If the block ends with no reply recorded, the cost is
    freed when its exception shows a refusal, and otherwise stays charged as unsettled.
    """

    def __init__(self, hold: Hold) -> None:
        self._hold = hold
        self._waiting: Waiting | None = None  # Set as the block is entered.
        self._around: tuple[Reservation, ...] = ()
        self._lines: set[str] = set()
        self._saw_counted_reply = False

    def record(self, reply: T) -> T:
        """Settle at what `reply` was billed, and return it. It takes what `Meter.record` takes.

        A reply is never lost to an exception: if it can't be read, the cost stays unsettled.
        """
        if self._waiting is None:
            raise InvalidRequestError("Call record() inside `with meter.reserve(...) as hold:`.")
        if _adds_nothing(self._hold.books, reply) or self._is_repeated_line(reply):
            self._saw_counted_reply = True
        else:
            if self._hold.has_children and not self._hold.tab.outstanding:
                self._hold.books.warn_once(_MAY_BE_A_COPY)
            _enter(self._hold, reply)
        if not self._hold.is_open:
            self._free_the_rest()
        self._hold.update(self._waiting)
        return reply

    def release(self) -> None:
        """Free the cost of whatever was not sent after all."""
        if self._waiting:
            self._hold.tab.rest = Fate.NEVER_SENT
            self._hold.update(self._waiting)

    def __enter__(self) -> Self:
        return finish(self._begin(BLOCKING))

    async def __aenter__(self) -> Self:
        return await self._begin(ON_LOOP)

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None
    ) -> None:
        assert self._waiting is not None
        _open.set(self._around)
        tab = self._hold.tab
        if error is not None and tab.outstanding and tab.rest is Fate.UNKNOWN:
            tab.fates.append(fate_of_error(error))
        self._free_the_rest()
        self._hold.close(self._waiting)

    async def __aexit__(
        self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None
    ) -> None:
        self.__exit__(kind, error, _)

    async def _begin(self, waiting: Waiting) -> Self:
        if self._waiting or not self._hold.is_open:
            raise InvalidRequestError(
                "A reservation is used once. Call reserve() for each attempt."
            )
        await self._hold.admit(waiting, self._hold.books.max_wait)
        self._waiting, self._around = waiting, _open.get()
        _open.set((*self._around, self))
        return self

    def _free_the_rest(self) -> None:
        """A block that has accounted for any request is trusted to have accounted for all."""
        if self._hold.tab.fates or self._hold.has_children or self._saw_counted_reply:
            self._hold.tab.rest = Fate.NEVER_SENT

    def _is_repeated_line(self, reply: object) -> bool:
        with suppress(InvalidRequestError):
            is_json = isinstance(reply, str | bytes | dict)
            if is_json and (read := replies.read_reply(reply)) and read.line:
                is_repeated = read.line in self._lines
                self._lines.add(read.line)
                return is_repeated
        return False


def enclosing(books: Books, model: str) -> Hold | None:
    """The hold of the `reserve` block around this thread or task, on this ledger and model."""
    block = _enclosing_block(books, model)
    return block._hold if block else None


def record(books: Books, reply: object, given: str | None) -> None:
    """Add a reply that had no reservation. `given` is the model that the caller named."""
    if _adds_nothing(books, reply):
        return
    sent = replies.request_of(reply) if replies.is_response(reply) else None
    request = Request(*sent, is_async=False) if sent else None
    charge = (
        _charge_in_hook(books, request, reply, given) if request else _charge(books, reply, given)
    )
    if charge is None:
        return
    if request and (block := _enclosing_block(books, voyage_name(request.model or charge.name))):
        block.record(reply)
        return
    if books.ledger.database.is_forked_copy:
        books.warn_once(FORKED)
    hold = Hold(books, charge)
    _enter(hold, reply, given)
    hold.close(BLOCKING)


def _enclosing_block(books: Books, model: str) -> Reservation | None:
    for block in reversed(_open.get()):
        hold = block._hold
        is_ours = hold.books.ledger.identity == books.ledger.identity
        if is_ours and hold.is_open and hold.charge.name == model:
            return block
    return None


def _adds_nothing(books: Books, reply: object) -> bool:
    """Whether a reply has been counted already, or came from litellm's cache."""
    counted, cached = books.counted, replies.cached_share(reply)
    if counted.has(reply) or cached == "all" or (cached == "some" and counted.is_instrumented):
        return True
    if counted.is_instrumented and replies.is_client_result(reply):
        with suppress(InvalidRequestError):
            read = replies.read_reply(reply)
            if read and counted.accounts_for(read.total_tokens):
                counted.remember(reply)
                return True
    return False


def _enter(hold: Hold, reply: Any, model: str | None = None) -> None:
    """Enter a reply in any of its forms. `model` overrules the one that it names."""

    def read() -> replies.Reply | None:
        found = replies.read_reply(reply)
        return found._replace(model=model) if found and model else found

    hold.books.counted.remember(reply)
    fate = _fate(hold.books, reply)
    if fate is Fate.ANSWERED:
        enter_reply(hold, read)
    else:
        hold.tab.fates.append(fate)


def _fate(books: Books, reply: Any) -> Fate:
    if replies.is_response(reply):
        return fate_of_response(books, reply.status_code, reply.headers)
    return Fate.ANSWERED


def _charge(books: Books, reply: object, given: str | None) -> Charge | None:
    """The model of a reply that the caller holds. A fault raises, as it can be passed again."""
    read = replies.read_reply(reply) if _fate(books, reply) is Fate.ANSWERED else None
    if read is None:
        return None
    name = given or read.model
    if name is None:
        raise InvalidRequestError("The reply doesn't name its model. Pass model=.")
    model = books.catalog.priced(name)
    read.tally(model)
    return Charge(model.name, model, NOTHING)


def _charge_in_hook(
    books: Books, asked: Request, response: Any, given: str | None
) -> Charge | None:
    """The model of a response to Voyage. An exception would take it from a hook's caller."""
    if _fate(books, response) is not Fate.ANSWERED or not is_billed("POST", asked.url):
        return None
    answered = Request("", replies.content_of(response), is_async=False)
    names = [each.model for each in (answered, asked) if books.is_voyage(each)]
    if not (given or names):
        return None
    return Charge(*books.model(given or names[0] or answered.model), UNKNOWN)
