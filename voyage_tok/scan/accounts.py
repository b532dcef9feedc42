"""Add one model's share of the stream up, into a `Report`."""

import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from operator import add

from ..billing.bill import Bill, Demand, Tally
from ..billing.estimate import Prices
from ..billing.packing import Packer
from ..billing.searches import Searcher
from ..find import File
from ..find.omission import Omission
from .parts import Part
from .pricing import PricedBundle, PricedInputs, Pricer, RefusedInputs
from .report import Assumptions, Changes, FileEstimates, FileFigures, FileProblem, Report, Sample
from .stream import FileEnd, FileEvent

# The histogram's bins double in width. So many lie below the model's context, and above it.
_BINS_BELOW, _BINS_ABOVE = 11, 3
# For fewer values, a loop is quicker than a `Counter`.
_MANY_VALUES = 20
_SAMPLED = "Problems and failures were sought only in the sample."
_TRUNCATED = (
    "Some of your splitter's pieces are longer than the model's context, and the server would "
    "drop their ends. Give the splitter a smaller size."
)


@dataclass(slots=True)
class Totals:
    """The tokens, pixels and chunks of one file or of a whole scan.

    Attributes:
        packer: Counts the requests.
        vectors: How many chunks, images and clips would be sent.
        input_lengths, chunk_lengths: How many inputs, and chunks, have each number of tokens.
    """

    packer: Packer
    tally: Tally = field(default_factory=Tally)
    vectors: int = 0
    exact: bool = True
    input_lengths: dict[int, int] = field(default_factory=dict)
    chunk_lengths: dict[int, int] = field(default_factory=dict)
    fields: frozenset[str] = frozenset()
    refused: RefusedInputs | None = None

    def add(self, inputs: PricedInputs) -> None:
        """Add the inputs, refused ones too, as many times as their weight says."""
        demand, weight = inputs.bill.demand, inputs.weight
        self.packer.add(demand)
        self.vectors += round((sum(demand.chunks) or len(demand.tokens)) * weight)
        self.exact &= inputs.exact
        self.fields |= inputs.fields
        self._add_bill(inputs.bill, weight)
        _count(self.chunk_lengths, inputs.chunks.tokens, weight)
        if inputs.refused_bill:
            self._add_bill(inputs.refused_bill, weight)
        if inputs.refused:
            self.refused = self.refused or RefusedInputs()
            self.refused.include(inputs.refused)

    def include(self, other: "Totals", times: float = 1) -> None:
        """Add the other's figures so many times, but not its requests or its problems."""
        self.tally = self.tally.plus(other.tally.times(times))
        self.vectors += round(other.vectors * times)
        self.exact &= other.exact
        _merge(self.input_lengths, other.input_lengths, times)
        _merge(self.chunk_lengths, other.chunk_lengths, times)

    def guess_requests(self) -> None:
        """Set the requests of totals that were scaled up from a sample, and so never packed."""
        inputs, tokens = sum(self.input_lengths.values()), self.tally.usage()["total_tokens"]
        packer = self.packer
        packer.requests = math.ceil(max(inputs / packer.max_inputs, tokens / packer.max_tokens))

    def _add_bill(self, bill: Bill, weight: float) -> None:
        self.tally = self.tally.plus(bill.tally().times(weight))
        # An input's length includes what the server drops.
        tokens, truncated = bill.demand.tokens, bill.truncated_tokens
        lengths = list(map(add, tokens, truncated)) if truncated else tokens
        _count(self.input_lengths, lengths, weight)


class Accounts:
    """Everything that one model's report will hold, kept up as the stream passes.

    Attributes:
        sample: Set by `sampling`, if the figures are from a sample.
    """

    def __init__(self, pricer: Pricer, searcher: Searcher | None) -> None:
        self._pricer, self._searcher, self.model = pricer, searcher, pricer.model
        self.prices = Prices(self.model, pricer.plan.batch_api)
        self.sample: Sample | None = None
        self._no_requests = Packer(self.model)
        self.total, self._open_file = self.new_totals(), self.new_totals()
        # Requests fill across files, and a file that fails late must leave no trace in them.
        self._packer_with_open_file = self.total.packer.copy()
        self._problems: list[FileProblem] = []
        self._files: dict[str, FileFigures] = {}
        self._formats: dict[str, list[str]] = {}
        self._fields: dict[str, list[str]] = {}
        self._table_rules: dict[str, str] = {}
        self._notes: dict[str, list[str]] = {}
        self._skipped: dict[str, str] = {}
        self._failed: dict[str, str] = {}
        self._failed_bytes = 0

    def new_totals(self) -> Totals:
        return Totals(self._no_requests.copy())

    def add(self, event: FileEvent) -> None:
        """Add inputs to the file that is open. At its end, add the file to the total or omit it."""
        part, item = event
        if isinstance(item, PricedInputs):
            self._packer_with_open_file.add(item.bill.demand)
            self._open_file.add(item)
            return
        if item.omission:
            self.omit(part.file, item.omission)
        else:
            self.total.packer = self._packer_with_open_file
            self.total.include(self._open_file)
            self.list_file(part, self._open_file, item)
        self._packer_with_open_file = self.total.packer.copy()
        self._open_file = self.new_totals()

    def add_bundle(self, parts: list[Part], bundle: PricedBundle) -> None:
        """Add short documents that were priced together, and list each."""
        inputs, ends = bundle
        self.total.add(inputs)
        self._packer_with_open_file = self.total.packer.copy()
        bill, start = inputs.bill, 0
        for part, end in zip(parts, ends, strict=True):
            if end == start + 1 and not bill.truncated_tokens:
                # The usual case, and several times as quick.
                figures = FileFigures(Tally(bill.text_tokens[start]), 1, (), inputs.exact)
            else:
                packer = self._no_requests.copy()
                packer.add(Demand._make(column[start:end] for column in bill.demand))
                figures = FileFigures(bill.tally(start, end), packer.requests, (), inputs.exact)
            self._files[part.file.path] = figures
            self._formats.setdefault(part.format.name, []).append(part.file.path)
            start = end

    def omit(self, file: File, omission: Omission) -> None:
        """List the file as skipped or as failed."""
        if omission.failed:
            self._failed[file.path] = omission.reason
            self._failed_bytes += file.size
        else:
            self._skipped[file.path] = omission.reason

    def list_file(self, part: Part, totals: Totals, end: FileEnd) -> None:
        """List the file as counted. This adds nothing to the total."""
        path = part.file.path
        problems = tuple(totals.refused.problems(part)) if totals.refused else ()
        self._problems += problems
        self._files[path] = FileFigures(
            totals.tally, totals.packer.requests, problems, totals.exact
        )
        self._formats.setdefault(part.format.name, []).append(path)
        if end.notes:
            self._notes[path] = list(end.notes)
        if end.table_rule:
            self._table_rules[path] = end.table_rule.value
        if totals.fields:
            self._fields[path] = sorted(totals.fields)

    def report(self, of_the_walk: list[str], changes: Changes | None) -> Report:
        """Make the report, with the walk's notices and the changes since a manifest."""
        totals, model, plan, searcher = self.total, self.model, self._pricer.plan, self._searcher
        problems, exact = tuple(self._problems), totals.exact and not plan.sample
        total = self.prices.estimate(totals.tally, totals.packer.requests, problems, exact)
        notices = [*of_the_walk, model.notice]
        if plan.splitter is not None and total.truncated_tokens:
            notices.append(_TRUNCATED)
        sample = self.sample
        if sample:
            notices.append(_SAMPLED)
        elif plan.sample:
            # Reading everything was about as quick.
            sample = Sample(1.0, total.cost, total.cost)
        return Report(
            model=model,
            batch_api=plan.batch_api,
            assumptions=Assumptions(
                plan.chunk_tokens,
                plan.overlap,
                plan.stable,
                plan.truncate,
                plan.options(model).input_type,
                splitter=plan.splitter is not None,
            ),
            total=total,
            vectors=0 if model.kind == "rerank" else totals.vectors,
            files=FileEstimates(self.prices, self._files),
            skipped=self._skipped,
            failed=self._failed,
            failed_bytes=self._failed_bytes,
            problems=problems,
            fields=self._fields,
            table_rules=self._table_rules,
            notes=self._notes,
            lengths=_histogram(totals.input_lengths, model.context),
            _formats=self._formats,
            approximation=None if exact else plan.unavailable.get(model.name),
            notices=tuple(filter(None, notices)),
            changes=changes,
            sample=sample,
            searches=searcher.price(totals.chunk_lengths, self._pricer.rules) if searcher else None,
        )


def _histogram(lengths: Mapping[int, int], context: int) -> dict[int | None, int]:
    """Count the inputs in bins, by each bin's upper edge. The last, None, has no edge."""
    powers = range(-_BINS_BELOW, _BINS_ABOVE + 1)
    edges = sorted({max(1, int(context * 2.0**power)) for power in powers})
    bins: list[int | None] = [*edges, None]
    histogram = dict.fromkeys(bins, 0)
    for length, count in lengths.items():
        histogram[bins[bisect_left(edges, length)]] += count
    return histogram


def _count(counts: dict[int, int], values: Sequence[int], times: float) -> None:
    """Count each of the values so many times."""
    if len(values) > _MANY_VALUES or times != 1:
        _merge(counts, Counter(values), times)
    else:
        for value in values:
            counts[value] = counts.get(value, 0) + 1


def _merge(counts: dict[int, int], more: Mapping[int, int], times: float) -> None:
    for key, count in more.items():
        counts[key] = counts.get(key, 0) + round(count * times)
