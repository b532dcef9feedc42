"""The pass for OpenDocument: drop hidden text and furigana, and gather a workbook's text boxes."""

import re
from collections.abc import Iterator
from html import unescape

from .package import Package
from .prepared import HIDDEN_CELLS_NOTE, HIDDEN_TEXT_NOTE, Prepared
from .words import sampled_words

_READING = re.compile(rb"<text:ruby-text\b[^<>]*(?<!/)>.*?</text:ruby-text>", re.S)
_HIDDEN_CELLS = re.compile(rb'table:(?:visibility="(?:collapse|filter)|display="false)')
_STYLE_NAME = re.compile(rb'style:name="([^"]*)"')
_STYLE_IN_USE = re.compile(rb'style-name="([^"]*)"')
_SHAPE = re.compile(
    rb"<draw:(custom-shape|text-box|rect|ellipse)\b[^<>]*(?<!/)>.*?</draw:\1>", re.S
)
_PARAGRAPH = re.compile(rb"<text:p\b[^<>]*(?<!/)>(.*?)</text:p>", re.S)
_SPACE = re.compile(rb"<text:(?:s|tab|line-break)\b[^<>]*/>")
_TAG = re.compile(rb"<[^<>]*>")
_BETWEEN_TAGS = re.compile(rb">[^<]+")
_TEXT_OPENING = rb"<text:(?:p|h|span)(?: [^<>]*)?>"
# What is left out on purpose: comments, deleted text, and a slide's footer.
_UNREAD = re.compile(
    rb"<(office:annotation|text:tracked-changes)[ >].*?</\1>"
    rb'|presentation:class="(?:footer|header|date-time|page-number)".*?</draw:frame>',
    re.S,
)


def prepare(package: Package) -> Prepared:
    """Mend the content of a text or a presentation, or read the shapes of a workbook."""
    content = package.text_parts["content.xml"]
    if b"spreadsheet" in package.read("mimetype"):
        notes = [HIDDEN_CELLS_NOTE] if _HIDDEN_CELLS.search(content) else []
        return Prepared(package.packed(), notes, list(_shape_texts(content)))
    content = _READING.sub(b"", content)
    shown = _without_hidden_text(content)
    package.replace("content.xml", shown)
    notes = [HIDDEN_TEXT_NOTE] if shown != content else []
    words = sampled_words(_UNREAD.sub(b"", shown), _TEXT_OPENING)
    return Prepared(package.packed(), notes, stored_words=words)


def _shape_texts(content: bytes) -> Iterator[str]:
    if b"<draw:" not in content:
        return
    hidden = _styles_with(b'table:display="false"', content)
    for sheet in content.split(b"<table:table ")[1:]:
        style = _STYLE_IN_USE.search(sheet.partition(b">")[0])
        if not (style and style[1] in hidden):
            for shape in _SHAPE.finditer(sheet):
                lines = _PARAGRAPH.findall(_SPACE.sub(b" ", shape[0]))
                yield unescape(_TAG.sub(b"", b"\n".join(lines)).decode(errors="replace"))


def _styles_with(attribute: bytes, content: bytes) -> list[bytes]:
    """Give the names of the styles that have an attribute."""
    if attribute not in content:
        return []
    styles = (each.partition(b"</style:style>")[0] for each in content.split(b"<style:style ")[1:])
    names = (_STYLE_NAME.search(style) for style in styles if attribute in style)
    return [name[1] for name in names if name]


def _without_hidden_text(content: bytes) -> bytes:
    for style in _styles_with(b'text:display="none"', content):
        element = rb'<text:(span|p|h) [^<>]*style-name="%s"[^<>]*(?<!/)>.*?</text:\1>'
        content = re.sub(element % re.escape(style), _emptied, content, flags=re.S)
    return content


def _emptied(element: re.Match[bytes]) -> bytes:
    return _BETWEEN_TAGS.sub(b">", element[0])
