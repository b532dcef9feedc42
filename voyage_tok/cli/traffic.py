"""What `run` and `serve` share: their server, and the bill at their end."""

import json
import logging
import os
import sys
from argparse import Namespace
from contextlib import redirect_stdout
from pathlib import Path

from .. import Meter, Server, TrafficReport
from ..display import duration, plural, printable
from ..files import write_whole
from . import usage_views
from .arguments import UsageError
from .sources import usage_errors
from .terminal import BOLD, DIM, paint, print_table

_REASONS = {400: "invalid", 401: "wrong key", 402: "over the budget", 429: "over the rate limit"}


def server_for(args: Namespace) -> Server:
    _check_report(args)
    logging.getLogger("voyage_tok").addHandler(_Warnings(every_refusal=args.command == "serve"))
    with usage_errors():
        if args.mock and args.ledger:  # Before a meter would make the ledger.
            raise UsageError("The mock's spend must not enter a ledger. Leave out --ledger.")
        meter = Meter(
            args.budget,
            period=args.period,
            ledger=args.ledger,
            tier=args.tier,
            split=not args.no_split,
            max_wait=args.max_wait,
            tokenizers=args.tokenizers,
            catalog=args.catalog,
        )
        return Server(meter, mock=args.mock, upstream=args.upstream, tags=dict(args.tag or []))


def finish(args: Namespace, report: TrafficReport) -> None:
    """Print the bill on standard error, and write the report if one was asked for."""
    if report.groups or report.refused:
        with redirect_stdout(sys.stderr):
            _print(report)
    if args.report:
        write_whole(Path(args.report), json.dumps(report.to_dict()).encode() + b"\n")


def _check_report(args: Namespace) -> None:
    """Asked before the run, since its report can't be had again."""
    if not args.report:
        return
    path = Path(args.report)
    if args.ledger and path.resolve() == Path(args.ledger).resolve():
        raise UsageError(f"{path} is the ledger. Choose another name for --report.")
    if path.exists() and not path.is_file():
        raise UsageError(f"{path} is not an ordinary file. Name a file for --report.")
    folder = next(each for each in path.absolute().parents if each.exists())
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise UsageError(f"{path} can't be written. Choose another place for --report.")


def _print(report: TrafficReport) -> None:
    total, cost = report.total, usage_views.cost(report.total)
    # It speaks of the requests that were seen, since a program may send others past us.
    requests = plural(total.requests, "request")
    if report.is_mock:
        bound = "at most " if total.unsettled_requests else ""
        headline = f"Voyage would bill {bound}{cost} for the {requests} that the mock answered."
    else:
        about = "" if report.exact else "about "
        headline = f"Voyage billed {about}{cost} for the {requests} metered, at list prices."
    print(f"\n{paint(headline, BOLD)}")
    if report.groups:
        rows = [("Model", "Requests", "Tokens", "Cost")] + [
            (str(name), f"{spend.requests:,}", f"{spend.total_tokens:,}", usage_views.cost(spend))
            for (name,), spend in report.groups.items()
        ]
        print()
        print_table(rows, "<>>>", header=True)
    print()
    print_table(_remarks(report), "<<", styles=[DIM])


def _remarks(report: TrafficReport) -> list[tuple[str, str]]:
    total, rows = report.total, []
    if report.least_time is not None and report.groups:
        time = duration(report.least_time.total_seconds())
        rows.append(("Least time", f"{time} at tier {report.tier}"))
    for model, (requests, parts) in report.split.items():
        text = f"{plural(requests, 'request')} to {model}, into {parts:,}"
        rows.append(("Split", f"{text}. Sent without voyage-tok, they pass a cap."))
    for (model, status), requests in report.refused.items():
        reason = _REASONS.get(status, "failed")
        rows.append(("Refused", f"{plural(requests, 'request')} to {model}: {reason} ({status})"))
    if unsettled := total.unsettled_requests:
        what = (
            "had media by URL, auto-chunking or no tokenizer, and count at their upper bound"
            if report.is_mock
            else "got no reply that could be read, and count as predicted"
        )
        rows.append(("Not exact", f"{plural(unsettled, 'request')} {what}"))
    if total.unpriced_requests:
        rows.append(("Unpriced", f"{plural(total.unpriced_tokens, 'token')}, left out of the cost"))
    return rows


class _Warnings(logging.Handler):
    """Prints the meter's warnings. A program may retry a refusal for long, so `run` prints one."""

    def __init__(self, every_refusal: bool) -> None:
        super().__init__(logging.WARNING)
        self._every_refusal, self._has_refused = every_refusal, False

    def emit(self, record: logging.LogRecord) -> None:
        is_refusal = getattr(record, "kind", None) == "refused"
        if self._every_refusal or not (is_refusal and self._has_refused):
            print(f"voyage-tok: {printable(record.getMessage())}", file=sys.stderr)
        self._has_refused |= is_refusal
