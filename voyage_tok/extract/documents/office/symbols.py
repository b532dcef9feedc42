"""The characters of the fonts Symbol and Wingdings, which are stored as unrelated letters."""

from html import escape, unescape

_SYMBOL = dict(
    zip(
        [*range(0x20, 0x7F), *range(0xA1, 0xE6)],
        " !∀#∃%&∋()∗+,−./0123456789:;<=>?≅ΑΒΧΔΕΦΓΗΙϑΚΛΜΝΟΠΘΡΣΤΥςΩΞΨΖ[∴]⊥_"
        "‾αβχδεφγηιϕκλµνοπθρστυϖωξψζ{|}∼"
        "ϒ′≤⁄∞ƒ♣♦♥♠↔←↑→↓°±″≥×∝∂•÷≠≡≈…⏐⎯↵ℵℑℜ℘⊗⊕∅∩∪⊃⊇⊄⊂⊆∈∉∠∇®©™∏√⋅¬∧∨⇔⇐⇑⇒⇓◊〈®©™∑",
        strict=True,
    )
) | {0xF1: "〉", 0xF2: "∫"}
# Those that say something, as in a form's boxes. The rest are ornaments.
_WINGDINGS = {
    **dict.fromkeys((0x6F, 0x70, 0x71, 0x72, 0xA8), "☐"),
    **dict.fromkeys((0x78, 0xFD), "☒"),
    **dict.fromkeys((0xDF, 0xE7), "←"),
    **dict.fromkeys((0xE0, 0xE8), "→"),
    0x4A: "☺",
    0x4C: "☹",
    0xFB: "✗",
    0xFC: "✓",
    0xFE: "☑",
}
_FONTS = {"symbol": _SYMBOL, "wingdings": _WINGDINGS}
# Word stores a symbol either as its code, or as a private character: its code plus this.
_PRIVATE_START = 0xF000
_PRIVATE_SYMBOL = {_PRIVATE_START + code: shown for code, shown in _SYMBOL.items()}
_FROM_SYMBOL_FONT = _SYMBOL | _PRIVATE_SYMBOL


def symbol(font: str, code: int) -> str:
    """Give the character that an inserted symbol shows, or "" for an ornament."""
    if font.lower() in _FONTS:
        return _FONTS[font.lower()].get(code & 0xFF, "")
    is_printable = code < _PRIVATE_START and chr(code).isprintable()
    return chr(code) if is_printable else ""


def from_symbol_font(text: str) -> str:
    """Give what a text shows when it is set in the font Symbol: "µ" for "m"."""
    return text.translate(_FROM_SYMBOL_FONT)


def xml_from_symbol_font(text: bytes, has_letters: bool = True) -> bytes:
    """Translate a text of XML from the font Symbol: all of it, or only its private characters."""
    table = _FROM_SYMBOL_FONT if has_letters else _PRIVATE_SYMBOL
    return escape(unescape(text.decode(errors="replace")).translate(table), quote=False).encode()
