"""The options of the commands that read or write a ledger."""

import argparse
import datetime

from .common import Add, at_least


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


def _add_ledger(add: Add) -> None:
    add("ledger", metavar="LEDGER", help="a SQLite file or a postgresql:// URL")


def _add_tags(add: Add, meaning: str) -> None:
    add("--tag", action="append", type=_tag, metavar="NAME=VALUE", help=f"{meaning}; repeats")


def _add_period(add: Add) -> None:
    add("--period", choices=["day", "month"], help="after which the budget starts again (UTC)")


def _add_traffic(add: Add) -> None:
    add("--mock", action="store_true", help="a mock answers, and nothing reaches Voyage")
    add("--upstream", metavar="URL", help="the base URL to send to, in place of Voyage's")
    add("--budget", metavar="DOLLARS", help="refuse any request that would pass this")
    _add_period(add)
    add("--ledger", help="record the spend here: a SQLite file or a postgresql:// URL")
    _add_tags(add, "of the spend")
    add("--tier", type=int, choices=range(4), help="pace to its rate limits; 0: no payment method")
    add("--max-wait", type=float, metavar="SECONDS", help="for a turn or for the ledger")
    add("--no-split", action="store_true", help="pass on a request that is over a cap as it is")
    add("--report", metavar="FILE", help="at the end, write the spend and the refusals as JSON")


def add_run(add: Add) -> None:
    _add_traffic(add)
    add("-y", "--yes", action="store_true", help="with --mock, don't ask before running")
    add("words", nargs=argparse.REMAINDER, metavar="-- COMMAND", help="with its own arguments")


def add_serve(add: Add) -> None:
    add("--port", type=at_least(0), default=8484, metavar="N", help="default 8484; 0: a free one")
    add("--host", default="127.0.0.1", help="the address to listen on (default 127.0.0.1)")
    _add_traffic(add)


def add_budget(add: Add) -> None:
    _add_ledger(add)
    add("dollars", nargs="?", metavar="DOLLARS", help="store this budget; without it, list them")
    _add_period(add)
    _add_tags(add, "whose spend it limits, with * for each value")
    add("--remove", action="store_true", help="remove the budget with this period and these tags")
    add("--json", action="store_true", help="print the budgets as JSON")


def add_unsettled(add: Add) -> None:
    _add_ledger(add)
    add("--release", nargs="+", metavar="ID", help="free these, which Voyage did not bill")
    add("--confirm", nargs="+", metavar="ID", help="settle these at their predictions")
    add("--json", action="store_true", help="print the requests as JSON")


def add_prune(add: Add) -> None:
    _add_ledger(add)
    add("--before", type=_day, required=True, metavar="DATE", help="the first day to keep, in UTC")


def add_usage(add: Add) -> None:
    _add_ledger(add)
    _add_tags(add, "only the spend with this tag")
    add(
        "--by", action="append", metavar="KEY", help="model (default), day, month or a tag; repeats"
    )
    add("--from", dest="start", type=_day, metavar="DATE", help="the first day, in UTC")
    add("--to", dest="end", type=_day, metavar="DATE", help="the last day")
    add("--json", action="store_true", help="print the total and the groups as JSON")
    add("--csv", action="store_true", help="print one row for each group")
    add("--html", metavar="FILE", help="also write a self-contained page, with a plot")
    add("--force", action="store_true", help="let --html replace any file")


def add_reconcile(add: Add) -> None:
    add("folder", metavar="BATCH_DIR", help="the folder that `batch` wrote")
    add("paths", nargs="+", metavar="OUTPUT", help="the jobs' output and error files")
    add("--ledger", help="record the spend here: a SQLite file or a postgresql:// URL")
    _add_tags(add, "of the spend")
    add("--no-retry", action="store_true", help="write no files of requests to retry")
    add("--json", action="store_true", help="print the result as JSON")
