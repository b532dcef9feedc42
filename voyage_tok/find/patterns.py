"""Patterns as git reads them, matched a level at a time so that a folder's depth costs nothing."""

import re
import sys
from collections.abc import Iterable, Iterator
from functools import cached_property, lru_cache
from typing import NamedTuple
from unicodedata import normalize

# Whether the patterns that a user types match in any letter case, as names do on that system.
ANY_CASE = sys.platform in ("win32", "darwin")

# A run of stars, an escaped character, a whole class in brackets, or any other character.
_TOKEN = r"\*+|\\.|\[[!^]?+\]?+(?:\[:[^\]]*?:\]|\\.|[^\]\\])*+\]|."
# A named class, or a character with the end of its range.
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
        return self.levels[1:] if self.floats else self.levels

    @property
    def floats(self) -> bool:
        """Whether it holds at any depth below this folder too."""
        return self.levels[0] == ANY_DEPTH

    @property
    def ends_here(self) -> bool:
        """Whether a name in this folder can be its last level."""
        return len(self.next) == 1

    @property
    def takes_all(self) -> bool:
        """Whether it matches every name in this folder."""
        return self.next == (ANY_NAME,) and not self.negated


def composed(name: str) -> str:
    """Spell a name as people type it. macOS stores é as two characters."""
    return name if name.isascii() else normalize("NFC", name)


def literal(name: str) -> Level:
    """The level that matches this very name."""
    return Level(name, re.escape(name), True)


def parse(pattern: str, negated: bool = False, order: int = 0) -> Rule | None:
    """Read a pattern. None for one that git lets match nothing, as with an unclosed bracket."""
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
    """Make a level of the tokens between two slashes. None if they can match nothing."""
    if len(tokens) == 1 and tokens[0].startswith("**"):
        return ANY_DEPTH
    # `runs` are the regular expressions for what lies between the stars.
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
    """The regular expression for what stands in brackets. None if it names an unknown class."""
    members = ""
    if inside.startswith(("!", "^")):
        members, inside = "^", inside[1:]
    for item in re.finditer(_CLASS_ITEM, inside, re.S):
        name, first, last = item.groups()
        if name is None:
            members += re.escape(first[-1])
            if last and last[-1] > first[-1]:
                members += f"-{re.escape(last[-1])}"
        elif name in _NAMED_CLASSES:
            members += _NAMED_CLASSES[name]
        else:
            return None
    return f"[{members}]"


class Patterns:
    """Rules as they stand in one folder. `patterns` makes them, so that folders share the work."""

    def __init__(self, rules: tuple[Rule, ...], any_case: bool) -> None:
        self.rules, self._any_case = rules, any_case
        self._flags = re.S | (re.I | re.A if any_case else 0)
        # Rules such as *.log are the same in every folder below.
        self._is_settled = all(rule.floats and rule.ends_here for rule in rules)

    def match(self, name: str, is_folder: bool) -> Rule | None:
        """The last rule that matches."""
        regex, rules = self._for_folders if is_folder else self._for_files
        found = regex.fullmatch(name)
        return rules[found.lastindex or 0] if found else None

    def matches(self, name: str, is_folder: bool) -> Iterator[Rule]:
        """Every rule that matches."""
        return (rule for rule in self._ending(is_folder) if self._fits(rule, name))

    def inside(self, folder: str) -> "Patterns":
        """What is left of the rules in a subfolder."""
        if self._is_settled:
            return self
        rules = []
        for rule in self.rules:
            if rule.floats:
                rules.append(rule)
            if not rule.ends_here and self._fits(rule, folder):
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
        """The rules that a file, or a folder, in this folder can match whole."""
        return [
            rule for rule in self.rules if rule.ends_here and (is_folder or not rule.only_folders)
        ]

    @cached_property
    def _for_files(self) -> tuple[re.Pattern[str], dict[int, Rule]]:
        return self._joined(False)

    @cached_property
    def _for_folders(self) -> tuple[re.Pattern[str], dict[int, Rule]]:
        return self._joined(True)

    def _joined(self, is_folder: bool) -> tuple[re.Pattern[str], dict[int, Rule]]:
        """One expression for all the rules, last first, and the rule of each of its groups."""
        rules = self._ending(is_folder)[::-1]
        regex = "|".join(rf"{rule.next[0].regex}\Z()" for rule in rules) or "(?!)"
        return _compiled(regex, self._flags), dict(enumerate(rules, 1))


def patterns(rules: Iterable[Rule], any_case: bool = False) -> Patterns:
    """The shared `Patterns` of these rules, which come in rising order."""
    return _shared(tuple(dict.fromkeys(rules)), any_case)


_shared = lru_cache(1024)(Patterns)
# re's own cache is too small for a repository's patterns.
_compiled = lru_cache(8192)(re.compile)
