"""What git ignores, and what .gitattributes marks as generated or vendored."""

import os
import re
from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from typing import NamedTuple

from ..error import InvalidRequestError
from .patterns import Patterns, Rule, parse, patterns

RULE_FILES = IGNORE, ATTRIBUTES = ".gitignore", ".gitattributes"
MAX_RULE_BYTES = 1_000_000
MARKS = "generated", "vendored"

# One for each file of rules, outermost first.
Layers = tuple[Patterns, ...]


class GitRules(NamedTuple):
    """As they stand in one folder."""

    ignored: Layers = ()
    generated: Layers = ()
    vendored: Layers = ()
    any_case: bool = False

    def ignores(self, name: str, is_folder: bool) -> bool:
        return _match(self.ignored, name, is_folder) is not None

    def mark(self, name: str) -> tuple[str, Rule] | None:
        """How a file is marked, and by which rule."""
        for mark, layers in zip(MARKS, (self.generated, self.vendored), strict=True):
            if rule := _match(layers, name, False):
                return mark, rule
        return None

    def inside(self, folder: str) -> "GitRules":
        name = _as_bytes(folder)
        ignored, generated, vendored = (
            _in_force(layer.inside(name) for layer in layers) for layers in self[:3]
        )
        return GitRules(ignored, generated, vendored, self.any_case)

    def extended(self, files: Mapping[str, bytes]) -> "GitRules":
        """With this folder's own `RULE_FILES`."""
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
        """Without the rules that ignore all of this folder. Those such as *.log stay."""
        return self._replace(ignored=_without_catch_alls(self.ignored))

    def unmarked(self) -> "GitRules":
        """The same for marks."""
        return self._replace(
            generated=_without_catch_alls(self.generated),
            vendored=_without_catch_alls(self.vendored),
        )


def rules_above(folder: str) -> tuple[GitRules, bool]:
    """Those of the repository around a local folder, and whether they ignore the folder."""
    top, names = folder, []
    while not os.path.lexists(os.path.join(top, ".git")):
        top, name = os.path.split(top)
        if not name:
            return GitRules(), False
        names.append(name)
    rules, ignored = repository_rules(top), False
    for name in reversed(names):
        paths = {each: os.path.join(top, each) for each in RULE_FILES}
        files = {each: _read(path) for each, path in paths.items() if not os.path.islink(path)}
        rules = rules.extended(files)
        ignored = ignored or rules.ignores(name, True)
        rules, top = rules.inside(name), os.path.join(top, name)
    return rules, ignored


def repository_rules(top: str) -> GitRules:
    """What a local repository ignores before any .gitignore is read."""
    git = os.path.join(top, ".git")
    # A submodule or a further work tree has a file here, which says where to look.
    if pointer := _read(git).partition(b"gitdir:")[2].strip():
        git = os.path.join(top, os.fsdecode(pointer))
        git = os.path.join(git, os.fsdecode(_read(os.path.join(git, "commondir")).strip()))
    home = os.path.expanduser("~")
    user = os.path.join(os.environ.get("XDG_CONFIG_HOME") or os.path.join(home, ".config"), "git")
    core = dict(_core_settings([f"{user}/config", f"{home}/.gitconfig", f"{git}/config"]))
    rules = GitRules(any_case=core.get("ignorecase", "").lower() in ("true", "yes", "on", "1"))
    own = os.path.join(top, os.path.expanduser(core.get("excludesfile", f"{user}/ignore")))
    for path in (own, os.path.join(git, "info", "exclude")):
        rules = rules.extended({IGNORE: _read(path)})
    return rules


def _core_settings(paths: list[str]) -> Iterator[tuple[str, str]]:
    for path in paths:
        for section in re.findall(
            r"(?ims)^\s*\[core\](.*?)(?=^\s*\[|\Z)", os.fsdecode(_read(path))
        ):
            for name, quoted, bare in re.findall(r'(\w+) *= *(?:"(.*)"|([^#;\n]*))', section):
                yield name.lower(), (quoted or bare.strip()).replace("\\\\", "\\")


def _read(path: str) -> bytes:
    if not os.path.isfile(path):
        return b""
    with open(path, "rb") as file:
        return file.read(MAX_RULE_BYTES + 1)


def _match(layers: Layers, name: str, is_folder: bool) -> Rule | None:
    name = _as_bytes(name)
    for layer in reversed(layers):
        if rule := layer.match(name, is_folder):
            return None if rule.negated else rule
    return None


def _as_bytes(name: str) -> str:
    """A character for each byte, which is what git's ? and [] match."""
    return name if name.isascii() else name.encode("utf-8", "surrogateescape").decode("latin-1")


def _in_force(layers: Iterable[Patterns]) -> Layers:
    """Of equal layers, only the innermost can decide anything."""
    return tuple(dict.fromkeys([layer for layer in layers if layer.rules][::-1]))[::-1]


def _without_catch_alls(layers: Layers) -> Layers:
    return _in_force(layer.without_catch_alls() for layer in layers)


def _lines(data: bytes) -> Iterator[tuple[int, str]]:
    for number, line in enumerate(data.removeprefix(BOM_UTF8).decode("latin-1").split("\n")):
        if not line.startswith("#"):
            yield number, line.removesuffix("\r")


@lru_cache(256)
def _ignore_rules(data: bytes, any_case: bool) -> Patterns:
    rules = []
    for number, line in _lines(data):
        pattern = line.rstrip(" ")
        # A backslash keeps the space after it.
        if (len(pattern) - len(pattern.rstrip("\\"))) % 2:
            pattern = line[: len(pattern) + 1]
        rules.append(parse(pattern.removeprefix("!"), pattern.startswith("!"), number))
    return patterns(filter(None, rules), any_case)


@lru_cache(256)
def _attribute_rules(data: bytes, mark: str, any_case: bool) -> Patterns:
    rules = []
    for number, line in _lines(data):
        settings = re.findall(rf"\s([-!]?)linguist-{mark}(?:=(\S*))?(?!\S)", line)
        found = re.match(r'[ \t]*(?:"([^"]*)"|(?!#|!|\[attr\])([^ \t]+))', line)
        if settings and found:
            sign, value = settings[-1]
            rules.append(parse(found[1] or found[2] or "", bool(sign) or value == "false", number))
    return patterns(filter(None, rules), any_case)
