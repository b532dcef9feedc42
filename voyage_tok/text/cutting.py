"""Cut text into true slices that fit a budget of tokens."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial

from ..error import InvalidRequestError
from .characters import inside_character
from .inputs import SLICE_CHARS, UncountableTextError, not_text, surrogate_in, whole_number
from .ruler import Ruler, furthest
from .seams import even_blocks, next_seam
from .stable import stable_end
from .tokenizer import Counting, Tokenizer

# A longer prefix of a word can take fewer tokens than a shorter one; look this far for one.
_LOOKAHEAD = 32
_BREAK = r"(?:(?<=\S)(?=\s)|(?<=\n)(?=\S))"
_NEXT_BREAK = re.compile(_BREAK)
_LAST_BREAK = re.compile(f".+{_BREAK}", re.DOTALL)


def truncate(tokenizer: Tokenizer, text: str, max_tokens: int) -> str:
    budget = _budget(tokenizer, text, max_tokens, least=0)
    size = 5 * budget + 8 * _LOOKAHEAD
    while True:
        window = text[:size]
        if flaw := surrogate_in(window):
            raise InvalidRequestError(f"The text {flaw}")
        end = _longest_prefix(tokenizer, window, budget)
        if size >= len(text) or end + 3 * _LOOKAHEAD < size:
            return text[:end]
        size *= 3


def _longest_prefix(tokenizer: Tokenizer, text: str, budget: int) -> int:
    seam, used = Ruler(tokenizer, text, budget).last_seam_within(0, budget, budget)
    # Anything past a seam takes at least one more token.
    if seam == len(text) or used == budget:
        return seam

    count_one, room = tokenizer.count_one, budget - used

    def count(at: int) -> int:
        return used + count_one(text[seam:at])

    end = seam
    beyond = next_seam(text, seam, seam + _LOOKAHEAD) if tokenizer.has_seams else None
    if beyond is None or (not seam and count(beyond) <= budget):
        end, _ = furthest(count, seam, used, len(text), budget, budget + 1)
        space = _NEXT_BREAK.search(text, end + 1, end + _LOOKAHEAD)
        beyond = 1 + (space.start() if space else min(end + _LOOKAHEAD, len(text)))
    for at in range(beyond - 1, max(end - _LOOKAHEAD, seam - 1), -1):
        if count_one(text[seam:at]) <= room and not inside_character(text, at):
            return at
    return end


def split(
    tokenizer: Tokenizer, text: str, max_tokens: int, overlap: int, stable: bool
) -> list[str]:
    budget = _budget(tokenizer, text, max_tokens, least=1)
    splitter = Splitter(tokenizer, budget, whole_number(overlap, "overlap", 0), stable=stable)
    try:
        # A text this short mostly fits, and one count shows that.
        if 0 < len(text) <= budget and tokenizer.has_seams and tokenizer.count_one(text) <= budget:
            return [text]
        return [piece for pieces, _, _ in splitter.split([text]) for piece in pieces]
    except UncountableTextError as error:
        raise InvalidRequestError(f"The text {surrogate_in(text) or error.cause}") from None


@dataclass(frozen=True)
class Splitter:
    """Pieces of at most `budget` tokens, counted after `prefix` and without special tokens."""

    tokenizer: Counting
    budget: int
    overlap: int = 0
    prefix: str = ""
    stable: bool = False

    def __post_init__(self) -> None:
        if self.overlap >= self.budget:
            raise InvalidRequestError(
                f"An overlap of {self.overlap:,} leaves no room in pieces of {self.budget:,} "
                "tokens. Lower the overlap or raise the limit."
            )

    def split(self, blocks: Iterable[str]) -> Iterator[tuple[list[str], list[int], list[int]]]:
        """Pieces of the blocks' joined text, with their counts and offsets, a window at a time."""
        held, position, covered = "", 0, 0
        spacing = self.budget // 2 if self.stable else self.budget
        for block, is_last in even_blocks(blocks, max(SLICE_CHARS, 16 * self.budget)):
            text = held + block
            ruler = Ruler(self.tokenizer, text, spacing, self.prefix)
            pieces, counts, offsets, start = [], [], [], 0
            while covered < len(text):
                if self.stable:
                    end, used = self._stable_piece(ruler, text, start, covered, is_last)
                else:
                    end, used = self._piece(ruler, text, start)
                if start < covered >= end:
                    if not is_last and covered + 2 * _LOOKAHEAD >= len(text):
                        break
                    start, end, used = self._make_room(ruler, text, start, covered)
                    if start == covered:
                        continue
                if end == len(text) and not is_last:
                    break
                if end == start:
                    raise self._too_small(text[start], position + start)
                pieces.append(text[start:end])
                counts.append(used)
                offsets.append(position + start)
                covered = end
                start = self._overlap_start(text, start, end, self.overlap) if self.overlap else end
            yield pieces, counts, offsets
            held, position, covered = text[start:], position + start, covered - start

    def _piece(self, ruler: Ruler, text: str, start: int) -> tuple[int, int]:
        """Where the piece from `start` ends, and its tokens."""
        budget = self.budget
        # The last few tokens of a piece take most of the search.
        enough = budget - min(budget // 64, 8)
        end, used = ruler.last_seam_within(start, budget, enough)
        if used >= enough and _is_break(text, end):
            return end, used
        least = budget - self._slack
        if used < least or end == start:
            count = partial(ruler.count, start)
            end, used = furthest(count, end, used, len(text), budget, enough)
        if end == start or _is_break(text, end):
            return end, used
        # Give up a few tokens to end at white space, or else at a whole character.
        reach = max(start, end - (end - start) // 6 - _LOOKAHEAD)
        space = _LAST_BREAK.match(text, reach, end + 1)
        if space and least <= (tokens := ruler.count(start, space.end())) <= budget:
            return space.end(), tokens
        return self._whole_characters(ruler, text, start, end, used)

    def _stable_piece(
        self, ruler: Ruler, text: str, start: int, covered: int, is_last: bool
    ) -> tuple[int, int]:
        chosen = stable_end(ruler, text, start, covered, self.budget, self.overlap, is_last)
        return chosen or self._longest_piece(ruler, text, start)

    def _longest_piece(self, ruler: Ruler, text: str, start: int) -> tuple[int, int]:
        count, budget = partial(ruler.count, start), self.budget
        end, used = furthest(count, start, 0, len(text), budget, budget + 1)
        return self._whole_characters(ruler, text, start, end, used)

    def _whole_characters(
        self, ruler: Ruler, text: str, start: int, end: int, used: int
    ) -> tuple[int, int]:
        for at in range(end, max(start, end - _LOOKAHEAD), -1):
            if not inside_character(text, at):
                tokens = used if at == end else ruler.count(start, at)
                return (at, tokens) if tokens <= self.budget else (end, used)
        return end, used

    def _make_room(self, ruler: Ruler, text: str, start: int, covered: int) -> tuple[int, int, int]:
        """A piece's start, end and tokens, where the usual cut would add nothing to the overlap.

        It takes the new text that fits, or else one word or character, for which it repeats less.
        A start at `covered` means that no overlap is possible.
        """
        end, _ = self._longest_piece(ruler, text, start)
        space = _LAST_BREAK.match(text, covered, end + 1) if end < len(text) else None
        word = _NEXT_BREAK.search(text, covered + 1, covered + _LOOKAHEAD)
        if space:
            end = space.end()
        elif word and end < word.start() and self._is_slight(text[covered : word.start()]):
            end = word.start()
        elif end <= covered:
            end = covered + 1
            while end < covered + _LOOKAHEAD and inside_character(text, end):
                end += 1
        overlap = self.tokenizer.count_one(text[start:covered])
        while (used := ruler.count(start, end)) > self.budget and start < covered:
            overlap -= used - self.budget
            start = self._overlap_start(text, start, covered, overlap) if overlap > 0 else covered
        return start, end, used

    def _is_slight(self, word: str) -> bool:
        return self.tokenizer.count_one(word) <= self.budget - self.overlap + self._slack

    def _overlap_start(self, text: str, start: int, end: int, overlap: int) -> int:
        """Where a piece after the one at `start` begins, so as to repeat up to `overlap` tokens."""
        count = self.tokenizer.count_one
        length, most = furthest(
            lambda n: count(text[end - n : end]), 0, 0, end - start - 1, overlap, overlap + 1
        )
        at = end - length
        # White space is a better start, but is not worth most of the overlap. Default cuts
        # take it regardless, as stored embeddings depend on them.
        least = min(most // 2, most - 4) if self.stable else 0
        space = _NEXT_BREAK.search(text, at, min(end, at + _LOOKAHEAD))
        if space and least <= count(text[space.start() : end]) <= overlap:
            return space.start()
        while at < end and (inside_character(text, at) or count(text[at:end]) > overlap):
            at += 1
        return at

    @property
    def _slack(self) -> int:
        """The tokens that are worth giving up for a cut at white space."""
        return max(self.budget // 10, min(4, self.budget // 2))

    def _too_small(self, char: str, position: int) -> InvalidRequestError:
        return InvalidRequestError(
            f"The character {char!r} at position {position} takes "
            f"{self.tokenizer.count_one(char)} tokens, and a piece has room for {self.budget}. "
            "Raise max_tokens."
        )


def _budget(tokenizer: Tokenizer, text: object, max_tokens: object, least: int) -> int:
    if not isinstance(text, str):
        raise not_text(text, "text", "Pass one text at a time.")
    special = sum(tokenizer.wrapping())
    name = f"max_tokens, of which {special} go to special tokens," if special else "max_tokens"
    return whole_number(max_tokens, name, least + special) - special


def _is_break(text: str, at: int) -> bool:
    return at == len(text) or _NEXT_BREAK.match(text, at) is not None
