"""Turn a file's bytes into text, a block at a time, within limits."""

import codecs
import functools
import re
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import IO

import webencodings

from ..error import InvalidRequestError

BLOCK_BYTES = 1 << 20
MAX_LINE_CHARS = 64_000_000
_BINARY_PROBE = 8_192
# Exports leave a stray NUL. A run of them is where a crash or a bad copy lost data.
NUL_RUN = "\0" * 4
# What ASCII text lacks. UTF-16 mostly has NULs, and ISO-2022 has escapes.
_TELLING_BYTE = re.compile(rb"[\0\x1b\x80-\xff]")
# The control codes, but for white space and the escape that colours a log.
_CONTROL = re.compile(rb"[\0-\x08\x0e-\x1a\x1c-\x1f]")
_NAME_IT = "Name its encoding with --encoding (encoding=), such as {other}."
_SAVE_IT = "It starts as UTF-8, so --encoding does not apply. Save all of it in one encoding."
# chardet forgives a last character that is cut off, unless something follows it.
_END = b"\n"


class UndecodableError(InvalidRequestError):
    """The bytes are not text in the encoding that they were read in."""


class BinaryFileError(InvalidRequestError):
    """The file is not text in any encoding. `start` has its first bytes."""

    def __init__(self, start: bytes) -> None:
        self.start = start

    def __str__(self) -> str:
        return "is binary, not text. If `estimate` reads its format, pass that as --format."


@functools.cache
def find_encoding(label: str) -> webencodings.Encoding:
    """Look an encoding up by any of Python's names for it."""
    try:
        b"a".decode(label, "ignore")
        return webencodings.Encoding(label, codecs.lookup(label))
    except (LookupError, TypeError, ValueError):
        raise InvalidRequestError(
            f"The encoding {label!r} is unknown. Pass a name such as utf-8, cp1252 or shift_jis."
        ) from None


def means_utf8(label: str) -> bool:
    return find_encoding(label).codec_info.name in ("utf-8", "utf-8-sig")


def _means_utf16(label: str) -> bool:
    return bool(find_encoding(label).codec_info.name.startswith("utf-16"))


def byte_blocks(file: IO[bytes]) -> Iterator[bytes]:
    return iter(functools.partial(file.read, BLOCK_BYTES), b"")


def text_blocks(blocks: Iterable[bytes], encoding: str) -> Iterator[str]:
    """Decode a file by the `encoding` option, which applies only if the file is not UTF-8."""
    blocks, offset, fix = iter(blocks), 0, _NAME_IT
    if not means_utf8(encoding):
        # ASCII reads the same either way, so it is passed on until a block tells.
        for block in blocks:
            if _means_utf16(encoding) or _TELLING_BYTE.search(block):
                # The next block completes a character that this one cuts.
                following = next(blocks, b"")
                if _means_utf16(encoding) and block.isascii():
                    is_utf8 = _is_ascii_text(block)
                else:
                    is_utf8 = _is_utf8(block + (following or _END))
                if is_utf8:
                    encoding, fix = "utf-8", _SAVE_IT
                blocks = chain([block + following], blocks)
                break
            yield block.decode("ascii")
            offset += len(block)
    yield from decoded_blocks(blocks, encoding, offset, fix)


def _is_ascii_text(start: bytes) -> bool:
    """Tell ASCII from UTF-16 whose bytes are all below 128. Fail if they may be either."""
    if 20 * len(_CONTROL.findall(start)) > len(start):
        return False
    if b" " in start or b"\n" in start:
        return True
    # Two Chinese characters can be the very bytes of four letters.
    raise InvalidRequestError(
        "may be ASCII or UTF-16, and nothing in it tells which. If it is ASCII, read it without "
        "--encoding (encoding=); or else save it with a byte-order mark."
    )


def _is_utf8(data: bytes) -> bool:
    import chardet

    # Any other verdict means the user's encoding, so one rival stands for them all.
    found = chardet.detect(data, max_bytes=len(data), include_encodings=["utf-8", "cp1252"])
    return found["encoding"] == "utf-8" and not data.isascii()


def decode(data: bytes, encoding: str) -> str:
    """Decode by the byte-order mark, or else in exactly this encoding."""
    return "".join(decoded_blocks([data], encoding))


def decoded_blocks(
    blocks: Iterable[bytes], encoding: str, offset: int = 0, fix: str = _NAME_IT
) -> Iterator[str]:
    """Do what `decode` does, a block at a time.

    `offset` is where in the file the blocks start, and `fix` is the advice if they don't decode.
    """
    start, end = b"", offset

    def counted() -> Iterator[bytes]:
        nonlocal start, end
        for block in blocks:
            start = start or block[:_BINARY_PROBE]
            end += len(block)
            yield block

    at_start = not offset
    try:
        for text in webencodings.iter_decode(counted(), find_encoding(encoding), "strict")[0]:
            if at_start and _is_binary(text[:_BINARY_PROBE]):
                raise _full_of_nuls(start)
            at_start = False
            yield text
    except UnicodeDecodeError as error:
        if at_start and 0 in start:
            raise _full_of_nuls(start) from None
        raise _undecodable(error, encoding, end - len(error.object), fix) from None


def _undecodable(
    error: UnicodeDecodeError, encoding: str, offset: int, fix: str
) -> UndecodableError:
    # A byte-order mark may have overruled `encoding`. Python calls all 8-bit ones "charmap".
    used = encoding if error.encoding == "charmap" else error.encoding
    other = "mac_roman" if find_encoding(encoding).codec_info.name == "cp1252" else "cp1252"
    return UndecodableError(
        f"is not valid {used} at byte {offset + error.start:,}. {fix.format(other=other)}"
    )


def without_nul_runs(blocks: Iterable[str], offset: int = 0) -> Iterator[str]:
    """Pass a plain text's blocks on, from `offset`, and fail at a run of NULs."""
    tail = ""
    for block in blocks:
        if "\0" in block and (place := (tail + block).find(NUL_RUN)) >= 0:
            raise InvalidRequestError(
                f"has a run of NULs near character {offset - len(tail) + place:,}, where data may "
                "be lost. Get a sound copy, or remove them."
            )
        tail, offset = block[-len(NUL_RUN) :], offset + len(block)
        yield block


def whole_text(data: bytes, encoding: str) -> str | None:
    """Decode a short plain text the quick way. None where it needs `text_blocks`, or is damaged."""
    if not means_utf8(encoding):
        if _means_utf16(encoding):
            return None
        if not _TELLING_BYTE.search(data) or _is_utf8(data + _END):
            encoding = "utf-8"
    try:
        text: str = webencodings.decode(data, find_encoding(encoding), "strict")[0]
    except UnicodeError:
        return None
    return None if "\0" in text else text


def _is_binary(head: str) -> bool:
    """Whether text is full of NULs. Exports leave a stray one, which is not enough."""
    return "\0" in head and head.count("\0") > 1 + len(head) // 20


def _full_of_nuls(start: bytes) -> InvalidRequestError:
    """Tell UTF-16 with no byte-order mark, in which every other byte is a NUL, from binary data."""
    odd, even = start[1::2].count(0), start[::2].count(0)
    if max(odd, even) > len(start) // 4 > min(odd, even) and b"\0\0\0" not in start:
        order = "le" if odd > even else "be"
        return UndecodableError(
            f"is binary, not text. It may be UTF-16: pass --encoding utf-16-{order}."
        )
    return BinaryFileError(start)


def whole_lines(blocks: Iterable[str]) -> Iterator[str]:
    """Regroup text into blocks that end where lines do."""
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
