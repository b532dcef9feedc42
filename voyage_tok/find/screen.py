"""Tell by its content a file that is not to be sent: a key, our own output, a Git LFS pointer."""

import re
from codecs import BOM_UTF8

from ..error import InvalidRequestError
from ..files import PAGE_MARK
from .omission import SkipError

HEAD_BYTES = 16 << 10
# From a key's marker to the second line of its body, past any headers.
KEY_BYTES = 1_000
HOW_TO_READ = "To count it, name it alone or in --include."
HOLDS_KEY = f"holds a private key. {HOW_TO_READ}"
OURS = "was written by voyage-tok."

_LFS = re.compile(
    rb"version https://git-lfs\.github\.com/spec/v1\s.*oid sha256:\w+\s+size (\d+)\s*", re.S
)
_OUTPUTS = re.compile(
    rb"""<!doctype\ html>.{0,500}?%s
    | <!doctype\ html>.{0,500}?<title>Voyage\ AI\ estimate</title>  # Pages before the mark.
    | \{\s*"model":\s*"[^"]*",.{0,2000}?"total":\s*\{\s*"text_tokens":
    | model,path,status,text_tokens,
    | (\w++,){0,9}?cost,pixel_cost,unsettled_cost,
    | \S{1,99}+(\ on\ the\ Batch\ API)?\r?\n\ \ Cost\ \ +(about\ )?\$[^\n]*\n\ \ \w
    | \{"custom_id":\ ?"request-\d{7}",\ ?"body":
    | \{"format":\ \d+,\ "model":\ "[^"]*",\ "input_type":.{0,2000}?"requests":\ \{
    | \{\s*"format":\ \d+,\s*"total":.{0,999}?"total_tokens":.{0,999}?"groups":
    | \{\s*"format":\ \d+,\s*"complete":.{0,999}?"billed":
    | SQLite\ format\ 3\0(.{52}VTMF|.*voyage_tok_ledger)
    """
    % re.escape(PAGE_MARK.encode()),
    re.S | re.X,
)
# Any list of MD5 sums looks the same, so here the name counts too.
_IDS = re.compile(rb"([0-9a-f]{32}\r?\n)+[0-9a-f\r]*")
_DUMP_PRELUDE = re.compile(rb'\{\s*"ServerVersion":\s*"[^"]*",\s*"ToolVersion":')
_MINIFIED_LINE = 500
# One pass, twice as fast as a search for each.
_EITHER_MARKER = re.compile(rb"P(?:RIVATE KEY|rivate-Lines:)")
_WIDE = re.compile(rb"\xff\xfe|\xfe\xff|\0?([^\0]\0){4}")

# re compiles these when a file first has a marker.
_KEY_FILE = (
    rb"\s*(-----BEGIN [A-Z0-9 ]*PRIVATE KEY[A-Z ]*-----\s*\n|PuTTY-User-Key-File-\d:"
    rb'|\{(?=.*"type":\s*"service_account").*"private_key":\s*"-----BEGIN)'
)
_MARKER = rb"PRIVATE KEY(?: BLOCK)? ?----|Private-Lines: \d+"
_LINE_BREAK = rb"\\+[nr]|&#\w+;|<br ?/?>"
_NOT_BODY = rb"\b(Proc-Type|DEK-Info|Version|Comment|Charset): .*|\bb[\"']|\\(?=/)"
# Between lines come quotes, plus signs and indents, but not the dots of a shortened example.
_GAP = rb"(?:(?!\.\.|\xe2\x80\xa6)[^A-Za-z0-9]){1,200}?"
_BODY = rb"%s(?![xX]{20}|[+/=])(B{100}|B{40,}+%s(B{16}|-END |Private-MAC))".replace(
    b"B", b"[A-Za-z0-9+/=]"
) % (_GAP, _GAP)


def check_pointer(head: bytes) -> None:
    if head.startswith(b"version ") and (pointer := _LFS.fullmatch(head[:1024])):
        size = int(pointer[1])
        shown = f"{size / 1e6:,.0f} MB" if size >= 1e6 else f"{size:,} bytes"
        raise InvalidRequestError(
            f"is a Git LFS pointer: the real file is {shown}. Fetch it with `git lfs pull`."
        )


def is_wide(head: bytes) -> bool:
    return _WIDE.match(head) is not None


def narrowed(data: bytes) -> bytes:
    """The ASCII of UTF-16, which is how PowerShell saves a command's output."""
    return data.translate(None, b"\0\xfe\xff")


def check_head(head: bytes, name: str) -> None:
    """Raises if the start of a file shows that it is not wanted. UTF-16 comes `narrowed`."""
    head = head.removeprefix(BOM_UTF8)
    if _OUTPUTS.match(head) or (name.endswith("removed-ids.txt") and _IDS.fullmatch(head)):
        raise SkipError(OURS)
    if name.endswith("prelude.json") and _DUMP_PRELUDE.match(head):
        raise SkipError("describes a MongoDB dump, and holds none of its records.")
    if has_marker(head) and (re.match(_KEY_FILE, head, re.S) or holds_key(head)):
        raise SkipError(HOLDS_KEY)


def is_minified(head: bytes, name: str) -> bool:
    return (
        name.endswith((".js", ".mjs", ".cjs", ".css"))
        and len(head) > (head.count(b"\n") + 2) * _MINIFIED_LINE
    )


def holds_key(data: bytes) -> bool:
    """Whether a marker is followed by a key's body, and so is more than a mention."""
    if not has_marker(data):
        return False
    for marker in re.finditer(_MARKER, data):
        after = re.sub(_LINE_BREAK, b"\n", data[marker.end() : marker.end() + KEY_BYTES])
        if re.match(_BODY, re.sub(_NOT_BODY, b"", after)):
            return True
    return False


def has_marker(data: bytes) -> bool:
    return _EITHER_MARKER.search(data) is not None
