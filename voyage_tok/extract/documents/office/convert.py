"""Convert an Office file or a book to Markdown, on firecrawl-anydoc."""

import re
from types import ModuleType

from ....error import InvalidRequestError
from .. import html
from ..disguises import exported_format
from ..document import ENCRYPTED, Extraction, Gap, check_growth, decoded, without_data_uris
from . import package, passes
from .prepared import Prepared
from .words import lacks_words

_WORD_XML = re.compile(rb"<(?:pkg:package|w:wordDocument|w:document)\s")
_LACKS_WORDS = (
    "holds text in a form that isn't read, so it is counted only in part. "
    "Export it as PDF, or pass your own reader (extract=)."
)


def parse(data: bytes, encoding: str) -> Extraction:
    """Extract a file's text in this process."""
    anydoc = _library()
    kind = anydoc.format_from_bytes(data)
    prepared = passes.prepare(data, kind)
    if prepared.data is not data:
        kind = anydoc.format_from_bytes(prepared.data)
    if not kind:
        raise passes.unknown_format(data)
    text = _markdown(prepared, kind)
    gaps = [Gap(_LACKS_WORDS)] if lacks_words(text, prepared.stored_words) else []
    for stand_in, file in prepared.embedded.items():
        try:
            inner = _parse_embedded(file, encoding)
        except InvalidRequestError as error:
            inner = Extraction("", gaps=[Gap(f"has an embedded part that {error}")])
        text = text.replace(stand_in, inner.text)
        gaps += inner.gaps
    boxes = [box.strip() for box in prepared.text_boxes if box.strip()]
    if boxes:
        text = "\n\n".join([text.strip(), *boxes])
    check_growth(len(text), len(data))
    return Extraction(without_data_uris(text).strip(), prepared.notes, gaps)


def _library() -> ModuleType:
    """Import the library, which some platforms lack."""
    try:
        import anydoc
    except ImportError:
        raise InvalidRequestError(
            "needs firecrawl-anydoc, which is not installed and has no build for Windows on ARM. "
            "Install it, or pass your own reader (extract=)."
        ) from None
    module: ModuleType = anydoc
    return module


def _markdown(prepared: Prepared, kind: str) -> str:
    """Run the library, and turn its errors into ours."""
    anydoc = _library()
    try:
        # Its default is to work locally. Its OCR option would upload the document.
        text = str(anydoc.to_markdown_bytes(prepared.data, kind))
        if not text.strip() and anydoc.to_document(prepared.data).assets:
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
        raise InvalidRequestError(
            f"is damaged, or in an old or rare form ({str(error)[:200]}). Save it again."
        ) from None
    return text


def _parse_embedded(file: bytes, encoding: str) -> Extraction:
    """Extract a file that Word shows as part of a body: Word's own, RTF, a web page or text."""
    if not file:
        raise InvalidRequestError("is missing. Save it again.")
    if file.startswith(package.SIGNATURE) or passes.RTF_START.match(file):
        return parse(file, encoding)
    if exported_format(file) == "mail":
        from .. import mail  # Slow to import, and rarely needed.

        return mail.parse(file, encoding)
    if _WORD_XML.search(file, 0, 1_024):
        raise InvalidRequestError("is bare XML. Open the document in Word, and save it.")
    if b"<" in file[:64]:
        return html.parse(file, None, encoding)
    return Extraction(decoded(file, None, encoding).strip())
