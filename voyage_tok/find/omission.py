"""Why a file is not counted, as a value that can be compared, and as a sentence for the report."""

from typing import NamedTuple

from ..display import scrubbed
from ..error import InvalidRequestError, VoyageError
from ..text.inputs import UncountableTextError


class SkipError(InvalidRequestError):
    """The file is sound, but holds nothing that the model would be sent."""


class Omission(NamedTuple):
    """Why a file or a folder is skipped, or has failed.

    One that code must tell from others is a constant, such as `names.HIDDEN`, and is compared
    whole. Nothing looks into the words.

    Attributes:
        cause: Continues a sentence that starts with the path, as in "is hidden.".
        failed: Whether content is lost, so that the report is incomplete.
        fix: A sentence that says how to have it counted, if `cause` has none.
    """

    cause: str
    failed: bool = False
    fix: str = ""

    @property
    def reason(self) -> str:
        """What the report says after the path."""
        return f"{self.cause} {self.fix}".rstrip()

    def error(self) -> InvalidRequestError:
        """The exception that leaves a file out for this reason. `omission` turns it back."""
        return (InvalidRequestError if self.failed else SkipError)(self.reason)


_MISSING = Omission("does not exist, or is a broken link.", failed=True, fix="Check the path.")
_NOT_THERE, _NOT_ALLOWED = (404, 410), (400, 401, 403)


def omission(error: Exception) -> Omission:
    """Say what an exception means for the file that was being opened or read."""
    if isinstance(error, UncountableTextError):
        return Omission(error.cause, failed=True)
    if isinstance(error, VoyageError):
        return Omission(str(error), failed=not isinstance(error, SkipError))
    status = _http_status(error) or _http_status(error.__cause__)
    if status and status not in _NOT_THERE:
        fix = "Check your credentials." if status in _NOT_ALLOWED else "Try again later."
        cause = (
            f"was refused by its server with HTTP {status} ({_words(error.__cause__ or error)})."
        )
        return Omission(cause, failed=True, fix=fix)
    if not isinstance(error, FileNotFoundError):
        return Omission(f"can't be read ({_words(error)}).", failed=True)
    # fsspec's HTTP client says "not found" even when it could reach no server.
    if (
        not status
        and isinstance(error.__cause__, Exception)
        and not isinstance(error.__cause__, KeyError)
    ):
        return omission(error.__cause__)
    return _MISSING


def missing_extra(extra: str, package: str) -> InvalidRequestError:
    """The error for a file whose reader needs a package that isn't installed."""
    return InvalidRequestError(f"needs voyage-tok's {extra} extra: pip install {package}")


def _http_status(error: BaseException | None) -> int | None:
    """The status that a server answered with, wherever aiohttp, httpx or botocore keeps it."""
    response = getattr(error, "response", None)
    if isinstance(response, dict):
        status = response.get("ResponseMetadata", {}).get("HTTPStatusCode")
    else:
        status = getattr(error, "status", None) or getattr(response, "status_code", None)
    return status if isinstance(status, int) and status >= 400 else None


def _words(error: BaseException) -> str:
    """A library's message on one short line, without the secrets of any URL in it."""
    message = getattr(error, "strerror", None) or " ".join(str(error).split())
    return scrubbed(message or type(error).__name__)[:300]
