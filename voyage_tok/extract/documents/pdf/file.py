"""Open a PDF, join its pages' texts, and list the pages that gave none."""

from collections.abc import Iterator
from contextlib import closing, contextmanager

from pypdfium2 import PdfDocument, PdfiumError, raw

from ....error import InvalidRequestError
from ..document import ENCRYPTED, Extraction, Gap, check_growth
from .damage import damage_in
from .pages import PageText, read_page

# A cover or a few figures are usual. Beyond that, the price is not this document's.
_USUAL_PICTURE_PAGES = 3
_OCR = "Run OCR on it, or price its pages as images with a multimodal model."
_UNMAPPED = f"has text in a font with no Unicode map, which reads as noise. {_OCR}"


def page_sizes(stored: str | bytes) -> list[tuple[float, float]]:
    """Give each page's width and height, in points."""
    with _opened(stored) as document:
        return [document.get_page_size(index) for index in range(len(document))]


def parse(stored: str | bytes, size: int) -> Extraction:
    """Extract a PDF's text in this process."""
    with _opened(stored) as document:
        pages = list(_pages(document, size))
        blank_pages = [number for number, page in enumerate(pages, 1) if page.is_blank]
        gaps = damage_in(document, stored, blank_pages)
        has_attachments = document.count_attachments() > 0
    text, page_starts = _joined([page.text for page in pages])
    gaps += [Gap(_UNMAPPED, page=n) for n, page in enumerate(pages, 1) if page.is_unmapped]
    if gaps and not text:
        raise InvalidRequestError(gaps[0].cause)
    notes = ["has attached files, which are not counted."] if has_attachments else []
    return Extraction(text, notes, gaps + _scanned_gaps(pages), page_starts)


def _joined(pages: list[str]) -> tuple[str, list[int]]:
    """Join the pages that have text, and give where each page starts, or would."""
    starts, length = [], 0
    for page in pages:
        starts.append(length)
        if page.strip():
            length += len(page) + 1
    text = "\n".join(page for page in pages if page.strip())
    return text, [min(start, len(text)) for start in starts]


def _pages(document: PdfDocument, size: int) -> Iterator[PageText]:
    if document.get_formtype() == raw.FORMTYPE_XFA_FULL:
        raise InvalidRequestError("is an XFA form, whose pages are not stored. Print it to PDF.")
    document.init_forms()
    chars = 0
    previous = None
    for page in document:
        # PDFium frees a font with the last open page that uses it, and loading it again is slow.
        if previous:
            previous.close()
        previous = page
        page_text = read_page(page)
        chars += len(page_text.text)
        check_growth(chars, size)
        yield page_text


def _scanned_gaps(pages: list[PageText]) -> list[Gap]:
    """List the scanned pages. Fail a file that has no others with text."""
    scanned = [number for number, page in enumerate(pages, 1) if page.is_scanned]
    with_text = [page for page in pages if page.text.strip()]
    if scanned and all(page.is_scanned for page in with_text):
        stamp = ", but for a stamp" if with_text else ""
        raise InvalidRequestError(f"has no text{stamp}: it may be scanned. {_OCR}")
    cause = f"is a page with no text, or only a stamp. {_OCR}"
    gaps = [Gap(cause, "no_text", number) for number in scanned]
    if len(scanned) > max(_USUAL_PICTURE_PAGES, len(pages) // 2):
        share = f"{len(scanned):,} of its {len(pages):,} pages"
        gaps.append(Gap(f"is mostly scanned: {share} are not counted. {_OCR}"))
    return gaps


@contextmanager
def _opened(stored: str | bytes) -> Iterator[PdfDocument]:
    """Open a PDF, and turn the library's errors into ours."""
    try:
        with closing(PdfDocument(stored)) as document:
            yield document
    except PdfiumError as error:
        if error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY):
            raise InvalidRequestError(ENCRYPTED) from None
        raise InvalidRequestError(
            f"is damaged, or is not a PDF ({str(error).rstrip('.')}). Save it again."
        ) from None
