"""Decide from names alone what is read, and why the rest is not."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from . import archives, names
from .choices import Choice, Choices
from .git import GitRules
from .packing import without_packing
from .screen import OURS
from .wildcards import Wildcard

EXCLUDED = "matches an exclude pattern."
NOT_INCLUDED = "matches no include pattern."
IGNORED = "is ignored by .gitignore or git's other lists. Name it to count it."


class Scope(NamedTuple):
    """All the rules as they stand in one folder."""

    git: GitRules
    include: Choice | None
    exclude: Choice | None
    # Why each of these names in it is passed over.
    side_files: Mapping[str, str] = {}
    # Whether the folder was named, or spelled out in --include.
    is_asked_for: bool = False
    # If only some of the folder is wanted.
    wildcard: Wildcard | None = None


class Rules:
    def __init__(
        self,
        include: Sequence[str],
        exclude: Sequence[str],
        hidden: bool,
        follow_links: bool,
        opaque: Iterable[str],
    ) -> None:
        self.include, self.exclude = Choices("include", include), Choices("exclude", exclude)
        self._hidden, self.follow_links = hidden, follow_links
        self._opaque = tuple(ending.lower() for ending in opaque)

    def is_archive(self, name: str) -> bool:
        if not archives.is_archive(name):
            return False
        name = name.lower()
        return not any(each.endswith(self._opaque) for each in (name, without_packing(name)))

    def for_file(self, scope: Scope, name: str, is_archive: bool) -> tuple[str | None, bool]:
        """Why it is passed over, and whether --include asks for this very file."""
        if why := self._barred(scope, name, is_archive):
            return why, False
        unwanted = names.unwanted(name, False) or scope.side_files.get(name)
        mark = scope.git.mark(name) if scope.git.generated or scope.git.vendored else None
        is_included, is_asked_for = True, False
        if scope.include:
            rule = self.include.match(scope.include, name, False)
            is_included = is_archive or (rule is not None and not rule.negated)
            is_asked_for = rule is not None and any(
                level.is_literal
                or (unwanted and names.is_aimed_at(level.text, unwanted))
                or (mark and not unwanted and level == mark[1].levels[-1] and level.text != "*")
                for level in scope.include.last_levels(name)
            )
        # Whoever asks for a lock file means it though git ignores it. Not so for a secret.
        overrides_git = is_asked_for and unwanted and unwanted != names.SECRET
        if scope.git.ignored and not overrides_git and scope.git.ignores(name, False):
            return IGNORED, False
        if mark and not unwanted:
            unwanted = f"is marked as {mark[0]} in .gitattributes. {names.BRING_BACK}"
        if unwanted and not is_asked_for:
            return unwanted, False
        return (None if is_included else NOT_INCLUDED), is_asked_for

    def for_folder(self, scope: Scope, name: str) -> str | None:
        if why := self._barred(scope, name, True):
            return why
        unwanted = names.unwanted(name, True)
        if unwanted and unwanted != OURS and scope.include and scope.include.spells(name):
            return None
        return IGNORED if scope.git.ignores(name, True) else unwanted

    def inside(self, scope: Scope, name: str) -> Scope:
        """Those in a folder or an archive, before its own files of rules are read."""
        git, include, exclude = scope.git.inside(name), scope.include, scope.exclude
        is_asked_for = include is not None and include.spells(name)
        if is_asked_for:
            git = git.unignored().unmarked() if names.unwanted(name, True) else git.unmarked()
        if include:
            include = include.inside(name, self.include.match(include, name, True))
        exclude = exclude and exclude.inside(name, None)
        wildcard = scope.wildcard and scope.wildcard.inside(name)
        return Scope(git, include, exclude, {}, is_asked_for, wildcard)

    def _barred(self, scope: Scope, name: str, is_folder: bool) -> str | None:
        rule = scope.exclude and self.exclude.match(scope.exclude, name, is_folder)
        if rule and not rule.negated:
            return EXCLUDED
        if not names.is_hidden(name):
            return None
        if name == ".git":
            return "is hidden, and is git's own."
        is_typed_out = scope.wildcard and scope.wildcard.spells(name)
        return None if self._hidden or is_typed_out else names.HIDDEN
