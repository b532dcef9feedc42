"""The pass for .pptx, which only samples the slides' words."""

from .package import Package
from .prepared import Prepared
from .words import sampled_words

_FOOTER = rb'<p:ph [^<>]*type="(?:ftr|hdr|dt|sldNum)".*?</p:sp>'


def prepare(package: Package) -> Prepared:
    """Sample the words of a presentation's slides."""
    slides = (part for name, part in package.text_parts.items() if name.startswith("ppt/slides/"))
    return Prepared(
        package.packed(), stored_words=sampled_words(b"".join(slides), b"<a:t>", _FOOTER)
    )
