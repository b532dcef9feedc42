"""Say why a link is not followed to where it leads."""

import os

from . import names
from .filters import Names, names_of, shared_start
from .omission import Omission
from .selection import EXCLUDED, NOT_INCLUDED
from .visits import Visits, same_as
from .wildcards import Wildcard

_FOLLOW = "To count it, pass --follow-links."
_LEADS_OUTSIDE = Omission("is a link that leads outside what was named.", failed=True, fix=_FOLLOW)
_TO_SECRET = Omission("is a link to a file or folder of secrets.", fix=names.NAME_IT_ALONE)


def refusal_in_folder(
    link: str, target: str, visits: Visits, wildcard: Wildcard | None, follow_links: bool
) -> Omission | None:
    """Judge a link that was found in a folder by what became of its target. Both are places."""
    if first := visits.first_path(target, wildcard):
        return same_as(first)
    why = visits.omission_around(target)
    if why == names.SECRET or _has_secret(_way_down(link, target)):
        return _TO_SECRET
    if why and (why == EXCLUDED or why in visits.avoided.values()):
        return _link_to(why)
    # The link's own name is included, or it would not have come this far.
    if follow_links or why == NOT_INCLUDED:
        return None
    return _link_to(why, _FOLLOW) if why else _LEADS_OUTSIDE


def refusal_among_several(link: str, target: str, follow_links: bool) -> Omission | None:
    """Judge a local link that a shell's wildcard may have named, by its target's names."""
    folder = os.path.realpath(os.path.dirname(link))
    way = _way_down(os.path.join(folder, os.path.basename(link)), target)
    if _has_secret(way):
        return _TO_SECRET
    if not follow_links and any(map(names.is_hidden, way)):
        # Hidden things in its own folder would be skipped anyway. Others are a loss.
        leads_outside = not target.startswith(os.path.join(folder, ""))
        return _link_to(names.HIDDEN, _FOLLOW)._replace(failed=leads_outside)
    return None


def _way_down(link: str, target: str) -> Names:
    """The names on the way to a link's target, from the last folder that holds both."""
    end = names_of(target)
    return end[len(shared_start([names_of(link)[:-1], end])) :]


def _has_secret(way: Names) -> bool:
    """Whether a path passes through a folder of secrets, or ends in a file of them."""
    in_secret_folder = any(names.is_secret(name, is_folder=True) for name in way)
    return in_secret_folder or (bool(way) and names.is_secret(way[-1], is_folder=False))


def _link_to(why: Omission, fix: str = "") -> Omission:
    return Omission(f"is a link to something that {why.cause}", why.failed, fix)
