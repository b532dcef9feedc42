"""The two ways to wait, so that the meter's logic is written once for threads and for asyncio."""

import functools
import os
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import TypeVar

T = TypeVar("T")
_COUNTING_THREADS = 4


class Waiting:
    """Waits by blocking the thread. Its coroutines never suspend.

    Attributes:
        here_for: Seconds for which the caller's own thread may wait for the ledger's lock.
    """

    here_for = 0.05

    async def sleep(self, seconds: float) -> None:
        time.sleep(seconds)

    async def result(self, future: "Future[T]", timeout: float) -> T:
        """Raises TimeoutError, after which the work is not begun if it has yet to be."""
        try:
            return future.result(timeout)
        finally:
            future.cancel()

    async def compute(self, work: Callable[[], T]) -> T:
        """Do work that may take long."""
        return work()

    def linger(self, future: "Future[None]", timeout: float) -> None:
        """Give work that no one depends on a moment to finish, if that holds up no one else."""
        with suppress(TimeoutError):
            future.exception(timeout)


class _LoopWaiting(Waiting):
    """Waits without blocking the event loop, or any thread of its default executor."""

    here_for = 0

    async def sleep(self, seconds: float) -> None:
        import asyncio

        await asyncio.sleep(seconds)

    async def result(self, future: "Future[T]", timeout: float) -> T:
        import asyncio

        if future.done():
            return future.result()
        async with asyncio.timeout(timeout):
            return await asyncio.wrap_future(future)

    async def compute(self, work: Callable[[], T]) -> T:
        import asyncio

        return await asyncio.wrap_future(_pool(os.getpid()).submit(work))

    def linger(self, future: "Future[None]", timeout: float) -> None:
        """An await here would let a cancellation come between a paid reply and its caller."""


@functools.cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One for each process, since a forked child has none of its parent's threads."""
    return ThreadPoolExecutor(_COUNTING_THREADS, "voyage_tok-count")


BLOCKING, ON_LOOP = Waiting(), _LoopWaiting()
