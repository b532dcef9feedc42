"""Judge the paths that a walk is given, some of which a shell's wildcard may have named."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import PurePath
from typing import NamedTuple

from . import git, links, names, remote, urls, wildcards
from .descent import SPECIAL, Candidate, Descent, Found, FoundArchive
from .disk import DiskTree
from .file import File, named_file
from .filters import Names, names_of, shared_start
from .omission import Omission, omission
from .remote import RemoteTree
from .selection import EXCLUDED, FolderRules, Selector
from .tree import Node

_MEMBER_NAMED = Omission(
    "does not exist.", failed=True, fix="For a member of an archive, name that and pass --include."
)


class NamedPath(NamedTuple):
    """A path that was given.

    Attributes:
        file: It or, if it has a `wildcard`, the folder that is searched.
        is_typed: Whether someone surely typed it, so that it is read even if it is a secret.
        side_file: Why it only goes with another path that was named in its folder, if it does.
    """

    file: File
    place: str
    wildcard: wildcards.Wildcard | None
    is_typed: bool
    side_file: Omission | None


class NamedPaths:
    """All the paths that a walk is given, and the walks of the disk and of URLs that they start."""

    def __init__(self, selector: Selector) -> None:
        self._selector, self._disk, self._remote = selector, DiskTree(), RemoteTree()
        self.on_disk, self._at_urls = Descent(selector, self._disk), Descent(selector, self._remote)
        # The folder that all the paths lie under, and whether they are all the same.
        self._around: Names = ()
        self._is_alone = True

    def found(self, paths: Iterable[str]) -> Iterator[Found]:
        """Give what is under each path in turn, and then what their links lead to."""
        for path in self._surveyed(paths):
            try:
                yield from [path.file] if path.file.is_stdin else self._under(path)
            except NotADirectoryError:
                yield path.file.left_out(_MEMBER_NAMED)
            except Exception as error:  # Remote file systems raise their own kinds.
                yield path.file.left_out(omission(error))
        for descent in self.on_disk, self._at_urls:
            yield from descent.follow_links()
            yield from descent.unmatched()

    def _surveyed(self, paths: Iterable[str]) -> list[NamedPath]:
        """Work out what follows for each path from the others that were given with it."""
        given = [self._split(path) for path in paths]
        folders = [names_of(_route(file))[:-1] for file, _ in given]
        self._around = shared_start(folders)
        self._is_alone = len({(file.location, wildcard) for file, wildcard in given}) == 1
        siblings: dict[Names, set[str]] = defaultdict(set)
        for (file, _), folder in zip(given, folders, strict=True):
            siblings[folder].add(file.name)
        side_files = {folder: names.side_files(held) for folder, held in siblings.items()}
        surveyed = []
        for (file, wildcard), folder in zip(given, folders, strict=True):
            # Any of several paths may come from a shell's wildcard, though * gives no hidden name.
            is_typed = self._is_alone or wildcard is not None or names.is_hidden(file.name)
            place, named = _place(file), self._descent_of(file).visits.named
            if not wildcard:
                named[place] = is_typed or named.get(place, False)
            side_file = side_files[folder].get(file.name)
            surveyed.append(NamedPath(file, place, wildcard, is_typed, side_file))
        return surveyed

    def _split(self, path: str) -> tuple[File, wildcards.Wildcard | None]:
        path = remote.as_local(path)
        fixed, wildcard = wildcards.split(path, self._remote)
        return named_file(fixed)._replace(root=urls.shown(path)), wildcard

    def _descent_of(self, file: File) -> Descent:
        return self._at_urls if file.is_remote else self.on_disk

    def _under(self, path: NamedPath) -> Iterator[Found]:
        """Give the file at a path, or what is in the folder. In a bucket, one key can be both."""
        file, descent = path.file, self._descent_of(path.file)
        if file.is_remote:
            node = self._remote.describe(file.location)
        else:
            node = self._disk.describe(file.path)
        is_folder = node.kind == "folder" or self._remote.has_objects_below(file.location)
        is_archive = self._selector.is_archive(file.name)
        rules = self._rules(path, is_folder or is_archive)
        is_chosen = path.is_typed or self._is_spelled_out(file.name, rules)
        if why := self._judge(path, node, rules, is_chosen):
            descent.visits.left_out.setdefault(path.place, why)
            yield file._replace(size=node.size if why.failed else 0, omission=why)
            return
        # An empty object that has others below it only stands for their folder.
        if not is_folder or (node.kind == "file" and node.size):
            why = descent.visits.claim_file(path.place, file.path)
            found = file._replace(size=node.size, stamp=node.stamp, screened=not is_chosen)
            if why:
                yield file.left_out(why)
            else:
                yield FoundArchive(found, rules) if is_archive else found
        if is_folder:
            rules = rules if file.is_remote else self._with_rules_above(rules, path.place)
            node = Node(file.name, "folder")
            top = Candidate(file.path, path.place, node, rules, above=None, root=file.root)
            yield from descent.folder(top, rules)

    def _judge(
        self, path: NamedPath, node: Node, rules: FolderRules, is_chosen: bool
    ) -> Omission | None:
        """Why a path is left out, if it is."""
        if rules.exclude and rules.exclude.matches_folder:
            return EXCLUDED
        if not is_chosen and (why := self._unwanted_among_several(path, node.kind == "folder")):
            return why
        return SPECIAL._replace(failed=True) if node.kind == "special" else None

    def _rules(self, path: NamedPath, is_folder: bool) -> FolderRules:
        """The options' rules at a path, before anything in or above it is looked at."""
        file = path.file
        routes = [_route(file)] if file.is_remote else [*dict.fromkeys([file.location, path.place])]
        include, exclude = (
            option.start(routes, is_folder, self._around, self._is_alone) if option.given else None
            for option in (self._selector.include, self._selector.exclude)
        )
        return FolderRules(
            git.GitRules(), include, exclude, is_asked_for=True, wildcard=path.wildcard
        )

    def _is_spelled_out(self, name: str, rules: FolderRules) -> bool:
        """Whether --include matches a path, and has its very name."""
        is_included = rules.include is not None and rules.include.matches_folder
        return is_included and self._selector.include.ends_in(name)

    def _unwanted_among_several(self, path: NamedPath, is_folder: bool) -> Omission | None:
        """Why a path that a shell's wildcard may have named is not read, if it is not."""
        file = path.file
        if names.is_secret(file.name, is_folder):
            return names.SECRET
        if path.side_file or file.is_remote:
            return path.side_file
        if file.name.endswith(names.TABLE_PART_ENDING) and _is_in_table(path.place):
            return names.TABLE_PART
        if not os.path.islink(file.location):
            return None
        return links.refusal_among_several(file.location, path.place, self._selector.follow_links)

    def _with_rules_above(self, rules: FolderRules, folder: str) -> FolderRules:
        """Add what a local folder has from those above it: git's rules, and a table's log."""
        git_rules, is_ignored = git.rules_above(folder)
        # It was asked for, so it is read even if git ignores it or all that it holds.
        if is_ignored or (git_rules.ignored and self._ignores_all(git_rules, folder)):
            git_rules = git_rules.unignored()
        return rules._replace(git=git_rules.unmarked(), is_in_table=_is_in_table(folder))

    def _ignores_all(self, git_rules: git.GitRules, folder: str) -> bool:
        """Whether git's rules from above would leave nothing of a folder to read."""
        return all(
            names.is_hidden(node.name) or git_rules.ignores(node.name, node.kind == "folder")
            for node in self._disk.children(folder)
        )


def _is_in_table(place: str) -> bool:
    """Whether a folder above a local place has the log of a table."""
    folders = PurePath(place).parents
    return any(os.path.isdir(folder / log) for folder in folders for log in names.TABLE_LOGS)


def _place(file: File) -> str:
    """Where a named file really is, in its `Tree`."""
    if file.is_stdin:
        return file.location
    if file.is_remote:
        # The slashes of "memory://" are its own.
        return file.location if file.location.endswith("://") else file.location.rstrip("/")
    return os.path.realpath(file.location)


def _route(file: File) -> str:
    """The absolute path or the URL that patterns are held against."""
    return urls.chain_of(file.path).inner if file.is_remote else file.location
