"""Call the caller's own splitter, and find where in the text its pieces lie."""

import re
import threading
from collections.abc import Callable, Iterable
from typing import Protocol

from ..error import InvalidRequestError

# How far past one piece the next is sought. Without a limit, a splitter that rewrites its pieces
# would have the rest of the text searched for each of them.
_LONGEST_GAP = 100_000
_WHITE_SPACE = re.compile(r"\s*")
# Splitters often hold a tokenizer or a parser that two threads must not use at once.
_one_at_a_time = threading.RLock()


class HasText(Protocol):
    """A piece as chonkie gives it."""

    @property
    def text(self) -> str: ...


SplitText = Callable[[str], Iterable[str | HasText]]


def split_with(splitter: SplitText, text: str) -> list[str]:
    """Give the text's pieces, or raise an error that continues a sentence after a file's path."""
    try:
        with _one_at_a_time:
            result = splitter(text)
            pieces = [] if isinstance(result, str) else list(result)
    except Exception as error:
        raise InvalidRequestError(f"made your splitter raise {error!r:.300}.") from error
    if isinstance(result, str):
        raise InvalidRequestError("made your splitter return one str. Return a list of them.")
    return [piece if isinstance(piece, str) else _text_of(piece) for piece in pieces]


def _text_of(piece: object) -> str:
    text = getattr(piece, "text", None)
    if not isinstance(text, str):
        raise InvalidRequestError(
            f"made your splitter return a piece of type {type(piece).__name__}. Return each "
            "piece as a str, as LangChain's split_text does."
        )
    return text


def find_starts(text: str, pieces: Iterable[str]) -> list[int | None]:
    """Give each piece's offset in the text, or None for one that is not a slice of it.

    A piece starts after the one before it starts, or else extends that one. Where the text repeats
    itself, it is taken to overlap that one as little as it can without leaving any words out.
    """
    starts: list[int | None] = []
    last_start = covered = 0
    for piece in pieces:
        gap = _WHITE_SPACE.match(text, covered)
        next_word = gap.end() if gap else covered
        earliest = last_start if last_start + len(piece) > covered else last_start + 1
        start = text.rfind(piece, earliest, next_word + len(piece))
        if start < 0:
            start = text.find(piece, next_word, next_word + _LONGEST_GAP + len(piece))
        if start < 0:
            starts.append(None)
        else:
            starts.append(start)
            last_start, covered = start, start + len(piece)
    return starts
