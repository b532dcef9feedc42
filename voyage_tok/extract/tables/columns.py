"""Which columns of a table, or keys of its records, hold the text."""

import random
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any

from ...error import InvalidRequestError
from ...find.omission import SkipError

SAMPLE_ROWS = 1_000
_FLAG = re.compile(r"\W*(true|false|yes|no|null|none|nan|nat|inf|n/?a)?\W*", re.IGNORECASE)
_LETTERS = re.compile(r"[^\W\d_]+")
_DIGIT = re.compile(r"\d")
# The only letters that numbers, dates and times have.
_DATE_WORD = re.compile(
    r"jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(t|tember)?"
    r"|oct(ober)?|(nov|dec)(ember)?|(mon|tues?|wed(nes)?|thu(rs?)?|fri|sat(ur)?|sun)(day)?"
    r"|[tze年月日時时分秒]|[ap]m|st|nd|rd|th|at|utc|gmt|[ecmp][sd]t|ces?t|[bij]st",
    re.IGNORECASE,
)
_FILE_NAME = r"\.[a-z][a-z0-9]{0,6}"
_REFERENCE = re.compile(
    rf"""
      (urn:uuid:|\{{)? [0-9a-f]{{8}} (-[0-9a-f]{{4}}){{3}} -[0-9a-f]{{12}} \}}?   # UUID
    | (0x|\w{{2,9}}[:-])? (?=[a-f]*\d) [0-9a-f]{{7,}}                             # hash, ObjectId
    | (ObjectId|UUID|ISODate) \( \S+ \)
    | ([a-z][\w+.-]{{0,20}}:// | www\. | mailto: | urn: | data:[\w.+-]+/) \S+
    | [\w.+'%-]{{1,64}} @ [\w-]+ \. [\w.-]+
    | (~?/ | \.\.?[/\\] | [a-z]:[/\\] | \\\\[\w.-]+\\) [\w.] [!-~]*                        # path
    | [\w.~:-]{{0,40}} [/\\] (?![*/ ]) [\w /\\.()&,+-]{{1,250}} {_FILE_NAME}
    | (?a: [\w.-]{{1,200}} {_FILE_NAME} | [\w.-]+ (/[\w.-]+){{2,}} /? )
    """,
    re.IGNORECASE | re.VERBOSE,
)
_BASE64 = re.compile(r"(?:[\w+/-]{60,76}\r?\n)*+[\w+/.-]*+={0,2}", re.ASCII)
_CASE_CHANGE = re.compile(r"[a-z][A-Z\d]|\d[A-Za-z]")
_ID_NAME = re.compile(r"(?i:(.*[\W_])?(id|uuid|guid))|.*[a-z]I[dD]")
_LABEL = re.compile(r"[!-~]{1,24}")
# Thai, Lao, Myanmar, Khmer, kana and Chinese, which put no spaces between words.
_UNSPACED = re.compile("[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u4e00-\u9fff]{5}")
# What exports write for a missing value.
_BLANKS = {None, "", " ", "NaN"} | {
    spell(word)
    for word in "- -- \u2013 \u2014 . ? n/a #n/a na <na> n.a. nan null (null) \\n nil none".split()
    for spell in (str.lower, str.upper, str.title)
}
_COLUMNS_SHOWN = 30
_TELLING_CHARS = 2_000
_TELLING_VALUES = 100


class NoColumnError(InvalidRequestError):
    """The table lacks what was asked for."""


def fold(name: str) -> str:
    return name.strip().casefold()


def is_words(value: object) -> bool:
    """Whether a value is text to embed, rather than a number, a date, a flag or a reference."""
    if not isinstance(value, str):
        return False
    # The start of a long value tells as much as all of it.
    value = value.strip()[:_TELLING_CHARS]
    return not (is_figure(value) or _REFERENCE.fullmatch(value) or _is_base64(value))


def is_figure(value: str) -> bool:
    """A number, a date, a flag or nothing."""
    if _DIGIT.search(value):
        return all(_DATE_WORD.fullmatch(word[0]) for word in _LETTERS.finditer(value))
    return bool(_FLAG.fullmatch(value if len(value) < 40 else "long"))


def _is_base64(value: str) -> bool:
    """Unlike a long word, it is padded, or changes between cases and digits all the time."""
    if len(value) < 8 or not _BASE64.fullmatch(value):
        return False
    changes, small = len(_CASE_CHANGE.findall(value)), sum(map(str.islower, value))
    is_random = changes >= min(len(value) / 8, 12) and small < 0.7 * len(value)
    return (value.endswith("=") and not value.islower()) or (len(value) >= 16 and is_random)


def find_column(names: Sequence[str], name: str, option: str = "--field (field=)") -> int:
    """Letter case matters only where it tells two columns apart."""
    found = [place for place, each in enumerate(names) if each == name] or [
        place for place, each in enumerate(names) if fold(each) == fold(name)
    ]
    if len(found) != 1:
        cause = "more than one column" if found else "no column"
        raise (InvalidRequestError if found else NoColumnError)(
            f"has {cause} named {name!r}. Its first rows have {listing(names)}: "
            f"pass one as {option}."
        )
    return found[0]


def only_text_column(names: Sequence[str], samples: Mapping[int, Sequence[Any]]) -> int:
    """The place of the one column, among those sampled, that holds text."""
    filled = {n: [v for v in values if v is not None and v != ""] for n, values in samples.items()}
    texts = [n for n, values in filled.items() if holds_text(names[n], values)]
    texts = [n for n in texts if not _is_metadata(names[n], filled[n])] or texts
    if not texts and (some := [names[n] for n in filled if has_any_text(names[n], filled[n])]):
        raise stray_text(some)
    if not texts:
        raise SkipError(
            f"has no text column: {listing(names)} hold numbers, dates, ids, links, bytes or "
            "nothing. To count one anyway, name it with --field (field=)."
        )
    if len(texts) > 1:
        raise InvalidRequestError(
            f"has more than one text column: {listing([names[place] for place in texts])}. "
            f"Choose with --field (field=) among its columns: {listing(names)}."
        )
    return texts[0]


def stray_text(names: Sequence[str]) -> InvalidRequestError:
    return InvalidRequestError(
        f"has text in only some rows of {listing(names)}, and no column that plainly is the "
        "text. Choose one with --field (field=), or leave the file out with --exclude."
    )


def late_rivals(chosen: str, names: Sequence[str], unit: str) -> InvalidRequestError:
    return InvalidRequestError(
        f"has more than one text column: {chosen!r}, and in later {unit} {listing(names)}. "
        "Choose with --field (field=)."
    )


def passed_over(names: Sequence[str]) -> str:
    return f"has less text in {listing(names)}, which was passed over. --field can add it."


def are_blank(values: Iterable[Any]) -> bool:
    return _BLANKS.issuperset(values)


def holds_text(name: str, values: Sequence[Any]) -> bool:
    """A stray "tbd" doesn't make text of numbers, nor does a footnote."""
    values = [value for value in values if value not in _BLANKS]
    footnotes = 2 + min(len(values), _TELLING_VALUES) // 50
    if any(islice(_sentences(values), footnotes, None)):
        return True
    if len(values) > _TELLING_VALUES:
        # A stride would miss what recurs with its period.
        values = random.Random(0).sample(values, _TELLING_VALUES)
    words = list(filter(is_words, values))
    if _ID_NAME.fullmatch(name.strip()) and all(
        word.isascii() and " " not in word for word in words
    ):
        return False
    return len(words) > 0.3 * len(values)


def has_any_text(name: str, values: Sequence[Any]) -> bool:
    """Whether the column is reason enough not to skip its table."""
    # Most such columns are numbers, which this tells at once.
    joined = "".join(filter(None, values))
    if joined.isascii() and joined.lower() == joined.upper():
        return False
    return any(_sentences(values)) or holds_text(name, values)


def has_phrases(values: Iterable[Any]) -> bool:
    return any(v and (" " in v or not v.isascii()) and is_words(v) for v in values)


def _sentences(values: Iterable[Any]) -> Iterator[str]:
    for value in filter(None, values):
        is_long = " " in value and len(value.split(None, 3)) > 3
        if (is_long or (not value.isascii() and _UNSPACED.search(value))) and is_words(value):
            yield value


def _is_metadata(name: str, values: Sequence[Any]) -> bool:
    """Ids, and one-word labels that repeat, such as a language."""
    filled = [value for value in values if isinstance(value, str)]
    if _ID_NAME.fullmatch(name.strip()):
        return all(len(value.split(None, 3)) <= 3 for value in filled)
    labels = set(filled)
    return len(filled) >= max(20, 4 * len(labels)) and all(map(_LABEL.fullmatch, labels))


def listing(names: Sequence[str]) -> str:
    shown = ", ".join(repr(name[:60]) for name in names[:_COLUMNS_SHOWN])
    return f"{shown}, ..." if len(names) > _COLUMNS_SHOWN else shown or "none"
