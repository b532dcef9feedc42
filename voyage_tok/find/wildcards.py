"""Match the wildcards in a path that no shell has expanded."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from ..error import InvalidRequestError
from . import remote, urls
from .disk import STDIN, DiskTree
from .names import is_hidden
from .omission import omission
from .patterns import ANY_CASE, Patterns, composed, parse, patterns
from .remote import RemoteTree
from .tree import Tree


class Wildcard(NamedTuple):
    """What is left to match, in some folder, of the `path` that was given."""

    path: str
    rest: Patterns

    def matches(self, name: str, is_folder: bool) -> bool:
        return self.rest.match(composed(name), is_folder) is not None

    def inside(self, folder: str) -> "Wildcard | None":
        """What is left to match in a subfolder. None if all of that is wanted."""
        if self.matches(folder, True):
            return None
        return Wildcard(self.path, self.rest.inside(composed(folder)))

    def may_match_in(self, folder: str) -> bool:
        # What follows "//" in a bucket's key is matched as if it followed "/".
        inside = self.inside(folder) if folder else self
        return inside is None or bool(inside.rest.rules)

    def spells(self, name: str) -> bool:
        """Whether the path has this very name here."""
        return self.rest.spells(composed(name))


def expand_wildcards(path: str | os.PathLike[str]) -> list[str]:
    """The paths that `*`, `?`, `[...]` and `**` match in a path or a URL, sorted, as in a shell.

    A hidden name matches only where it is typed out. A path that exists, or that matches nothing,
    is given back as it is.
    """
    path, remote_tree = os.fsdecode(path), RemoteTree()
    folder, wildcard = split(remote.as_local(path), remote_tree)
    if not wildcard:
        return [path]
    if urls.is_url(folder):
        matches = _matches(remote_tree, folder, [folder], wildcard)
    else:
        matches = _matches(DiskTree(), folder, [os.path.realpath(folder)], wildcard)
    try:
        return sorted(matches) or [path]
    except Exception as error:  # Remote file systems raise their own kinds.
        raise InvalidRequestError(f"{urls.shown(path)} {omission(error).reason}") from error


def split(path: str, remote_tree: RemoteTree) -> tuple[str, Wildcard | None]:
    """Part a path into its fixed folder and its wildcards. One that exists has none."""
    if not re.search(r"[*?\[]", path):
        return path, None
    folder, rest = _split_url(path, remote_tree) if urls.is_url(path) else _split_local(path)
    rule = rest and parse(re.sub(r"/(\.?/)+", "/", f"/{composed(rest)}"))
    return (folder, Wildcard(path, patterns([rule], ANY_CASE))) if rule else (path, None)


def _matches(tree: Tree, path: str, places: list[str], wildcard: Wildcard) -> Iterator[str]:
    """What a wildcard matches under a folder, whose place is the last of those on the way to it."""
    for node in tree.children(places[-1]):
        name, place = node.name, tree.place_below(places[-1], node.name)
        if is_hidden(name) and not wildcard.spells(name):
            continue
        if node.kind == "link" and isinstance(tree, DiskTree):
            # A broken link stays a match, so that whoever reads it reports it.
            with suppress(OSError):
                place, node = tree.follow(place)
        is_folder = node.kind == "folder"
        if wildcard.matches(name, is_folder):
            yield tree.path_below(path, name)
        inside = Wildcard(wildcard.path, wildcard.rest.inside(composed(name)))
        if is_folder and inside.rest.rules and place not in places:
            yield from _matches(tree, tree.path_below(path, name), [*places, place], inside)


def _split_local(path: str) -> tuple[str, str]:
    """The longest start of a path that is a folder, brackets and all, and the rest."""
    if os.path.lexists(path):
        return path, ""
    folder = os.path.dirname(path)
    while not os.path.isdir(folder) and folder != os.path.dirname(folder):
        folder = os.path.dirname(folder)
    shown = os.path.join(".", folder) if folder == STDIN else folder or "."
    return shown, path[len(folder) :].replace(os.sep, "/")


def _split_url(url: str, tree: RemoteTree) -> tuple[str, str]:
    """The folder before a URL's first wildcard, and the rest. HTTP has no wildcards."""
    chain = urls.chain_of(url)
    parts = re.match(r"(?!http)(\w+://)(?:([^*?\[]*)/)?(.*[*?\[].*)", chain.inner)
    if not parts or not _is_missing(url, tree):
        return url, ""
    protocol, folder, rest = parts.groups("")
    return chain.with_inner(protocol + folder), rest


def _is_missing(url: str, tree: RemoteTree) -> bool:
    try:
        tree.describe(url)
    except Exception as error:  # The walk meets any other fault again, and reports it.
        return isinstance(error, FileNotFoundError)
    return False
