"""voyage-tok serve"""

import time
from argparse import Namespace
from contextlib import suppress

from .. import Client
from . import DONE, traffic


def run(args: Namespace, client: Client) -> int:
    server = traffic.server_for(args)
    # SIGTERM arrives as SystemExit. Both it and Ctrl-C are the ordinary way to stop.
    with server.listen(args.port, args.host) as url, suppress(KeyboardInterrupt, SystemExit):
        print(url, flush=True)
        while True:
            time.sleep(1)
    traffic.finish(args, server.report())
    return DONE
