"""Read a command's text, and tell bad options from bad input."""

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

from .. import expand_wildcards, read_text
from ..error import InvalidRequestError
from .arguments import UsageError
from .terminal import notice


def read_blocks(
    path: str, encoding: str, recut: Callable[[Iterator[str]], Iterable[str]] = iter
) -> Iterator[str]:
    """The text of a file, or of standard input for "-", through `recut`. Errors name the file."""
    with usage_errors():
        blocks = read_text(path, encoding, recut)
    if path == "-" and sys.stdin and sys.stdin.isatty():
        notice("Reading from the keyboard; end with Ctrl-D.")
    return blocks


@contextmanager
def usage_errors() -> Iterator[None]:
    """Report bad input as a bad option, where it can be nothing else."""
    try:
        yield
    except InvalidRequestError as error:
        raise UsageError(str(error)) from error


def files_named(paths: list[str]) -> list[str]:
    """The files that a command was given, or "-" for none. Windows leaves wildcards to us."""
    return [match for path in paths or ["-"] for match in expand_wildcards(path)]
