"""Where in the caller's text each token lies. Neither fast engine says, so it is derived."""

import functools
import re
import unicodedata
from bisect import bisect_left, bisect_right
from itertools import accumulate, groupby, pairwise
from operator import sub

from ..error import TokenizerError
from .bytelevel import unspell
from .definition import Definition

Span = tuple[int, int]


def offsets(definition: Definition, text: str, ids: list[int], tokens: list[str]) -> list[Span]:
    """The spans, in characters, of tokens that spell `text`."""
    if definition.has_plain_offsets and (text.isascii() or unicodedata.is_normalized("NFC", text)):
        return _unchanged_text(text, tokens)
    added = {token["id"] for token in definition.added_tokens}
    steps = definition.steps("pre_tokenizer") + definition.steps("normalizer")
    to_bytes = unspell if any(s["type"] == "ByteLevel" for s in steps) else _sentencepiece_bytes
    is_added = [number in added for number in ids]
    pieces = [t.encode() if own else to_bytes(t) for t, own in zip(tokens, is_added, strict=True)]

    if any(step["type"] == "NFC" for step in steps):
        normalized = b"".join(pieces).decode(errors="replace")
        spans = _in_original(_align(normalized, pieces, is_added), normalized, text)
    else:
        spans = _align(text, pieces, is_added)
    for step in definition.steps("post_processor"):
        if step.get("trim_offsets"):
            spans = _trim(spans, pieces, step.get("add_prefix_space", False))
    return spans


def _unchanged_text(text: str, tokens: list[str]) -> list[Span]:
    """The usual case, at C speed: each token ends where the characters begun so far do."""
    if text.isascii():
        return list(pairwise(accumulate(map(len, tokens), initial=0)))
    ends = list(accumulate(map(_characters_begun, tokens)))
    return list(zip(map(sub, [0, *ends], map(_starts_inside, tokens)), ends, strict=True))


@functools.cache
def _characters_begun(token: str) -> int:
    return sum(byte & 0xC0 != 0x80 for byte in unspell(token))


@functools.cache
def _starts_inside(token: str) -> bool:
    return not _characters_begun(token[0])


def _sentencepiece_bytes(token: str) -> bytes:
    if re.fullmatch("<0x[0-9A-F]{2}>", token):
        return bytes.fromhex(token[3:5])
    return token.replace("▁", " ").encode()


def _align(text: str, pieces: list[bytes], is_added: list[bool]) -> list[Span]:
    data = text.encode()
    spans: list[Span] = []
    at = 0
    for _, group in groupby(zip(pieces, is_added, strict=True), key=lambda pair: pair[1]):
        run = [piece for piece, _ in group]
        joined = b"".join(run)
        if not data.startswith(joined, at):
            # Some tokenizers put a space, which the text lacks, before each run of plain text.
            if not (joined.startswith(b" ") and data.startswith(joined[1:], at)):
                raise _underivable()
            run[0] = run[0][1:]
        for piece in run:
            spans.append((at, at + max(len(piece), 1)))
            at += len(piece)
    if at != len(data):
        raise _underivable()
    if text.isascii():
        return spans
    return _covering(spans, list(accumulate(map(len, map(str.encode, text)))))


def _in_original(spans: list[Span], normalized: str, text: str) -> list[Span]:
    """Both texts decompose to the same length, so positions carry over through that form."""
    if normalized == text:
        return spans
    ours, theirs = (
        list(accumulate(len(unicodedata.normalize("NFD", char)) for char in each))
        for each in (normalized, text)
    )
    if ours[-1:] != theirs[-1:]:
        raise _underivable()
    return _covering([(ours[a - 1] if a else 0, ours[b - 1]) for a, b in spans], theirs)


def _covering(spans: list[Span], ends: list[int]) -> list[Span]:
    """Spans in small units as spans of the whole characters, ending at `ends`, that they touch."""
    return [(bisect_right(ends, start), bisect_left(ends, end) + 1) for start, end in spans]


def _trim(spans: list[Span], pieces: list[bytes], adds_prefix_space: bool) -> list[Span]:
    trimmed = []
    for (start, end), piece in zip(spans, pieces, strict=True):
        leading = len(piece) - len(piece.lstrip(b" "))
        trailing = len(piece) - len(piece.rstrip(b" "))
        if not (start == 0 and adds_prefix_space and leading == 1):
            start = min(start + leading, end)
        trimmed.append((start, max(end - trailing, start)))
    return trimmed


def _underivable() -> TokenizerError:
    return TokenizerError(
        "Offsets can't be derived: this tokenizer changes or drops characters, so its tokens "
        "don't spell the text. Use .tokens or .ids instead."
    )
