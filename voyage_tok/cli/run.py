"""voyage-tok run"""

import sys
from argparse import Namespace

from .. import Client
from ..display import plural
from . import DONE, NOT_COUNTED, OVER_BUDGET, traffic
from .arguments import UsageError
from .sources import usage_errors
from .terminal import complain

_COVERAGE = (
    "Python is covered unless it runs with -I, -E or -S, or a shell replaces its PYTHONPATH: write "
    "PYTHONPATH=$PYTHONPATH:src. Any other program must send to $VOYAGE_TOK_BASE_URL."
)
_QUESTION = (
    "Your program will really run. Only Voyage is mocked, so whatever it writes or deletes stays "
    "so,\nand any vectors that it stores are made up. Point it at a scratch store. Go on? [y/N] "
)


def run(args: Namespace, client: Client) -> int:
    command = args.words[1:] if args.words[:1] == ["--"] else args.words
    if not command:
        raise UsageError("Name the command to run, as in: voyage-tok run -- python index.py")
    server = traffic.server_for(args)
    if args.mock and not args.yes and not _may_go_on():
        complain("Nothing was run.")
        return NOT_COUNTED
    with usage_errors():
        status = server.run(command)
    report = server.report()
    traffic.finish(args, report)
    saw_requests = bool(report.groups or report.refused)
    if report.blocked:
        stopped = f"Stopped {plural(report.blocked, 'attempt')} to reach Voyage past the mock"
        complain(f"{stopped}, so the cost is unknown. {_COVERAGE}")
    elif status and not saw_requests:
        complain(f"The command ended with status {status} before any request to Voyage was seen.")
    elif not saw_requests:
        complain(f"No request to Voyage was seen, so the cost is unknown. {_COVERAGE}")
    if report.is_over_budget:
        return OVER_BUDGET
    return status or (DONE if saw_requests and not report.blocked else NOT_COUNTED)


def _may_go_on() -> bool:
    if not (sys.stdin and sys.stdin.isatty() and sys.stderr.isatty()):
        return True
    print(_QUESTION, end="", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")
