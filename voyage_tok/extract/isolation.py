"""Run a native library in a process of its own, so that a file that breaks it fails alone."""

import atexit
import os
import pickle
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import IO, Any, TypeVar, cast

from ..error import InvalidRequestError
from ..find.omission import Omission, SkipError
from ..processes import cores

MAX_MEMORY = 2 << 30
# Of processor time, so that a busy machine fails no file.
SECONDS, SECONDS_A_MEGABYTE = 10, 5

_FIX = "Save it again, split it, or pass your own reader (extract=)."
_LIMITS = {"SIGPROF": "time", "SIGALRM": "time", "status 1": "time", "status 3": "memory"}
_Result = TypeVar("_Result")


def isolated(
    function: Callable[..., _Result], *arguments: object, size: int = 0, share: float = 1
) -> _Result:
    """`function(*arguments)` in a reused subprocess. All three must pickle.

    The time allowed grows with the file's `size`: by default, that of the `bytes` arguments.
    A fast reader asks for a `share` of it, so that a file that stalls it fails sooner.
    """
    size = size or sum(len(each) for each in arguments if isinstance(each, bytes))
    seconds = share * (SECONDS + SECONDS_A_MEGABYTE * size / 1e6)
    pool = _pool
    with pool.slots():
        process = pool.take(getattr(_thread, "group", None))
        sound = False
        try:
            outcome, value = process.call(seconds, function, arguments)
            sound = outcome == "done"
        finally:
            pool.release(process, sound)
    if not sound:
        raise InvalidRequestError(f"{_cause(outcome, value, seconds)} {_FIX}")
    if isinstance(value, Omission):
        raise (InvalidRequestError if value.failed else SkipError)(value.reason)
    return cast(_Result, value)


class Group:
    """The threads of one scan. Stopping them leaves other scans' work alone."""

    stopped = False

    def join(self) -> None:
        """Add the calling thread."""
        _thread.group = self

    def stop(self) -> None:
        """End the idle subprocesses and those of this group, whose calls then fail at once."""
        self.stopped = True
        _pool.stop(self)


def _cause(outcome: str, detail: Any, seconds: float) -> str:
    memory = f"over {MAX_MEMORY >> 30} GB of memory to read, the limit."
    if outcome == "memory":
        return f"takes {memory}"
    if outcome == "time":
        return f"takes over {seconds:,.0f} seconds to read, the limit for a file of its size."
    if outcome == "panic":
        return f"is damaged: it crashed its reader ({detail})."
    # Native code aborts when it is refused memory, so the two can't be told apart.
    return f"crashed its reader ({detail}): it is damaged, or takes {memory}"


class _Process:
    def __init__(self) -> None:
        self.is_new = True
        self.popen = subprocess.Popen(
            [sys.executable, "-P", Path(__file__).with_name("isolation_child.py"), str(MAX_MEMORY)],
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(_import_path())},
            # Out of reach of the terminal's Ctrl-C.
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
        self.pipes = cast(list[IO[bytes]], [self.popen.stdin, self.popen.stdout, self.popen.stderr])

    def call(self, *task: object) -> tuple[str, Any]:
        try:
            # Buffers last one call, so that a forked child inherits none half full.
            with open(self.pipes[1].fileno(), "rb", closefd=False) as replies:
                if self.is_new and not replies.read(1):
                    raise InvalidRequestError(
                        f"can't be read: its reader's Python, {sys.executable}, did not start. "
                        "Set sys.executable to a Python that has voyage-tok."
                    )
                self.is_new = False
                with open(self.pipes[0].fileno(), "wb", closefd=False) as requests:
                    pickle.dump(task, requests, pickle.HIGHEST_PROTOCOL)
                return cast(tuple[str, Any], pickle.load(replies))
        except (OSError, EOFError, pickle.UnpicklingError):
            status = self.popen.wait()
        names = {-each: each.name for each in signal.Signals}
        how = names.get(status, f"status {status}")
        return _LIMITS.get(how, "crash"), how

    def close(self) -> None:
        self.popen.kill()
        self.popen.wait()
        for pipe in self.pipes:
            pipe.close()


def _import_path() -> list[str]:
    """Ours, without the working folder, which may be the very folder that is scanned."""
    package, working = os.path.abspath(Path(__file__).parents[2]), None
    with suppress(OSError):
        working = os.getcwd()
    path = [
        each
        for each in sys.path
        if each == package or (os.path.isabs(each) and os.path.realpath(each) != working)
    ]
    return path if package in path else [package, *path]


class _Pool:
    def __init__(self) -> None:
        self._slots: threading.Semaphore | None = None
        self._lock = threading.Lock()
        self._idle: list[_Process] = []
        self._busy: dict[_Process, Group | None] = {}

    def slots(self) -> threading.Semaphore:
        with self._lock:
            self._slots = self._slots or threading.Semaphore(cores())
            return self._slots

    def take(self, group: Group | None) -> _Process:
        with self._lock:
            if group and group.stopped:
                raise InvalidRequestError("was not read: the scan was stopped.")
            while self._idle and self._idle[-1].popen.poll() is not None:
                self._idle.pop().close()
            process = self._idle.pop() if self._idle else _Process()
            self._busy[process] = group
            return process

    def release(self, process: _Process, sound: bool) -> None:
        with self._lock:
            group = self._busy.pop(process)
            if sound and not (group and group.stopped):
                self._idle.append(process)
            else:
                process.close()

    def stop(self, group: Group) -> None:
        with self._lock:
            for process, owner in self._busy.items():
                if owner is group:
                    process.popen.kill()
            while self._idle:
                self._idle.pop().close()

    def disown(self) -> None:
        """In a forked child, whose copies of the pipes would keep the subprocesses alive."""
        for process in [*self._idle, *self._busy]:
            process.popen.returncode = 0
            for pipe in process.pipes:
                pipe.close()


def _after_fork() -> None:
    global _pool, _thread
    _pool.disown()
    _pool, _thread = _Pool(), threading.local()


_pool, _thread = _Pool(), threading.local()
atexit.register(Group().stop)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
