"""Price one model's share of what was read."""

from array import array
from bisect import bisect_right
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import Any

from ..billing.bill import Bill, take
from ..catalog import Model
from ..error import InvalidRequestError, TokenizerError
from ..extract.source import Media, Texts
from ..find.omission import Omission, omission
from .chunking import Chunker, Pieces
from .ids import first_ids
from .parts import Part
from .plan import Plan
from .run import Columns, Priced, Refused, Run

MAX_PROBLEMS_LISTED = 1_000
_LONG_RUN = 100


class Pricer:
    """One for each model of a scan. It serves all of a process's threads."""

    def __init__(self, plan: Plan, model: Model) -> None:
        self.plan, self.model, self.rules = plan, model, plan.rules(model)

    def omission(self, part: Part) -> Omission | None:
        """Why the part isn't even opened for this model."""
        why = not self.plan.allow_approximate and self.plan.unavailable.get(self.model.name)
        if why and not part.file.omission and part.format.needs_tokenizer(self.model):
            return Omission(f"can't be counted: {why}", True)
        return part.file.omission or part.format.unwanted_by(self.model)

    @cached_property
    def chunker(self) -> Chunker:
        return Chunker.of(self.rules, self.plan)

    def bundle(self, pieces: Pieces) -> Run:
        """Of several whole documents."""
        bill = self.rules.bill_chunks(pieces.counts, pieces.refusals, pieces.sources)
        if bill.refusals:
            raise InvalidRequestError(bill.refusals[0].cause)
        run = Run(
            bill, Columns(tokens=pieces.counts if self.plan.searches else ()), self.rules.exact
        )
        sources = [pieces.sources[start] for start in run.starts()[:-1]]
        run.ends = [bisect_right(sources, source) for source in range(sources[-1] + 1)]
        return run


@dataclass(eq=False, slots=True)
class PartPricer:
    """One model's way through one part of a file."""

    pricer: Pricer
    # The file's, which is part of its chunks' ids.
    name: str
    inputs: int = 0
    listed: int = 0
    pieces: int = 0

    def blame(self, error: Exception) -> Priced:
        """Whatever a file does to its reader, the scan goes on."""
        if isinstance(error, TokenizerError):
            raise error
        return Priced(self.pricer.model.name, omission(error))

    def of_media(self, content: Media) -> Priced:
        places = range(len(content.media))
        bill = self.pricer.rules.bill_media(content.media)
        return self._run(Run(bill, Columns()), Texts([], content.rows), places)

    def of_pieces(self, pieces: Pieces, content: Texts | None) -> Priced:
        """With no `content`, they are the next pieces of one long document."""
        rules, sources, chunks = self.pricer.rules, pieces.sources, Columns()
        where = content or Texts([])
        if self.pricer.plan.keeps_ids:
            records = take(where.record_ids, sources)
            chunks = Columns(ids=first_ids(self.name, pieces.texts, records))
        if self.pricer.plan.keeps_texts:
            rows, fields = take(where.rows, sources), take(where.fields, sources)
            first, self.pieces = self.pieces, 0 if content else self.pieces + len(sources)
            numbers = _numbered(sources) if content else range(first, self.pieces)
            chunks = Columns(pieces.texts, chunks.ids, rows, fields, records, numbers)
        if self.pricer.plan.searches:
            chunks = chunks._replace(tokens=array("I", pieces.counts))
        bill = rules.bill_chunks(pieces.counts, pieces.refusals, sources)
        return self._run(Run(bill, chunks, rules.exact, frozenset(where.fields)), where, sources)

    def _run(self, run: Run, where: Texts, sources: Sequence[int]) -> Priced:
        bill = run.bill
        if bill.refusals:
            refusals = sorted(bill.refusals, key=lambda refusal: refusal.place)
            starts, room = run.starts(), MAX_PROBLEMS_LISTED - self.listed
            run.listed = [
                Refused(self.inputs + place, rule, cause, *_origin(where, sources[starts[place]]))
                for place, rule, cause, _ in refusals[:room]
            ]
            run.unlisted = Counter(refusal.rule for refusal in refusals[room:])
            run.refused = bill.take(sorted({refusal.place for refusal in refusals}))
            run.keep(bill.accepted()[0])
            self.listed += len(run.listed)
        self.inputs += len(bill.text_tokens)
        if len(run.bill.text_tokens) > _LONG_RUN:
            _shrink(run.bill)
        return Priced(self.pricer.model.name, run)


def _origin(where: Texts, source: int) -> list[Any]:
    return [each[source] if each else None for each in (where.rows, where.fields, where.record_ids)]


def _numbered(sources: Sequence[int]) -> list[int]:
    return [number for _, same in groupby(sources) for number, _ in enumerate(same)]


def _shrink(bill: Bill) -> None:
    """A worker holds the bills of a whole part, which may have millions of rows."""
    bill.text_tokens = array("I", bill.text_tokens)
    bill.demand = bill.demand._replace(tokens=array("I", bill.demand.tokens))
