"""`estimate` and `batches`: the same bills and the same packing, added up or handed out."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain, groupby, islice
from operator import attrgetter
from typing import Any

from ..error import InvalidRequestError
from ..text.inputs import iterate
from .bill import Bill, Refusal, Tally
from .chunk import Chunk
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
    _is_multimodal: bool = field(default=False, repr=False, compare=False)

    @property
    def texts(self) -> list[Any]:
        """What to send: the inputs, with any `Chunk` turned into what the model's API takes."""
        return [_as_sent(each, self._is_multimodal) for each in self.inputs]


def estimate(rules: Rules, inputs: object) -> Estimate:
    """Add up the bills of all the inputs."""
    prices = Prices(rules.model, rules.options.batch_api)
    packer = Packer(rules.model)
    tally = Tally()
    problems: list[Problem] = []
    for first, _, bill in _bills(rules, inputs, _ESTIMATE_RUN):
        tally = tally.plus(bill.tally())
        problems += _problems(rules, bill, first)
        packer.add(bill.accepted()[1].demand)
    return prices.estimate(tally, packer.requests, tuple(problems), rules.exact)


def batches(
    rules: Rules, prices: Prices, packer: Packer, inputs: object, skip_invalid: bool
) -> Iterator[Batch]:
    """Pack the inputs into requests, in order, and give each as soon as it is full."""
    is_multimodal = rules.model.kind == "multimodal"
    held: list[Any] = []
    indices: list[int] = []
    tally = Tally()
    skipped: deque[Problem] = deque()
    for first, run, whole in _bills(rules, inputs, max(packer.max_inputs, _SHORTEST_RUN)):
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
                cost = prices.estimate(tally, 1, tuple(left_out))
                yield Batch(held, indices, cost, is_multimodal)
                held, indices, tally, start = [], [], Tally(), end
    if held or skipped:
        cost = prices.estimate(tally, 1 if held else 0, tuple(skipped))
        yield Batch(held, indices, cost, is_multimodal)


def _bills(rules: Rules, inputs: object, max_items: int) -> Iterator[tuple[int, list[Any], Bill]]:
    """Give what `Rules.bills` does, for inputs that may also be a scan's chunks."""
    if not isinstance(inputs, str):
        rest = iter(iterate(inputs, "inputs", rules.shape))
        head = list(islice(rest, 1))
        inputs = chain(head, rest)
        if head and isinstance(head[0], Chunk):
            return _bills_of_chunks(rules, inputs, max_items)
    return rules.bills(inputs, max_items)


def _bills_of_chunks(
    rules: Rules, chunks: Iterable[Any], max_items: int
) -> Iterator[tuple[int, list[Any], Bill]]:
    """Bill the chunks' texts, and give the chunks back in their place."""
    checked = map(_checked_chunk, chunks)
    inputs: Iterable[Chunk | list[Chunk]] = checked
    if rules.model.kind == "contextualized" and not rules.options.enable_auto_chunking:
        inputs = (list(own) for _, own in groupby(checked, attrgetter("path", "document")))
    waiting: deque[Chunk | list[Chunk]] = deque()

    def texts() -> Iterator[Any]:
        for each in inputs:
            waiting.append(each)
            yield _as_sent(each, rules.model.kind == "multimodal")

    for first, run, bill in rules.bills(texts(), max_items):
        yield first, [waiting.popleft() for _ in run], bill


def _checked_chunk(item: object) -> Chunk:
    if not isinstance(item, Chunk):
        raise InvalidRequestError(
            f"inputs holds both Chunks and a {type(item).__name__}. Pass only Chunks, or only "
            "their texts."
        )
    return item


def _as_sent(item: Any, is_multimodal: bool) -> Any:
    """Turn a chunk, or a contextualized document of them, into an input. Others are unchanged."""
    if isinstance(item, Chunk):
        return [item.text] if is_multimodal else item.text
    if isinstance(item, list) and item and isinstance(item[0], Chunk):
        return [chunk.text for chunk in item]
    return item


def _refuse_oversized(bill: Bill, max_tokens: int) -> None:
    """Add a refusal for each input that alone passes the tokens of a request."""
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
    problems = []
    for place, rule, cause, segment in sorted(bill.refusals, key=attrgetter("place")):
        index = first + place
        within = "" if segment is None else f", {part} {segment},"
        problems.append(Problem(index, rule, f"The input at index {index}{within} {cause}"))
    return problems
