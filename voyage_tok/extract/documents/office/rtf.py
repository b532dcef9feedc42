"""The pass for RTF: drop hidden and deleted text, and spell out symbols and words with furigana."""

import re
from collections.abc import Callable
from typing import NamedTuple

from ....error import InvalidRequestError
from ..document import damaged
from .prepared import HIDDEN_TEXT_NOTE, HOLE, Prepared
from .symbols import from_symbol_font, symbol
from .words import sampled_words

_TOKEN = re.compile(
    rb"""(?P<text>
        \\u(?P<unicode>-?\d+)[ ]?(?P<fallback>\\'..|\?)?  # A character, and one for old readers
        | \\'(?P<byte>[0-9a-fA-F]{2})
        | \\[\\{}~_]
        | (?P<plain>[^\\{}\r\n]+)
    )
    | \\[a-zA-Z]+-?\d*[ ]? | \\?.""",
    re.VERBOSE | re.DOTALL,
)
_SYMBOL_FONT = re.compile(rb"\\f(\d+)\\(?:[^;{}]|\{[^{}]*\})*?[ }]Symbol[;{]")
# The tables of fonts, styles and lists come before the first paragraph.
_FIRST_PARAGRAPH = re.compile(rb"\\pard\b")
# `\*` tells a reader to skip a group, but OpenOffice writes it before a style in mid-text.
_STRAY_STAR = re.compile(rb"\\\*(?<![{\\]\\\*)(?<!{\n\\\*)(?<!{\r\n\\\*)(?=\\cs\d)")
_FIELD = re.compile(rb"\{\\\*\\fldinst\b((?:(?!\\fld).){0,4000}+)(?=\\fldrslt)", re.DOTALL)
_SYMBOL_FIELD = re.compile(rb'SYMBOL (\d{1,5}) \\\\f "([^"]*)"')
_BINARY = re.compile(rb"\\bin(?<!\\\\bin)(\d{1,9}) ?")
# A word in the middle of a phrase, which is no name of a font, a style or a bookmark.
_WORD_IN_PROSE = re.compile(rb" [A-Za-z]++ [a-z]++ ([a-z]{3,40}+)[ .,]")
_BULLET = "•"


class _Format(NamedTuple):
    """Patterns for the control words that turn a format on, and off before its group ends."""

    on: bytes
    off: bytes = rb"(?!)"


_HIDDEN = _Format(rb"\\v1?(?![a-z\d])", rb"\\(?:v0|plain)\b")
_DELETED = _Format(rb"\\deleted1?(?![a-z\d])", rb"\\(?:deleted0|plain)\b")
# Left out on purpose: page headers, comments, index entries, properties, fields' instructions.
_UNREAD = _Format(rb"\\(?:(?:header|footer)[lrf]?|annotation|xe|tc|info|sv|fldinst)\b")


def prepare(data: bytes) -> Prepared:
    """Mend RTF, once it is known to be whole."""
    rtf = data[data.index(b"{") :]
    if not rtf.rstrip(b"\0 \t\r\n").endswith(b"}") and rtf.count(b"{") > rtf.count(b"}"):
        raise InvalidRequestError("is damaged: it is cut off. Save it again.")
    rtf = _without_binary(rtf)
    if HOLE in rtf.rstrip(b"\0"):
        raise damaged("a part of it is missing")
    paragraph = _FIRST_PARAGRAPH.search(rtf)
    body_start = paragraph.start() if paragraph else 0
    tables, body = rtf[:body_start], rtf[body_start:]
    body = _STRAY_STAR.sub(b"", body)
    if b"SYMBOL " in body or b"\\\\up" in body:
        body = _FIELD.sub(_field_as_text, body)
    if b"Symbol" in tables:
        for font in _SYMBOL_FONT.findall(tables):
            in_font = _Format(rb"\\f%s(?!\d)" % font, rb"\\(?:f\d+|plain)\b")
            body = _rewritten(body, in_font, _from_symbol_font)
    body = _rewritten(body, _DELETED, _nothing)
    shown = _rewritten(body, _HIDDEN, _nothing)
    notes = [HIDDEN_TEXT_NOTE] if shown != body else []
    rtf = tables + shown
    words = sampled_words(_WORD_IN_PROSE, _rewritten(rtf, _UNREAD, _nothing))
    return Prepared(rtf, notes, stored_words=words)


def _without_binary(rtf: bytes) -> bytes:
    """Write raw pictures in hexadecimal, as most are, so that no pattern matches inside one."""
    pieces = []
    at = 0
    while found := _BINARY.search(rtf, at):
        end = found.end() + int(found[1])
        pieces += [rtf[at : found.start()], b" ", rtf[found.end() : end].hex().encode()]
        at = end
    return b"".join([*pieces, rtf[at:]])


def _rewritten(rtf: bytes, wanted: _Format, change: Callable[[re.Match[bytes]], bytes]) -> bytes:
    """Change each token of text that has the `wanted` format."""
    turns_on, turns_off = re.compile(wanted.on), re.compile(wanted.off)
    pieces = []
    at = 0
    while start := turns_on.search(rtf, at):
        pieces.append(rtf[at : start.start()])
        # For each open group, whether the format is on. It's off after an escaped backslash.
        is_on = [not _is_escaped(rtf, start.start())]
        for token in _TOKEN.finditer(rtf, start.start()):
            at = token.end()
            pieces.append(change(token) if token["text"] and is_on[-1] else token[0])
            if token[0] == b"{":
                is_on.append(is_on[-1])
            elif token[0] == b"}":
                is_on.pop()
            elif token.start() > start.start() and turns_on.match(token[0]):
                is_on[-1] = True
            elif token.start() > start.start() and turns_off.match(token[0]):
                is_on[-1] = False
            if not any(is_on):
                break
    return b"".join([*pieces, rtf[at:]])


def _is_escaped(rtf: bytes, at: int) -> bool:
    """Tell whether the backslash `at` a place is text, since an odd number of them come before."""
    before = rtf[max(at - 64, 0) : at]
    return (len(before) - len(before.rstrip(b"\\"))) % 2 == 1


def _nothing(_: re.Match[bytes]) -> bytes:
    return b""


def _from_symbol_font(token: re.Match[bytes]) -> bytes:
    """Write a token of text in the font Symbol as the characters that it shows."""
    if token["unicode"]:
        shown = from_symbol_font(chr(int(token["unicode"]) & 0xFFFF))
        return b"\\u%d %s" % (ord(shown), token["fallback"] or b"")
    stored = chr(int(token["byte"], 16)) if token["byte"] else token[0].decode("latin-1")
    shown = from_symbol_font(stored)
    # The library knows a list by its bullet as stored.
    return token[0] if shown in (stored, _BULLET) else _spelled(shown)


def _field_as_text(field: re.Match[bytes]) -> bytes:
    """Turn a field that saves no result into what it shows: a symbol, or a word under furigana."""
    if found := _SYMBOL_FIELD.search(field[1]):
        return _spelled(symbol(found[2].decode("latin-1"), int(found[1]))) + field[0]
    # Such as: EQ \o(\s\up 9(reading),word)
    reading, comma, rest = field[1].rpartition(b",")
    word, bracket, end = rest.rpartition(b")")
    if not (b"\\\\up" in reading and comma and bracket):
        return field[0]
    # The reading's braces and control words stay, since the word's own depend on them.
    formats = _TOKEN.sub(lambda token: b"" if token["text"] else token[0], reading)
    return b"{" + formats + word + end


def _spelled(text: str) -> bytes:
    """Write a text as a group of Unicode numbers, which no font or code page changes."""
    return b"{\\uc0%s}" % b"".join(b"\\u%d " % ord(character) for character in text)
