"""The keywords of `scan`, `chunks` and `write_batch`, and their checks."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import Executor
from decimal import Decimal
from pathlib import Path
from typing import Any, Literal, Protocol, TypedDict

from ..budget import parse_budget
from ..catalog import InputType, Model
from ..error import InvalidRequestError
from ..extract.custom import Extractors as Extractors
from ..text.inputs import iterate


class HasText(Protocol):
    """A piece as chonkie gives it."""

    @property
    def text(self) -> str: ...


FilePath = str | os.PathLike[str]
Paths = FilePath | Iterable[FilePath]
Names = str | Iterable[str] | None
SplitText = Callable[[str], Iterable[str | HasText]]
# Called with the bytes just read and the bytes in all.
Progress = Callable[[int, int], object]
# The method of `Client` that was called.
Call = Literal["scan", "chunks", "write_batch"]

# Each of these options applies only with the other.
_NEEDS = {"rerank": "searches", "top": "searches", "seed": "sample", "budget": "save"}
_EXCLUSIVE = (
    ("sample", "save", "a manifest needs every chunk"),
    ("sample", "since", "changes may lie outside a sample"),
    ("searches", "since", "searches depend on all the chunks, and not only on the new"),
)


class ChunkOptions(TypedDict, total=False):
    """The keywords of `chunks` and `write_batch`: what is read, and how it is cut.

    Attributes:
        field: The column or key to count in tables, or several, in any letter case.
        template: One input for each record, made of several fields: "{title}: {body}".
        id_field: The field that names a record.
        separator, header_row: Settle how a CSV or TSV file is laid out. Row 0 is no header.
        chunk_tokens, overlap, stable: Price the pieces of `split`. By default, long documents
            are split to fit the model's context.
        splitter: Your own function from a text to its pieces, in place of those.
        truncate: Price each document as one input instead, cut by the server.
        query, input_type, batch_api: As in `estimate`.
        allow_approximate: As for `Client`. A manifest or a batch takes only exact counts.
        pdf_dpi: The resolution of a PDF's pages as images. By default 150.
        include, exclude: Patterns in .gitignore syntax, for the files in folders.
        hidden: Also read files and folders whose names start with a dot.
        follow_links: Also follow links to what is hidden, ignored or outside the paths.
        encoding: For text that is not UTF-8 and has no byte-order mark.
        format: Read every file as this, whatever its name: "text", "csv", "jsonl" and so on.
        extract: Your own readers by extension, from a binary file to its text.
        since: A manifest, or a batch folder. Only the chunks that it lacks are taken.
        save: Where to write the manifest of this run.
        namespace: Goes into the chunks' ids, for several sources that share one store.
        allow_removal: Go on although many of the manifest's files are gone.
        executor: Any `concurrent.futures.Executor`. By default, this machine's cores.
        progress: Called with the bytes just read and the bytes in all.
    """

    field: Names
    template: str | None
    id_field: str | None
    separator: str | None
    header_row: int | None
    chunk_tokens: int | None
    overlap: int
    stable: bool
    splitter: SplitText | None
    truncate: bool
    query: str | None
    input_type: InputType | None
    pdf_dpi: int
    include: Names
    exclude: Names
    hidden: bool
    follow_links: bool
    encoding: str
    format: str | None
    extract: Extractors | None
    since: FilePath | None
    save: FilePath | None
    namespace: str | None
    allow_removal: bool
    executor: Executor | None
    progress: Progress | None
    batch_api: bool
    allow_approximate: bool


class ScanOptions(ChunkOptions, total=False):
    """The keywords of `scan`: those of `ChunkOptions`, and those that only a report has.

    Attributes:
        sample, seed: Read only a random share, enough to give the cost within 1%.
        searches, rerank, top: Also price so many searches like `query`, each of which has this
            reranker order its `top` chunks.
        budget: With `save`, write no manifest if the cost is over so many US dollars.
    """

    sample: bool
    seed: int | None
    searches: int | None
    rerank: str | None
    top: int | None
    budget: Decimal | float | str | None


_KEYWORDS = {
    "scan": [*ScanOptions.__annotations__],
    "chunks": [*ChunkOptions.__annotations__, "include_kept"],
    "write_batch": [*ChunkOptions.__annotations__],
}


def checked(given: Mapping[str, object], call: Call, models: Sequence[Model]) -> dict[str, Any]:
    """Give the options that are set, each in one form, or raise for one that is wrong."""
    if unknown := given.keys() - _KEYWORDS[call]:
        known = ", ".join(_KEYWORDS[call])
        raise InvalidRequestError(f"There is no option {min(unknown)!r}. The options are {known}.")
    options: dict[str, Any] = {name: value for name, value in given.items() if value is not None}
    _check_types(options)
    _check_together(options)
    _check_models(options, models)
    for name in options.keys() & {"field", "include", "exclude"}:
        options[name] = _names(options[name], name)
    for name in options.keys() & {"since", "save"}:
        options[name] = as_path(options[name], name)
        # Rough counts would cut other chunks than those that are sent.
        options["allow_approximate"] = False
    if "budget" in options:
        options["budget"] = parse_budget(options["budget"])
    return options | {"extract": _extractors(options.get("extract", {}))}


def as_path(value: object, name: str) -> Path:
    """Give the option of this name as a path, or raise if it is none."""
    if not isinstance(value, str | os.PathLike):
        raise InvalidRequestError(f"{name} is {value!r}. Pass a path.")
    return Path(value)


def _check_types(options: dict[str, Any]) -> None:
    if "executor" in options and not hasattr(options["executor"], "submit"):
        raise InvalidRequestError("executor must be a concurrent.futures.Executor.")
    if "progress" in options and not callable(options["progress"]):
        raise InvalidRequestError("progress must be a function of two numbers of bytes.")
    if "splitter" in options and not callable(options["splitter"]):
        raise InvalidRequestError(
            "splitter must be a function from a text to its pieces, such as a LangChain "
            "splitter's split_text."
        )
    if "namespace" in options:
        namespace = options["namespace"]
        if not (isinstance(namespace, str) and namespace and "\0" not in namespace):
            raise InvalidRequestError(f"namespace is {namespace!r}. Pass a name, such as 'wiki'.")


def _check_together(options: dict[str, Any]) -> None:
    used = {name for name, value in options.items() if value is not False}
    for name, other, why in _EXCLUSIVE:
        if {name, other} <= used:
            raise InvalidRequestError(f"{name} and {other} don't go together: {why}.")
    for name, other in _NEEDS.items():
        if name in used and other not in used:
            raise InvalidRequestError(f"{name} applies only with --{other} ({other}=).")


def _check_models(options: dict[str, Any], models: Sequence[Model]) -> None:
    if not models:
        raise InvalidRequestError("model is empty. Pass a name, such as model='voyage-4'.")
    if options.keys() & {"since", "save"} and len(models) > 1:
        raise InvalidRequestError("A manifest is for one model. Pass one, or leave it out.")


def _extractors(extract: object) -> Extractors:
    """Spell each extension as ".msg". The longest come first, so that ".tar.gz" wins over ".gz"."""
    if not isinstance(extract, Mapping) or not all(
        isinstance(name, str) and name.strip(".") and callable(each)
        for name, each in extract.items()
    ):
        raise InvalidRequestError("extract must map extensions to functions, as in {'.msg': read}.")
    by_length = sorted(extract, key=len, reverse=True)
    return {f".{name.lstrip('.').lower()}": extract[name] for name in by_length}


def _names(names: Names, what: str) -> tuple[str, ...]:
    given = (names,) if isinstance(names, str) else names
    listed = tuple(iterate(given, what, "a str or a list of them"))
    if not all(isinstance(name, str) for name in listed):
        raise InvalidRequestError(f"{what} is {names!r}. Pass a str or a list of them.")
    return listed


def listed_paths(paths: Paths) -> list[str]:
    """Give one path, or several, as a list of str."""
    given = [paths] if isinstance(paths, str | os.PathLike) else iterate(paths, "paths", "paths")
    try:
        return [os.fsdecode(path) for path in given]
    except TypeError as error:
        raise InvalidRequestError(f"paths holds something that is not a path ({error}).") from None
