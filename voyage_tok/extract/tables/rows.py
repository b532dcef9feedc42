"""What every table format gives: batches of rows, whose columns go by name."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from decimal import Decimal
from typing import Any, NamedTuple, Protocol

# How many rows a reader puts in a batch, unless they are long.
BATCH_ROWS = 5_000
# How many records and lists may be nested in a row.
MAX_DEPTH = 64
# A column with one of these names is a table's text, unless there are several.
TEXT_NAMES = frozenset({"text", "content", "body", "page_content"})
_NAME_CHARS_SHOWN = 60
_NUMBER_TYPES = {int, float, Decimal, type(None)}
_CONTROL = re.compile(rb"[\0-\x08\x0e-\x1a]")

# One row's values, each with its column's name. A nested column's is a path, as in "meta.body".
# The only lists among them are lists of numbers: any other is written out, or is None if empty.
Cells = Iterable[tuple[str, Any]]


class Unreadable(str):
    """Stands in for a value that can't be had. It is the cause, and continues "a.csv, row 3, "."""

    __slots__ = ()


class Rows(Protocol):
    """A batch of neighbouring rows. Their numbers are those that reports show."""

    @property
    def size(self) -> int:
        """About how many bytes of memory it holds on to."""

    def columns(self, names: Sequence[str]) -> tuple[Sequence[int], list[Sequence[Any]]]:
        """Give the rows' numbers and, for each name, a value for each row."""

    def cells(self) -> Iterable[tuple[int, Cells]]:
        """Give each row whole, with its number."""

    def keeps_to(self, names: frozenset[str]) -> bool:
        """Whether these rows surely have no other columns. It is quicker than `cells`."""


class Table(NamedTuple):
    """A file's rows, and the columns that its header or schema declares.

    Attributes:
        has_all_names: False if rows bring names of their own, as JSON records do.
        is_numbered: Whether "#2" also names the second column.
    """

    batches: Iterator[Rows]
    names: Sequence[str] = ()
    has_all_names: bool = False
    is_numbered: bool = False


def fold(name: str) -> str:
    """Put a column's name in the form in which names are compared."""
    return name.strip().casefold()


def numbered_names(width: int) -> list[str]:
    """Name columns by their places: "#1", "#2" and so on."""
    return [f"#{place}" for place in range(1, width + 1)]


def listing(names: Sequence[str], most: int = 30) -> str:
    """Quote the first of some names, for a message."""
    shown = ", ".join(repr(name[:_NAME_CHARS_SHOWN]) for name in names[:most])
    return f"{shown}, ..." if len(names) > most else shown or "none"


def is_vector(value: Any) -> bool:
    """Whether a value is a list of numbers, such as an embedding."""
    if type(value) is not list:
        return False
    types = set(map(type, value))
    return types <= _NUMBER_TYPES and bool(types - {type(None)})


def is_missing(value: Any) -> bool:
    """Whether a value is null, NaN or an empty list."""
    return bool(value is None or value == [] or value != value)


def decoded(value: Any) -> Any:
    """Decode bytes that hold text, as older Parquet writers' strings do. Leave other values be."""
    if type(value) is bytes and not _CONTROL.search(value):
        with suppress(UnicodeDecodeError):
            return value.decode()
    return value
