"""The guard against features that we don't know of: are a file's words in the text we got?"""

import re
from collections.abc import Iterable, Iterator, Sequence

# The end of a pattern for `sample`: the start of the text that follows a tag of XML.
XML_TEXT = rb"([^<]{3,200})"

_PROBES = 32
_MISSING_SHARE = 0.1
# How XML writes a special character, and how Excel writes a control character.
_ESCAPE = re.compile(r"&#?\w+;?|_x\w{4}_")
# Markdown escapes some signs, and never a letter or a digit.
_WORD = re.compile(r"[^\W_]{3,}")


def sample(pattern: re.Pattern[bytes], stored: bytes) -> Iterator[bytes]:
    """Give what a pattern's group captures in about 32 matches, spread evenly over a file."""
    step = len(stored) // _PROBES
    at = 0
    while found := pattern.search(stored, at):
        yield found[1]
        at = max(found.end(), at + step)


def longest_words(texts: Iterable[bytes]) -> list[str]:
    """Take the longest word of each text that has any."""
    words = (_WORD.findall(_ESCAPE.sub(" ", text.decode(errors="replace"))) for text in texts)
    return [max(each, key=len) for each in words if each]


def sampled_words(pattern: re.Pattern[bytes], stored: bytes) -> list[str]:
    """Take a word from each of some texts of a file, which a pattern's group captures."""
    return longest_words(sample(pattern, stored))


def lacks_words(markdown: str, words: Sequence[str]) -> bool:
    """Tell whether a text lacks over a tenth of the sampled words."""
    # Emphasis may start in mid-word.
    text = markdown.replace("*", "").replace("~", "")
    return sum(word not in text for word in words) > _MISSING_SHARE * len(words)
