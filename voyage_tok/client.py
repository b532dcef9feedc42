"""The front door."""

from __future__ import annotations

import math
import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from . import transfer
from .catalog import Model, load_catalog
from .error import InvalidRequestError
from .text import counting, cutting
from .text.encoding import Encoding
from .text.inputs import whole_number
from .text.loader import Loader, ModelName

if TYPE_CHECKING:
    from .chat.model import ChatModel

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
        folder = tokenizers or os.environ.get("VOYAGE_TOK_TOKENIZERS")
        self._catalog = load_catalog(catalog)
        self._loader = Loader(
            self._catalog,
            Path(folder).expanduser().absolute() if folder else None,
            timeout,
            whole_number(max_retries, "max_retries", 0),
        )
        self._http_client = http_client
        self._allow_approximate = allow_approximate

    def tokenize(self, texts: Texts, model: ModelName) -> list[Encoding]:
        """One `Encoding` for each text."""
        return counting.tokenize(self._loader.tokenizer(model), texts)

    def count_tokens(self, texts: Texts, model: ModelName) -> int:
        """The tokens in all the texts, special tokens included. For the bill, see `estimate`."""
        return sum(map(sum, counting.count_slices(self._loader.tokenizer(model), texts)))

    def token_counts(self, texts: Texts, model: ModelName) -> list[int]:
        """The tokens in each text."""
        counts: list[int] = []
        for run in counting.count_slices(self._loader.tokenizer(model), texts):
            counts += run
        return counts

    def counter(self, model: ModelName) -> Callable[[str], int]:
        """A picklable function from a text to its tokens, for splitters, pandas and workers."""
        return counting.TokenCounter(self._loader, model)

    def truncate(self, text: str, model: ModelName, max_tokens: int | None = None) -> str:
        """The longest prefix of `text` that fits `max_tokens`, by default the model's context."""
        if max_tokens is None:
            entry = self._catalog.get(os.fspath(model)) if model else None
            if entry is None:
                raise InvalidRequestError(
                    f"The catalogue gives no context for {model!r}. Pass max_tokens."
                )
            max_tokens = entry.context
        return cutting.truncate(self._loader.tokenizer(model), text, max_tokens)

    def split(self, text: str, model: ModelName, max_tokens: int, overlap: int = 0) -> list[str]:
        """Slices of `text` that each fit `max_tokens` and repeat up to `overlap` tokens."""
        return cutting.split(self._loader.tokenizer(model), text, max_tokens, overlap)

    def models(self) -> list[Model]:
        """Every model in the catalogue."""
        return list(self._catalog.models.values())

    def model(self, name: str) -> Model:
        """One model's limits and prices."""
        return self._catalog.model(name)

    def chat(self, model: ModelName) -> ChatModel:
        """The chat template and tokenizer of a Hub model or a local folder."""
        from .chat.model import ChatModel

        return ChatModel(self._loader, model)


# The official SDK's AsyncClient has the same three calls, and they are synchronous there too.
AsyncClient = Client
