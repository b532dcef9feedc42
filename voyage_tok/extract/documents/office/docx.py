"""The pass for .docx: rewrite what the library would drop, and drop what Word would not show.

It works on the XML's bytes. A tree of them would take longer than the conversion itself.
"""

import re
from html import escape

from .package import Package
from .prepared import HIDDEN_TEXT_NOTE, Prepared
from .styles import Style, styles_with_format
from .symbols import symbol, xml_from_symbol_font
from .words import XML_TEXT, sampled_words

_TEXT_OPENING = rb"<w:t(?: [^<>]*)?(?<!/)>"
_TEXT = re.compile(rb"(%s)([^<]+)" % _TEXT_OPENING)
_TEXT_START = re.compile(_TEXT_OPENING + XML_TEXT)
_CONTENT = re.compile(_TEXT.pattern + rb"</w:t>|<w:(?:sym|noBreakHyphen)\b[^<>]*/>")
# From inside a run's properties to its end. It fails from those of a paragraph's mark or a control.
_REST_OF_RUN = rb"(?:(?!</w:pPr>|</?w:r[ >]).)*+</w:r>"
_VANISH = rb'<w:vanish(?: w:val="(?:1|true|on)")? ?/>'
_SHOWN = re.compile(rb'<w:vanish w:val="(?:0|false|off)"')
_HIDDEN_RUN = re.compile(_VANISH + _REST_OF_RUN, re.S)
_RUN = re.compile(rb"<w:r[ >]" + _REST_OF_RUN, re.S)
_STYLE_ID = re.compile(rb'w:styleId="([^"]*)"')
_PARENT_STYLE = re.compile(rb'<w:basedOn w:val="([^"]*)"')
_PREFIX = re.compile(rb'xmlns:(\w+)="[^"]*/wordprocessingml/(?:2006/)?main"')
# A tracked change of format keeps the old format, which no longer applies.
_FORMER_PROPERTIES = re.compile(rb"<w:rPrChange [^<>]*(?<!/)>.*?</w:rPrChange>", re.S)
_MOVED_AWAY = re.compile(rb"<w:moveFrom [^<>]*(?<!/)>.*?</w:moveFrom>", re.S)

_RUN_IN_SYMBOL = re.compile(rb'w:ascii="Symbol"' + _REST_OF_RUN, re.S)
_SYMBOL = re.compile(
    rb'<w:sym (?=[^<>]*w:font="([^"]*)")(?=[^<>]*w:char="([0-9A-Fa-f]{1,4})")[^<>]*/>'
)
_HYPHEN = re.compile(rb"<w:noBreakHyphen ?/>")
_FURIGANA = re.compile(rb"<w:ruby>.*?<w:rubyBase>(.*?)</w:rubyBase>\s*</w:ruby>", re.S)
# The library writes a picture's description in its place, with no space before the next word.
_PICTURE_BEFORE_WORD = re.compile(
    rb' descr="[^"]++"(?:[^<]++|<(?!/w:drawing>))*+</w:drawing>'
    rb"(?=(?:<(?!/w:p>|w:(?:t|tab|br|drawing)\b)[^<>]*>)*+%s\w)" % _TEXT_OPENING
)
_WORD_ART = re.compile(rb'<v:textpath [^<>]*\bstring="([^"]+)"[^<>]*/>')
_WRAPPED_ROW = re.compile(rb"</w:tr>\s*(?:<[^<>]*/>\s*)*+</w:(?:sdtContent|customXml)>")
# A wrapper's properties can stay, since the library passes over them.
_WRAPPER_TAG = re.compile(rb"</?w:(?:sdt|sdtContent|customXml)(?: [^<>]*)?>")
_EMBEDDED_BODY = re.compile(
    rb'<w:altChunk [^<>]*\w:id="([^"]+)"[^<>]*?(?:/>|>.*?</w:altChunk>)', re.S
)


def prepare(package: Package) -> Prepared:
    """Mend the body and the notes of a Word file."""
    hidden_styles = _hidden_styles(package.read("word/styles.xml"))
    notes = []
    embedded = {}
    for name, stored in list(package.text_parts.items()):
        stored = _with_usual_prefix(stored)
        part = _without_hidden_text(stored, hidden_styles)
        if part != stored:
            notes = [HIDDEN_TEXT_NOTE]
        for sign, rewrite in _REWRITES.items():
            if sign in part:
                part = rewrite(part)
        if b"altChunk" in part:
            links = package.links(name)
            for key in _EMBEDDED_BODY.findall(part):
                embedded[_stand_in(name, key)] = package.read(links.get(key.decode(), ""))
            part = _with_stand_ins(part, name)
        package.replace(name, part)
    body = b"".join(part for name, part in package.text_parts.items() if "document" in name)
    if b"moveFrom" in body:
        body = _MOVED_AWAY.sub(b"", body)
    words = sampled_words(_TEXT_START, body)
    return Prepared(package.packed(), notes, embedded=embedded, stored_words=words)


def _with_usual_prefix(part: bytes) -> bytes:
    """Give Word's elements the prefix "w:", which a script may have turned into "ns0:"."""
    found = _PREFIX.search(part)
    if not found or b"xmlns:w=" in part:
        return part
    in_tags = re.compile(rb"(?<=[</\s:])%s(?=[:=][^<>]*>)" % found[1])
    return in_tags.sub(b"w", part)


def _hidden_styles(xml: bytes) -> set[bytes]:
    """Give the ids of the styles that hide their text."""
    if b":vanish" not in xml:
        return set()
    styles = {}
    for style in _with_usual_prefix(xml).split(b"<w:style ")[1:]:
        if name := _STYLE_ID.search(style):
            parent = _PARENT_STYLE.search(style)
            is_on = not _SHOWN.search(style) if b"<w:vanish" in style else None
            styles[name[1]] = Style(parent[1] if parent else None, is_on)
    return styles_with_format(styles)


def _without_hidden_text(part: bytes, hidden_styles: set[bytes]) -> bytes:
    """Empty the runs that are hidden by their own format, their style or their paragraph's."""
    hidden_styles = {style for style in hidden_styles if b'Style w:val="%s"' % style in part}
    if not (hidden_styles or b"w:vanish" in part):
        return part
    current = _FORMER_PROPERTIES.sub(b"", part)
    shown = _HIDDEN_RUN.sub(_emptied, current)
    for style in map(re.escape, hidden_styles):
        styled_run = re.compile(rb'<w:rStyle w:val="%s"%s' % (style, _REST_OF_RUN), re.S)
        styled_paragraph = re.compile(rb'<w:pStyle w:val="%s".*?</w:p>' % style, re.S)
        shown = styled_run.sub(_emptied, shown)
        shown = styled_paragraph.sub(lambda paragraph: _RUN.sub(_emptied, paragraph[0]), shown)
    return part if shown == current else shown


def _emptied(run: re.Match[bytes]) -> bytes:
    """Remove a run's characters, unless it overrules the style that hides them."""
    return run[0] if _SHOWN.search(run[0]) else _CONTENT.sub(b"", run[0])


def _with_plain_symbols(part: bytes) -> bytes:
    return _SYMBOL.sub(_inserted_symbol, part)


def _without_symbol_font(part: bytes) -> bytes:
    current = _FORMER_PROPERTIES.sub(b"", part)
    return _RUN_IN_SYMBOL.sub(lambda run: _TEXT.sub(_from_symbol_font, run[0]), current)


def _with_plain_hyphens(part: bytes) -> bytes:
    return _HYPHEN.sub(b"<w:t>-</w:t>", part)


def _without_furigana(part: bytes) -> bytes:
    """Put the runs of the word in place of the word and its reading, which lie within a run."""
    return _FURIGANA.sub(rb"</w:r>\1<w:r>", part)


def _with_word_art_as_text_box(part: bytes) -> bytes:
    return _WORD_ART.sub(rb"<w:txbxContent>%s</w:txbxContent>" % _paragraph(rb"\1"), part)


def _with_space_after_pictures(part: bytes) -> bytes:
    return _PICTURE_BEFORE_WORD.sub(rb'\g<0><w:t xml:space="preserve"> </w:t>', part)


def _with_bare_rows(part: bytes) -> bytes:
    """Remove the content controls, if any holds a row of a table."""
    return _WRAPPER_TAG.sub(b"", part) if _WRAPPED_ROW.search(part) else part


def _from_symbol_font(text: re.Match[bytes]) -> bytes:
    return text[1] + xml_from_symbol_font(text[2])


def _inserted_symbol(found: re.Match[bytes]) -> bytes:
    shown = symbol(found[1].decode(errors="replace"), int(found[2], 16))
    return b"<w:t>%s</w:t>" % escape(shown).encode()


def _with_stand_ins(part: bytes, name: str) -> bytes:
    """Put a word in each embedded file's place, for that file's text to replace later."""
    return _EMBEDDED_BODY.sub(lambda found: _paragraph(_stand_in(name, found[1]).encode()), part)


def _stand_in(name: str, key: bytes) -> str:
    """Make a word that no text has, and that Markdown leaves as it is."""
    return f"Embedded{(name.encode() + key).hex()}Body"


def _paragraph(text: bytes) -> bytes:
    return b"<w:p><w:r><w:t>%s</w:t></w:r></w:p>" % text


# Each rewrite runs only on a part that has its key, which is quick to look for.
# The font comes first, or a symbol that is already written out would be translated again.
_REWRITES = {
    b'ascii="Symbol"': _without_symbol_font,
    b"w:sym ": _with_plain_symbols,
    b"noBreakHyphen": _with_plain_hyphens,
    b"rubyBase": _without_furigana,
    b"v:textpath": _with_word_art_as_text_box,
    b' descr="': _with_space_after_pictures,
    b"/w:sdtContent": _with_bare_rows,
    b"/w:customXml": _with_bare_rows,
}
