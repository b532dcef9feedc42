"""This machine's cores, and worker processes for them, on loky."""

import functools
import os
import time
from concurrent.futures import Executor

_ORPHAN_CHECK_SECONDS = 0.2


@functools.cache
def cores() -> int:
    """Within the process's affinity and a container's quota."""
    from loky import cpu_count

    return int(cpu_count())


def start_pool() -> Executor:
    """loky's workers neither fork our threads nor run the caller's script again."""
    from loky import ProcessPoolExecutor

    pool: Executor = ProcessPoolExecutor(
        cores(), initializer=_start_worker, initargs=(os.getpid(),)
    )
    return pool


def stop_pool(pool: Executor) -> None:
    pool.shutdown(kill_workers=True)  # type: ignore[call-arg]


def _start_worker(parent: int) -> None:
    import signal
    import threading

    from .text.engines import use_one_thread

    # Ctrl-C reaches every process of the terminal, and the parent does the stopping.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    use_one_thread()
    threading.Thread(target=_end_with, args=[parent], daemon=True).start()


def _end_with(parent: int) -> None:
    """A parent that was killed stops nobody."""
    from multiprocessing import parent_process

    if os.name == "nt" and (handle := parent_process()):
        # There an orphan keeps its parent's id.
        handle.join()
    else:
        while os.getppid() == parent:
            time.sleep(_ORPHAN_CHECK_SECONDS)
    os._exit(1)
