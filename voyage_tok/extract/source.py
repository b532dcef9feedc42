"""What a format's reader is given, and what it gives."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import IO, Any, NamedTuple

from ..billing.bill import Refusal
from ..error import InvalidRequestError
from ..media.measured import Clip, Image
from ..text.inputs import whole_number
from .decoding import byte_blocks, find_encoding, text_blocks
from .tables.template import parse_template

_USUAL_CONTEXT, _BYTES_PER_OVERLAP, _BYTES_PER_CHUNK_TOKEN = 32_000, 4_000, 800


@dataclass(frozen=True, kw_only=True)
class Reading:
    """The options of a scan that readers heed."""

    field: tuple[str, ...] = ()
    template: str | None = None
    id_field: str | None = None
    separator: str | None = None
    header_row: int | None = None
    encoding: str = "utf-8"
    pdf_dpi: int = 150
    format: str | None = None
    chunk_tokens: int | None = None
    overlap: int = 0
    query: str | None = None
    searches: int | None = None
    truncate: bool = False
    sample: bool = False
    seed: int = 0
    # About how much of all the data a sample needs.
    sample_share: float = 1
    # With fields wanted, whether any file of the scan is in a format that has fields.
    has_tables: bool = False

    def __post_init__(self) -> None:
        find_encoding(str(self.encoding))
        whole_number(self.pdf_dpi, "pdf_dpi", 1)
        if self.template is not None:
            parse_template(self.template)
            if self.field:
                raise InvalidRequestError(
                    "Pass --template (template=) or --field (field=), not both: "
                    "a template names its own fields."
                )
        if self.id_field is not None and not (isinstance(self.id_field, str) and self.id_field):
            raise InvalidRequestError(f"id_field is {self.id_field!r}. Pass the name of one field.")
        if self.separator is not None and not (
            isinstance(self.separator, str)
            and len(self.separator) == 1
            and self.separator not in '"\r\n\0'
        ):
            raise InvalidRequestError(
                f"separator is {self.separator!r}. Pass one character, such as ';' or '\\t', "
                "that is no quote or line break."
            )
        if self.header_row is not None:
            whole_number(self.header_row, "header_row", 0)

    @property
    def least_text_range(self) -> int:
        """A range of a text lacks one overlap and ends in a short chunk, which must not matter."""
        by_chunk = (self.query or self.searches) and (self.chunk_tokens or _USUAL_CONTEXT)
        return max(self.overlap * _BYTES_PER_OVERLAP, (by_chunk or 0) * _BYTES_PER_CHUNK_TOKEN)

    @property
    def wanted(self) -> tuple[str, ...]:
        """The fields asked for, by `field` or in `template`."""
        return self.field if self.template is None else parse_template(self.template).names

    @property
    def wanted_by(self) -> str:
        return "--field (field=)" if self.template is None else "a field of --template (template=)"

    @property
    def pattern(self) -> str | None:
        return None if self.template is None else parse_template(self.template).pattern


class Span(NamedTuple):
    """A part of a file: about how many of its bytes, and the reader's own picklable address."""

    size: int
    where: Any
    # In a sample, how much of it is priced.
    share: float = 1


@dataclass(slots=True)
class Source:
    """An open file. It can seek unless its format streams, and always when read in spans."""

    file: IO[bytes]
    size: int
    reading: Reading
    # Asked for by name, not found in a folder.
    named: bool = True
    is_stdin: bool = False
    span: Span | None = None
    # Whether the model takes the images that the format can give.
    images: bool = False
    # A reader of a span numbers its rows from 1, and says here how many it passed.
    rows: int = 0
    bytes_read: int = 0
    # The bytes of the rows that start in a span, where those differ from its own.
    owned: int | None = None
    # What was chosen or passed over, for the report. Each continues a sentence after the path.
    notes: list[str] = field(default_factory=list)
    # Such as ".dat", or "" if the file has none.
    extension: str = ""

    def blocks(self) -> Iterator[str]:
        """The whole file's text."""
        return text_blocks(self._counted(), self.reading.encoding)

    def _counted(self) -> Iterator[bytes]:
        for block in byte_blocks(self.file):
            self.bytes_read += len(block)
            yield block


@dataclass(slots=True)
class Texts:
    """Whole texts. `rows`, `fields` and `record_ids` say where each is from, or else are empty.

    The place of each of the `refusals` holds an empty text. For the one text of a PDF,
    `page_starts` has the offset, in characters, at which each page starts.
    """

    texts: list[str]
    rows: Sequence[int] = ()
    fields: Sequence[str] = ()
    refusals: list[Refusal] = field(default_factory=list)
    record_ids: Sequence[str | None] = ()
    page_starts: Sequence[int] = ()


@dataclass(slots=True)
class LongText:
    """One document, too large to hold."""

    blocks: Iterator[str]


@dataclass(slots=True)
class Media:
    """Each image or clip is an input. `rows` are its pages or records, if the file has several."""

    media: Sequence[Image | Clip]
    rows: Sequence[int] = ()


class Note(NamedTuple):
    """Something that a reader chose or passed over. `text` continues a sentence after the path."""

    text: str


class TableRule(StrEnum):
    """The rule that found a table's text, when no field was asked for."""

    ONLY_COLUMN = "only_column"
    NAMED_COLUMN = "named_column"
    MAIN_COLUMN = "main_column"
    WHOLE_ROW = "whole_row"


class RowCount(NamedTuple):
    """Ends a span, whose rows are numbered from 1, with how many it had, blank ones included."""

    rows: int


class ByteRanges(NamedTuple):
    """Says that a file can be cut at the start of any row.

    Attributes:
        row_start: Gives the first such start at or after an offset above 0, or the file's size.
        settled: What the top of the file decided. A range is `Span(size, (start, settled))`.
    """

    row_start: Callable[[IO[bytes], int], int]
    settled: Any = None


Content = Texts | LongText | Media
