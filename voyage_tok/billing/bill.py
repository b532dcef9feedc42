"""The figures of a run of inputs, by column, so that sums and packing run at C speed."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import accumulate, chain
from operator import add
from typing import NamedTuple, TypeVar

T = TypeVar("T")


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
    # Inputs whose bill can only be approximated.
    guessed: int = 0

    def plus(self, other: "Tally") -> "Tally":
        return Tally._make(map(add, self, other))

    def times(self, factor: float) -> "Tally":
        return self if factor == 1 else Tally._make(round(each * factor) for each in self)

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
    guessed: Sequence[int] = ()
    refusals: list[Refusal] = field(default_factory=list)

    def tally(self, start: int = 0, end: int | None = None) -> Tally:
        return Tally._make([sum(column[start:end]) if column else 0 for column in self._columns()])

    def accepted(self) -> tuple[Sequence[int], "Bill"]:
        """The places of the inputs that the API takes, and their bill."""
        if not self.refusals:
            return range(len(self.text_tokens)), self
        refused = {refusal.place for refusal in self.refusals}
        places = [place for place in range(len(self.text_tokens)) if place not in refused]
        return places, self.take(places)

    def take(self, places: Sequence[int]) -> "Bill":
        text, images, video, media, truncated, guessed = (
            take(each, places) for each in self._columns()
        )
        demand = Demand._make(take(each, places) for each in self.demand)
        return Bill(demand, text, images, video, media, truncated, guessed)

    @classmethod
    def joined(cls, bills: Sequence["Bill"]) -> "Bill":
        """The bill of several runs of inputs, one after another."""
        if len(bills) == 1:
            return bills[0]
        sizes = [len(bill.text_tokens) for bill in bills]

        def join(columns: Sequence[Sequence[int]]) -> list[int]:
            filled = (column or [0] * size for column, size in zip(columns, sizes, strict=True))
            return list(chain.from_iterable(filled)) if any(columns) else []

        text, images, video, media, truncated, guessed = map(
            join, zip(*(bill._columns() for bill in bills), strict=True)
        )
        demand = Demand._make(map(join, zip(*(bill.demand for bill in bills), strict=True)))
        refusals = [
            refusal._replace(place=first + refusal.place)
            for first, bill in zip(accumulate(sizes, initial=0), bills, strict=False)
            for refusal in bill.refusals
        ]
        return cls(demand, text, images, video, media, truncated, guessed, refusals)

    def _columns(self) -> tuple[Sequence[int], ...]:
        return (
            self.text_tokens,
            self.image_pixels,
            self.video_pixels,
            self.media_tokens,
            self.truncated_tokens,
            self.guessed,
        )


def take(column: Sequence[T], places: Sequence[int]) -> list[T]:
    """An empty column stays empty."""
    return [column[place] for place in places] if column else []
