"""What Voyage refuses, in the words that clients look for. The limits themselves are billing's."""

from collections.abc import Mapping
from typing import Any

from ..billing.prediction import Order
from ..catalog import Catalog, Model, voyage_name
from ..text.inputs import surrogate_in
from .plain import RefusedError
from .vectors import DTYPES

_VECTOR_ARGUMENTS = {"input_type", "output_dimension", "output_dtype", "encoding_format"}
_CHUNKING_ARGUMENTS = {"enable_auto_chunking", "chunk_size", "chunk_overlap"}
# Each endpoint's kind of model, the arguments that it needs, and the others that it takes.
_ARGUMENTS = {
    "embeddings": ("embedding", ["input"], {*_VECTOR_ARGUMENTS, "truncation"}),
    "contextualizedembeddings": (
        "contextualized",
        ["inputs"],
        _VECTOR_ARGUMENTS | _CHUNKING_ARGUMENTS,
    ),
    "multimodalembeddings": (
        "multimodal",
        ["inputs"],
        {*_VECTOR_ARGUMENTS, "truncation", "output_encoding"},
    ),
    "rerank": ("rerank", ["query", "documents"], {"top_k", "return_documents", "truncation"}),
}
_EMPTY = "Input cannot contain empty strings or empty lists."
_NOT_UTF8 = "There was an error parsing the body. Every text must be in a valid UTF-8 format."


def checked_model(
    catalog: Catalog, endpoint: str, body: Mapping[str, Any], is_gateway: bool
) -> Model:
    """The model of a request whose arguments are all ones that Voyage takes."""
    kind, needed, optional = _ARGUMENTS[endpoint]
    for name in body:
        if name not in ("model", *needed, *optional):
            raise RefusedError(400, f"Argument '{name[:100]}' is not supported by our API.")
    for name in ("model", *needed):
        if body.get(name) is None:
            raise RefusedError(400, f"Argument '{name}' is required.")
    asked = str(body["model"])
    # A gateway's names have a prefix, as in voyage/voyage-4, which Voyage itself doesn't take.
    if is_gateway and asked.strip():
        asked = voyage_name(asked)
    model = catalog.models.get(asked.replace("multimodal-3-5", "multimodal-3.5"))
    if model is None or model.kind != kind or model.status == "open weights":
        raise RefusedError(400, f"Model {asked[:100]} is not supported.")
    for name, value in body.items():
        if value is not None and not _is_valid(model, name, value):
            raise RefusedError(
                400, f"Value '{value!s:.100}' supplied for argument '{name}' is not valid."
            )
    return model


def check_inputs(order: Order) -> None:
    """Refuse inputs that break a rule of the model, or that pass one of its caps together."""
    model, query = order.model, order.body.get("query")
    if not order.inputs or query == "":
        raise RefusedError(400, _EMPTY)
    if query and surrogate_in(query):
        raise RefusedError(400, _NOT_UTF8)
    if len(order.inputs) > model.request_inputs:
        raise RefusedError(
            400,
            f"The batch size limit is {model.request_inputs}. "
            f"Your batch size is {len(order.inputs)}.",
        )
    if order.flaw:
        raise RefusedError(400, order.flaw)
    for place, rule, cause, _ in sorted(order.bill.refusals, key=lambda each: each.place):
        too_long = (
            f"The example at index {place} in your batch has too many tokens and does not fit "
            f"into the model's context window of {model.context} tokens."
        )
        details = {"empty": _EMPTY, "surrogate": _NOT_UTF8, "context": too_long}
        raise RefusedError(400, details.get(rule, f"The input at index {place} {cause}"))
    if model.kind == "multimodal":
        kinds = {
            part["type"].partition("_")[2] for item in order.inputs for part in item["content"]
        }
        if kinds >= {"url", "base64"}:
            raise RefusedError(400, "A request's media must be all URLs or all base64.")
    _check_caps(order)


def _check_caps(order: Order) -> None:
    model, tokens, chunks = (
        order.model,
        sum(order.bill.demand.tokens),
        sum(order.bill.demand.chunks),
    )
    # That a bound passes the cap doesn't show that the request does.
    if order.exact and tokens > model.request_tokens:
        raise RefusedError(
            400,
            f"Request to model '{model.name}' failed. The max allowed tokens per submitted batch "
            f"is {model.request_tokens}. Your batch has {tokens} tokens after truncation.",
            error_code="TOO_MANY_TOKENS_IN_BATCH",
        )
    if model.request_chunks and chunks > model.request_chunks:
        raise RefusedError(
            400, f"The limit on chunks is {model.request_chunks}. Your batch has {chunks} chunks."
        )


def _is_valid(model: Model, name: str, value: Any) -> bool:
    match name:
        case "encoding_format" | "output_encoding":
            return bool(value == "base64")
        case "input_type":
            return value in ("query", "document")
        case "output_dimension":
            return type(value) is int and value in (model.dimension, *model.dimensions)
        case "output_dtype":
            return value == "float" or (model.quantizes and value in DTYPES)
        case "top_k":
            return type(value) is int and value > 0
        case "truncation" | "return_documents" | "enable_auto_chunking":
            return isinstance(value, bool)
        case "query":
            return isinstance(value, str)
        case "inputs" if model.kind == "multimodal":
            return isinstance(value, list) and all(isinstance(each, dict) for each in value)
        case "inputs" | "documents":
            return isinstance(value, list)
    return True
