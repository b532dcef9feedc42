"""Context variables that follow work into new threads and thread pools, as well as into tasks."""

import functools
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, Generic, TypeVar

from ..wire.patching import wrap

T = TypeVar("T")
_all: list["Following[Any]"] = []


class Following(Generic[T]):
    """A context variable whose value goes with a thread's start, and with work given to a pool."""

    def __init__(self, name: str, default: T) -> None:
        self.default = default
        self._variable = ContextVar(name, default=default)
        self.get: Callable[[], T] = self._variable.get
        _all.append(self)

    def set(self, value: T) -> None:
        _patch_threads()
        self._variable.set(value)


@functools.cache
def _patch_threads() -> None:
    """Done at the first use, so that a program with no scope keeps its threads as they are."""
    wrap(threading.Thread, "start", _starting)
    wrap(ThreadPoolExecutor, "submit", _submitting)


def _starting(original: Any) -> Any:
    def start(thread: Any) -> None:
        values = [each.get() for each in _all]
        if any(values):
            thread.run = functools.partial(_run_with, values, thread.run)
        original(thread)

    return start


def _submitting(original: Any) -> Any:
    def submit(pool: Any, function: Any, /, *arguments: Any, **options: Any) -> Any:
        # A subclass may send its work elsewhere, as InterpreterPoolExecutor does.
        if "Interpreter" in type(pool).__name__:
            return original(pool, function, *arguments, **options)
        values = [each.get() for each in _all]
        if any(values):
            function = functools.partial(_run_with, values, function)
        # The pool may start a thread now, which will go on to serve others.
        with _values_set([each.default for each in _all]):
            return original(pool, function, *arguments, **options)

    return submit


def _run_with(values: list[Any], function: Any, /, *arguments: Any, **options: Any) -> Any:
    with _values_set(values):
        return function(*arguments, **options)


@contextmanager
def _values_set(values: list[Any]) -> Iterator[None]:
    before = [each.get() for each in _all]
    for each, value in zip(_all, values, strict=False):
        each.set(value)
    try:
        yield
    finally:
        for each, value in zip(_all, before, strict=False):
            each.set(value)
