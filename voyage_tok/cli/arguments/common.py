"""Options that several commands share."""

import argparse
import os
from collections.abc import Callable
from typing import Any

Add = Callable[..., Any]


def default_model() -> str:
    return os.environ.get("VOYAGE_TOK_MODEL") or "voyage-4"


def at_least(least: int) -> Callable[[str], int]:
    def whole_number(text: str) -> int:
        if not text.isdecimal() or int(text) < least:
            raise argparse.ArgumentTypeError(f"pass a whole number, {least} or more")
        return int(text)

    return whole_number


def add_model(add: Add) -> None:
    add("-m", "--model", default=default_model(), help="default: VOYAGE_TOK_MODEL or voyage-4")


def add_encoding(add: Add) -> None:
    add("--encoding", default="utf-8", help="of text that is not UTF-8, such as cp1252")
