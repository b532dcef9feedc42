"""The one stream: every file's priced inputs, in the files' order, whatever runs the work."""

import pickle
import tempfile
from collections import defaultdict
from collections.abc import Generator, Iterable, Iterator, Sequence
from concurrent.futures import Executor
from contextlib import closing
from typing import NamedTuple

from ..extract.source import TableRule
from ..find.omission import Omission
from . import workers
from .ids import IdCounter
from .options import Progress
from .parts import Part, tasks
from .priced import PricedInputs
from .pricing import Outcome, PricedBundle
from .reading import Bundle, BytesRead, PartEnd, PartReader, Step

_SPOOL_BYTES = 32 << 20
EMPTY = Omission("is empty, or has no rows.")
NO_PIECES = Omission("is empty, or your splitter gave no pieces of it.")


class FileEnd(NamedTuple):
    """Follows all of a file's inputs. With an omission, those count for nothing."""

    omission: Omission | None
    notes: Sequence[str] = ()
    table_rule: TableRule | None = None


class FileEvent(NamedTuple):
    """Some inputs of a file, or its end, for one model."""

    part: Part
    model: str
    item: PricedInputs | FileEnd


class BundleEvent(NamedTuple):
    """Several short documents, whole, for one model. Only a scan that keeps no ids has these."""

    parts: Sequence[Part]
    model: str
    priced: PricedBundle


def stream(
    reader: PartReader, parts: list[Part], executor: Executor | None, progress: Progress | None
) -> Generator[FileEvent | BundleEvent, None, None]:
    """Have the parts read, and join their steps up into the events of whole files."""
    total = sum(part.size for part in parts)
    file = _FileInProgress(reader)
    with closing(workers.run(reader, list(tasks(parts)), executor)) as results:
        for task, steps in results:
            number = 0
            for step in _with_progress(task, steps, progress, total) if progress else steps:
                part = task[number]
                if isinstance(step, Outcome):
                    if inputs := file.add(step):
                        yield FileEvent(part, step.model, inputs)
                elif isinstance(step, PartEnd):
                    number += 1
                    file.end_part(step)
                    if part.is_last:
                        yield from file.ends(part)
                        file = _FileInProgress(reader)
                elif isinstance(step, Bundle):
                    for model, priced in step.by_model.items():
                        yield BundleEvent(task[number : number + step.parts], model, priced)
                    number += step.parts


def _with_progress(
    task: list[Part], steps: Iterable[Step], progress: Progress, total: int
) -> Iterator[Step]:
    """Give the same steps, and tell `progress` of the bytes that each has covered."""
    number = told = 0
    for step in steps:
        size, reached = task[number].size, told
        if isinstance(step, BytesRead):
            # A compressed file holds more than its size, and a pipe has no size.
            reached = min(step.size, size) if size else step.size
        elif isinstance(step, PartEnd | Bundle):
            ended = step.parts if isinstance(step, Bundle) else 1
            reached = sum(part.size for part in task[number : number + ended])
            number += ended
        if reached > told:
            progress(reached - told, total)
        told = 0 if isinstance(step, PartEnd | Bundle) else max(told, reached)
        yield step


class _FileInProgress:
    """Makes one file of its parts, each of which numbers its rows and inputs from the start."""

    def __init__(self, reader: PartReader) -> None:
        self._inputs = {model.name: 0 for model in reader.plan.models}
        self._inputs_before_part = self._inputs.copy()
        self._if_no_inputs = EMPTY if reader.plan.splitter is None else NO_PIECES
        self._rows_before_part = 0
        self._omissions: dict[str, Omission] = {}
        self._notes: dict[str, None] = {}
        self._table_rule: TableRule | None = None
        self._ids: defaultdict[str, IdCounter] = defaultdict(IdCounter)

    def add(self, outcome: Outcome) -> PricedInputs | None:
        """Give the inputs with the file's own numbers, or None once the file is left out."""
        model, result = outcome
        if isinstance(result, Omission):
            self._omissions.setdefault(model, result)
            return None
        if model in self._omissions:
            return None
        self._inputs[model] += len(result.bill.text_tokens)
        if result.refused_bill:
            self._inputs[model] += len(result.refused_bill.text_tokens)
        if result.chunks.ids:
            result.chunks = result.chunks._replace(ids=self._ids[model].numbered(result.chunks.ids))
        if self._rows_before_part or self._inputs_before_part[model]:
            _renumber(result, self._rows_before_part, self._inputs_before_part[model])
        return result

    def end_part(self, end: PartEnd) -> None:
        self._rows_before_part += end.rows
        self._inputs_before_part = self._inputs.copy()
        self._notes.update(dict.fromkeys(end.notes))
        self._table_rule = self._table_rule or end.table_rule

    def ends(self, last: Part) -> Iterator[FileEvent]:
        for model, inputs in self._inputs.items():
            omission = self._omissions.get(model) or (None if inputs else self._if_no_inputs)
            yield FileEvent(last, model, FileEnd(omission, list(self._notes), self._table_rule))


def _renumber(inputs: PricedInputs, rows_before: int, inputs_before: int) -> None:
    inputs.chunks = inputs.chunks._replace(rows=[rows_before + row for row in inputs.chunks.rows])
    if inputs.refused:
        inputs.refused.listed = [
            each._replace(
                number=inputs_before + each.number,
                row=rows_before + each.row if each.row else None,
            )
            for each in inputs.refused.listed
        ]


def whole_files(events: Iterable[FileEvent], folder: str | None = None) -> Iterator[FileEvent]:
    """Give one model's events, without the inputs of any file that goes on to be left out.

    All but a file's last inputs wait in a temporary file, in `folder` once they are large.
    """
    with tempfile.SpooledTemporaryFile(_SPOOL_BYTES, dir=folder) as spool:
        spooled, last = 0, None
        for event in events:
            if isinstance(event.item, PricedInputs):
                if last:
                    pickle.dump(last, spool)
                    spooled += 1
                last = event.item
                continue
            spool.seek(0)
            if last and not event.item.omission:
                for _ in range(spooled):
                    yield event._replace(item=pickle.load(spool))
                yield event._replace(item=last)
            yield event
            spool.seek(0)
            spooled, last = 0, None
