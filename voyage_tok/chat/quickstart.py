"""Ids for a process's first prompt, without the wait for a whole tokenizer to compile."""

from ..text import pruning
from ..text.definition import BPE_OPTIONS, Definition
from ..text.tokenizer import Tokenizer


def quick_ids(definition: Definition, texts: list[str]) -> list[list[int]] | None:
    """Tokenizes with only the merges that the texts can use. None where that isn't exact."""
    if not (definition.is_qwen or _is_plain_gpt2(definition)) or not pruning.can_prune(texts, ""):
        return None
    try:
        ids: dict[str, int] = definition.model_part("vocab")
        for token in definition.added_tokens:
            # Engines number added tokens by position, whatever the file says.
            if ids.setdefault(token["content"], len(ids)) != token["id"]:
                return None
        small = Tokenizer(Definition(pruning.pruned(definition, texts)))
        return [[ids[t] for t in small.tokens(each.ids)] for each in small.encode(texts, False)]
    except (AttributeError, KeyError, TypeError, ValueError):
        # The vocabulary lacks one of the text's bytes, or is damaged: the whole engine decides.
        return None


def has_gpt2_pattern(definition: Definition) -> bool:
    match definition.steps("normalizer"), definition.steps("pre_tokenizer"):
        case [], [*earlier, {"type": "ByteLevel", "add_prefix_space": False} as last]:
            return last.get("use_regex", True) and all(s["type"] == "Digits" for s in earlier)
    return False


def _is_plain_gpt2(definition: Definition) -> bool:
    return (
        has_gpt2_pattern(definition)
        and definition.model_part("type") == "BPE"
        and not any(map(definition.model_part, (*BPE_OPTIONS, "unk_token")))
        and all(step["type"] == "ByteLevel" for step in definition.steps("post_processor"))
    )
