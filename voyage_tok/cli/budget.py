"""voyage-tok budget"""

import json
from argparse import Namespace

from .. import Client, Meter, read_ledger
from . import DONE, usage_views
from .arguments import UsageError
from .sources import usage_errors
from .terminal import print_table


def run(args: Namespace, client: Client) -> int:
    tags = dict(args.tag or [])
    with usage_errors():
        if args.remove and args.dollars is not None:
            raise UsageError("Pass an amount or --remove, not both.")
        if args.remove:
            read_ledger(args.ledger)  # A mistyped name must not make a ledger.
        if args.remove or args.dollars is not None:
            Meter(ledger=args.ledger).set_budget(args.dollars, period=args.period, **tags)
            tags = {}
        budgets = read_ledger(args.ledger, tags=tags).budgets
    if args.json:
        print(json.dumps([budget.to_dict() for budget in budgets]))
    elif budgets:
        print_table(usage_views.budget_table(budgets), "<<>>>", header=True)
    else:
        print("The ledger has no stored budget.")
    return DONE
