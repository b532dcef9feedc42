"""What became of a request, judged from its status or from its client's error."""

import enum
import traceback
from collections.abc import Iterator

from ..wire.messages import is_unsent

# For a client that no adapter watched: the errors of httpx, urllib3, requests and aiohttp which
# mean that no byte of the request left. They go by name, so that no library has to be imported.
_NEVER_SENT = {
    "ClientConnectorError",
    "ConnectError",
    "ConnectTimeout",
    "ConnectTimeoutError",
    "ConnectionRefusedError",
    "ConnectionTimeoutError",
    "InvalidHeader",
    "InvalidSchema",
    "InvalidURL",
    "LocalProtocolError",
    "MissingSchema",
    "PoolTimeout",
    "SSLCertVerificationError",
    "UnsupportedProtocol",
    "gaierror",
}
_MAX_CAUSES = 10


class Fate(enum.Enum):
    """What became of a request. Only an answered one is billed, and an unknown one may be."""

    ANSWERED = enum.auto()
    NEVER_SENT = enum.auto()
    REFUSED = enum.auto()
    RATE_LIMITED = enum.auto()
    UNKNOWN = enum.auto()


def fate_of_status(status: int) -> Fate:
    if 200 <= status < 300:
        return Fate.ANSWERED
    if status == 429:
        return Fate.RATE_LIMITED
    # These come from something in between that gave up, perhaps after Voyage did the work.
    return Fate.UNKNOWN if status in (408, 499, 502) or status > 503 else Fate.REFUSED


def fate_of_error(error: BaseException) -> Fate:
    kinds = {kind.__name__ for cause in _causes(error) for kind in type(cause).__mro__}
    if kinds & _NEVER_SENT or any(map(_ended_before_sending, _causes(error))):
        return Fate.NEVER_SENT
    # litellm gives a lost connection a status of its own making.
    if "APIConnectionError" not in kinds:
        for holder in (error, getattr(error, "response", None)):
            for name in ("http_status", "status_code", "status"):
                if isinstance(status := getattr(holder, name, None), int) and status >= 300:
                    return fate_of_status(status)
    return Fate.UNKNOWN


def _ended_before_sending(error: BaseException) -> bool:
    frames = traceback.walk_tb(error.__traceback__)
    return is_unsent(error) or any(frame.f_code.co_name == "do_handshake" for frame, _ in frames)


def _causes(error: object) -> Iterator[BaseException]:
    """The error, and each one that it wraps."""
    for _ in range(_MAX_CAUSES):
        if not isinstance(error, BaseException):
            return
        yield error
        # `__context__` may be an earlier attempt's failure, but is all that litellm leaves.
        context = error.__context__ if type(error).__module__.startswith("litellm.") else None
        error = error.__cause__ or context or next(iter(error.args), None)
