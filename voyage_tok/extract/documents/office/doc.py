"""The pass for .doc: drop hidden and deleted text, spell out symbols, and bring in text boxes.

Changed characters are added to the end of the main stream, and the list of pieces is written anew
to point at them. No character changes its place, since footnotes and fields refer to places.
"""

import re
import struct
from bisect import bisect_right
from collections.abc import Iterator
from itertools import accumulate, pairwise

from ..document import damaged
from . import compound
from .pieces import (
    Stories,
    TextPiece,
    format_pages,
    places_of,
    read_pieces,
    runs_of,
    stored_pieces,
    structure,
)
from .prepared import HIDDEN_TEXT_NOTE, Prepared
from .symbols import from_symbol_font, symbol

MAGIC = b"\xec\xa5"
# Places in the header.
FLAGS_AT, STORIES_AT, PIECES_AT = 0x0A, 0x4C, 0x1A2
_FORMATS_AT, _FONTS_AT = 0xFA, 0x112
ENCRYPTED_FLAG, _SECOND_TABLE_FLAG = 0x100, 0x200

# The codes of character formats. A code's top three bits give the size of its value.
_DELETED, _HIDDEN, _INSERTED_SYMBOL, _FONT = 0x0800, 0x083C, 0x6A09, 0x4A4F
_VALUE_BYTES = 1, 1, 2, 4, 2, 2, None, 3
_ON = b"\x01", b"\x81"
# An optional hyphen, which the library drops.
NOTHING = "\x1f"
# All but the marks: of paragraphs, cells, fields, pictures and footnotes.
_PRINTED = re.compile(r"[^\0-\x08\n-\x1d\x1f]+")
# Two fields that save no result: a word under furigana, and a symbol.
_RUBY_FIELD = re.compile(
    r"(\x13 ?EQ [^\x13-\x15]*?\\up ?\d+\([^\x13-\x15]*?\)[,;])[^\x13-\x15]*(\) ?\x14?\x15)"
)
_SYMBOL_FIELD = re.compile(r'\x13 ?SYMBOL (\d{1,5}) \\f "([^"]*)"[^\x13-\x15]*\x14?\x15', re.I)
_HOLE = "\0" * 64
_ASTRAL = re.compile(r"[\U00010000-\U0010ffff]")

# For a place in the text, the characters that stand there instead of the stored ones.
_Edits = dict[int, str]


def prepare(data: bytes, main: bytes, file: compound.CompoundFile, is_readable: bool) -> Prepared:
    """Mend a file of Word 97 or later. One that the library can't open is packed anew, too."""
    (flags,) = struct.unpack_from("<H", main, FLAGS_AT)
    table_name = "1Table" if flags & _SECOND_TABLE_FLAG else "0Table"
    table = file.read(table_name)
    stored = structure(main, PIECES_AT, table)
    if flags & ENCRYPTED_FLAG or not stored:
        return Prepared(data)
    format_changes, pieces = read_pieces(stored)
    stories = Stories._make(struct.unpack_from("<7I", main, STORIES_AT))
    text = "".join(_text(piece, main) for piece in pieces)
    # The library passes over a piece that lies outside the stream, and over NULs.
    if len(text) < stories.body or _HOLE in text[: stories.body]:
        raise damaged("a part of its text is missing")
    edits, hides_text = _format_edits(text, pieces, main, table)
    edits |= _field_edits(text, edits)
    has_text_boxes = bool(_PRINTED.search(text[stories.places("text_boxes")]))
    if is_readable and not (edits or has_text_boxes):
        return Prepared(data)

    mended = bytearray(main)
    placed = _edited(pieces, edits, stories, mended)
    stored = format_changes + stored_pieces(_with_text_boxes_in_body(placed, stories))
    struct.pack_into("<I", mended, STORIES_AT, stories.body + stories.text_boxes)
    struct.pack_into("<II", mended, PIECES_AT, len(table), len(stored))
    streams = {"WordDocument": bytes(mended), table_name: table + stored, "Data": file.read("Data")}
    return Prepared(compound.packed(streams), [HIDDEN_TEXT_NOTE] if hides_text else [])


def _text(piece: TextPiece, main: bytes) -> str:
    """Decode a piece to one character for each place, which is a unit of UTF-16."""
    text = piece.stored_in(main).decode("latin-1" if piece.width == 1 else "utf-16-le", "replace")
    return text if len(text) == piece.length else _ASTRAL.sub("\ufffd\ufffd", text)


def _format_edits(
    text: str, pieces: list[TextPiece], main: bytes, table: bytes
) -> tuple[_Edits, bool]:
    """Give the edits that characters' formats call for, and whether any text is hidden."""
    fonts = _fonts(structure(main, _FONTS_AT, table))
    symbol_fonts = [struct.pack("<H", number) for number, name in fonts.items() if name == "Symbol"]
    # Only a page that has one of these is worth parsing.
    signs = [struct.pack("<H", code) + on for code in (_DELETED, _HIDDEN) for on in _ON]
    signs += [struct.pack("<H", _FONT) + font for font in symbol_fonts]
    signs.append(struct.pack("<H", _INSERTED_SYMBOL))
    has_sign = re.compile(b"|".join(map(re.escape, signs))).search
    pages = filter(has_sign, format_pages(main, structure(main, _FORMATS_AT, table), 4))
    runs = (run for page in pages for run in runs_of(page) if has_sign(run.formats))

    edits: _Edits = {}
    hides_text = False
    for places, stored_formats in places_of(runs, pieces):
        formats = dict(_formats(stored_formats))
        for found in _PRINTED.finditer(text, places.start, places.stop):
            for place, character in enumerate(_shown(found[0], formats, fonts), found.start()):
                if character != text[place]:
                    edits[place] = character
            hides_text |= formats.get(_HIDDEN) in _ON
    return edits, hides_text


def _shown(stored: str, formats: dict[int, bytes], fonts: dict[int, str]) -> str:
    """Give what some characters show in their formats, at the same length."""
    if formats.get(_DELETED) in _ON or formats.get(_HIDDEN) in _ON:
        return NOTHING * len(stored)
    if _INSERTED_SYMBOL in formats:
        font, code = struct.unpack("<HH", formats[_INSERTED_SYMBOL])
        return (symbol(fonts.get(font, ""), code) or NOTHING) * len(stored)
    if _FONT in formats and fonts.get(int.from_bytes(formats[_FONT], "little")) == "Symbol":
        return from_symbol_font(stored)
    return stored


def _formats(stored: bytes) -> Iterator[tuple[int, bytes]]:
    """Give the code and the value of each format in a list."""
    at = 0
    while at + 2 < len(stored):
        code = int.from_bytes(stored[at : at + 2], "little")
        size = _VALUE_BYTES[code >> 13] or 1 + stored[at + 2]
        yield code, stored[at + 2 : at + 2 + size]
        at += 2 + size


def _fonts(stored: bytes) -> dict[int, str]:
    """Give the name of each font, by its number."""
    fonts: dict[int, str] = {}
    at = 4
    while at < len(stored):
        end = at + 1 + stored[at]
        fonts[len(fonts)] = stored[at + 40 : end].decode("utf-16-le", "replace").partition("\0")[0]
        at = end
    return fonts


def _field_edits(text: str, earlier: _Edits) -> _Edits:
    """Give the edits that leave only the word of a furigana field, or the symbol of a symbol's."""
    edits: _Edits = {}
    for field in _RUBY_FIELD.finditer(text):
        edits |= dict.fromkeys([*range(*field.span(1)), *range(*field.span(2))], NOTHING)
    for field in _SYMBOL_FIELD.finditer(text):
        edits |= dict.fromkeys(range(*field.span()), NOTHING)
        if earlier.get(field.start(1)) != NOTHING:
            edits[field.start()] = symbol(field[2], int(field[1])) or NOTHING
    return edits


def _edited(
    pieces: list[TextPiece], edits: _Edits, stories: Stories, main: bytearray
) -> dict[int, TextPiece]:
    """Cut the pieces at each edit and story, and give them by place. New text goes onto `main`."""
    starts = [0, *accumulate(piece.length for piece in pieces)]
    cuts = {*starts, *accumulate(stories)}
    # Each stretch of neighbouring edits becomes one piece.
    cuts.update(place for place in edits if place - 1 not in edits)
    cuts.update(place + 1 for place in edits if place + 1 not in edits)
    placed = {}
    for start, end in pairwise(sorted(cut for cut in cuts if cut <= starts[-1])):
        if start in edits:
            placed[start] = TextPiece(len(main), end - start, 2)
            main += "".join(edits[place] for place in range(start, end)).encode("utf-16-le")
        else:
            index = bisect_right(starts, start) - 1
            placed[start] = pieces[index].cut(start - starts[index], end - starts[index])
    return placed


def _with_text_boxes_in_body(placed: dict[int, TextPiece], stories: Stories) -> list[TextPiece]:
    """Move the story of the text boxes, which the library doesn't read, to the body's end."""
    boxes = stories.places("text_boxes")
    body = [piece for place, piece in placed.items() if place < stories.body]
    others = [piece for place, piece in placed.items() if stories.body <= place < boxes.start]
    in_boxes = [piece for place, piece in placed.items() if boxes.start <= place < boxes.stop]
    return body + in_boxes + others
