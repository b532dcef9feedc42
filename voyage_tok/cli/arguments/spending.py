"""The options of the commands that read or write a ledger."""

import argparse
import datetime

from .common import Add, Command, Heading, add_sources, at_least


def _day(text: str) -> datetime.date:
    try:
        return datetime.date.fromisoformat(text)
    except ValueError:
        raise argparse.ArgumentTypeError("pass a day, such as 2027-01-31") from None


def _tag(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals or name == "budget":
        raise argparse.ArgumentTypeError("pass a tag's name and value, such as tenant=acme")
    return name, value


def _add_ledger(add: Add) -> Add:
    add("ledger", metavar="LEDGER", help="a SQLite file or a postgresql:// URL")
    return add


def _add_tags(add: Add, meaning: str) -> None:
    add("--tag", action="append", type=_tag, metavar="NAME=VALUE", help=f"{meaning}; repeats")


def _add_period(add: Add) -> None:
    add("--period", choices=["day", "month"], help="after which the budget starts again (UTC)")


def _add_recording(add: Add) -> None:
    add("--ledger", help="record it in a SQLite file or postgresql:// URL")
    _add_tags(add, "tag the spend")


def _add_traffic(heading: Heading) -> None:
    add = heading("where requests go")
    add("--mock", action="store_true", help="a mock answers in Voyage's place, at no cost")
    add("--upstream", metavar="URL", help="the base URL to send to, in place of Voyage's")

    add = heading("limits")
    add("--budget", metavar="DOLLARS", help="refuse any request that would pass this")
    _add_period(add)
    add("--tier", type=int, choices=range(4), help="pace to this tier's rate limits; 0 is unpaid")
    add(
        "--max-wait",
        type=float,
        metavar="SECONDS",
        help="the most to wait for a turn or the ledger",
    )
    add("--no-split", action="store_true", help="pass on a request that is over a cap as it is")

    add = heading("the spend")
    _add_recording(add)
    add("--report", metavar="FILE", help="at the end, write it and the refusals as JSON")
    add_sources(heading)


def _add_run(heading: Heading) -> None:
    add = heading("the program")
    add("words", nargs=argparse.REMAINDER, metavar="-- COMMAND", help="with its own arguments")
    add("-y", "--yes", action="store_true", help="with --mock, don't ask before running it")
    _add_traffic(heading)


def _add_serve(heading: Heading) -> None:
    add = heading("where it listens")
    add("--port", type=at_least(0), default=8484, metavar="N", help="default 8484; 0: a free one")
    add("--host", default="127.0.0.1", help="default 127.0.0.1, for this machine only")
    _add_traffic(heading)


def _add_budget(heading: Heading) -> None:
    add = _add_ledger(heading("the budget"))
    add("dollars", nargs="?", metavar="DOLLARS", help="store this budget; without it, list them")
    _add_period(add)
    _add_tags(add, "whose spend, with * for each value")
    add("--remove", action="store_true", help="remove the one with this period and these tags")
    heading("output")("--json", action="store_true", help="print the budgets as JSON")


def _add_unsettled(heading: Heading) -> None:
    add = _add_ledger(heading("the requests"))
    add("--release", nargs="+", metavar="ID", help="free these, which Voyage did not bill")
    add("--confirm", nargs="+", metavar="ID", help="settle these at their predictions")
    heading("output")("--json", action="store_true", help="print the list as JSON")


def _add_prune(heading: Heading) -> None:
    add = _add_ledger(heading("which rows"))
    add("--before", type=_day, required=True, metavar="DATE", help="the first day to keep, in UTC")


def _add_usage(heading: Heading) -> None:
    add = _add_ledger(heading("which spend"))
    add("--from", dest="start", type=_day, metavar="DATE", help="the first day, in UTC")
    add("--to", dest="end", type=_day, metavar="DATE", help="the last day")
    _add_tags(add, "only the spend with this tag")

    add = heading("output")
    add(
        "--by", action="append", metavar="KEY", help="model (default), day, month or a tag; repeats"
    )
    add("--json", action="store_true", help="print the total and the groups as JSON")
    add("--csv", action="store_true", help="print one row for each group")
    add("--html", metavar="FILE", help="also write a self-contained page, with a plot")
    add("--force", action="store_true", help="let --html replace a file that is not our page")


def _add_reconcile(heading: Heading) -> None:
    add = heading("input")
    add("folder", metavar="BATCH_DIR", help="the folder that `batch` wrote")
    add("paths", nargs="+", metavar="OUTPUT", help="the jobs' output and error files")
    _add_recording(heading("the spend"))

    add = heading("output")
    add("--no-retry", action="store_true", help="write no files of requests to retry")
    add("--json", action="store_true", help="print the result as JSON")
    add_sources(heading)


COMMANDS = {
    "reconcile": Command(
        "BATCH_DIR OUTPUT...",
        "Hold the Batch API's output against what `batch` wrote.",
        _add_reconcile,
        {
            "What was billed, and what must be retried": "requests output.jsonl errors.jsonl",
            "Record the spend too": "requests output.jsonl --ledger spend.db --tag job=nightly",
        },
    ),
    "run": Command(
        "-- COMMAND...",
        "Run a program, and meter or mock its requests to Voyage.\n"
        "The bill goes to standard error.",
        _add_run,
        {
            "Price a pipeline, with no key": "--mock -- python index.py",
            "Run it, within $5 and the rate limits": "--budget 5 --tier 1 -- python index.py",
        },
    ),
    "serve": Command(
        "",
        "Meter or mock the requests of any program, as a server.\n"
        "It prints the base URL that programs should send to.",
        _add_serve,
        {
            "Hold all its callers to $50 a month": "--budget 50 --period month --ledger spend.db",
            "A mock for tests, on a free port": "--mock --port 0",
        },
    ),
    "usage": Command(
        "LEDGER",
        "Show what a ledger holds: spend by model, day, month or tag.",
        _add_usage,
        {
            "Each tenant's spend, by month": "spend.db --by month --by tenant",
            "One tenant's statement, as a page": "spend.db --tag tenant=acme --html acme.html",
        },
    ),
    "budget": Command(
        "LEDGER [DOLLARS]",
        "Store, list or remove the budgets of a ledger.",
        _add_budget,
        {
            "$200 a month for everything": "spend.db 200 --period month",
            "$5 a day for each tenant": "spend.db 5 --period day --tag 'tenant=*'",
        },
    ),
    "unsettled": Command(
        "LEDGER",
        "List, release or confirm requests of unknown fate.",
        _add_unsettled,
        {"List them, with their ids": "spend.db", "Free one": "spend.db --release ID"},
    ),
    "prune": Command(
        "--before DATE LEDGER",
        "Delete a ledger's rows for old requests, and keep its totals.",
        _add_prune,
        {
            "Keep only the rows from 2027 on": "spend.db --before 2027-01-01",
            "The same on PostgreSQL": "postgresql://app@db/spend --before 2027-01-01",
        },
    ),
}
