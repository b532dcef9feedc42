"""Put each adapter into its HTTP library, now or whenever that library is imported.

An adapter stays in place for good. While there is no layer, it passes every request straight on.
"""

from __future__ import annotations

import functools
import sys
import threading
from collections.abc import Callable, Sequence
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

# Each library's adapter is a module here with a function `patch(library)`.
ADAPTERS = {
    "aiohttp": ".for_aiohttp",
    "httpx": ".for_httpx",
    "httpx2": ".for_httpx",
    "requests": ".for_requests",
}
# Under `run` a process may hold two copies of this package, and each needs its own adapters.
_MARK = f"adapted_by_{__package__}"
_lock = threading.Lock()


def install() -> None:
    """Adapt the libraries that are loaded, and the others as they load. It may be repeated."""
    with _lock:
        if _Watcher not in sys.meta_path:
            sys.meta_path.insert(0, _Watcher)
    for name in ADAPTERS:
        if sys.modules.get(name):
            # This waits, if another thread is still importing it.
            _adapt(name, import_module(name))


def wrap(owner: type, name: str, make: Callable[[Any], Any]) -> None:
    """Replace a method by `make(method)`, unless it is ours already."""
    with _lock:
        method = getattr(owner, name)
        if getattr(method, _MARK, None) is not True:
            wrapper = functools.wraps(method)(make(method))
            setattr(wrapper, _MARK, True)
            setattr(owner, name, wrapper)


def _adapt(name: str, library: ModuleType) -> None:
    try:
        import_module(ADAPTERS[name], __package__).patch(library)
    except AttributeError as error:
        # To go on would leave its requests past every budget.
        raise ImportError(
            f"voyage-tok can't meter {getattr(library, '__file__', name)}, which is not the {name} "
            f"that it knows ({error}). Rename it if it is your own, or else upgrade voyage-tok."
        ) from error


class _Watcher:
    """An import hook that has the other finders find a library, and adapts it once it has run."""

    @classmethod
    def find_spec(
        cls, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in ADAPTERS:
            return None
        for finder in sys.meta_path[sys.meta_path.index(cls) + 1 :]:
            spec = finder.find_spec(name, path, target) if hasattr(finder, "find_spec") else None
            if spec:
                # A bare folder of that name has no loader, and is not the library.
                spec.loader = spec.loader and _AdaptingLoader(name, spec.loader)  # type: ignore[assignment]
                return spec
        return None


class _AdaptingLoader:
    """Stands in for a library's own loader."""

    def __init__(self, name: str, loader: Any) -> None:
        self._name, self._loader = name, loader

    def exec_module(self, module: ModuleType) -> None:
        self._loader.exec_module(module)
        _adapt(self._name, module)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)
