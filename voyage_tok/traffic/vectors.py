"""Made-up vectors and scores, by which texts that share words lie close together.

Each word moves one of a vector's components up or down, chosen by the word's hash. The work is done
on bytes, a component to a byte, because a loop over a thousand numbers would cost ten times more.
"""

import math
import re
import struct
from array import array
from collections.abc import Iterable
from zlib import crc32

DTYPES = ("float", "int8", "uint8", "binary", "ubinary")
# Makes ASCII's letters lower case, and its punctuation spaces.
_FOLDED = bytes(c if c > 127 or chr(c).isalnum() else ord(" ") for c in range(256)).lower()
# These two are in UTF-8: typographic and East Asian punctuation, and the characters of Chinese and
# Japanese, which put no spaces between words, so that each character has to stand for one.
_PUNCTUATION = re.compile(rb"\xe2\x80.|\xe3\x80.|\xef\xbc.", re.DOTALL)
_UNSPACED = re.compile(rb"([\xe3-\xe9]..)", re.DOTALL)
# A component is 0, or 1 for up, or 2 for down. Where words disagree it is 3, which counts as 0.
_UP, _DOWN = 1, 2
_ARRAY_TYPES = {"float": "f", "int8": "b", "uint8": "B", "binary": "b", "ubinary": "B"}
_AS_BITS = bytes.maketrans(b"\0\1\2\3", b"0110")
_pack_float = struct.Struct("<f").pack
_OFFSET = bytes((code - 128) % 256 for code in range(256))


def words_of(text: str) -> list[bytes]:
    """The words of a text, or the text itself if it has none."""
    if text.isascii():
        data = text.encode()
    else:
        data = text.lower().encode(errors="replace")
        data = b" ".join(_UNSPACED.split(_PUNCTUATION.sub(b" ", data)))
    return data.translate(_FOLDED).split() or [text.encode(errors="replace")]


def score(query: set[bytes], document: set[bytes]) -> float:
    """From 0 for no word in common, to 1 for all: the cosine that their vectors come close to."""
    return len(query & document) / math.sqrt(len(query) * len(document))


def embedding(words: Iterable[bytes], dimension: int, dtype: str, as_base64: bool) -> object:
    """The vector of these words, as the API gives it. One of floats has a length of 1."""
    data = _encoded(_components(words, dimension), dtype)
    # Bytes become base64 as the reply is written.
    return data if as_base64 else array(_ARRAY_TYPES[dtype], data).tolist()


def _components(words: Iterable[bytes], dimension: int) -> bytes:
    slots = bytearray(2 * dimension)  # The first half is for up, and the second for down.
    size = len(slots) - 1  # Odd, so that all the bits of a hash count.
    for code in map(crc32, words):
        slots[code % size] = 1
    ups, downs = int.from_bytes(slots[:dimension]), int.from_bytes(slots[dimension:])
    # If all the words cancel out, the vector would have no direction.
    return (ups * _UP + (0 if ups == downs else downs) * _DOWN).to_bytes(dimension)


def _encoded(components: bytes, dtype: str) -> bytes | bytearray:
    if dtype in ("binary", "ubinary"):
        bits = int(components.translate(_AS_BITS), 2).to_bytes(-(-len(components) // 8))
        return bits.translate(_OFFSET) if dtype == "binary" else bits
    size = 1 / math.sqrt(components.count(_UP) + components.count(_DOWN))
    if dtype != "float":
        zero, step = 0 if dtype == "int8" else 128, round(127 * size)
        return components.translate(_table(zero, zero + step, (zero - step) % 256))
    floats = bytearray(4 * len(components))
    for place, (up, down) in enumerate(zip(*map(_pack_float, (size, -size)), strict=True)):
        floats[place::4] = components.translate(_table(0, up, down))
    return floats


def _table(zero: int, up: int, down: int) -> bytes:
    return bytes((zero, up, down, zero)).ljust(256, b"\0")
