"""The paths that a walk is given, some of which a shell's wildcard may have named."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from . import links, names, storage, wildcards
from .choices import Names, names_of, shared
from .descent import SPECIAL, Descent, Found, Unopened
from .file import File, named_file
from .git import GitRules
from .omission import Omission, SkipError, omission
from .rules import EXCLUDED, Rules, Scope
from .screen import HEAD_BYTES, HOLDS_KEY


class NamedPath(NamedTuple):
    """With a `wildcard`, `file` is the folder that is searched."""

    file: File
    place: str
    wildcard: wildcards.Wildcard | None
    # Whether someone surely typed it, so that it is read even if it is a secret.
    is_chosen: bool
    # Whether other names in its folder were given too, as by docs/*.
    has_siblings: bool
    # The folder that all the paths lie under.
    around: Names
    is_alone: bool


def named_paths(paths: Iterable[str]) -> Iterator[NamedPath]:
    given = [(named_file(path), rest) for path, rest in map(wildcards.split, paths)]
    levels = [names_of(_route(file)) for file, _ in given]
    around = shared([each[:-1] for each in levels])
    crowds = Counter(each[:-1] for each in set(levels))
    is_alone = len({(file.location, rest) for file, rest in given}) == 1
    for (file, rest), each in zip(given, levels, strict=True):
        # Any of several paths may come from a shell's wildcard, though * gives no hidden name.
        is_chosen = is_alone or rest is not None or names.is_hidden(file.name)
        yield NamedPath(
            file, _place(file), rest, is_chosen, crowds[each[:-1]] > 1, around, is_alone
        )


def under(path: NamedPath, descent: Descent) -> Iterator[Found]:
    """The file itself, or what is in the folder."""
    try:
        yield from [path.file] if path.file.is_stdin else _under(path, descent)
    except NotADirectoryError:
        why = "does not exist. For a member of an archive, name that and pass --include."
        yield path.file._replace(omission=Omission(why, True))
    except Exception as error:  # Remote file systems raise their own kinds.
        yield path.file._replace(omission=omission(error))


def _under(path: NamedPath, descent: Descent) -> Iterator[Found]:
    file, place, rules = path.file, path.place, descent.rules
    node = storage.describe(file.location if file.is_remote else file.path)
    is_folder, is_archive = node.kind == "folder", rules.is_archive(file.name)
    scope = _scope(path, rules, is_folder or is_archive)
    why = Omission(EXCLUDED) if scope.exclude and scope.exclude.holds else None
    is_included = scope.include is not None and scope.include.holds
    is_chosen = path.is_chosen or (is_included and rules.include.spells(file.name))
    if not why and not is_chosen:
        why = _swept_in(path, rules, is_folder)
    if node.kind == "special":
        why = why or Omission(SPECIAL, True)
    if why:
        descent.visits.passed.setdefault(place, why.reason)
        yield file._replace(omission=why)
    elif (repeat := descent.visits.repeated(place, file.path, path.wildcard)) is not None:
        yield from [file._replace(omission=Omission(repeat))] if repeat else []
    elif is_folder:
        yield from descent.named_folder(file, file.location if file.is_remote else place, scope)
    else:
        file = file._replace(size=node.size, stamp=node.stamp, screened=not is_chosen)
        if not (is_chosen or is_archive or path.has_siblings) and _is_only_unwanted(file):
            file = file._replace(screened=False)
        yield Unopened(file, scope) if is_archive else file


def _scope(path: NamedPath, rules: Rules, is_folder: bool) -> Scope:
    file = path.file
    routes = [_route(file)] if file.is_remote else list(dict.fromkeys([file.location, path.place]))
    include, exclude = (
        option.start(routes, is_folder, path.around, path.is_alone) if option.given else None
        for option in (rules.include, rules.exclude)
    )
    return Scope(GitRules(), include, exclude, {}, True, path.wildcard)


def _swept_in(path: NamedPath, rules: Rules, is_folder: bool) -> Omission | None:
    """Why a path that a wildcard may have named is not read."""
    file = path.file
    for name in file.name, os.path.basename(path.place):
        if names.unwanted(name, is_folder) == names.SECRET:
            return Omission(names.SECRET)
    if file.is_remote or not os.path.islink(file.location):
        return None
    return links.refusal_of_named(
        file.location, path.place, path.has_siblings and not rules.follow_links
    )


def _is_only_unwanted(file: File) -> bool:
    """Whether screening would drop it for something other than a key, such as being our own."""
    if file.is_plain_local and file.size <= HEAD_BYTES and file.short_content() is not None:
        return False
    try:
        with file.open(small_reads=True):
            return False
    except Exception as error:  # Its reader meets any fault again, and reports it.
        return isinstance(error, SkipError) and str(error) != HOLDS_KEY


def _place(file: File) -> str:
    if file.is_stdin:
        return file.location
    return file.location.rstrip("/") if file.is_remote else os.path.realpath(file.location)


def _route(file: File) -> str:
    """What patterns are held against."""
    return storage.innermost(file.path) if file.is_remote else file.location
