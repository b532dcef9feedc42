"""What a format's reader is given, and what it yields."""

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


@dataclass(frozen=True, kw_only=True)
class Reading:
    """The options of a scan that readers heed. `ChunkOptions` documents them.

    Attributes:
        has_tables: Whether any file of the scan is in a format that has fields.
    """

    field: tuple[str, ...] = ()
    template: str | None = None
    id_field: str | None = None
    separator: str | None = None
    header_row: int | None = None
    encoding: str = "utf-8"
    pdf_dpi: int = 150
    format: str | None = None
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
        if self.separator is not None and not _is_separator(self.separator):
            raise InvalidRequestError(
                f"separator is {self.separator!r}. Pass one character, such as ';' or '\\t', "
                "that is no quote or line break."
            )
        if self.header_row is not None:
            whole_number(self.header_row, "header_row", 0)

    @property
    def wanted(self) -> tuple[str, ...]:
        """The fields to send, from `field` or `template`."""
        return self.field if self.template is None else parse_template(self.template).names

    @property
    def asked(self) -> tuple[str, ...]:
        """Every field that the options name: the wanted ones and `id_field`."""
        return (*self.wanted, self.id_field) if self.id_field else self.wanted

    @property
    def wanted_by(self) -> str:
        """The option that names the wanted fields, for a message."""
        return "--field (field=)" if self.template is None else "a field of --template (template=)"

    @property
    def pattern(self) -> str | None:
        """The template, in the form that `str.format` takes."""
        return None if self.template is None else parse_template(self.template).pattern


def _is_separator(value: object) -> bool:
    return isinstance(value, str) and len(value) == 1 and value not in '"\r\n\0'


class Span(NamedTuple):
    """A part of a file: about how many of its bytes, and the reader's own picklable address."""

    size: int
    where: Any


class ByteRanges(NamedTuple):
    """Says that a file can be cut at the start of any row.

    Attributes:
        row_start: Gives the first such start at or after an offset above 0, or the file's size.
        settled: What the top of the file decided. A range is `Span(size, (start, settled))`.
    """

    row_start: Callable[[IO[bytes], int], int]
    settled: Any = None


class Source(NamedTuple):
    """An open file, and how to read it. It can seek if it has a span, or its format doesn't stream.

    Attributes:
        named: Whether it was asked for by name, and not found in a folder.
        span: The part to read, if not all of it.
        images: Whether the model takes the images that the format can give.
        extension: Such as ".dat", or "" if the file has none.
        picks: Whether the caller takes only some of the texts, and so accepts `StoredTexts`.
    """

    file: IO[bytes]
    size: int
    reading: Reading
    named: bool = True
    is_stdin: bool = False
    span: Span | None = None
    images: bool = False
    extension: str = ""
    picks: bool = False

    def blocks(self) -> Iterator[str]:
        """Decode the whole file, a block at a time."""
        return text_blocks(byte_blocks(self.file), self.reading.encoding)


@dataclass(slots=True)
class Texts:
    """Texts that are held whole, each of which is an input or is cut into several.

    Attributes:
        rows, fields, record_ids: Where each text is from, or else empty.
        refusals: The values that can't be sent. The place of each holds an empty text.
        page_starts: For the one text of a PDF, the offset in characters at which each page starts.
    """

    texts: list[str]
    rows: Sequence[int] = ()
    fields: Sequence[str] = ()
    refusals: list[Refusal] = field(default_factory=list)
    record_ids: Sequence[str | None] = ()
    page_starts: Sequence[int] = ()


class StoredTexts(NamedTuple):
    """Texts that are not strings yet. Making strings of all of them would take long.

    Attributes:
        lengths: Each one's size in bytes.
        only: Gives those at some positions, which ascend.
    """

    lengths: list[int]
    only: Callable[[Sequence[int]], Texts]


@dataclass(slots=True)
class LongText:
    """One document that is too large to hold."""

    blocks: Iterator[str]


@dataclass(slots=True)
class Media:
    """Images or clips, each of which is an input. `rows` are their pages or records, if any."""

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


Content = Texts | StoredTexts | LongText | Media | Note | TableRule | RowCount
