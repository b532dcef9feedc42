"""Patterns as git reads them, matched a level at a time so that a folder's depth costs nothing."""

import re
from collections.abc import Iterable, Iterator
from functools import cached_property, lru_cache
from typing import NamedTuple

_TOKEN = r"\*+|\\.|\[[!^]?+\]?+(?:\[:[^\]]*?:\]|\\.|[^\]\\])*+\]|."
_CLASS_ITEM = r"\[:([^\]]*?):\]|(\\.|.)(?:-(\\.|.))?"
_NAMED_CLASSES = {
    "alnum": "a-zA-Z0-9",
    "alpha": "a-zA-Z",
    "blank": r" \t",
    "cntrl": r"\x00-\x1f\x7f",
    "digit": "0-9",
    "graph": "!-~",
    "lower": "a-z",
    "print": " -~",
    "punct": r"!-/:-@\[-`{-~",
    "space": r" \t\n\r",
    "upper": "A-Z",
    "xdigit": "0-9a-fA-F",
}


class Level(NamedTuple):
    """What lies between two slashes. `text` has its escapes undone."""

    text: str
    regex: str
    is_literal: bool


ANY_DEPTH = Level("**", "", False)
ANY_NAME = Level("*", ".*", False)


class Rule(NamedTuple):
    """What is left of a pattern in some folder. Of two that match, the higher `order` wins."""

    levels: tuple[Level, ...]
    only_folders: bool = False
    negated: bool = False
    order: int = 0

    @property
    def next(self) -> tuple[Level, ...]:
        """The levels from the one that a name in this folder may match."""
        return self.levels[1:] if self.levels[0] == ANY_DEPTH else self.levels

    @property
    def takes_all(self) -> bool:
        return self.next == (ANY_NAME,) and not self.negated


def literal(name: str) -> Level:
    return Level(name, re.escape(name), True)


def parse(pattern: str, negated: bool = False, order: int = 0) -> Rule | None:
    """None for what git lets match nothing, such as an unclosed bracket."""
    only_folders = pattern.endswith("/")
    pattern = pattern.removesuffix("/")
    floats = "/" not in pattern
    groups: list[list[str]] = [[]]
    for token in re.findall(_TOKEN, pattern.removeprefix("/"), re.S):
        if token in ("/", "\\/"):
            groups.append([])
        else:
            groups[-1].append(token)
    levels = [ANY_DEPTH] if floats else []
    for tokens in groups:
        if (level := _level(tokens)) is None:
            return None
        if level != ANY_DEPTH or levels[-1:] != [ANY_DEPTH]:
            levels.append(level)
    if levels[-1] == ANY_DEPTH:
        levels.append(ANY_NAME)
    return Rule(tuple(levels), only_folders, negated, order)


def _level(tokens: list[str]) -> Level | None:
    if len(tokens) == 1 and tokens[0].startswith("**"):
        return ANY_DEPTH
    text, runs, is_literal = "", [""], True
    for token in tokens:
        is_wild = token[0] in "*?["
        is_literal &= not is_wild
        text += token if is_wild else token[-1]
        if token[0] == "*":
            runs.append("")
        elif token[0] != "[" and token != "\\":
            runs[-1] += "." if token == "?" else re.escape(token[-1])
        elif len(token) > 1 and (members := _class(token[1:-1])):
            runs[-1] += members
        else:
            return None
    # Each run is taken where it first fits and never given back, so many stars stay cheap.
    middle = "".join(f"(?>.*?{run})" for run in runs[1:-1])
    regex = runs[0] + middle + (f".*{runs[-1]}" if runs[1:] else "")
    return Level(text, regex, is_literal) if tokens else None


def _class(inside: str) -> str | None:
    negated = inside.startswith(("!", "^"))
    members = ""
    for item in re.finditer(_CLASS_ITEM, inside[negated:], re.S):
        name, first, last = item.groups()
        if name is None:
            members += re.escape(first[-1])
            members += f"-{re.escape(last[-1])}" if last and last[-1] > first[-1] else ""
        elif name in _NAMED_CLASSES:
            members += _NAMED_CLASSES[name]
        else:
            return None
    return f"[{'^' * negated}{members}]"


class Patterns:
    """Rules as they stand in one folder. `patterns` makes them, so that folders share the work."""

    def __init__(self, rules: tuple[Rule, ...], any_case: bool) -> None:
        self.rules, self._any_case = rules, any_case
        self._flags = re.S | (re.I | re.A if any_case else 0)
        self._is_settled = all(len(rule.next) == 1 < len(rule.levels) for rule in rules)

    def match(self, name: str, is_folder: bool) -> Rule | None:
        """The last rule that matches."""
        regex, rules = self._for_folders if is_folder else self._for_files
        found = regex.fullmatch(name)
        return rules[found.lastindex or 0] if found else None

    def matches(self, name: str, is_folder: bool) -> Iterator[Rule]:
        return (rule for rule in self._ending(is_folder) if self._fits(rule, name))

    def inside(self, folder: str) -> "Patterns":
        if self._is_settled:
            return self
        rules = []
        for rule in self.rules:
            if rule.levels[0] == ANY_DEPTH:
                rules.append(rule)
            if rule.next[1:] and self._fits(rule, folder):
                rules.append(rule._replace(levels=rule.next[1:]))
        return patterns(rules, self._any_case)

    def spells(self, folder: str) -> bool:
        """Whether a rule has this folder's very name here."""
        return any(
            rule.next[0].is_literal and not rule.negated and self._fits(rule, folder)
            for rule in self.rules
        )

    def without_catch_alls(self) -> "Patterns":
        return patterns((rule for rule in self.rules if not rule.takes_all), self._any_case)

    def _fits(self, rule: Rule, name: str) -> bool:
        return _compiled(rule.next[0].regex, self._flags).fullmatch(name) is not None

    def _ending(self, is_folder: bool) -> list[Rule]:
        return [rule for rule in self.rules if not rule.next[1:] and is_folder >= rule.only_folders]

    @cached_property
    def _for_files(self) -> tuple[re.Pattern[str], dict[int, Rule]]:
        return self._joined(False)

    @cached_property
    def _for_folders(self) -> tuple[re.Pattern[str], dict[int, Rule]]:
        return self._joined(True)

    def _joined(self, is_folder: bool) -> tuple[re.Pattern[str], dict[int, Rule]]:
        rules = self._ending(is_folder)[::-1]
        regex = "|".join(rf"{rule.next[0].regex}\Z()" for rule in rules) or "(?!)"
        return _compiled(regex, self._flags), dict(enumerate(rules, 1))


def patterns(rules: Iterable[Rule], any_case: bool = False) -> Patterns:
    """`rules` come in rising order."""
    return _shared(tuple(dict.fromkeys(rules)), any_case)


_shared = lru_cache(1024)(Patterns)
# re's own cache is too small for a repository's patterns.
_compiled = lru_cache(8192)(re.compile)
