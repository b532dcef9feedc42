"""voyage-tok count: print the number of tokens in some files, as they are stored."""

import math
from argparse import Namespace
from collections.abc import Iterator
from functools import partial
from itertools import chain

from ..client import Client
from . import DONE
from .sizes import size_of
from .sources import files_named, read_blocks

# Most pipes end within this many characters, and are spared the wait for the bulk engine.
_LOOKAHEAD = 16_000_000


def run(args: Namespace, client: Client) -> int:
    # A tokenizer that can't be had is no fault of the first file.
    client.count_tokens([], args.model)
    paths = files_named(args.paths)
    recut = partial(client.recut, model=args.model)
    blocks: Iterator[str] = (
        block for path in paths for block in read_blocks(path, args.encoding, recut)
    )
    size = size_of(paths)
    if size == math.inf:
        size, blocks = _peek(blocks)
    print(client.expecting(size).count_tokens(blocks, args.model))
    return DONE


def _peek(blocks: Iterator[str]) -> tuple[float, Iterator[str]]:
    """Read ahead to learn the text's size, which is math.inf if it goes on. No block is lost."""
    held: list[str] = []
    size = 0
    for block in blocks:
        held.append(block)
        size += len(block)
        if size > _LOOKAHEAD:
            return math.inf, chain(held, blocks)
    return size, iter(held)
