"""The guard against features that we don't know of: are a file's words in the text we got?"""

import re
from collections.abc import Sequence

_PROBES = 32
_MISSING_SHARE = 0.1
_ENTITY = re.compile(r"&#?\w+;")
# Markdown escapes some signs, and never a letter or a digit.
_WORD = re.compile(r"[^\W_]{3,}")


def sampled_words(xml: bytes, opening: bytes) -> list[str]:
    """Take the longest word of some texts, spread evenly. Each follows a tag like `opening`."""
    next_text = re.compile(opening + rb"([^<]{3,200})")
    step = len(xml) // _PROBES
    words = []
    at = 0
    while found := next_text.search(xml, at):
        text = _ENTITY.sub(" ", found[1].decode(errors="ignore"))
        if candidates := _WORD.findall(text):
            words.append(max(candidates, key=len))
        at = max(found.end(), at + step)
    return words


def lacks_words(text: str, words: Sequence[str]) -> bool:
    """Tell whether a text lacks over a tenth of the sampled words."""
    return sum(word not in text for word in words) > _MISSING_SHARE * len(words)
