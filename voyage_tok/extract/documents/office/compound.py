"""The compound file that holds a .doc, .xls or .ppt: read on olefile, and written anew.

olefile can't resize a stream, so `packed` writes the plainest compound file that there is.
"""

import io
import struct
from collections.abc import Mapping

import olefile

from ..document import damaged

_SECTOR_BYTES = 4_096
# How many of the table's sectors the header has room to list.
_TABLE_SECTORS = 109
_FREE, _END, _TABLE = 0xFFFFFFFF, 0xFFFFFFFE, 0xFFFFFFFD
_STREAM, _ROOT = 2, 5
# Name and its size; type; colour; left, right and child entries; first sector; size.
_ENTRY = struct.Struct("<64sHBB3I36xIQ")
# The signature; `_FORMAT`; the sizes and places of the directory and of the tables of sectors.
_HEADER = struct.Struct("<8s16x5H6x9I")
# Version 4.62, little-endian, with sectors of 2**12 bytes and short ones of 2**6.
_FORMAT = 62, 4, 0xFFFE, 12, 6


class CompoundFile:
    """The streams of a compound file. Their names are found whatever the letter case."""

    def __init__(self, data: bytes) -> None:
        try:
            self._file = olefile.OleFileIO(io.BytesIO(data))
        except (OSError, ValueError, struct.error) as error:
            raise damaged(error) from None

    def __contains__(self, name: str) -> bool:
        return bool(self._file.exists(name))

    def read(self, name: str) -> bytes:
        """Give a stream, or b"" if there is none."""
        if name not in self:
            return b""
        try:
            stream: bytes = self._file.openstream(name).getvalue()
        except OSError as error:
            raise damaged(error) from None
        # olefile gives as much as there is.
        if len(stream) < self._file.get_size(name):
            raise damaged("it is cut off")
        return stream


def packed(streams: Mapping[str, bytes]) -> bytes:
    """Write a compound file of a few streams, each padded with NULs to whole sectors.

    The padding keeps every stream too large for the separate store of short streams.
    """
    sectors = bytearray()
    next_sector: list[int] = []

    def add(content: bytes) -> tuple[int, int]:
        """Store a stream after the others. Give its first sector and its padded size."""
        first, count = len(next_sector), len(content) // _SECTOR_BYTES + 1
        sectors.extend(content.ljust(count * _SECTOR_BYTES, b"\0"))
        next_sector.extend([*range(first + 1, first + count), _END])
        return first, count * _SECTOR_BYTES

    # The entries form a search tree. In this order, each is the right child of the one before.
    names = sorted(streams, key=lambda name: (len(name), name.upper()))
    directory = _entry("Root Entry", _ROOT, _FREE, 1, _END, 0)
    for number, name in enumerate(names, 1):
        right = number + 1 if number < len(names) else _FREE
        directory += _entry(name, _STREAM, right, _FREE, *add(streams[name]))
    directory_start, _ = add(directory)

    # The table lists its own sectors too.
    per_sector = _SECTOR_BYTES // 4
    table = range(len(next_sector), len(next_sector) + len(next_sector) // (per_sector - 1) + 1)
    next_sector += [_TABLE] * len(table)
    header = _header(directory_start, table).ljust(_SECTOR_BYTES, b"\0")
    return header + sectors + _numbers(next_sector, len(table) * per_sector)


def _header(directory_start: int, table: range) -> bytes:
    """Write the header, which says in which sectors the directory and the table of sectors lie."""
    directory_sectors, transaction, least_stream_bytes = 1, 0, _SECTOR_BYTES
    layout = directory_sectors, len(table), directory_start, transaction, least_stream_bytes
    # Two more tables are left out: one for short streams, and one for files of over 450 MB.
    no_table = _END, 0
    fields = _HEADER.pack(olefile.MAGIC, *_FORMAT, *layout, *no_table, *no_table)
    return fields + _numbers(list(table), _TABLE_SECTORS)


def _entry(name: str, kind: int, right: int, child: int, first_sector: int, size: int) -> bytes:
    stored = f"{name}\0".encode("utf-16-le")
    return _ENTRY.pack(stored, len(stored), kind, 1, _FREE, right, child, first_sector, size)


def _numbers(sectors: list[int], room: int) -> bytes:
    """Write a list of sectors with `room` places, of which the rest are marked free."""
    return struct.pack(f"<{room}I", *sectors, *[_FREE] * (room - len(sectors)))
