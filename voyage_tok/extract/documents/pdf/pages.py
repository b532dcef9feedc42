"""Get the text of one page of a PDF, and tell whether it is a scan or its font can't be read."""

import ctypes
from collections.abc import Iterator
from contextlib import closing
from typing import Any, NamedTuple

from pypdfium2 import PdfImage, PdfPage, PdfTextPage, raw

from .forms import filled_in
from .noise import Noise, noise_in

# A scan is a picture over most of a page, with at most a stamp: a case number, a scanner's name.
_SCAN_SHARE = 0.6
_STAMP_CHARS = 200
_STAMP_LINES = 6
# On a wide page, letters taller than this share of it are a slide's title on its background.
_TITLE_SHARE = 0.03
_PROBED_OBJECTS = 32


class PageText(NamedTuple):
    """What one page gave. A scanned page's text is its stamp, if it has one."""

    text: str
    is_scanned: bool
    # Whether some of it is in a font that doesn't say which characters its shapes are.
    is_unmapped: bool
    is_blank: bool


def read_page(page: PdfPage) -> PageText:
    """Give a page's printed text, unless most of it is noise, and then what was filled in."""
    with closing(_text_layer(page)) as layer:
        printed = layer.get_text_bounded()
        noise = noise_in(layer, printed)
        text = "\n".join(["" if noise is Noise.MOST else printed, *filled_in(page)])
        # PDFium joins the lines around a hyphen, and puts U+0002 in its place.
        text = text.replace("\r\n", "\n").replace("\x02", "-\n")
        is_unmapped = noise is not Noise.NONE
        is_scanned = not is_unmapped and _is_scanned(page, layer, text.strip())
    return PageText(text, is_scanned, is_unmapped, is_blank=not raw.FPDFPage_CountObjects(page))


def _text_layer(page: PdfPage) -> PdfTextPage:
    """Load a page's text, with the characters that PDFium drops for having no width.

    A lone Chinese character has none if this machine lacks its font, and OCR programs write whole
    pages of lone characters. Drawing each as an outline gives it a width.
    """
    layer = page.get_textpage()
    objects = raw.FPDFPage_CountObjects(page)
    # Looking at every object is slow, so only a page with few characters for each is probed.
    has_enough = layer.count_chars() >= 2 * objects
    if has_enough or not any(_widthless_texts(page, step=1 + objects // _PROBED_OBJECTS)):
        return layer
    layer.close()
    for text in _widthless_texts(page, step=1):
        raw.FPDFTextObj_SetTextRenderMode(text, raw.FPDF_TEXTRENDERMODE_STROKE)
        # A transform that changes nothing makes PDFium measure the object again.
        raw.FPDFPageObj_Transform(text, 1, 0, 0, 1, 0, 0)
    return page.get_textpage()


def _widthless_texts(page: PdfPage, step: int) -> Iterator[Any]:
    """Of every `step`th object on a page, give the texts with no width and no embedded font."""
    left, right, unused = ctypes.c_float(), ctypes.c_float(), ctypes.c_float()
    for index in range(0, raw.FPDFPage_CountObjects(page), step):
        drawn = raw.FPDFPage_GetObject(page, index)
        if raw.FPDFPageObj_GetType(drawn) == raw.FPDF_PAGEOBJ_TEXT:
            raw.FPDFPageObj_GetBounds(drawn, left, unused, right, unused)
            font = raw.FPDFTextObj_GetFont(drawn)
            if left.value == right.value and not raw.FPDFFont_GetIsEmbedded(font):
                yield drawn


def _is_scanned(page: PdfPage, layer: PdfTextPage, text: str) -> bool:
    """Tell a page with drawings and no text, or with a large picture and only a stamp."""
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
    is_slide = width > height and _tallest_letters(layer) >= _TITLE_SHARE * height
    return not is_slide


def _tallest_letters(layer: PdfTextPage) -> float:
    """Measure each line by its shorter side, since it may be turned."""
    lines = map(layer.get_rect, range(layer.count_rects()))
    sizes = (min(right - left, top - bottom) for left, bottom, right, top in lines)
    return max(sizes, default=0)


def _area(drawn: PdfImage) -> float:
    """Measure a picture: a unit square, scaled by its own matrix and by those of what holds it."""
    a, b, c, d, _, _ = drawn.get_matrix().get()
    outer_scale = _area(drawn.container) if drawn.container else 1
    return float(abs(a * d - b * c) * outer_scale)
