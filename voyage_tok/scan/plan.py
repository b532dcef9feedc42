"""Everything that a worker needs to price files. It holds names and options, and no tokenizer."""

import dataclasses
import os
from dataclasses import dataclass
from functools import cached_property, partial

from ..billing.endpoints import Endpoints
from ..billing.rules import Options, Rules
from ..catalog import InputType, Model
from ..error import InvalidRequestError
from ..extract import Format, custom, format_named, format_of
from ..extract.source import Reading
from ..find import File
from ..text.inputs import whole_number
from ..text.loader import Loader
from .options import Extractors

_BUNDLED_BYTES = 250_000


@dataclass(frozen=True, kw_only=True)
class Plan(Reading):
    """`ScanOptions` documents the options."""

    chunk_tokens: int | None = None
    overlap: int = 0
    query: str | None = None
    searches: int | None = None
    truncate: bool = False
    sample: bool = False
    seed: int = 0
    sample_share: float = 1
    stable: bool = False
    input_type: InputType | None = None
    batch_api: bool = False
    extract: Extractors = dataclasses.field(default_factory=dict)
    allow_approximate: bool = False

    loader: Loader
    models: tuple[Model, ...]
    # The models that have text to count, and a tokenizer to count it with.
    counting: tuple[str, ...] = ()
    # Why each of these models' tokenizers can't be had.
    unavailable: dict[str, str] = dataclasses.field(default_factory=dict)
    # About how much text there is: infinite if it comes from standard input.
    text_bytes: float = 0
    keeps_ids: bool = False
    keeps_texts: bool = False
    # Tells runs apart, for workers' caches and for schedulers that reuse equal tasks' results.
    token: bytes = dataclasses.field(default_factory=lambda: os.urandom(16))

    def __post_init__(self) -> None:
        super().__post_init__()
        whole_number(self.overlap, "overlap", 0)
        if self.chunk_tokens is not None:
            whole_number(
                self.chunk_tokens, "chunk_tokens, which must pass overlap,", self.overlap + 1
            )
        if self.truncate and (self.chunk_tokens or self.overlap or self.stable):
            raise InvalidRequestError(
                "truncate prices each document whole: it takes no chunk_tokens, overlap or stable."
            )
        if self.format is not None:
            format_named(self.format)

    @cached_property
    def bundles(self) -> bool:
        """Whether only sums are wanted, and of enough text for the work on each file to count."""
        by_file = self.keeps_ids or self.sample or self.wanted or self.unavailable
        return not by_file and self.text_bytes > _BUNDLED_BYTES

    def format_of(self, file: File) -> Format:
        for extension in self.extract:
            if file.extension == extension or file.name.lower().endswith(extension):
                return Format(extension[1:], "", partial(custom.read, self.extract, extension))
        return format_named(self.format) if self.format else format_of(file.extension)

    def options(self, model: Model) -> Options:
        # With searches, the query is theirs.
        query = None if self.searches else self.query
        return Options(query, self.input_type, batch_api=self.batch_api).for_one_of(
            model, self.models
        )

    def rules(self, model: Model) -> Rules:
        # Only the caller decides to approximate, so that all workers count alike.
        approximate = self.allow_approximate and model.name in self.unavailable
        endpoints = Endpoints(self.loader, size=self.text_bytes, unavailable=self.unavailable)
        return endpoints.rules(model, self.options(model), approximate)
