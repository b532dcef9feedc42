"""Tools, conversations and small models for the chat tests."""

import json
from typing import Literal

from ..support.vocabulary import qwen_tokenizer

SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"

PLAIN = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)
WITH_TOOLS = (
    "{% if tools %}<|im_start|>system\nTools:\n"
    "{% for tool in tools %}{{ tool | tojson }}\n{% endfor %}<|im_end|>\n{% endif %}"
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}"
    "{% for call in m.tool_calls %}<tool_call>"
    '{"name": "{{ call.function.name }}", "arguments": {{ call.function.arguments | tojson }}}'
    "</tool_call>{% endfor %}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)


def get_temperature(location: str, unit: str) -> float:
    """Look up the temperature, in °C or °F.

    Args:
        location: A city, as in "Zürich, Switzerland"
        unit: The scale (choices: ["celsius", "fahrenheit"])

    Returns:
        The reading.
    """


def forecast(location: str, days: int = 1, detail: Literal["low", "high"] | None = None):
    """Forecast the weather.

    Args:
        location: A city
        days: How far <ahead>
        detail: How much to say
    """


TOOLS = [get_temperature, forecast]
RAW_TOOL = {
    "type": "function",
    "function": {
        "name": "book",
        "description": "Book a table & confirm it",
        "parameters": {
            "type": "object",
            "properties": {
                "guests": {"type": "integer", "description": "Seats", "default": 2},
                "names": {"type": "array", "items": {"type": "string"}, "description": "Who"},
                "where": {
                    "type": "object",
                    "description": "Place",
                    "properties": {"city": {"type": "string", "description": "Town"}},
                },
            },
            "required": ["guests"],
        },
    },
}
ARGUMENTS = {"location": "Zürich, Switzerland", "unit": "celsius"}
HELLO = [{"role": "user", "content": "Hello"}]
QUESTION = [
    {"role": "system", "content": "You answer questions about the weather."},
    {"role": "user", "content": "How warm is it in Zürich at 14:30?"},
]


def with_call(arguments=ARGUMENTS, **fields):
    function = {"name": "get_temperature", "arguments": arguments}
    call = {"id": "call00001", "type": "function", "function": function}
    return [
        *QUESTION,
        {"role": "assistant", "content": "", "tool_calls": [call], **fields},
        {"role": "tool", "tool_call_id": "call00001", "name": "get_temperature", "content": "22.0"},
    ]


def write_model(folder, files=None, tokenizer=None, **config):
    """A model folder, by default on Qwen's vocabulary. `files` maps names to text or JSON."""
    files = {"tokenizer_config.json": config, **(files or {})}
    folder.mkdir(parents=True, exist_ok=True)
    if tokenizer is None:
        (folder / "tokenizer.json").symlink_to(qwen_tokenizer())
    else:
        files["tokenizer.json"] = tokenizer
    for name, content in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        text = content if isinstance(content, str) else json.dumps(content)
        (folder / name).write_text(text, encoding="utf-8")
    return folder


def added(content, **flags):
    unset = dict.fromkeys(("single_word", "lstrip", "rstrip", "normalized"), False)
    return {"content": content, **unset, "special": True, **flags}


def small_tokenizer(pipeline="gpt2", tokens=None):
    """A tokenizer.json that loads at once. Its merges span white space wherever they may."""
    space, newline = ("▁", "\n") if pipeline == "metaspace" else ("Ġ", "Ċ")
    alphabet = [chr(code) for code in (*range(33, 127), *range(161, 173), *range(174, 324))]
    common = [space, newline, *"abeht1.<'s"]
    merges = [[first, second] for first in common for second in common]
    merges += [[space * 2, space], [newline * 2, newline], [f"{space}t", "he"]]
    texts = dict.fromkeys([*alphabet, space, newline, "<unk>", *map("".join, merges)])
    byte_level = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True}
    metaspace = {"type": "Metaspace", "replacement": "▁", "prepend_scheme": "first", "split": False}
    digits = {"type": "Digits", "individual_digits": True}
    pre_tokenizers = {
        "gpt2": byte_level | {"use_regex": True},
        "digits": {"type": "Sequence", "pretokenizers": [digits, byte_level | {"use_regex": True}]},
        "unsplit": byte_level | {"use_regex": False},
        "prefixed": byte_level | {"use_regex": True, "add_prefix_space": True},
        "metaspace": metaspace,
    }
    tokens = [added("<|im_start|>"), added("<|im_end|>")] if tokens is None else tokens
    return {
        "version": "1.0",
        "added_tokens": [{"id": len(texts) + n, **token} for n, token in enumerate(tokens)],
        "normalizer": None,
        "pre_tokenizer": pre_tokenizers[pipeline],
        "post_processor": None,
        "decoder": metaspace if pipeline == "metaspace" else pre_tokenizers["gpt2"],
        "model": {
            "type": "BPE",
            "unk_token": "<unk>",
            "vocab": {text: number for number, text in enumerate(texts)},
            "merges": merges,
        },
    }
