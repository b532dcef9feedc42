"""Read BSON, as mongodump writes it, with pymongo."""

from collections.abc import Iterator
from typing import IO, Any

from ...error import InvalidRequestError
from ...find.omission import missing_extra
from ..decoding import BLOCK_BYTES, byte_blocks
from ..source import Content, Source
from .records import Records
from .rows import Table, Unreadable
from .texts import read_table

# MongoDB's own limit is 16 MB, and a little more for its log.
_MAX_RECORD_BYTES = 32 * BLOCK_BYTES
_ARCHIVE = b"\x6d\xe2\x99\x81"


def read(source: Source) -> Iterator[Content]:
    return read_table(Table(_batches(source.file)), source.reading)


def _batches(file: IO[bytes]) -> Iterator[Records]:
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

    for numbers, frames in _frames(file):
        yield Records(list(map(parse, frames)), numbers, sum(map(len, frames)))


def _frames(file: IO[bytes]) -> Iterator[tuple[range, list[bytes]]]:
    """Cut a file into the bytes of its records, a block at a time, with their numbers.

    Each record starts with its length, so a damaged one doesn't hide the rest.
    """
    held, offset, count = b"", 0, 0
    for block in byte_blocks(file):
        held += block
        frames, at = [], 0
        while len(held) - at >= 4:
            size = int.from_bytes(held[at : at + 4], "little")
            if held[at : at + 4] == _ARCHIVE:
                raise InvalidRequestError(
                    "is an archive of several collections. Run mongodump without --archive."
                )
            # A record ends with a NUL.
            if not 5 <= size <= _MAX_RECORD_BYTES or any(held[at + size - 1 : at + size]):
                raise InvalidRequestError(
                    f"is not BSON: no record starts at byte {offset + at:,}. Dump it again or, if "
                    "it is what mongoexport wrote, pass --format json."
                )
            if at + size > len(held):
                break
            frames.append(held[at : at + size])
            at += size
        held, offset = held[at:], offset + at
        if frames:
            yield range(count + 1, count + len(frames) + 1), frames
            count += len(frames)
    if held:
        raise InvalidRequestError(f"is cut off in record {count + 1:,}. Dump it again.")
