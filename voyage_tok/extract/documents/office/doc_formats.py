"""The character formats of a .doc that change what is shown: hidden, deleted, and symbols."""

import re
import struct
from collections.abc import Iterator

from .pieces import (
    TextPiece,
    character_runs,
    format_pages,
    paragraph_runs,
    places_of,
    structure,
)
from .styles import Style, styles_with_format
from .symbols import from_symbol_font, symbol

# An optional hyphen, which the library drops.
NOTHING = "\x1f"
# All but the marks: of paragraphs, cells, fields, pictures and footnotes.
PRINTED = re.compile(r"[^\0-\x08\n-\x1d\x1f]+")
# For a place in the text, the character that stands there instead of the stored one.
Edits = dict[int, str]

# Places in the header.
_STYLES_AT, _CHARACTER_PAGES_AT, _PARAGRAPH_PAGES_AT, _FONTS_AT = 0xA2, 0xFA, 0x102, 0x112
# The codes of character formats, as stored. A code's top three bits give the size of its value.
_DELETED, _HIDDEN, _STYLE = b"\x00\x08", b"\x3c\x08", b"\x30\x4a"
_INSERTED_SYMBOL, _FONT = b"\x09\x6a", b"\x4f\x4a"
_VALUE_BYTES = 1, 1, 2, 4, 2, 2, None, 3
_OFF, _ON, _UNLIKE_STYLE = b"\x00", b"\x01", b"\x81"
_PARAGRAPH_END = re.compile("[\r\7]")


def format_edits(
    text: str, pieces: list[TextPiece], main: bytes, table: bytes
) -> tuple[Edits, bool]:
    """Give the edits that formats call for, and whether any text is hidden."""
    fonts = _fonts(structure(main, _FONTS_AT, table))
    hiding_styles = _hiding_styles(structure(main, _STYLES_AT, table))
    hidden: set[int] = set()
    if hiding_styles:
        pages = format_pages(main, structure(main, _PARAGRAPH_PAGES_AT, table), 4)
        runs = (run for page in pages for run in paragraph_runs(page))
        for places, _ in places_of((run for run in runs if run.formats in hiding_styles), pieces):
            hidden.update(_paragraphs_ending_in(places, text))

    # Only a page that has one of these is worth parsing.
    signs = [_HIDDEN, _INSERTED_SYMBOL, _DELETED + _ON, _DELETED + _UNLIKE_STYLE]
    signs += [_FONT + number for number, name in fonts.items() if name == "Symbol"]
    signs += [_STYLE + number for number in hiding_styles]
    has_sign = re.compile(b"|".join(map(re.escape, signs))).search
    pages = filter(has_sign, format_pages(main, structure(main, _CHARACTER_PAGES_AT, table), 4))
    runs = (run for page in pages for run in character_runs(page) if has_sign(run.formats))
    edits: Edits = {}
    for places, stored_formats in places_of(runs, pieces):
        formats = dict(_formats(stored_formats))
        for found in PRINTED.finditer(text, places.start, places.stop):
            edits.update(enumerate(_shown(found[0], formats, fonts), found.start()))
            style_hides = found.start() in hidden or formats.get(_STYLE) in hiding_styles
            if _is_on(formats.get(_HIDDEN), style_hides):
                hidden.update(range(*found.span()))
            else:
                hidden.difference_update(range(*found.span()))
    edits |= dict.fromkeys(hidden, NOTHING)
    return {place: shown for place, shown in edits.items() if shown != text[place]}, bool(hidden)


def _is_on(value: bytes | None, is_on_in_style: bool) -> bool:
    """Tell whether a format is on, from the value that a run gives it, if any."""
    if value in (_OFF, _ON):
        return value == _ON
    return not is_on_in_style if value == _UNLIKE_STYLE else is_on_in_style


def _paragraphs_ending_in(places: slice, text: str) -> Iterator[int]:
    """Give the places of some paragraphs' characters. A paragraph's style is that of its end."""
    for end in _PARAGRAPH_END.finditer(text, places.start, places.stop):
        start = text.rfind("\r", 0, end.start()) + 1
        start = max(start, text.rfind("\7", start, end.start()))
        for found in PRINTED.finditer(text, start, end.start()):
            yield from range(*found.span())


def _shown(stored: str, formats: dict[bytes, bytes], fonts: dict[bytes, str]) -> str:
    """Give what some characters show in their formats, at the same length."""
    if _is_on(formats.get(_DELETED), is_on_in_style=False):
        return NOTHING * len(stored)
    if inserted := formats.get(_INSERTED_SYMBOL):
        font, code = struct.unpack("<2sH", inserted)
        return (symbol(fonts.get(font, ""), code) or NOTHING) * len(stored)
    return from_symbol_font(stored) if fonts.get(formats.get(_FONT, b"")) == "Symbol" else stored


def _formats(stored: bytes) -> Iterator[tuple[bytes, bytes]]:
    """Give the code and the value of each format in a list."""
    at = 0
    while at + 2 < len(stored):
        size = _VALUE_BYTES[stored[at + 1] >> 5] or 1 + stored[at + 2]
        yield stored[at : at + 2], stored[at + 2 : at + 2 + size]
        at += 2 + size


def _fonts(stored: bytes) -> dict[bytes, str]:
    """Give the name of each font, by its number as stored."""
    fonts: dict[bytes, str] = {}
    at = 4
    while at < len(stored):
        end = at + 1 + stored[at]
        name = stored[at + 40 : end].decode("utf-16-le", "replace").partition("\0")[0]
        fonts[struct.pack("<H", len(fonts))] = name
        at = end
    return fonts


def _hiding_styles(stored: bytes) -> set[bytes]:
    """Give the numbers, as stored, of the styles that hide their text."""
    if _HIDDEN not in stored:
        return set()
    header_size, count = struct.unpack_from("<HH", stored)
    styles = {}
    at = 2 + header_size
    for number in range(count):
        (size,) = struct.unpack_from("<H", stored, at)
        style = stored[at + 2 : at + 2 + size]
        at += 2 + size
        parent = struct.pack("<H", int.from_bytes(style[2:4], "little") >> 4)
        value = style.partition(_HIDDEN)[2][:1]
        is_on = value != _OFF if value in (_OFF, _ON, _UNLIKE_STYLE) else None
        styles[struct.pack("<H", number)] = Style(parent if style else None, is_on)
    return styles_with_format(styles)
