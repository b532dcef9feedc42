"""Decide from names alone what is read, and why the rest is not."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from . import archives, names, outputs
from .compression import content_name
from .filters import FilterState, PathFilter
from .git import GitMark, GitRules
from .omission import Omission
from .patterns import ANY_DEPTH, ANY_NAME, Level
from .wildcards import Wildcard

EXCLUDED = Omission("matches an exclude pattern.")
NOT_INCLUDED = Omission("matches no include pattern.")
_IGNORED = Omission("is ignored by .gitignore or git's other lists.", fix="Name it to count it.")
_GITS_OWN = Omission("is hidden, and is git's own.")


class FolderRules(NamedTuple):
    """All the rules as they stand in one folder.

    Attributes:
        side_files: Why each of these names in it is skipped.
        is_asked_for: Whether the folder was named, or spelled out in --include.
        wildcard: What is wanted of it, if that is not everything.
        is_in_table: Whether it is, or lies in, a table that has a log, as Delta Lake's have.
    """

    git: GitRules
    include: FilterState | None
    exclude: FilterState | None
    side_files: Mapping[str, Omission] = {}
    is_asked_for: bool = False
    wildcard: Wildcard | None = None
    is_in_table: bool = False

    @property
    def wants_all_below(self) -> bool:
        """Whether the user has ruled out no folder below, so that all may be listed at once."""
        if self.wildcard and not any(ANY_DEPTH in rule.levels for rule in self.wildcard.rest.rules):
            return False
        return self.exclude is None


class Selector:
    """The options of one walk, which judge each name by the rules of its folder."""

    def __init__(
        self,
        include: Sequence[str],
        exclude: Sequence[str],
        hidden: bool,
        follow_links: bool,
        opaque: Iterable[str],
    ) -> None:
        self.include, self.exclude = PathFilter("include", include), PathFilter("exclude", exclude)
        self._hidden, self.follow_links = hidden, follow_links
        self._opaque = tuple(ending.lower() for ending in opaque)

    def is_archive(self, name: str) -> bool:
        """Whether a file of this name is walked as a folder."""
        if not archives.is_archive(name):
            return False
        return not any(each.endswith(self._opaque) for each in (name.lower(), content_name(name)))

    def judge_file(
        self, rules: FolderRules, name: str, is_archive: bool
    ) -> tuple[Omission | None, bool]:
        """Why a file is left out, if it is; and whether --include asks for this very file."""
        if why := self._barred(rules, name, is_archive):
            return why, False
        unwanted = names.unwanted_file(name) or rules.side_files.get(name)
        mark = None if unwanted else rules.git.mark(name)
        is_included, is_asked_for = True, False
        if rules.include:
            rule = self.include.match(rules.include, name, False)
            # An archive may hold something that is included.
            is_included = is_archive or (rule is not None and not rule.negated)
            levels = rules.include.last_levels(name) if rule else []
            is_asked_for = any(_asks_for(level, unwanted, mark) for level in levels)
        # Whoever asks for a lock file means it though git ignores it. Not so for a secret.
        overrides_git = is_asked_for and unwanted and unwanted != names.SECRET
        if rules.git.ignored and not overrides_git and rules.git.ignores(name, False):
            return _IGNORED, False
        if mark and not is_asked_for:
            why = Omission(f"is marked as {mark.word} in .gitattributes.", fix=names.NAME_IT)
            return why, False
        if unwanted and not is_asked_for:
            return unwanted, False
        if not is_included:
            return NOT_INCLUDED, False
        if rules.is_in_table and not is_asked_for and name.endswith(names.TABLE_PART_ENDING):
            return names.TABLE_PART, False
        return None, is_asked_for

    def judge_folder(self, rules: FolderRules, name: str) -> Omission | None:
        """Why a subfolder is left out, if it is."""
        if why := self._barred(rules, name, True):
            return why
        unwanted = names.unwanted_folder(name) or rules.side_files.get(name)
        if unwanted and unwanted != outputs.OURS and rules.include and rules.include.spells(name):
            return None
        return _IGNORED if rules.git.ignores(name, True) else unwanted

    def inside(self, rules: FolderRules, name: str) -> FolderRules:
        """The rules in a subfolder or an archive, before its own names and files are looked at."""
        # A bucket's key docs//private is in docs/private, as far as anyone's patterns go.
        if not name:
            return rules
        git, include = rules.git.inside(name), rules.include
        is_asked_for = include is not None and include.spells(name)
        if is_asked_for:
            git = git.unignored().unmarked() if names.unwanted_folder(name) else git.unmarked()
        return FolderRules(
            git,
            include and include.inside(name, self.include.match(include, name, True)),
            rules.exclude and rules.exclude.inside(name, None),
            is_asked_for=is_asked_for,
            wildcard=rules.wildcard and rules.wildcard.inside(name),
            is_in_table=rules.is_in_table,
        )

    def _barred(self, rules: FolderRules, name: str, is_folder: bool) -> Omission | None:
        """Why a name is left out whatever --include says: it is excluded, or hidden."""
        rule = rules.exclude and self.exclude.match(rules.exclude, name, is_folder)
        if rule and not rule.negated:
            return EXCLUDED
        if not names.is_hidden(name):
            return None
        if name == ".git":
            return _GITS_OWN
        is_typed_out = rules.wildcard and rules.wildcard.spells(name)
        return None if self._hidden or is_typed_out else names.HIDDEN


def _asks_for(level: Level, unwanted: Omission | None, mark: GitMark | None) -> bool:
    """Whether an --include pattern ends in a file's name, or in what makes it unwanted."""
    if level.is_literal:
        return True
    if unwanted:
        return names.is_aimed_at(level.text, unwanted)
    return mark is not None and level == mark.rule.levels[-1] and level != ANY_NAME
