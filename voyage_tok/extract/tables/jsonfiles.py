"""Read a .json file: one record after another, one document that holds a table, or as stored."""

import json
import re
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

from ... import jsontext
from ...error import InvalidRequestError
from ..decoding import MAX_LINE_CHARS, whole_lines
from ..source import Content, Note, Reading, Source
from ..text import one_document
from .jsonlayouts import find_records, is_surely_no_table
from .jsonlines import read_lines
from .records import Records, in_batches
from .rows import Table
from .texts import read_table

MAX_JSON_CHARS = 256_000_000
_OPENS_OBJECT = re.compile(r"\s*\{")
# No single document has this, since a string can't hold a line break.
_NEXT_RECORD = re.compile(r"\}[ \t]*+[\r\n]\s*+\{")
_OPENS_LINES = re.compile(r"\s*\{[^\r\n]*\}[ \t]*[\r\n]\s*\{")
_LIST_OF_RECORDS = re.compile(r'\[\s*\{\s*"')
_VALUE_START = re.compile(r"[^\s\ufeff]")
# Each matches strings too, in order to step over them.
_STRING = r'("(?:[^"\\]++|\\.)*+"?)'
_COMMENT = re.compile(rf"{_STRING}|//[^\r\n]*|/\*.*?(?:\*/|\Z)", re.DOTALL)
_LAST_COMMA = re.compile(rf"{_STRING}|,(?=\s*[\]}}])", re.DOTALL)
_FIX = "Mend it, or count it as it is with --format text."


def read(source: Source) -> Iterator[Content]:
    """Read a file as one document or, if a second record starts, as one record after another."""
    blocks = source.blocks()
    held, has_several = _first_value(blocks)
    if not has_several:
        return _read_document(held, source.reading)
    if _OPENS_LINES.match("".join(held)):
        return read_lines(chain(held, blocks), source.reading)
    return read_table(Table(_indented_records(chain(held, blocks))), source.reading)


def _first_value(blocks: Iterator[str]) -> tuple[list[str], bool]:
    """Take blocks until a second record starts, or the file ends. Say whether one did."""
    held: list[str] = []
    size = 0
    for block in blocks:
        held.append(block)
        size += len(block)
        if _OPENS_OBJECT.match(held[0]) and _NEXT_RECORD.search("".join(held[-2:])):
            return held, True
        if size > MAX_JSON_CHARS:
            raise InvalidRequestError(
                f"has over {MAX_JSON_CHARS:,} characters, the limit for one JSON document. Save it "
                "as JSON Lines, which has none, or count it as it is with --format text."
            )
    return held, False


def _read_document(blocks: list[str], reading: Reading) -> Iterator[Content]:
    """Read the table that a document holds, or else give its text as it is stored."""
    text = "".join(blocks)
    if not text or text.isspace():
        return
    is_stored = not reading.wanted and is_surely_no_table(text)
    table = None if is_stored else find_records(_parse(text), reading)
    if table is None:
        if _LIST_OF_RECORDS.search(text):
            yield Note("was counted as stored, keys included. --field reads its records instead.")
        yield one_document(iter(blocks))
        return
    # The records may take ten times the memory of their text, which is no longer needed.
    del text, blocks[:]
    if table.layout:
        yield Note(f"was read as {table.layout}.")
    yield from read_table(Table(in_batches(table.records)), reading)


def _parse(text: str) -> Any:
    """Parse JSON, with the comments and last commas that files of settings have."""
    try:
        return jsontext.loads(text)
    except ValueError as error:
        try:
            return jsontext.loads(_LAST_COMMA.sub(r"\1", _COMMENT.sub(r"\1", text)))
        except ValueError:
            raise InvalidRequestError(f"is not valid JSON ({error}). {_FIX}") from None


def _indented_records(blocks: Iterable[str]) -> Iterator[Records]:
    """Parse one object after another, as `mongoexport --pretty` and jq write them."""
    decoder = json.JSONDecoder()
    text, records_before, lines_before = "", 0, 0
    for block in chain(whole_lines(blocks), [""]):
        text += block
        records: list[Any] = []
        at = 0
        try:
            while found := _VALUE_START.search(text, at):
                record, at = decoder.raw_decode(text, found.start())
                records.append(record)
            at = len(text)
        except RecursionError:
            raise InvalidRequestError(f"is nested too deeply to read. {_FIX}") from None
        except json.JSONDecodeError as error:
            goes_on_in_next_block = block and error.pos == len(text)
            if not goes_on_in_next_block or len(text) - at > MAX_LINE_CHARS:
                where = f"line {lines_before + error.lineno} column {error.colno}"
                raise InvalidRequestError(
                    f"is not valid JSON ({error.msg}: {where}). {_FIX}"
                ) from None
        lines_before += text.count("\n", 0, at)
        text = text[at:]
        if records:
            first = records_before + 1
            records_before += len(records)
            yield Records(records, range(first, records_before + 1), at)
