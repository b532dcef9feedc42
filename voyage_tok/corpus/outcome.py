"""What pricing one part of a file for one model gives."""

from array import array
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from operator import add
from typing import Any, NamedTuple

from ..billing.bill import Bill, Demand, Tally
from .omission import Omission

MAX_PROBLEMS_LISTED = 1_000


@cache
def length_edges(context: int) -> list[int]:
    """The upper ends of histogram bins that double, one of which is the model's limit."""
    return sorted({max(1, context * 2**power // 2**11) for power in range(15)})


class Origin(NamedTuple):
    row: int | None
    field: str | None


@dataclass(slots=True)
class Inputs:
    """Inputs as they would be sent, with their bill and where they come from."""

    inputs: Sequence[Any]
    bill: Bill
    sources: Sequence[int]
    exact: bool = True
    rows: Sequence[int] = ()
    fields: Sequence[str] = ()

    def origin(self, place: int) -> Origin:
        source = self.sources[place]
        return Origin(
            self.rows[source] if self.rows else None, self.fields[source] if self.fields else None
        )


class Flaw(NamedTuple):
    place: int
    origin: Origin
    rule: str
    cause: str


@dataclass(slots=True)
class Outcome:
    """`tokens` and `chunks` are kept for each accepted input: requests fill across files."""

    tally: Tally = field(default_factory=Tally)
    inputs: int = 0
    lines: int = 0
    exact: bool = True
    tokens: "array[int]" = field(default_factory=partial(array, "I"))
    chunks: "array[int]" = field(default_factory=partial(array, "I"))
    # How many inputs fall in each bin of `length_edges`.
    lengths: dict[int, int] = field(default_factory=dict)
    fields: set[str] = field(default_factory=set)
    flaws: list[Flaw] = field(default_factory=list)
    unlisted: dict[str, int] = field(default_factory=dict)

    def add(self, priced: Inputs, edges: Sequence[int], start: int, end: int) -> None:
        """Add the inputs in this range of places."""
        bill = priced.bill
        self.tally = self.tally.plus(bill.tally(start, end))
        self.exact &= priced.exact
        self.fields.update(priced.fields)
        tokens, chunks = bill.demand.tokens[start:end], bill.demand.chunks[start:end]
        whole: Iterable[int] = tokens
        if bill.truncated_tokens:
            whole = map(add, tokens, bill.truncated_tokens[start:end])
        for length in whole:
            number = bisect_left(edges, length)
            self.lengths[number] = self.lengths.get(number, 0) + 1
        if refusals := [each for each in bill.refusals if start <= each.place < end]:
            for place, rule, cause, _ in sorted(refusals, key=lambda refusal: refusal.place):
                self._note(Flaw(self.inputs + place - start, priced.origin(place), rule, cause))
            accepted = bill.accepted(start, end)[1].demand
            tokens, chunks = accepted.tokens, accepted.chunks
        self.tokens.extend(tokens)
        self.chunks.extend(chunks)
        self.inputs += end - start

    def follow_with(self, later: "Outcome") -> None:
        """Add the next part of the same file, whose rows were numbered from 1. Not its demand."""
        for place, (row, name), rule, cause in later.flaws:
            self._note(
                Flaw(self.inputs + place, Origin(row and self.lines + row, name), rule, cause)
            )
        self.tally = self.tally.plus(later.tally)
        self.inputs += later.inputs
        self.lines += later.lines
        self.exact &= later.exact
        self.fields |= later.fields
        self.lengths = Counter(self.lengths) + Counter(later.lengths)
        self.unlisted = Counter(self.unlisted) + Counter(later.unlisted)

    def _note(self, flaw: Flaw) -> None:
        if len(self.flaws) < MAX_PROBLEMS_LISTED:
            self.flaws.append(flaw)
        else:
            self.unlisted[flaw.rule] = self.unlisted.get(flaw.rule, 0) + 1

    @property
    def demand(self) -> Demand:
        return Demand(self.tokens, self.chunks)


Result = Outcome | Omission
