"""Call functions in other processes, which are reused until one crashes or passes a limit.

The workers are plain subprocesses on pipes. Unlike those of `multiprocessing`, they neither fork
our threads nor run the caller's script again, and they can be started inside a daemonic process
(a Celery worker) and where there are no semaphores (AWS Lambda).
"""

import atexit
import os
import pickle
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from enum import Enum, auto
from pathlib import Path
from typing import IO, Any, TypeVar, cast
from weakref import WeakSet

from . import cores

_Result = TypeVar("_Result")


class Loss(Enum):
    """Why a call gave no result."""

    NOT_STARTED = auto()
    STOPPED = auto()
    OUT_OF_TIME = auto()
    OUT_OF_MEMORY = auto()
    # The function raised, as Rust code does when it panics.
    RAISED = auto()
    CRASHED = auto()


# How `child` ends at each of its limits.
_LOSS_BY_ENDING = {
    "SIGPROF": Loss.OUT_OF_TIME,
    "SIGALRM": Loss.OUT_OF_TIME,
    "status 1": Loss.OUT_OF_TIME,
    "status 3": Loss.OUT_OF_MEMORY,
}


class WorkerLostError(Exception):
    """A call gave no result. The message names the signal, the exit status or the exception."""

    def __init__(self, loss: Loss, detail: str) -> None:
        super().__init__(detail)
        self.loss = loss


class ThreadGroup:
    """The threads of one scan, whose calls can be stopped without touching other scans'."""

    stopped = False

    def join(self) -> None:
        """Add the calling thread."""
        _this_thread.group = self


class WorkerPool:
    """Up to one worker for each core, each started when a call finds none idle.

    Args:
        max_memory: The bytes that each worker may take. 0 sets no limit.
    """

    def __init__(self, max_memory: int = 0) -> None:
        self._max_memory = max_memory
        self._start_empty()
        _pools.add(self)

    def call(
        self, function: Callable[..., _Result], *arguments: object, seconds: float = 0
    ) -> _Result:
        """Give `function(*arguments)`, or raise `WorkerLostError`. All three must pickle.

        `seconds` limits the processor time of the call. 0 sets no limit.
        """
        with self._turns():
            worker = self._take()
            is_sound = False
            try:
                result = worker.call(seconds, function, arguments)
                is_sound = True
            finally:
                self._give_back(worker, is_sound)
        return cast(_Result, result)

    def stop(self, group: ThreadGroup | None = None) -> None:
        """End the idle workers, and those of `group`, whose calls from now on fail at once."""
        with self._lock:
            if group:
                group.stopped = True
                for worker, owner in self._busy.items():
                    if owner is group:
                        worker.process.kill()
            while self._idle:
                self._idle.pop().close()

    def _start_empty(self) -> None:
        self._lock = threading.Lock()
        self._semaphore: threading.Semaphore | None = None
        self._idle: list[_Worker] = []
        self._busy: dict[_Worker, ThreadGroup | None] = {}

    def _turns(self) -> threading.Semaphore:
        # Made at the first call, since counting the cores takes a slow import.
        with self._lock:
            self._semaphore = self._semaphore or threading.Semaphore(cores())
            return self._semaphore

    def _take(self) -> "_Worker":
        group: ThreadGroup | None = getattr(_this_thread, "group", None)
        with self._lock:
            if group and group.stopped:
                raise WorkerLostError(Loss.STOPPED, "the scan was stopped")
            while self._idle and self._idle[-1].process.poll() is not None:
                self._idle.pop().close()
            worker = self._idle.pop() if self._idle else _Worker(self._max_memory)
            self._busy[worker] = group
            return worker

    def _give_back(self, worker: "_Worker", is_sound: bool) -> None:
        with self._lock:
            group = self._busy.pop(worker)
            if is_sound and not (group and group.stopped):
                self._idle.append(worker)
            else:
                worker.close()

    def _disown(self) -> None:
        """Forget the workers after a fork, since copies of their pipes would keep them alive."""
        for worker in [*self._idle, *self._busy]:
            worker.process.returncode = 0
            worker.close_pipes()
        self._start_empty()


class _Worker:
    """One subprocess, which runs `child`."""

    def __init__(self, max_memory: int) -> None:
        self._has_started = False
        self.process = subprocess.Popen(
            [sys.executable, "-P", Path(__file__).with_name("child.py"), str(max_memory)],
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(_import_path())},
            # Out of reach of the terminal's Ctrl-C.
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
        self._requests = cast(IO[bytes], self.process.stdin)
        self._replies = cast(IO[bytes], self.process.stdout)
        # Nothing is written to it. The worker ends when it closes.
        self._lifeline = cast(IO[bytes], self.process.stderr)

    def call(self, seconds: float, function: Callable[..., Any], arguments: object) -> Any:
        try:
            # Buffers last one call, so that a forked child inherits none half full.
            with open(self._replies.fileno(), "rb", closefd=False) as replies:
                if not self._has_started and not replies.read(1):
                    raise WorkerLostError(Loss.NOT_STARTED, f"{sys.executable} did not start")
                self._has_started = True
                with open(self._requests.fileno(), "wb", closefd=False) as requests:
                    pickle.dump((seconds, function, arguments), requests, pickle.HIGHEST_PROTOCOL)
                has_returned, value = pickle.load(replies)
        except (OSError, EOFError, pickle.UnpicklingError):
            raise _loss_of(self.process.wait()) from None
        if not has_returned:
            raise WorkerLostError(Loss.RAISED, value)
        return value

    def close(self) -> None:
        self.process.kill()
        self.process.wait()
        self.close_pipes()

    def close_pipes(self) -> None:
        for pipe in self._requests, self._replies, self._lifeline:
            pipe.close()


def _loss_of(status: int) -> WorkerLostError:
    signals = {-each: each.name for each in signal.Signals}
    ending = signals.get(status, f"status {status}")
    return WorkerLostError(_LOSS_BY_ENDING.get(ending, Loss.CRASHED), ending)


def _import_path() -> list[str]:
    """Give `sys.path` without the working folder, which may be the very folder that is scanned."""
    package, working = os.path.abspath(Path(__file__).parents[2]), None
    with suppress(OSError):
        working = os.getcwd()
    path = [
        each
        for each in sys.path
        if each == package or (os.path.isabs(each) and os.path.realpath(each) != working)
    ]
    return path if package in path else [package, *path]


def _stop_all() -> None:
    for pool in list(_pools):
        pool.stop()


def _after_fork() -> None:
    _this_thread.group = None
    for pool in _pools:
        pool._disown()


_pools: WeakSet[WorkerPool] = WeakSet()
_this_thread = threading.local()
atexit.register(_stop_all)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
