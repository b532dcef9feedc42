"""voyage-tok prune"""

from argparse import Namespace

from .. import Client, Meter, read_ledger
from ..display import plural
from . import DONE
from .sources import usage_errors


def run(args: Namespace, client: Client) -> int:
    with usage_errors():
        read_ledger(args.ledger)  # A mistyped name must not make a ledger.
    pruned = Meter(ledger=args.ledger).prune(args.before)
    print(f"Deleted the rows of {plural(pruned, 'request')}. The totals are as they were.")
    return DONE
