"""Match --include and --exclude, in every way that people write a path."""

import os
import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import takewhile
from typing import Literal, NamedTuple

from ..error import InvalidRequestError
from . import remote, urls
from .patterns import ANY_CASE, Level, Patterns, Rule, composed, literal, parse, patterns

# The names of the folders in a path, from the top, and then its own.
Names = tuple[str, ...]


class FilterState(NamedTuple):
    """One option's patterns in some folder, and the last to match that folder or one above it."""

    patterns: Patterns
    rule: Rule | None = None

    @property
    def matches_folder(self) -> bool:
        """Whether the option takes in this folder, or the named file that the state is for."""
        return self.rule is not None and not self.rule.negated

    def inside(self, folder: str, rule: Rule | None) -> "FilterState":
        """The state in a subfolder, which `rule` is the last to have matched."""
        return FilterState(self.patterns.inside(composed(folder)), rule)

    def joined(self, other: "FilterState") -> "FilterState":
        """The state in a folder that is reached by two routes, one of them through a link."""
        rules = sorted([*self.patterns.rules, *other.patterns.rules], key=lambda rule: rule.order)
        return FilterState(patterns(rules, ANY_CASE), _later(self.rule, other.rule))

    def spells(self, folder: str) -> bool:
        """Whether a pattern has this folder's very name here."""
        return self.patterns.spells(composed(folder))

    def last_levels(self, file: str) -> list[Level]:
        """The ends of the patterns that match this file itself, and not a folder above it."""
        rules = self.patterns.matches(composed(file), False)
        return [rule.levels[-1] for rule in rules if not rule.negated]


class PathFilter:
    """The patterns of one option. Each holds from the scanned folder and from the working one."""

    def __init__(self, option: Literal["include", "exclude"], given: Sequence[str]) -> None:
        self._option, self.given = option, given
        # The places in `given` of the patterns that have matched nothing so far.
        self._unmatched = {order for order, text in enumerate(given) if not text.startswith("!")}
        self._readings: list[tuple[str, Rule]] = []
        for order, text in enumerate(given):
            if not (readings := list(_readings(text, order))):
                raise InvalidRequestError(
                    f"The {option} pattern {text!r} can match nothing. "
                    "Write patterns as in a .gitignore."
                )
            self._readings += readings

    def match(self, state: FilterState, name: str, is_folder: bool) -> Rule | None:
        """The last rule that matches a name in a folder, or that folder itself."""
        name = composed(name)
        rule = state.patterns.match(name, is_folder)
        if rule and self._unmatched:
            self._unmatched -= {each.order for each in state.patterns.matches(name, is_folder)}
        return _later(state.rule, rule)

    def start(
        self, routes: Sequence[str], is_folder: bool, around: Names = (), is_alone: bool = False
    ) -> FilterState:
        """The state at a path that was named.

        Args:
            routes: The path made absolute, both as it was typed and with its links resolved.
            around: The folder under which all the named paths lie.
            is_alone: Whether it is the only one.
        """
        rules: list[Rule] = []
        last = None
        for text, rule in self._readings:
            rules.append(rule)
            if is_folder and self._is_for_inside(rule, routes[0], is_alone):
                continue
            for absolute in _absolute_rules(text, rule, around, _working_folder()):
                for *folders, name in filter(None, map(names_of, routes)):
                    above, has_matched = _followed(absolute, tuple(folders))
                    rules += above.inside(name).rules
                    if has_matched or above.match(name, is_folder):
                        last = rule
                        self._unmatched.discard(rule.order)
        return FilterState(patterns(rules, ANY_CASE), last)

    def ends_in(self, name: str) -> bool:
        """Whether a pattern ends in this very name."""
        level = literal(composed(name))
        return any(rule.levels[-1] == level and not rule.negated for _, rule in self._readings)

    def notices(self) -> list[str]:
        """A sentence for each pattern that has matched nothing."""
        return [
            f"--{self._option} {urls.shown(self.given[order])} matched nothing."
            for order in sorted(self._unmatched)
        ]

    def _is_for_inside(self, rule: Rule, folder: str, is_alone: bool) -> bool:
        """Whether it is meant only for what a named folder holds, as in `app --include app/`."""
        # In doubt, an exclusion holds for the folder too, so that nothing private is sent.
        if self._option == "exclude" and not (rule.floats and is_alone):
            return False
        if rule.floats and not rule.next[0].is_literal:
            return True
        start = _literal_start(rule.next)
        return bool(start) and os.path.lexists(os.path.join(folder, *start))


def names_of(path: str) -> Names:
    """Split an absolute path or a URL."""
    return tuple(filter(None, composed(path).replace(os.sep, "/").split("/")))


def shared_start(paths: list[Names]) -> Names:
    """The names with which all the paths start."""
    levels = takewhile(lambda level: len(set(level)) == 1, zip(*paths, strict=False))
    return tuple(level[0] for level in levels)


def _readings(given: str, order: int) -> Iterator[tuple[str, Rule]]:
    """Read what was typed as a pattern, as a Windows path, and as a name that has brackets."""
    text = composed(given.removeprefix("!"))
    if not text.endswith("\\ "):
        text = text.rstrip(" ")
    text = remote.as_local(text)
    spellings = [urls.chain_of(text).inner if urls.is_url(text) else text]
    # Outside Windows, a leading \* or \? is an escape.
    if os.name == "nt" or not re.match(r"\\[*?]", text):
        spellings.append(text.replace("\\", "/"))
    spellings += [each.replace("[", "\\[") for each in spellings]
    for spelling in dict.fromkeys(spellings):
        if rule := parse(_tidied(spelling), given.startswith("!"), order):
            yield spelling, rule


def _tidied(path: str) -> str:
    """Write a path's dots and doubled slashes as a .gitignore would."""
    if path == "." or path.endswith("/."):
        path += "/**"
    path = re.sub(r"/(\.?/)+", "/", path)
    # As a leading slash does, ./ ties a pattern to one folder.
    if path.startswith("./"):
        path = path[1:]
    return "/**" if path == "/" else path


@lru_cache(256)
def _absolute_rules(text: str, rule: Rule, around: Names, working: str) -> list[Rule]:
    """The rule as it reads from the top of the file system, for each folder it may start in."""
    start = _literal_start(rule.levels)
    rest = rule.levels[len(start) :]
    is_absolute = text.startswith("/")
    if urls.is_url(text):
        bases = [start]
    elif is_absolute and not start:
        # /* speaks of the scanned folder, not of every disk.
        bases = []
    else:
        typed = os.path.expanduser(("/" if is_absolute else "") + "/".join(start))
        path = os.path.normpath(os.path.join(working, typed))
        # Links on the way are resolved, but a pattern that ends in a link means that link.
        folder, name = (path, "") if rest else os.path.split(path)
        resolved = os.path.join(os.path.realpath(folder), name)
        bases = [(*around, *start), names_of(path), names_of(resolved)]
    return [
        rule._replace(levels=(*map(literal, base), *rest))
        for base in dict.fromkeys(bases)
        if base or rest
    ]


@lru_cache(4096)
def _followed(rule: Rule, folders: Names) -> tuple[Patterns, bool]:
    """What is left of a rule at the end of these folders, and whether it matched one on the way."""
    here, has_matched = patterns([rule], ANY_CASE), False
    for name in folders:
        has_matched = has_matched or here.match(name, True) is not None
        here = here.inside(name)
    return here, has_matched


def _literal_start(levels: Sequence[Level]) -> Names:
    """The names before the first wildcard."""
    return tuple(level.text for level in takewhile(lambda level: level.is_literal, levels))


def _working_folder() -> str:
    try:
        return os.getcwd()
    except FileNotFoundError:  # It was deleted, so no relative pattern can match.
        return os.devnull


def _later(first: Rule | None, second: Rule | None) -> Rule | None:
    """The one that was given later, and so wins."""
    if first and second:
        return first if first.order > second.order else second
    return first or second
