"""The one stream: every file's priced chunks, in the files' order, whatever runs the work."""

import pickle
import tempfile
from collections import defaultdict
from collections.abc import Generator, Iterable, Iterator, Sequence
from concurrent.futures import Executor
from contextlib import closing
from typing import NamedTuple

from ..find.omission import Omission
from . import workers
from .ids import Digests
from .options import Progress
from .parts import Part, tasks
from .reading import End, Reader
from .run import Priced, Run

_SPOOL_BYTES = 32 << 20
EMPTY = Omission("is empty, or has no rows.")


class Closed(NamedTuple):
    """Follows a file's runs, but not a bundle. With an omission, they count for nothing."""

    omission: Omission | None
    notes: list[str]
    span_size: int
    owned: int | None


class Event(NamedTuple):
    part: Part
    model: str
    item: Run | Closed


def stream(
    reader: Reader, parts: list[Part], executor: Executor | None, progress: Progress | None
) -> Generator[Event, None, None]:
    total = sum(part.size for part in parts)
    file = _OpenFile(reader)
    with closing(workers.run(reader, list(tasks(parts)), executor)) as results:
        for task, steps in results:
            number = told = 0
            bundle: Sequence[Part] = ()
            for step in steps:
                part = task[number]
                if isinstance(step, Priced):
                    if isinstance(step.result, Run) and step.result.ends:
                        bundle = step.result.parts = task[number : number + len(step.result.ends)]
                        yield Event(part, step.model, step.result)
                    elif run := file.add(*step):
                        yield Event(part, step.model, run)
                    continue
                if bundle:
                    if progress:
                        progress(sum(each.size for each in bundle), total)
                    number, bundle = number + len(bundle), ()
                    continue
                size = part.size if isinstance(step, End) else step.size
                size = min(size, part.size) if part.size else size
                if progress and size > told:
                    progress(size - told, total)
                told = size
                if isinstance(step, End):
                    number, told = number + 1, 0
                    file.end_part(step)
                    if part.is_last:
                        yield from (Event(part, *each) for each in file.close(step))
                        file = _OpenFile(reader)


class _OpenFile:
    """Each part numbers its rows and inputs from the start. This makes them the file's."""

    def __init__(self, reader: Reader) -> None:
        self._inputs = {model.name: 0 for model in reader.plan.models}
        self._inputs_before = self._inputs.copy()
        self._omissions: dict[str, Omission] = {}
        self._rows = 0
        self._notes: dict[str, None] = {}
        self._ids: defaultdict[str, Digests] = defaultdict(Digests)

    def add(self, model: str, result: Run | Omission) -> Run | None:
        if isinstance(result, Omission):
            self._omissions.setdefault(model, result)
        if isinstance(result, Omission) or model in self._omissions:
            return None
        run, rows, before = result, self._rows, self._inputs_before[model]
        self._inputs[model] += sum(
            len(each.text_tokens) for each in (run.bill, run.refused) if each
        )
        if run.chunks.ids:
            run.chunks = run.chunks._replace(ids=self._ids[model].numbered(run.chunks.ids))
        if rows or before:
            run.chunks = run.chunks._replace(rows=[rows + row for row in run.chunks.rows])
            run.listed = [
                each._replace(index=before + each.index, row=each.row and rows + each.row)
                for each in run.listed
            ]
        return run

    def end_part(self, end: End) -> None:
        self._rows += end.rows
        self._notes.update(dict.fromkeys(end.notes))
        self._inputs_before = self._inputs.copy()

    def close(self, end: End) -> Iterator[tuple[str, Closed]]:
        for model, inputs in self._inputs.items():
            omission = self._omissions.get(model) or (None if inputs else EMPTY)
            yield model, Closed(omission, list(self._notes), end.span_size, end.owned)


def whole_files(events: Iterable[Event], folder: str | None = None) -> Iterator[Event]:
    """One model's events, without the runs of any file that goes on to fail.

    All but a file's last run wait in a temporary file, in `folder` once they are large.
    """
    with tempfile.SpooledTemporaryFile(_SPOOL_BYTES, dir=folder) as spool:
        spooled, last = 0, None
        for event in events:
            if isinstance(event.item, Run):
                if last:
                    pickle.dump(last, spool)
                    spooled += 1
                last = event.item
                continue
            spool.seek(0)
            if last and not event.item.omission:
                yield from (event._replace(item=pickle.load(spool)) for _ in range(spooled))
                yield event._replace(item=last)
            yield event
            spool.seek(0)
            spooled, last = 0, None
