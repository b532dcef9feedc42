"""Tell a document's format from its first bytes, in the two cases where its name can't.

One is a file with no extension. The other is a file with an Office extension, under which web
applications export whatever Word or Excel will open.
"""

import re

_HEAD_BYTES = 1 << 16
_BYTE_ORDER_MARK = rb"(?:\xef\xbb\xbf)?"
_MAIL_START = re.compile(
    _BYTE_ORDER_MARK
    + rb"(?P<envelope>From [^\n]{0,400}\n)?"
    + rb"(?P<headers>(?:[\w-]{1,100}+:.*+\n(?:[ \t].*+\n)*+){2,}+)"
)
_STANDARD_HEADER = re.compile(
    rb"^(From|To|Subject|Date|Received|Return-Path|Delivered-To|Message-I[Dd]|M(?:IME|ime)-Version):",
    re.MULTILINE,
)
_PAGE_START = re.compile(_BYTE_ORDER_MARK + rb"\s*+<(?:!doctype\s+html|html)[\s>]", re.IGNORECASE)
# git writes patches as mail, with this date, but they are code.
_GIT_DATE = b" Mon Sep 17 00:00:00 2001"

_EXPORT_HEAD_BYTES = 4_096
# An export is often a mere fragment of a page.
_EXPORTED_PAGE = re.compile(
    r"\s*+(?:<\?xml[^>]*+>\s*+|<!--.*?-->\s*+)*+"
    r"<(?:!doctype\s+html|html|head|body|meta|table|div|style|p|h1)[\s>]",
    re.IGNORECASE | re.DOTALL,
)
_WEB_ARCHIVE = re.compile(r"(?:[\w-]+:.*\n(?:[ \t].*\n)*)*?mime-version:", re.IGNORECASE)


def document_format(head: bytes) -> str | None:
    """Name the format of a file that has no extension, if it is "mbox", "mail" or "html"."""
    if _PAGE_START.match(head):
        return "html"
    start = _MAIL_START.match(head, 0, _HEAD_BYTES)
    if not start:
        return None
    standard_headers = len(set(_STANDARD_HEADER.findall(start["headers"])))
    if not start["envelope"]:
        return "mail" if standard_headers >= 3 else None
    return "mbox" if standard_headers >= 2 and _GIT_DATE not in start["envelope"] else None


def exported_format(data: bytes) -> str | None:
    """Name the format of a file with an Office extension, if it is "pdf", "html" or "mail"."""
    is_utf16 = data.startswith((b"\xff\xfe", b"\xfe\xff"))
    head = data[:_EXPORT_HEAD_BYTES].decode("utf-16" if is_utf16 else "utf-8-sig", "replace")
    if head.startswith("%PDF-"):
        return "pdf"
    if _EXPORTED_PAGE.match(head):
        return "html"
    return "mail" if _WEB_ARCHIVE.match(head) else None
