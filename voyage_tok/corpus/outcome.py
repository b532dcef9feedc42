"""What pricing one part of a file for one model gives."""

from array import array
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from operator import add
from typing import Any, NamedTuple

from ..billing.bill import Bill, Demand, Tally
from .omission import Omission

MAX_PROBLEMS_LISTED = 1_000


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

    def add(self, priced: Inputs, edges: Sequence[int]) -> None:
        bill = priced.bill
        self.tally = self.tally.plus(bill.tally())
        demand = bill.accepted()[1].demand
        self.tokens.extend(demand.tokens)
        self.chunks.extend(demand.chunks)
        whole: Iterable[int] = bill.demand.tokens
        if bill.truncated_tokens:
            whole = map(add, whole, bill.truncated_tokens)
        for number in map(partial(bisect_left, edges), whole):
            self.lengths[number] = self.lengths.get(number, 0) + 1
        self.fields.update(priced.fields)
        for place, rule, cause, _ in sorted(bill.refusals, key=lambda refusal: refusal.place):
            self._note(Flaw(self.inputs + place, priced.origin(place), rule, cause))
        self.inputs += len(bill.text_tokens)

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
