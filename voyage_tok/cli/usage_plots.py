"""The plots of a ledger's page, as inline SVG."""

import datetime
from collections import defaultdict
from collections.abc import Mapping, Sequence
from decimal import Decimal

from .. import Budget, SpendReport
from ..display import dollars, escape_html

_ZERO = Decimal(0)
_MOST_DAYS = 120
_MOST_LABELS = 8
_COLOURS = ("#3d85c6", "#e69138", "#4aa564", "#c2588f", "#8e7cc3", "#d4b42f")
_OTHERS, _GREY = "others", "#999"
_WIDTH, _HEIGHT, _LEFT, _RIGHT, _TOP, _BOTTOM = 940, 300, 80, 35, 14, 26
_FLOOR = _HEIGHT - _BOTTOM
# How much of a day's spelling names its period.
_LENGTHS = {"day": len("2027-01-31"), "month": len("2027-01"), None: 0}
# For each series, its dollars at each day or month.
_Series = dict[str, dict[str, Decimal]]


def days_between(first: str, last: str) -> list[str]:
    start, end = map(datetime.date.fromisoformat, (first, last))
    return [str(start + datetime.timedelta(n)) for n in range((end - start).days + 1)]


def cost_plot(daily: SpendReport, days: Sequence[str]) -> str:
    """Stacked bars of cost, from a report by day and then by the keys that name each series."""
    unit = "day" if len(days) <= _MOST_DAYS else "month"
    slots = list(dict.fromkeys(day[: _LENGTHS[unit]] for day in days))
    series = _series(daily, _LENGTHS[unit])
    if not series:
        return ""
    stacks = [(name, colour, series.pop(name)) for name, colour in _colours(series).items()]
    if series:
        rest = {slot: _total(series, slot) for slot in slots}
        stacks.append((_OTHERS, _GREY, rest))
    tallest = max(sum((costs.get(slot, _ZERO) for *_, costs in stacks), _ZERO) for slot in slots)
    axes = _Axes(slots, tallest)
    width, shapes = min(0.8 * axes.slot_width, 80), []
    for place, slot in enumerate(slots):
        below = _ZERO
        for name, colour, costs in stacks:
            if cost := costs.get(slot):
                top, bottom = axes.y(below + cost), axes.y(below)
                below += cost
                shapes.append(
                    f'<rect x="{axes.x(place) - width / 2:.1f}" y="{top:.2f}" width="{width:.1f}" '
                    f'height="{bottom - top:.2f}" fill="{colour}">{_tip(slot, name, cost)}</rect>'
                )
    title = f"Cost a {unit}, by {' and '.join(daily.by[1:])}"
    return axes.figure(title, shapes, [(name, colour) for name, colour, _ in stacks])


def budget_plot(budget: Budget, daily: SpendReport, days: Sequence[str], title: str) -> str:
    """Lines of the spend so far in each period, under the budget's line.

    Args:
        daily: All the spend that the budget covers, by day and then by each tag that is "*".
    """
    series = {
        name: _running(costs, days, _LENGTHS[budget.period])
        for name, costs in _series(daily, _LENGTHS["day"], untagged=False).items()
    }
    colours = _colours(series)
    axes = _Axes(days, max([budget.limit, *(max(series[name].values()) for name in colours)]))
    shapes = []
    for name, colour in colours.items():
        points = [(axes.x(at), axes.y(series[name][day])) for at, day in enumerate(days)]
        path = " ".join(f"{x:.1f},{y:.1f}" for x, y in points)
        tip, (x, y) = _tip(days[-1], name, series[name][days[-1]]), points[-1]
        shapes.append(
            f'<polyline points="{path}" stroke="{colour}"/>'
            f'<circle cx="{x:.1f}" cy="{y:.1f}" r="4" fill="{colour}">{tip}</circle>'
        )
    y = axes.y(budget.limit)
    shapes.append(
        f'<line class="budget" x1="{_LEFT}" x2="{_WIDTH - _RIGHT}" y1="{y:.1f}" y2="{y:.1f}"/>'
        f'<text class="budget" x="{_LEFT + 6}" y="{y - 4:.1f}">'
        f"budget {dollars(budget.limit)}</text>"
    )
    return axes.figure(title, shapes, list(colours.items()) if daily.by[1:] else [])


class _Axes:
    """Places for days or months from left to right, and for dollars from the floor up."""

    def __init__(self, slots: Sequence[str], tallest: Decimal) -> None:
        self._slots, self.slot_width = slots, (_WIDTH - _LEFT - _RIGHT) / len(slots)
        tallest = tallest or Decimal(1)
        least = tallest / 4
        steps = (Decimal(digit).scaleb(least.adjusted()) for digit in (1, 2, 5, 10))
        self._step = next(step for step in steps if step >= least)
        self._lines = int(tallest / self._step) + bool(tallest % self._step)

    def x(self, place: int) -> float:
        return _LEFT + (place + 0.5) * self.slot_width

    def y(self, amount: Decimal) -> float:
        return _FLOOR - float(amount / (self._lines * self._step)) * (_FLOOR - _TOP)

    def figure(self, title: str, shapes: list[str], legend: list[tuple[str, str]]) -> str:
        grid = []
        for amount in (number * self._step for number in range(self._lines + 1)):
            y = self.y(amount)
            grid.append(
                f'<line x1="{_LEFT}" x2="{_WIDTH - _RIGHT}" y1="{y:.1f}" y2="{y:.1f}"/>'
                f'<text x="{_LEFT - 8}" y="{y + 4:.1f}" text-anchor="end">{dollars(amount)}</text>'
            )
        every = -(-len(self._slots) // _MOST_LABELS)
        grid += [
            f'<text x="{self.x(place):.1f}" y="{_FLOOR + 18}" text-anchor="middle">{slot}</text>'
            for place, slot in list(enumerate(self._slots))[::every]
        ]
        keys = " ".join(
            f'<span><i style="background:{colour}"></i>{escape_html(name)}</span>'
            for name, colour in legend
        )
        title = escape_html(title)
        return (
            f'<h2>{title}</h2><svg viewBox="0 0 {_WIDTH} {_HEIGHT}" role="img" '
            f'aria-label="{title}">{"".join(grid + shapes)}</svg><p class="legend">{keys}</p>'
        )


def _series(daily: SpendReport, length: int, untagged: bool = True) -> _Series:
    """The cost of each group of the report's later keys, at each day cut to `length`."""
    series: _Series = defaultdict(lambda: defaultdict(Decimal))
    for (day, *values), spend in daily.groups.items():
        if spend.cost and (untagged or None not in values):
            name = ", ".join("(none)" if value is None else value for value in values)
            series[name or "spent"][str(day)[:length]] += spend.cost
    return dict(series)


def _colours(series: _Series) -> dict[str, str]:
    """A colour for the series with the highest peaks, so that a spike is never among the others."""
    ranked = sorted(series, key=lambda name: max(series[name].values()), reverse=True)
    return dict(zip(ranked, _COLOURS, strict=False))


def _total(series: _Series, slot: str) -> Decimal:
    return sum((costs.get(slot, _ZERO) for costs in series.values()), _ZERO)


def _running(costs: Mapping[str, Decimal], days: Sequence[str], length: int) -> dict[str, Decimal]:
    """For each day, the cost since the start of its period, which may be before the first day."""
    so_far: dict[str, Decimal] = defaultdict(Decimal)
    running = {}
    for day in sorted({*costs, *days}):
        so_far[day[:length]] += costs.get(day, 0)
        running[day] = so_far[day[:length]]
    return {day: running[day] for day in days}


def _tip(slot: str, name: str, cost: Decimal) -> str:
    return f"<title>{slot}, {escape_html(name)}: {dollars(cost)}</title>"
