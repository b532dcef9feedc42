"""voyage-tok usage"""

import csv
import functools
import json
import os
import sys
from argparse import Namespace
from pathlib import Path

from .. import Client, SpendReport, read_ledger
from ..files import check_replaceable, write_whole
from . import DONE, usage_views
from .arguments import UsageError
from .sources import usage_errors
from .spreadsheet import cell
from .terminal import DIM, notice, paint, print_table
from .usage_page import usage_page


def run(args: Namespace, client: Client) -> int:
    tags = dict(args.tag or [])
    read = functools.partial(read_ledger, args.ledger, start=args.start, end=args.end, tags=tags)
    with usage_errors():
        if args.json and args.csv:
            raise UsageError("Pass --json or --csv, not both.")
        if args.html:
            if os.path.realpath(args.html) == os.path.realpath(args.ledger):
                raise UsageError(f"{args.html} is the ledger. Choose another name for --html.")
            check_replaceable(Path(args.html), args.force)
        report = read(args.by or "model")
    if args.html:
        write_whole(Path(args.html), usage_page(report, tags, read).encode())
    if args.json:
        print(json.dumps(report.to_dict()))
    elif args.csv:
        _print_csv(report)
    else:
        _print_tables(report, is_narrowed=bool(args.start or args.end or tags))
    if args.html:
        notice(f"Wrote {args.html}")
    return DONE


def _print_tables(report: SpendReport, is_narrowed: bool) -> None:
    if report.groups:
        rows = usage_views.table(report)
        print_table(rows, ("<" * len(report.by)).ljust(len(rows[0]), ">"), header=True)
    else:
        print(f"The ledger holds no {'such ' if is_narrowed else ''}spend.")
    if notes := usage_views.notes(report.total):
        print("", *(paint(note, DIM) for note in notes), sep="\n")
    if report.budgets:
        print()
        print_table(usage_views.budget_table(report.budgets), "<<>>>", header=True)


def _print_csv(report: SpendReport) -> None:
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow([*map(cell, report.by), *report.total.to_dict()])
    for key, spend in report.groups.items():
        writer.writerow([*(cell(value or "") for value in key), *spend.to_dict().values()])
