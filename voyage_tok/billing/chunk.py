"""A chunk of a file: what a scan gives, and what `batches` takes."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Chunk:
    """A text as it would be sent, with where it is from.

    Attributes:
        id: 32 hexadecimal digits: a digest of the path under what was named, the record's id, the
            text, and which repeat of that text this is. Edits elsewhere don't change it.
        row: The line, row, record or message, from 1. None for a document.
        piece: Counts the pieces of one text from 0.
        document: Counts the inputs from 0. A contextualized model's input is several chunks.
        start, end: Its place in the extracted text of the file or record, in characters from 0.
            None, as are `line` and `page`, if a piece of the caller's splitter can't be placed.
        line: The line of that text on which it starts, from 1.
        page: In a PDF, the page of its first word, from 1.
        is_new: False for a chunk that the manifest has, which only `include_kept` gives.
    """

    text: str
    id: str
    path: str
    row: int | None
    field: str | None
    record_id: str | None
    piece: int
    document: int
    start: int | None = None
    end: int | None = None
    line: int | None = None
    page: int | None = None
    is_new: bool = True
