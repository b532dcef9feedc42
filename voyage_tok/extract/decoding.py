"""A file's text, a block at a time, within limits."""

import codecs
import functools
from collections.abc import Iterable, Iterator
from typing import IO

import webencodings

from ..error import InvalidRequestError

BLOCK_BYTES = 1 << 20
MAX_LINE_CHARS = 64_000_000
_BINARY_PROBE = 8_192


class BinaryFileError(InvalidRequestError):
    def __init__(self, head: str) -> None:
        """`head` has a character for each of the first bytes."""
        odd, even = head[1::2].count("\0"), head[::2].count("\0")
        fix = "If it is in a format that `estimate` reads, pass that as --format."
        if max(odd, even) > len(head) // 4 > min(odd, even):
            fix = f"It may be UTF-16: pass --encoding utf-16-{'le' if odd > even else 'be'}."
        super().__init__(f"is binary, not text. {fix}")


@functools.cache
def find_encoding(label: str) -> webencodings.Encoding:
    try:
        b"a".decode(label, "ignore")
        return webencodings.Encoding(label, codecs.lookup(label))
    except (LookupError, TypeError, ValueError):
        raise InvalidRequestError(
            f"The encoding {label!r} is unknown. Pass a name such as utf-8, cp1252 or shift_jis."
        ) from None


def byte_blocks(file: IO[bytes]) -> Iterator[bytes]:
    return iter(functools.partial(file.read, BLOCK_BYTES), b"")


def text_blocks(blocks: Iterable[bytes], encoding: str, offset: int = 0) -> Iterator[str]:
    """A byte-order mark wins over `encoding`. `offset` is where in the file the blocks start."""
    end = offset

    def counted() -> Iterator[bytes]:
        nonlocal end
        for block in blocks:
            end += len(block)
            yield block

    at_start = not offset
    try:
        for text in webencodings.iter_decode(counted(), find_encoding(encoding), "strict")[0]:
            if at_start and _is_binary(text[:_BINARY_PROBE]):
                raise BinaryFileError(text[:_BINARY_PROBE])
            at_start = False
            yield text
    except UnicodeDecodeError as error:
        if at_start and 0 in error.object[:_BINARY_PROBE]:
            raise BinaryFileError(error.object[:_BINARY_PROBE].decode("latin-1")) from None
        raise InvalidRequestError(
            f"is not valid {error.encoding} at byte {end - len(error.object) + error.start:,}. "
            "Name its encoding with --encoding (encoding=), such as cp1252."
        ) from None


def whole_text(data: bytes, encoding: str) -> str | None:
    """What `text_blocks` gives for a short file, or None where it would raise."""
    try:
        text: str = webencodings.decode(data, find_encoding(encoding), "strict")[0]
    except UnicodeError:
        return None
    return None if _is_binary(text[:_BINARY_PROBE]) else text


def _is_binary(head: str) -> bool:
    """Exports leave a stray NUL in text; binary data and unmarked UTF-16 are full of them."""
    return "\0" in head and head.count("\0") > 1 + len(head) // 20


def whole_lines(blocks: Iterable[str]) -> Iterator[str]:
    """The same text in blocks that end where lines do."""
    held: list[str] = []
    for block in blocks:
        # A last "\r" may be half of a "\r\n".
        end = block.rfind("\n") + 1 or block.rfind("\r", 0, -1) + 1
        if end:
            yield "".join([*held, block[:end]])
            held = []
        held.append(block[end:])
        if sum(map(len, held)) > MAX_LINE_CHARS:
            raise InvalidRequestError(
                f"has a line of over {MAX_LINE_CHARS:,} characters, the limit. "
                "Put each record on a line of its own."
            )
    if last := "".join(held):
        yield last
