"""BSON, as mongodump writes it, on pymongo."""

from collections.abc import Iterator
from typing import Any

from ...error import InvalidRequestError
from ...find.omission import missing_extra
from ..decoding import BLOCK_BYTES, byte_blocks
from ..source import Source, Texts
from .records import Run, read_records
from .selection import Unreadable

# MongoDB's own limit is 16 MB, and a little more for its log.
_MAX_RECORD_BYTES = 32 * BLOCK_BYTES
_ARCHIVE = b"\x6d\xe2\x99\x81"


def read(source: Source) -> Iterator[Texts]:
    return read_records(source, _runs(source))


def _runs(source: Source) -> Iterator[Run]:
    try:
        from bson import decode
        from bson.binary import UuidRepresentation
        from bson.codec_options import CodecOptions, DatetimeConversion
        from bson.errors import BSONError
    except ImportError:
        raise missing_extra("bson", "pymongo") from None
    options: Any = CodecOptions(
        tz_aware=True,
        uuid_representation=UuidRepresentation.STANDARD,
        datetime_conversion=DatetimeConversion.DATETIME_AUTO,
    )

    def parse(data: bytes) -> Any:
        try:
            return decode(data, options)
        except (BSONError, RecursionError) as error:
            return Unreadable(f"is not valid BSON ({str(error)[:200]}). Dump it again.")

    for records in _framed(source):
        first, source.rows = source.rows + 1, source.rows + len(records)
        yield Run(list(map(parse, records)), range(first, source.rows + 1))


def _framed(source: Source) -> Iterator[list[bytes]]:
    """Each record starts with its length, so a damaged one doesn't hide the rest."""
    held = b""
    for block in byte_blocks(source.file):
        source.bytes_read += len(block)
        held += block
        records, at = [], 0
        while len(held) - at >= 4:
            size = int.from_bytes(held[at : at + 4], "little")
            if held[at : at + 4] == _ARCHIVE:
                raise InvalidRequestError(
                    "is an archive of several collections. Run mongodump without --archive."
                )
            if not 5 <= size <= _MAX_RECORD_BYTES or any(held[at + size - 1 : at + size]):
                raise InvalidRequestError(
                    f"is not BSON: no record starts at byte {source.bytes_read - len(held) + at:,}"
                    ". Dump it again or, if it is what mongoexport wrote, pass --format json."
                )
            if at + size > len(held):
                break
            records.append(held[at : at + size])
            at += size
        held = held[at:]
        if records:
            yield records
    if held:
        raise InvalidRequestError(f"is cut off in record {source.rows + 1:,}. Dump it again.")
