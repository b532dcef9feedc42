"""From token ids back to text."""

import re
from collections.abc import Mapping
from typing import Any

from ..error import InvalidRequestError
from ..text.inputs import iterate, whole_number
from ..text.tokenizer import Tokenizer

_MAX_ID = 2**32 - 1
_FORCE_CLEAN_UP = "clean_up_tokenization_spaces_for_bpe_even_though_it_will_corrupt_output"
_CLITICS = re.compile(r" (?=n't|'m|'s|'ve|'re)")


def decode(
    tokenizer: Tokenizer, settings: dict[str, Any], ids: Any, skip_special: bool
) -> str | list[str]:
    if isinstance(ids, Mapping) and "input_ids" in ids:
        ids = ids["input_ids"]
    if hasattr(ids, "tolist"):
        ids = ids.tolist()
    ids = [ids] if isinstance(ids, int) else list(iterate(ids, "ids", "a list of token ids"))
    if ids and (isinstance(ids[0], list | tuple) or getattr(ids[0], "ndim", 0)):
        return [_decode_one(tokenizer, settings, row, skip_special) for row in ids]
    return _decode_one(tokenizer, settings, ids, skip_special)


def _decode_one(
    tokenizer: Tokenizer, settings: dict[str, Any], ids: object, skip_special: bool
) -> str:
    numbers = [
        number if type(number) is int and number >= 0 else whole_number(number, f"ids[{place}]", 0)
        for place, number in enumerate(iterate(ids, "ids", "a list of token ids"))
    ]
    if (largest := max(numbers, default=0)) > _MAX_ID:
        raise InvalidRequestError(
            f"ids[{numbers.index(largest)}] is {largest}, which no tokenizer has. Pass token ids."
        )
    text = tokenizer.decode(numbers, skip_special)
    cleans_up = settings.get("clean_up_tokenization_spaces") and (
        settings.get(_FORCE_CLEAN_UP) or tokenizer.definition.model_part("type") != "BPE"
    )
    return _close_up(text) if cleans_up else text


def _close_up(text: str) -> str:
    """Take out the spaces that word-level tokenizers leave before punctuation and clitics."""
    return _CLITICS.sub("", re.sub(r" (?=[.?!,])", "", text).replace(" ' ", "'"))
