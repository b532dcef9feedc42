"""The pass for .pptx: spell out symbols, and sample the slides' words."""

import re

from .package import Package
from .prepared import Prepared
from .symbols import xml_from_symbol_font
from .words import XML_TEXT, sampled_words

_SLIDE = re.compile(r'<p:sldId [^<>]*\w:id="([^"]*)"')
_TEXT_START = re.compile(b"<a:t>" + XML_TEXT)
_FOOTER = re.compile(rb'type="(?:ftr|hdr|dt|sldNum)".*?</p:sp>', re.S)
_SYMBOL_RUN = re.compile(
    rb'(?P<tags><a:(?P<role>latin|sym) typeface="Symbol"[^<>]*>(?:<[^<>]*/>)*</a:rPr><a:t>)'
    rb"(?P<text>[^<]+)"
)


def prepare(package: Package) -> Prepared:
    """Mend the slides of a presentation."""
    for name, part in list(package.text_parts.items()):
        if b'"Symbol"' in part:
            package.replace(name, _SYMBOL_RUN.sub(_spelled_out, part))
    # A slide that a script has deleted may still lie in the zip, so the deck's own list is taken.
    slides = b"".join(package.listed_parts("ppt/presentation.xml", _SLIDE))
    words = sampled_words(_TEXT_START, _FOOTER.sub(b"", slides))
    return Prepared(package.packed(), stored_words=words)


def _spelled_out(run: re.Match[bytes]) -> bytes:
    """Translate a run. Its font in the role "sym" applies to no ordinary letter."""
    return run["tags"] + xml_from_symbol_font(run["text"], has_letters=run["role"] == b"latin")
