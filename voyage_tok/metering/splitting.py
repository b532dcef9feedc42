"""Cut a request that passes a cap into legal ones, and join their replies into one."""

import json
from dataclasses import replace
from itertools import pairwise
from typing import Any

from .. import jsontext
from ..billing.packing import Packer
from ..billing.prediction import Order


def parts_of(order: Order, tokens_a_minute: int | None) -> list[Order]:
    """The legal requests that make up an order. Empty if it is legal or can't be mended."""
    if len(order.inputs) < 2 or order.flaw or order.bill.refusals:
        return []
    starts = Packer(order.model, tokens_a_minute).add(order.bill.demand)
    if not starts:
        return []
    return [
        _with_own_top_k(order.part(*span)) for span in pairwise([0, *starts, len(order.inputs)])
    ]


def body_of(part: Order) -> bytes:
    # Python's own encoder takes whatever its decoder gave, lone surrogates too.
    return json.dumps(part.body).encode()


def parsed(content: bytes) -> dict[str, Any]:
    """A part's reply. Raises ValueError unless it has Voyage's shape."""
    reply: dict[str, Any] = jsontext.convert(jsontext.loads(content), dict[str, Any])
    jsontext.convert(reply.get("usage"), dict[str, Any])
    for item in jsontext.convert(reply.get("data"), list[dict[str, Any]]):
        jsontext.convert(item.get("index"), int)
        jsontext.convert(item.get("relevance_score", 0), float)
    return reply


def joined(order: Order, parts: list[Order], replies: list[dict[str, Any]]) -> bytes:
    """The reply that Voyage would have given to the whole order."""
    data, usage, first = [], dict(replies[0]["usage"]), 0
    for part, reply in zip(parts, replies, strict=True):
        data += [item | {"index": first + item["index"]} for item in reply["data"]]
        first += len(part.inputs)
    for name in {name for reply in replies for name in reply["usage"]}:
        figures = [reply["usage"].get(name, 0) for reply in replies]
        if all(isinstance(figure, int | float) for figure in figures):
            usage[name] = sum(figures)
    data.sort(key=lambda item: (-item.get("relevance_score", 0), item["index"]))
    return jsontext.dumps(replies[0] | {"data": data[: _top_k(order)], "usage": usage})


def _top_k(order: Order) -> int | None:
    top_k = order.body.get("top_k")
    return top_k if type(top_k) is int and top_k > 0 else None


def _with_own_top_k(part: Order) -> Order:
    """The best of the whole are among the best of each part, which may have fewer than that."""
    top_k = _top_k(part)
    if top_k and top_k > len(part.inputs):
        return replace(part, body={**part.body, "top_k": len(part.inputs)})
    return part
