"""Tell what git ignores, and what .gitattributes marks as generated or vendored."""

import os
import re
from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from typing import NamedTuple

from ..error import InvalidRequestError
from . import gitconfig
from .patterns import Patterns, Rule, parse, patterns

IGNORE, ATTRIBUTES = ".gitignore", ".gitattributes"
RULE_FILES = IGNORE, ATTRIBUTES
MAX_RULE_BYTES = 1_000_000

# The patterns of each file of rules that is in force, outermost first.
RuleFiles = tuple[Patterns, ...]


class GitMark(NamedTuple):
    """What .gitattributes calls a file, "generated" or "vendored", and by which rule."""

    word: str
    rule: Rule


class GitRules(NamedTuple):
    """Git's rules as they stand in one folder. `any_case` is its setting core.ignoreCase."""

    ignored: RuleFiles = ()
    generated: RuleFiles = ()
    vendored: RuleFiles = ()
    any_case: bool = False

    def ignores(self, name: str, is_folder: bool) -> bool:
        return _deciding_rule(self.ignored, name, is_folder) is not None

    def mark(self, name: str) -> GitMark | None:
        """How the file of this name is marked, if it is."""
        if self.generated and (rule := _deciding_rule(self.generated, name, False)):
            return GitMark("generated", rule)
        if self.vendored and (rule := _deciding_rule(self.vendored, name, False)):
            return GitMark("vendored", rule)
        return None

    def inside(self, folder: str) -> "GitRules":
        """The rules in a subfolder, before its own files of rules are read."""
        name = _as_bytes(folder)
        ignored, generated, vendored = (
            _in_force(each.inside(name) for each in files)
            for files in (self.ignored, self.generated, self.vendored)
        )
        return GitRules(ignored, generated, vendored, self.any_case)

    def extended(self, files: Mapping[str, bytes]) -> "GitRules":
        """Add this folder's own `RULE_FILES`, which are given by name."""
        for name, data in files.items():
            if len(data) > MAX_RULE_BYTES:
                raise InvalidRequestError(
                    f"has a {name} of over {MAX_RULE_BYTES:,} bytes, the limit. Shorten it."
                )
        attributes, any_case = files.get(ATTRIBUTES, b""), self.any_case
        return GitRules(
            _in_force([*self.ignored, _ignore_rules(files.get(IGNORE, b""), any_case)]),
            _in_force([*self.generated, _attribute_rules(attributes, "generated", any_case)]),
            _in_force([*self.vendored, _attribute_rules(attributes, "vendored", any_case)]),
            any_case,
        )

    def unignored(self) -> "GitRules":
        """Drop the rules that ignore all of this folder. Those such as *.log stay."""
        return self._replace(ignored=_without_catch_alls(self.ignored))

    def unmarked(self) -> "GitRules":
        """Drop the rules that mark all of this folder."""
        return self._replace(
            generated=_without_catch_alls(self.generated),
            vendored=_without_catch_alls(self.vendored),
        )


def rules_above(folder: str) -> tuple[GitRules, bool]:
    """The rules that a local folder has from its repository, and whether they ignore it."""
    top, way_down = folder, []
    while not os.path.lexists(os.path.join(top, ".git")):
        top, name = os.path.split(top)
        if not name:
            return GitRules(), False
        way_down.append(name)
    rules, is_ignored = repository_rules(top), False
    for name in reversed(way_down):
        paths = {each: os.path.join(top, each) for each in RULE_FILES}
        files = {each: _read(path) for each, path in paths.items() if not os.path.islink(path)}
        rules = rules.extended(files)
        is_ignored = is_ignored or rules.ignores(name, True)
        rules, top = rules.inside(name), os.path.join(top, name)
    return rules, is_ignored


def repository_rules(top: str) -> GitRules:
    """What a local repository ignores before any .gitignore is read."""
    git = _git_folder(top)
    home = os.path.expanduser("~")
    user = os.path.join(os.environ.get("XDG_CONFIG_HOME") or os.path.join(home, ".config"), "git")
    core: dict[str, str] = {}
    for path in f"{user}/config", f"{home}/.gitconfig", f"{git}/config":
        core |= gitconfig.core_settings(os.fsdecode(_read(path)))
    rules = GitRules(any_case=gitconfig.is_true(core.get("ignorecase", "")))
    users_list = os.path.join(top, os.path.expanduser(core.get("excludesfile", f"{user}/ignore")))
    for path in users_list, os.path.join(git, "info", "exclude"):
        rules = rules.extended({IGNORE: _read(path)})
    return rules


def _git_folder(top: str) -> str:
    """The folder that has a repository's configuration."""
    git = os.path.join(top, ".git")
    # A submodule or a further work tree has a file here, which says where to look.
    if pointer := _read(git).partition(b"gitdir:")[2].strip():
        git = os.path.join(top, os.fsdecode(pointer))
        git = os.path.join(git, os.fsdecode(_read(os.path.join(git, "commondir")).strip()))
    return git


def _read(path: str) -> bytes:
    """A small local file, or nothing if there is none."""
    if not os.path.isfile(path):
        return b""
    with open(path, "rb") as file:
        return file.read(MAX_RULE_BYTES + 1)


def _deciding_rule(files: RuleFiles, name: str, is_folder: bool) -> Rule | None:
    """The last rule to match in the innermost file that has one, unless it is an exception."""
    name = _as_bytes(name)
    for file in reversed(files):
        if rule := file.match(name, is_folder):
            return None if rule.negated else rule
    return None


def _as_bytes(name: str) -> str:
    """Spell a name with a character for each byte, which is what git's ? and [] match."""
    return name if name.isascii() else name.encode("utf-8", "surrogateescape").decode("latin-1")


def _in_force(files: Iterable[Patterns]) -> RuleFiles:
    """Drop the files that can decide nothing: empty ones, and all but the innermost of equals."""
    innermost_first = reversed([file for file in files if file.rules])
    return tuple(reversed(dict.fromkeys(innermost_first)))


def _without_catch_alls(files: RuleFiles) -> RuleFiles:
    return _in_force(file.without_catch_alls() for file in files)


def _lines(data: bytes) -> Iterator[tuple[int, str]]:
    """The lines that are no comments, each with its number."""
    for number, line in enumerate(data.removeprefix(BOM_UTF8).decode("latin-1").split("\n")):
        if not line.startswith("#"):
            yield number, line.removesuffix("\r")


@lru_cache(256)
def _ignore_rules(data: bytes, any_case: bool) -> Patterns:
    rules = []
    for number, line in _lines(data):
        pattern = line.rstrip(" ")
        # A backslash keeps the space after it.
        backslashes = len(pattern) - len(pattern.rstrip("\\"))
        if backslashes % 2:
            pattern = line[: len(pattern) + 1]
        rules.append(parse(pattern.removeprefix("!"), pattern.startswith("!"), number))
    return patterns(filter(None, rules), any_case)


@lru_cache(256)
def _attribute_rules(data: bytes, word: str, any_case: bool) -> Patterns:
    """The rules of a .gitattributes that set or unset linguist-`word`."""
    rules = []
    for number, line in _lines(data):
        settings = re.findall(rf"\s([-!]?)linguist-{word}(?:=(\S*))?(?!\S)", line)
        pattern = re.match(r'[ \t]*(?:"(?P<quoted>[^"]*)"|(?!#|!|\[attr\])(?P<bare>[^ \t]+))', line)
        if settings and pattern:
            sign, value = settings[-1]
            is_unset = bool(sign) or value == "false"
            rules.append(parse(pattern["quoted"] or pattern["bare"] or "", is_unset, number))
    return patterns(filter(None, rules), any_case)
