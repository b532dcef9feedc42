"""What the formats' passes share: their result, their notes, and the error for an old format."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ....error import InvalidRequestError

# What a disk or a download leaves where data was lost.
HOLE = bytes(512)
HIDDEN_CELLS_NOTE = "has hidden or filtered sheets, rows or columns, which are not counted."
HIDDEN_TEXT_NOTE = "has hidden text, which is not counted."


class Prepared(NamedTuple):
    """A file as the library should get it, and what to add to the library's text.

    Attributes:
        text_boxes: Texts that go after the library's.
        embedded: Whole files that are part of the body, by the word that stands in for each.
        stored_words: A sample of the words that the library's text should have.
    """

    data: bytes
    notes: Sequence[str] = ()
    text_boxes: Sequence[str] = ()
    embedded: Mapping[str, bytes] = {}
    stored_words: Sequence[str] = ()


def too_old(program: str, extension: str) -> InvalidRequestError:
    """Make the error for a sound file in a format that nothing here reads."""
    return InvalidRequestError(
        f"is in the old format of {program}, which isn't read. "
        f"Open it in LibreOffice, and save it as {extension}."
    )
