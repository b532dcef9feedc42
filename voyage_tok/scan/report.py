"""The report of a scan, and the values that it is made of."""

import heapq
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from decimal import Decimal
from functools import lru_cache
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

from ..billing.bill import Tally
from ..billing.estimate import Estimate, Prices, Problem
from ..billing.searches import Searches
from ..catalog import InputType, Model
from ..display import html_rows, plural, printable
from .ids import ID_BYTES, split_ids

# The rule of a problem whose content was not counted. Under any other, it is counted and refused.
UNREADABLE = "unreadable"
_FLOAT32_BYTES = 4
_LINES_SHOWN = 5
_PROBLEM_KEYS = "index", "rule", "message", "path", "row", "record_id"
# One level of a path or a URL, with the slashes before it.
_LEVEL = re.compile(r"[/\\]*[^/\\]+")


@dataclass(frozen=True)
class FileProblem(Problem):
    """An input of a file that the API would refuse, or a row that could not be read.

    Attributes:
        index: Counts the file's inputs from 0.
        row: The line, record or page, from 1.
        cause: The part of `message` that says what is wrong, and not where.
        count: How many problems this one stands for: over 1 for those that are too many to list.
    """

    path: str
    row: int | None
    record_id: str | None = None
    cause: str = ""
    count: int = 1


@dataclass(frozen=True)
class Changes:
    """How the chunks differ from a manifest's. Those of a file that failed are in no figure.

    Attributes:
        removed_paths: The files that the manifest has and that are gone, images and clips too.
    """

    new: int
    kept: int
    unchanged_files: int
    _removed: bytes = field(repr=False)
    removed_paths: tuple[str, ...] = field(default=(), repr=False)

    @property
    def removed(self) -> int:
        return len(self._removed) // ID_BYTES

    def removed_ids(self) -> Iterator[str]:
        """Give the ids for a vector store to delete."""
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
    splitter: bool = False

    def __str__(self) -> str:
        if self.splitter:
            return "as your own splitter cuts"
        if self.truncate:
            return "each document whole, cut by the server"
        size = f"{self.chunk_tokens:,} tokens" if self.chunk_tokens else "the model's context"
        cuts = ", stable cuts" if self.stable else ""
        return f"up to {size}, overlap {self.overlap:,}{cuts}"


class FileFigures(NamedTuple):
    """What a file's `Estimate` is made from, in a fraction of its memory."""

    tally: Tally
    requests: int
    problems: tuple[Problem, ...]
    exact: bool


class FileEstimates(Mapping[str, Estimate]):
    """Each counted file's `Estimate`, by path. It is made when asked for: a drive has millions."""

    def __init__(self, prices: Prices, figures: dict[str, FileFigures]) -> None:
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
        """Add up these files' estimates."""
        figures = [FileFigures(Tally(), 0, (), True), *map(self._figures.__getitem__, paths)]
        tallies, requests, problems, exact = zip(*figures, strict=True)
        tally = Tally._make(map(sum, zip(*tallies, strict=True)))
        listed = tuple(chain.from_iterable(problems))
        return self._prices.estimate(tally, sum(requests), listed, all(exact))

    def _to_dicts(self) -> list[dict[str, Any]]:
        """Give each file's entry in the JSON report."""
        # Short files have few different sizes between them.
        totals = lru_cache(10_000)(lambda figures: self._prices.estimate(*figures).totals())
        return [{"path": path, **totals(figures)} for path, figures in self._figures.items()]

    def costliest(self, most: int) -> list[str]:
        """Give the paths of the `most` costliest files, the costliest first."""
        figures, cost = self._figures, self._prices.roughly
        return heapq.nlargest(most, figures, key=lambda path: cost(figures[path].tally))


@dataclass(frozen=True, repr=False, kw_only=True)
class Report:
    """What a scan found. Every file is in exactly one of `files`, `skipped` and `failed`.

    Attributes:
        total: As `Client.estimate` gives for all the inputs together.
        vectors: How many embeddings the requests would give. 0 for a reranker.
        files: Each counted file's own estimate, by path.
        skipped: Why each of these holds nothing that the model would be sent.
        failed: Why each of these could not be counted.
        failed_bytes: The size of those files, as they are stored.
        problems: The inputs that the API would refuse, and the rows that could not be read.
        fields: The columns or keys that were counted in each table.
        table_rules: The rule that found each table's text, when no field was asked for.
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
    vectors: int
    files: FileEstimates
    skipped: dict[str, str]
    failed: dict[str, str]
    failed_bytes: int
    problems: tuple[FileProblem, ...]
    fields: dict[str, list[str]]
    table_rules: dict[str, str]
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
        return not self.failed and not any(each.rule == UNREADABLE for each in self.problems)

    @property
    def is_empty(self) -> bool:
        """Whether there is nothing at all to send, now or in the manifest."""
        known = self.changes and (self.changes.kept or self.changes.unchanged_files)
        return not self.total.requests and not known

    def vector_bytes(self, dimension: int) -> int:
        """Give the size of the vectors at this dimension, as 32-bit floats and with no index."""
        return self.vectors * dimension * _FLOAT32_BYTES

    def by_format(self) -> dict[str, list[str]]:
        """Group the counted files by format. `files.total` adds a group up."""
        return self._formats

    def by_folder(self) -> dict[str, list[str]]:
        """Group the counted files by the top folders under what they all share."""
        parents: dict[str, list[str]] = {}
        for path in self.files:
            parents.setdefault(os.path.dirname(path), []).append(path)
        folders = {parent: _LEVEL.findall(parent) for parent in parents}
        levels = [set(names) for names in zip(*folders.values(), strict=False)]
        shared = next((depth for depth, names in enumerate(levels) if len(names) > 1), len(levels))
        groups: dict[str, list[str]] = {}
        for parent, names in folders.items():
            groups.setdefault("".join(names[: shared + 1]) or ".", []).extend(parents[parent])
        return groups

    def to_dict(self) -> dict[str, Any]:
        """Give the report as JSON values, as `voyage-tok estimate --json` prints it."""
        # A later scan knows a saved report by how it starts, so `model` and `total` come first.
        report = {
            "model": self.model.name,
            "total": self.total.totals(),
            "complete": self.complete,
            "vectors": self._vectors_to_dict(),
            "assumptions": self._assumptions_to_dict(),
            "formats": [
                {"format": name, "files": len(paths)} | self.files.total(paths).totals()
                for name, paths in self._formats.items()
            ],
            "files": self.files._to_dicts(),
            "tables": [
                {"path": path, "rule": rule, "fields": self.fields.get(path, [])}
                for path, rule in self.table_rules.items()
            ],
            "problems": [
                {key: getattr(problem, key) for key in _PROBLEM_KEYS} for problem in self.problems
            ],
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
            report["removed_paths"] = list(changes.removed_paths)
        if sample := self.sample:
            report["sample"] = {
                "share": sample.share,
                "low": f"{sample.low:f}",
                "high": f"{sample.high:f}",
            }
        if self.searches:
            report["searches"] = self.searches.to_dict()
        return report

    def summary(self, tier: int | None = 1) -> list[tuple[str, str]]:
        """Give labelled figures for people, the cost first. With no tier, the time is left out."""
        (label, cost), *others = self.total.summary(tier)
        if not self.complete:
            cost = f"at least {cost} (lacks {self._lacking()})"
        rows = [(label, cost), *others]
        if self.vectors:
            rows.append(("Vectors", self._vectors_in_words()))
        return [*rows, ("Files", self.accounting())]

    def accounting(self) -> str:
        """Say in one line how many files were counted, unchanged, skipped and failed."""
        unchanged = self.changes.unchanged_files if self.changes else 0
        counts = [f"{plural(len(self.files), 'file')} counted"]
        if unchanged:
            counts.append(f"{unchanged:,} unchanged")
        counts += [f"{len(self.skipped) - unchanged:,} skipped", f"{len(self.failed):,} failed"]
        return ", ".join(counts)

    def __repr__(self) -> str:
        return f"Report({self.model.name}: {self.accounting()}; {self.total!r})"

    def __str__(self) -> str:
        return "\n".join(f"{label:<17} {printable(text)}" for label, text in self._rows())

    def _repr_html_(self) -> str:
        return f"<table>{html_rows(self._rows())}</table>"

    def _rows(self) -> list[tuple[str, str]]:
        """Give the labelled lines that the report prints as, with only its first failures."""
        rows = [("Model", self.model.name), *self.summary()]
        failures = [f"{path} {why}" for path, why in islice(self.failed.items(), _LINES_SHOWN)]
        rows += [("Failed", failure) for failure in failures]
        rows += [("Problem", problem.message) for problem in self.problems[:_LINES_SHOWN]]
        if len(self.problems) > _LINES_SHOWN:
            rows.append(("", f"and {plural(len(self.problems) - _LINES_SHOWN, 'more problem')}"))
        return rows

    def _lacking(self) -> str:
        """Say what an incomplete total leaves out."""
        lacks = []
        if self.failed:
            size = f", {_byte_size(self.failed_bytes)}" if self.failed_bytes else ""
            lacks.append(f"{plural(len(self.failed), 'failed file')}{size}")
        if partly_read := {each.path for each in self.problems if each.rule == UNREADABLE}:
            lacks.append(f"unreadable parts of {plural(len(partly_read), 'file')}")
        return ", and ".join(lacks)

    def _vectors_in_words(self) -> str:
        count = f"{self.vectors:,}" if self.total.exact else f"about {self.vectors:,}"
        if not (default := self.model.dimension):
            return count
        sizes = f"{_byte_size(self.vector_bytes(default))} as float32 at {default:,} dimensions"
        smallest = min(self.model.dimensions, default=default)
        if smallest < default:
            sizes += f", {_byte_size(self.vector_bytes(smallest))} at {smallest:,}"
        return f"{count} ({sizes})"

    def _vectors_to_dict(self) -> dict[str, int | None]:
        dimension = self.model.dimension
        size = self.vector_bytes(dimension) if dimension else None
        return {"count": self.vectors, "dimension": dimension, "bytes": size}

    def _assumptions_to_dict(self) -> dict[str, Any]:
        assumed = vars(self.assumptions).copy()
        if not self.assumptions.splitter:
            del assumed["splitter"]
        return assumed | {"batch_api": self.batch_api, "prices_as_of": str(self.model.checked)}


def _byte_size(size: int) -> str:
    """Write a size with three digits or so, in units of 1,000."""
    for unit, bytes_in_unit in ("TB", 1e12), ("GB", 1e9), ("MB", 1e6), ("kB", 1e3):
        if size >= 0.9995 * bytes_in_unit:
            amount = size / bytes_in_unit
            return f"{amount:.3g} {unit}" if amount < 999.5 else f"{amount:,.0f} {unit}"
    return plural(size, "byte")
