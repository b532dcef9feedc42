"""Why a link is not followed to where it leads."""

import os

from . import names
from .choices import names_of, shared
from .omission import Omission
from .rules import EXCLUDED, IGNORED, NOT_INCLUDED
from .screen import HOW_TO_READ
from .visits import Visits, same_as
from .wildcards import Wildcard

_FOLLOW = "To count it, pass --follow-links."


def refusal(
    target: str, wildcard: Wildcard | None, visits: Visits, follows: bool
) -> Omission | None:
    """For a link in a folder, by what became of its target or of the nearest folder above that."""
    read, passed, avoided = visits.read, visits.passed, visits.avoided
    if first := read.get(target) or (wildcard and visits.searched.get((target, wildcard))):
        return Omission(same_as(first))
    place = target
    while place not in read and place not in passed and place not in avoided:
        if place == (place := os.path.dirname(place)):
            break
    why = None if place in read else avoided.get(place) or passed.get(place)
    if follows and not why and names.unwanted(os.path.basename(target), False) == names.SECRET:
        why = names.SECRET
    if why and (why in (EXCLUDED, names.SECRET) or place in avoided):
        return Omission(f"is a link to something that {why.partition('. ')[0].rstrip('.')}.")
    if follows or why == NOT_INCLUDED:
        return None
    if why:
        what = {names.HIDDEN: "hidden", IGNORED: "ignored"}.get(why, "passed over")
        return Omission(f"is a link to something {what}. {_FOLLOW}")
    return Omission(f"is a link that leads outside what was named. {_FOLLOW}", True)


def refusal_of_named(link: str, target: str, bars_hidden: bool) -> Omission | None:
    """For a local link among several paths. One to something hidden outside its folder fails."""
    start, end = names_of(os.path.realpath(os.path.dirname(link))), names_of(target)
    common = len(shared([start, end]))
    if bars_hidden and any(map(names.is_hidden, end[common:])):
        return Omission(f"is a link to something hidden. {_FOLLOW}", common < len(start))
    if any(names.unwanted(name, True) == names.SECRET for name in end[common:-1]):
        return Omission(f"is a link into a folder of secrets. {HOW_TO_READ}")
    return None
