"""Everything a worker needs to price files. It holds names and settings, and no tokenizer."""

import os
from dataclasses import dataclass, field

from ..billing.rules import Options
from ..catalog import Model
from ..text.loader import Loader
from .reading import Reader


@dataclass(frozen=True)
class Target:
    """One model to price. `unavailable` says why its tokenizer can't be had, if so."""

    model: Model
    options: Options
    unavailable: str | None = None


@dataclass(frozen=True)
class Job:
    loader: Loader
    targets: tuple[Target, ...]
    reader: Reader
    chunk_tokens: int | None
    overlap: int
    truncate: bool
    allow_approximate: bool
    # About how much text there is: infinite if it comes from standard input.
    text_bytes: float
    # Tells runs apart, for workers' caches and for schedulers that reuse equal tasks' results.
    run: bytes = field(default_factory=lambda: os.urandom(16))
