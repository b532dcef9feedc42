"""voyage-tok tokens"""

import json
from argparse import Namespace
from functools import partial
from itertools import cycle

from ..client import Client
from ..display import plural, printable
from ..text.encoding import readable_pieces
from ..text.engines import prefer_quick_start
from ..text.seams import rejoined
from . import DONE
from .sources import read_blocks
from .terminal import has_colour, notice, paint

_COLOURS = [f"30;48;5;{background}" for background in (153, 194, 223, 218, 183)]


def run(args: Namespace, client: Client) -> int:
    prefer_quick_start()
    recut = partial(rejoined, has_seams=client._loader.tokenizer(args.model).has_seams)
    for path in args.paths or ["-"]:
        ids: list[int] = []
        tokens: list[str] = []
        pieces: list[str] = []
        count = 0
        for block in read_blocks(path, args.encoding, recut):
            (encoding,) = client.tokenize(block, args.model)
            if args.json:
                ids += encoding.ids
                tokens += encoding.tokens
                pieces += [piece for piece, _ in readable_pieces(encoding)]
            elif args.ids:
                print(" " * bool(count) + " ".join(map(str, encoding.ids)), end="")
            else:
                print(_shown(readable_pieces(encoding)), end="")
            count += len(encoding)
        if args.json:
            print(json.dumps({"count": count, "ids": ids, "tokens": tokens, "pieces": pieces}))
        elif args.ids or has_colour():
            print(flush=True)
        notice(plural(count, "token"))
    return DONE


def _shown(pieces: list[tuple[str, list[int]]]) -> str:
    """Running text in colours or, without them, a piece and its ids on each line."""
    if not has_colour():
        return "".join(
            f"{printable(json.dumps(piece, ensure_ascii=False))}\t{' '.join(map(str, ids))}\n"
            for piece, ids in pieces
        )
    return "".join(
        paint(line.replace("\n", "↵"), colour) + "\n" * line.endswith("\n")
        for (piece, _), colour in zip(pieces, cycle(_COLOURS))
        for line in piece.splitlines(keepends=True)
    )
