"""What the terminal report and the page both show."""

import heapq
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import cache, partial
from typing import Literal, NamedTuple

from .. import Report, Searches
from ..display import dollars, plural

# The other formats' own names say what they are.
_FORMAT_LABELS = {"text": "Markdown and plain text", "other text": "source code and the like"}
_TABLE_RULES = {
    "only_column": "the only column",
    "named_column": "the column named text, content, body or page_content",
    "main_column": "the column with 80% of the characters",
    "whole_row": "each row whole, as lines of name: value",
}
_MOST_NAMES = 10
# What differs between reasons that are otherwise the same.
_PARTICULARS = re.compile(
    r"""
      \([^()]*\)                                    # An aside.
    | (?<!\w) (?: (?:'[^']*'|"[^"]*") [,.\ ]* )+    # Names in quotes, however many.
    | \d[\d,.]*
    """,
    re.VERBOSE,
)


class Share(NamedTuple):
    """One bar of a chart of costs. `share` is of the costliest bar's cost."""

    name: str
    cost: str
    tokens: str
    share: float


class Listing(NamedTuple):
    """A titled list of sentences. `tone` says how much they matter."""

    title: str
    lines: list[str]
    tone: Literal["failure", "warning", "aside"]


def heading(report: Report) -> str:
    return report.model.name + (" on the Batch API" if report.batch_api else "")


def figures(report: Report, tier: int | None) -> list[tuple[str, str]]:
    """Give the labelled figures at the top of a model's report."""
    # The Batch API has a 12-hour window instead of rate limits.
    rows = report.summary(None if report.batch_api else tier)
    if sample := report.sample:
        interval = f"{dollars(sample.low)} to {dollars(sample.high)} (95% interval)"
        rows.insert(1, ("Sample", f"{interval}, from {sample.share:.2%} of the bytes"))
    if changes := report.changes:
        counts = f"{changes.new:,} new, {changes.kept:,} kept, {changes.removed:,} removed"
        rows.append(("Chunks", f"{counts}; only the new are priced"))
        if changes.removed_paths:
            rows.append(("Files gone", _some_of(changes.removed_paths)))
    rows.append(("Free allowance", _allowance(report)))
    # Those that a rule chose are listed with that rule.
    asked_for = (own for path, own in report.fields.items() if path not in report.table_rules)
    if names := sorted({name for own in asked_for for name in own if name}):
        rows.append(("Fields counted", _some_of(names)))
    return [
        *rows,
        ("Chunk size", str(report.assumptions)),
        ("Input type", report.assumptions.input_type or "none"),
        ("Prices", f"list prices as of {report.model.checked}"),
    ]


def running_bill(report: Report) -> list[tuple[str, str]]:
    """Give the cost of indexing beside that of searching, if there are searches."""
    if not (searches := report.searches):
        return []
    at_least = "" if report.complete else "at least "
    rows = [
        ("Indexing", at_least + dollars(report.total.cost)),
        ("Queries", dollars(searches.queries.cost)),
    ]
    if searches.reranker:
        rows.append((f"Reranking with {searches.reranker}", dollars(searches.reranking.cost)))
    return [*rows, ("In all", at_least + dollars(report.total.cost + searches.cost))]


def searches_title(searches: Searches) -> str:
    return (
        f"Indexing once, and {searches.count:,} {'search' if searches.count == 1 else 'searches'}"
    )


def comparison(reports: list[Report], tier: int | None) -> list[list[str]]:
    """Give a table of the models' main figures: a header, then a row for each model."""
    labels = ["Cost", "Text tokens", "Image pixels", "Video pixels", "Vectors", "Least time"]
    known = [dict(figures(report, tier)) for report in reports]
    labels = [label for label in labels if any(label in each for each in known)]
    rows = [["Model", *labels, "Files counted"]]
    for report, each in zip(reports, known, strict=True):
        without_asides = [each.get(label, "-").partition(" (")[0] for label in labels]
        rows.append([report.model.name, *without_asides, f"{len(report.files):,}"])
    return rows


def troubles(report: Report, most: int) -> list[Listing]:
    """Give what makes the total wrong or doubtful, the worst first, in `most` lines each."""
    failed = ((path, f"{path} {why}", why, 1) for path, why in report.failed.items())
    problems = (
        (each.path, each.message, f"{each.rule} {each.cause}", each.count)
        for each in report.problems
    )
    approximation = [report.approximation] if report.approximation else []
    return [
        Listing("Failed", _one_line_each_kind(failed, most), "failure"),
        Listing("Problems", _one_line_each_kind(problems, most), "warning"),
        Listing("Text is approximate: UTF-8 bytes / 4", approximation, "warning"),
        Listing("Note", list(report.notices), "warning"),
    ]


def details(report: Report, most: int) -> list[Listing]:
    """Give how the files were read, and which were passed over, in `most` lines each."""
    notes = (
        (path, f"{path} {note}", note, 1) for path, notes in report.notes.items() for note in notes
    )
    skipped = ((path, f"{path} {why}", why, 1) for path, why in report.skipped.items())
    return [
        Listing("What was counted in tables (choose with --field)", _table_rules(report), "aside"),
        Listing("How files were read", _one_line_each_kind(notes, most), "aside"),
        Listing("Skipped", _one_line_each_kind(skipped, most), "aside"),
    ]


def how_read(report: Report, path: str) -> list[str]:
    """Give what was chosen or passed over in one file, as sentences that follow its path."""
    notes = report.notes.get(path, [])
    if path not in report.table_rules:
        return notes
    return [f"is counted by {_rule_with_fields(report, [path])}.", *notes]


def costliest_files(report: Report, most: int) -> list[Share]:
    return _costliest(report, {path: [path] for path in report.files.costliest(most)}, most)


def costliest_folders(report: Report, most: int) -> list[Share]:
    return _costliest(report, report.by_folder(), most)


def costliest_formats(report: Report, most: int) -> list[Share]:
    groups = {
        f"{_FORMAT_LABELS.get(name, name)} ({plural(len(paths), 'file')})": paths
        for name, paths in report.by_format().items()
    }
    return _costliest(report, groups, most)


def _table_rules(report: Report) -> list[str]:
    """Give a line for each rule that found some table's text."""
    lines = []
    for rule in _TABLE_RULES:
        if paths := [path for path, own in report.table_rules.items() if own == rule]:
            others = f" and {plural(len(paths) - 1, 'more table')}" if len(paths) > 1 else ""
            lines.append(f"{paths[0]}{others}: {_rule_with_fields(report, paths)}")
    return lines


def _rule_with_fields(report: Report, paths: list[str]) -> str:
    """Name the rule that these tables share, and the columns that it chose in them."""
    rule = _TABLE_RULES[report.table_rules[paths[0]]]
    names = dict.fromkeys(name for path in paths for name in report.fields.get(path, ()) if name)
    return f"{rule} ({_some_of(list(names))})" if names else rule


def _one_line_each_kind(entries: Iterable[tuple[str, str, str, int]], most: int) -> list[str]:
    """Show the first entry of each kind, and count the rest.

    An entry is a path, its sentence, the reason within that, and how many it stands for.
    """
    kind_of = cache(partial(_PARTICULARS.sub, ""))
    firsts: dict[str, str] = {}
    counts: Counter[str] = Counter()
    paths: defaultdict[str, set[str]] = defaultdict(set)
    for path, sentence, reason, count in entries:
        kind = kind_of(reason)
        firsts.setdefault(kind, sentence)
        counts[kind] += count
        paths[kind].add(path)
    lines = []
    for kind, count in counts.most_common(most):
        files = len(paths[kind])
        spread = f", in {plural(files, 'file')}" if files < count else "; see --csv"
        more = f" (and {count - 1:,} more like it{spread})" if count > 1 else ""
        lines.append(firsts[kind] + more)
    if rest := counts.total() - sum(count for _, count in counts.most_common(most)):
        lines.append(f"... and {plural(rest, 'other')}; --json lists them all.")
    return lines


def _some_of(names: Sequence[str]) -> str:
    shown = ", ".join(names[:_MOST_NAMES])
    return f"{shown} and {len(names) - _MOST_NAMES:,} more" if len(names) > _MOST_NAMES else shown


def _costliest(report: Report, groups: dict[str, list[str]], most: int) -> list[Share]:
    totals = {name: report.files.total(paths) for name, paths in groups.items()}
    costs = {name: total.cost for name, total in totals.items()}
    names = heapq.nlargest(most, costs, key=costs.__getitem__)
    return [
        Share(
            name,
            dollars(costs[name]),
            plural(totals[name].usage["total_tokens"], "token"),
            float(costs[name] / (costs[names[0]] or 1)),
        )
        for name in names
    ]


def _allowance(report: Report) -> str:
    """Say how much of the cost the model's free tokens and pixels could cover."""
    model, usage = report.model, report.total.usage
    if not model.free_tokens:
        return "none for this model"
    if report.batch_api:
        return "not usable in the Batch API"
    amount = f"{model.free_tokens / 1e6:g}M tokens"
    if model.free_pixels:
        amount += f" and {model.free_pixels / 1e9:g}B pixels"
    pixels = usage["image_pixels"] + usage["video_pixels"]
    fits = usage["text_tokens"] <= model.free_tokens and pixels <= model.free_pixels
    return f"{amount}, once; covers {'all' if fits else 'part'} of this if unused (not subtracted)"
