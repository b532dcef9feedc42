"""What a scan found."""

import heapq
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from decimal import Decimal
from functools import lru_cache
from itertools import takewhile
from pathlib import Path
from typing import Any, NamedTuple

from ..billing.bill import Tally
from ..billing.estimate import Estimate, Prices, Problem
from ..billing.searches import Searches
from ..catalog import InputType, Model
from ..display import escape_html, plural
from .ids import ID_BYTES, split_ids

# Rules that mark content which was not counted, as opposed to counted and refused.
UNCOUNTED = ("unreadable",)
_LEVEL = re.compile(r"[/\\]*[^/\\]+")


@dataclass(frozen=True)
class FileProblem(Problem):
    """`index` counts the file's inputs from 0. `row` is a line, record or page, from 1."""

    path: str
    row: int | None
    record_id: str | None = None


@dataclass(frozen=True)
class Changes:
    """In chunks, against the manifest. Those of a file that failed are in none of the figures."""

    new: int
    kept: int
    unchanged_files: int
    _removed: bytes = field(repr=False)

    @property
    def removed(self) -> int:
        return len(self._removed) // ID_BYTES

    def removed_ids(self) -> Iterator[str]:
        """The ids for a vector store to delete."""
        return map(bytes.hex, split_ids(self._removed))


@dataclass(frozen=True)
class Sample:
    """The share of the bytes that was priced, and a 95% interval of the cost."""

    share: float
    low: Decimal
    high: Decimal


@dataclass(frozen=True)
class Assumptions:
    """The options that the price rests on. With no `chunk_tokens`, chunks fill the context."""

    chunk_tokens: int | None
    overlap: int
    stable: bool
    truncate: bool
    input_type: InputType | None

    def __str__(self) -> str:
        if self.truncate:
            return "each document whole, cut by the server"
        size = f"{self.chunk_tokens:,} tokens" if self.chunk_tokens else "the model's context"
        return f"up to {size}, overlap {self.overlap:,}" + ", stable cuts" * self.stable


class Figures(NamedTuple):
    tally: Tally
    requests: int
    problems: tuple[Problem, ...]
    exact: bool


class FileEstimates(Mapping[str, Estimate]):
    """By path. Each is made when it is asked for, since a drive has millions."""

    def __init__(self, prices: Prices, figures: dict[str, Figures]) -> None:
        self._prices, self._figures = prices, figures

    def __getitem__(self, path: str) -> Estimate:
        return self._prices.estimate(*self._figures[path])

    def __iter__(self) -> Iterator[str]:
        return iter(self._figures)

    def __len__(self) -> int:
        return len(self._figures)

    def __repr__(self) -> str:
        return repr(dict(self))

    def total(self, paths: Iterable[str]) -> Estimate:
        """The sum of these files' estimates."""
        tallies, requests, problems, exact = zip(
            Figures(Tally(), 0, (), True), *map(self._figures.__getitem__, paths), strict=True
        )
        tally = Tally._make(map(sum, zip(*tallies, strict=True)))
        listed = tuple(problem for each in problems for problem in each)
        return self._prices.estimate(tally, sum(requests), listed, all(exact))

    def _rows(self) -> list[dict[str, Any]]:
        # Short files have few different sizes between them.
        totals = lru_cache(10_000)(lambda figures: self._prices.estimate(*figures).totals())
        return [{"path": path, **totals(figures)} for path, figures in self._figures.items()]

    def costliest(self, most: int) -> list[str]:
        figures, cost = self._figures, self._prices.roughly
        return heapq.nlargest(most, figures, key=lambda path: cost(figures[path].tally))


@dataclass(frozen=True, repr=False, kw_only=True)
class Report:
    """Every file is in exactly one of `files`, `skipped` and `failed`.

    Attributes:
        total: As `Client.estimate` gives for all the inputs together.
        files: Each counted file's own estimate, by path.
        skipped: Why each of these holds nothing that the model would be sent.
        failed: Why each of these could not be counted.
        problems: The inputs that the API would refuse, and the rows that could not be read.
        fields: The columns or keys that were counted in each table.
        notes: What was chosen or passed over within each file.
        notices: What is worth knowing about the scan as a whole.
        lengths: How many inputs have up to so many tokens; None stands for any more.
        approximation: Why text was approximated, if it was.
        written: The files that `write_batch` wrote.
    """

    model: Model
    batch_api: bool
    assumptions: Assumptions
    total: Estimate
    files: FileEstimates
    skipped: dict[str, str]
    failed: dict[str, str]
    problems: tuple[FileProblem, ...]
    fields: dict[str, list[str]]
    notes: dict[str, list[str]]
    lengths: dict[int | None, int]
    _formats: dict[str, list[str]]
    approximation: str | None = None
    notices: tuple[str, ...] = ()
    changes: Changes | None = None
    sample: Sample | None = None
    searches: Searches | None = None
    written: tuple[Path, ...] = ()

    @property
    def complete(self) -> bool:
        """Whether everything that should have been counted was."""
        return not self.failed and not any(each.rule in UNCOUNTED for each in self.problems)

    @property
    def is_empty(self) -> bool:
        """Whether there is nothing at all to send, now or in the manifest."""
        known = self.changes and (self.changes.kept or self.changes.unchanged_files)
        return not self.total.requests and not known

    def by_format(self) -> dict[str, list[str]]:
        """The counted files, grouped by format. `files.total` adds a group up."""
        return self._formats

    def by_folder(self) -> dict[str, list[str]]:
        """The counted files, grouped by the top folders under what they all share."""
        parents: dict[str, list[str]] = {}
        for path in self.files:
            parents.setdefault(os.path.dirname(path), []).append(path)
        folders = {parent: tuple(_LEVEL.findall(parent)) for parent in parents}
        levels = zip(*set(folders.values()), strict=False)
        shared = len(list(takewhile(lambda names: len(set(names)) == 1, levels)))
        groups: dict[str, list[str]] = {}
        for parent, names in folders.items():
            groups.setdefault("".join(names[: shared + 1]) or ".", []).extend(parents[parent])
        return groups

    def to_dict(self) -> dict[str, Any]:
        """JSON values, as `voyage-tok estimate --json` prints them."""
        assumed = {"batch_api": self.batch_api, "prices_as_of": str(self.model.checked)}
        report = {
            "model": self.model.name,
            "total": self.total.totals(),
            "assumptions": vars(self.assumptions) | assumed,
            "formats": [
                {"format": name, "files": len(paths)} | self.files.total(paths).totals()
                for name, paths in self._formats.items()
            ],
            "files": self.files._rows(),
            "problems": self.total.to_dict()["problems"],
            "skipped": [{"path": path, "reason": why} for path, why in self.skipped.items()],
            "failed": [{"path": path, "reason": why} for path, why in self.failed.items()],
            "notes": [
                {"path": path, "note": note} for path, notes in self.notes.items() for note in notes
            ],
            "notices": list(self.notices),
        }
        if changes := self.changes:
            report["changes"] = {
                "new": changes.new,
                "kept": changes.kept,
                "removed": changes.removed,
            }
            report["removed_ids"] = list(changes.removed_ids())
        if sample := self.sample:
            report["sample"] = {
                "share": sample.share,
                "low": f"{sample.low:f}",
                "high": f"{sample.high:f}",
            }
        if self.searches:
            report["searches"] = self.searches.to_dict()
        return report

    def accounting(self) -> str:
        unchanged = self.changes.unchanged_files if self.changes else 0
        return (
            f"{plural(len(self.files), 'file')} counted, "
            + f"{unchanged:,} unchanged, " * bool(unchanged)
            + f"{len(self.skipped) - unchanged:,} skipped, {len(self.failed):,} failed"
        )

    def __repr__(self) -> str:
        return f"Report({self.model.name}: {self.accounting()}; {self.total!r})"

    def __str__(self) -> str:
        return f"{self.total}\n{self.accounting()}"

    def _repr_html_(self) -> str:
        return f"{self.total._repr_html_()}<p>{escape_html(self.accounting())}</p>"
