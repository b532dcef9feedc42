"""What the stream is made of."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import NamedTuple

from ..billing.bill import Bill, take
from ..find.omission import Omission
from .parts import Part
from .report import FileProblem


class Columns(NamedTuple):
    """Chunks by column. An empty column doesn't apply."""

    texts: Sequence[str] = ()
    ids: Sequence[bytes] = ()
    rows: Sequence[int] = ()
    fields: Sequence[str] = ()
    record_ids: Sequence[str | None] = ()
    pieces: Sequence[int] = ()
    tokens: Sequence[int] = ()


class Refused(NamedTuple):
    """A refusal, with where in the file its input is from."""

    index: int  # type: ignore[assignment]
    rule: str
    cause: str
    row: int | None
    field: str | None
    record_id: str | None


def problem(part: Part, refused: Refused) -> FileProblem:
    index, rule, cause, row, field, record_id = refused
    path = part.file.path
    where = f"{path}, {part.format.unit} {row}," if row else path
    if record_id is not None:
        where += f" record {record_id!r},"
    if field and rule != "unreadable":
        where += f" field {field!r},"
    return FileProblem(index, rule, f"{where} {cause}", path, row, record_id)


@dataclass(slots=True)
class Run:
    """Neighbouring inputs of one file, priced for one model.

    Attributes:
        bill: Of the inputs that the API takes. They are one chunk each, unless it says otherwise.
        chunks: Those of these inputs, as far as the plan keeps them.
        refused: The bill of the other inputs, of which `listed` has the first few.
        ends, parts: In a bundle, which is all of several short files, where each one's inputs end.
    """

    bill: Bill
    chunks: Columns
    exact: bool = True
    fields: frozenset[str] = frozenset()
    refused: Bill | None = None
    listed: Sequence[Refused] = ()
    unlisted: dict[str, int] | None = None
    ends: Sequence[int] = ()
    parts: Sequence[Part] = ()

    def starts(self) -> Sequence[int]:
        """Where each input's chunks start, and where the last one's end."""
        sizes = self.bill.demand.chunks
        return [0, *accumulate(sizes)] if sizes else range(len(self.bill.text_tokens) + 1)

    def keep(self, places: Sequence[int]) -> None:
        """Drop all inputs but these."""
        starts = self.starts()
        kept = [at for place in places for at in range(starts[place], starts[place + 1])]
        self.bill = self.bill.take(places)
        self.chunks = Columns._make(take(column, kept) for column in self.chunks)


class Priced(NamedTuple):
    model: str
    result: Run | Omission
