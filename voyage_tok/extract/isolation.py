"""Run a native library in a process of its own, so that a file that breaks it fails alone."""

import sys
from collections.abc import Callable
from typing import TypeVar

from ..error import InvalidRequestError
from ..find.omission import Omission, omission
from ..processes.pool import Loss, WorkerLostError, WorkerPool

MAX_MEMORY = 2 << 30
# Of processor time, so that a busy machine fails no file.
SECONDS, SECONDS_A_MEGABYTE = 10, 5

# Shared by all scans, so that together they run one reader on each core.
READERS = WorkerPool(MAX_MEMORY)

_Result = TypeVar("_Result")


def isolated(
    function: Callable[..., _Result], *arguments: object, size: int = 0, share: float = 1
) -> _Result:
    """Give `function(*arguments)` from a worker process. All three must pickle.

    The time allowed grows with the file's `size`: by default, that of the `bytes` arguments.
    A fast reader asks for a `share` of it, so that a file that stalls it fails sooner.
    """
    size = size or sum(len(each) for each in arguments if isinstance(each, bytes))
    seconds = share * (SECONDS + SECONDS_A_MEGABYTE * size / 1e6)
    try:
        result: _Result | Omission = READERS.call(
            _result_or_omission, function, arguments, seconds=seconds
        )
    except WorkerLostError as error:
        raise InvalidRequestError(_explain(error, seconds)) from None
    if isinstance(result, Omission):
        raise result.error()
    return result


def _result_or_omission(
    function: Callable[..., _Result], arguments: tuple[object, ...]
) -> _Result | Omission:
    """Call the function in the worker. Libraries' exceptions may not pickle; an omission does."""
    try:
        return function(*arguments)
    except MemoryError:
        raise
    except Exception as error:
        return omission(error)


def _explain(error: WorkerLostError, seconds: float) -> str:
    """Say why the file was not read, as the rest of a sentence that starts with its path."""
    memory = f"over {MAX_MEMORY >> 30} GB of memory to read, the limit."
    fix = "Save it again, split it, or pass your own reader (extract=)."
    return {
        Loss.NOT_STARTED: f"can't be read: its reader's Python, {sys.executable}, did not start. "
        "Set sys.executable to a Python that has voyage-tok.",
        Loss.STOPPED: "was not read: the scan was stopped.",
        Loss.OUT_OF_TIME: f"takes over {seconds:,.0f} seconds to read, the limit for a file of "
        f"its size. {fix}",
        Loss.OUT_OF_MEMORY: f"takes {memory} {fix}",
        Loss.RAISED: f"is damaged: it crashed its reader ({error}). {fix}",
        # Native code aborts when it is refused memory, so the two can't be told apart.
        Loss.CRASHED: f"crashed its reader ({error}): it is damaged, or takes {memory} {fix}",
    }[error.loss]
