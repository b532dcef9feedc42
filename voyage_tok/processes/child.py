"""The program of a worker process. It answers calls from standard input, within limits."""

import faulthandler
import os
import pickle
import queue
import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import IO, Any

# The statuses that the parent knows. Python's own watchdog exits with 1.
_ENDED, _OUT_OF_MEMORY = 2, 3
# A call that waits uses no processor time. It gets so many times as long on the clock.
_CLOCK_FACTOR = 10


def main(memory: int) -> None:
    """Answer calls until the parent ends. `memory` is the limit in bytes, or 0 for none."""
    # The pipes move out of the way, since a library may print.
    requests, replies, lifeline = open(os.dup(0), "rb"), open(os.dup(1), "wb"), os.dup(2)  # noqa: SIM115
    nowhere = os.open(os.devnull, os.O_RDWR)
    for stream in range(3):
        os.dup2(nowhere, stream)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    _end_with_parent(lifeline)
    if memory:
        _limit_memory(memory)
    # Tells the parent that Python has started.
    replies.write(b"!")
    replies.flush()
    calls = _calls(requests)
    for call in calls if sys.platform == "linux" else _on_a_thread(calls):
        replies.write(_answer(*call))
        replies.flush()
        # Its arguments may be a whole file, and the next call may be long in coming.
        del call


def _calls(requests: IO[bytes]) -> Iterator[Any]:
    """Give each call that the parent sends, and end the process when there are no more."""
    try:
        while True:
            yield pickle.load(requests)
    except MemoryError:
        os._exit(_OUT_OF_MEMORY)
    finally:
        os._exit(_ENDED)


def _on_a_thread(calls: Iterator[Any]) -> Iterator[Any]:
    """Read the calls on a thread, which sees the parent end even in the middle of a call."""
    waiting: queue.SimpleQueue[Any] = queue.SimpleQueue()
    # `list` runs the map, where a loop's variable would hold on to the last call and its file.
    threading.Thread(target=list, args=[map(waiting.put, calls)], daemon=True).start()
    return iter(waiting.get, None)


def _end_with_parent(lifeline: int) -> None:
    """Have Linux send a fatal signal when the pipe closes, whatever holds Python's lock."""
    if sys.platform != "win32":
        import fcntl

        for each in (signal.SIGIO, signal.SIGPROF, signal.SIGALRM):
            signal.signal(each, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_SETMASK, ())
        with suppress(OSError):
            fcntl.fcntl(lifeline, fcntl.F_SETOWN, os.getpid())
            fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)


def _limit_memory(memory: int) -> None:
    if sys.platform == "win32":
        return
    import resource

    for kind, most in ((resource.RLIMIT_CORE, 0), (resource.RLIMIT_DATA, memory)):
        # Refused if the user's own limit is lower.
        with suppress(ValueError, OSError):
            resource.setrlimit(kind, (most, most))

    def watch() -> None:
        while resource.getrusage(resource.RUSAGE_SELF).ru_maxrss < memory:
            time.sleep(0.1)
        os._exit(_OUT_OF_MEMORY)

    # macOS doesn't enforce the limit.
    if sys.platform == "darwin":
        threading.Thread(target=watch, daemon=True).start()


def _limit_time(seconds: float) -> None:
    """Set the time limit, or lift it with 0. No timer needs Python's lock, so native code ends."""
    if sys.platform != "win32":
        signal.setitimer(signal.ITIMER_PROF, seconds)
        signal.setitimer(signal.ITIMER_REAL, seconds * _CLOCK_FACTOR)
    elif seconds:
        faulthandler.dump_traceback_later(seconds, exit=True)
    else:
        faulthandler.cancel_dump_traceback_later()


def _answer(seconds: float, function: Any, arguments: tuple[Any, ...]) -> bytes:
    """Give the pickled reply: whether the function returned, and its result or its error."""
    _limit_time(seconds)
    try:
        return pickle.dumps((True, function(*arguments)), pickle.HIGHEST_PROTOCOL)
    except MemoryError:
        os._exit(_OUT_OF_MEMORY)
    except BaseException as error:  # A Rust panic is no Exception.
        return pickle.dumps((False, " ".join(str(error).split())[:200] or repr(error)))
    finally:
        _limit_time(0)


if __name__ == "__main__":
    main(int(sys.argv[1]))
