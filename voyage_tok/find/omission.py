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


def omission(error: Exception) -> Omission:
    """Say what an exception means for the file that was being opened or read."""
    if isinstance(error, UncountableTextError):
        return Omission(error.cause, failed=True)
    if isinstance(error, VoyageError):
        return Omission(str(error), failed=not isinstance(error, SkipError))
    if isinstance(error, FileNotFoundError):
        return Omission("does not exist, or is a broken link.", failed=True, fix="Check the path.")
    cause = getattr(error, "strerror", None) or " ".join(str(error).split()) or type(error).__name__
    return Omission(f"can't be read ({scrubbed(cause)[:300]}).", failed=True)


def missing_extra(extra: str, package: str) -> InvalidRequestError:
    """The error for a file whose reader needs a package that isn't installed."""
    return InvalidRequestError(f"needs voyage-tok's {extra} extra: pip install {package}")
