"""What the terminal report and the page both show."""

import heapq
from decimal import Decimal
from typing import NamedTuple

from ..corpus.report import Report
from ..display import dollars, plural


class Share(NamedTuple):
    """`share` is of the costliest row's cost."""

    name: str
    cost: str
    tokens: str
    share: float


def heading(report: Report) -> str:
    return report.model.name + (" on the Batch API" if report.batch_api else "")


def figures(report: Report, tier: int | None) -> list[tuple[str, str]]:
    # The Batch API has a 12-hour window instead of rate limits.
    rows = report.total.summary(None if report.batch_api else tier)
    rows.append(("Free allowance", _allowance(report)))
    if names := sorted({name for each in report.fields.values() for name in each if name}):
        rows.append(("Fields counted", ", ".join(names[:10]) + ", ..." * (len(names) > 10)))
    return [*rows, ("Files", report.accounting())]


def comparison(reports: list[Report], tier: int | None) -> list[list[str]]:
    """A header, then a row for each model."""
    labels = ["Cost", "Text tokens", "Image pixels", "Video pixels", "Requests", "Least time"]
    known = [dict(figures(report, tier)) for report in reports]
    labels = [label for label in labels if any(label in each for each in known)]
    rows = [["Model", *labels, "Files"]]
    for report, each in zip(reports, known, strict=True):
        brief = [each.get(label, "-").partition(" (")[0] for label in labels]
        rows.append([report.model.name, *brief, f"{len(report.files):,}"])
    return rows


def costliest_files(report: Report, most: int) -> list[Share]:
    return _costliest(report, {path: [path] for path in report.files}, most)


def costliest_folders(report: Report, most: int) -> list[Share]:
    return _costliest(report, report.by_folder(), most)


def omitted(listed: dict[str, str], most: int) -> list[str]:
    """One line for the files that share a reason."""
    by_reason: dict[str, list[str]] = {}
    for path, reason in listed.items():
        by_reason.setdefault(reason, []).append(path)
    return shortened(
        [
            f"{first} {reason}" + (f" (and {len(rest):,} more like it; see --csv)" if rest else "")
            for reason, (first, *rest) in by_reason.items()
        ],
        most,
    )


def shortened(lines: list[str], most: int) -> list[str]:
    if len(lines) <= most:
        return lines
    return [*lines[:most], f"... and {plural(len(lines) - most, 'other')}; --json lists them all."]


def _costliest(report: Report, groups: dict[str, list[str]], most: int) -> list[Share]:
    costs = {
        name: sum((report.files[path].cost for path in paths), Decimal())
        for name, paths in groups.items()
    }
    names = heapq.nlargest(most, costs, key=costs.__getitem__)
    return [
        Share(
            name,
            dollars(costs[name]),
            plural(sum(report.files[path].usage["total_tokens"] for path in groups[name]), "token"),
            float(costs[name] / (costs[names[0]] or 1)),
        )
        for name in names
    ]


def _allowance(report: Report) -> str:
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
