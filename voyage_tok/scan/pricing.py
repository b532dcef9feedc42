"""Price the pieces of a file for one model. The stream is made of these `PricedInputs`."""

from array import array
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple

from ..billing.bill import Bill, take
from ..catalog import Model
from ..display import plural
from ..error import InvalidRequestError
from ..extract.source import Media, Texts
from ..find.omission import Omission
from .chunking import Chunker
from .ids import first_ids
from .parts import Part
from .pieces import Pieces
from .plan import Plan
from .report import UNREADABLE, FileProblem

# For each rule in each file, so that a flood of one kind hides no other.
MAX_PROBLEMS_LISTED = 1_000
# The bills of more inputs than this are worth holding as arrays.
_MANY_INPUTS = 100

# How many of a part's refusals have been listed so far, by model and rule. Pricing adds to it.
Listed = defaultdict[tuple[str, str], int]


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


def record_at(
    columns: Texts | ChunkColumns, place: int
) -> tuple[int | None, str | None, str | None]:
    """Give the row, the field and the record's id of the text at this position."""
    return (
        columns.rows[place] if columns.rows else None,
        columns.fields[place] if columns.fields else None,
        columns.record_ids[place] if columns.record_ids else None,
    )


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


@dataclass(slots=True)
class RefusedInputs:
    """All the refused inputs of a file, or of some of it: how many, and the first of each rule."""

    listed: list[RefusedInput] = field(default_factory=list)
    counts: Counter[str] = field(default_factory=Counter)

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
        with_kept: For `include_kept`, a copy that still has the inputs which the manifest has.
        is_kept: In that copy, whether the manifest has each input.
    """

    model: str
    bill: Bill
    chunks: ChunkColumns
    exact: bool = True
    fields: frozenset[str] = frozenset()
    refused: RefusedInputs | None = None
    refused_bill: Bill | None = None
    weight: float = 1
    with_kept: "PricedInputs | None" = None
    is_kept: Sequence[bool] = ()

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


class PricedBundle(NamedTuple):
    """All the inputs of several short documents, and where each document's inputs end."""

    inputs: PricedInputs
    ends: Sequence[int]


class Pricer:
    """What a process needs to price files for one model. It serves all of the process's threads."""

    def __init__(self, plan: Plan, model: Model) -> None:
        self.plan, self.model, self.rules = plan, model, plan.rules(model)

    @cached_property
    def chunker(self) -> Chunker:
        """Made when there is text to cut, since images and video need no tokenizer."""
        return Chunker.of(self.rules, self.plan)

    def omission(self, part: Part) -> Omission | None:
        """Say why the part isn't even opened for this model, if it isn't."""
        if part.file.omission:
            return part.file.omission
        why = not self.plan.allow_approximate and self.plan.unavailable.get(self.model.name)
        if why and part.format.needs_tokenizer(self.model):
            return Omission(f"can't be counted: {why}", failed=True)
        return part.format.unwanted_by(self.model)

    def of_bundle(self, pieces: Pieces) -> PricedBundle:
        """Price the pieces of several whole documents. It raises if any would be refused."""
        bill = self.rules.bill_chunks(pieces.counts, pieces.refusals, pieces.sources)
        if bill.refusals:
            raise InvalidRequestError(bill.refusals[0].cause)
        chunks = ChunkColumns(tokens=pieces.counts if self.plan.searches else ())
        inputs = PricedInputs(self.model.name, bill, chunks, self.rules.exact)
        documents = take(pieces.sources, inputs.chunk_edges()[:-1])
        ends = [bisect_right(documents, number) for number in range(documents[-1] + 1)]
        return PricedBundle(inputs, ends)

    def of_media(self, content: Media, listed: Listed) -> PricedInputs:
        """Price images or clips."""
        inputs = PricedInputs(self.model.name, self.rules.bill_media(content.media), ChunkColumns())
        return _ready(inputs, Texts([], content.rows), range(len(content.media)), listed)

    def of_pieces(self, name: str, content: Texts, pieces: Pieces, listed: Listed) -> PricedInputs:
        """Price the pieces that were cut from `content`, in the file of this name."""
        bill = self.rules.bill_chunks(pieces.counts, pieces.refusals, pieces.sources)
        chunks, fields = self._columns(name, content, pieces), frozenset(content.fields)
        inputs = PricedInputs(self.model.name, bill, chunks, self.rules.exact, fields)
        return _ready(inputs, content, pieces.sources, listed)

    def _columns(self, name: str, content: Texts, pieces: Pieces) -> ChunkColumns:
        """Give only what the plan keeps of the chunks, since a worker must send it back."""
        plan, sources = self.plan, pieces.sources
        tokens = array("I", pieces.counts) if plan.searches else ()
        if not plan.keeps_ids:
            return ChunkColumns(tokens=tokens)
        record_ids = take(content.record_ids, sources)
        ids = first_ids(plan.namespace, name, pieces.texts, record_ids)
        if not plan.keeps_texts:
            return ChunkColumns(ids=ids, tokens=tokens)
        return ChunkColumns(
            texts=pieces.texts,
            ids=ids,
            rows=take(content.rows, sources),
            fields=take(content.fields, sources),
            record_ids=record_ids,
            pieces=pieces.numbers(),
            starts=pieces.starts,
            lines=pieces.lines_in(content.texts),
            pages=pieces.pages(content.page_starts),
        )


def _ready(
    inputs: PricedInputs, content: Texts, sources: Sequence[int], listed: Listed
) -> PricedInputs:
    """Set the refused inputs apart, and pack the bill. `sources` places each chunk in `content`."""
    bill = inputs.bill
    if bill.refusals:
        inputs.refused = _refused(inputs, content, sources, listed)
        inputs.refused_bill = bill.take(sorted({refusal.place for refusal in bill.refusals}))
        inputs.keep_only(bill.accepted()[0])
        bill = inputs.bill
    # A worker holds the bills of a whole part, which may have many rows.
    if len(bill.text_tokens) > _MANY_INPUTS:
        bill.text_tokens = array("I", bill.text_tokens)
        bill.demand = bill.demand._replace(tokens=array("I", bill.demand.tokens))
    return inputs


def _refused(
    inputs: PricedInputs, content: Texts, sources: Sequence[int], listed: Listed
) -> RefusedInputs:
    """Count the refusals, and list the first. The arguments are those of `_ready`."""
    refused, edges = RefusedInputs(), inputs.chunk_edges()
    for place, rule, cause, _ in sorted(inputs.bill.refusals, key=lambda refusal: refusal.place):
        refused.counts[rule] += 1
        if listed[inputs.model, rule] < MAX_PROBLEMS_LISTED:
            listed[inputs.model, rule] += 1
            origin = record_at(content, sources[edges[place]])
            refused.listed.append(RefusedInput(place, rule, cause, *origin))
    return refused
