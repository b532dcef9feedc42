"""Price a large dataset from random parts of it.

The files are laid end to end (`drawing`). That line is cut into equal stretches, and what lies
under one random point of each is priced. The stretches are halved, keeping the points so far, until
the interval is narrow enough. A part's chance is in proportion to its length, so the mean cost of a
unit of length, times the whole length, is unbiased.

The interval has two parts. The noise shows in how much neighbouring points differ. The other is
what no point fell on, and so shows nowhere: a few rows that are very long, or very dense.
"""

import math
import random
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from decimal import Decimal
from itertools import pairwise, repeat
from typing import NamedTuple

from ..billing.bill import Tally
from ..billing.estimate import tidy
from ..find import File
from ..find.omission import Omission
from .accounts import Accounts, Totals
from .drawing import Draw, FileLine
from .parts import FILE_WEIGHT, Part
from .plan import Plan
from .pricing import PricedInputs, RefusedInputs
from .report import Sample
from .stream import EMPTY, NO_PIECES, FileEnd, FileEvent

Stream = Callable[[list[Part]], Generator[FileEvent, None, None]]

_PRECISION = 0.01
# Of the normal distribution's 95%, and a little more for small samples.
_SPREAD = 2.05
_FIRST_POINTS, _MOST_POINTS = 32, 1 << 18
# Rows that take up this many stretches between them escape every point one time in twenty.
_UNSEEN_STRETCHES = 3
# A part of this size is an average itself, and is taken to differ a tenth as much.
_LARGE_BYTES, _LARGE_DIFFERS = 8 << 20, 0.1
# Of the work on a row group, what it takes only to decode it.
_DECODING_SHARE = 0.25
_PROBLEMS_OF_A_SPAN = 10


class _DrawResult(NamedTuple):
    """What one draw came to for one model."""

    totals: Totals
    end: FileEnd


def take_sample(
    plan: Plan, files: list[File], accounts: dict[str, Accounts], stream: Stream
) -> bool:
    """Fill each model's accounts in, or give False if reading everything is about as quick."""
    line = FileLine(plan, files)
    if not line.length:
        return False
    estimators = {name: _Estimator(line, own) for name, own in accounts.items()}
    chance = random.Random(plan.seed)
    points = [(number + chance.random()) / _FIRST_POINTS for number in range(_FIRST_POINTS)]
    drawn: dict[float, Draw] = {}
    while len(drawn) < _MOST_POINTS:
        drawn.update(zip(points, line.draws_at(points), strict=True))
        draws = [drawn[point] for point in sorted(drawn)]
        if _work(draws) > (line.size + FILE_WEIGHT * len(line.files)) / 2:
            return False
        if _may_be_enough(draws):
            _read([*line.apart, *draws], estimators, stream)
            if all(each.is_precise(draws) for each in estimators.values()):
                for each in estimators.values():
                    each.fill_accounts(draws)
                return True
        # Each new point goes in the half of its stretch that has none.
        halves = 2 * len(drawn)
        empty = sorted(set(range(halves)) - {int(point * halves) for point in drawn})
        points = [(half + chance.random()) / halves for half in empty]
    return False


def _work(draws: list[Draw]) -> float:
    """Guess the work of reading the draws, as so many stored bytes."""
    spans = sum(draw.part.size * max(draw.part.share, _DECODING_SHARE) for draw in set(draws))
    return spans + FILE_WEIGHT * len({draw.file for draw in draws})


def _may_be_enough(draws: list[Draw]) -> bool:
    """Whether so many points would be enough for data that is all alike."""
    differing = sum(_LARGE_DIFFERS if _is_large(draw.part) else 1 for draw in draws) / len(draws)
    return _UNSEEN_STRETCHES * differing / len(draws) < _PRECISION


def _is_large(part: Part) -> bool:
    """Whether it is a large row group or file. A range is large only for holding one long row."""
    return part.size > _LARGE_BYTES and not (part.span and part.format.streams)


def _read(draws: list[Draw], estimators: dict[str, "_Estimator"], stream: Stream) -> None:
    """Price those of the draws that are new, for every model."""
    known = next(iter(estimators.values())).readings
    new = [draw for draw in dict.fromkeys(draws) if draw not in known]
    # Each draw is streamed as a file of its own, which ends once for each model.
    waiting = {name: iter(new) for name in estimators}
    with closing(stream([draw.part for draw in new])) as events:
        for _, item in events:
            estimator = estimators[item.model]
            if isinstance(item, PricedInputs):
                estimator.open_draw.add(item)
            else:
                estimator.end_draw(next(waiting[item.model]), item)


class _Estimator:
    """Works out one model's figures from the draws that have been read.

    Attributes:
        open_draw: The totals of the draw that is being read.
    """

    def __init__(self, line: FileLine, accounts: Accounts) -> None:
        self._line, self._accounts = line, accounts
        self.open_draw = accounts.new_totals()
        self.readings: dict[Draw, _DrawResult] = {}
        # By number, the files that proved to count for nothing.
        self._omitted: dict[int, Omission] = {}

    def end_draw(self, draw: Draw, end: FileEnd) -> None:
        self.readings[draw] = _DrawResult(self.open_draw, end)
        self.open_draw = self._accounts.new_totals()
        # One empty span doesn't prove its file empty.
        if end.omission and (draw.span is None or end.omission not in (EMPTY, NO_PIECES)):
            self._omitted[draw.file] = end.omission

    def is_precise(self, draws: list[Draw]) -> bool:
        """Whether the interval is narrow enough."""
        cost = sum(self._cost(draw) * times for draw, times in self._counted(draws))
        return self._margin(draws) <= _PRECISION * cost

    def fill_accounts(self, draws: list[Draw]) -> None:
        """Scale the draws up to the total, list the files, and give the accounts the interval."""
        accounts = self._accounts
        for draw, times in self._counted(draws):
            accounts.total.include(self._totals(draw), times)
        accounts.total.guess_requests()
        self._list_files(draws)
        cost = accounts.prices.estimate(accounts.total.tally, 0).cost
        margin = Decimal(f"{self._margin(draws):.3g}")
        priced = sum(draw.part.size * draw.part.share for draw in self.readings)
        share = min(1.0, priced / sum(whole.part.size for whole in self._line.files))
        accounts.sample = Sample(share, tidy(max(cost - margin, Decimal(0))), tidy(cost + margin))

    def _counted(self, draws: list[Draw]) -> Iterator[tuple[Draw, float]]:
        """Give all that was read, with how many times it counts in the total."""
        yield from zip(self._line.apart, repeat(1))
        for draw, points in Counter(draws).items():
            yield draw, points * self._line.length / len(draws) / draw.length

    def _totals(self, draw: Draw) -> Totals:
        """Give the draw's totals: none, if its file counts for nothing."""
        is_omitted = draw.file in self._omitted
        return self._accounts.new_totals() if is_omitted else self.readings[draw].totals

    def _cost(self, draw: Draw) -> float:
        return self._accounts.prices.roughly(self._totals(draw).tally)

    def _margin(self, draws: list[Draw]) -> float:
        """Give how far the interval reaches to each side."""
        stretch = self._line.length / len(draws)
        costs = [self._cost(draw) * stretch / draw.length for draw in draws]
        # Neighbours' differences measure the noise, and leave out what the stretches account for.
        variance = sum((one - other) ** 2 for one, other in pairwise(costs)) / 2
        doubt = sum(map(self._doubt, draws, costs, repeat(stretch)))
        unseen = _UNSEEN_STRETCHES * doubt / len(draws)
        return math.hypot(_SPREAD * math.sqrt(variance), unseen)

    def _doubt(self, draw: Draw, cost: float, stretch: float) -> float:
        """Give what a stretch like this one might cost if it were unlike all that was read."""
        if _is_large(draw.part):
            return cost * _LARGE_DIFFERS
        if draw.file in self._omitted or not draw.part.format.needs_tokenizer(self._accounts.model):
            return cost
        # No text has more than a token in each byte, and a row of digits has that.
        return max(cost, stretch * self._accounts.prices.roughly(Tally(text_tokens=1)))

    def _list_files(self, draws: list[Draw]) -> None:
        """List every file in the accounts: as omitted, as it was read, or with rough figures."""
        accounts = self._accounts
        numbers = [draw.file for draw in draws]
        for whole in self._line.files:
            part, number = whole.part, whole.file
            if omission := self._omitted.get(number) or part.format.unwanted_by(accounts.model):
                accounts.omit(part.file, omission)
            elif whole in self.readings:
                accounts.list_file(part, *self.readings[whole])
            else:
                first, stop = bisect_left(numbers, number), bisect_right(numbers, number)
                near = draws[first:stop] or [draws[min(first, len(draws) - 1)]]
                accounts.list_file(part, *self._guess_file(whole, near))

    def _guess_file(self, whole: Draw, near: list[Draw]) -> _DrawResult:
        """Give a file rough figures, from its own spans or else from its neighbour's."""
        file, end = self._accounts.new_totals(), FileEnd(self._accounts.model.name)
        file.refused = RefusedInputs()
        for draw, points in Counter(near).items():
            totals, own_end = self._totals(draw), self.readings[draw].end
            times = points / len(near) * whole.length / draw.length
            file.tally = file.tally.plus(totals.tally.times(times))
            if draw.file == whole.file and not own_end.omission:
                file.fields, end = file.fields | totals.fields, own_end
                if totals.refused:
                    # A span's rows count from its own start, so they would mislead.
                    listed = totals.refused.listed[:_PROBLEMS_OF_A_SPAN]
                    few = [each._replace(row=None) for each in listed]
                    file.refused.include(RefusedInputs(few, totals.refused.counts))
        file.exact = False
        file.guess_requests()
        return _DrawResult(file, end)
