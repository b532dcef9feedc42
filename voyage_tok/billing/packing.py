"""Fill requests in order, each as far as the limits allow."""

from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate

from ..catalog import Model
from .bill import Demand


class Packer:
    """Takes inputs a run at a time; where the runs end makes no difference."""

    def __init__(
        self, model: Model, max_tokens: int | None = None, max_inputs: int | None = None
    ) -> None:
        self.max_tokens = min(model.request_tokens, max_tokens or model.request_tokens)
        self.max_inputs = min(model.request_inputs, max_inputs or model.request_inputs)
        self._max_chunks = model.request_chunks
        self.requests = 0
        self._inputs = self._tokens = self._chunks = self._transport = 0

    def add(self, demand: Demand) -> list[int]:
        """The places in this run at which the open request closes and a new one starts."""
        tokens = [0, *accumulate(demand.tokens)]
        chunks = [0, *accumulate(demand.chunks)]
        starts = []
        at, size = 0, len(demand.tokens)
        while at < size:
            end = min(
                at + self.max_inputs - self._inputs,
                _reach(tokens, at, self.max_tokens - self._tokens),
            )
            if demand.chunks and self._max_chunks:
                end = min(end, _reach(chunks, at, self._max_chunks - self._chunks))
            if demand.transports:
                end = self._same_transport(demand.transports, at, end)
            if not self._inputs:
                self.requests += 1
                end = max(end, at + 1)
            if end < size:
                starts.append(end)
                self._inputs = self._tokens = self._chunks = self._transport = 0
            else:
                self._inputs += end - at
                self._tokens += tokens[end] - tokens[at]
                self._chunks += chunks[end] - chunks[at] if demand.chunks else 0
            at = end
        return starts

    def _same_transport(self, transports: Sequence[int], start: int, end: int) -> int:
        """One request's media are all URLs or all inline."""
        for at in range(start, end):
            self._transport = self._transport or transports[at]
            if transports[at] not in (0, self._transport):
                return at
        return end


def _reach(totals: list[int], start: int, room: int) -> int:
    return max(start, bisect_right(totals, totals[start] + room, start) - 1)
