"""The command line's options. Nothing heavy loads before they are parsed."""

import argparse
import math
from collections.abc import Callable, Sequence

from ... import __version__
from ...error import InvalidRequestError
from .common import Add, add_encoding, add_model, at_least, default_model
from .corpus import add_batch, add_estimate
from .spending import (
    add_budget,
    add_prune,
    add_reconcile,
    add_run,
    add_serve,
    add_unsettled,
    add_usage,
)

_EXAMPLES = """\
examples:
  voyage-tok estimate ./docs                       what embedding a folder will cost
  voyage-tok estimate data.jsonl --field text -m voyage-4 -m voyage-4-lite
  voyage-tok run --mock -- python index.py         what your own pipeline will cost
  voyage-tok count README.md                       a bare number
  echo "Hello, world" | voyage-tok tokens          the pieces
  voyage-tok batch ./docs --out requests           files for the Batch API
  voyage-tok usage spend.db --by month             what a Meter has recorded

exit status: 0 done, 1 something could not be counted, 2 wrong usage, 3 over --budget
"""


class UsageError(InvalidRequestError):
    """Options that parse, but don't make sense."""


def parse(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="voyage-tok",
        description="How Voyage AI will tokenize, bill and accept your data, worked out locally.",
        epilog=_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"voyage-tok {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, (summary, add_options) in _COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary)
        add_options(command.add_argument)
        _add_sources(command.add_argument_group("tokenizers and catalogue").add_argument)
    args, extra = parser.parse_known_args(argv)
    if extra:
        _take_more_paths(args, extra, commands.choices[args.command])
    if args.command == "estimate":
        args.model = args.model or [default_model()]
    return args


def _take_more_paths(
    args: argparse.Namespace, extra: list[str], command: argparse.ArgumentParser
) -> None:
    """argparse stops taking paths, or a budget's amount, at the first option before them."""
    if getattr(args, "dollars", "") is None and len(extra) == 1 and not extra[0].startswith("--"):
        (args.dollars,) = extra
        return
    if not hasattr(args, "paths") or any(each.startswith("-") and each != "-" for each in extra):
        command.error(f"unrecognized arguments: {' '.join(map(ascii, extra))}")
    args.paths += extra


def _seconds(text: str) -> float:
    if not text.replace(".", "", 1).isdecimal() or not 0 < float(text) < math.inf:
        raise argparse.ArgumentTypeError("pass a number of seconds above 0")
    return float(text)


def _add_sources(add: Add) -> None:
    add("--tokenizers", metavar="FOLDER", help="a folder written by `download`; no network is used")
    add("--catalog", metavar="FILE", help="a TOML file that extends or overrides the catalogue")
    add("--timeout", type=_seconds, metavar="SECONDS", help="for downloads (default 10)")
    add("--max-retries", type=at_least(0), default=0, metavar="N", help="for downloads")


def _add_text(add: Add, many: bool = True) -> None:
    if many:
        add("paths", nargs="*", metavar="FILE", help="default: standard input")
    else:
        add("file", nargs="?", default="-", metavar="FILE", help="default: standard input")
    add_model(add)
    add_encoding(add)


def _add_tokens(add: Add) -> None:
    _add_text(add)
    add("--ids", action="store_true", help="print the ids only")
    add("--json", action="store_true", help="print ids, tokens and pieces as JSON, a line a file")


def _add_truncate(add: Add) -> None:
    _add_text(add, many=False)
    add("-n", "--max-tokens", type=at_least(0), metavar="N", help="default: the model's context")


def _add_chat(add: Add) -> None:
    add(
        "file", nargs="?", default="-", metavar="FILE", help="a JSON request, or JSON Lines of them"
    )
    add("-m", "--model", help="a Hub id or a folder (default: each request's own)")
    add_encoding(add)
    add("--json", action="store_true", help="print the figures as JSON")


def _add_models(add: Add) -> None:
    add("names", nargs="*", metavar="MODEL", help="show everything about these")
    add("--json", action="store_true", help="print every field as JSON")


def _add_download(add: Add) -> None:
    add("names", nargs="+", metavar="MODEL", help="Voyage names or Hub ids")
    add("--to", metavar="FOLDER", help="default: the tokenizers folder if set, else the cache")


_COMMANDS: dict[str, tuple[str, Callable[[Add], None]]] = {
    "estimate": ("Price files, folders and datasets, and list what would go wrong.", add_estimate),
    "run": ("Run a program, and meter or mock its requests to Voyage.", add_run),
    "serve": ("Meter or mock the requests of any program, as a server.", add_serve),
    "count": ("Print the number of tokens in text.", _add_text),
    "tokens": ("Show how text is tokenized.", _add_tokens),
    "truncate": ("Print as much of a text as fits.", _add_truncate),
    "batch": ("Write input files for the Batch API.", add_batch),
    "reconcile": ("Hold the Batch API's output against what `batch` wrote.", add_reconcile),
    "usage": ("Show what a ledger holds: spend by model, day, month or tag.", add_usage),
    "budget": ("Store, list or remove the budgets of a ledger.", add_budget),
    "unsettled": ("List, release or confirm requests of unknown fate.", add_unsettled),
    "prune": ("Delete a ledger's rows for old requests, and keep its totals.", add_prune),
    "chat": ("Show where the tokens of chat requests go.", _add_chat),
    "models": ("List the models, their limits and their prices.", _add_models),
    "download": ("Fetch tokenizers for use offline.", _add_download),
}
