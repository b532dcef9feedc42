"""Apply a model's configuration to the added tokens of its tokenizer.json."""

import functools
from collections.abc import Callable

from ..text.definition import Definition
from ..text.tokenizer import Tokenizer, shared_tokenizer
from .config import Config, Token

EDGE_FLAGS = ("single_word", "lstrip", "rstrip")


def with_configured_tokens(tokenizer: Tokenizer, config: Config) -> Tokenizer:
    """The configuration's flags win, and a token that only it knows takes the next free id."""
    definition = tokenizer.definition
    tokens = {token["content"]: token for token in definition.added_tokens}
    wanted = {token["content"]: token for token in config.declared}
    for token in (*config.named.values(), *config.extra):
        if token["content"] not in tokens:
            wanted.setdefault(token["content"], token)
    wanted.pop("", None)

    named = {token["content"] for token in config.named.values()}
    vocabulary = _lazy_vocabulary(definition)
    for text, token in wanted.items():
        if text in tokens:
            number = tokens[text]["id"]
        elif (number := vocabulary().get(text)) is None:
            number = max([len(vocabulary()), *(known["id"] + 1 for known in tokens.values())])
        special = text in named or bool(token.get("special"))
        tokens[text] = {
            "id": number,
            "content": text,
            **{flag: bool(token.get(flag)) for flag in EDGE_FLAGS},
            "normalized": bool(token.get("normalized", not special)),
            "special": special,
        }
    return _with_tokens(tokenizer, list(tokens.values()))


def splitting_special_tokens(tokenizer: Tokenizer) -> Tokenizer:
    """For split_special_tokens: a tokenizer that reads special tokens as ordinary text."""
    vocabulary = _lazy_vocabulary(tokenizer.definition)
    # Engines number added tokens by position, so one that no text holds keeps each place.
    tokens = [
        token | {"content": f"\ufdd0{token['id']}\ufdd1"} if token["special"] else token
        for token in tokenizer.definition.added_tokens
        if not (token["special"] and token["content"] in vocabulary())
    ]
    return _with_tokens(tokenizer, tokens)


def _with_tokens(tokenizer: Tokenizer, tokens: list[Token]) -> Tokenizer:
    if tokens == tokenizer.definition.added_tokens:
        return tokenizer
    return shared_tokenizer(tokenizer.definition.to_json(added_tokens=tokens))


def _lazy_vocabulary(definition: Definition) -> Callable[[], dict[str, int]]:
    @functools.cache
    def vocabulary() -> dict[str, int]:
        entries = definition.model_part("vocab") or {}
        if isinstance(entries, dict):
            return entries
        return {text: number for number, (text, _score) in enumerate(entries)}

    return vocabulary
