"""The command `voyage-tok batch`."""

import json
from argparse import Namespace

from .. import BatchOverBudgetError, Report
from ..client import Client
from ..display import printable
from ..error import VoyageError
from . import DONE, NOT_COUNTED
from .estimate import paths_and_options
from .sources import usage_errors
from .summary import print_reports
from .terminal import BOLD, paint, progress_bar


def run(args: Namespace, client: Client) -> int:
    paths, options = paths_and_options(args)
    options |= {"force": args.force, "budget": args.budget}
    try:
        with progress_bar() as progress, usage_errors():
            report = client.write_batch(paths, args.model, args.out, progress=progress, **options)
    except BatchOverBudgetError as error:
        _print(error.report, args)
        raise
    _print(report, args)
    if not report.written:
        raise VoyageError(f"There is nothing to send, so {args.out} is left as it was.")
    return DONE if report.complete else NOT_COUNTED


def _print(report: Report, args: Namespace) -> None:
    if args.json:
        print(json.dumps({**report.to_dict(), "written": list(map(str, report.written))}))
        return
    print_reports(args.command, [report], tier=None)
    if report.written:
        print("\n" + paint("Wrote", BOLD))
        for path in report.written:
            print(f"  {printable(str(path))}")
    if report.written and report.total.requests:
        input_type = f" and input_type {args.input_type}" if args.input_type else ""
        model = printable(report.model.name)
        print(f"Create one job for each batch file, with model {model}{input_type}.")
