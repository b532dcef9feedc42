"""`estimate` and `batches`: the same bills and the same packing, added up or handed out."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from ..error import InvalidRequestError
from .bill import Bill, Refusal, Tally
from .estimate import Estimate, Prices, Problem
from .packing import Packer
from .rules import Rules

_ESTIMATE_RUN = 10_000
_SHORTEST_RUN = 64


@dataclass(frozen=True)
class Batch:
    """One request: its inputs as they were given, their indices, and what it will be billed."""

    inputs: list[Any] = field(repr=False)
    indices: list[int] = field(repr=False)
    estimate: Estimate


def estimate(rules: Rules, inputs: object) -> Estimate:
    prices = Prices(rules.model, rules.options.batch_api)
    packer = Packer(rules.model)
    tally = Tally()
    problems: list[Problem] = []
    for first, _, bill in rules.bills(inputs, _ESTIMATE_RUN):
        tally = tally.plus(bill.tally())
        problems += _problems(rules, bill, first)
        packer.add(bill.accepted()[1].demand)
    return prices.estimate(tally, packer.requests, tuple(problems), rules.exact)


def batches(
    rules: Rules, prices: Prices, packer: Packer, inputs: object, skip_invalid: bool
) -> Iterator[Batch]:
    held: list[Any] = []
    indices: list[int] = []
    tally = Tally()
    skipped: deque[Problem] = deque()
    for first, run, whole in rules.bills(inputs, max(packer.max_inputs, _SHORTEST_RUN)):
        _refuse_oversized(whole, packer.max_tokens)
        problems = _problems(rules, whole, first)
        places, bill = whole.accepted()
        if problems:
            run = [run[place] for place in places]
        kept = [first + place for place in places] if problems else range(first, first + len(run))
        skipped += problems
        start = 0
        for end in [*packer.add(bill.demand), None]:
            # Without skip_invalid, the full batches before a bad input still come out.
            if skipped and not skip_invalid and (end is None or skipped[0].index < kept[end]):
                raise InvalidRequestError(f"{skipped[0].message} Or pass skip_invalid=True.")
            held += run[start:end]
            indices += kept[start:end]
            tally = tally.plus(bill.tally(start, end))
            if end is not None:
                left_out = []
                while skipped and skipped[0].index < kept[end]:
                    left_out.append(skipped.popleft())
                yield Batch(held, indices, prices.estimate(tally, 1, tuple(left_out)))
                held, indices, tally, start = [], [], Tally(), end
    if held or skipped:
        yield Batch(held, indices, prices.estimate(tally, 1 if held else 0, tuple(skipped)))


def _refuse_oversized(bill: Bill, max_tokens: int) -> None:
    if max(bill.demand.tokens) <= max_tokens:
        return
    refused = {refusal.place for refusal in bill.refusals}
    fix = f"over the {max_tokens:,} of one request. Split it, or raise max_tokens."
    bill.refusals += [
        Refusal(place, "request_tokens", f"takes {tokens:,} tokens, {fix}")
        for place, tokens in enumerate(bill.demand.tokens)
        if tokens > max_tokens and place not in refused
    ]


def _problems(rules: Rules, bill: Bill, first: int) -> list[Problem]:
    part = "chunk" if rules.model.kind == "contextualized" else "segment"
    return [
        Problem(
            first + place,
            rule,
            f"The input at index {first + place}{'' if segment is None else f', {part} {segment},'}"
            f" {cause}",
        )
        for place, rule, cause, segment in sorted(bill.refusals, key=lambda each: each.place)
    ]
