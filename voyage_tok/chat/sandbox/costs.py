"""What a filter, a method or an operator can cost, worked out before it runs.

Only those are here whose result or running time can be far larger than their inputs. Each figure
is a rough upper bound.
"""

import re
from collections.abc import Callable, Mapping
from string import Formatter
from typing import Any

from ..budget import RenderBudget

# A list's pointer, and the smallest string.
_ITEM_BYTES = 64
# A step in Python, against one in a string method.
_SLOW = 100
_NUMBER = re.compile(r"\d+")
_PERCENT_SPEC = re.compile(r"[%)][-+ #.*\d]+")


class Operands:
    """What an operation is applied to, and its other arguments."""

    def __init__(self, budget: RenderBudget, subject: Any, /, *args: Any, **named: Any) -> None:
        # The compiler adds these, for functions that take the context.
        named.pop("_loop_vars", None)
        named.pop("_block_vars", None)
        self.budget, self.subject, self.positional, self.named = budget, subject, args, named
        self.arguments = [*args, *named.values()]
        # A number may be a width, and anything else may be copied into the result.
        self.size = sum(abs(a) if isinstance(a, int) else budget.size(a) for a in self.arguments)

    @property
    def text(self) -> str:
        return _text(self.subject)

    def need_at(self, places: int) -> None:
        self.budget.need(places * self.size)


def _text(value: object) -> str:
    return value.decode("latin-1") if isinstance(value, bytes) else str(value)


def _padding(call: Operands) -> None:
    call.need_at(1)


def _items(call: Operands) -> None:
    call.need_at(_ITEM_BYTES)


def _replacing(call: Operands) -> None:
    given = dict(zip(("old", "new"), call.positional, strict=False)) | call.named
    old, new = (_text(given.get(name, "")) for name in ("old", "new"))
    call.budget.need(call.text.count(old) * len(new))


def _splitting(call: Operands) -> None:
    text = call.text
    separator = next((each for each in call.arguments if isinstance(each, str)), None)
    call.budget.need(_ITEM_BYTES * (text.count(separator) if separator else len(text) // 8))


def _searching(call: Operands) -> None:
    """These compare an argument with the text at each of its characters."""
    texts = (each for each in call.arguments if isinstance(each, str | bytes))
    length = max(map(len, texts), default=0)
    if length > _SLOW:
        call.budget.need_steps(len(call.text) * length / 10)


def _splitting_backwards(call: Operands) -> None:
    _searching(call)
    _splitting(call)


def _percent_formatting(call: Operands) -> None:
    specs = " ".join(_PERCENT_SPEC.findall(call.text))
    _need_fields(call, call.text.count("%"), specs + (repr(call.arguments) if "*" in specs else ""))


def _brace_formatting(call: Operands) -> None:
    specs = [spec for _, _, spec, _ in Formatter().parse(call.text) if spec is not None]
    if any("{" in spec for spec in specs):
        # A field inside a spec takes its digits from the arguments, and may join them to others.
        widest = max(_NUMBER.findall(repr(call.arguments)), key=len, default="")
        specs = [re.sub(r"\{[^{}]*\}", "9" * min(len(widest), 20), spec) for spec in specs]
    _need_fields(call, len(specs), " ".join(specs))


def _need_fields(call: Operands, fields: int, specs: str) -> None:
    width = max(map(float, _NUMBER.findall(specs)), default=0)
    call.budget.need(fields * (width + sum(map(call.budget.size, call.arguments))))


def _encoding(call: Operands) -> None:
    if re.search("idna|puny", repr(call.arguments), re.IGNORECASE):
        call.budget.need_steps(len(call.text) ** 2 * _SLOW)


def _dumping(call: Operands) -> None:
    """An indent is written at each value, once for each level above it."""
    level, depth, places = [call.subject], 0, 0
    while level and call.size:
        depth += 1
        places += 2 * len(level) * depth
        level = [
            part
            for value in level
            if isinstance(value, dict | list | tuple)
            for part in (value.values() if isinstance(value, Mapping) else value)
        ]
    call.need_at(places)


def _rewriting(call: Operands) -> None:
    """These go word by word in Python, and may copy the rest of the text at each."""
    length = len(call.text)
    call.budget.need_steps(length * (length / 10 + 10 * _SLOW))
    call.budget.need(length * sum(map(call.budget.size, call.arguments)))


def _linking(call: Operands) -> None:
    _rewriting(call)
    call.budget.need_steps(sum(len(word) ** 2 for word in call.text.split()) * _SLOW)


COSTS: dict[str, Callable[[Operands], None]] = {
    **dict.fromkeys(("center", "ljust", "rjust", "zfill", "to_bytes"), _padding),
    **dict.fromkeys(("batch", "slice"), _items),
    **dict.fromkeys(("split", "splitlines", "title", "wordcount"), _splitting),
    **dict.fromkeys(("strip", "lstrip", "rstrip", "trim"), _searching),
    **dict.fromkeys(("rfind", "rindex", "rpartition"), _searching),
    **dict.fromkeys(("%", "odd", "even", "divisibleby"), _percent_formatting),
    **dict.fromkeys(("format", "format_map"), _brace_formatting),
    **dict.fromkeys(("encode", "decode"), _encoding),
    **dict.fromkeys(("pprint", "striptags", "wordwrap"), _rewriting),
    "urlize": _linking,
    "rsplit": _splitting_backwards,
    "replace": _replacing,
    "tojson": _dumping,
    "indent": lambda call: call.need_at(len(call.text.splitlines()) + 1),
    "expandtabs": lambda call: call.need_at(call.text.count("\t")),
    "translate": lambda call: call.need_at(len(call.text)),
    "round": lambda call: call.budget.need_bits(call.size * 10 / 3),
    "generate_lorem_ipsum": lambda call: call.budget.need_steps(call.size**2 * _SLOW**2),
    "_strftime_now": lambda call: call.need_at(256),
}
