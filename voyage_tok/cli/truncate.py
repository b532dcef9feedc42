"""voyage-tok truncate"""

import re
import sys
from argparse import Namespace

from ..client import Client
from ..display import printable
from ..text.engines import prefer_quick_start
from . import DONE
from .sources import read_blocks

# Text this far past the cut can't move it.
_MARGIN = 1_000


def run(args: Namespace, client: Client) -> int:
    prefer_quick_start()
    text = kept = ""
    tried = 0
    for block in read_blocks(args.file, args.encoding):
        text += block
        if len(text) > 2 * tried:
            kept, tried = client.truncate(text, args.model, args.max_tokens), len(text)
            if len(kept) + _MARGIN < len(text):
                break
    if not tried or tried < len(text):
        kept = client.truncate(text, args.model, args.max_tokens)
    if sys.stdout.isatty():
        print(re.sub(r"[^\t\n]+", lambda run: printable(run[0]), kept.replace("\r\n", "\n")))
    else:
        sys.stdout.buffer.write(kept.encode())
    return DONE
