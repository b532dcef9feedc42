"""Meter every HTTP client of the process."""

from typing import Self

from ..wire import layers, patching
from .chain import Chain


class Instrumentation:
    """What `Meter.instrument` set up. It lasts until `undo()`, or the end of a `with` block."""

    def __init__(self, chain: Chain) -> None:
        self._chain: Chain | None = chain
        patching.install()
        layers.add(chain)
        chain.books.counted.instrument(1)

    def undo(self) -> None:
        chain, self._chain = self._chain, None
        if chain:
            layers.remove(chain)
            chain.books.counted.instrument(-1)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.undo()
