"""The figures that the ledger keeps for a request, and for any sum of requests."""

from collections.abc import Iterable
from dataclasses import dataclass, fields, replace
from decimal import Decimal
from functools import reduce
from operator import attrgetter
from typing import Any

from ..catalog import Model
from .bill import Tally
from .estimate import EXACT, Estimate, Prices, tidy

_ZERO = Decimal(0)


@dataclass(frozen=True, slots=True)
class Spend:
    """What some requests were charged. Spends add with `+`.

    Attributes:
        cost: US dollars at list price, unrounded. `pixel_cost` is its part for images and video.
        unsettled_cost, unsettled_requests: The part that is in flight, or whose fate is unknown.
            It is charged at its prediction, in `cost` and in the usage.
        unpriced_tokens, unpriced_requests: The part that has no price, and so is not in `cost`.
        predicted_requests: The settled requests that had an exact prediction.
        predicted_tokens, billed_tokens: What was predicted for those, and what was billed.
        mispredicted_requests: How many of them were billed otherwise than predicted.
    """

    cost: Decimal = _ZERO
    pixel_cost: Decimal = _ZERO
    unsettled_cost: Decimal = _ZERO
    requests: int = 0
    total_tokens: int = 0
    text_tokens: int = 0
    image_pixels: int = 0
    video_pixels: int = 0
    unsettled_requests: int = 0
    unpriced_requests: int = 0
    unpriced_tokens: int = 0
    predicted_requests: int = 0
    predicted_tokens: int = 0
    billed_tokens: int = 0
    mispredicted_requests: int = 0

    def __add__(self, other: "Spend") -> "Spend":
        return add_up([self, other]) if isinstance(other, Spend) else NotImplemented

    def to_dict(self) -> dict[str, int | str]:
        """The figures as JSON values, with money as decimal strings."""
        return {
            name: f"{value:f}" if name in MONEY else value
            for name, value in zip(NAMES, figures(self), strict=True)
        }


NAMES = tuple(field.name for field in fields(Spend))
MONEY, COUNTS = NAMES[:3], NAMES[3:]
figures = attrgetter(*NAMES)
NOTHING = Spend()
# A request that was paid for, at a price that nothing tells.
UNKNOWN = Spend(requests=1, unsettled_requests=1, unpriced_requests=1)


def add_up(spends: Iterable[Spend]) -> Spend:
    columns = list(zip(*map(figures, spends), strict=True))
    totals: list[Any] = [tidy(reduce(EXACT.add, column)) for column in columns[: len(MONEY)]]
    totals += map(sum, columns[len(MONEY) :])
    return Spend(*totals)


def spend_of(estimate: Estimate) -> Spend:
    requests = max(1, estimate.requests)
    return Spend(estimate.cost, estimate.pixel_cost, _ZERO, requests, **estimate.usage)


def priced(model: Model | None, tally: Tally, batch_api: bool = False) -> Spend:
    """One request's spend. Without a price, its tokens are listed as unpriced."""
    if model and model.price is not None and not (batch_api and model.batch_discount is None):
        return spend_of(Prices(model, batch_api).estimate(tally, requests=1))
    usage = tally.usage()
    tokens = usage["total_tokens"]
    return Spend(_ZERO, _ZERO, _ZERO, 1, unpriced_requests=1, unpriced_tokens=tokens, **usage)


def compared(billed: Spend, predicted: Spend, same_model: bool = True) -> Spend:
    differs = not same_model or _usage(billed) != _usage(predicted)
    return replace(
        billed,
        predicted_requests=billed.requests,
        predicted_tokens=predicted.total_tokens,
        billed_tokens=billed.total_tokens,
        mispredicted_requests=billed.requests * differs,
    )


def less(whole: Spend, part: Spend) -> Spend:
    """No figure goes below zero."""
    pairs = list(zip(figures(whole), figures(part), strict=True))
    rest: list[Any] = [max(_ZERO, EXACT.subtract(a, b)) for a, b in pairs[: len(MONEY)]]
    return Spend(*rest + [max(0, a - b) for a, b in pairs[len(MONEY) :]])


def unsettled(predicted: Spend, billed: Spend, requests: int) -> Spend:
    """What stays charged for the `requests` of a prediction that have had no reply."""
    if billed.requests:
        predicted = less(predicted, billed)
    return replace(
        predicted, requests=requests, unsettled_requests=requests, unsettled_cost=predicted.cost
    )


def as_estimate(model: Model | None, spend: Spend) -> Estimate:
    media_tokens = spend.total_tokens - spend.text_tokens
    tally = Tally(spend.text_tokens, spend.image_pixels, spend.video_pixels, media_tokens)
    estimate = Estimate(tally, requests=spend.requests)
    if model and model.price is not None:
        estimate = Prices(model, False).estimate(tally, spend.requests)
    return replace(
        estimate,
        text_cost=tidy(EXACT.subtract(spend.cost, spend.pixel_cost)),
        pixel_cost=spend.pixel_cost,
        exact=not (spend.unpriced_requests or spend.unsettled_requests),
    )


_usage = attrgetter("total_tokens", "text_tokens", "image_pixels", "video_pixels")
