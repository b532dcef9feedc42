"""The date formats of a workbook that the library shows as a bare number: East Asian and Thai."""

import re
from collections.abc import Mapping

# The built-in format of a date and a time. The library shows whichever of them a value has.
PLAIN_FORMAT = 22
_BUILT_IN = frozenset([*range(27, 37), *range(50, 59), *range(71, 82)])
_LITERAL = re.compile(r'"[^"]*"|[\\_*].|\[(?!DBNum)[^\]]*\]|AM/PM|A/P|General', re.I)
_DATE_PART = re.compile(r"[ymdh]|aaa|g+e", re.I)
# An era, a Buddhist year, a weekday, numerals in words, or a word such as 年 without quotes.
_EASTERN_PART = re.compile(r"[geb]|aaa|[^\0-\x7f]", re.I)


def eastern_formats(codes: Mapping[int, str]) -> set[int]:
    """Give the ids of the formats to replace, from the `codes` that a workbook defines by id."""
    ids = set(_BUILT_IN - codes.keys())
    for number, code in codes.items():
        bare = _LITERAL.sub("", code)
        if _DATE_PART.search(bare.replace("DBNum", "")) and _EASTERN_PART.search(bare):
            ids.add(number)
    return ids
