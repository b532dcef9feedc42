"""The pass for EPUB, which only samples the chapters' words."""

import re

from .package import Package
from .prepared import Prepared
from .words import XML_TEXT, sampled_words

_CHAPTER = re.compile(r"""<(?:\w+:)?itemref [^<>]*?idref=["']([^"']*)""")
_TEXT_START = re.compile(rb"<(?:p|div)(?: [^<>]*)?>" + XML_TEXT)


def prepare(package: Package) -> Prepared:
    """Sample the words of the chapters that are in the book's reading order."""
    listing = next((name for name in package if name.endswith(".opf")), "")
    chapters = b"".join(package.listed_parts(listing, _CHAPTER))
    return Prepared(package.packed(), stored_words=sampled_words(_TEXT_START, chapters))
