"""Take out of a file's inputs those that a manifest has already."""

from itertools import pairwise

from .ids import IdCounter, digest, split_ids
from .manifest import Manifest
from .priced import PricedInputs


class Sieve:
    """Tells the new chunks of one file from those that the store surely has."""

    def __init__(self, old: Manifest | None, name: str, unsure: bytes) -> None:
        self._old, self._name = old, name
        # Each id leaves these two when the file turns out to have it still.
        self._stored = IdCounter()
        self._unsure = dict.fromkeys(split_ids(unsure))
        for stored in old.stored_ids(name) if old else ():
            self._stored.add_distinct(split_ids(stored.ids + stored.documents))
        self.new_chunks = self.kept_chunks = 0
        self.has_sifted = self.is_incomplete = False

    def drop_stored(self, inputs: PricedInputs, documents: list[bytes], include_kept: bool) -> None:
        """Take out the inputs that need not be sent again."""
        self.has_sifted = True
        self.is_incomplete |= inputs.has_unreadable
        chunks = len(inputs.chunks.ids)
        if self._old or self._unsure:
            is_kept = self._are_kept(inputs, documents)
            if any(is_kept):
                if include_kept:
                    inputs.with_kept = inputs.marked([not each for each in is_kept])
                inputs.keep_only([place for place, each in enumerate(is_kept) if not each])
        if self._old:
            # Only what is new is priced, and these are never sent.
            inputs.refused_bill = None
        self.new_chunks += len(inputs.chunks.ids)
        self.kept_chunks += chunks - len(inputs.chunks.ids)

    def left_over(self) -> tuple[bytes, bytes]:
        """Give the manifest's ids, and the unsure ones, that the file turned out not to have."""
        stored = self._old.stored_ids(self._name) if self._old else ()
        left = bytearray()
        for each in stored:
            left += b"".join(own for own in split_ids(each.ids) if self._stored.take(own))
        return bytes(left), b"".join(self._unsure)

    def _are_kept(self, inputs: PricedInputs, documents: list[bytes]) -> list[bool]:
        ids = inputs.chunks.ids
        is_kept = list(map(self._stored.take, ids))
        for place, each in enumerate(ids) if self._unsure else ():
            if each in self._unsure:
                del self._unsure[each]
                is_kept[place] = False
        if not documents:
            return is_kept
        edges = pairwise(inputs.chunk_edges())
        return [
            self._stored.take(document) and all(is_kept[start:end])
            for document, (start, end) in zip(documents, edges, strict=True)
        ]


def document_digests(inputs: PricedInputs) -> list[bytes]:
    """Digest each input of a contextualized model, whose embeddings depend on all its chunks."""
    ids = inputs.chunks.ids
    if not (ids and inputs.bill.demand.chunks):
        return []
    return [digest(b"".join(ids[start:end])) for start, end in pairwise(inputs.chunk_edges())]
