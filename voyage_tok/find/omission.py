"""Why a file isn't counted."""

from typing import NamedTuple

from ..display import scrubbed
from ..error import InvalidRequestError, VoyageError
from ..text.inputs import UncountableTextError


class SkipError(InvalidRequestError):
    """The file is sound, but holds nothing that the model would be sent."""


class Omission(NamedTuple):
    """`reason` continues a sentence that starts with the file's path."""

    reason: str
    failed: bool = False


def omission(error: Exception) -> Omission:
    if isinstance(error, UncountableTextError):
        return Omission(error.cause, True)
    if isinstance(error, VoyageError):
        return Omission(str(error), not isinstance(error, SkipError))
    if isinstance(error, FileNotFoundError):
        return Omission("does not exist, or is a broken link. Check the path.", True)
    cause = getattr(error, "strerror", None) or " ".join(str(error).split()) or type(error).__name__
    return Omission(f"can't be read ({scrubbed(cause)[:300]}).", True)


def missing_extra(extra: str, package: str) -> InvalidRequestError:
    return InvalidRequestError(f"needs voyage-tok's {extra} extra: pip install {package}")
