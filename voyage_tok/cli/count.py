"""voyage-tok count"""

from argparse import Namespace
from functools import partial

from ..client import Client
from ..text.seams import rejoined
from . import DONE
from .sources import read_blocks


def run(args: Namespace, client: Client) -> int:
    recut = partial(rejoined, has_seams=client._loader.tokenizer(args.model).has_seams)
    paths = args.paths or ["-"]
    blocks = (block for path in paths for block in read_blocks(path, args.encoding, recut))
    print(client.count_tokens(blocks, args.model))
    return DONE
