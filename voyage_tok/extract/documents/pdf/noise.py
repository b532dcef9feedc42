"""Tell text that reads as noise, since its font has no map from its shapes to Unicode.

For such a character PDFium gives its code in the font. In many old fonts that happens to be its
ASCII code, and the text is right. In the others it is mostly control characters or capitals.
"""

from enum import Enum, auto
from functools import partial

from pypdfium2 import PdfTextPage, raw

_PROBED_CHARS = 40
_PRINTABLE = range(ord(" "), ord("~") + 1)
_CAPITALS = range(ord("A"), ord("Z") + 1)
_SUSPECT = bytes(code for code in range(128) if code in _CAPITALS or code not in _PRINTABLE)
# Of the unmapped characters, more than right text ever has.
_UNPRINTABLE_SHARE = 0.15
_CAPITALS_SHARE = 0.5
# Of the page's characters. Less than the first is usual in formulas.
_SOME_SHARE = 0.1
_MOST_SHARE = 0.8


class Noise(Enum):
    """How much of a page's text is noise."""

    NONE = auto()
    SOME = auto()
    MOST = auto()


def noise_in(layer: PdfTextPage, printed: str) -> Noise:
    """Judge a page by its text layer, whose text is `printed`."""
    page_chars = len("".join(printed.split()))
    # Asking PDFium about characters is slow, and most pages have too few that could be noise.
    if layer.count_chars() - _ordinary_chars(printed) <= _SOME_SHARE * page_chars:
        return Noise.NONE
    codes = _unmapped_codes(layer)
    unprintable = len(codes) - sum(code in _PRINTABLE for code in codes)
    capitals = sum(code in _CAPITALS for code in codes)
    if unprintable <= _UNPRINTABLE_SHARE * len(codes) and capitals <= _CAPITALS_SHARE * len(codes):
        return Noise.NONE
    if len(codes) > _MOST_SHARE * page_chars:
        return Noise.MOST
    return Noise.SOME if unprintable + capitals > _SOME_SHARE * page_chars else Noise.NONE


def _ordinary_chars(printed: str) -> int:
    """Count the line ends, and the printable ASCII other than capitals."""
    ordinary = printed.encode("ascii", "ignore").translate(None, delete=_SUSPECT)
    return len(ordinary) + 2 * printed.count("\r\n")


def _unmapped_codes(layer: PdfTextPage) -> list[int]:
    count = layer.count_chars()
    is_unmapped = partial(raw.FPDFText_HasUnicodeMapError, layer.raw)
    # Asking about every character is slow, so a few are probed first.
    if sum(map(is_unmapped, range(0, count, 1 + count // _PROBED_CHARS))) < 2:
        return []
    return [raw.FPDFText_GetUnicode(layer.raw, at) for at in filter(is_unmapped, range(count))]
