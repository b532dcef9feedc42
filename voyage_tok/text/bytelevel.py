"""The alphabet in which byte-level tokenizers spell bytes: a space is "Ġ"."""

import codecs

_VISIBLE = {*range(33, 127), *range(161, 173), *range(174, 256)}
_HIDDEN = [byte for byte in range(256) if byte not in _VISIBLE]
ALPHABET = "".join(chr(b if b in _VISIBLE else 256 + _HIDDEN.index(b)) for b in range(256))
_BYTES = {ord(letter): byte for byte, letter in enumerate(ALPHABET)}


def spell(data: bytes) -> str:
    return codecs.latin_1_decode(data)[0].translate(ALPHABET)


def unspell(token: str) -> bytes:
    return token.translate(_BYTES).encode("latin-1")
