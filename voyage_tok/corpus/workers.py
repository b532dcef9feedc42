"""Run a job's tasks on this machine's cores or on the caller's executor, and keep their order."""

import os
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

from ..error import VoyageError
from ..text.engines import use_one_thread
from . import storage
from .formats import TEXT_FORMATS
from .job import Job
from .omission import Omission
from .outcome import Result
from .parts import Part
from .pricing import Pricer, price_task

Advance = Callable[[int], None]
Task = list[Part]

# Rough seconds for a byte of a task's weight, and for a worker process to start and load.
_PYTHON_SECONDS, _ENGINE_SECONDS, _PDF_SECONDS = 2e-9, 8e-9, 8e-9
_PROCESS_START_SECONDS = 1.0
_SHARING_OVERHEAD = 1.5
# Threads, since these mostly wait, and memory:// is this process's own.
_REMOTE_READERS = 8


class _StoppedError(BaseException):
    """Unwinds a task without blaming its file: the scan is abandoned, or `advance` failed."""


def run(
    job: Job, pricer: Pricer, tasks: list[Task], executor: Executor | None, advance: Advance
) -> Generator[tuple[Part, list[Result]], None, None]:
    """`pricer` serves the tasks that stay in this process; workers make their own from `job`."""
    stopped = threading.Event()

    def tick(size: int) -> None:
        if stopped.is_set():
            raise _StoppedError
        try:
            advance(size)
        except Exception as error:
            raise _StoppedError from error

    def here(task: Task) -> list[list[Result]]:
        try:
            return pricer.price_all(task, tick)
        except _StoppedError as stop:
            raise stop.__cause__ or stop from None

    with ExitStack() as stack:
        remote = any(storage.is_url(part.location) for task in tasks for part in task)
        # None stands for a task to run on this thread. The engine uses every core even so.
        futures: deque[Future[list[list[Result]]] | None] = deque()
        threads = None
        if executor is None and not remote and _needs_processes(tasks):
            executor = stack.enter_context(_process_pool())
        else:
            if executor is None and remote:
                threads = stack.enter_context(ThreadPoolExecutor(_REMOTE_READERS))
            stack.callback(stopped.set)
            stack.callback(lambda: [future.cancel() for future in futures if future])
        for task in tasks:
            if task[0].location == storage.STDIN:
                futures.append(None)
            elif executor:
                futures.append(_submit(executor, job, task))
            else:
                futures.append(threads.submit(here, task) if threads else None)
        for task in tasks:
            future = futures[0]
            results = _results(future, task, job) if future else here(task)
            futures.popleft()
            if future and executor:
                advance(sum(part.size for part in task))
            yield from zip(task, results, strict=True)


def _submit(executor: Executor, job: Job, task: Task) -> Future[list[list[Result]]]:
    try:
        return executor.submit(price_task, job, task)
    except RuntimeError as error:
        raise VoyageError(f"The executor takes no work ({error}). Pass a running one.") from error


def _results(future: Future[list[list[Result]]], task: Task, job: Job) -> list[list[Result]]:
    try:
        return future.result()
    except VoyageError:
        raise
    except Exception as error:  # Each executor has its own errors for a lost worker.
        lost = Omission(
            f"was not counted: its worker failed ({error!r:.300}). Scan it again.", True
        )
        return [[lost] * len(job.targets)] * len(task)


def _needs_processes(tasks: list[Task]) -> bool:
    """In one process the engine uses every core, but the rest of the work uses only one."""
    serial = parallel = 0.0
    for task in tasks:
        for part in task:
            is_pdf = part.file.format == "pdf"
            serial += part.weight * (_PDF_SECONDS if is_pdf else _PYTHON_SECONDS)
            parallel += part.size * _ENGINE_SECONDS if part.file.format in TEXT_FORMATS else 0
    alone = serial + parallel / _cores()
    shared = (serial * _SHARING_OVERHEAD + parallel) / min(_cores(), len(tasks) or 1)
    return shared + _PROCESS_START_SECONDS < alone


@contextmanager
def _process_pool() -> Iterator[Executor]:
    """loky's workers neither fork our threads nor run the caller's script again."""
    from loky import ProcessPoolExecutor

    pool = ProcessPoolExecutor(_cores(), initializer=_start_worker)
    try:
        yield pool
    finally:
        pool.shutdown(kill_workers=True)


def _start_worker() -> None:
    import signal

    # Ctrl-C reaches every process of the terminal, and the parent does the stopping.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    use_one_thread()


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
