"""A path with wildcards that no shell expanded, as a folder and what is wanted of it."""

import os
import re
from typing import NamedTuple

from . import storage
from .choices import ANY_CASE, composed
from .patterns import Patterns, parse, patterns


class Wildcard(NamedTuple):
    """What is left to match in some folder of the `path` that was given."""

    path: str
    rest: Patterns

    def matches(self, name: str, is_folder: bool) -> bool:
        return self.rest.match(composed(name), is_folder) is not None

    def inside(self, folder: str) -> "Wildcard | None":
        """None if all of the folder is wanted."""
        if self.matches(folder, True):
            return None
        return Wildcard(self.path, self.rest.inside(composed(folder)))

    def may_match_in(self, folder: str) -> bool:
        inside = self.inside(folder)
        return inside is None or bool(inside.rest.rules)

    def spells(self, name: str) -> bool:
        return self.rest.spells(composed(name))


def split(path: str) -> tuple[str, Wildcard | None]:
    """Its fixed part, and the rest. A path that exists is meant as it stands, brackets and all."""
    if not re.search(r"[*?\[]", path):
        return path, None
    folder, rest = _split_remote(path) if storage.is_url(path) else _split_local(path)
    rule = rest and parse(re.sub(r"/(\.?/)+", "/", f"/{composed(rest)}"))
    return (folder, Wildcard(path, patterns([rule], ANY_CASE))) if rule else (path, None)


def _split_local(path: str) -> tuple[str, str]:
    if os.path.lexists(path):
        return path, ""
    folder = os.path.dirname(path)
    while not os.path.isdir(folder) and folder != os.path.dirname(folder):
        folder = os.path.dirname(folder)
    shown = os.path.join(".", folder) if folder == storage.STDIN else folder or "."
    return shown, path[len(folder) :].replace(os.sep, "/")


def _split_remote(url: str) -> tuple[str, str]:
    path = storage.innermost(url)
    parts = re.match(r"(?!http)(\w+://)(?:([^*?\[]*)/)?(.*[*?\[].*)", path)
    if not parts or not _is_missing(url):
        return url, ""
    return url.replace(path, parts[1] + (parts[2] or ""), 1), parts[3]


def _is_missing(url: str) -> bool:
    try:
        storage.describe(url)
    except Exception as error:  # The walk meets any other fault again, and reports it.
        return isinstance(error, FileNotFoundError)
    return False
