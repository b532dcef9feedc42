"""The command line's options. Nothing heavy loads before they are parsed."""

import argparse
import math
import os
from collections.abc import Callable, Sequence
from typing import Any

from .. import __version__
from ..error import InvalidRequestError

_EXAMPLES = """\
examples:
  voyage-tok estimate ./docs                       what embedding a folder will cost
  voyage-tok estimate data.jsonl --field text -m voyage-4 -m voyage-4-lite
  voyage-tok count README.md                       a bare number
  echo "Hello, world" | voyage-tok tokens          the pieces
  voyage-tok batch ./docs --out requests           files for the Batch API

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
        args.model = args.model or [_default_model()]
    return args


def _take_more_paths(
    args: argparse.Namespace, extra: list[str], command: argparse.ArgumentParser
) -> None:
    """argparse stops taking paths at the first option after them."""
    if not hasattr(args, "paths") or any(each.startswith("-") and each != "-" for each in extra):
        command.error(f"unrecognized arguments: {' '.join(map(ascii, extra))}")
    args.paths += extra


_Add = Callable[..., Any]


def _default_model() -> str:
    return os.environ.get("VOYAGE_TOK_MODEL") or "voyage-4"


def _at_least(least: int) -> Callable[[str], int]:
    def whole_number(text: str) -> int:
        if not text.isdecimal() or int(text) < least:
            raise argparse.ArgumentTypeError(f"pass a whole number, {least} or more")
        return int(text)

    return whole_number


def _seconds(text: str) -> float:
    if not text.replace(".", "", 1).isdecimal() or not 0 < float(text) < math.inf:
        raise argparse.ArgumentTypeError("pass a number of seconds above 0")
    return float(text)


def _add_sources(add: _Add) -> None:
    add("--tokenizers", metavar="FOLDER", help="a folder written by `download`; no network is used")
    add("--catalog", metavar="FILE", help="a TOML file that extends or overrides the catalogue")
    add("--timeout", type=_seconds, metavar="SECONDS", help="for downloads (default 10)")
    add("--max-retries", type=_at_least(0), default=0, metavar="N", help="for downloads")


def _add_model(add: _Add) -> None:
    add("-m", "--model", default=_default_model(), help="default: VOYAGE_TOK_MODEL or voyage-4")


def _add_encoding(add: _Add) -> None:
    add("--encoding", default="utf-8", help="of text with no byte-order mark (default utf-8)")


def _add_text(add: _Add, many: bool = True) -> None:
    if many:
        add("paths", nargs="*", metavar="FILE", help="default: standard input")
    else:
        add("file", nargs="?", default="-", metavar="FILE", help="default: standard input")
    _add_model(add)
    _add_encoding(add)


def _add_tokens(add: _Add) -> None:
    _add_text(add)
    add("--ids", action="store_true", help="print the ids only")
    add("--json", action="store_true", help="print ids, tokens and pieces as JSON, a line a file")


def _add_truncate(add: _Add) -> None:
    _add_text(add, many=False)
    add("-n", "--max-tokens", type=_at_least(0), metavar="N", help="default: the model's context")


def _add_corpus(add: _Add) -> None:
    add("paths", nargs="*", metavar="PATH", help="files, folders, fsspec URLs or - (the default)")
    add("--field", action="append", metavar="NAME", help="a column or key to count; may repeat")
    add("--chunk-tokens", type=_at_least(1), metavar="N", help="price chunks of this size")
    add("--overlap", type=_at_least(0), default=0, metavar="N", help="tokens that chunks repeat")
    add("--truncate", action="store_true", help="price each document whole, cut by the server")
    add("--input-type", choices=["query", "document"], help="as in the API")
    add("--query", help="the query, for a reranker")
    add("--include", action="append", metavar="PATTERN", help="read only these; .gitignore syntax")
    add("--exclude", action="append", metavar="PATTERN", help="pass over these")
    add("--hidden", action="store_true", help="read names that start with a dot too")
    add("--format", help="text, csv, tsv, json, jsonl, parquet, pdf, image or video (for stdin)")
    _add_encoding(add)


def _add_estimate(add: _Add) -> None:
    add("-m", "--model", action="append", help="repeat to compare (default: voyage-4)")
    _add_corpus(add)
    add("--pdf-dpi", type=_at_least(1), default=150, metavar="N", help="of pages as images (150)")
    add("--batch-api", action="store_true", help="apply the Batch API's discount")
    add("--allow-approximate", action="store_true", help="bytes / 4 if there is no tokenizer")
    add("--tier", type=int, choices=range(4), default=1, help="rate limits; 0: no payment method")
    add("--budget", metavar="DOLLARS", help="exit with status 3 if any model costs more")
    add("--json", action="store_true", help="print one JSON object for each model")
    add("--csv", action="store_true", help="print one row for each model and file")
    add("--html", metavar="FILE", help="also write a self-contained page")
    add("--scheduler", metavar="ADDRESS", help="run on this Dask cluster")


def _add_batch(add: _Add) -> None:
    _add_model(add)
    _add_corpus(add)
    add("--out", required=True, metavar="DIR", help="where the files go")
    add("--force", action="store_true", help="replace the files of an earlier run")


def _add_chat(add: _Add) -> None:
    add(
        "file", nargs="?", default="-", metavar="FILE", help="a JSON request, or JSON Lines of them"
    )
    add("-m", "--model", help="a Hub id or a folder (default: each request's own)")
    _add_encoding(add)
    add("--json", action="store_true", help="print the figures as JSON")


def _add_models(add: _Add) -> None:
    add("names", nargs="*", metavar="MODEL", help="show everything about these")
    add("--json", action="store_true", help="print every field as JSON")


def _add_download(add: _Add) -> None:
    add("names", nargs="+", metavar="MODEL", help="Voyage names or Hub ids")
    add("--to", metavar="FOLDER", help="default: the tokenizers folder if set, else the cache")


_COMMANDS: dict[str, tuple[str, Callable[[_Add], None]]] = {
    "estimate": ("Price files, folders and datasets, and list what would go wrong.", _add_estimate),
    "count": ("Print the number of tokens in text.", _add_text),
    "tokens": ("Show how text is tokenized.", _add_tokens),
    "truncate": ("Print as much of a text as fits.", _add_truncate),
    "batch": ("Write input files for the Batch API.", _add_batch),
    "chat": ("Show where the tokens of chat requests go.", _add_chat),
    "models": ("List the models, their limits and their prices.", _add_models),
    "download": ("Fetch tokenizers for use offline.", _add_download),
}
