"""Mail and web pages that programs save under names that don't say so."""

import re

_HEAD_BYTES = 1 << 16
_HEADERS = re.compile(
    rb"(?:\xef\xbb\xbf)?(From [^\n]{0,400}\n)?((?:[\w-]{1,100}+:.*+\n(?:[ \t].*+\n)*+){2,}+)"
)
_STANDARD = re.compile(
    rb"^(From|To|Subject|Date|Received|Return-Path|Delivered-To|Message-I[Dd]|M(?:IME|ime)-Version):",
    re.M,
)
_PAGE = re.compile(rb"(?:\xef\xbb\xbf)?\s*+<(?:!doctype\s+html|html)[\s>]", re.I)
# git writes patches as mail, with this date, but they are code.
_GIT_DATE = b" Mon Sep 17 00:00:00 2001"


def document_format(head: bytes, extension: str) -> str | None:
    """The name of the format that a file of an unknown extension plainly is in."""
    if found := _HEADERS.match(head, 0, _HEAD_BYTES):
        envelope, names = found[1] or b"", set(_STANDARD.findall(found[2]))
        is_patch = extension in (".patch", ".diff") or _GIT_DATE in envelope
        if not is_patch and len(names) >= (2 if envelope else 3):
            return "mbox" if envelope else "mail"
    return "html" if not extension and _PAGE.match(head) else None
