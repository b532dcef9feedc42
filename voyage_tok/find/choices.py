"""--include and --exclude, in every way that people write a path."""

import os
import re
import sys
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import takewhile
from typing import NamedTuple
from unicodedata import normalize

from ..error import InvalidRequestError
from . import storage
from .patterns import ANY_DEPTH, Level, Patterns, Rule, literal, parse, patterns

ANY_CASE = sys.platform in ("win32", "darwin")
Names = tuple[str, ...]


class Choice(NamedTuple):
    """One option's patterns in some folder, and the last to match that folder or one above it."""

    patterns: Patterns
    rule: Rule | None = None

    @property
    def holds(self) -> bool:
        return self.rule is not None and not self.rule.negated

    def inside(self, folder: str, rule: Rule | None) -> "Choice":
        return Choice(self.patterns.inside(composed(folder)), rule)

    def joined(self, other: "Choice") -> "Choice":
        rules = sorted([*self.patterns.rules, *other.patterns.rules], key=lambda rule: rule.order)
        return Choice(patterns(rules, ANY_CASE), _last(self.rule, other.rule))

    def spells(self, folder: str) -> bool:
        return self.patterns.spells(composed(folder))

    def last_levels(self, file: str) -> list[Level]:
        """Of the patterns that ask for this file itself."""
        rules = self.patterns.matches(composed(file), False)
        return [rule.levels[-1] for rule in rules if not rule.negated]


class Choices:
    """The patterns of one option. Each holds from the scanned folder and from the working one."""

    def __init__(self, option: str, given: Sequence[str]) -> None:
        self._option, self.given = option, given
        self._unmatched = {order for order, text in enumerate(given) if not text.startswith("!")}
        self._readings = [
            (text, rule)
            for order, each in enumerate(given)
            for text, rule in _readings(each, order)
        ]
        for order in set(range(len(given))) - {rule.order for _, rule in self._readings}:
            raise InvalidRequestError(
                f"The {option} pattern {given[order]!r} can match nothing. "
                "Write patterns as in a .gitignore."
            )

    def match(self, choice: Choice, name: str, is_folder: bool) -> Rule | None:
        name = composed(name)
        rule = choice.patterns.match(name, is_folder)
        if rule and self._unmatched:
            self._unmatched -= {each.order for each in choice.patterns.matches(name, is_folder)}
        return _last(choice.rule, rule)

    def start(self, routes: Sequence[str], is_folder: bool, around: Names, alone: bool) -> Choice:
        """At a named path, which each of `routes` leads to. All such paths lie under `around`."""
        rules: list[Rule] = []
        last = None
        for text, rule in self._readings:
            rules.append(rule)
            if is_folder and self._is_for_inside(rule, routes[0], alone):
                continue
            for whole in _from_the_top(text, rule, around, _working_folder()):
                for *folders, name in filter(None, map(names_of, routes)):
                    above, matched = _followed(whole, tuple(folders))
                    rules += above.inside(name).rules
                    if matched or above.match(name, is_folder):
                        last = rule
                        self._unmatched.discard(rule.order)
        return Choice(patterns(rules, ANY_CASE), last)

    def spells(self, name: str) -> bool:
        """Whether a pattern ends in this very name."""
        level = literal(composed(name))
        orders = {r.order for _, r in self._readings if r.levels[-1] == level and not r.negated}
        self._unmatched -= orders
        return bool(orders)

    def notices(self) -> list[str]:
        return [
            f"--{self._option} {storage.shown(self.given[order])} matched nothing."
            for order in sorted(self._unmatched)
        ]

    def _is_for_inside(self, rule: Rule, folder: str, alone: bool) -> bool:
        """Whether it is meant only for what a named folder holds, as in `app --include app/`."""
        floats, excludes = rule.levels[0] == ANY_DEPTH, self._option == "exclude"
        if excludes and not (floats and alone):
            return False
        if floats and not rule.next[0].is_literal:
            return True
        start = _literal_start(rule.next)
        return bool(start) and os.path.lexists(os.path.join(folder, *start))


def names_of(path: str) -> Names:
    """The levels of an absolute path or a URL."""
    return tuple(filter(None, composed(path).replace(os.sep, "/").split("/")))


def shared(paths: list[Names]) -> Names:
    """The levels that all start with."""
    levels = takewhile(lambda level: len(set(level)) == 1, zip(*paths, strict=False))
    return tuple(level[0] for level in levels)


def _readings(given: str, order: int) -> Iterator[tuple[str, Rule]]:
    """As a pattern, as a Windows path, and as a name that really has brackets."""
    text = composed(given.removeprefix("!"))
    text = storage.plain(text if text.endswith("\\ ") else text.rstrip(" "))
    texts = [storage.innermost(text) if storage.is_url(text) else text]
    if os.name == "nt" or not re.match(r"\\[*?]", text):
        texts.append(text.replace("\\", "/"))
    for each in dict.fromkeys([*texts, *(each.replace("[", "\\[") for each in texts)]):
        tidy = re.sub(r"/(\.?/)+", "/", re.sub(r"(^|/)\.$", r"\1./**", each))
        # As a leading slash does, ./ ties a pattern to one folder.
        tidy = tidy[1:] if tidy.startswith("./") else tidy
        if rule := parse("/**" if tidy == "/" else tidy, given.startswith("!"), order):
            yield each, rule


@lru_cache(256)
def _from_the_top(text: str, rule: Rule, around: Names, working: str) -> list[Rule]:
    """The rule as it reads from the top of the file system, for each folder it may start in."""
    start = _literal_start(rule.levels)
    rest = rule.levels[len(start) :]
    bases = [(*around, *start)]
    if storage.is_url(text):
        bases = [start]
    else:
        path = os.path.expanduser("/" * text.startswith("/") + "/".join(start))
        path = os.path.normpath(os.path.join(working, path))
        folder, name = (path, "") if rest else os.path.split(path)
        bases += [names_of(path), names_of(os.path.join(os.path.realpath(folder), name))]
        # /* speaks of the scanned folder, not of every disk.
        if text.startswith("/") and not start:
            bases = []
    return [
        rule._replace(levels=(*map(literal, base), *rest))
        for base in dict.fromkeys(bases)
        if base or rest
    ]


@lru_cache(4096)
def _followed(rule: Rule, folders: Names) -> tuple[Patterns, bool]:
    """The rule at the end of these folders, and whether it matched one on the way."""
    here, matched = patterns([rule], ANY_CASE), False
    for name in folders:
        matched = matched or here.match(name, True) is not None
        here = here.inside(name)
    return here, matched


def _literal_start(levels: Sequence[Level]) -> Names:
    wild = next((at for at, level in enumerate(levels) if not level.is_literal), len(levels))
    return tuple(level.text for level in levels[:wild])


def _working_folder() -> str:
    try:
        return os.getcwd()
    except FileNotFoundError:
        return os.devnull


def _last(first: Rule | None, second: Rule | None) -> Rule | None:
    return first if first and (not second or first.order > second.order) else second


def composed(name: str) -> str:
    """macOS stores é as two characters, and people type one."""
    return name if name.isascii() else normalize("NFC", name)
