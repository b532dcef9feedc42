"""Enter a reply on a hold's tab, at what it was billed."""

import functools
from collections.abc import Callable, Mapping

from ..billing.replies import Reply
from ..billing.spend import priced
from ..error import InvalidRequestError
from ..wire.messages import MOCK_HEADER
from .books import Books
from .database import log
from .fates import Fate, fate_of_status
from .hold import Hold


def fate_of_response(books: Books, status: int, headers: Mapping[str, str]) -> Fate:
    if books.is_real and MOCK_HEADER in headers:
        books.warn_once("A server with --mock answered. Its spend is left out of the ledger.")
        return Fate.NEVER_SENT
    return fate_of_status(status)


def enter_reply(hold: Hold, read: Callable[[], Reply | None]) -> int:
    """Enter what `read` gives, and return its tokens. None stands for a request that failed.

    A paid reply is never lost to an exception: if it can't be read, its cost stays unsettled.
    """
    try:
        reply = read()
        if reply is None:
            hold.tab.fates.append(Fate.REFUSED)
            return 0
        name, model = hold.charge.name, hold.charge.model
        # A fallback or a gateway may answer with another model than was asked for.
        if reply.model and reply.model != name:
            named = hold.books.catalog.get(reply.model)
            if named and named.price is not None:
                name, model = named.name, named
        billed = priced(model, reply.tally(model), batch_api=bool(reply.line))
    except (InvalidRequestError, ValueError) as error:
        log.warning("A reply of %s stays charged as unsettled. %s", hold.charge.name, error)
        hold.tab.fates.append(Fate.UNKNOWN)
        return 0
    hold.tab.add_reply(name, billed, has_own_row=bool(reply.line))
    if reply.line:
        lines = [(reply.line, name, billed)]
        hold.books.ledger.database.owe(functools.partial(hold.books.add_lines, lines, hold.scope))
    return billed.total_tokens
