"""Context variables that follow work into new threads and into pools, as well as into tasks."""

import functools
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, Generic, TypeVar

from ..wire.patching import wrap

T = TypeVar("T")
# The values that are set, by their variables' names.
_Values = dict[str, Any]
_all: dict[str, "Following[Any]"] = {}


class Following(Generic[T]):
    """A context variable whose value goes with a thread's start, and with work given to a pool.

    Args:
        leaves_process: Whether it also goes, pickled, to a pool of processes.
    """

    def __init__(self, name: str, default: T, leaves_process: bool) -> None:
        self.default, self.leaves_process = default, leaves_process
        self._variable = ContextVar(name, default=default)
        self.get: Callable[[], T] = self._variable.get
        _all[name] = self

    def set(self, value: T) -> None:
        _patch_threads_and_pools()
        self._variable.set(value)


@functools.cache
def _patch_threads_and_pools() -> None:
    """This waits for the first use, so that a program with no scope keeps them as they are."""
    from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
    from multiprocessing.pool import Pool

    wrap(threading.Thread, "start", _starting)
    for executor in (ThreadPoolExecutor, ProcessPoolExecutor):
        wrap(executor, "submit", _submitting)
    # Its other methods, and those of ThreadPool, call these.
    for method in ("apply_async", "_map_async", "imap", "imap_unordered"):
        wrap(Pool, method, _submitting)


def _starting(original: Any) -> Any:
    def start(thread: Any) -> None:
        if values := _present(in_this_process=True):
            thread.run = functools.partial(_run_with, values, thread.run)
        original(thread)

    return start


def _submitting(original: Any) -> Any:
    def submit(pool: Any, /, *arguments: Any, **options: Any) -> Any:
        has_threads = any(kind.__name__.startswith("ThreadPool") for kind in type(pool).__mro__)
        # Even with no value, since a worker may have been started within some other scope.
        within = functools.partial(functools.partial, _run_with, _present(has_threads))
        if arguments:
            arguments = (within(arguments[0]), *arguments[1:])
        elif "func" in options:
            options["func"] = within(options["func"])
        # The pool may start a thread now, which will go on to serve others.
        with _only({}):
            return original(pool, *arguments, **options)

    return submit


def _present(in_this_process: bool) -> _Values:
    return {
        name: each.get()
        for name, each in _all.items()
        if each.get() and (in_this_process or each.leaves_process)
    }


def _run_with(values: _Values, function: Any, /, *arguments: Any, **options: Any) -> Any:
    with _only(values):
        return function(*arguments, **options)


@contextmanager
def _only(values: _Values) -> Iterator[None]:
    """Give the variables these values, and all others their defaults, for the length of a block."""
    before = _present(in_this_process=True)
    _assign(values)
    try:
        yield
    finally:
        _assign(before)


def _assign(values: _Values) -> None:
    for name, each in _all.items():
        each.set(values.get(name, each.default))
