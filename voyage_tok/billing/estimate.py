"""A bill, in usage and in dollars."""

import datetime
import decimal
from dataclasses import dataclass, field
from decimal import Decimal
from numbers import Integral
from typing import Any, NamedTuple

from ..catalog import Model
from ..display import dollars, duration, html_rows, plural, printable
from ..error import InvalidRequestError
from ..text.inputs import whole_number
from .bill import Tally

# Money never rounds, whatever precision the caller's own decimal context has.
EXACT = decimal.Context(prec=100)
_ZERO = Decimal(0)
_UNPAID_TOKENS_A_MINUTE, _UNPAID_REQUESTS_A_MINUTE = 10_000, 3
_PROBLEMS_SHOWN = 5


@dataclass(frozen=True)
class Problem:
    """An input that the API would refuse as it is."""

    index: int
    rule: str
    message: str


class _Traffic(NamedTuple):
    """Rate limits apply to each model apart."""

    model: str
    tokens_per_minute: int | None
    requests_per_minute: int
    tokens: int
    requests: int

    def minutes(self, tier: int) -> float | None:
        if tier == 0:
            return max(
                self.tokens / _UNPAID_TOKENS_A_MINUTE, self.requests / _UNPAID_REQUESTS_A_MINUTE
            )
        if self.tokens_per_minute is None:
            return None
        shares = self.tokens / self.tokens_per_minute, self.requests / self.requests_per_minute
        return max(shares) / tier


@dataclass(frozen=True, repr=False)
class Estimate:
    """What some inputs will be billed. Estimates add with `+` and `sum()`, and repeat with `* n`.

    Attributes:
        text_cost, pixel_cost: The two parts of `cost`.
        requests: How many requests `Client.batches` would make.
        problems: Inputs the API would refuse. They are priced where they can be measured.
        exact: False when text was approximated or sampled, or the server would cut it into chunks.
    """

    _tally: Tally = field(default_factory=Tally)
    text_cost: Decimal = _ZERO
    pixel_cost: Decimal = _ZERO
    requests: int = 0
    problems: tuple[Problem, ...] = ()
    exact: bool = True
    _traffic: tuple[_Traffic, ...] = ()
    # Whether it is of queries, which a meter lets go before bulk work.
    _is_query: bool = field(default=False, compare=False)

    @property
    def usage(self) -> dict[str, int]:
        """What the replies' `usage` will add up to."""
        return self._tally.usage()

    @property
    def cost(self) -> Decimal:
        """US dollars at list price, unrounded."""
        return tidy(EXACT.add(self.text_cost, self.pixel_cost))

    @property
    def truncated_tokens(self) -> int:
        """Tokens that the server will silently drop."""
        return self._tally.truncated_tokens

    def least_time(self, tier: int = 1) -> datetime.timedelta | None:
        """The time the rate limits impose, or None if the catalogue has none for the model.

        Tiers are 1 to 3; tier 0 is an account with no payment method.
        """
        if tier not in (0, 1, 2, 3):
            raise InvalidRequestError(
                f"tier is {tier!r}. Pass 1, 2, 3, or 0 for no payment method."
            )
        minutes = [traffic.minutes(tier) for traffic in self._traffic]
        known = [each for each in minutes if each is not None]
        return datetime.timedelta(minutes=max(known, default=0)) if known == minutes else None

    def totals(self) -> dict[str, Any]:
        """The figures as JSON values, with `cost` a decimal string."""
        return self.usage | {
            "cost": f"{self.cost:f}",
            "truncated_tokens": self.truncated_tokens,
            "requests": self.requests,
            "exact": self.exact,
        }

    def to_dict(self) -> dict[str, Any]:
        return self.totals() | {"problems": [dict(vars(problem)) for problem in self.problems]}

    def to_json(self) -> str:
        import json

        return json.dumps(self.to_dict())

    def summary(self, tier: int | None = 1) -> list[tuple[str, str]]:
        """Labelled figures for people. With no tier, the time is left out."""
        tally, cost = self._tally, dollars(self.cost)
        if self.pixel_cost and self.text_cost:
            cost += f" (text {dollars(self.text_cost)}, pixels {dollars(self.pixel_cost)})"
        rows = [("Cost", cost if self.exact else f"about {cost}")]
        note = "" if self.exact else " (approximate)"
        rows.append(("Text tokens", f"{tally.text_tokens:,}{note}"))
        optional = {
            "Image pixels": tally.image_pixels,
            "Video pixels": tally.video_pixels,
            "Total tokens": tally.media_tokens and self.usage["total_tokens"],
            "Truncated tokens": tally.truncated_tokens,
        }
        rows += [(label, f"{figure:,}") for label, figure in optional.items() if figure]
        rows.append(("Requests", f"{self.requests:,}"))
        if tier is not None and (time := self.least_time(tier)) is not None:
            rows.append(("Least time", f"{duration(time.total_seconds())} at tier {tier}"))
        return rows

    def __add__(self, other: "Estimate") -> "Estimate":
        if not isinstance(other, Estimate):
            return NotImplemented
        traffic: dict[str, _Traffic] = {}
        for each in self._traffic + other._traffic:
            if seen := traffic.get(each.model):
                tokens, requests = seen.tokens + each.tokens, seen.requests + each.requests
                each = each._replace(tokens=tokens, requests=requests)
            traffic[each.model] = each
        return Estimate(
            self._tally.plus(other._tally),
            tidy(EXACT.add(self.text_cost, other.text_cost)),
            tidy(EXACT.add(self.pixel_cost, other.pixel_cost)),
            self.requests + other.requests,
            self.problems + other.problems,
            self.exact and other.exact,
            tuple(sorted(traffic.values())),
        )

    def __radd__(self, other: int) -> "Estimate":
        return self if other == 0 else NotImplemented

    def __mul__(self, times: int) -> "Estimate":
        """The same work so many times. Each problem is listed once."""
        if isinstance(times, bool) or not isinstance(times, Integral):
            return NotImplemented
        times = whole_number(times, "The multiplier", 0)
        return Estimate(
            self._tally.times(times),
            tidy(EXACT.multiply(self.text_cost, times)),
            tidy(EXACT.multiply(self.pixel_cost, times)),
            self.requests * times,
            self.problems if times else (),
            self.exact,
            tuple(
                each._replace(tokens=each.tokens * times, requests=each.requests * times)
                for each in self._traffic
            ),
        )

    __rmul__ = __mul__

    def __repr__(self) -> str:
        figures = self.totals() | {"problems": len(self.problems)}
        return f"Estimate({', '.join(f'{name}={value}' for name, value in figures.items())})"

    def __str__(self) -> str:
        return "\n".join(f"{label:<17} {printable(text)}" for label, text in self._rows())

    def _repr_html_(self) -> str:
        return f"<table>{html_rows(self._rows())}</table>"

    def _rows(self) -> list[tuple[str, str]]:
        rows = [("Model", traffic.model) for traffic in self._traffic] + self.summary()
        rows += [("Problem", problem.message) for problem in self.problems[:_PROBLEMS_SHOWN]]
        if (more := len(self.problems) - _PROBLEMS_SHOWN) > 0:
            rows.append(("", f"and {plural(more, 'more problem')}"))
        return rows


class Prices:
    """The one place where usage becomes money."""

    def __init__(self, model: Model, batch_api: bool) -> None:
        assert model.price is not None
        if batch_api and model.batch_discount is None:
            raise InvalidRequestError(
                f"The Batch API doesn't take {model.name}. Use the ordinary API for it, or a "
                "model that `voyage-tok models` shows with a discount under Batch."
            )
        share = EXACT.subtract(1, (batch_api and model.batch_discount) or 0)
        self._per_token = EXACT.scaleb(EXACT.multiply(model.price, share), -6)
        self._per_pixel = EXACT.scaleb(EXACT.multiply(model.pixel_price or 0, share), -9)
        self._rough = float(self._per_token), float(self._per_pixel)
        self._limits = model.name, model.tokens_per_minute, model.requests_per_minute

    def roughly(self, tally: Tally) -> float:
        """The cost, for ranking and statistics."""
        pixels = tally.image_pixels + tally.video_pixels
        return tally.text_tokens * self._rough[0] + pixels * self._rough[1]

    def estimate(
        self, tally: Tally, requests: int, problems: tuple[Problem, ...] = (), exact: bool = True
    ) -> Estimate:
        pixels = tally.image_pixels + tally.video_pixels
        return Estimate(
            tally,
            tidy(EXACT.multiply(tally.text_tokens, self._per_token)),
            tidy(EXACT.multiply(pixels, self._per_pixel)) if pixels else _ZERO,
            requests,
            problems,
            exact and not tally.guessed,
            (_Traffic(*self._limits, tally.text_tokens + tally.media_tokens, requests),),
        )


def tidy(amount: Decimal) -> Decimal:
    """Without trailing zeros, and never 1E+2 for 100."""
    return EXACT.add(EXACT.normalize(amount), _ZERO)
