"""What a request body will be billed: exactly where that can be known, or else at most."""

import unicodedata
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from ..catalog import Model
from ..error import VoyageError
from ..text.tokenizer import Counting
from .bill import Bill, Demand, Tally
from .endpoints import Endpoints
from .rules import Options

_RUN = 10_000
_OPTIONS = (
    "query",
    "input_type",
    "truncation",
    "enable_auto_chunking",
    "chunk_size",
    "chunk_overlap",
)
# Taken for the server's chunks when a request gives no size. A smaller one gives a higher bound.
_CHUNK_TOKENS = 128
# What a cut, or a prompt that merges into a text, may add to its count.
_TOKENS_A_CUT = 4
_Count = Callable[[str], int]


class Prediction(NamedTuple):
    """What a request will be billed. If not `exact`, that is an upper bound."""

    tally: Tally
    exact: bool


@dataclass(frozen=True, slots=True)
class Order:
    """A request's body, with the bill of each of its inputs.

    Attributes:
        key: The field of `body` that holds the inputs.
        exact: False if the bill is an upper bound.
        flaw: What is wrong with the body as a whole, if our rules can't read it.
    """

    model: Model
    body: Mapping[str, Any]
    key: str
    inputs: list[Any]
    bill: Bill
    exact: bool
    flaw: str | None = None

    @property
    def is_search(self) -> bool:
        """Whether someone is likely to be waiting for it: it is a query or a rerank."""
        return self.model.kind == "rerank" or self.body.get("input_type") == "query"

    def part(self, start: int, end: int) -> "Order":
        """The same request for only some of the inputs."""
        inputs, bill = self.inputs[start:end], self.bill.take(range(start, end))
        return replace(self, body={**self.body, self.key: inputs}, inputs=inputs, bill=bill)


def predict(endpoints: Endpoints, model: Model, body: Mapping[str, Any]) -> Prediction:
    order = read_order(endpoints, model, body)
    return Prediction(order.bill.tally(), order.exact)


def read_order(endpoints: Endpoints, model: Model, body: Mapping[str, Any]) -> Order:
    """Bill a request's body. A bad one never raises: to refuse it is the server's part."""
    key = next((key for key in ("input", "inputs", "documents") if key in body), "input")
    inputs = body.get(key, [])
    inputs = inputs if isinstance(inputs, list) else [inputs]
    bill, flaw = Bill(Demand([]), []), None
    try:
        checked = list(map(_without_urls, inputs)) if model.kind == "multimodal" else inputs
        bill, exact = _by_the_rules(endpoints, model, body, checked)
        if exact and checked == inputs:
            return Order(model, body, key, inputs, bill, exact=True)
    except VoyageError as error:
        flaw = str(error)
    return Order(
        model, body, key, inputs, _bound(endpoints, model, body, inputs, bill), False, flaw
    )


def _by_the_rules(
    endpoints: Endpoints, model: Model, body: Mapping[str, Any], inputs: list[Any]
) -> tuple[Bill, bool]:
    """The bill, and whether it is exact."""
    options = Options(**{name: body[name] for name in _OPTIONS if body.get(name) is not None})
    rules = endpoints.rules(model, options, allow_approximate=True)
    bills = [bill for _, _, bill in rules.bills(inputs, _RUN)]
    bill = Bill.joined(bills or [Bill(Demand([]), [])])
    is_measured = all(refusal.rule != "unreadable" for refusal in bill.refusals)
    return bill, rules.exact and is_measured and not any(bill.guessed)


def _bound(
    endpoints: Endpoints, model: Model, body: Mapping[str, Any], inputs: list[Any], rough: Bill
) -> Bill:
    """The most that each input can be billed. `rough` is what the rules could say of them."""
    tokenizer = endpoints.counting(model.name, allow_approximate=True)
    tallies = [_at_most(model, body, item, _counter(tokenizer)) for item in inputs]
    text, images, video, media = ([tally[at] for tally in tallies] for at in range(4))
    prompts = model.query_prompt.tokens + model.document_prompt.tokens
    sizes = [tally.text_tokens + tally.media_tokens + prompts for tally in tallies]
    # Without the tokenizer, that a text is too long is only a guess.
    refusals = [each for each in rough.refusals if tokenizer.exact or each.rule != "context"]
    return Bill(Demand(sizes, rough.demand.chunks), text, images, video, media, refusals=refusals)


def _without_urls(item: Any) -> Any:
    """An input with a word in place of each URL. We fetch none, and can check only the rest."""
    parts = item.get("content") if isinstance(item, Mapping) else None
    if not isinstance(parts, list):
        return item

    def is_url(part: object) -> bool:
        if not isinstance(part, Mapping) or part.get("type") not in ("image_url", "video_url"):
            return False
        return isinstance(part.get(part["type"]), str)

    word = {"type": "text", "text": "media"}
    return {**item, "content": [word if is_url(part) else part for part in parts]}


def _at_most(model: Model, body: Mapping[str, Any], item: object, count: _Count) -> Tally:
    segments = list(_segments(item))
    tokens = max(model.extra_tokens, 0) + sum(
        count(text) + _TOKENS_A_CUT for kind, text in segments if kind == "text"
    )
    if body.get("enable_auto_chunking"):
        return Tally(_with_overlaps(tokens, body.get("chunk_size"), body.get("chunk_overlap")))
    if isinstance(query := body.get("query"), str):
        tokens += count(query) + _TOKENS_A_CUT
    tokens = min(tokens, model.context)
    kinds = [kind for kind, _ in segments]
    images = video = media = 0
    if model.image:
        fit = (model.context + len(kinds)) * model.image.pixels_per_token
        images = min(kinds.count("image") * model.image.max_pixels, fit)
        media = model.image.tokens(images)
    if model.video and "video" in kinds:
        video, media = (model.context + len(kinds)) * model.video.pixels_per_token, model.context
    return Tally(tokens, images, video, min(media, model.context - tokens))


def _with_overlaps(tokens: int, size: object, overlap: object) -> int:
    """The server's chunker is not published, so chunks are taken to be only half full."""
    size = size if isinstance(size, int) and size > 0 else _CHUNK_TOKENS
    overlap = overlap if isinstance(overlap, int) and 0 < overlap < size else 0
    cuts = tokens // max(1, (size - overlap) // 2) if tokens > size else 0
    return tokens + cuts * (overlap + _TOKENS_A_CUT)


def _segments(item: object) -> Iterator[tuple[str, str]]:
    """The "text", "image" and "video" parts of an input of any endpoint."""
    parts = item.get("content") if isinstance(item, Mapping) else item
    for part in parts if isinstance(parts, list | tuple) else [parts]:
        if isinstance(part, str):
            yield "text", part
        elif isinstance(part, Mapping):
            yield str(part.get("type")).partition("_")[0], str(part.get("text", ""))


def _counter(tokenizer: Counting) -> _Count:
    def count(text: str) -> int:
        if tokenizer.exact:
            with suppress(VoyageError):
                return tokenizer.count([text])[0]
        # No token is shorter than a byte.
        forms = text, unicodedata.normalize("NFC", text)
        return max(len(form.encode(errors="replace")) for form in forms)

    return count
