"""voyage-tok unsettled"""

import json
from argparse import Namespace

from .. import Client, Meter, read_ledger
from ..display import plural
from . import DONE, usage_views
from .arguments import UsageError
from .sources import usage_errors
from .terminal import print_table


def run(args: Namespace, client: Client) -> int:
    with usage_errors():
        if args.release and args.confirm:
            raise UsageError("Pass --release or --confirm, not both.")
        read_ledger(args.ledger)  # A mistyped name must not make a ledger.
        meter = Meter(ledger=args.ledger)
    if ids := args.release or args.confirm:
        (meter.release if args.release else meter.confirm)(ids)
        print(f"{'Released' if args.release else 'Confirmed'} {plural(len(set(ids)), 'request')}.")
        return DONE
    requests = meter.unsettled()
    if args.json:
        print(json.dumps([request.to_dict() for request in requests]))
    elif requests:
        rows = [
            (
                each.id,
                f"{each.sent:%Y-%m-%d %H:%M:%S}",
                each.model,
                usage_views.tags(each.tags),
                f"{each.spend.total_tokens:,}",
                usage_views.cost(each.spend),
            )
            for each in requests
        ]
        header = "Id", "Sent (UTC)", "Model", "Tags", "Tokens", "Cost"
        print_table([header, *rows], "<<<<>>", header=True)
    else:
        print("Every request is settled.")
    return DONE
