"""Price one model's share of what was read."""

from array import array
from bisect import bisect_right
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from ..billing.bill import Bill, Refusal, take
from ..catalog import Model
from ..error import InvalidRequestError, TokenizerError
from ..extract.source import Media, Texts
from ..find.omission import Omission, omission
from .chunking import Chunker, Pieces
from .ids import first_ids
from .parts import Part
from .places import LongTextPlaces, Places, places_in
from .plan import Plan
from .priced import MAX_PROBLEMS_LISTED, ChunkColumns, PricedInputs, RefusedInput, RefusedInputs

# The bills of more inputs than this are worth holding as arrays.
_MANY_INPUTS = 100


class Outcome(NamedTuple):
    """What some of a file came to for one model: its inputs, or why the file counts for nothing."""

    model: str
    result: PricedInputs | Omission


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
        return Chunker.of(self.rules, self.plan)

    def omission(self, part: Part) -> Omission | None:
        """Say why the part isn't even opened for this model, if it isn't."""
        if part.file.omission:
            return part.file.omission
        why = not self.plan.allow_approximate and self.plan.unavailable.get(self.model.name)
        if why and part.format.needs_tokenizer(self.model):
            return Omission(f"can't be counted: {why}", failed=True)
        return part.format.unwanted_by(self.model)

    def bundle(self, pieces: Pieces) -> PricedBundle:
        """Price the pieces of several whole documents. It raises if any would be refused."""
        bill = self.rules.bill_chunks(pieces.counts, pieces.refusals, pieces.sources)
        if bill.refusals:
            raise InvalidRequestError(bill.refusals[0].cause)
        chunks = ChunkColumns(tokens=pieces.counts if self.plan.searches else ())
        inputs = PricedInputs(bill, chunks, self.rules.exact)
        documents = [pieces.sources[edge] for edge in inputs.chunk_edges()[:-1]]
        ends = [bisect_right(documents, number) for number in range(documents[-1] + 1)]
        return PricedBundle(inputs, ends)


class PartPricer:
    """Prices one part of a file for one model, and numbers its inputs as they come."""

    __slots__ = "_inputs_so_far", "_name", "_refused_so_far", "pricer"

    def __init__(self, pricer: Pricer, part: Part) -> None:
        self.pricer = pricer
        self._name = part.file.name
        self._inputs_so_far = 0
        self._refused_so_far: Counter[str] | None = None

    def blame(self, error: Exception) -> Outcome:
        """Put the error down to the file, so that the scan goes on, unless a tokenizer failed."""
        if isinstance(error, TokenizerError):
            raise error
        return Outcome(self.pricer.model.name, omission(error))

    def of_media(self, content: Media) -> Outcome:
        inputs = PricedInputs(self.pricer.rules.bill_media(content.media), ChunkColumns())
        return self._outcome(inputs, Texts([], content.rows), range(len(content.media)))

    def of_texts(self, content: Texts, pieces: Pieces, weight: float = 1) -> Outcome:
        """Price the pieces that were cut from `content`."""
        places = places_in(content, pieces) if self.pricer.plan.keeps_texts else None
        return self._of_pieces(content, pieces, places, weight)

    def of_long_text(self, pieces: Pieces, places: LongTextPlaces) -> Outcome:
        """Price the next pieces of a document that is too long to hold."""
        own = places.of(pieces) if self.pricer.plan.keeps_texts else None
        return self._of_pieces(Texts([]), pieces.without_blanks(), own, 1)

    def _of_pieces(
        self, content: Texts, pieces: Pieces, places: Places | None, weight: float
    ) -> Outcome:
        plan, rules, sources = self.pricer.plan, self.pricer.rules, pieces.sources
        chunks = ChunkColumns()
        if plan.keeps_ids:
            record_ids = take(content.record_ids, sources)
            ids = first_ids(plan.namespace, self._name, pieces.texts, record_ids)
            chunks = ChunkColumns(ids=ids)
        if places:
            chunks = ChunkColumns(
                texts=pieces.texts,
                ids=ids,
                rows=take(content.rows, sources),
                fields=take(content.fields, sources),
                record_ids=record_ids,
                pieces=places.numbers,
                starts=pieces.starts,
                lines=places.lines,
                pages=places.pages,
            )
        if plan.searches:
            chunks = chunks._replace(tokens=array("I", pieces.counts))
        bill = rules.bill_chunks(pieces.counts, pieces.refusals, sources)
        inputs = PricedInputs(bill, chunks, rules.exact, frozenset(content.fields), weight=weight)
        return self._outcome(inputs, content, sources)

    def _outcome(self, inputs: PricedInputs, content: Texts, sources: Sequence[int]) -> Outcome:
        """Set the refused inputs apart. `sources` has each chunk's position in `content`."""
        bill = inputs.bill
        if bill.refusals:
            edges = inputs.chunk_edges()
            inputs.refused = self._refused(bill.refusals, content, take(sources, edges[:-1]))
            inputs.refused_bill = bill.take(sorted({refusal.place for refusal in bill.refusals}))
            inputs.keep_only(bill.accepted()[0])
        self._inputs_so_far += len(bill.text_tokens)
        if len(inputs.bill.text_tokens) > _MANY_INPUTS:
            _shrink(inputs.bill)
        return Outcome(self.pricer.model.name, inputs)

    def _refused(
        self, refusals: list[Refusal], content: Texts, sources: Sequence[int]
    ) -> RefusedInputs:
        """Count the refusals, and list the first. `sources` has each input's place in `content`."""
        so_far = self._refused_so_far = self._refused_so_far or Counter()
        refused = RefusedInputs()
        for place, rule, cause, _ in sorted(refusals, key=lambda refusal: refusal.place):
            if so_far[rule] + refused.counts[rule] < MAX_PROBLEMS_LISTED:
                source = sources[place]
                row = content.rows[source] if content.rows else None
                field = content.fields[source] if content.fields else None
                record_id = content.record_ids[source] if content.record_ids else None
                number = self._inputs_so_far + place
                refused.listed.append(RefusedInput(number, rule, cause, row, field, record_id))
            refused.counts[rule] += 1
        so_far += refused.counts
        return refused


def _shrink(bill: Bill) -> None:
    """Pack a bill's columns. A worker holds those of a whole part, which may have many rows."""
    bill.text_tokens = array("I", bill.text_tokens)
    bill.demand = bill.demand._replace(tokens=array("I", bill.demand.tokens))
