"""Call the caller's own splitter, and find where in the text its pieces lie."""

import re
import threading
from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise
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


def find_starts(text: str, pieces: list[str]) -> list[int | None]:
    """Give each piece's offset in the text, or None where that can't be known.

    Pieces that fit one after another are taken to lie so. Where they overlap, a piece has a place
    only if just one is possible, which in text that repeats itself is not so.
    """
    bounds = list(_possible_starts(text, pieces))
    latest = [(each[1], len(piece)) for each, piece in zip(bounds, pieces, strict=True) if each]
    overlap = any(start + size > after for (start, size), (after, _) in pairwise(latest))
    return [each[1] if each and (each[0] == each[1] or not overlap) else None for each in bounds]


def _possible_starts(text: str, pieces: list[str]) -> Iterator[tuple[int, int] | None]:
    """Give the first and the last offset at which each piece may start, or None if it has none.

    A piece neither starts nor ends before the one before it, and leaves no words out if it can.
    """
    first_start = first_end = last_end = 0
    for piece in pieces:
        gap = _WHITE_SPACE.match(text, last_end)
        next_word = gap.end() if gap else last_end
        earliest = max(first_start, first_end - len(piece))
        if first_start + len(piece) == first_end:
            # That would be the piece before it again.
            earliest += 1
        first = text.find(piece, earliest, next_word + _LONGEST_GAP + len(piece))
        if first < 0:
            yield None
            continue
        last = max(first, text.rfind(piece, first, next_word + len(piece)))
        first_start, first_end, last_end = first, first + len(piece), last + len(piece)
        yield first, last
