"""Run tasks on this machine's cores or on the caller's executor, and keep their order."""

import time
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Generator, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Executor, Future, ThreadPoolExecutor, wait
from contextlib import closing
from itertools import takewhile
from typing import Any
from weakref import WeakSet

from ..error import VoyageError
from ..extract.isolation import READERS
from ..find.omission import Omission
from ..processes import cores
from ..processes.pool import ThreadGroup, WorkerPool
from ..text.engines import use_one_thread
from .parts import PART_BYTES, REMOTE_THREADS, Part
from .plan import Plan
from .reading import PartEnd, PartReader, Step, read_task

Task = list[Part]

# Rough seconds for a byte of text: in Python, in the engine, and to cut it into small chunks.
_PYTHON_SECONDS, _ENGINE_SECONDS, _CUTTING_SECONDS = 2e-9, 8e-9, 1.2e-8
_STABLE_CUTS_FACTOR = 2.5
# Rough seconds for any file, for a worker to start, and for it to load a tokenizer.
_FILE_SECONDS, _START_SECONDS, _LOAD_SECONDS = 1e-4, 0.3, 0.7
_SHARING_OVERHEAD = 1.2
# Small objects mostly wait, and a bucket's server takes many requests at once.
_BUCKET_THREADS, _SMALL_OBJECT_BYTES = 32, 1 << 20
# With more text than this, a file spends most of its time in the engine.
_LARGE_BYTES = 50_000
# Enough to keep a large cluster busy. Results without ids or texts are small.
_TASKS_AHEAD = 4_096
_TASKS_AHEAD_OF_EACH_CORE = 4
# How long a Dask cluster that has lost its last worker is given to start another.
_CLUSTER_PATIENCE_SECONDS, _CLUSTER_CHECK_SECONDS = 30.0, 1.0


def run(
    reader: PartReader, tasks: list[Task], executor: Executor | None
) -> Generator[tuple[Task, Iterable[Step]], None, None]:
    """Give each task with its steps, in order.

    `reader` serves the tasks that stay in this process. Other processes make their own.
    """
    try:
        if executor is not None:
            yield from _on_runner(_OnExecutor(reader.plan, executor), reader, tasks)
        elif len(tasks) > 1:
            yield from _on_runner(_runner(reader, tasks), reader, tasks)
        else:
            # This spares counting the cores, which takes a slow import.
            reader.preload()
            yield from zip(tasks, map(reader.steps, tasks), strict=True)
    finally:
        READERS.stop()


def _on_runner(
    runner: "_Runner", reader: PartReader, tasks: list[Task]
) -> Iterator[tuple[Task, Iterable[Step]]]:
    """Keep the runner some tasks ahead of the caller, and try again those that it loses."""
    plan = reader.plan
    ahead, lost_until = _tasks_ahead(plan, tasks), 0
    # None stands for a task to run on this thread. The engine uses every core even so.
    futures: deque[Future[list[Step]] | None] = deque()
    with closing(runner):
        for number, task in enumerate(tasks):
            # After a loss, new work waits, so that the same crash can't undo the retries.
            if number >= lost_until:
                for later in tasks[number + len(futures) : number + ahead]:
                    may_leave = _may_leave(later[0], plan) and runner.wants(later)
                    futures.append(runner.submit(later) if may_leave else None)
            future = futures.popleft()
            try:
                steps = runner.result(future) if future else reader.steps(task)
            except VoyageError:
                raise
            except Exception:  # Each executor has its own errors for a lost worker.
                lost_until = number + 1 + len(futures)
                steps = [step for part in task for step in _retry_alone(runner, part, plan)]
            yield task, steps


def _tasks_ahead(plan: Plan, tasks: list[Task]) -> int:
    """Decide how many tasks may be under way, or done and waiting, at one time."""
    if not plan.keeps_ids:
        return _TASKS_AHEAD
    if threads := _remote_threads(tasks):
        return threads + cores()
    # Results that hold ids or texts are about as large as the bytes that were read.
    largest = max([1, *(sum(part.size for part in task) for task in tasks)])
    fitting = max(1, PART_BYTES // largest)
    return cores() + min(fitting, _TASKS_AHEAD_OF_EACH_CORE * cores())


def _retry_alone(runner: "_Runner", part: Part, plan: Plan) -> list[Step]:
    """Run one part of a task that was lost. If it is lost again, the file has failed."""
    try:
        return runner.result(runner.submit([part]))
    except VoyageError:
        raise
    except Exception as error:
        lost = Omission(f"was not counted: its worker failed ({error!r:.300}).", failed=True)
        return [PartEnd({model.name: lost for model in plan.models})]


def _may_leave(part: Part, plan: Plan) -> bool:
    """Whether it may run off the caller's thread, where all its results are held to its end."""
    too_large = 2 * PART_BYTES if part.file.can_seek else PART_BYTES // 2
    has_too_many_chunks = plan.keeps_ids and part.format.streams and part.size > too_large
    return not (part.file.is_stdin or has_too_many_chunks)


class _Runner(ABC):
    """Somewhere to send tasks. Those that it doesn't want run on the caller's thread."""

    def wants(self, task: Task) -> bool:
        return True

    @abstractmethod
    def submit(self, task: Task) -> Future[list[Step]]: ...

    def result(self, future: Future[list[Step]]) -> list[Step]:
        return future.result()

    @abstractmethod
    def close(self) -> None: ...


class _OnThreads(_Runner):
    """Threads of this process, for the tasks that mostly wait or run native code."""

    def __init__(self, reader: PartReader, count: int) -> None:
        self._reader, self._group = reader, ThreadGroup()
        self._threads = ThreadPoolExecutor(count, initializer=self._group.join)
        reader.preload()

    def wants(self, task: Task) -> bool:
        gaining = sum(part.weight for part in task if _gains_from_threads(part, self._reader.plan))
        return 2 * gaining >= sum(part.weight for part in task)

    def submit(self, task: Task) -> Future[list[Step]]:
        steps = takewhile(lambda _: not self._group.stopped, self._reader.steps(task))
        return self._threads.submit(list, steps)

    def close(self) -> None:
        READERS.stop(self._group)
        self._threads.shutdown(cancel_futures=True)


class _InProcesses(_Runner):
    """A worker process for each core, each called from a thread of this one."""

    def __init__(self, plan: Plan) -> None:
        self._plan, self._pool, self._group = plan, WorkerPool(), ThreadGroup()
        self._threads = ThreadPoolExecutor(cores(), initializer=self._group.join)

    def submit(self, task: Task) -> Future[list[Step]]:
        return self._threads.submit(self._call, task)

    def close(self) -> None:
        self._pool.stop(self._group)
        self._threads.shutdown(cancel_futures=True)

    def _call(self, task: Task) -> list[Step]:
        result = self._pool.call(_read_on_one_core, self._plan, task)
        if isinstance(result, VoyageError):
            raise result
        return result


def _read_on_one_core(plan: Plan, task: Task) -> list[Step] | VoyageError:
    """Read a task in a worker, whose siblings have the other cores. Our errors go back whole."""
    use_one_thread()
    try:
        return read_task(plan, task)
    except VoyageError as error:
        return error


class _OnExecutor(_Runner):
    """The caller's own executor."""

    def __init__(self, plan: Plan, executor: Executor) -> None:
        self._plan, self._executor = plan, executor
        self._futures: WeakSet[Future[list[Step]]] = WeakSet()
        self._has_had_workers = bool(self._dask_workers())

    def submit(self, task: Task) -> Future[list[Step]]:
        try:
            future = self._executor.submit(read_task, self._plan, task)
        except BrokenExecutor as error:
            future = Future()
            future.set_exception(error)
        except RuntimeError as error:
            raise VoyageError(
                f"The executor takes no work ({error}). Pass a running one."
            ) from error
        self._futures.add(future)
        return future

    def result(self, future: Future[list[Step]]) -> list[Step]:
        """Wait for the task. Dask would wait for ever once its last worker has died."""
        last_seen = time.monotonic()
        while not wait([future], _CLUSTER_CHECK_SECONDS).done and not future.cancelled():
            if self._dask_workers():
                self._has_had_workers, last_seen = True, time.monotonic()
            elif self._has_had_workers and time.monotonic() - last_seen > _CLUSTER_PATIENCE_SECONDS:
                raise VoyageError(
                    "The Dask cluster has lost its last worker, and none has joined in "
                    f"{_CLUSTER_PATIENCE_SECONDS:.0f} seconds. Start some with `dask worker`, "
                    "and run this again."
                )
        return future.result()

    def close(self) -> None:
        for future in list(self._futures):
            future.cancel()

    def _dask_workers(self) -> int:
        """Count the workers, if the executor is Dask's. It has no public way to its client."""
        client: Any = getattr(self._executor, "_client", None)
        return len(client.nthreads()) if getattr(client, "status", None) == "running" else 0


def _gains_from_threads(part: Part, plan: Plan) -> bool:
    """Whether it waits or runs native code. Python's own work takes twice as long on threads."""
    if part.is_short or part.format.isolated or part.file.is_remote:
        return True
    # The caller's own reader may be slow, or wait.
    is_callers = not isinstance(part.format.reader, str)
    return is_callers or (part.size * part.format.weight > _LARGE_BYTES and not plan.keeps_ids)


def _runner(reader: PartReader, tasks: list[Task]) -> _Runner:
    """Choose between threads and processes."""
    plan = reader.plan
    # Remote files stay in this process, since memory:// and logins are its own.
    if threads := _remote_threads(tasks):
        return _OnThreads(reader, threads)
    # A sample has several rounds, each too short to start processes for.
    if plan.has_callers_functions or plan.sample or not _needs_processes(tasks, plan):
        return _OnThreads(reader, cores() + 1)
    return _InProcesses(plan)


def _remote_threads(tasks: list[Task]) -> int:
    """Decide how many remote files are read at once: 0 if there are none."""
    remote = [part for task in tasks for part in task if part.file.is_remote]
    if not remote:
        return 0
    are_in_buckets = all(part.file.is_in_bucket for part in remote)
    are_small = sum(part.size for part in remote) < len(remote) * _SMALL_OBJECT_BYTES
    return _BUCKET_THREADS if are_in_buckets and are_small else REMOTE_THREADS


def _needs_processes(tasks: list[Task], plan: Plan) -> bool:
    """Guess whether processes would finish sooner, although each must start and load first.

    In one process, the engine and the isolated readers use every core, and Python only one.
    """
    serial = parallel = cutting = 0.0
    if plan.chunk_tokens:
        cutting = _CUTTING_SECONDS * (_STABLE_CUTS_FACTOR if plan.stable else 1)
    for task in tasks:
        for part in task:
            if not part.is_short:
                serial += _FILE_SECONDS
            if part.format.isolated:
                parallel += part.weight * _ENGINE_SECONDS
            elif part.format.weight:
                serial += part.size * (_PYTHON_SECONDS + (cutting if part.format.is_plain else 0))
                parallel += part.size * _ENGINE_SECONDS
    alone = serial + parallel / cores()
    shared = (serial * _SHARING_OVERHEAD + parallel) / min(cores(), len(tasks))
    return shared + _START_SECONDS + (_LOAD_SECONDS if plan.counting else 0) < alone
