"""What the stream is made of: neighbouring inputs of one file, priced for one model."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import NamedTuple

from ..billing.bill import Bill, take
from ..display import plural
from .parts import Part
from .report import UNREADABLE, FileProblem

# For each rule in each file, so that a flood of one kind hides no other.
MAX_PROBLEMS_LISTED = 1_000


class ChunkColumns(NamedTuple):
    """The fields of some `Chunk`s, by column. One that doesn't apply, or is unwanted, is empty."""

    texts: Sequence[str] = ()
    ids: Sequence[bytes] = ()
    rows: Sequence[int] = ()
    fields: Sequence[str] = ()
    record_ids: Sequence[str | None] = ()
    pieces: Sequence[int] = ()
    starts: Sequence[int | None] = ()
    lines: Sequence[int | None] = ()
    pages: Sequence[int | None] = ()
    # Only for the cost of searches, which rerank chunks of these lengths.
    tokens: Sequence[int] = ()


class RefusedInput(NamedTuple):
    """An input that the API would refuse, or that could not be read, with its place in the file."""

    number: int
    rule: str
    cause: str
    row: int | None
    field: str | None
    record_id: str | None

    def problem(self, part: Part) -> FileProblem:
        """Put it into words, for the report."""
        path = part.file.path
        where = f"{path}, {part.format.unit} {self.row}," if self.row else path
        if self.record_id is not None:
            where += f" record {self.record_id!r},"
        if self.field and self.rule != UNREADABLE:
            where += f" field {self.field!r},"
        message = f"{where} {self.cause}"
        return FileProblem(
            self.number, self.rule, message, path, self.row, self.record_id, self.cause
        )


class RefusedInputs:
    """All the refused inputs of a file, or of some of it: how many, and the first of each rule."""

    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self.listed: list[RefusedInput] = []

    def include(self, other: "RefusedInputs") -> None:
        """Add those that come next in the file."""
        seen = self.counts.copy()
        for each in other.listed:
            seen[each.rule] += 1
            if seen[each.rule] <= MAX_PROBLEMS_LISTED:
                self.listed.append(each)
        self.counts += other.counts

    def problems(self, part: Part) -> list[FileProblem]:
        """Give a problem for each one that is listed, and one for the rest of each rule."""
        path = part.file.path
        problems = [each.problem(part) for each in self.listed]
        last_causes = {each.rule: each.cause for each in self.listed}
        number = self.listed[-1].number + 1 if self.listed else 0
        for rule, count in (self.counts - Counter(each.rule for each in self.listed)).items():
            message = (
                f"{path} has {plural(count, 'more problem')} of the kind {rule!r}; only the "
                f"first {MAX_PROBLEMS_LISTED:,} of a kind are listed for each file."
            )
            cause = last_causes.get(rule, "")
            problems.append(FileProblem(number, rule, message, path, None, None, cause, count))
        return problems


@dataclass(slots=True)
class PricedInputs:
    """Neighbouring inputs of one file, priced for one model.

    An input is one chunk, one image or one clip. For a contextualized model it is several chunks.

    Attributes:
        bill: Of the inputs that would be sent.
        chunks: The chunks of those inputs, as far as the plan keeps them.
        fields: The columns or keys that the texts came from.
        refused, refused_bill: The other inputs, if there are any.
        weight: In a sample, how many times these inputs count.
        with_kept: For `include_kept`, the chunks together with those that the manifest has.
    """

    bill: Bill
    chunks: ChunkColumns
    exact: bool = True
    fields: frozenset[str] = frozenset()
    refused: RefusedInputs | None = None
    refused_bill: Bill | None = None
    weight: float = 1
    with_kept: "MarkedChunks | None" = None

    @property
    def has_unreadable(self) -> bool:
        """Whether some rows could not be read, listed or not."""
        return self.refused is not None and self.refused.counts[UNREADABLE] > 0

    def chunk_edges(self) -> Sequence[int]:
        """Give the position of each input's first chunk, and then the number of chunks."""
        sizes = self.bill.demand.chunks
        return [0, *accumulate(sizes)] if sizes else range(len(self.bill.text_tokens) + 1)

    def keep_only(self, places: Sequence[int]) -> None:
        """Drop all the inputs but those at these positions."""
        edges = self.chunk_edges()
        chunks = [at for place in places for at in range(edges[place], edges[place + 1])]
        self.bill = self.bill.take(places)
        self.chunks = ChunkColumns._make(take(column, chunks) for column in self.chunks)

    def marked(self, is_new: Sequence[bool] = ()) -> "MarkedChunks":
        """Give the chunks, with a mark for each input that says whether it is new."""
        return MarkedChunks(self.chunks, self.chunk_edges(), is_new)


class MarkedChunks(NamedTuple):
    """Chunks, their inputs' edges, and whether each input is new. With no marks, all are."""

    chunks: ChunkColumns
    edges: Sequence[int]
    is_new: Sequence[bool]
