"""What a command's help is made of, and the options that several commands share."""

import argparse
import math
import os
from collections.abc import Callable
from typing import Any, NamedTuple

# Adds an option, as `add_argument` does.
Add = Callable[..., Any]
# Starts a heading in the help, and gives what adds options under it.
Heading = Callable[[str], Add]


class Command(NamedTuple):
    """A command's options and its help.

    Attributes:
        usage: What follows its name and options on the command line.
        examples: The arguments of each example, by what it does.
    """

    usage: str
    summary: str
    add_options: Callable[[Heading], object]
    examples: dict[str, str]


def default_model() -> str:
    return os.environ.get("VOYAGE_TOK_MODEL") or "voyage-4"


def at_least(least: int) -> Callable[[str], int]:
    def whole_number(text: str) -> int:
        if not text.isdecimal() or int(text) < least:
            raise argparse.ArgumentTypeError(f"pass a whole number, {least} or more")
        return int(text)

    return whole_number


def _seconds(text: str) -> float:
    if not text.replace(".", "", 1).isdecimal() or not 0 < float(text) < math.inf:
        raise argparse.ArgumentTypeError("pass a number of seconds above 0")
    return float(text)


def add_model(add: Add) -> None:
    add("-m", "--model", default=default_model(), help="default: VOYAGE_TOK_MODEL or voyage-4")


def add_encoding(add: Add) -> None:
    add("--encoding", default="utf-8", metavar="NAME", help="if not UTF-8, such as cp1252")


def add_catalog(add: Add) -> None:
    add("--catalog", metavar="FILE", help="a TOML file of your own models, prices or limits")


def add_sources(heading: Heading) -> Add:
    add = heading("tokenizers and catalogue")
    add("--tokenizers", metavar="FOLDER", help="a folder written by `download`, for use offline")
    add_catalog(add)
    return add


def add_sources_and_downloads(heading: Heading) -> Add:
    add = add_sources(heading)
    add("--timeout", type=_seconds, metavar="SECONDS", help="for a silent download (default 10)")
    add("--max-retries", type=at_least(0), default=0, metavar="N", help="of a download (default 0)")
    return add
