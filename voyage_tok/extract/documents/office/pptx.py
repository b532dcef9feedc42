"""The pass for .pptx, which only samples the slides' words."""

import re

from .package import Package
from .prepared import Prepared
from .words import sampled_words

_SLIDE = re.compile(r'<p:sldId [^<>]*\w:id="([^"]*)"')
_FOOTER = re.compile(rb'type="(?:ftr|hdr|dt|sldNum)".*?</p:sp>', re.S)


def prepare(package: Package) -> Prepared:
    """Sample the words of a presentation's slides."""
    links = package.links("ppt/presentation.xml")
    # A slide that a script has deleted may still lie in the zip, so the deck's own list is taken.
    listed = _SLIDE.findall(package.read("ppt/presentation.xml").decode(errors="replace"))
    slides = [package.text_parts.get(links.get(key, ""), b"") for key in listed]
    words = sampled_words(_FOOTER.sub(b"", b"".join(slides)), b"<a:t>")
    return Prepared(package.packed(), stored_words=words)
