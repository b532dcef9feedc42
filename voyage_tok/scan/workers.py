"""Run tasks on this machine's cores or on the caller's executor, and keep their order."""

from collections import deque
from collections.abc import Generator, Iterable
from concurrent.futures import BrokenExecutor, Executor, Future, ThreadPoolExecutor
from contextlib import closing
from itertools import takewhile
from weakref import WeakSet

from ..error import VoyageError
from ..extract import isolation
from ..find.omission import Omission
from ..processes import cores, start_pool, stop_pool
from .parts import PART_BYTES, Part
from .plan import Plan
from .reading import End, Reader, Step, read_task
from .run import Priced

Task = list[Part]
Steps = Future[list[Step]]

# Rough seconds for a byte of text, for a file, and for a worker to start and load.
_PYTHON_SECONDS, _ENGINE_SECONDS = 2e-9, 8e-9
_START_SECONDS, _LOAD_SECONDS = 0.3, 0.7
_CUTTING_SECONDS, _FILE_SECONDS = 1.2e-8, 1e-4
_SHARING_OVERHEAD = 1.2
# Threads, since these mostly wait, and memory:// is this process's own.
_REMOTE_READERS = 8
_LARGE_BYTES = 50_000
# Enough to keep a large cluster busy. Results without texts are small.
_TASKS_AHEAD = 4_096
_TASKS_AHEAD_OF_EACH_CORE = 4


def run(
    reader: Reader, tasks: list[Task], executor: Executor | None
) -> Generator[tuple[Task, Iterable[Step]], None, None]:
    """`reader` serves the tasks that stay in this process; workers make their own from its plan."""
    plan = reader.plan
    ahead = _TASKS_AHEAD
    if plan.keeps_ids and tasks[1:]:
        # Results are then large, except those of documents, whose tasks are few bytes.
        largest = max(sum(part.size for part in task) for task in tasks)
        ahead = cores() + max(
            1, min(_TASKS_AHEAD_OF_EACH_CORE * cores(), PART_BYTES // max(largest, 1))
        )
    # None stands for a task to run on this thread. The engine uses every core even so.
    futures: deque[Steps | None] = deque()
    with closing(_pool(reader, tasks, executor)) as pool:
        lost_until = 0
        for number, task in enumerate(tasks):
            # After a loss, new work waits, so that the same crash can't undo the retries.
            for later in (
                tasks[number + len(futures) : number + ahead] if number >= lost_until else ()
            ):
                futures.append(None if _stays_here(later, plan) else pool.submit(later))
            future = futures.popleft()
            try:
                steps = future.result() if future else reader.steps(task)
            except VoyageError:
                raise
            except Exception:  # Each executor has its own errors for a lost worker.
                lost_until = number + 1 + len(futures)
                steps = [step for part in task for step in _alone(pool, part, plan)]
            yield task, steps


def _stays_here(task: Task, plan: Plan) -> bool:
    """A worker would have to hold all the chunks of a large part that can't be divided."""
    file, kind, *_ = part = task[0]
    is_huge = kind.streams and part.size > (PART_BYTES // 2 if file.is_packed else 2 * PART_BYTES)
    return file.is_stdin or (plan.keeps_ids and is_huge)


def _gains_from_threads(part: Part, plan: Plan) -> bool:
    """Other small files, and ids, are all Python's work, which on threads takes twice as long."""
    if part.is_short or part.format.isolated or part.file.is_remote:
        return True
    is_large = part.size * part.format.weight > _LARGE_BYTES
    # The caller's own reader may be slow, or wait.
    return not isinstance(part.format.reader, str) or (is_large and not plan.keeps_ids)


def _alone(pool: "_Pool", part: Part, plan: Plan) -> list[Step]:
    try:
        future = pool.submit([part])
        assert future is not None
        return future.result()
    except VoyageError:
        raise
    except Exception as error:
        lost = Omission(f"was not counted: its worker failed ({error!r:.300}).", True)
        return [*(Priced(model.name, lost) for model in plan.models), End()]


class _Pool:
    """No workers at all."""

    def submit(self, task: Task) -> Steps | None:
        return None

    def close(self) -> None:
        isolation.Group().stop()


class _Threads(_Pool):
    def __init__(self, reader: Reader, count: int) -> None:
        self._reader, self._group = reader, isolation.Group()
        self._threads = ThreadPoolExecutor(count, initializer=self._group.join)

    def submit(self, task: Task) -> Steps | None:
        plan = self._reader.plan
        gaining = sum(part.weight for part in task if _gains_from_threads(part, plan))
        if 2 * gaining < sum(part.weight for part in task):
            return None
        steps = takewhile(lambda _: not self._group.stopped, self._reader.steps(task))
        return self._threads.submit(list, steps)

    def close(self) -> None:
        self._group.stop()
        self._threads.shutdown(cancel_futures=True)


class _Given(_Pool):
    def __init__(self, plan: Plan, executor: Executor) -> None:
        self._plan, self._executor = plan, executor
        self._futures: WeakSet[Steps] = WeakSet()

    def submit(self, task: Task) -> Steps:
        try:
            future = self._executor.submit(read_task, self._plan, task)
        except BrokenExecutor as error:
            (future := Steps()).set_exception(error)
        except RuntimeError as error:
            raise VoyageError(
                f"The executor takes no work ({error}). Pass a running one."
            ) from error
        self._futures.add(future)
        return future

    def close(self) -> None:
        for future in list(self._futures):
            future.cancel()
        super().close()


class _Processes(_Pool):
    def __init__(self, plan: Plan) -> None:
        self._plan, self._pool = plan, start_pool()

    def submit(self, task: Task) -> Steps:
        try:
            future = self._pool.submit(read_task, self._plan, task)
        except BrokenExecutor:
            self.close()
            self._pool = start_pool()
            future = self._pool.submit(read_task, self._plan, task)
        return future

    def close(self) -> None:
        stop_pool(self._pool)
        super().close()


def _pool(reader: Reader, tasks: list[Task], executor: Executor | None) -> _Pool:
    plan = reader.plan
    if executor is not None:
        return _Given(plan, executor)
    if any(part.file.is_remote for task in tasks for part in task):
        return _Threads(reader, _REMOTE_READERS)
    # The caller's own readers stay in the caller's process.
    if not plan.extract and not plan.sample and tasks[1:] and _needs_processes(tasks, plan):
        return _Processes(plan)
    reader.preload()
    return _Threads(reader, cores() + 1) if tasks[1:] else _Pool()


def _needs_processes(tasks: list[Task], plan: Plan) -> bool:
    """In one process the engine and isolated readers use every core, and the rest only one."""
    serial = parallel = 0.0
    cutting = _CUTTING_SECONDS * (2.5 if plan.stable else 1) if plan.chunk_tokens else 0
    for task in tasks:
        for part in task:
            serial += 0 if part.is_short else _FILE_SECONDS
            if part.format.isolated:
                parallel += part.weight * _ENGINE_SECONDS
            else:
                text = part.size * bool(part.format.weight)
                serial += text * (_PYTHON_SECONDS + cutting * part.format.is_plain)
                parallel += text * _ENGINE_SECONDS
    alone = serial + parallel / cores()
    shared = (serial * _SHARING_OVERHEAD + parallel) / min(cores(), len(tasks) or 1)
    return shared + _START_SECONDS + _LOAD_SECONDS * bool(plan.counting) < alone
