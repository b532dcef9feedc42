"""Word, PowerPoint, Excel, OpenDocument, RTF and EPUB as Markdown, on firecrawl-anydoc."""

import re

from ...error import InvalidRequestError
from ..isolation import isolated
from ..source import Content, Source
from . import html, package, pdf
from .document import ENCRYPTED, check_growth, one_text, whole, without_data_uris

_ZIP, _COMPOUND_FILE = b"PK\3\4", b"\xd0\xcf\x11\xe0"
_ENCRYPTED_PACKAGE = "EncryptedPackage".encode("utf-16-le")
# Web applications export a page, bare or wrapped as mail, under Word's and Excel's extensions.
_PAGE = re.compile(
    r"\s*+(?:<\?xml[^>]*+>\s*+|<!--.*?-->\s*+)*+"
    r"<(?:!doctype\s+html|html|head|body|meta|table|div|style|p|h1)[\s>]",
    re.I | re.S,
)
_RTF = re.compile(rb"(?:\xef\xbb\xbf)?\s*(?={\\rtf)")
_MIME = re.compile(r"(?:[\w-]+:.*\n(?:[ \t].*\n)*)*?mime-version:", re.I)


def read(source: Source) -> list[Content]:
    return read_bytes(whole(source), source)


def read_bytes(data: bytes, source: Source) -> list[Content]:
    is_wide = data.startswith((b"\xff\xfe", b"\xfe\xff"))
    head = data[:4_096].decode("utf-16" if is_wide else "utf-8-sig", "replace")
    if head.startswith("%PDF-"):
        source.notes.append("is a PDF, whatever its name, and was read as one.")
        return pdf.text_of(data, source)
    if _PAGE.match(head):
        source.notes.append("is a web page, whatever its name, and was read as one.")
        return html.read_bytes(data, source)
    if _MIME.match(head):
        from . import mail

        source.notes.append("is a web archive, whatever its name, and was read as one.")
        return mail.read_bytes(data, source)
    text, hides_cells = isolated(_markdown, data)
    if hides_cells:
        source.notes.append(
            "has hidden or filtered sheets, rows or columns, which are not counted."
        )
    return one_text(text)


def _markdown(data: bytes) -> tuple[str, bool]:
    try:
        import anydoc
    except ImportError:
        raise InvalidRequestError(
            "needs firecrawl-anydoc, which is not installed and has no build for Windows on ARM. "
            "Install it, or pass your own reader (extract=)."
        ) from None
    data = _checked_rtf(data) or data
    if not (kind := anydoc.format_from_bytes(data)):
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
        raise InvalidRequestError(f"is damaged ({str(error)[:200]}). Save it again.") from None
    check_growth(len(text), len(data))
    return without_data_uris(text).strip(), hides_cells


def _checked_rtf(data: bytes) -> bytes | None:
    start = _RTF.match(data)
    if not start:
        return None
    if not data.rstrip(b"\0 \t\r\n").endswith(b"}") and data.count(b"{") > data.count(b"}"):
        raise InvalidRequestError("is damaged: it is cut off. Save it again.")
    return data[start.end() :]


def _why_unknown(data: bytes) -> str:
    if data.startswith(_COMPOUND_FILE) and _ENCRYPTED_PACKAGE in data:
        return ENCRYPTED
    if data.startswith((_ZIP, _COMPOUND_FILE)):
        cause = "is damaged or cut off, or is not the document that its name says. Save it again"
    elif data.lstrip(b"\xef\xbb\xbf \r\n").startswith(b"<"):
        cause = "is bare XML, whatever its name. Open it, and save it as .docx or .xlsx"
    elif 0 in data[:4_096] and not data.startswith((b"\xff\xfe", b"\xfe\xff")):
        cause = "is not the document that its name says, or is of a very old kind. Save it again"
    else:
        cause = (
            "is plain text, whatever its name. Rename it to .txt, .csv or .tsv, or pass --format"
        )
    return f"{cause}."
