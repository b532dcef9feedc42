"""JSON files: records in any usual layout, or else one document."""

import json
import re
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

from ... import jsontext
from ...error import InvalidRequestError
from ..decoding import BLOCK_BYTES, MAX_LINE_CHARS, whole_lines
from ..source import Content, Source, Texts
from ..text import document
from .jsonlayouts import OPENS_TABLE, find_records
from .jsonlines import read_lines
from .records import Run, numbered, read_records

MAX_JSON_CHARS = 256_000_000
# MongoDB's limit for one record.
_RECORD_CHARS = 16 << 20
# Records below a comment are a fault to report, not text to count.
_OPENS_RECORDS = re.compile(r'(\s*+(//|#|```).*+)*+\s*+\[\s*[{"]')
_OPENS_ROWS = re.compile(r"\s*\[\s*(\[|null)")
_OPENS_OBJECT = re.compile(r'\s*\{\s*["}]')
_OPENS_LINES = re.compile(r"\s*\{[^\r\n]*\}[ \t]*[\r\n]\s*\{")
# No single document has this, since a string can't hold a line break.
_NEXT_RECORD = re.compile(r"\}[ \t]*+[\r\n]\s*+\{")
_HOLDS_RECORDS = re.compile(r'"\s*:\s*\[\s*\{\s*"')
_SPACE = re.compile(r"[\s\ufeff]*")
_FIX = "Mend it, or count it as it is with --format text."


def read(source: Source) -> Iterator[Content]:
    blocks = source.blocks()
    head = _head(blocks)
    blocks = chain([head], blocks)
    if _OPENS_LINES.match(head):
        yield from read_lines(source, blocks)
    elif _OPENS_OBJECT.match(head) and _NEXT_RECORD.search(head):
        yield from read_records(source, _indented_records(blocks))
    elif head.strip() and (source.reading.wanted or _OPENS_RECORDS.match(head)):
        yield from _one_value(source, _whole(blocks), must_parse=True)
    elif len(head) < BLOCK_BYTES // 4 or _OPENS_ROWS.match(head) or OPENS_TABLE.match(head[:999]):
        yield from _one_value(source, _whole(blocks), must_parse=False)
    else:
        if _HOLDS_RECORDS.search(head, 0, BLOCK_BYTES):
            source.notes.append("was counted as stored, keys included. --field reads its records.")
        yield document(blocks)


def _head(blocks: Iterator[str]) -> str:
    """Only the start of the second record tells several from one document."""
    held = [next(blocks, "")]
    size, is_object = len(held[0]), _OPENS_OBJECT.match(held[0])
    has_lines = "\n" in held[0].strip()
    while is_object and not _NEXT_RECORD.search("".join(held[-2:])):
        if size >= (_RECORD_CHARS if has_lines else MAX_LINE_CHARS):
            break
        if not (block := next(blocks, "")):
            break
        held.append(block)
        size += len(block)
    return "".join(held)


def _one_value(source: Source, text: str, must_parse: bool) -> Iterator[Content]:
    try:
        value = jsontext.loads(text)
    except ValueError as error:
        if must_parse or OPENS_TABLE.match(text[:999]):
            raise InvalidRequestError(f"is not valid JSON ({error}). {_FIX}") from None
        records = None
    else:
        records = find_records(source, value)
    if records is None:
        yield Texts([text] if text else [])
    else:
        del text
        yield from read_records(source, numbered(records))


def _whole(blocks: Iterable[str]) -> str:
    held, size = [], 0
    for block in blocks:
        held.append(block)
        size += len(block)
        if size > MAX_JSON_CHARS:
            raise InvalidRequestError(
                f"has over {MAX_JSON_CHARS:,} characters, the limit for one JSON document. "
                "Save it as JSON Lines, which has none."
            )
    return "".join(held)


def _indented_records(blocks: Iterable[str]) -> Iterator[Run]:
    """One object after another, as `mongoexport --pretty` and jq write them."""
    decode, text, count, lines = json.JSONDecoder().raw_decode, "", 0, 0
    for block in chain(whole_lines(blocks), [""]):
        text += block
        records: list[Any] = []
        at = 0
        try:
            while (at := _after_space(text, at)) < len(text):
                record, at = decode(text, at)
                records.append(record)
        except RecursionError:
            raise InvalidRequestError(f"is nested too deeply to read. {_FIX}") from None
        except json.JSONDecodeError as error:
            # The rest of a record that ends with the block is in the next.
            if not block or error.pos < len(text) or len(text) - at > MAX_LINE_CHARS:
                raise InvalidRequestError(
                    f"is not valid JSON ({error.msg}: line {lines + error.lineno} column "
                    f"{error.colno}). {_FIX}"
                ) from None
        lines += text.count("\n", 0, at)
        text = text[at:]
        if records:
            yield Run(records, range(count + 1, count + len(records) + 1))
            count += len(records)


def _after_space(text: str, at: int) -> int:
    space = _SPACE.match(text, at)
    return space.end() if space else at
