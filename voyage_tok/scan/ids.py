"""Chunks' ids, which users store: any change to how they are made is a new manifest format."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from hashlib import sha256
from itertools import repeat

ID_BYTES = 16
# With the two bytes that choose the bucket, these tell 80 bits apart.
_KEY = slice(2, 10)
_COPIES_IN_BUCKET = 4


class Packed(Sequence[bytes]):
    """Ids in one string, in a quarter of the memory that a list takes."""

    def __init__(self, ids: Iterable[bytes]) -> None:
        self._joined = b"".join(ids)

    def __len__(self) -> int:
        return len(self._joined) // ID_BYTES

    def __iter__(self) -> Iterator[bytes]:
        return split_ids(self._joined)

    def __getitem__(self, place: int) -> bytes:  # type: ignore[override]
        return self._joined[place * ID_BYTES : (place + 1) * ID_BYTES]


def first_ids(name: str, texts: Iterable[str], records: Sequence[str | None]) -> Packed:
    """The id of each text's first occurrence in its record of the file with this name."""
    return Packed(
        digest(f"{name}\0{record or ''}\0{text}".encode(errors="surrogatepass"))
        for text, record in zip(texts, records or repeat(None), strict=False)
    )


def split_ids(joined: bytes) -> Iterator[bytes]:
    return (joined[at : at + ID_BYTES] for at in range(0, len(joined), ID_BYTES))


def digest(data: bytes) -> bytes:
    return sha256(data).digest()[:ID_BYTES]


class Digests:
    """A multiset in about 10 bytes a member, where a dict would take over 100."""

    def __init__(self) -> None:
        self._buckets: defaultdict[bytes, bytearray] = defaultdict(bytearray)
        self._further: dict[bytes, int] = {}

    def numbered(self, ids: Iterable[bytes]) -> list[bytes]:
        """Add the ids. One that is here already becomes the id of its repeat."""
        buckets, numbered = self._buckets, []
        for each in ids:
            bucket, key = buckets[each[:2]], each[_KEY]
            before = bucket.count(key)
            if before < _COPIES_IN_BUCKET:
                bucket += key
            else:
                before = self._further[each] = self._further.get(each, before - 1) + 1
            numbered.append(digest(b"%b%d" % (each, before)) if before else each)
        return numbered

    def add_distinct(self, ids: Iterable[bytes]) -> None:
        buckets = self._buckets
        for each in ids:
            buckets[each[:2]] += each[_KEY]

    def take(self, member: bytes) -> bool:
        """Remove it, and say whether it was here."""
        bucket, key = self._buckets[member[:2]], member[_KEY]
        at = bucket.find(key)
        if at >= 0:
            del bucket[at : at + len(key)]
        return at >= 0
