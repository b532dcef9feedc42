"""Calls written as `[get_weather(city="Paris", days=3)]`.

Python's own parser won't do: names may hold hyphens or be keywords, and constants may be JSON's.
"""

import json
import math
import re
from collections.abc import Callable, Iterator
from typing import Any, NoReturn

from ...text.inputs import surrogate_in
from ..plain import MAX_DEPTH

_TOKEN = re.compile(
    r"""[ \t\n\r]*(?:
      (?P<string>'(?:[^'\\\n\r]|\\.)*'|"(?:[^"\\\n\r]|\\.)*")
    | (?P<number>-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:[eE][+-]?[0-9]+)?)
    | (?P<name>[A-Za-z_]\w*(?:[-.]\w+)*)
    | (?P<symbol>.|\Z))""",
    re.ASCII | re.DOTALL | re.VERBOSE,
)
_CONSTANTS = {
    "True": True,
    "False": False,
    "None": None,
    "true": True,
    "false": False,
    "null": None,
}
_JSON_SPELLING = {"\\'": "'", '"': '\\"'}
# Beyond this, JSON readers in other languages round.
_MAX_INTEGER = 2**53 - 1


def parse_calls(text: str) -> list[dict[str, Any]]:
    """Raises ValueError, as the rest of a sentence."""
    parser = _CallParser(text)
    parser.expect("[")
    calls = [parser.call() for _ in parser.items("]")]
    parser.expect("")
    return calls


class _CallParser:
    def __init__(self, text: str) -> None:
        self._tokens = _TOKEN.finditer(text)
        self._token = next(self._tokens)

    def expect(self, symbol: str) -> None:
        if not self._accept(symbol):
            self._fail(repr(symbol) if symbol else "nothing more")

    def items(self, closing: str) -> Iterator[None]:
        """Stops before each item, for the caller to read it."""
        if not self._accept(closing):
            yield
            while self._accept(","):
                yield
            self.expect(closing)

    def call(self) -> dict[str, Any]:
        name = self._name()
        self.expect("(")
        return {"name": name, "arguments": self._pairs(self._name, "=", ")", MAX_DEPTH)}

    def _pairs(
        self, read_key: Callable[[], str], between: str, closing: str, depth: int
    ) -> dict[str, Any]:
        pairs = {}
        for _ in self.items(closing):
            key = read_key()
            if key in pairs:
                raise ValueError(f"gives {key!r} twice")
            self.expect(between)
            pairs[key] = self._value(depth)
        return pairs

    def _value(self, depth: int) -> Any:
        if depth and self._accept("["):
            return [self._value(depth - 1) for _ in self.items("]")]
        if depth and self._accept("{"):
            return self._pairs(self._string, ":", "}", depth - 1)
        if self._token["string"]:
            return self._string()
        if self._token["name"] in _CONSTANTS:
            return _CONSTANTS[self._name()]
        digits = self._take("number", "a value")
        number = json.loads(digits)
        if abs(number) > _MAX_INTEGER if isinstance(number, int) else math.isinf(number):
            raise ValueError(f"has the number {digits:.40}, which is too large")
        return number

    def _name(self) -> str:
        return self._take("name", "a name")

    def _string(self) -> str:
        literal = self._take("string", "a string")
        body = re.sub(r'\\.|"', lambda m: _JSON_SPELLING.get(m[0], m[0]), literal[1:-1])
        try:
            text: str = json.loads(f'"{body}"', strict=False)
        except ValueError:
            raise ValueError(f"has an unknown escape in {literal:.40}") from None
        if surrogate_in(text):
            raise ValueError(f"has a lone surrogate in {literal!r:.40}")
        return text

    def _take(self, kind: str, expected: str) -> str:
        text: str | None = self._token[kind]
        if text is None:
            self._fail(expected)
        self._token = next(self._tokens, self._token)
        return text

    def _accept(self, symbol: str) -> bool:
        found = self._token["symbol"] == symbol
        if found:
            self._take("symbol", symbol)
        return bool(found)

    def _fail(self, expected: str) -> NoReturn:
        raise ValueError(f"needs {expected} at character {self._token.start()}")
