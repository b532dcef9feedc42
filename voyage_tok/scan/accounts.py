"""Add one model's share of the stream up, into a `Report`."""

import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Mapping, Sequence
from operator import add

from ..billing.bill import Bill, Demand, Tally
from ..billing.estimate import Prices
from ..billing.packing import Packer
from ..catalog import Model
from ..find import File
from ..find.omission import Omission
from .parts import Part
from .plan import Plan
from .priced import PricedInputs, RefusedInputs
from .report import Assumptions, FileEstimates, FileFigures, FileProblem, Report
from .stream import BundleEvent, FileEnd, FileEvent

# The histogram's bins double in width. So many lie below the model's context, and above it.
_BINS_BELOW, _BINS_ABOVE = 11, 3
# For fewer values, a loop is quicker than a `Counter`.
_MANY_VALUES = 20


class Totals:
    """The tokens, pixels and chunks of one file or of a whole scan.

    Attributes:
        packer: Counts the requests.
        vectors: How many chunks, images and clips would be sent.
        input_lengths, chunk_lengths: How many inputs, and chunks, have each number of tokens.
    """

    __slots__ = (
        "chunk_lengths",
        "exact",
        "fields",
        "input_lengths",
        "packer",
        "refused",
        "tally",
        "vectors",
    )

    def __init__(self, packer: Packer) -> None:
        self.packer = packer
        self.tally = Tally()
        self.vectors = 0
        self.exact = True
        self.input_lengths: dict[int, int] = {}
        self.chunk_lengths: dict[int, int] = {}
        self.fields: frozenset[str] = frozenset()
        self.refused: RefusedInputs | None = None

    def add(self, inputs: PricedInputs) -> None:
        demand, weight = inputs.bill.demand, inputs.weight
        self.packer.add(demand)
        self.vectors += round((sum(demand.chunks) or len(demand.tokens)) * weight)
        self.exact &= inputs.exact
        self.fields |= inputs.fields
        self._add_bill(inputs.bill, weight)
        if inputs.chunks.tokens:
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
        if other.chunk_lengths:
            _merge(self.chunk_lengths, other.chunk_lengths, times)

    def guess_requests(self) -> None:
        """Set the requests of totals that were scaled up from a sample, and so never packed."""
        inputs, tokens = sum(self.input_lengths.values()), self.tally.usage()["total_tokens"]
        packer = self.packer
        packer.requests = math.ceil(max(inputs / packer.max_inputs, tokens / packer.max_tokens))

    def _add_bill(self, bill: Bill, weight: float) -> None:
        self.tally = self.tally.plus(bill.tally().times(weight))
        tokens, truncated = bill.demand.tokens, bill.truncated_tokens
        lengths = list(map(add, tokens, truncated)) if truncated else tokens
        _count(self.input_lengths, lengths, weight)


class Accounts:
    """Everything that one model's report will hold, kept up as the stream passes."""

    def __init__(self, plan: Plan, model: Model) -> None:
        self._plan, self.model = plan, model
        self.prices = Prices(model, plan.batch_api)
        self._no_requests = Packer(model)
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
        part, _, item = event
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

    def add_bundle(self, event: BundleEvent) -> None:
        inputs, ends = event.priced
        self.total.add(inputs)
        self._packer_with_open_file = self.total.packer.copy()
        bill, start = inputs.bill, 0
        for part, end in zip(event.parts, ends, strict=True):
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

    def report(self) -> Report:
        total, model, plan = self.total, self.model, self._plan
        problems = tuple(self._problems)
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
            total=self.prices.estimate(total.tally, total.packer.requests, problems, total.exact),
            vectors=0 if model.kind == "rerank" else total.vectors,
            files=FileEstimates(self.prices, self._files),
            skipped=self._skipped,
            failed=self._failed,
            failed_bytes=self._failed_bytes,
            problems=problems,
            fields=self._fields,
            table_rules=self._table_rules,
            notes=self._notes,
            lengths=_histogram(total.input_lengths, model.context),
            _formats=self._formats,
            approximation=None if total.exact else plan.unavailable.get(model.name),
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
    if len(values) > _MANY_VALUES or times != 1:
        _merge(counts, Counter(values), times)
    else:
        for value in values:
            counts[value] = counts.get(value, 0) + 1


def _merge(counts: dict[int, int], more: Mapping[int, int], times: float) -> None:
    for key, count in more.items():
        counts[key] = counts.get(key, 0) + round(count * times)
