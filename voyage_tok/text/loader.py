"""From a model's name to its tokenizer."""

from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from ..error import TokenizerError
from ..hub.locator import Locator, ModelName
from ..hub.repository import HubRepository
from .sizes import ORDINARY_BYTES
from .tokenizer import Tokenizer, shared_tokenizer


@dataclass(eq=False)
class Loader(Locator):
    """Pickles as its settings, so a worker process loads its own tokenizers."""

    _loaded: dict[ModelName, Tokenizer] = field(default_factory=dict, repr=False)

    def __reduce__(self) -> tuple[Any, ...]:
        return Loader, (self.catalog, self.folder, self.timeout, self.max_retries)

    def tokenizer(self, model: ModelName, size: float | None = None) -> Tokenizer:
        """`size` is about how many bytes the caller will put to it in all: math.inf for a stream.

        It chooses the engine that will finish soonest, and never changes a result.
        """
        try:
            tokenizer = self._loaded[model]
        except (KeyError, TypeError):
            tokenizer = None
        tokenizer = tokenizer or self._load(model)
        return tokenizer if size is None else tokenizer.expecting(size)

    def is_ready(self, model: ModelName, size: float | None) -> bool:
        """Whether the model's tokenizer and its engine for this size have both been loaded."""
        tokenizer = self._loaded.get(model)
        return tokenizer is not None and tokenizer.expecting(size).is_ready

    def preload_if_stored(self, model: str) -> None:
        """Start to load a model's engine on another thread, unless that would need a download."""
        repository = self.repository(model)
        if not isinstance(repository, HubRepository) or repository.is_cached("tokenizer.json"):
            with suppress(TokenizerError):
                self.tokenizer(model, ORDINARY_BYTES).preload()

    def _load(self, model: ModelName) -> Tokenizer:
        repository = self.repository(model)
        try:
            tokenizer = repository.read("tokenizer.json", shared_tokenizer)
        except TokenizerError as error:
            if isinstance(model, str) and not self.catalog.get(model):
                error.args = (f"{error}{self.catalog.suggest(model)}",)
            raise
        self._loaded[model] = tokenizer
        return tokenizer
