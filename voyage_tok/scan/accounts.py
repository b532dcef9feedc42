"""Add one model's share of the stream up, into a Report."""

import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Mapping, Sequence
from operator import add
from typing import TypeVar

from ..billing.bill import Demand, Tally
from ..billing.estimate import Prices
from ..billing.packing import Packer
from ..catalog import Model
from ..display import plural
from ..find.omission import Omission
from .parts import Part
from .plan import Plan
from .pricing import MAX_PROBLEMS_LISTED
from .report import Assumptions, Figures, FileEstimates, FileProblem, Report
from .run import Refused, Run, problem
from .stream import Event

K = TypeVar("K")


class Sum:
    """Of some runs. `lengths` and `chunks` count inputs and chunks by their tokens."""

    __slots__ = "chunks", "exact", "fields", "lengths", "listed", "packer", "tally", "unlisted"

    def __init__(self, packer: Packer) -> None:
        self.packer = packer
        self.tally = Tally()
        self.exact = True
        self.lengths: dict[int, int] = {}
        self.chunks: dict[int, int] = {}
        self.fields: frozenset[str] = frozenset()
        self.listed: list[Refused] = []
        self.unlisted: dict[str, int] = {}

    def add(self, run: Run) -> None:
        self.packer.add(run.bill.demand)
        self.exact &= run.exact
        self.fields |= run.fields
        if run.chunks.tokens:
            _count(self.chunks, run.chunks.tokens)
        for bill in (run.bill, run.refused) if run.refused else (run.bill,):
            self.tally = self.tally.plus(bill.tally())
            tokens, cut = bill.demand.tokens, bill.truncated_tokens
            _count(self.lengths, list(map(add, tokens, cut)) if cut else tokens)
        if run.listed or run.unlisted:
            room = MAX_PROBLEMS_LISTED - len(self.listed)
            self.listed += run.listed[:room]
            _merge(self.unlisted, Counter(each.rule for each in run.listed[room:]))
            _merge(self.unlisted, run.unlisted or {})

    def include(self, other: "Sum", times: float = 1) -> None:
        """Only its figures, and not its requests."""
        self.tally = self.tally.plus(other.tally.times(times))
        self.exact &= other.exact
        _merge(self.lengths, other.lengths, times)
        if other.chunks:
            _merge(self.chunks, other.chunks, times)

    def guess_requests(self) -> None:
        """For a sum that was scaled up, and not packed."""
        inputs, tokens = sum(self.lengths.values()), self.tally.usage()["total_tokens"]
        packer = self.packer
        packer.requests = math.ceil(max(inputs / packer.max_inputs, tokens / packer.max_tokens))


class Accounts:
    def __init__(self, plan: Plan, model: Model) -> None:
        self._plan, self.model = plan, model
        self.prices = Prices(model, plan.batch_api)
        self._no_requests = Packer(model)
        self.total, self._file = self.new_sum(), self.new_sum()
        # Requests fill across files, and a file that fails late must leave no trace in them.
        self._packer = self.total.packer.copy()
        self._problems: list[FileProblem] = []
        self._files: dict[str, Figures] = {}
        self._formats: dict[str, list[str]] = {}
        self._fields: dict[str, list[str]] = {}
        self._notes: dict[str, list[str]] = {}
        self._skipped: dict[str, str] = {}
        self._failed: dict[str, str] = {}

    def new_sum(self) -> Sum:
        return Sum(self._no_requests.copy())

    def add(self, event: Event) -> None:
        part, _, item = event
        if isinstance(item, Run) and item.ends:
            self.total.add(item)
            self._packer = self.total.packer.copy()
            self._list_bundle(item)
            return
        if isinstance(item, Run):
            self._packer.add(item.bill.demand)
            self._file.add(item)
            return
        if item.omission:
            self.omit(part.file.path, item.omission)
        else:
            self.total.packer = self._packer
            self.total.include(self._file)
            self.list_file(part, self._file, item.notes)
        self._packer, self._file = self.total.packer.copy(), self.new_sum()

    def omit(self, path: str, omission: Omission) -> None:
        (self._failed if omission.failed else self._skipped)[path] = omission.reason

    def list_file(self, part: Part, file: Sum, notes: list[str]) -> None:
        path = part.file.path
        problems = [problem(part, refused) for refused in file.listed]
        for rule, count in file.unlisted.items():
            message = (
                f"{path} has {plural(count, 'more problem')} of the kind {rule!r}; only the "
                f"first {MAX_PROBLEMS_LISTED:,} of a file are listed."
            )
            problems.append(FileProblem(file.listed[-1].index + 1, rule, message, path, None))
        self._problems += problems
        self._files[path] = Figures(file.tally, file.packer.requests, tuple(problems), file.exact)
        self._formats.setdefault(part.format.name, []).append(path)
        if notes:
            self._notes[path] = notes
        if file.fields:
            self._fields[path] = sorted(file.fields)

    def _list_bundle(self, run: Run) -> None:
        bill, start = run.bill, 0
        tokens, cut = bill.text_tokens, bill.truncated_tokens
        for (file, kind, *_), end in zip(run.parts, run.ends, strict=True):
            if end == start + 1 and not cut:
                figures = Figures(Tally(tokens[start]), 1, (), run.exact)
            else:
                packer = self._no_requests.copy()
                packer.add(Demand._make(column[start:end] for column in bill.demand))
                figures = Figures(bill.tally(start, end), packer.requests, (), run.exact)
            self._files[file.path], start = figures, end
            self._formats.setdefault(kind.name, []).append(file.path)

    def report(self) -> Report:
        total, model, plan = self.total, self.model, self._plan
        # Bins that double, one of which ends at the model's limit.
        edges = sorted({max(1, model.context * 2**power // 2**11) for power in range(15)})
        lengths: dict[int | None, int] = dict.fromkeys([*edges, None], 0)
        for length, count in total.lengths.items():
            lengths[edges[bisect_left(edges, length)] if length <= edges[-1] else None] += count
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
            ),
            total=self.prices.estimate(total.tally, total.packer.requests, problems, total.exact),
            files=FileEstimates(self.prices, self._files),
            skipped=self._skipped,
            failed=self._failed,
            problems=problems,
            fields=self._fields,
            notes=self._notes,
            lengths=lengths,
            _formats=self._formats,
            approximation=None if total.exact else plan.unavailable.get(model.name),
        )


def _count(counts: dict[int, int], values: Sequence[int]) -> None:
    if len(values) > 20:
        _merge(counts, Counter(values))
    else:
        for value in values:
            counts[value] = counts.get(value, 0) + 1


def _merge(counts: dict[K, int], more: Mapping[K, int], times: float = 1) -> None:
    for key, count in more.items():
        counts[key] = counts.get(key, 0) + round(count * times)
