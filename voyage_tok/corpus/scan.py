"""Price every file under some paths."""

import math
import os
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Executor
from contextlib import closing
from dataclasses import dataclass
from typing import Any

from ..billing.endpoints import Endpoints
from ..billing.estimate import Prices
from ..billing.rules import Options
from ..catalog import InputType, Model
from ..error import InvalidRequestError, TokenizerError
from ..text.inputs import iterate, whole_number
from . import parts, workers
from .decoding import find_encoding
from .formats import READABLE_FORMATS, TEXT_FORMATS, TEXTLESS_FORMATS, Format, is_gzip
from .job import Job, Target
from .ledger import Ledger
from .pricing import Pricer
from .reading import Reader
from .report import Report
from .storage import STDIN
from .walk import File, PassedOver, Walker

Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]
Names = str | Iterable[str] | None
# Called with the bytes just read and the bytes in all, possibly from several threads.
Progress = Callable[[int, int], None]
_USUAL_COMPRESSION = 5


@dataclass(frozen=True, kw_only=True)
class Settings:
    """`Client.scan` documents these."""

    field: Names = None
    chunk_tokens: int | None = None
    overlap: int = 0
    truncate: bool = False
    query: str | None = None
    input_type: InputType | None = None
    batch_api: bool = False
    include: Names = None
    exclude: Names = None
    hidden: bool = False
    encoding: str = "utf-8"
    format: Format | None = None
    pdf_dpi: int = 150
    allow_approximate: bool = False

    @classmethod
    def of(cls, options: dict[str, Any]) -> "Settings":
        for name in options.keys() - cls.__annotations__:
            known = ", ".join(cls.__annotations__)
            raise InvalidRequestError(f"scan has no option {name!r}. It takes {known}.")
        return cls(**options)

    def __post_init__(self) -> None:
        find_encoding(str(self.encoding))
        whole_number(self.overlap, "overlap", 0)
        whole_number(self.pdf_dpi, "pdf_dpi", 1)
        if self.chunk_tokens is not None:
            whole_number(
                self.chunk_tokens, "chunk_tokens, which must pass overlap,", self.overlap + 1
            )
        if self.truncate and (self.chunk_tokens or self.overlap):
            raise InvalidRequestError(
                "truncate prices each document whole, so it takes no chunk_tokens or overlap."
            )
        if self.format not in (None, *READABLE_FORMATS):
            known = ", ".join(READABLE_FORMATS)
            raise InvalidRequestError(f"format is {self.format!r}. Pass one of {known}.")

    def walker(self) -> Walker:
        include, exclude = _names(self.include, "include"), _names(self.exclude, "exclude")
        return Walker(include, exclude, self.hidden, self.format)


@dataclass(frozen=True)
class Plan:
    job: Job
    pricer: Pricer
    files: list[File]
    ledgers: list[Ledger]


def scan(plan: Plan, executor: Executor | None, progress: Progress | None) -> list[Report]:
    if executor is not None and not hasattr(executor, "submit"):
        raise InvalidRequestError("executor must be a concurrent.futures.Executor.")
    if progress is not None and not callable(progress):
        raise InvalidRequestError("progress must be a function of two numbers of bytes.")
    total = sum(file.size for file in plan.files)
    tasks = list(parts.tasks(plan.files, plan.job.reader.encoding))

    def advance(size: int) -> None:
        if progress and size:
            progress(size, total)

    with closing(workers.run(plan.job, plan.pricer, tasks, executor, advance)) as priced:
        for part, results in priced:
            for ledger, result in zip(plan.ledgers, results, strict=True):
                ledger.add(part, result)
    return [ledger.report() for ledger in plan.ledgers]


def plan(
    endpoints: Endpoints, paths: Paths, names: Sequence[str], settings: Settings, walker: Walker
) -> Plan:
    """Check the settings, find the files, and see which tokenizers can be had."""
    models = [endpoints.loader.catalog.priced(name) for name in names]
    if not models:
        raise InvalidRequestError("model is empty. Pass a name, such as model='voyage-4'.")
    for model in models:
        Prices(model, settings.batch_api)
    found = list(walker.walk(_paths(paths)))
    files = [entry for entry in found if isinstance(entry, File)]
    job = Job(
        endpoints.loader,
        tuple(_target(endpoints, model, models, files, settings) for model in models),
        Reader(_names(settings.field, "field"), settings.encoding, settings.pdf_dpi),
        settings.chunk_tokens,
        settings.overlap,
        settings.truncate,
        settings.allow_approximate,
        text_bytes=sum(map(_text_bytes, files)),
    )
    pricer = Pricer(job)
    read = {file.path for file in files}
    ledgers = [Ledger(target) for target in job.targets]
    for number, (target, ledger) in enumerate(zip(job.targets, ledgers, strict=True)):
        if _has_text(target.model, files) and not target.unavailable:
            pricer.chunker(number)
        for entry in found:
            # A file that its folder passes over may also have been named.
            if isinstance(entry, PassedOver) and entry.path not in read:
                ledger.omit(*entry)
    return Plan(job, pricer, files, ledgers)


def _target(
    endpoints: Endpoints, model: Model, models: list[Model], files: list[File], settings: Settings
) -> Target:
    # Where kinds of model are compared, each gets the options that apply to it.
    reranks = model.kind == "rerank"
    mixed = len({other.kind == "rerank" for other in models}) > 1
    options = Options(
        None if mixed and not reranks else settings.query,
        None if mixed and reranks else settings.input_type,
        batch_api=settings.batch_api,
    )
    if not (reranks or _has_text(model, files)):
        return Target(model, options)
    try:
        exact = endpoints.counting(model.name, settings.allow_approximate).exact
    except TokenizerError as error:
        why = f"{error} For a rough figure, pass --allow-approximate (allow_approximate=True)."
        if model.kind != "multimodal":
            raise TokenizerError(why) from error
        # Images and video are still priced.
        return Target(model, options, why)
    return Target(model, options, None if exact else endpoints.unavailable[model.name])


def _text_bytes(file: File) -> float:
    if file.path == STDIN:
        return math.inf
    if file.format in TEXTLESS_FORMATS:
        return 0
    return file.size * (_USUAL_COMPRESSION if is_gzip(file.path) or file.format == "parquet" else 1)


def _has_text(model: Model, files: list[File]) -> bool:
    formats = TEXT_FORMATS | ({"parquet"} if model.image else {"parquet", "pdf"})
    return any(file.format in formats for file in files)


def _paths(paths: Paths) -> list[str]:
    given = [paths] if isinstance(paths, str | os.PathLike) else iterate(paths, "paths", "paths")
    try:
        return [os.fsdecode(path) for path in given]
    except TypeError as error:
        raise InvalidRequestError(f"paths holds something that is not a path ({error}).") from None


def _names(names: Names, what: str) -> tuple[str, ...]:
    given = () if names is None else (names,) if isinstance(names, str) else names
    listed = tuple(iterate(given, what, "a str or a list of them"))
    if not all(isinstance(name, str) for name in listed):
        raise InvalidRequestError(f"{what} is {names!r}. Pass a str or a list of them.")
    return listed
