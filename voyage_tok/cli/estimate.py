"""The command `voyage-tok estimate`."""

import csv
import json
import os
import sys
from argparse import Namespace
from contextlib import nullcontext
from decimal import Decimal
from pathlib import Path
from typing import Any

from .. import Report, ScanOptions
from ..budget import parse_budget
from ..client import Client
from ..display import dollars
from ..files import check_replaceable, write_whole
from . import DONE, NOT_COUNTED, OVER_BUDGET, views
from .arguments import UsageError
from .cluster import dask_executor
from .sources import usage_errors
from .spreadsheet import cell
from .summary import print_reports
from .terminal import complain, notice, progress_bar


def run(args: Namespace, client: Client) -> int:
    with usage_errors():
        budget = None if args.budget is None else parse_budget(args.budget)
        if args.json and args.csv:
            raise UsageError("Pass --json or --csv, not both.")
        if args.html:
            _check_page(args)
        paths, options = paths_and_options(args)
        # The library's only use for a budget is to hold the manifest back.
        options["budget"] = budget if args.save else None
    cluster = dask_executor(args.scheduler) if args.scheduler else nullcontext()
    with cluster as executor, progress_bar() as progress, usage_errors():
        models: list[str] = args.model
        reports = client.scan(paths, models, executor=executor, progress=progress, **options)

    if args.html:
        from .page import report_page

        write_whole(Path(args.html), report_page(reports, args.tier).encode())
    if args.json:
        for report in reports:
            print(json.dumps(report.to_dict()))
    elif args.csv:
        _print_csv(reports)
        for sentence in dict.fromkeys(each for report in reports for each in report.notices):
            complain(sentence)
    else:
        print_reports(args.command, reports, args.tier)
    if args.html:
        notice(f"Wrote {args.html}")

    return max(_status(report, budget, args.save) for report in reports)


def _check_page(args: Namespace) -> None:
    """Refuse an --html that would replace an input, the manifest, or someone else's file."""
    page = os.path.abspath(args.html)
    if page in map(os.path.abspath, args.paths):
        raise UsageError(f"{args.html} is an input. Choose another name for --html.")
    if args.save and page == os.path.abspath(args.save):
        raise UsageError("--html and --save name the same file. Choose two names.")
    check_replaceable(Path(args.html), args.force)


def _status(report: Report, budget: Decimal | None, save: str | None) -> int:
    """Give the exit status. A sample is held to the budget at its upper end, with any searches."""
    if budget is not None:
        cost = report.sample.high if report.sample else report.total.cost
        cost += report.searches.cost if report.searches else 0
        if cost > budget:
            would = "could" if report.sample else "would"
            unsaved = f", so {save} is not saved" if save else ""
            complain(
                f"{report.model.name} {would} cost {dollars(cost)}, "
                f"over the budget of {dollars(budget)}{unsaved}."
            )
            return OVER_BUDGET
        if report.is_empty:
            complain(f"Nothing was counted for {report.model.name}, so it passes no budget.")
            return NOT_COUNTED
    return DONE if report.complete else NOT_COUNTED


def paths_and_options(args: Namespace) -> tuple[list[str], dict[str, Any]]:
    """Give the paths to read, and those of the arguments that are options of a scan."""
    if not args.paths and sys.stdin and sys.stdin.isatty():
        raise UsageError(f"Name a file or a folder, as in `voyage-tok {args.command} ./docs`.")
    known = ScanOptions.__annotations__
    return args.paths or ["-"], {name: value for name, value in vars(args).items() if name in known}


def _print_csv(reports: list[Report]) -> None:
    """Print a row for each model and file."""
    columns = ["model", "path", "status", *reports[0].total.totals(), "problems", "reason"]
    writer = csv.DictWriter(sys.stdout, columns, lineterminator="\n")
    writer.writeheader()
    for report in reports:
        model = {"model": cell(report.model.name)}
        for path, estimate in report.files.items():
            counted = {"path": cell(path), "status": "counted", "problems": len(estimate.problems)}
            counted["reason"] = cell(" ".join(views.how_read(report, path)))
            writer.writerow(model | counted | estimate.totals())
        for fate, listed in (("skipped", report.skipped), ("failed", report.failed)):
            for path, why in listed.items():
                writer.writerow(model | {"path": cell(path), "status": fate, "reason": cell(why)})
