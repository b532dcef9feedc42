"""The voyage-tok command."""

import io
import os
import signal
import sys
from collections.abc import Sequence
from importlib import import_module

from ..error import BudgetExceededError, UnknownModelError, VoyageError
from .arguments import UsageError, parse

DONE, NOT_COUNTED, WRONG_USAGE, OVER_BUDGET = 0, 1, 2, 3
_INTERRUPTED, _CLOSED_PIPE = 130, 141


def main(argv: Sequence[str] | None = None) -> int:
    if sys.stderr is None:
        sys.stderr = open(os.devnull, "w")  # noqa: SIM115
    if sys.stdout is None:
        print("voyage-tok: Standard output is closed. Redirect it instead.", file=sys.stderr)
        return NOT_COUNTED
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    if argv is None:
        _unwind_on_signals()
    try:
        try:
            return _run(argv)
        finally:
            sys.stdout.flush()
    except KeyboardInterrupt:
        return _INTERRUPTED
    except BrokenPipeError:
        _drop_output()
        return _CLOSED_PIPE
    except (VoyageError, OSError) as error:
        from .terminal import complain

        complain(str(error))
        try:
            sys.stdout.flush()
        except OSError:
            _drop_output()
        if isinstance(error, BudgetExceededError):
            return OVER_BUDGET
        return WRONG_USAGE if isinstance(error, UsageError | UnknownModelError) else NOT_COUNTED


def _unwind_on_signals() -> None:
    """Unwinding, unlike dying, stops the worker processes and removes partial files."""
    for name in ("SIGTERM", "SIGHUP"):
        # Under nohup, a hangup stays ignored.
        if hasattr(signal, name) and signal.getsignal(getattr(signal, name)) == signal.SIG_DFL:
            signal.signal(getattr(signal, name), lambda number, _: sys.exit(128 + number))


def _drop_output() -> None:
    """Python flushes again at exit, and would complain."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _run(argv: Sequence[str] | None) -> int:
    args = parse(argv)
    from ..client import Client

    client = Client(
        timeout=args.timeout,
        max_retries=args.max_retries,
        tokenizers=args.tokenizers,
        catalog=args.catalog,
        allow_approximate=args.allow_approximate,
    )
    status: int = import_module(f".{args.command}", __name__).run(args, client)
    return status
