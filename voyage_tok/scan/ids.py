"""Chunks' ids. Users store them, so any change to how they are made is a new format."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from hashlib import sha256
from itertools import repeat

ID_BYTES = 16
# `IdCounter` chooses a bucket by an id's first two bytes, and keeps these: 80 bits in all.
_KEY = slice(2, 10)
# Further copies of an id are only counted, so that its bucket stays quick to search.
_COPIES_IN_BUCKET = 4


class JoinedIds(Sequence[bytes]):
    """Ids held as one string of bytes, in a quarter of the memory that a list takes."""

    def __init__(self, ids: Iterable[bytes]) -> None:
        self._joined = b"".join(ids)

    def __len__(self) -> int:
        return len(self._joined) // ID_BYTES

    def __iter__(self) -> Iterator[bytes]:
        return split_ids(self._joined)

    def __getitem__(self, place: int) -> bytes:  # type: ignore[override]
        return self._joined[place * ID_BYTES : (place + 1) * ID_BYTES]


def first_ids(
    namespace: str | None, name: str, texts: Iterable[str], record_ids: Sequence[str | None]
) -> JoinedIds:
    """Give the id that each text has the first time it occurs in its record of the named file."""
    # No name starts with a NUL, so an id with a namespace is never one without.
    file = name if namespace is None else f"\0{namespace}\0{name}"
    return JoinedIds(
        digest(f"{file}\0{record_id or ''}\0{text}".encode(errors="surrogatepass"))
        for text, record_id in zip(texts, record_ids or repeat(None), strict=False)
    )


def split_ids(joined: bytes) -> Iterator[bytes]:
    """Give the ids that were joined into these bytes."""
    return (joined[at : at + ID_BYTES] for at in range(0, len(joined), ID_BYTES))


def digest(data: bytes) -> bytes:
    """Give a digest that is as long as an id."""
    return sha256(data).digest()[:ID_BYTES]


class IdCounter:
    """A multiset of ids in about 10 bytes each, where a `Counter` would take over 100."""

    def __init__(self) -> None:
        self._buckets: defaultdict[bytes, bytearray] = defaultdict(bytearray)
        self._frequent: dict[bytes, int] = {}

    def numbered(self, ids: Iterable[bytes]) -> list[bytes]:
        """Add the ids, and give them back with each repeat turned into an id of its own."""
        buckets, numbered = self._buckets, []
        for each in ids:
            bucket, key = buckets[each[:2]], each[_KEY]
            before = bucket.count(key)
            if before < _COPIES_IN_BUCKET:
                bucket += key
            else:
                before = self._frequent.get(each, before)
                self._frequent[each] = before + 1
            numbered.append(digest(b"%b%d" % (each, before)) if before else each)
        return numbered

    def add_distinct(self, ids: Iterable[bytes]) -> None:
        """Add ids that are known to differ from one another."""
        buckets = self._buckets
        for each in ids:
            buckets[each[:2]] += each[_KEY]

    def take(self, member: bytes) -> bool:
        """Remove the id, and say whether it was here."""
        bucket, key = self._buckets[member[:2]], member[_KEY]
        at = bucket.find(key)
        if at >= 0:
            del bucket[at : at + len(key)]
        return at >= 0
