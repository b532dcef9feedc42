"""What the readers of documents share: their input, their result, and the limits on both."""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Literal, NamedTuple

import webencodings

from ...billing.bill import Refusal
from ...error import InvalidRequestError
from ...find.omission import SkipError
from ..decoding import decode, text_blocks
from ..source import Content, Note, Source, Texts

ENCRYPTED = "is encrypted. Save a copy with no password or DRM."
MAX_BYTES = 500_000_000
MAX_CHARS = 200_000_000
# Real documents hold up to about 20 characters for each byte.
_MAX_CHARS_PER_BYTE = 100
_ALWAYS_ALLOWED_CHARS = 16_000_000
_LEAST_READ_BYTES = 1 << 16
_LOCK_FILE_SIZES = (162, 165, 171)
_LOCK_OWNER_CHARS = 54
_WIDER_CODECS = {"gbk": "gb18030", "iso2022_jp": "iso2022_jp_ext"}
# Editors wrap long base64, but a short line after it is prose again.
_DATA_URI = re.compile(
    r"data:[\w.+-]{1,40}/[\w.+-]{1,80}(?:;[\w=.+-]{1,60}){0,4};base64,"
    r"(?:\s{0,9}[\w+/%]{60,}+)*+(?:\s{0,9}[\w+/%=]++(?=[)\"'])|[\w+/%=]*+)",
    re.ASCII,
)


class Gap(NamedTuple):
    """Something that a document holds and its text lacks. The report lists it as a problem.

    Attributes:
        cause: Continues a sentence that starts with the file's path and the page, if any.
        rule: Only "unreadable" leaves the report incomplete.
    """

    cause: str
    rule: Literal["unreadable", "no_text"] = "unreadable"
    page: int | None = None


class Extraction(NamedTuple):
    """What a document gave.

    Attributes:
        notes: What was passed over on purpose. Each continues a sentence after the file's path.
        page_starts: For a PDF, where each of its pages starts in the text.
    """

    text: str
    notes: Sequence[str] = ()
    gaps: Sequence[Gap] = ()
    page_starts: Sequence[int] = ()


def contents_of(extraction: Extraction) -> list[Content]:
    """Turn an extraction into what a reader gives: its text, then a refused input for each gap."""
    texts = [extraction.text] if extraction.text.strip() else []
    contents: list[Content] = [Note(note) for note in extraction.notes]
    contents.append(Texts(texts, page_starts=extraction.page_starts if texts else ()))
    for gap in extraction.gaps:
        pages = [gap.page] if gap.page else []
        contents.append(Texts([""], pages, refusals=[Refusal(0, gap.rule, gap.cause)]))
    return contents


def whole(source: Source) -> bytes:
    """Read all of a file that can't be parsed in pieces. Skip it if it can hold no document."""
    blocks: list[bytes] = []
    size = 0
    # `read` sets aside all the memory that it is asked for, so it is not asked for the limit.
    block_bytes = max(source.size, _LEAST_READ_BYTES)
    _check_size(source.size)
    while block := source.file.read(block_bytes):
        blocks.append(block)
        size += len(block)
        _check_size(size)
    data = b"".join(blocks)
    if not data:
        raise SkipError("is empty.")
    if _is_lock_file(data):
        raise SkipError("is the lock file that Office keeps beside an open document.")
    return data


def _check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise InvalidRequestError(
            f"is over {MAX_BYTES // 10**6} MB, the limit for a document. "
            "Split it, or pass your own reader (extract=)."
        )


def _is_lock_file(data: bytes) -> bool:
    """Recognize "~$name.docx": the length of its owner's name, then that name, padded."""
    return len(data) in _LOCK_FILE_SIZES and 0 < data[0] <= _LOCK_OWNER_CHARS and data.count(0) > 20


def check_growth(chars: int, size: int) -> None:
    """Refuse a text of `chars` characters that is far larger than its file of `size` bytes.

    Call it in the subprocess, so that such a text never reaches the caller's memory.
    """
    most = min(MAX_CHARS, max(_ALWAYS_ALLOWED_CHARS, size * _MAX_CHARS_PER_BYTE))
    if chars > most:
        raise InvalidRequestError(
            f"unpacks to over {most:,} characters, the limit for a file of its size. "
            "If that is intended, export it as text."
        )


def damaged(cause: object) -> InvalidRequestError:
    """Make the error for a damaged file. `cause` may be a library's exception."""
    return InvalidRequestError(f"is damaged ({str(cause)[:200]}). Save it again.")


def without_data_uris(text: str) -> str:
    """Remove the pictures that are written into a text as base64."""
    return _DATA_URI.sub("", text) if ";base64," in text else text


def decoded(data: bytes, charset: str | None, encoding: str) -> str:
    """Decode by the byte-order mark, or else by the declared `charset`, or else by `encoding`."""
    codec = _codec_for(charset) if charset else None
    if codec:
        with suppress(InvalidRequestError):
            return decode(data, codec)
    return "".join(text_blocks([data], encoding))


def _codec_for(charset: str) -> str | None:
    """Name the widest codec for a charset, as browsers do: "latin-1" is cp1252."""
    # Mail programs claim ASCII by default, whatever follows.
    if charset.lower() in ("us-ascii", "ascii"):
        return None
    known = webencodings.lookup(charset)
    name = known.codec_info.name if known and known.name != "replacement" else charset
    return _WIDER_CODECS.get(name, name)
