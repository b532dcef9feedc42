"""Read a mailbox of any size in flat memory, with a row for each message."""

import re
from collections.abc import Iterable, Iterator
from itertools import pairwise

from ...billing.bill import Refusal
from ...error import InvalidRequestError
from ..decoding import BLOCK_BYTES, byte_blocks
from ..isolation import isolated
from ..ranges import range_bytes
from ..source import Content, Note, RowCount, Source, Span, Texts
from . import mail
from .document import Extraction, Gap

MAX_MESSAGE_BYTES = 200_000_000
# A message's first line. Not every program escapes a "From " in a body, so this one must have a
# sender or a time, and be followed by a header.
_START = re.compile(
    rb"\nFrom (?:\S{0,300} ?|[^\n]{0,300}\d:\d\d[^\n]{0,80})\r?\n(?=[!-9;-~]{1,100}:)"
)
_START_BYTES = 512
_SEARCH_BYTES = 1 << 16
_ESCAPED_FROM = re.compile(rb"\n>(>*From )")


def read(source: Source) -> Iterator[Content]:
    """Read a mailbox, or one span of it, in batches of messages."""
    batch: list[bytes] = []
    size = count = 0
    for message in _messages(_blocks(source)):
        batch.append(message)
        size += len(message)
        if size >= BLOCK_BYTES:
            yield from _rows(batch, count + 1, source.reading.encoding)
            batch, size, count = [], 0, count + len(batch)
    if batch:
        yield from _rows(batch, count + 1, source.reading.encoding)
    if source.span:
        yield RowCount(count + len(batch))


def spans(source: Source, size: int) -> list[Span]:
    """Cut a mailbox between messages, into spans of at least `size` bytes that read apart."""
    starts = [0]
    while (at := starts[-1] + size) < source.size and (start := _next_start(source, at)):
        starts.append(start)
    return [Span(end - start, start) for start, end in pairwise([*starts, source.size])]


def _next_start(source: Source, at: int) -> int | None:
    """Find where the first message after the byte `at` starts."""
    for offset in range(at, min(source.size, at + MAX_MESSAGE_BYTES), _SEARCH_BYTES):
        source.file.seek(offset)
        if found := _START.search(source.file.read(_SEARCH_BYTES + _START_BYTES)):
            return offset + found.start() + 1
    return None


def _blocks(source: Source) -> Iterator[bytes]:
    """Read the source's span in blocks, or all of it if it has none."""
    file, span = source.file, source.span
    return range_bytes(file, span.where, span.size) if span else byte_blocks(file)


def _messages(blocks: Iterable[bytes]) -> Iterator[bytes]:
    """Regroup a mailbox's blocks into whole messages."""
    held = bytearray()
    for block in blocks:
        # A message's first line may straddle two blocks.
        searched = max(0, len(held) - _START_BYTES)
        start = 0
        held += block
        for end in [found.start() + 1 for found in _START.finditer(held, searched)]:
            if message := bytes(held[start:end]).strip():
                yield message
            start = end
        del held[:start]
        if len(held) > MAX_MESSAGE_BYTES:
            raise InvalidRequestError(
                f"has a message of over {MAX_MESSAGE_BYTES // 10**6} MB, the limit. Remove it."
            )
    if message := bytes(held).strip():
        yield message


def _rows(messages: list[bytes], first: int, encoding: str) -> list[Content]:
    """Give each message's text, and under the same number a refusal for whatever it lacks."""
    texts: list[str] = []
    numbers: list[int] = []
    refusals: list[Refusal] = []
    notes: dict[str, None] = {}
    for number, message in enumerate(_extract(messages, encoding), first):
        if message.text:
            texts.append(message.text)
            numbers.append(number)
        causes: list[tuple[str, str]] = [(gap.rule, gap.cause) for gap in message.gaps]
        if not (message.text or causes):
            causes = [("empty", "has no subject and no body.")]
        for rule, cause in causes:
            refusals.append(Refusal(len(texts), rule, cause))
            texts.append("")
            numbers.append(number)
        notes |= dict.fromkeys(message.notes)
    return [*map(Note, notes), Texts(texts, numbers, refusals=refusals)]


def _extract(messages: list[bytes], encoding: str) -> list[Extraction]:
    """Parse messages in the subprocess, so that one that breaks it fails alone."""
    try:
        return isolated(_parse, messages, encoding, size=sum(map(len, messages)))
    except InvalidRequestError as error:
        if len(messages) == 1:
            return [_failed(error)]
    # One of them crashed the reader or met a limit, and the rest are sound.
    return [each for message in messages for each in _extract([message], encoding)]


def _parse(messages: list[bytes], encoding: str) -> list[Extraction]:
    parsed = []
    for message in messages:
        try:
            parsed.append(mail.parse(_ESCAPED_FROM.sub(rb"\n\1", message), encoding))
        except InvalidRequestError as error:
            parsed.append(_failed(error))
    return parsed


def _failed(error: InvalidRequestError) -> Extraction:
    return Extraction("", gaps=[Gap(str(error))])
