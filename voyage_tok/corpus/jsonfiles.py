"""JSON Lines, and JSON files that hold a list of records."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain
from typing import Any

from .. import jsontext
from ..error import InvalidRequestError
from .columns import SAMPLE_ROWS
from .content import Content, Lines, LongText, Texts
from .decoding import MAX_LINE_CHARS, whole_lines
from .records import Key, Unreadable, choose_keys, extract

MAX_JSON_CHARS = 256_000_000
_RUN = 5_000
# Records below a comment are a fault to report, not text to count.
_OPENS_RECORDS = re.compile(r"(\s*+(//|#|```).*+)*+\s*+\[\s*\{")
_OPENS_STRINGS = re.compile(r'\s*\[\s*"')
_OPENS_LINES = re.compile(r"\s*\{[^\r\n]*\}[ \t]*[\r\n]\s*\{")


def read_lines(
    blocks: Iterable[str], fields: Sequence[str], keys: list[Key] | None = None
) -> Iterator[Content]:
    """`keys` are chosen from the first records, unless the file's first part chose them."""
    runs = _parsed_lines(blocks)
    head: list[_Run] = []
    if keys is None:
        head, keys = _sample(runs, fields)
    lines = 0
    for records, rows, lines in chain(head, runs):  # noqa: B007 (the last count is the total)
        if records:
            yield extract(records, rows, keys)
    yield Lines(lines)


def keys_of_lines(blocks: Iterable[str], fields: Sequence[str]) -> list[Key]:
    return _sample(_parsed_lines(blocks), fields)[1]


def read_json(blocks: Iterator[str], fields: Sequence[str], named: bool) -> Iterator[Content]:
    head = next(blocks, "")
    # Only the start of the second line tells JSON Lines from one document.
    while "\n" not in head.strip() and len(head) < MAX_LINE_CHARS and (block := next(blocks, "")):
        head += block
    blocks = chain([head], blocks)
    if _OPENS_LINES.match(head):
        yield from read_lines(blocks, fields)
    elif _OPENS_RECORDS.match(head) or (named and (fields or _OPENS_STRINGS.match(head))):
        text = _whole(blocks)
        records = _parse(text)
        if fields and named and not isinstance(records, list):
            records = _unwrapped(records, fields)
        if not (fields and named) and not all(isinstance(r, dict | str | None) for r in records):
            yield Texts([text])
            return
        keys = choose_keys(records[:SAMPLE_ROWS], fields)
        for start in range(0, len(records), _RUN):
            run = records[start : start + _RUN]
            yield extract(run, range(start + 1, start + len(run) + 1), keys)
    else:
        yield LongText(blocks)


_Run = tuple[list[Any], Sequence[int], int]


def _parsed_lines(blocks: Iterable[str]) -> Iterator[_Run]:
    """Records, their line numbers, and the number of lines so far."""
    count = 0
    for block in whole_lines(blocks):
        if "\r" in block:
            block = block.replace("\r\n", "\n").replace("\r", "\n")
        first = count + 1
        count += block.count("\n") + (not block.endswith("\n"))
        rows: Sequence[int] = range(first, count + 1)
        records: list[Any] = []
        with suppress(RecursionError, ValueError):
            records = jsontext.loads_lines(block)
        if len(records) != len(rows):
            lines = {row: line for row, line in enumerate(block.split("\n"), first) if line.strip()}
            rows, records = list(lines), list(map(_parse_line, lines.values()))
        yield records, rows, count


def _parse_line(line: str) -> Any:
    try:
        # Files that were joined keep their byte-order marks.
        return jsontext.loads(line.removeprefix("\ufeff"))
    except ValueError as error:
        cause = str(error).replace("line 1 column", "column")
        return Unreadable(f"is not valid JSON ({cause}). Mend the line or remove it.")


def _sample(runs: Iterator[_Run], fields: Sequence[str]) -> tuple[list[_Run], list[Key]]:
    head: list[_Run] = []
    sample: list[Any] = []
    for run in runs:
        if run[0]:
            head.append(run)
            sample += run[0][:SAMPLE_ROWS]
        if len(sample) >= SAMPLE_ROWS or len(head) >= 4:
            break
    if not sample:
        return head, []
    if not any(isinstance(record, dict | str) for record in sample):
        cause = getattr(sample[0], "cause", "is not a record.")
        raise InvalidRequestError(
            f"is not JSON Lines: line {head[0][1][0]} {cause} If the file is one JSON document, "
            "pass --format json."
        )
    return head, choose_keys(sample[:SAMPLE_ROWS], fields)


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


def _parse(text: str) -> Any:
    try:
        return jsontext.loads(text)
    except ValueError as error:
        raise InvalidRequestError(
            f"is not valid JSON ({error}). Mend it, or count it as it is with --format text."
        ) from None


def _unwrapped(document: Any, fields: Sequence[str]) -> list[Any]:
    """The document as the one record if it has the fields, or else those of {"data": [{...}]}."""
    with suppress(InvalidRequestError):
        choose_keys([document], fields)
        return [document]
    values = document.values() if isinstance(document, dict) else ()
    lists = [v for v in values if isinstance(v, list) and v and isinstance(v[0], dict)]
    return lists[0] if len(lists) == 1 else [document]
