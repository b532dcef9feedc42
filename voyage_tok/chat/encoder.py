"""Tokenize prompts, without tokenizing again the stretches that they repeat."""

import functools
import re
from collections.abc import Callable, Sequence
from itertools import chain
from operator import add, iadd

from ..text import engines
from ..text.definition import Definition
from ..text.inputs import text_slices
from ..text.tokenizer import Tokenizer
from .added_tokens import EDGE_FLAGS
from .memo import Memo

# Cuts a text into stretches whose ids, put together, are the ids of the text.
Cutter = Callable[[str], list[str]]

_REMEMBERED_CHARS = 1_000_000
# GPT-2's pattern always breaks between a visible character and the white space after it.
_cut_lines: Cutter = re.compile(r"\n*[^\n]*(?:(?<![!-~])\n+[^\n]*)*").findall
_cut_words: Cutter = re.compile(r"[ \n]*[^ \n]*(?:(?<![!-~])[ \n]+[^ \n]*)*").findall


class Encoder:
    def __init__(self, tokenizer: Tokenizer) -> None:
        self.has_counted = False
        self._tokenizer = tokenizer
        self._known: Memo[str, list[int]] = Memo(_REMEMBERED_CHARS)
        # The other engines tokenize a stretch about as fast as it can be looked up.
        is_slow = not tokenizer.definition.is_qwen and not engines.is_tokenizers_1()
        self._cutters = exact_cutters(tokenizer.definition) if is_slow else []

    def encode(self, texts: list[str]) -> list[list[int]]:
        if not self._cutters:
            return self._encode_afresh(texts)
        if len(texts) == 1:
            return self._encode_in_stretches(texts, self._cutters)
        runs = (self._encode_in_stretches(run, self._cutters) for _, run in text_slices(texts))
        return list(chain.from_iterable(runs))

    def count(self, texts: list[str]) -> list[int]:
        self.has_counted = True
        return list(map(len, self.encode(texts))) if self._cutters else self._tokenizer.count(texts)

    def _encode_afresh(self, texts: list[str]) -> list[list[int]]:
        return [encoding.ids for encoding in self._tokenizer.encode(texts, False)]

    def _encode_in_stretches(self, texts: list[str], cutters: Sequence[Cutter]) -> list[list[int]]:
        """Stretches that are new go on to the next, finer cutter, and at last to the engine."""
        cut = list(map(cutters[0], texts))
        stretches = list(chain.from_iterable(cut))
        ids = dict(zip(stretches, map(self._known.get, stretches), strict=True))
        if new := [stretch for stretch, known in ids.items() if known is None]:
            finer = cutters[1:]
            encoded = self._encode_in_stretches(new, finer) if finer else self._encode_afresh(new)
            fresh = dict(zip(new, encoded, strict=True))
            self._known.keep_all(fresh, sum(map(len, new)))
            ids.update(fresh)
        return [functools.reduce(iadd, map(ids.__getitem__, parts), []) for parts in cut]


shared_encoder = functools.cache(Encoder)


def exact_cutters(definition: Definition) -> list[Cutter]:
    """The ways to cut text, coarsest first, that can't change this tokenizer's ids."""
    tokens = definition.added_tokens
    if any(token.get(flag) for token in tokens for flag in EDGE_FLAGS):
        return []
    # A tokenizer first splits at these, and then treats each stretch on its own.
    literal = [token["content"] for token in tokens if not token.get("normalized")]
    cutters = [_token_cutter(literal)] if literal else []
    if _is_gpt2(definition) and not any(re.search(r"\s", token["content"]) for token in tokens):
        cutters += [_cut_lines, _cut_words]
    return cutters


def _token_cutter(tokens: list[str]) -> Cutter:
    longest_first = sorted(tokens, key=len, reverse=True)
    split = re.compile(f"({'|'.join(map(re.escape, longest_first))})").split

    def cut(text: str) -> list[str]:
        # A token stays with the text after it, as some pipelines treat a text's start specially.
        parts = split(text)
        return [parts[0], *map(add, parts[1::2], parts[2::2])]

    return cut


def _is_gpt2(definition: Definition) -> bool:
    match definition.steps("normalizer"), definition.steps("pre_tokenizer"):
        case [], [*earlier, {"type": "ByteLevel", "add_prefix_space": False} as last]:
            return last.get("use_regex", True) and all(s["type"] == "Digits" for s in earlier)
    return False
