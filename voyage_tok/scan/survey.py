"""Complete the plan from the files that were found: how much text, and for which tokenizers."""

import dataclasses
import math
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice

from ..billing.endpoints import Endpoints
from ..catalog import Model
from ..error import TokenizerError
from ..extract import Format
from ..find import File
from ..text.sizes import job_of
from .plan import Plan

_USUAL_COMPRESSION, _TEXT_IN_DOCUMENT = 5, 0.3
# About how much text a sample takes.
SAMPLE_BYTES = 100_000_000
_LONG_WALK = 1_000


def preloading(plan: Plan, found: Iterator[File]) -> Iterator[File]:
    """Give the same files. If the walk is long and finds much text, load the engine meanwhile."""
    first = list(islice(found, _LONG_WALK))
    if len(first) == _LONG_WALK and not plan.sample:
        size = sum(file.size for file in first if plan.format_of(file).is_plain)
        if job_of(size) == "ordinary":
            # The survey meets the same fault, and reports it.
            with suppress(TokenizerError):
                plan.loader.tokenizer(plan.models[0].name, size).preload()
    return chain(first, found)


def surveyed(plan: Plan, endpoints: Endpoints, found: list[File]) -> Plan:
    """Give the plan with how much text there is, and which tokenizers can be had."""
    files = [file for file in found if not file.omission]
    formats = list(map(plan.format_of, files))
    kinds = {kind.name: kind for kind in formats}.values()
    counting = [m for m in plan.models if any(kind.needs_tokenizer(m) for kind in kinds)]
    unavailable = _unavailable(plan, endpoints, plan.models if plan.query else counting)
    size = math.inf if any(file.is_stdin for file in files) else sum(map(text_in, files, formats))
    return dataclasses.replace(
        plan,
        counting=tuple(model.name for model in counting if model.name not in unavailable),
        unavailable=unavailable,
        text_bytes=min(size, SAMPLE_BYTES) if plan.sample else size,
    )


def _unavailable(plan: Plan, endpoints: Endpoints, models: Iterable[Model]) -> dict[str, str]:
    """Say why each tokenizer that can't be had can't, or raise if its model needs it."""
    unavailable = {}
    for model in models:
        try:
            if not endpoints.counting(model.name, plan.allow_approximate).exact:
                unavailable[model.name] = endpoints.unavailable[model.name]
        except TokenizerError as error:
            rough = " For a rough figure, pass --allow-approximate (allow_approximate=True)."
            why = f"{error}{'' if plan.keeps_ids else rough}"
            if not model.image:
                raise TokenizerError(why) from error
            # Images and video are still priced.
            unavailable[model.name] = why
    return unavailable


def text_in(file: File, kind: Format) -> float:
    """Guess how many bytes of text the file holds."""
    if not kind.weight:
        return 0
    if file.is_compressed or kind.holds == "text and images":
        return file.size * _USUAL_COMPRESSION
    return file.size if kind.streams else file.size * _TEXT_IN_DOCUMENT
