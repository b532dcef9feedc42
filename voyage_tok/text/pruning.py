"""Shrink a Qwen-pipeline tokenizer to what a little text can use, so that it compiles at once.

A merge can fire only if its result occurs in the text, so dropping the others changes no count.
"""

import unicodedata
from itertools import chain, compress
from operator import itemgetter

from .bytelevel import ALPHABET, spell
from .definition import Definition

# Above this, pruning saves too little to be worth trying.
MAX_CHARS = 100_000
# A result is kept if its first and last few bytes occur in the text: cheap, and a superset.
_GRAM = 5


def can_prune(texts: list[str], prefix: str) -> bool:
    return sum(map(len, texts)) + len(prefix) * len(texts) <= MAX_CHARS and all(
        unicodedata.is_normalized("NFC", prefix + text) for text in texts
    )


def pruned(definition: Definition, texts: list[str]) -> bytes:
    """A tokenizer.json that counts `texts` as the whole one does. Its ids differ."""
    spelled = spell("".join(texts).encode())
    longest = grams = {spelled[at : at + _GRAM] for at in range(len(spelled))}
    for size in range(_GRAM - 1, 1, -1):
        longest = set(map(itemgetter(slice(size)), longest))
        grams = grams | longest

    merges = definition.model_part("merges")
    if merges and isinstance(merges[0], list):
        merges = list(map(" ".join, merges))
    results = "\n".join(merges).replace(" ", "").split("\n")
    starts = map(grams.__contains__, map(itemgetter(slice(_GRAM)), results))
    kept = {
        merge: result
        for merge, result in compress(zip(merges, results, strict=False), starts)
        if result[-_GRAM:] in grams
    }

    tokens = dict.fromkeys(chain(ALPHABET, kept.values(), " ".join(kept).split()))
    vocab = {token: number for number, token in enumerate(tokens)}
    added = [token | {"id": n} for n, token in enumerate(definition.added_tokens, len(vocab))]
    return definition.to_json({"vocab": vocab, "merges": list(kept)}, added_tokens=added)
