"""PDF, on pypdfium2: its text, or the sizes of its pages as images."""

import ctypes
import io
import math
import os
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from typing import Any, NamedTuple

from ...billing.bill import Refusal
from ...error import InvalidRequestError
from ...media.measured import Image
from ..isolation import isolated
from ..source import Content, Media, Source, Texts
from .document import ENCRYPTED, check_growth, one_text, whole

_POINTS_PER_INCH = 72
# A scan is a picture over most of a page, with at most a stamp: a case number, a scanner's name.
_STAMP_CHARS, _STAMP_LINES, _SCAN_SHARE = 200, 6, 0.6
# On a wide page, letters taller than this share of it are a slide's title on its background.
_TITLE_SHARE = 0.03
_PICTURE_PAGES = 3
_PASSWORD_FIELD = 1 << 13
_OCR = "Run OCR on it, or price its pages as images with a multimodal model."


class _Text(NamedTuple):
    text: str
    scanned: list[int]
    pages: int
    has_attachments: bool


def read(source: Source) -> list[Content]:
    stored = _path(source) or whole(source)
    if not source.images:
        return text_of(stored, source)
    dpi = source.reading.pdf_dpi
    sizes = isolated(_sizes, stored, size=source.size)
    images = [Image(_pixels(width, dpi), _pixels(height, dpi)) for width, height in sizes]
    return [Media(images, range(1, len(images) + 1))]


def text_of(stored: str | bytes, source: Source) -> list[Content]:
    size = len(stored) if isinstance(stored, bytes) else source.size
    text, scanned, pages, has_attachments = isolated(_text, stored, size, size=size)
    if has_attachments:
        source.notes.append("has attached files, which are not counted.")
    cause = f"is a page with no text, or only a stamp. {_OCR}"
    refusals = [Refusal(place, "no_text", cause) for place in range(len(scanned))]
    contents = [*one_text(text), Texts([""] * len(scanned), scanned, refusals=refusals)]
    # A cover or a few figures are usual. Beyond that, the price is not this document's.
    if len(scanned) > max(_PICTURE_PAGES, pages // 2):
        cause = (
            f"is mostly scanned: {len(scanned):,} of its {pages:,} pages are not counted. {_OCR}"
        )
        contents.append(Texts([""], refusals=[Refusal(0, "unreadable", cause)]))
    return contents


def _path(source: Source) -> str | None:
    """PDFium reads only what it needs of a file on disk, so that may be of any size."""
    raw = getattr(source.file, "raw", None)
    if source.size and isinstance(raw, io.FileIO) and isinstance(raw.name, str):
        path = os.path.realpath(raw.name)
        # Such a name as /dev/fd/3 means another file to another process.
        return path if os.path.isfile(path) and not path.startswith("/dev/fd/") else None
    return None


def _pixels(points: float, dpi: int) -> int:
    return math.ceil(round(points * dpi / _POINTS_PER_INCH, 3))


def _sizes(stored: str | bytes) -> list[tuple[float, float]]:
    with _document(stored) as (document, _):
        return [document.get_page_size(number) for number in range(len(document))]


def _text(stored: str | bytes, size: int) -> _Text:
    pages, scanned, chars, has_text = [], [], 0, False
    with _document(stored) as (document, raw):
        if document.get_formtype() == raw.FORMTYPE_XFA_FULL:
            raise InvalidRequestError(
                "is an XFA form, whose pages are not stored. Print it to PDF."
            )
        document.init_forms()
        for number in range(len(document)):
            with closing(document[number]) as page, closing(_layer(page, raw)) as layer:
                text = "\n".join([layer.get_text_bounded(), *_filled_in(page, raw)])
                # PDFium joins the lines around a hyphen, which it marks.
                text = text.replace("\r\n", "\n").replace("\x02", "-\n")
                if _is_scanned(page, layer, raw, text.strip()):
                    scanned.append(number + 1)
                elif text.strip():
                    has_text = True
            if text.strip():
                pages.append(text)
                check_growth(chars := chars + len(text), size)
        if scanned and not has_text:
            stamp = ", but for a stamp" if pages else ""
            raise InvalidRequestError(f"has no text{stamp}: it may be scanned. {_OCR}")
        return _Text("\n".join(pages), scanned, len(document), document.count_attachments() > 0)


def _layer(page: Any, raw: Any) -> Any:
    """PDFium drops text of no width, as is a lone Chinese character with no font on this machine.

    OCR programs write whole pages so. An outline gives each a width.
    """
    layer, count = page.get_textpage(), raw.FPDFPage_CountObjects(page)

    def widthless(step: int) -> Iterator[Any]:
        left, right, unused = ctypes.c_float(), ctypes.c_float(), ctypes.c_float()
        for drawn in map(partial(raw.FPDFPage_GetObject, page), range(0, count, step)):
            if raw.FPDFPageObj_GetType(drawn) == raw.FPDF_PAGEOBJ_TEXT:
                raw.FPDFPageObj_GetBounds(drawn, left, unused, right, unused)
                font = raw.FPDFTextObj_GetFont(drawn)
                if left.value == right.value and not raw.FPDFFont_GetIsEmbedded(font):
                    yield drawn

    if 2 * count <= layer.count_chars() or not any(widthless(1 + count // 32)):
        return layer
    layer.close()
    for drawn in widthless(1):
        raw.FPDFTextObj_SetTextRenderMode(drawn, raw.FPDF_TEXTRENDERMODE_STROKE)
        raw.FPDFPageObj_Transform(drawn, 1, 0, 0, 1, 0, 0)
    return page.get_textpage()


def _is_scanned(page: Any, layer: Any, raw: Any, text: str) -> bool:
    if len(text) > _STAMP_CHARS or text.count("\n") >= _STAMP_LINES:
        return False
    if not text:
        return any(each.type != raw.FPDF_PAGEOBJ_TEXT for each in page.get_objects())
    width, height = page.get_size()
    pictured = sum(map(_area, page.get_objects([raw.FPDF_PAGEOBJ_IMAGE])))
    if pictured < _SCAN_SHARE * width * height:
        return False
    modes = map(raw.FPDFTextObj_GetTextRenderMode, page.get_objects([raw.FPDF_PAGEOBJ_TEXT]))
    # OCR lays its words unseen over the picture.
    if raw.FPDF_TEXTRENDERMODE_INVISIBLE in modes:
        return False
    lines = map(layer.get_rect, range(layer.count_rects()))
    sizes = (min(right - left, top - bottom) for left, bottom, right, top in lines)
    return bool(width <= height or max(sizes, default=0) < _TITLE_SHARE * height)


def _area(drawn: Any) -> float:
    """A picture is a unit square, scaled by its own matrix and by those of what holds it."""
    a, b, c, d, _, _ = drawn.get_matrix().get()
    return float(abs(a * d - b * c) * (_area(drawn.container) if drawn.container else 1))


def _filled_in(page: Any, raw: Any) -> Iterator[str]:
    """The values of a form's fields, and what was typed onto the page."""
    for number in range(raw.FPDFPage_GetAnnotCount(page)):
        annotation = raw.FPDFPage_GetAnnot(page, number)
        is_hidden = raw.FPDFAnnot_GetFlags(annotation) & raw.FPDF_ANNOT_FLAG_HIDDEN
        value = "" if is_hidden else _value(page.formenv, annotation, raw)
        raw.FPDFPage_CloseAnnot(annotation)
        if value.strip():
            yield value.replace("\r\n", "\n").replace("\r", "\n")


def _value(form: Any, annotation: Any, raw: Any) -> str:
    subtype = raw.FPDFAnnot_GetSubtype(annotation)
    stored = partial(raw.FPDFAnnot_GetStringValue, annotation)
    if subtype == raw.FPDF_ANNOT_FREETEXT:
        return _string(partial(stored, b"Contents"))
    if subtype != raw.FPDF_ANNOT_WIDGET:
        return ""
    kind = raw.FPDFAnnot_GetFormFieldType(form, annotation) if form else -1
    # Merging documents can leave a field out of the form's own list.
    if kind < 0:
        return _string(partial(stored, b"V")) if _string(partial(stored, b"FT")) == "Tx" else ""
    if kind in (raw.FPDF_FORMFIELD_CHECKBOX, raw.FPDF_FORMFIELD_RADIOBUTTON):
        shown = raw.FPDFAnnot_IsChecked(form, annotation)
    else:
        shown = not raw.FPDFAnnot_GetFormFieldFlags(form, annotation) & _PASSWORD_FIELD
    return _string(partial(raw.FPDFAnnot_GetFormFieldValue, form, annotation)) if shown else ""


def _string(get: Callable[[Any, int], int]) -> str:
    size = get(None, 0)
    buffer = (ctypes.c_ushort * (size // 2))()
    get(buffer, size)
    return bytes(buffer)[:-2].decode("utf-16-le", "replace")


@contextmanager
def _document(stored: str | bytes) -> Iterator[tuple[Any, Any]]:
    import pypdfium2
    from pypdfium2 import raw

    try:
        with closing(pypdfium2.PdfDocument(stored)) as document:
            yield document, raw
    except pypdfium2.PdfiumError as error:
        if error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY):
            cause = ENCRYPTED
        else:
            cause = f"is damaged, or is not a PDF ({str(error).rstrip('.')}). Save it again."
        raise InvalidRequestError(cause) from None
