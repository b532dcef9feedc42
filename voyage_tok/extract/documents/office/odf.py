"""The pass for OpenDocument: drop hidden text and furigana, spell out symbols, read text boxes."""

import re
from collections.abc import Iterator
from html import unescape

from .package import Package
from .prepared import HIDDEN_CELLS_NOTE, HIDDEN_TEXT_NOTE, Prepared
from .styles import Style, styles_with_format
from .symbols import xml_from_symbol_font
from .words import XML_TEXT, sampled_words

_FURIGANA = re.compile(rb"<text:ruby-text\b[^<>]*(?<!/)>.*?</text:ruby-text>", re.S)
_HIDDEN_CELLS = re.compile(rb'table:(?:visibility="(?:collapse|filter)|display="false)')
_STYLE = re.compile(rb"<style:style ([^<>]*)(?:(?<=/)>|>(.*?)</style:style>)", re.S)
_SHAPE = re.compile(
    rb"<draw:(custom-shape|text-box|rect|ellipse)\b[^<>]*(?<!/)>.*?</draw:\1>", re.S
)
_PARAGRAPH = re.compile(rb"<text:p\b[^<>]*(?<!/)>(.*?)</text:p>", re.S)
_SPAN = re.compile(rb'(?P<tag><text:span text:style-name="(?P<style>[^"]*)">)(?P<text>[^<]+)')
_SPACE = re.compile(rb"<text:(?:s|tab|line-break)\b[^<>]*/>")
_TAG = re.compile(rb"<[^<>]*>")
_BETWEEN_TAGS = re.compile(rb"(?<=>)[^<]+")
_TEXT_START = re.compile(rb"<text:(?:p|h|span)(?: [^<>]*)?>" + XML_TEXT)
_CELL_START = re.compile(rb'office:value-type="string"[^<>]*>\s*<text:p>' + XML_TEXT)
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
        text_boxes = list(_shape_texts(content))
        if _HIDDEN_CELLS.search(content):
            return Prepared(package.packed(), [HIDDEN_CELLS_NOTE], text_boxes)
        words = sampled_words(_CELL_START, content)
        return Prepared(package.packed(), text_boxes=text_boxes, stored_words=words)

    styles = package.read("styles.xml") + content
    content = _FURIGANA.sub(b"", content)
    if in_symbol := _styles_with(b"style:font-name", b"Symbol", styles):
        content = _SPAN.sub(lambda span: _spelled_out(span, in_symbol), content)
    shown = content
    for style in _styles_with(b"text:display", b"none", styles):
        element = rb'<text:(span|p|h) [^<>]*style-name="%s"[^<>]*(?<!/)>.*?</text:\1>'
        shown = re.sub(element % re.escape(style), _emptied, shown, flags=re.S)
    package.replace("content.xml", shown)
    notes = [HIDDEN_TEXT_NOTE] if shown != content else []
    words = sampled_words(_TEXT_START, _UNREAD.sub(b"", shown))
    return Prepared(package.packed(), notes, stored_words=words)


def _shape_texts(content: bytes) -> Iterator[str]:
    """Give the text of each shape on a shown sheet."""
    if b"<draw:" not in content:
        return
    hidden = _styles_with(b"table:display", b"false", content)
    for sheet in content.split(b"<table:table ")[1:]:
        if _attribute(b"table:style-name", sheet.partition(b">")[0]) not in hidden:
            for shape in _SHAPE.finditer(sheet):
                lines = _PARAGRAPH.findall(_SPACE.sub(b" ", shape[0]))
                yield unescape(_TAG.sub(b"", b"\n".join(lines)).decode(errors="replace"))


def _styles_with(attribute: bytes, value: bytes, xml: bytes) -> set[bytes]:
    """Give the names of the styles in which an attribute has a value, their own or inherited."""
    if b'%s="%s"' % (attribute, value) not in xml:
        return set()
    styles = {}
    for tag, properties in _STYLE.findall(xml):
        own = _attribute(attribute, properties)
        parent = _attribute(b"style:parent-style-name", tag)
        styles[_attribute(b"style:name", tag)] = Style(parent, own == value if own else None)
    return styles_with_format(styles) - {b""}


def _attribute(name: bytes, tags: bytes) -> bytes:
    """Give an attribute's first value in some tags, or b"" if none has it."""
    return tags.partition(name + b'="')[2].partition(b'"')[0]


def _spelled_out(span: re.Match[bytes], styles_in_symbol: set[bytes]) -> bytes:
    if span["style"] not in styles_in_symbol:
        return span[0]
    return span["tag"] + xml_from_symbol_font(span["text"])


def _emptied(element: re.Match[bytes]) -> bytes:
    return _BETWEEN_TAGS.sub(b"", element[0])
