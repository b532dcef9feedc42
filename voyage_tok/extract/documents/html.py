"""A web page as the text that a reader sees, on selectolax."""

import re
from functools import lru_cache
from typing import TYPE_CHECKING

from ..isolation import isolated
from ..source import Content, Source
from .document import decoded, one_text, whole

if TYPE_CHECKING:
    from selectolax.lexbor import LexborHTMLParser, LexborNode

_DOUBTFUL = frozenset(
    "script style template iframe noembed noframes datalist rp noscript annotation svg".split()
)
_PARAGRAPHS = "p h1 h2 h3 h4 h5 h6 blockquote table ul ol dl hr title article section figure"
_LINES = (
    "div li dt dd tr caption figcaption header footer nav main aside form fieldset legend details "
    "summary dialog center option menu hgroup search address"
)
# The parser leaves no NUL in a page's text, so NUL can mark where elements start and end.
_VERBATIM = b"\0P\0<", b"\0>\0P"
_MARKS: dict[str | None, tuple[bytes, bytes]] = {
    **dict.fromkeys(_PARAGRAPHS.split(), (b"\0P", b"\0P")),
    **dict.fromkeys(_LINES.split(), (b"\0L", b"\0L")),
    **dict.fromkeys(("pre", "textarea", "listing", "xmp", "plaintext"), _VERBATIM),
    **dict.fromkeys(("button", "input", "text"), (b" ", b" ")),
    **dict.fromkeys(("td", "th"), (b"", b"\0T")),
    "br": (b"", b"\0B"),
}
_BREAK = re.compile(rb"(\0[PLBT](?: ?\0[PLBT])* ?)")
_VERBATIM_EDGE = re.compile(rb"\0([<>])")
_KEPT_SPACE = (b" ", b"\0s"), (b"\n", b"\0n"), (b"\t", b"\0t")
_HIDING = re.compile(r"(?:^|;)\s*(?:display\s*:\s*none|visibility\s*:\s*hidden)", re.I)
_PRESERVING = re.compile(r"white-space\s*:\s*pre", re.I)
# A longer <noscript> is not a plea for JavaScript, but the page itself.
_NOTICE_CHARS = 500
_CHARSET = re.compile(
    rb"<!--.*?(?:-->|\Z)|<(?:meta\s[^<>]*?charset|\?xml\s[^<>]*?encoding)\s*=[\s\"']*([\w:.-]+)",
    re.I | re.S,
)
_CHARSET_BYTES = 1 << 16


def read(source: Source) -> list[Content]:
    return read_bytes(whole(source), source)


def read_bytes(data: bytes, source: Source) -> list[Content]:
    text, hidden = isolated(page_text, data, None, source.reading.encoding, share=0.2)
    if hidden > max(len(text), _NOTICE_CHARS):
        source.notes.append("has most of its text in hidden elements, which is not counted.")
    return one_text(text)


def page_text(data: bytes, charset: str | None, encoding: str) -> tuple[str, int]:
    """The text, and how many more characters are hidden. `charset` wins over the page's own."""
    from selectolax.lexbor import LexborHTMLParser, SelectolaxError

    try:
        page = LexborHTMLParser(decoded(data, charset or _declared(data), encoding))
    except SelectolaxError as error:  # Any text is HTML, so only memory can fail.
        raise MemoryError from error
    assert page.root
    doubtful = []
    for node in page.root.traverse():
        tag = node.tag
        if marks := _MARKS.get(tag):
            if marks[0]:
                node.insert_before(marks[0])
            node.insert_after(marks[1])
        elif tag in _DOUBTFUL:
            doubtful.append(node)
    for node in reversed(doubtful):
        for unseen in _unseen(node):
            unseen.decompose(recursive=False)
    hidden = _apply_styles(page)
    return _laid_out(page.root.text().encode()).decode().strip(), hidden


def _unseen(node: "LexborNode") -> list["LexborNode"]:
    tag = node.tag
    if tag == "svg":
        return node.css("title, desc, metadata")
    if tag == "annotation" and "tex" in (node.attrs.get("encoding") or "").lower() and node.parent:
        # A formula's TeX stands for its bare symbols, which would read x² as x2.
        return [each for each in node.parent.iter() if each.tag != tag]
    if tag == "noscript" and len(" ".join(node.text().split())) > _NOTICE_CHARS:
        return []
    return [node]


def _apply_styles(page: "LexborHTMLParser") -> int:
    hidden = 0
    # Innermost first.
    for node in reversed(page.css("[hidden], [style]")):
        style = node.attrs.get("style") or ""
        is_hidden = node.attrs.get("hidden", "until-found") != "until-found" or _HIDING.search(
            style
        )
        if is_hidden and not _is_seen_anyway(node):
            hidden += len(" ".join(node.text().split()))
            node.decompose(recursive=False)
        elif node.tag != "html" and _PRESERVING.search(style):
            node.insert_before(b"\0<")
            node.insert_after(b"\0>")
    return hidden


def _is_seen_anyway(node: "LexborNode") -> bool:
    """A hidden page waits for a script to show it. A hidden formula has a picture beside it."""
    return node.tag in ("html", "body") or (node.tag == "span" and bool(node.css_first("math")))


def _laid_out(marked: bytes) -> bytes:
    """As bytes, whose white space is HTML's: a no-break space stays."""
    pieces, depth = _VERBATIM_EDGE.split(marked), 0
    for at in range(1, len(pieces), 2):
        depth += 1 if pieces[at] == b"<" else -1
        for space, kept in _KEPT_SPACE if depth else ():
            pieces[at + 1] = pieces[at + 1].replace(space, kept)
    pieces = _BREAK.split(b" ".join(b"".join(pieces[::2]).split()))
    pieces[::2] = map(bytes.rstrip, pieces[::2])
    pieces[1::2] = map(_separator, pieces[1::2])
    text = b"".join(pieces)
    for space, kept in _KEPT_SPACE:
        text = text.replace(kept, space)
    return text


@lru_cache(maxsize=1_024)
def _separator(marks: bytes) -> bytes:
    if b"P" in marks or marks.count(b"B") > 1:
        return b"\n\n"
    return b"\n" if b"L" in marks or b"B" in marks else b"\t"


def _declared(data: bytes) -> str:
    labels = (found[1] for found in _CHARSET.finditer(data, 0, _CHARSET_BYTES))
    label = next(filter(None, labels), b"").decode()
    # It could be read as ASCII, so it is not UTF-16.
    return "utf-8" if label.lower().startswith(("utf-16", "unicode")) else label
