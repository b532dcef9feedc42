"""A message as its subject and body, on the standard library's parser. A saved page is one too."""

import re
from collections.abc import Iterator
from email import message_from_bytes
from email.errors import HeaderParseError
from email.header import decode_header
from email.message import Message
from email.policy import Compat32
from typing import NamedTuple

from ...error import InvalidRequestError
from ..isolation import isolated
from ..source import Content, Source
from .document import decoded, one_text, whole, without_data_uris
from .html import page_text

ATTACHMENTS_NOTE = "has attachments, which are not counted. To count them, save them as files."
_HEADERS = "from to subject date received message-id mime-version content-type".split()
_ENCRYPTED = "multipart/encrypted", "application/pkcs7-mime", "application/x-pkcs7-mime"
# A plain part may only say "View this message in a browser".
_STUB_CHARS, _STUB_RATIO = 500, 3
_FOLD = re.compile(r"\r?\n(?=[ \t])")


class Mail(NamedTuple):
    text: str
    has_attachments: bool


class _RawHeaders(Compat32):
    """Three times as fast as the default policy, which parses a header each time it is read."""

    def header_fetch_parse(self, name: str, value: str) -> str:
        return value


_POLICY = _RawHeaders()


def read(source: Source) -> list[Content]:
    return read_bytes(whole(source), source)


def read_bytes(data: bytes, source: Source) -> list[Content]:
    mail = isolated(parse, data, source.reading.encoding)
    if mail.has_attachments:
        source.notes.append(ATTACHMENTS_NOTE)
    return one_text(mail.text)


def parse(data: bytes, encoding: str) -> Mail:
    if data.isspace():
        return Mail("", False)
    # Saved again by an editor, as UTF-16.
    if 0 in data[:4]:
        data = decoded(data, None, encoding).encode()
    attachments: list[Message] = []
    try:
        message = message_from_bytes(data.removeprefix(b"\xef\xbb\xbf").lstrip(), policy=_POLICY)
        if not any(name in message for name in _HEADERS):
            raise InvalidRequestError(
                "is not mail: it starts with no header such as From or Subject. "
                "To count it as it is, pass --format text."
            )
        texts = list(_texts(message, encoding, attachments))
    except RecursionError:
        raise InvalidRequestError("has parts nested hundreds deep. Save it again.") from None
    return Mail("\n\n".join(filter(None, texts)), bool(attachments))


def _texts(message: Message, encoding: str, attachments: list[Message]) -> Iterator[str]:
    subject = _subject(message, encoding)
    body = list(_body(message, encoding, attachments))
    # Some programs give the body a file name.
    if not any(body) and (shown := next(filter(_is_inline_text, attachments), None)):
        attachments.remove(shown)
        body = [_text(shown, encoding)]
    # A saved page's subject is its title, with which the page starts.
    if not (message.get_content_subtype() == "related" and "".join(body).startswith(subject)):
        yield subject
    yield from body


def _is_inline_text(part: Message) -> bool:
    is_text = part.get_content_type() in ("text/plain", "text/html")
    return is_text and part.get_content_disposition() == "inline"


def _subject(message: Message, encoding: str) -> str:
    stored = _FOLD.sub("", message.get("subject", "")).encode("ascii", "surrogateescape")
    try:
        subject = decoded(stored, message.get_content_charset(), encoding).strip()
    except InvalidRequestError as error:
        raise InvalidRequestError(f"has a subject that {error}") from None
    try:
        return "".join(
            part if isinstance(part, str) else _word(part, charset, encoding)
            for part, charset in decode_header(subject)
        ).strip()
    except (HeaderParseError, InvalidRequestError, UnicodeError):
        # Mail programs too show an encoded word that is broken as it stands.
        return subject


def _word(word: bytes, charset: str | None, encoding: str) -> str:
    if charset:
        return decoded(word, charset.partition("*")[0], encoding)
    return word.decode("raw-unicode-escape")


def _body(part: Message, encoding: str, attachments: list[Message]) -> Iterator[str]:
    kind = part.get_content_type()
    inner = (
        [each for each in part.get_payload() if isinstance(each, Message)]
        if part.is_multipart()
        else []
    )
    if kind in _ENCRYPTED:
        raise InvalidRequestError("is encrypted, or sealed by S/MIME. Save it as plain mail.")
    if kind.startswith("multipart/"):
        yield from _parts(part, inner, encoding, attachments)
    elif part.get_content_disposition() == "attachment" or part.get_filename():
        attachments += [] if kind.endswith("-signature") else [part]
    elif kind == "message/rfc822":
        yield from _texts(inner[0], encoding, attachments)
    elif kind in ("text/plain", "text/html"):
        yield _text(part, encoding)
    elif not kind.endswith("-signature"):
        attachments.append(part)


def _parts(
    part: Message, inner: list[Message], encoding: str, attachments: list[Message]
) -> Iterator[str]:
    if not inner:
        raise InvalidRequestError(
            "is damaged: the parts that it announces are missing. Save it again."
        )
    subtype = part.get_content_subtype()
    if subtype == "alternative":
        # The same body in several forms, of which plain text is taken first.
        forms = sorted(inner, key=lambda each: each.get_content_type() != "text/plain")
        bodies = (list(_body(each, encoding, attachments)) for each in forms)
        body = next(filter(any, bodies), [])
        if (size := sum(map(len, body))) < _STUB_CHARS:
            body = next((b for b in bodies if sum(map(len, b)) > _STUB_RATIO * size), body)
        yield from body
    elif subtype == "related":
        # The others are the pictures and styles of the one page.
        start = [each for each in inner if each.get("content-id", "") == part.get_param("start")]
        yield from _body((start or inner)[0], encoding, attachments)
    else:
        for each in inner:
            yield from _body(each, encoding, attachments)


def _text(part: Message, encoding: str) -> str:
    data, charset = part.get_payload(decode=True), part.get_content_charset()
    assert isinstance(data, bytes)
    if part.get_content_subtype() == "html":
        return page_text(data, charset, encoding)[0]
    return without_data_uris(decoded(data, charset, encoding)).replace("\r\n", "\n").strip()
