"""The pass for .doc: drop hidden and deleted text, spell out symbols, and bring in text boxes.

Changed characters are added to the end of the main stream, and the list of pieces is written anew
to point at them. No character changes its place, since footnotes and fields refer to places.
"""

import re
import struct
from bisect import bisect_right
from itertools import accumulate, pairwise

from ..document import damaged
from . import compound
from .doc_formats import NOTHING, PRINTED, Edits, format_edits
from .pieces import Stories, TextPiece, read_pieces, stored_pieces, structure
from .prepared import HIDDEN_TEXT_NOTE, Prepared
from .symbols import symbol
from .words import sampled_words

MAGIC = b"\xec\xa5"
# Places in the header.
FLAGS_AT, STORIES_AT, PIECES_AT = 0x0A, 0x4C, 0x1A2
ENCRYPTED_FLAG, _SECOND_TABLE_FLAG = 0x100, 0x200

# Two fields that save no result. A word under furigana is "EQ \o(\s\up 9(reading),word)", and the
# groups are what stands around the word. A symbol is given by its code and its font.
_FURIGANA_FIELD = re.compile(
    r"(\x13 ?EQ [^\x13-\x15]*?\\up ?\d+\([^\x13-\x15]*?\)[,;])[^\x13-\x15]*(\) ?\x14?\x15)"
)
_SYMBOL_FIELD = re.compile(r'\x13 ?SYMBOL (\d{1,5}) \\f "([^"]*)"[^\x13-\x15]*\x14?\x15', re.I)
_HOLE = "\0" * 64
_ASTRAL = re.compile(r"[\U00010000-\U0010ffff]")
_PARAGRAPH_START = re.compile(rb"[\r\7]([ -~]{3,200})")
_FIELD_INSTRUCTION = re.compile(rb"\x13[^\x14\x15]*")


def prepare(
    data: bytes, main: bytes, file: compound.CompoundFile, library_opens_it: bool
) -> Prepared:
    """Mend a file of Word 97 or later. One that the library can't open is packed anew, too."""
    (flags,) = struct.unpack_from("<H", main, FLAGS_AT)
    table_name = "1Table" if flags & _SECOND_TABLE_FLAG else "0Table"
    table = file.read(table_name)
    piece_list = structure(main, PIECES_AT, table)
    if flags & ENCRYPTED_FLAG or not piece_list:
        return Prepared(data)
    format_changes, pieces = read_pieces(piece_list)
    stories = Stories._make(struct.unpack_from("<7I", main, STORIES_AT))
    text = "".join(_text(piece, main) for piece in pieces)
    # The library passes over a piece that lies outside the stream, and over NULs.
    if len(text) < stories.body or _HOLE in text:
        raise damaged("a part of its text is missing")
    edits, hides_text = format_edits(text, pieces, main, table)
    edits |= _field_edits(text, edits)
    has_text_boxes = bool(PRINTED.search(text[stories.places("text_boxes")]))
    words = _sampled_words(text[: stories.body], edits)
    if library_opens_it and not (edits or has_text_boxes):
        return Prepared(data, stored_words=words)

    mended = bytearray(main)
    placed = _edited(pieces, edits, stories, mended)
    piece_list = format_changes + stored_pieces(_with_text_boxes_in_body(placed, stories))
    struct.pack_into("<I", mended, STORIES_AT, stories.body + stories.text_boxes)
    struct.pack_into("<II", mended, PIECES_AT, len(table), len(piece_list))
    streams = {
        "WordDocument": bytes(mended),
        table_name: table + piece_list,
        "Data": file.read("Data"),
    }
    notes = [HIDDEN_TEXT_NOTE] if hides_text else []
    return Prepared(compound.packed(streams), notes, stored_words=words)


def _text(piece: TextPiece, main: bytes) -> str:
    """Decode a piece to one character for each place, which is a unit of UTF-16."""
    text = piece.stored_in(main).decode("latin-1" if piece.width == 1 else "utf-16-le", "replace")
    return text if len(text) == piece.length else _ASTRAL.sub("\ufffd\ufffd", text)


def _sampled_words(body: str, edits: Edits) -> list[str]:
    """Sample the starts of paragraphs. It takes only ASCII, which every code page reads alike."""
    ascii_body = bytearray(body.encode("ascii", "replace"))
    for place in edits:
        if place < len(body):
            ascii_body[place] = ord("?")
    return sampled_words(_PARAGRAPH_START, b"\r" + _FIELD_INSTRUCTION.sub(b"?", ascii_body))


def _field_edits(text: str, earlier: Edits) -> Edits:
    """Give the edits that leave only the word of a furigana field, or the symbol of a symbol's."""
    edits: Edits = {}
    for field in _FURIGANA_FIELD.finditer(text):
        edits |= dict.fromkeys([*range(*field.span(1)), *range(*field.span(2))], NOTHING)
    for field in _SYMBOL_FIELD.finditer(text):
        edits |= dict.fromkeys(range(*field.span()), NOTHING)
        if earlier.get(field.start(1)) != NOTHING:
            edits[field.start()] = symbol(field[2], int(field[1])) or NOTHING
    return edits


def _edited(
    pieces: list[TextPiece], edits: Edits, stories: Stories, main: bytearray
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
