"""Read a message as its subject and body, on the standard library's parser.

A web archive (.mht) is a message too.
"""

import re
from email import message_from_bytes
from email.errors import (
    CloseBoundaryNotFoundDefect,
    HeaderParseError,
    InvalidBase64LengthDefect,
    InvalidBase64PaddingDefect,
)
from email.header import decode_header
from email.message import Message
from email.policy import Compat32

from ...error import InvalidRequestError
from ..isolation import isolated
from ..source import Content, Source
from . import html
from .document import Extraction, Gap, contents_of, decoded, whole, without_data_uris

_ATTACHMENTS_NOTE = "has attachments, which are not counted. To count them, save them as files."
_USUAL_HEADERS = "from to subject date received message-id mime-version content-type".split()
_TEXT_TYPES = "text/plain", "text/html"
_ENCRYPTED_TYPES = "multipart/encrypted", "application/pkcs7-mime", "application/x-pkcs7-mime"
# A plain part may only say "View this message in a browser".
_STUB_CHARS = 500
_STUB_RATIO = 3
_CUT_OFF = "is cut off, so its end is not counted. Get a whole copy."
_FOLD = re.compile(r"\r?\n(?=[ \t])")


class _RawHeaders(Compat32):
    """A policy that leaves headers as stored. The default one is three times as slow."""

    def header_fetch_parse(self, name: str, value: str) -> str:
        return value


_POLICY = _RawHeaders()


def read(source: Source) -> list[Content]:
    """Read a message as one text."""
    return contents_of(extract(whole(source), source.reading.encoding))


def extract(data: bytes, encoding: str) -> Extraction:
    """Extract a message's text in the subprocess."""
    return isolated(parse, data, encoding)


def parse(data: bytes, encoding: str) -> Extraction:
    """Extract a message's text in this process."""
    if data.isspace():
        return Extraction("")
    # An editor has saved it again, as UTF-16.
    if 0 in data[:4]:
        data = decoded(data, None, encoding).encode()
    walk = _MessageWalk(encoding)
    try:
        message = message_from_bytes(data.removeprefix(b"\xef\xbb\xbf").lstrip(), policy=_POLICY)
        if not any(name in message for name in _USUAL_HEADERS):
            raise InvalidRequestError(
                "is not mail: it starts with no header such as From or Subject. "
                "To count it as it is, pass --format text."
            )
        texts = walk.message(message)
    except RecursionError:
        raise InvalidRequestError("has parts nested hundreds deep. Save it again.") from None
    notes = [_ATTACHMENTS_NOTE] if walk.attachments else []
    gaps = [Gap(_CUT_OFF)] if walk.is_cut_off else []
    return Extraction("\n\n".join(filter(None, texts)), notes, gaps)


class _MessageWalk:
    """One walk through a message's parts. It gives their texts, and gathers the attachments."""

    def __init__(self, encoding: str) -> None:
        self._encoding = encoding
        self.attachments: list[Message] = []
        self.is_cut_off = False

    def message(self, message: Message) -> list[str]:
        """Give the subject of a message, and then the texts of its body."""
        subject = _subject(message, self._encoding)
        body = self._part(message)
        # A body looks like an attachment if it has a file name, or is a rare kind of text.
        if not any(body) and (named := next(filter(_is_inline_text, self.attachments), None)):
            self.attachments.remove(named)
            body = [self._text(named)]
        # A saved page's subject is its title, with which the page starts.
        if message.get_content_subtype() == "related" and "".join(body).startswith(subject):
            return body
        return [subject, *body]

    def _part(self, part: Message) -> list[str]:
        """Give the texts of a part of any kind, or set it aside as an attachment."""
        kind = part.get_content_type()
        if kind in _ENCRYPTED_TYPES:
            raise InvalidRequestError("is encrypted, or sealed by S/MIME. Save it as plain mail.")
        if kind.startswith("multipart/"):
            return self._multipart(part)
        is_attached = part.get_content_disposition() == "attachment" or part.get_filename()
        if kind == "message/rfc822" and not is_attached:
            return self.message(_inner_parts(part)[0])
        if kind in _TEXT_TYPES and not is_attached:
            return [self._text(part)]
        if not kind.endswith("-signature"):
            self.attachments.append(part)
        return []

    def _multipart(self, part: Message) -> list[str]:
        inner = _inner_parts(part)
        if not inner:
            raise InvalidRequestError(
                "is damaged: the parts that it announces are missing. Save it again."
            )
        self.is_cut_off |= _has_defect(part, CloseBoundaryNotFoundDefect)
        subtype = part.get_content_subtype()
        if subtype == "alternative":
            return self._best_form(inner)
        if subtype == "related":
            # One part is the page, and the others are its pictures and styles.
            start = part.get_param("start")
            page = next((each for each in inner if each.get("content-id", "") == start), inner[0])
            return self._part(page)
        return [text for each in inner for text in self._part(each)]

    def _best_form(self, forms: list[Message]) -> list[str]:
        """Of one body in several forms, take the plain text, unless it is missing or a stub."""
        plain_first = sorted(forms, key=lambda form: form.get_content_type() != "text/plain")
        # Lazy, since parsing the HTML of every message would take most of a mailbox's time.
        bodies = map(self._part, plain_first)
        first: list[str] = next(filter(any, bodies), [])
        if _length(first) < _STUB_CHARS:
            for other in bodies:
                if _length(other) > _STUB_RATIO * _length(first):
                    return other
        return first

    def _text(self, part: Message) -> str:
        """Decode a part of plain text or HTML."""
        data, charset = part.get_payload(decode=True), part.get_content_charset()
        assert isinstance(data, bytes)
        # The parser gives base64 that it can't decode as it stands.
        if _has_defect(part, InvalidBase64LengthDefect):
            self.is_cut_off = True
            return ""
        self.is_cut_off |= _has_defect(part, InvalidBase64PaddingDefect)
        try:
            if part.get_content_subtype() == "html":
                return html.parse(data, charset, self._encoding).text
            text = decoded(data, charset, self._encoding)
        except InvalidRequestError:
            # A cut in the middle of a character is no fault of the encoding.
            if self.is_cut_off:
                return ""
            raise
        text = without_data_uris(text).replace("\r\n", "\n")
        if str(part.get_param("delsp")).lower() == "yes":
            text = _unflowed(text)
        return text.strip()


def _unflowed(text: str) -> str:
    """Join the lines that the sender broke with an added space, which may be in mid-word."""
    pieces: list[str] = []
    open_quotes = None
    for line in text.split("\n"):
        rest = line.lstrip(">")
        quotes = len(line) - len(rest)
        if quotes == open_quotes:
            pieces[-1] = pieces[-1].removesuffix(" \n")
            line = rest.removeprefix(" ")
        pieces.append(f"{line}\n")
        # "-- " starts a signature.
        is_broken = line.endswith(" ") and rest.removeprefix(" ") not in ("", "-- ")
        open_quotes = quotes if is_broken else None
    return "".join(pieces)


def _has_defect(part: Message, kind: type[Exception]) -> bool:
    return any(isinstance(defect, kind) for defect in part.defects)


def _inner_parts(part: Message) -> list[Message]:
    if not part.is_multipart():
        return []
    return [each for each in part.get_payload() if isinstance(each, Message)]


def _is_inline_text(part: Message) -> bool:
    """Tell whether a part that was set aside as an attachment could be the body."""
    if part.get_filename() or part.get_content_disposition() == "attachment":
        return part.get_content_type() in _TEXT_TYPES and part.get_content_disposition() == "inline"
    return part.get_content_maintype() == "text"


def _length(texts: list[str]) -> int:
    return sum(map(len, texts))


def _subject(message: Message, encoding: str) -> str:
    """Decode a subject, whether it is in raw bytes or in encoded words such as "=?utf-8?q?a?="."""
    stored = _FOLD.sub("", message.get("subject", "")).encode("ascii", "surrogateescape")
    try:
        subject = decoded(stored, message.get_content_charset(), encoding).strip()
    except InvalidRequestError as error:
        raise InvalidRequestError(f"has a subject that {error}") from None
    try:
        words = [_word(word, charset, encoding) for word, charset in decode_header(subject)]
    except (HeaderParseError, InvalidRequestError, UnicodeError):
        # Mail programs too show a broken encoded word as it stands.
        return subject
    return "".join(words).strip()


def _word(word: str | bytes, charset: str | None, encoding: str) -> str:
    """Decode one of the pieces that `decode_header` gives."""
    if isinstance(word, str):
        return word
    if charset:
        # A language may follow the charset, as in "utf-8*en".
        return decoded(word, charset.partition("*")[0], encoding)
    return word.decode("raw-unicode-escape")
