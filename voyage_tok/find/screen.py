"""Leave a file out for its content: a key, our own output, minified code, a Git LFS pointer."""

import io
import re
from codecs import BOM_UTF8
from typing import IO

from ..error import InvalidRequestError
from . import keys, names, outputs
from .omission import Omission
from .streams import HEAD_BYTES, PassThroughStream

# A larger file with a key in it is mostly other content, which is then missing from the total.
MAX_KEY_FILE_BYTES = 1_000_000
# So are the files that always hold rows, whatever their size.
_ROW_FILES = ".csv", ".tsv", ".tab", ".jsonl", ".ndjson", ".parquet", ".arrow", ".feather", ".bson"
_PRIVATE_KEY = "a private key"
_MINIFIED_LINE_BYTES = 500
_LFS_POINTER = re.compile(
    rb"version https://git-lfs\.github\.com/spec/v1\s.*oid sha256:\w+\s+size (\d+)\s*", re.S
)
_UTF16 = re.compile(rb"\xff\xfe|\xfe\xff|\0?([^\0]\0){4}")


def check_not_pointer(head: bytes) -> None:
    """Raise if a file only stands for one that Git LFS has not fetched."""
    if head.startswith(b"version ") and (pointer := _LFS_POINTER.fullmatch(head[:1024])):
        size = int(pointer[1])
        shown = f"{size / 1e6:,.0f} MB" if size >= 1e6 else f"{size:,} bytes"
        raise InvalidRequestError(
            f"is a Git LFS pointer: the real file is {shown}. Fetch it with `git lfs pull`."
        )


def screened(
    stream: io.BufferedReader, name: str, size: int, named: bool, is_short: bool
) -> IO[bytes]:
    """The same content, which raises, now or as it is read, if it is not to be sent.

    `name` is that of the content, in lower case, and `size` that of the stored file.
    `is_short` says that `peek` gives all of it.
    """
    head = stream.peek()
    is_utf16 = _UTF16.match(head) is not None
    start = _ascii_of_utf16(head) if is_utf16 else head.removeprefix(BOM_UTF8)
    _check_start(start, name, named)
    has_rows = name.endswith(_ROW_FILES)
    if keys.has_key_marker(start) and (keys.is_key_file(start) or keys.holds_private_key(start)):
        raise _holding(_PRIVATE_KEY, size, has_rows).error()
    if is_short:
        return stream
    # A binary file's keys show only in the text that is extracted from it.
    if not is_utf16 and head.count(0) > len(head) // 20:
        return stream
    return _KeyWatch(stream, is_utf16, size, has_rows).buffered()


def passes_quickly(data: bytes, name: str, named: bool) -> bool:
    """Screen a whole small file. False if only `screened` can tell."""
    head = data[:HEAD_BYTES]
    if _UTF16.match(head) or keys.has_key_marker(data):
        return False
    _check_start(head.removeprefix(BOM_UTF8), name, named)
    return True


def check_texts(texts: list[str], size: int, tokens: bool, has_rows: bool) -> None:
    """Raise if a file's extracted texts hold a private key or, with `tokens`, an API token."""
    if keys.texts_hold_private_key(texts):
        raise _holding(_PRIVATE_KEY, size, has_rows).error()
    if tokens and (prefix := keys.token_prefix("\n".join(texts))):
        raise _holding(f"an API key that starts with {prefix!r}", size, has_rows).error()


def _check_start(head: bytes, name: str, named: bool) -> None:
    """Raise for our own output, and for minified code that was found in a folder."""
    if outputs.is_ours(head, name):
        raise outputs.OURS.error()
    if not named and name.endswith((".js", ".mjs", ".cjs", ".css")):
        lines = head.count(b"\n") + 2
        if len(head) > lines * _MINIFIED_LINE_BYTES:
            raise names.MINIFIED.error()


def _holding(key: str, size: int, has_rows: bool) -> Omission:
    """Why a file that holds a key is skipped or, if it is large or has other rows, has failed."""
    if size <= MAX_KEY_FILE_BYTES and not has_rows:
        return Omission(f"holds {key}.", fix=names.NAME_IT_ALONE)
    fix = "Take the key out, or name the file alone."
    return Omission(f"holds {key} among much else.", failed=True, fix=fix)


def _ascii_of_utf16(data: bytes) -> bytes:
    """Keep the ASCII of UTF-16, which is how PowerShell saves a command's output."""
    return data.translate(None, b"\0\xfe\xff")


class _KeyWatch(PassThroughStream):
    """A stream that raises in place of giving the bytes of a private key."""

    def __init__(self, inner: IO[bytes], is_utf16: bool, size: int, has_rows: bool) -> None:
        super().__init__(inner)
        self._is_utf16, self._size, self._has_rows = is_utf16, size, has_rows
        # The end of what was read before, where a key may have started.
        self._tail = b""

    def take(self, size: int) -> bytes:
        data = self.inner.read(size)
        text = _ascii_of_utf16(data) if self._is_utf16 else data
        seam = self._tail + text[: keys.KEY_BYTES]
        if keys.holds_private_key(seam) or keys.holds_private_key(text):
            raise _holding(_PRIVATE_KEY, max(self._size, self.inner.tell()), self._has_rows).error()
        self._tail = (self._tail + text[-keys.KEY_BYTES :])[-keys.KEY_BYTES :]
        return data
