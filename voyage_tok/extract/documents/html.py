"""Read a web page as the text that a person sees, on selectolax.

Walking a tree in Python is slow, so the parser joins the text. Before it does, each block is
wrapped in marks, which are then turned into line breaks and tabs.
"""

import re
from functools import lru_cache
from typing import TYPE_CHECKING

from ...find.omission import SkipError
from ..isolation import isolated
from ..source import Content, Source
from .document import Extraction, contents_of, decoded, whole

if TYPE_CHECKING:
    from selectolax.lexbor import LexborHTMLParser, LexborNode

# The parser leaves no NUL in a page's text, so every mark starts with one.
_PARAGRAPH, _LINE, _BREAK, _TAB = b"\0P", b"\0L", b"\0B", b"\0T"
_VERBATIM_START, _VERBATIM_END = b"\0<", b"\0>"
# Between those two, white space is spelled so, and survives the collapsing of the rest.
_KEPT_SPACE = {b" ": b"\0s", b"\n": b"\0n", b"\t": b"\0t"}
_RUN_OF_MARKS = re.compile(rb"(\0[PLBT](?: ?\0[PLBT])* ?)")
_VERBATIM_EDGE = re.compile(rb"\0([<>])")

_PARAGRAPH_TAGS = "p h1 h2 h3 h4 h5 h6 blockquote table ul ol dl hr title article section figure"
_LINE_TAGS = (
    "div li dt dd tr caption figcaption header footer nav main aside form fieldset legend details "
    "summary dialog center option menu hgroup search address"
)
# For each tag, what goes before its element and what goes after it.
_MARKS: dict[str | None, tuple[bytes, bytes]] = {
    **dict.fromkeys(_PARAGRAPH_TAGS.split(), (_PARAGRAPH, _PARAGRAPH)),
    **dict.fromkeys(_LINE_TAGS.split(), (_LINE, _LINE)),
    **dict.fromkeys(
        ("pre", "textarea", "listing", "xmp", "plaintext"),
        (_PARAGRAPH + _VERBATIM_START, _VERBATIM_END + _PARAGRAPH),
    ),
    **dict.fromkeys(("button", "input", "text"), (b" ", b" ")),
    **dict.fromkeys(("td", "th"), (b"", _TAB)),
    "br": (b"", _BREAK),
}
# Elements of which all or a part is not shown.
_UNSEEN_TAGS = frozenset(
    "script style template iframe noembed noframes datalist rp noscript annotation svg".split()
)
# XHTML may write <script/>. To an HTML parser that stays open, and swallows the rest of the page.
_SELF_CLOSED = re.compile(
    r"<(?=[sStTiInN])(script|style|title|textarea|template|iframe|noscript)(\s[^<>]*|)/>"
    r"(?!(?:[^<]++|<(?!/?\1))*+</)",
    re.I,
)
_HIDING_STYLE = re.compile(r"(?:^|;)\s*(?:display\s*:\s*none|visibility\s*:\s*hidden)", re.I)
_VERBATIM_STYLE = re.compile(r"white-space\s*:\s*pre", re.I)
# A longer <noscript> is not a plea for JavaScript, but the page itself.
_NOTICE_CHARS = 500

_COMMENT_OR_CHARSET = re.compile(
    rb"<!--.*?(?:-->|\Z)|<(?:meta\s[^<>]*?charset|\?xml\s[^<>]*?encoding)\s*=[\s\"']*([\w:.-]+)",
    re.I | re.S,
)
_CHARSET_BYTES = 1 << 16
# Pages parse fast, so one that stalls the parser can be failed sooner than other documents.
_SHARE_OF_TIME_LIMIT = 0.2


def read(source: Source) -> list[Content]:
    """Read a web page as one text."""
    return contents_of(extract(whole(source), source.reading.encoding))


def extract(data: bytes, encoding: str) -> Extraction:
    """Extract a page's text in the subprocess. Skip a page that shows none."""
    page = isolated(parse, data, None, encoding, share=_SHARE_OF_TIME_LIMIT)
    if not page.text:
        raise SkipError(
            "is a web page with no visible text. To count its markup and scripts, "
            "pass --format text."
        )
    return page


def parse(data: bytes, charset: str | None, encoding: str) -> Extraction:
    """Extract a page's text in this process. A `charset` from outside wins over the page's own."""
    from selectolax.lexbor import LexborHTMLParser, SelectolaxError

    markup = decoded(data, charset or _declared_charset(data), encoding)
    try:
        page = LexborHTMLParser(_SELF_CLOSED.sub(r"<\1\2></\1>", markup))
    except SelectolaxError as error:  # Any text is HTML, so only memory can fail.
        raise MemoryError from error
    assert page.root
    _apply_tags(page.root)
    hidden_chars = _apply_styles(page)
    text = _laid_out(page.root.text().encode()).decode().strip()
    if hidden_chars > max(len(text), _NOTICE_CHARS):
        return Extraction(text, ["has most of its text in hidden elements, which is not counted."])
    return Extraction(text)


def _apply_tags(root: "LexborNode") -> None:
    """Mark where blocks start and end, and remove the elements that are never shown."""
    unseen = []
    for node in root.traverse():
        tag = node.tag
        if marks := _MARKS.get(tag):
            before, after = marks
            if before:
                node.insert_before(before)
            node.insert_after(after)
        elif tag in _UNSEEN_TAGS:
            unseen.append(node)
    # Innermost first, so that no node is touched after its parent is gone.
    for node in reversed(unseen):
        for part in _unseen_parts(node):
            part.decompose(recursive=False)


def _unseen_parts(node: "LexborNode") -> list["LexborNode"]:
    """Give what to remove for an element of `_UNSEEN_TAGS`: as a rule, the element itself."""
    tag = node.tag
    if tag == "svg":
        return node.css("title, desc, metadata")
    if tag == "annotation" and "tex" in (node.attrs.get("encoding") or "").lower() and node.parent:
        # A formula's TeX stands for its bare symbols, which would read x² as x2.
        return [each for each in node.parent.iter() if each.tag != tag]
    if tag == "noscript" and _chars_in(node) > _NOTICE_CHARS:
        return []
    return [node]


def _apply_styles(page: "LexborHTMLParser") -> int:
    """Heed each element's own `hidden` and `style`. Return how many characters they hide."""
    hidden_chars = 0
    for node in reversed(page.css("[hidden], [style]")):
        style = node.attrs.get("style") or ""
        # A browser's search reveals what is hidden "until-found".
        has_hidden = node.attrs.get("hidden", "until-found") != "until-found"
        if (has_hidden or _HIDING_STYLE.search(style)) and not _is_seen_anyway(node):
            hidden_chars += _chars_in(node)
            node.decompose(recursive=False)
        elif node.tag != "html" and _VERBATIM_STYLE.search(style):
            node.insert_before(_VERBATIM_START)
            node.insert_after(_VERBATIM_END)
    return hidden_chars


def _chars_in(node: "LexborNode") -> int:
    return len(" ".join(node.text().split()))


def _is_seen_anyway(node: "LexborNode") -> bool:
    """Tell a whole page, which a script will show, or a formula, which a picture stands for."""
    return node.tag in ("html", "body") or (node.tag == "span" and bool(node.css_first("math")))


def _laid_out(marked: bytes) -> bytes:
    """Collapse white space, and turn the marks into line breaks and tabs.

    It works on bytes, whose white space is HTML's: a no-break space stays.
    """
    collapsed = b" ".join(_with_kept_space(marked).split())
    pieces = _RUN_OF_MARKS.split(collapsed)
    texts, marks = pieces[::2], pieces[1::2]
    pieces[::2] = map(bytes.rstrip, texts)
    pieces[1::2] = map(_separator, marks)
    text = b"".join(pieces)
    for space, spelling in _KEPT_SPACE.items():
        text = text.replace(spelling, space)
    return text


def _with_kept_space(marked: bytes) -> bytes:
    """Respell the white space of verbatim stretches, which can nest, and drop their edges."""
    first, *rest = _VERBATIM_EDGE.split(marked)
    texts, depth = [first], 0
    for edge, text in zip(rest[::2], rest[1::2], strict=True):
        depth += 1 if edge == b"<" else -1
        if depth:
            for space, spelling in _KEPT_SPACE.items():
                text = text.replace(space, spelling)
        texts.append(text)
    return b"".join(texts)


@lru_cache(maxsize=1_024)
def _separator(marks: bytes) -> bytes:
    """Give the widest gap that any of some neighbouring marks asks for."""
    if _PARAGRAPH in marks or marks.count(_BREAK) > 1:
        return b"\n\n"
    return b"\n" if _LINE in marks or _BREAK in marks else b"\t"


def _declared_charset(data: bytes) -> str | None:
    for found in _COMMENT_OR_CHARSET.finditer(data, 0, _CHARSET_BYTES):
        if found[1]:
            charset = found[1].decode()
            # The declaration could be read as ASCII, so the page is not UTF-16.
            return "utf-8" if charset.lower().startswith(("utf-16", "unicode")) else charset
    return None
