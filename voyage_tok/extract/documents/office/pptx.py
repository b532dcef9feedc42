"""The pass for .pptx, which only samples the slides' words."""

import re

from .package import Package
from .prepared import Prepared
from .words import sampled_words

_FOOTER = re.compile(rb'type="(?:ftr|hdr|dt|sldNum)".*?</p:sp>', re.S)


def prepare(package: Package) -> Prepared:
    """Sample the words of a presentation's slides."""
    slides = (part for name, part in package.text_parts.items() if name.startswith("ppt/slides/"))
    words = sampled_words(_FOOTER.sub(b"", b"".join(slides)), b"<a:t>")
    return Prepared(package.packed(), stored_words=words)
