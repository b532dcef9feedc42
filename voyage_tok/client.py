"""`Client`, through which all counting, pricing and scanning is reached."""

from __future__ import annotations

import copy
import math
import os
from collections.abc import Callable, Iterable, Iterator
from numbers import Real
from typing import TYPE_CHECKING, Any, Unpack, overload

from . import transfer
from .catalog import InputType, Model, load_catalog
from .error import InvalidRequestError
from .files import configured_path
from .hub.locator import ModelName
from .text import counting, cutting
from .text.encoding import Encoding
from .text.inputs import iterate, text_at, whole_number
from .text.loader import Loader
from .text.seams import rejoined
from .text.sizes import ORDINARY_BYTES, bulk_size

if TYPE_CHECKING:
    from decimal import Decimal
    from pathlib import Path

    from .billing.batching import Batch
    from .billing.endpoints import Endpoints
    from .billing.estimate import Estimate
    from .chat.model import ChatModel
    from .scan.chunks import Chunks, OnFailure
    from .scan.options import ChunkOptions, Paths, ScanOptions
    from .scan.report import Report

Texts = str | Iterable[str]
FilePath = str | os.PathLike[str]


class Client:
    """Counts, prices and checks inputs for Voyage AI's models. It never calls the Voyage API.

    Args:
        api_key, base_url: Accepted, as in the official SDK, and never stored.
        max_retries: How often to retry a tokenizer download after a passing fault.
        timeout: Seconds without an answer after which a download fails. By default 10.
        tokenizers: A folder written by `voyage-tok download`, or VOYAGE_TOK_TOKENIZERS.
        catalog: A TOML file that extends or overrides the catalogue, or VOYAGE_TOK_CATALOG.
        http_client: An `httpx.Client` through which image and video URLs may be read.
        allow_approximate: Let `estimate` and `scan` use bytes / 4 if a tokenizer can't be had.
    """

    def __init__(
        self,
        api_key: str | None = None,
        max_retries: int = 0,
        timeout: float | None = None,
        base_url: str | None = None,
        *,
        tokenizers: FilePath | None = None,
        catalog: FilePath | None = None,
        http_client: transfer.HttpClient | None = None,
        allow_approximate: bool = False,
    ) -> None:
        timeout = transfer.DEFAULT_TIMEOUT if timeout is None else timeout
        if not isinstance(timeout, int | float) or not 0 < timeout < math.inf:
            raise InvalidRequestError(f"timeout is {timeout!r}. Pass a number of seconds above 0.")
        if http_client is not None:
            transfer.check_client(http_client)
        self._catalog = load_catalog(catalog)
        self._loader = Loader(
            self._catalog,
            configured_path(tokenizers, "tokenizers"),
            timeout,
            whole_number(max_retries, "max_retries", 0),
        )
        self._http_client = http_client
        self._billing: Endpoints | None = None
        self._allow_approximate = allow_approximate
        self._size: float | None = None

    def expecting(self, size: float) -> Client:
        """A copy for a job of about `size` bytes of text in all, or math.inf for a stream.

        It uses the engine that will finish such a job soonest. Results are the same.
        """
        if isinstance(size, bool) or not isinstance(size, Real) or not float(size) >= 0:
            raise InvalidRequestError(f"size is {size!r}. Pass a number of bytes, or math.inf.")
        client = copy.copy(self)
        client._size, client._billing = max(float(size), 1), None
        return client

    def tokenize(self, texts: Texts, model: ModelName) -> list[Encoding]:
        """One `Encoding` for each text."""
        return counting.tokenize(self._loader.tokenizer(model, self._size or ORDINARY_BYTES), texts)

    def count_tokens(self, texts: Texts, model: ModelName) -> int:
        """The tokens in all the texts, special tokens included. For the bill, see `estimate`."""
        tokenizer = self._loader.tokenizer(model, self._size or bulk_size(texts))
        return sum(map(sum, counting.count_slices(tokenizer, texts)))

    def count_usage(self, inputs: Iterable[Any], model: str) -> dict[str, int]:
        """`text_tokens`, `image_pixels`, `video_pixels` and `total_tokens` of multimodal inputs."""
        return self._endpoints.count_usage(inputs, model)

    def token_counts(self, texts: Texts, model: ModelName) -> list[int]:
        """The tokens in each text."""
        tokenizer = self._loader.tokenizer(model, self._size or bulk_size(texts))
        counts: list[int] = []
        for run in counting.count_slices(tokenizer, texts):
            counts += run
        return counts

    def counter(self, model: ModelName) -> Callable[[str], int]:
        """A picklable function from a text to its tokens, for splitters, pandas and workers."""
        return counting.TokenCounter(self._loader, model, self._size or ORDINARY_BYTES)

    def recut(self, blocks: Iterable[str], model: ModelName) -> Iterator[str]:
        """The blocks of one long text, cut anew so that their tokens add up to those of the whole.

        With it, `count_tokens` and `tokenize` take a file of any size a block at a time.
        """
        numbered = enumerate(iterate(blocks, "blocks", "an iterable of str"))
        checked = (text_at(block, index) for index, block in numbered)
        return rejoined(checked, self._loader.tokenizer(model).has_seams)

    def truncate(self, text: str, model: ModelName, max_tokens: int | None = None) -> str:
        """The longest prefix of `text` that fits `max_tokens`, by default the model's context."""
        if max_tokens is None:
            entry = None if isinstance(model, os.PathLike) else self._catalog.get(model)
            if entry is None:
                raise InvalidRequestError(
                    f"The catalogue gives no context for {model!r}. Pass max_tokens."
                )
            max_tokens = entry.context
        tokenizer = self._loader.tokenizer(model, self._size or ORDINARY_BYTES)
        return cutting.truncate(tokenizer, text, max_tokens)

    def split(
        self,
        text: str,
        model: ModelName,
        max_tokens: int,
        overlap: int = 0,
        *,
        stable: bool = False,
    ) -> list[str]:
        """Slices of `text` that each fit `max_tokens` and repeat up to `overlap` tokens.

        With `stable` the content chooses the cuts, so an edit moves only those near it.
        """
        tokenizer = self._loader.tokenizer(model, self._size or ORDINARY_BYTES)
        return cutting.split(tokenizer, text, max_tokens, overlap, stable)

    def estimate(
        self,
        inputs: Iterable[Any],
        model: str,
        *,
        query: str | None = None,
        input_type: InputType | None = None,
        truncation: bool = True,
        batch_api: bool = False,
        enable_auto_chunking: bool = False,
        chunk_size: int | None = None,
        chunk_overlap: int | None = None,
    ) -> Estimate:
        """What Voyage will bill for `inputs`, and which of them it would refuse.

        As in the API, `inputs` are texts (embedding), texts with `query` (rerank), lists of chunks
        (contextualized; whole documents with `enable_auto_chunking`) or multimodal inputs. For any
        model they may also be the `Chunk`s that `chunks` gives.
        """
        chunking = enable_auto_chunking, chunk_size, chunk_overlap
        options = query, input_type, truncation, batch_api, *chunking
        return self._endpoints_for(inputs).estimate(inputs, model, options, self._allow_approximate)

    def batches(
        self,
        inputs: Iterable[Any],
        model: str,
        *,
        query: str | None = None,
        input_type: InputType | None = None,
        truncation: bool = True,
        batch_api: bool = False,
        enable_auto_chunking: bool = False,
        chunk_size: int | None = None,
        chunk_overlap: int | None = None,
        max_tokens: int | None = None,
        max_inputs: int | None = None,
        skip_invalid: bool = False,
    ) -> Iterator[Batch]:
        """Full, legal requests, in order and lazily. `max_tokens` and `max_inputs` lower the caps.

        An input that the API would refuse raises. With `skip_invalid` it is left out and listed in
        `.estimate.problems`; if every input is, the one batch that lists them has no inputs.
        """
        chunking = enable_auto_chunking, chunk_size, chunk_overlap
        options = query, input_type, truncation, batch_api, *chunking
        endpoints = self._endpoints_for(inputs)
        return endpoints.batches(inputs, model, options, max_tokens, max_inputs, skip_invalid)

    @overload
    def scan(self, paths: Paths, model: str, **options: Unpack[ScanOptions]) -> Report: ...

    @overload
    def scan(
        self, paths: Paths, model: list[str], **options: Unpack[ScanOptions]
    ) -> list[Report]: ...

    def scan(
        self, paths: Paths, model: str | list[str], **options: Unpack[ScanOptions]
    ) -> Report | list[Report]:
        """Price files, folders, fsspec URLs or "-" (standard input). See `ScanOptions`.

        A list of models gives a list of reports, from one reading.
        """
        from .scan.scan import Scan

        options.setdefault("allow_approximate", self._allow_approximate)
        names = model if isinstance(model, list | tuple) else [model]
        reports = Scan(self._endpoints, paths, names, options, "scan").run()
        return reports if names is model else reports[0]

    def chunks(
        self,
        paths: Paths,
        model: str,
        *,
        on_failure: OnFailure | None = None,
        include_kept: bool = False,
        **options: Unpack[ChunkOptions],
    ) -> Chunks:
        """The texts that `scan` prices, lazily and in order. See `ChunkOptions`.

        A file or a row that can't be read raises. With `on_failure` it is left out, and that is
        called with the file's path and a message. With `since`, `include_kept` also gives the
        chunks that a changed file has kept, so that their places can be updated.
        """
        from .scan.chunks import Chunks
        from .scan.scan import Scan

        given = {**options, "include_kept": include_kept}
        return Chunks(Scan(self._endpoints, paths, [model], given, "chunks"), on_failure)

    def write_batch(
        self,
        paths: Paths,
        model: str,
        out: FilePath,
        *,
        force: bool = False,
        budget: Decimal | float | str | None = None,
        **options: Unpack[ChunkOptions],
    ) -> Report:
        """Write the chunks into the folder `out`, as files for the Batch API. See `ChunkOptions`.

        The report's `written` lists the files. Only `force` replaces those of an earlier run.
        Over `budget`, in US dollars, nothing is written and `BatchOverBudgetError` is raised.
        """
        from .batch.writing import write_batch

        return write_batch(self._endpoints, paths, model, out, force, budget, options)

    def models(self) -> list[Model]:
        """Every model in the catalogue."""
        return list(self._catalog.models.values())

    def model(self, name: str) -> Model:
        """One model's limits and prices."""
        return self._catalog.model(name)

    def download(
        self, models: str | Iterable[str], to: FilePath | None = None
    ) -> list[Path | None]:
        """Fetch models' files for use offline, and give each model's folder.

        They go to `to`, or else the client's tokenizer folder, or else the Hub's cache (None).
        """
        from .download import download

        folder = configured_path(to, "to") if to else self._loader.folder
        names = [models] if isinstance(models, str) else iterate(models, "models", "names")
        return [download(self._loader, name, folder) for name in names]

    def chat(self, model: ModelName) -> ChatModel:
        """The chat template and tokenizer of a Hub model or a local folder."""
        from .chat.model import ChatModel

        return ChatModel(self._loader, model, self._size)

    @property
    def _endpoints(self) -> Endpoints:
        """The billing rules, loaded on first use: a process that only counts starts sooner so."""
        if self._billing is None:
            from .billing.endpoints import Endpoints

            self._billing = Endpoints(self._loader, self._http_client, self._size)
        return self._billing

    def _endpoints_for(self, inputs: object) -> Endpoints:
        """Give the billing rules, with the engine that suits so much text."""
        size = None if self._size else bulk_size(inputs)
        return (self.expecting(size) if size else self)._endpoints


# The official SDK's AsyncClient has the same three calls, and they are synchronous there too.
AsyncClient = Client
