"""The command `voyage-tok reconcile`."""

import json
from argparse import Namespace
from collections.abc import Sequence
from contextlib import ExitStack

from .. import Client, Meter, Reconciliation
from ..display import dollars, plural, printable
from . import DONE, NOT_COUNTED, usage_views
from .sources import usage_errors
from .terminal import BOLD, DIM, paint, print_table

_MOST_LINES = 20


def run(args: Namespace, client: Client) -> int:
    with ExitStack() as stack:
        with usage_errors():
            meter = Meter(ledger=args.ledger, tokenizers=args.tokenizers, catalog=args.catalog)
            stack.enter_context(meter.scope(**dict(args.tag or [])))
        result = meter.reconcile(args.folder, args.paths, retry=not args.no_retry)
    if args.json:
        recorded = {} if args.ledger else {"recorded": 0}
        print(json.dumps(result.to_dict() | recorded))
    else:
        _print(result, has_ledger=bool(args.ledger))
    return DONE if result.complete else NOT_COUNTED


def _print(result: Reconciliation, has_ledger: bool) -> None:
    billed = result.billed
    known = billed.requests - result.recorded
    recorded = f"{result.recorded:,} new" + (f", {known:,} there already" if known else "")
    rows = [
        ("Model", result.model),
        ("Completed", f"{result.completed:,} of {plural(result.requests, 'request')}"),
        ("Billed", f"{usage_views.cost(billed)} for {plural(billed.total_tokens, 'token')}"),
        ("Predicted", _predicted(result)),
        ("Ledger", recorded if has_ledger else "none: pass --ledger to record this"),
    ]
    print_table(rows, "<<", styles=[DIM])
    _list("Failed", [f"{custom_id}: {why}" for custom_id, why in result.failed.items()])
    _list("Missing", result.missing)
    _list("Paid for more than once", result.repeated)
    _list(
        "Not in this folder's map", [id for id in result.unexpected if id not in result.mismatched]
    )
    _list(
        "Not replies to this folder's requests. Check that these are the right jobs' files",
        [f"{custom_id}: {why}" for custom_id, why in result.mismatched.items()],
    )
    _list("Unreadable, so no retry file is written", result.unreadable)
    _list(
        "No line answers these files. If their jobs are still running, don't retry them",
        list(map(str, result.unanswered_files)),
    )
    if result.retry_files:
        input_type = f" and input_type {result.input_type}" if result.input_type else ""
        title = f"To retry, create a job with model {result.model}{input_type} for each of"
        _list(title, list(map(str, result.retry_files)))


def _predicted(result: Reconciliation) -> str:
    """Say what was predicted for the paid replies, and for how many of them."""
    billed = result.billed
    if billed.requests and not billed.predicted_requests:
        return "unknown"
    predicted = f"{dollars(result.predicted_cost)} for {plural(billed.predicted_tokens, 'token')}"
    if billed.predicted_requests < billed.requests:
        predicted += f", in {billed.predicted_requests:,} of the {billed.requests:,} replies"
    if billed.mispredicted_requests:
        predicted += f" ({plural(billed.mispredicted_requests, 'request')} billed otherwise)"
    return predicted


def _list(title: str, lines: Sequence[str]) -> None:
    if lines:
        print("\n" + paint(title, BOLD))
        for line in lines[:_MOST_LINES]:
            print(f"  {printable(line)}")
        if len(lines) > _MOST_LINES:
            print(f"  and {len(lines) - _MOST_LINES:,} more; --json lists all")
