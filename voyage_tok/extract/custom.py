"""Run the readers that the caller passed as `extract=`."""

from collections.abc import Callable, Mapping
from typing import IO

from ..error import InvalidRequestError
from .source import Source, Texts

Extractors = Mapping[str, Callable[[IO[bytes]], str]]


def read(extractors: Extractors, extension: str, source: Source) -> list[Texts]:
    try:
        text = extractors[extension](source.file)
    except Exception as error:
        raise InvalidRequestError(f"made your {extension} reader raise {error!r:.300}.") from error
    if not isinstance(text, str):
        raise InvalidRequestError(
            f"made your {extension} reader return a {type(text).__name__}. Return a str."
        )
    return [Texts([text] if text else [])]
