"""The pass for Word 6 and Word 95: put the bare text into a file of Word 97, for the library."""

import re
import struct

from ....error import InvalidRequestError
from ..document import ENCRYPTED, damaged
from . import compound, doc
from .doc_formats import NOTHING
from .pieces import (
    Stories,
    TextPiece,
    character_runs,
    format_pages,
    places_of,
    read_pieces,
    stored_pieces,
    structure,
)
from .prepared import Prepared

MAGIC = b"\xdc\xa5"
# Places in the header. Everything lies in the one stream.
_TEXT_AT, _STORIES_AT, _FORMATS_AT, _FONTS_AT, _PIECES_AT = 0x18, 0x34, 0xB8, 0xD0, 0x160
_CHARACTER_SET_AT, _MAC_CHARACTERS = 0x14, b"\0\1"
_QUICK_SAVE_FLAG = 4
_HEADER_BYTES = 1_024
# Formats that say "deleted" (0x41) or "hidden" (0x5C). They are listed by rising code, so this
# passes over those with lower codes, each by the size of its value.
_UNSEEN = re.compile(
    rb"(?:\x53|[\x41-\x43\x47\x4b\x55-\x5b].|[\x45\x48\x50]..|\x46....|\x44\x04....)*"
    rb"[\x41\x5c][\x01\x81]",
    re.S,
)
_PRINTED = re.compile(rb"[\t -\xff]")
# For each of Windows's character sets, other than the Western one.
_CODE_PAGES = {
    128: 932,
    129: 949,
    134: 936,
    136: 950,
    161: 1253,
    162: 1254,
    163: 1258,
    177: 1255,
    178: 1256,
    186: 1257,
    204: 1251,
    222: 874,
    238: 1250,
}


def prepare(main: bytes) -> Prepared:
    """Convert the body, the notes and the text boxes. A table's row becomes a line."""
    (flags,) = struct.unpack_from("<H", main, doc.FLAGS_AT)
    if flags & doc.ENCRYPTED_FLAG:
        raise InvalidRequestError(ENCRYPTED)
    stories = Stories._make(struct.unpack_from("<7I", main, _STORIES_AT))
    if flags & _QUICK_SAVE_FLAG:
        _, pieces = read_pieces(structure(main, _PIECES_AT, main), is_word_6=True)
    else:
        pieces = [TextPiece(struct.unpack_from("<I", main, _TEXT_AT)[0], sum(stories), 1)]
    stored = bytearray(b"".join(piece.stored_in(main) for piece in pieces))
    if len(stored) < stories.body:
        raise damaged("a part of its text is missing")
    pages = format_pages(main, structure(main, _FORMATS_AT, main), 2)
    unseen = (run for page in pages for run in character_runs(page) if _UNSEEN.match(run.formats))
    for places, _ in places_of(unseen, pieces):
        stored[places] = _PRINTED.sub(NOTHING.encode(), stored[places])
    wanted = [
        stored[stories.places(name)] for name in ("body", "footnotes", "endnotes", "text_boxes")
    ]
    text = b"".join(wanted).decode(_codec(main), "replace")
    # U+0007 ends a cell, and a second one ends the row.
    return Prepared(_word_97(text.replace("\7\7", "\r").replace("\7", "\t")))


def _codec(main: bytes) -> str:
    """Name the code page of the first font that is not Western, if there is one."""
    is_from_mac = main.startswith(_MAC_CHARACTERS, _CHARACTER_SET_AT)
    fonts = structure(main, _FONTS_AT, main)
    # After the list's size, each font starts with its own size. Its fifth byte is its set.
    at = 2
    while at + 4 < len(fonts):
        if code_page := _CODE_PAGES.get(fonts[at + 4]):
            return f"cp{code_page}"
        at += 1 + fonts[at]
    return "mac-roman" if is_from_mac else "cp1252"


def _word_97(text: str) -> bytes:
    """Write the least that the library takes for a file of Word 97: one piece, with no formats."""
    stored = text.encode("utf-16-le")
    pieces = stored_pieces([TextPiece(_HEADER_BYTES, len(stored) // 2, 2)])
    header = bytearray(doc.MAGIC.ljust(_HEADER_BYTES, b"\0"))
    struct.pack_into("<I", header, doc.STORIES_AT, len(stored) // 2)
    struct.pack_into("<II", header, doc.PIECES_AT, 0, len(pieces))
    return compound.packed({"WordDocument": bytes(header) + stored, "0Table": pieces})
