"""Convert an Office file or a book to Markdown, on firecrawl-anydoc."""

import re

from ....error import InvalidRequestError
from ..document import ENCRYPTED, Extraction, check_growth, damaged, without_data_uris
from . import package

_ZIP, _COMPOUND_FILE = b"PK\3\4", b"\xd0\xcf\x11\xe0"
_ENCRYPTED_PACKAGE = "EncryptedPackage".encode("utf-16-le")
_BEFORE_RTF = re.compile(rb"(?:\xef\xbb\xbf)?\s*(?={\\rtf)")
_HIDDEN_CELLS_NOTE = "has hidden or filtered sheets, rows or columns, which are not counted."


def parse(data: bytes) -> Extraction:
    """Extract a file's text in this process."""
    try:
        import anydoc
    except ImportError:
        raise InvalidRequestError(
            "needs firecrawl-anydoc, which is not installed and has no build for Windows on ARM. "
            "Install it, or pass your own reader (extract=)."
        ) from None
    data = _checked_rtf(data) or data
    kind = anydoc.format_from_bytes(data)
    if not kind:
        raise InvalidRequestError(_why_unknown(data))
    hides_cells = data.startswith(_ZIP) and package.check(data)
    try:
        # Its default is to work locally. Its OCR option would upload the document.
        text = str(anydoc.to_markdown_bytes(data, kind))
        if not text.strip() and anydoc.to_document(data).assets:
            raise InvalidRequestError("has pictures and no text: it may be scanned. Run OCR on it.")
    except anydoc.EncryptedError:
        raise InvalidRequestError(ENCRYPTED) from None
    except anydoc.ResourceLimitError as error:
        is_sheet = kind in ("xlsx", "ods")
        fix = "Name its text's column with --field (field=)" if is_sheet else "Split it"
        raise InvalidRequestError(
            f"is too large or too deeply nested: {error}. {fix}, or export it as text."
        ) from None
    except anydoc.ConvertError as error:
        raise damaged(error) from None
    check_growth(len(text), len(data))
    return Extraction(without_data_uris(text).strip(), [_HIDDEN_CELLS_NOTE] if hides_cells else [])


def _checked_rtf(data: bytes) -> bytes | None:
    """Give RTF from its first brace, once it is known to be whole. None for other formats."""
    before = _BEFORE_RTF.match(data)
    if not before:
        return None
    if not data.rstrip(b"\0 \t\r\n").endswith(b"}") and data.count(b"{") > data.count(b"}"):
        raise InvalidRequestError("is damaged: it is cut off. Save it again.")
    return data[before.end() :]


def _why_unknown(data: bytes) -> str:
    """Say what a file is, when the library knows none of its formats in it."""
    if data.startswith(_COMPOUND_FILE) and _ENCRYPTED_PACKAGE in data:
        return ENCRYPTED
    if data.startswith((_ZIP, _COMPOUND_FILE)):
        return "is damaged or cut off, or is not the document that its name says. Save it again."
    if data.lstrip(b"\xef\xbb\xbf \r\n").startswith(b"<"):
        return "is bare XML, whatever its name. Open it, and save it as .docx or .xlsx."
    if 0 in data[:4_096] and not data.startswith((b"\xff\xfe", b"\xfe\xff")):
        return "is not the document that its name says, or is of a very old kind. Save it again."
    return "is plain text, whatever its name. Rename it to .txt, .csv or .tsv, or pass --format."
