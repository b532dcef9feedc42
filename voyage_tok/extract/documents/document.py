"""What the readers of whole documents share."""

import re
from contextlib import suppress

import webencodings

from ...error import InvalidRequestError
from ...find.omission import SkipError
from ..decoding import text_blocks
from ..source import Content, Source, Texts

ENCRYPTED = "is encrypted. Save a copy with no password or DRM."
MAX_BYTES = 500_000_000
MAX_CHARS = 200_000_000
# Real documents hold up to about 20 characters for each byte.
_MAX_CHARS_A_BYTE, _FREE_CHARS = 100, 16_000_000
# Office keeps the name of whoever has a document open in "~$name.docx", of one of these sizes.
_OWNER_FILE_SIZES, _OWNER_NAME_CHARS = (162, 165, 171), 54
_WIDER = {"gbk": "gb18030", "iso2022_jp": "iso2022_jp_ext"}
# Editors wrap long base64, but a short line after it is prose again.
_DATA_URI = re.compile(
    r"data:[\w.+-]{1,40}/[\w.+-]{1,80}(?:;[\w=.+-]{1,60}){0,4};base64,"
    r"(?:\s{0,9}[\w+/%]{60,}+)*+(?:\s{0,9}[\w+/%=]++(?=[)\"'])|[\w+/%=]*+)",
    re.ASCII,
)


def whole(source: Source) -> bytes:
    """The bytes of a file that can't be read in pieces."""
    blocks: list[bytes] = []
    size = 0
    # `read` sets aside all the memory that it is asked for.
    while max(size, source.size) <= MAX_BYTES and (
        block := source.file.read(max(source.size, 1 << 16))
    ):
        blocks.append(block)
        size += len(block)
    if max(size, source.size) > MAX_BYTES:
        raise InvalidRequestError(
            f"is over {MAX_BYTES // 10**6} MB, the limit for a document. "
            "Split it, or pass your own reader (extract=)."
        )
    data = b"".join(blocks)
    if not data:
        raise SkipError("is empty.")
    if size in _OWNER_FILE_SIZES and 0 < data[0] <= _OWNER_NAME_CHARS and data.count(0) > 20:
        raise SkipError("is the lock file that Office keeps beside an open document.")
    return data


def one_text(text: str) -> list[Content]:
    return [Texts([text] if text.strip() else [])]


def check_growth(chars: int, size: int) -> None:
    """Call it in the subprocess, so that a bomb's text never reaches the caller."""
    most = min(MAX_CHARS, max(_FREE_CHARS, size * _MAX_CHARS_A_BYTE))
    if chars > most:
        raise InvalidRequestError(
            f"unpacks to over {most:,} characters, the limit for a file of its size. "
            "If that is intended, export it as text."
        )


def without_data_uris(text: str) -> str:
    return _DATA_URI.sub("", text) if ";base64," in text else text


def decoded(data: bytes, declared: str | None, encoding: str) -> str:
    """By its byte-order mark; or else by the charset that it declares, if that fits."""
    if own := declared and _codec(declared):
        with suppress(InvalidRequestError):
            return "".join(text_blocks([data], own))
    return "".join(text_blocks([data], encoding))


def _codec(label: str) -> str | None:
    """Browsers and mail programs take a label for its widest form: "latin-1" is cp1252."""
    known = webencodings.lookup(label)
    name = known.codec_info.name if known and known.name != "replacement" else label
    # Mail programs claim ASCII by default, whatever follows.
    return None if label.lower() in ("us-ascii", "ascii") else _WIDER.get(name, name)
