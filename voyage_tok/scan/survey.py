"""What the files that were found mean for the plan."""

import dataclasses
import math
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path

from ..billing.endpoints import Endpoints
from ..catalog import Model
from ..error import TokenizerError
from ..extract import Format
from ..find import File
from ..text.sizes import job_of
from .plan import Plan

_USUAL_COMPRESSION, _TEXT_IN_DOCUMENT = 5, 0.3
# About how much text a sample takes.
_SAMPLE_BYTES = 100_000_000
_LONG_WALK = 1_000


def preloading(plan: Plan, found: Iterator[File]) -> Iterator[File]:
    """The same files. If the walk looks long and finds much text, the engine loads meanwhile."""
    first = list(islice(found, _LONG_WALK))
    if len(first) == _LONG_WALK and not plan.sample:
        size = sum(file.size for file in first if plan.format_of(file).is_plain)
        if job_of(size) == "ordinary":
            # The survey meets the same fault, and reports it.
            with suppress(TokenizerError):
                plan.loader.tokenizer(plan.models[0].name, size).preload()
    return chain(first, found)


def surveyed(plan: Plan, endpoints: Endpoints, found: list[File]) -> Plan:
    """With how much text there is, and which tokenizers can be had."""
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
        text_bytes=min(size, _SAMPLE_BYTES) if plan.sample else size,
        sample_share=_SAMPLE_BYTES / max(size, _SAMPLE_BYTES) if plan.sample else 1,
    )


def _unavailable(plan: Plan, endpoints: Endpoints, models: Iterable[Model]) -> dict[str, str]:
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
    """A guess at its bytes of text."""
    is_compressed = (file.is_packed and not file.member) or kind.holds == "text and images"
    is_document = not kind.streams and not is_compressed
    growth = _USUAL_COMPRESSION if is_compressed else _TEXT_IN_DOCUMENT if is_document else 1
    return file.size * growth * bool(kind.weight)


def distinct(found: Iterable[File]) -> list[File]:
    """URLs that differ only in their secrets still get a path each."""
    files: dict[str, File] = {}
    for file in found:
        path, number = file.path, 1
        while path in files and files[path].location != file.location:
            number += 1
            path = f"{file.path} ({number})"
        # A file that its folder passes over may also have been named.
        if path not in files or files[path].omission:
            files[path] = file._replace(path=path) if number > 1 else file
    listed = list(files.values())
    by_name: dict[str, list[int]] = {}
    for place, file in enumerate(listed):
        if not file.omission or file.omission.failed:
            by_name.setdefault(file.name, []).append(place)
    for places in by_name.values():
        if places[1:]:
            for place, file in zip(places, _told_apart([listed[n] for n in places]), strict=True):
                listed[place] = file
    return listed


def _told_apart(files: list[File]) -> list[File]:
    """Files of one name, under different named paths, would give their chunks the same ids.

    Each name gains the fewest folders above it that differ, as in "(docs)/README.md".
    """
    below = files[0].name.count("/") + 1
    above = [Path(os.path.abspath(file.path)).parts[:-below] for file in files]
    for depth in range(1, max(map(len, above)) + 1):
        marks = [":".join(levels[-depth:]).replace("/", "") for levels in above]
        if len(set(marks)) == len(files):
            break
    else:
        # An archive can hold one name twice.
        marks = [str(number) for number in range(len(files))]
    return [
        file._replace(name=f"({mark})/{file.name}") for file, mark in zip(files, marks, strict=True)
    ]
