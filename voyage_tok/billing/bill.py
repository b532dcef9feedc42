"""The figures of a run of inputs, by column, so that sums and packing run at C speed."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from operator import add
from typing import NamedTuple


class Refusal(NamedTuple):
    """`cause` continues a sentence that starts with the input's position."""

    place: int
    rule: str
    cause: str
    segment: int | None = None


class Tally(NamedTuple):
    text_tokens: int = 0
    image_pixels: int = 0
    video_pixels: int = 0
    media_tokens: int = 0
    truncated_tokens: int = 0

    def plus(self, other: "Tally") -> "Tally":
        return Tally._make(map(add, self, other))

    def usage(self) -> dict[str, int]:
        return {
            "text_tokens": self.text_tokens,
            "image_pixels": self.image_pixels,
            "video_pixels": self.video_pixels,
            "total_tokens": self.text_tokens + self.media_tokens,
        }


class Demand(NamedTuple):
    """What each input takes of a request's limits. An empty column doesn't apply."""

    tokens: Sequence[int]
    chunks: Sequence[int] = ()
    transports: Sequence[int] = ()


@dataclass(slots=True)
class Bill:
    """One row for each input. An empty column is all zeros."""

    demand: Demand
    text_tokens: Sequence[int]
    image_pixels: Sequence[int] = ()
    video_pixels: Sequence[int] = ()
    media_tokens: Sequence[int] = ()
    truncated_tokens: Sequence[int] = ()
    refusals: list[Refusal] = field(default_factory=list)

    def tally(self, start: int = 0, end: int | None = None) -> Tally:
        return Tally._make([sum(column[start:end]) if column else 0 for column in self._columns()])

    def accepted(self, start: int = 0, end: int | None = None) -> tuple[Sequence[int], "Bill"]:
        """The places of the inputs that the API takes, and their bill."""
        places: Sequence[int] = range(len(self.text_tokens))[start:end]
        if not self.refusals and len(places) == len(self.text_tokens):
            return places, self
        refused = {refusal.place for refusal in self.refusals}
        places = [place for place in places if place not in refused]

        def keep(column: Sequence[int]) -> Sequence[int]:
            return [column[place] for place in places] if column else ()

        text, images, video, media, truncated = map(keep, self._columns())
        demand = Demand._make(map(keep, self.demand))
        return places, Bill(demand, text, images, video, media, truncated)

    def _columns(self) -> tuple[Sequence[int], ...]:
        return (
            self.text_tokens,
            self.image_pixels,
            self.video_pixels,
            self.media_tokens,
            self.truncated_tokens,
        )
