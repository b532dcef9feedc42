"""Add one model's results up, in the files' order, into a Report."""

import copy
from collections import Counter

from ..billing.bill import Tally
from ..billing.estimate import Estimate, Prices, Problem
from ..billing.packing import Packer
from ..display import plural, without_secrets
from .formats import Format
from .job import Target
from .omission import Omission
from .outcome import MAX_PROBLEMS_LISTED, Flaw, Outcome, Result, length_edges
from .parts import Part
from .report import FileProblem, Report


class Ledger:
    def __init__(self, target: Target) -> None:
        self._target = target
        self._prices = Prices(target.model, target.options.batch_api)
        self._packer = Packer(target.model)
        self._tally = Tally()
        self._lengths: Counter[int] = Counter()
        self._problems: list[Problem] = []
        self._exact = True
        self._files: dict[str, Estimate] = {}
        self._fields: dict[str, list[str]] = {}
        self._skipped: dict[str, str] = {}
        self._failed: dict[str, str] = {}
        self._open: _OpenFile | None = None

    def omit(self, path: str, omission: Omission) -> None:
        listed = self._failed if omission.failed else self._skipped
        listed[self._name(path)] = omission.reason

    def add(self, part: Part, result: Result) -> None:
        if self._open is None:
            # A file that fails in a later part leaves no trace in the total.
            packer = self._packer if part.is_last else copy.copy(self._packer)
            self._open = _OpenFile(
                self._name(part.file.path), part.file.format, packer, Packer(self._target.model)
            )
        self._open.add(result)
        if part.is_last:
            self._close(self._open)
            self._open = None

    def report(self) -> Report:
        target = self._target
        problems = tuple(self._problems)
        edges = [*length_edges(target.model.context), None]
        return Report(
            target.model,
            target.options.batch_api,
            self._prices.estimate(self._tally, self._packer.requests, problems, self._exact),
            self._files,
            self._skipped,
            self._failed,
            self._fields,
            {edge: self._lengths[number] for number, edge in enumerate(edges)},
            None if self._exact else target.unavailable,
        )

    def _name(self, path: str) -> str:
        """URLs that differ only in their secrets still get a name each."""
        name = shown = without_secrets(path)
        number = 1
        while name in self._files or name in self._skipped or name in self._failed:
            number += 1
            name = f"{shown} ({number})"
        return name

    def _close(self, file: "_OpenFile") -> None:
        total = file.total
        if file.omission or not total.inputs:
            self.omit(file.path, file.omission or Omission("is empty, or has no rows."))
            return
        problems = file.problems()
        self._packer = file.shared_packer
        self._tally = self._tally.plus(total.tally)
        self._lengths.update(total.lengths)
        self._problems += problems
        self._exact &= total.exact
        requests = file.own_packer.requests
        self._files[file.path] = self._prices.estimate(total.tally, requests, problems, total.exact)
        if total.fields:
            self._fields[file.path] = sorted(total.fields)


class _OpenFile:
    """The parts of one file so far."""

    def __init__(
        self, path: str, format: Format, shared_packer: Packer, own_packer: Packer
    ) -> None:
        self.path = path
        self._unit = {"jsonl": "line", "pdf": "page"}.get(format, "row")
        self.shared_packer = shared_packer
        self.own_packer = own_packer
        self.omission: Omission | None = None
        self._total: Outcome | None = None

    @property
    def total(self) -> Outcome:
        return self._total or Outcome()

    def add(self, result: Result) -> None:
        if self.omission:
            return
        if isinstance(result, Omission):
            self.omission = result
            return
        self.shared_packer.add(result.demand)
        self.own_packer.add(result.demand)
        if self._total:
            self._total.follow_with(result)
        else:
            self._total = result

    def problems(self) -> tuple[Problem, ...]:
        total = self.total
        listed = [self._problem(flaw) for flaw in total.flaws]
        for rule, count in total.unlisted.items():
            message = (
                f"{self.path} has {plural(count, 'more problem')} of the kind {rule!r}; only the "
                f"first {MAX_PROBLEMS_LISTED:,} of a file are listed."
            )
            listed.append(FileProblem(total.flaws[-1].place + 1, rule, message, self.path, None))
        return tuple(listed)

    def _problem(self, flaw: Flaw) -> Problem:
        row, field = flaw.origin
        where = f"{self.path}, {self._unit} {row}," if row else self.path
        if field and flaw.rule != "unreadable":
            where += f" field {field!r},"
        return FileProblem(flaw.place, flaw.rule, f"{where} {flaw.cause}", self.path, row)
