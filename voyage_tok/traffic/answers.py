"""The `data` of the mock's reply to a legal request, for each endpoint."""

import functools
import hashlib
from collections.abc import Callable
from typing import Any

from ..billing.prediction import Order
from . import vectors
from .plain import RefusedError

_Embed = Callable[[list[bytes]], object]
# So many made-up words stand for an image or a clip.
_WORDS_OF_MEDIA = 16


def data_for(order: Order) -> list[dict[str, Any]]:
    model, body = order.model, order.body
    if model.kind == "rerank":
        return _ranking(order)
    dimension = body.get("output_dimension") or model.dimension
    if dimension is None:
        raise RefusedError(400, f"The mock needs a `dimension` for {model.name} in your catalogue.")
    embed = functools.partial(
        vectors.embedding,
        dimension=dimension,
        dtype=body.get("output_dtype") or "float",
        as_base64=bool(body.get("encoding_format") or body.get("output_encoding")),
    )
    if model.kind == "contextualized":
        return [_document(order, index, embed) for index in range(len(order.inputs))]
    words_of = _words_of_segments if model.kind == "multimodal" else vectors.words_of
    return [_item(index, embed(words_of(each))) for index, each in enumerate(order.inputs)]


def _item(index: int, embedding: object) -> dict[str, Any]:
    return {"object": "embedding", "embedding": embedding, "index": index}


def _ranking(order: Order) -> list[dict[str, Any]]:
    query, has_documents = (
        set(vectors.words_of(order.body["query"])),
        order.body.get("return_documents"),
    )
    ranking = [
        {"relevance_score": vectors.score(query, set(vectors.words_of(document))), "index": index}
        | ({"document": document} if has_documents else {})
        for index, document in enumerate(order.inputs)
    ]
    ranking.sort(key=lambda item: -item["relevance_score"])
    return ranking[: order.body.get("top_k")]


def _document(order: Order, index: int, embed: _Embed) -> dict[str, Any]:
    given, is_cut_here = order.inputs[index], order.body.get("enable_auto_chunking")
    chunks = [given] if isinstance(given, str) else given
    if is_cut_here:
        # Voyage's own chunker is not published. These are as many as billing expects, and even.
        text, count = chunks[0], order.bill.demand.chunks[index]
        chunks = [text[len(text) * n // count : len(text) * (n + 1) // count] for n in range(count)]
    data = [
        _item(number, embed(vectors.words_of(chunk))) | ({"text": chunk} if is_cut_here else {})
        for number, chunk in enumerate(chunks)
    ]
    return {"object": "list", "data": data, "index": index}


def _words_of_segments(item: dict[str, Any]) -> list[bytes]:
    words = []
    for segment in item["content"]:
        value = segment[segment["type"]]
        if segment["type"] == "text":
            words += vectors.words_of(value)
        else:
            digest = hashlib.sha256(value.encode(errors="replace")).digest()
            words += [digest + bytes([number]) for number in range(_WORDS_OF_MEDIA)]
    return words
