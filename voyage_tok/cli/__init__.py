"""The voyage-tok command."""

import io
import os
import signal
import sys
from collections.abc import Sequence
from importlib import import_module

from ..error import UnknownModelError, VoyageError
from .arguments import UsageError, parse

DONE, NOT_COUNTED, WRONG_USAGE, OVER_BUDGET = 0, 1, 2, 3
_INTERRUPTED, _CLOSED_PIPE = 130, 141


def main(argv: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    if argv is None:
        # Unwinding, unlike dying, stops the worker processes and removes partial files.
        signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        try:
            return _run(argv)
        finally:
            sys.stdout.flush()
    except KeyboardInterrupt:
        return _INTERRUPTED
    except BrokenPipeError:
        # Python flushes again at exit, and would complain.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _CLOSED_PIPE
    except (VoyageError, OSError) as error:
        from ..display import printable

        print(f"voyage-tok: {printable(str(error))}", file=sys.stderr)
        return WRONG_USAGE if isinstance(error, UsageError | UnknownModelError) else NOT_COUNTED


def _run(argv: Sequence[str] | None) -> int:
    args = parse(argv)
    from ..client import Client

    client = Client(
        timeout=args.timeout,
        max_retries=args.max_retries,
        tokenizers=args.tokenizers,
        catalog=args.catalog,
        allow_approximate=getattr(args, "allow_approximate", False),
    )
    status: int = import_module(f".{args.command}", __name__).run(args, client)
    return status
