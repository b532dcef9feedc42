"""Price a large dataset from random parts of it.

The files are laid end to end. That line is cut into equal stretches, and the part under one random
point of each is priced. The stretches are halved, keeping the points so far, until the interval is
narrow enough. A part's chance is in proportion to its length, so the mean cost of a unit of length,
times the whole length, is unbiased.
"""

import math
import random
import statistics
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from decimal import Decimal
from itertools import accumulate, pairwise
from typing import NamedTuple

from ..billing.estimate import tidy
from ..extract.source import Span
from ..find import File
from ..find.omission import Omission
from .accounts import Accounts, Sum
from .parts import Part, spans_of
from .plan import Plan
from .report import Sample
from .run import Run
from .stream import EMPTY, Closed, Event
from .survey import text_in

Stream = Callable[[list[Part]], Generator[Event, None, None]]

_PRECISION = 0.01
# Of the normal distribution's 95%, and a little more for small samples.
_SPREAD = 2.05
_FIRST_POINTS = 32
_SHORTEST_RANGE, _LONGEST_RANGE, _RANGES = 16 << 10, 64 << 10, 8_192
_WHOLE_FILE_BYTES = 1 << 20
# With n points, about 2.5 / n of the line may be unlike all of them. A large part is an average
# itself, and is taken to differ less.
_UNSEEN, _UNSEEN_IF_LARGE, _LARGE_BYTES = 2.5, 0.3, 8 << 20
# Of the work on a row, where one must be decoded to be skipped.
_DECODING_SHARE = 0.25
# A file's length on the line is a guess at its cost, as so many bytes of text.
_MEDIA_LENGTH = 50_000


class _Place(NamedTuple):
    """A file's number, and that of one of its spans."""

    file: int
    span: int | None = None


class _Priced(NamedTuple):
    sum: Sum
    closed: Closed


def take_sample(
    plan: Plan, files: list[File], accounts: dict[str, Accounts], stream: Stream
) -> dict[str, Sample] | None:
    """Fill the accounts in. None, with them untouched, if reading everything is about as quick."""
    sampler = _Sampler(plan, files, accounts, stream)
    chance = random.Random(plan.seed)
    points = [(n + chance.random()) / _FIRST_POINTS for n in range(_FIRST_POINTS)]
    while sampler.line:
        places = list(map(sampler.place_at, points))
        if sampler.work(places) > sampler.line_bytes / 2:
            break
        if sampler.unseen(places) < _PRECISION:
            sampler.read(places)
            margins = {name: sampler.margin(name, places) for name in accounts}
            if all(margin <= _PRECISION * cost for cost, margin in margins.values()):
                return {name: sampler.fill(name, places, margins[name][1]) for name in accounts}
        halves = 2 * len(points)
        points += [((int(point * halves) ^ 1) + chance.random()) / halves for point in points]
        points.sort()
    return None


class _Sampler:
    def __init__(
        self, plan: Plan, files: list[File], accounts: dict[str, Accounts], stream: Stream
    ) -> None:
        self._plan, self._accounts, self._stream = plan, accounts, stream
        parts = [Part(file, plan.format_of(file)) for file in files]
        # Like beside like, so that neighbouring points differ little.
        parts.sort(key=lambda part: (part.format.name, part.size.bit_length() // 2))
        self._parts, self._lengths = parts, list(map(self._length, parts))
        whole = self._read_whole()
        self.line = [number for number in range(len(parts)) if number not in whole]
        self._whole = [_Place(number) for number in sorted(whole)]
        self._ends = list(accumulate(self._lengths[number] for number in self.line))
        self.line_bytes = sum(parts[number].size for number in self.line)
        self._range = min(max(self.line_bytes // _RANGES, _SHORTEST_RANGE), _LONGEST_RANGE)
        self._spans: dict[int, tuple[Sequence[Span], Sequence[int]]] = {}
        self._priced: dict[_Place, dict[str, _Priced]] = {}

    def place_at(self, point: float) -> _Place:
        at = point * self._ends[-1]
        index = min(bisect_right(self._ends, at), len(self.line) - 1)
        number = self.line[index]
        if number not in self._spans:
            part = self._parts[number]
            spans = spans_of(self._plan, part, self._range) if _is_divisible(part) else []
            # Spans that are made on demand are all of one size.
            sums = [*accumulate(span.size for span in spans)] if isinstance(spans, list) else ()
            step = spans[0].size if spans else 1
            self._spans[number] = spans, sums or range(step, part.size, step)
        spans, ends = self._spans[number]
        within = (1 - (self._ends[index] - at) / self._lengths[number]) * self._size(number)
        return _Place(number, min(bisect_right(ends, within), len(spans) - 1) if spans else None)

    def work(self, places: Sequence[_Place]) -> float:
        """In bytes that are read and priced."""
        parts = map(self._part, set(places))
        return sum(p.size for p in parts)

    def unseen(self, places: list[_Place]) -> float:
        """The share of the cost that may lie where no point fell."""
        usual = statistics.median(self._part(place).size for place in places)
        return (_UNSEEN_IF_LARGE if usual > _LARGE_BYTES else _UNSEEN) / len(places)

    def read(self, places: list[_Place]) -> None:
        new = [each for each in dict.fromkeys(self._whole + places) if each not in self._priced]
        waiting = iter(new)
        sums: dict[str, Sum] = {}
        priced: dict[str, _Priced] = {}
        with closing(self._stream(list(map(self._part, new)))) as events:
            for _, model, item in events:
                if model not in sums:
                    sums[model] = self._accounts[model].new_sum()
                if isinstance(item, Run):
                    sums[model].add(item)
                    continue
                own = self._accounts[model].new_sum() if item.omission else sums[model]
                priced[model] = _Priced(own, item)
                if len(priced) == len(self._accounts):
                    self._priced[next(waiting)], sums, priced = priced, {}, {}

    def margin(self, model: str, places: list[_Place]) -> tuple[float, float]:
        """The cost, and how far the interval reaches to each side."""
        costs = self._costs(model, places, evened=True)
        roughly = self._accounts[model].prices.roughly
        # Neighbours' differences measure the noise, and leave out what the stretches account for.
        variance = sum((a - b) ** 2 for a, b in pairwise(costs)) / 2
        known = sum(roughly(self._priced[place][model].sum.tally) for place in self._whole)
        margin = math.hypot(_SPREAD * math.sqrt(variance), self.unseen(places) * sum(costs))
        return known + sum(costs), margin

    def fill(self, model: str, places: list[_Place], margin: float) -> Sample:
        accounts, omitted = self._accounts[model], self._omitted(model)
        for place in self._whole:
            accounts.total.include(self._priced[place][model].sum)
        evened, plain = (sum(self._costs(model, places, each)) for each in (True, False))
        for place in places:
            if place.file not in omitted:
                weight = self._weight(model, place, len(places)) * (evened / plain if plain else 1)
                accounts.total.include(self._priced[place][model].sum, weight)
        accounts.total.guess_requests()
        numbers = [place.file for place in places]
        for number, part in enumerate(self._parts):
            if omission := omitted.get(number) or part.format.unwanted_by(accounts.model):
                accounts.omit(part.file.path, omission)
            elif read := self._priced.get(_Place(number)):
                accounts.list_file(part, read[model].sum, read[model].closed.notes)
            else:
                first, stop = bisect_left(numbers, number), bisect_right(numbers, number)
                near = places[first:stop] or [places[min(first, len(places) - 1)]]
                accounts.list_file(part, *self._like(model, number, near))
        cost = accounts.prices.estimate(accounts.total.tally, 0).cost
        reach = Decimal(f"{margin:.3g}")
        sizes = (
            each[model].closed.span_size or self._part(p).size for p, each in self._priced.items()
        )
        share = min(1.0, sum(sizes) / sum(part.size for part in self._parts))
        return Sample(share, tidy(max(cost - reach, Decimal(0))), tidy(cost + reach))

    def _costs(self, model: str, places: list[_Place], evened: bool) -> list[float]:
        """What each point adds to the total.

        The rows that start in a span run past its end or fall short of it, by bytes that add up to
        none over a file. Evening those out at the neighbours' rate removes noise and adds no bias.
        """
        roughly, omitted = self._accounts[model].prices.roughly, self._omitted(model)
        distinct = [place for place in dict.fromkeys(places) if place.file not in omitted]
        read = [self._priced[place][model] for place in distinct]
        costs = {}
        for number, (place, (part, closed)) in enumerate(zip(distinct, read, strict=True)):
            cost = roughly(part.tally)
            if evened and closed.owned is not None:
                near = [*read[max(number - 2, 0) : number], *read[number + 1 : number + 3]]
                near = [each for each in near if each.closed.owned]
                owned = sum(each.closed.owned or 0 for each in near)
                rate = sum(roughly(each.sum.tally) for each in near) / max(owned, 1)
                cost -= rate * (closed.owned - closed.span_size)
            costs[place] = cost * self._weight(model, place, len(places))
        return [costs.get(place, 0) for place in places]

    def _like(self, model: str, number: int, places: list[_Place]) -> tuple[Sum, list[str]]:
        """A file's rough figures, from its own parts or else from its neighbour's."""
        file, notes = self._accounts[model].new_sum(), []
        length = sum(self._length_of(model, place) for place in places)
        for place in dict.fromkeys(places):
            part, closed = self._priced[place][model]
            file.tally = file.tally.plus(part.tally.times(self._lengths[number] / length))
            if place.file == number:
                # A span's rows are numbered from its own start.
                file.listed += [each._replace(row=None) for each in part.listed[:10]]
                file.fields, notes = file.fields | part.fields, closed.notes
        file.exact = False
        file.guess_requests()
        return file, notes

    def _omitted(self, model: str) -> dict[int, Omission]:
        """The files that proved to count for nothing. One empty span says nothing of its file."""
        return {
            place.file: omission
            for place, priced in self._priced.items()
            if (omission := priced[model].closed.omission)
            and (place.span is None or omission != EMPTY)
        }

    def _weight(self, model: str, place: _Place, points: int) -> float:
        return self._ends[-1] / points / self._length_of(model, place)

    def _length_of(self, model: str, place: _Place) -> float:
        if place.span is None:
            return self._lengths[place.file]
        size = self._priced[place][model].closed.span_size or self._part(place).size
        return self._lengths[place.file] * max(size, 1) / self._size(place.file)

    def _size(self, number: int) -> int:
        """What the file's spans add up to."""
        ends = self._spans[number][1]
        return ends[-1] if isinstance(ends, list) else self._parts[number].size

    def _part(self, place: _Place) -> Part:
        part = self._parts[place.file]
        return (
            part
            if place.span is None
            else part._replace(span=self._spans[place.file][0][place.span])
        )

    def _length(self, part: Part) -> float:
        """0 for a file that no model takes."""
        if part.file.omission or all(map(part.format.unwanted_by, self._plan.models)):
            return 0
        return text_in(part.file, part.format) if part.format.weight else _MEDIA_LENGTH

    def _read_whole(self) -> set[int]:
        """The files that take no time, and those so large that the first points would hit them."""
        lengths, rest = self._lengths, sum(self._lengths)
        whole = {number for number, length in enumerate(lengths) if not length}
        for number in sorted(range(len(lengths)), key=lengths.__getitem__, reverse=True):
            if not _is_divisible(self._parts[number]) and lengths[number] > rest / _FIRST_POINTS:
                whole.add(number)
                rest -= lengths[number]
        return whole


def _is_divisible(part: Part) -> bool:
    return part.size > _WHOLE_FILE_BYTES and bool(part.format.parts) and not part.file.is_packed
