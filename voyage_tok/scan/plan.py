"""The plan of a scan: everything that a worker needs in order to price files."""

import dataclasses
import math
import os
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, partial

from ..billing.endpoints import Endpoints
from ..billing.estimate import Prices
from ..billing.rules import Options, Rules
from ..catalog import InputType, Model
from ..error import InvalidRequestError, TokenizerError
from ..extract import Format, custom, format_named, format_of
from ..extract.source import Reading
from ..find import File
from ..text.inputs import whole_number
from ..text.loader import Loader
from .options import Extractors, SplitText

# About how much text a sample takes.
_SAMPLE_BYTES = 100_000_000
# With less text than this, the work that bundles save is not worth their own.
_BUNDLED_BYTES = 250_000
# The usual bytes of text for each stored byte.
_TEXT_IN_COMPRESSED, _TEXT_IN_DOCUMENT = 5, 0.3


@dataclass(frozen=True, kw_only=True)
class Plan(Reading):
    """The caller's options, which `ScanOptions` documents, and what `for_files` adds to them.

    It is sent to workers, so it holds the names of tokenizers, and no tokenizer.

    Attributes:
        counting: The models that have text to count, and a tokenizer to count it with.
        unavailable: Why each of these models' tokenizers can't be had.
        text_bytes: About how much text there is: infinite if it comes from standard input.
        keeps_ids: Whether the chunks' ids are wanted, for a manifest or for the caller.
        keeps_texts: Whether their texts and places are wanted too.
        run_id: Tells runs apart, for workers' caches and for schedulers that reuse the results
            of equal tasks.
    """

    chunk_tokens: int | None = None
    overlap: int = 0
    stable: bool = False
    truncate: bool = False
    splitter: SplitText | None = None
    extract: Extractors = dataclasses.field(default_factory=dict)
    query: str | None = None
    input_type: InputType | None = None
    batch_api: bool = False
    allow_approximate: bool = False
    namespace: str | None = None
    searches: int | None = None
    sample: bool = False
    seed: int = 0

    loader: Loader
    models: tuple[Model, ...]
    counting: tuple[str, ...] = ()
    unavailable: dict[str, str] = dataclasses.field(default_factory=dict)
    text_bytes: float = 0
    keeps_ids: bool = False
    keeps_texts: bool = False
    run_id: bytes = dataclasses.field(default_factory=lambda: os.urandom(16))

    def __post_init__(self) -> None:
        super().__post_init__()
        whole_number(self.overlap, "overlap", 0)
        if self.chunk_tokens is not None:
            whole_number(
                self.chunk_tokens, "chunk_tokens, which must pass overlap,", self.overlap + 1
            )
        sets_our_cuts = self.chunk_tokens or self.overlap or self.stable
        if self.truncate and sets_our_cuts:
            raise InvalidRequestError(
                "truncate prices each document whole: it takes no chunk_tokens, overlap or stable."
            )
        if self.splitter is not None and (sets_our_cuts or self.truncate):
            raise InvalidRequestError(
                "splitter makes all the cuts: it takes no chunk_tokens, overlap, stable or "
                "truncate. Give the splitter itself its size and overlap."
            )
        if self.format is not None:
            format_named(self.format)
        for model in self.models:
            # It raises if the Batch API doesn't take the model.
            Prices(model, self.batch_api)

    def for_files(self, found: list[File], endpoints: Endpoints) -> "Plan":
        """Give the plan with how much text these files hold, and which tokenizers can be had."""
        files = [file for file in found if not file.omission]
        formats = list(map(self.format_of, files))
        kinds = {kind.name: kind for kind in formats}.values()
        counting = [m for m in self.models if any(kind.needs_tokenizer(m) for kind in kinds)]
        unavailable = self._why_unavailable(self.models if self.query else counting, endpoints)
        size = sum(map(text_bytes_in, files, formats))
        if any(file.is_stdin for file in files):
            size = math.inf
        return dataclasses.replace(
            self,
            counting=tuple(model.name for model in counting if model.name not in unavailable),
            unavailable=unavailable,
            text_bytes=min(size, _SAMPLE_BYTES) if self.sample else size,
        )

    @cached_property
    def bundles(self) -> bool:
        """Whether short documents are priced many at a time, which gives only their sums."""
        needs_each_file = self.keeps_ids or self.sample or self.wanted or self.unavailable
        return not needs_each_file and self.splitter is None and self.text_bytes > _BUNDLED_BYTES

    @property
    def has_callers_functions(self) -> bool:
        """Whether it holds the caller's own readers or splitter, which may not pickle."""
        return bool(self.extract) or self.splitter is not None

    def format_of(self, file: File) -> Format:
        """Choose a file's format: by the caller's own readers, by `format`, or by its extension."""
        for extension in self.extract:
            if file.extension == extension or file.name.lower().endswith(extension):
                return Format(extension[1:], "", partial(custom.read, self.extract, extension))
        return format_named(self.format) if self.format else format_of(file.extension)

    def options(self, model: Model) -> Options:
        """Give the options of this model's requests."""
        # With searches, the query is theirs.
        query = None if self.searches else self.query
        options = Options(query, self.input_type, batch_api=self.batch_api)
        return options.for_one_of(model, self.models)

    def rules(self, model: Model) -> Rules:
        """Give this model's billing rules, whose tokenizer loads at the first text."""
        # Only the caller's process decides to approximate, so that all workers count alike.
        approximate = self.allow_approximate and model.name in self.unavailable
        endpoints = Endpoints(self.loader, size=self.text_bytes, unavailable=self.unavailable)
        return endpoints.rules(model, self.options(model), approximate)

    def _why_unavailable(self, models: Iterable[Model], endpoints: Endpoints) -> dict[str, str]:
        """Say why each tokenizer that can't be had can't, or raise if its model needs it."""
        unavailable = {}
        for model in models:
            try:
                if not endpoints.counting(model.name, self.allow_approximate).exact:
                    unavailable[model.name] = endpoints.unavailable[model.name]
            except TokenizerError as error:
                rough = " For a rough figure, pass --allow-approximate (allow_approximate=True)."
                why = f"{error}{'' if self.keeps_ids else rough}"
                if not model.image:
                    raise TokenizerError(why) from error
                # Images and video are still priced.
                unavailable[model.name] = why
        return unavailable


def text_bytes_in(file: File, kind: Format) -> float:
    """Guess how many bytes of text the file holds."""
    if not kind.weight:
        return 0
    if file.is_compressed or kind.holds == "text and images":
        return file.size * _TEXT_IN_COMPRESSED
    return file.size if kind.streams else file.size * _TEXT_IN_DOCUMENT
