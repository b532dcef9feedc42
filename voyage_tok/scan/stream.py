"""The one stream: every file's priced inputs, in the files' order, whatever runs the work."""

import pickle
import tempfile
from collections import defaultdict
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Executor
from contextlib import closing
from typing import NamedTuple

from ..extract.source import TableRule
from ..find.omission import Omission
from . import workers
from .ids import IdCounter
from .options import Progress
from .parts import Part, tasks
from .plan import Plan
from .pricing import PricedBundle, PricedInputs
from .reading import Bundle, PartEnd, PartReader

_SPOOL_BYTES = 32 << 20
EMPTY = Omission("is empty, or has no rows.")
NO_PIECES = Omission("is empty, or your splitter gave no pieces of it.")


class FileEnd(NamedTuple):
    """Follows all of a file's inputs for one model. With an omission, those count for nothing."""

    model: str
    omission: Omission | None = None
    notes: Sequence[str] = ()
    table_rule: TableRule | None = None


class FileEvent(NamedTuple):
    """Some inputs of a file, or its end, for one model."""

    part: Part
    item: PricedInputs | FileEnd


def stream(
    reader: PartReader,
    parts: list[Part],
    executor: Executor | None,
    progress: Progress | None,
    on_bundle: Callable[[list[Part], PricedBundle], None],
) -> Generator[FileEvent, None, None]:
    """Have the parts read, and join their steps up into the events of whole files.

    Short documents that were priced together have no events, and go to `on_bundle` in their turn.
    """
    bar, file = _ProgressBar(progress, parts), _FileInProgress(reader.plan)
    with closing(workers.run(reader, list(tasks(parts)), executor)) as results:
        for task, steps in results:
            number = 0
            for step in steps:
                part = task[number]
                if isinstance(step, PricedInputs):
                    yield FileEvent(part, file.renumbered(step))
                elif isinstance(step, PartEnd):
                    number += 1
                    bar.reach(part.size, is_end=True)
                    file.end_part(step)
                    if part.is_last:
                        yield from (FileEvent(part, end) for end in file.ends())
                        file = _FileInProgress(reader.plan)
                elif isinstance(step, Bundle):
                    bundled = task[number : number + step.parts]
                    number += step.parts
                    bar.reach(sum(each.size for each in bundled), is_end=True)
                    for priced in step.priced:
                        on_bundle(bundled, priced)
                else:
                    # A compressed file holds more than its size, and a pipe has no size.
                    bar.reach(min(step.size, part.size or step.size))


class _ProgressBar:
    """Tells the caller's `progress`, if there is one, of each byte once."""

    def __init__(self, progress: Progress | None, parts: list[Part]) -> None:
        self._progress, self._total = progress, sum(part.size for part in parts)
        self._told = 0

    def reach(self, size: int, is_end: bool = False) -> None:
        """Note that so many bytes are read, counting from the end of the last part."""
        if self._progress and size > self._told:
            self._progress(size - self._told, self._total)
        self._told = 0 if is_end else max(self._told, size)


class _FileInProgress:
    """Makes one file of its parts, whose rows, inputs and repeats are numbered apart."""

    def __init__(self, plan: Plan) -> None:
        self._if_no_inputs = EMPTY if plan.splitter is None else NO_PIECES
        # For each model, how many inputs have passed, and their ids.
        self._inputs = {model.name: 0 for model in plan.models}
        self._ids: defaultdict[str, IdCounter] = defaultdict(IdCounter)
        # The ends of the parts so far, as one.
        self._end = PartEnd()

    def renumbered(self, inputs: PricedInputs) -> PricedInputs:
        """Give the file's next inputs its own numbers."""
        model, chunks, rows_before = inputs.model, inputs.chunks, self._end.rows
        if chunks.ids:
            inputs.chunks = chunks._replace(ids=self._ids[model].numbered(chunks.ids))
        if rows_before:
            inputs.chunks = inputs.chunks._replace(rows=[rows_before + row for row in chunks.rows])
        if inputs.refused and inputs.refused_bill:
            inputs.refused.listed = [
                each._replace(
                    number=self._inputs[model] + each.number,
                    row=each.row and rows_before + each.row,
                )
                for each in inputs.refused.listed
            ]
            self._inputs[model] += len(inputs.refused_bill.text_tokens)
        self._inputs[model] += len(inputs.bill.text_tokens)
        return inputs

    def end_part(self, end: PartEnd) -> None:
        whole = self._end
        whole.omissions = end.omissions | whole.omissions
        whole.rows += end.rows
        whole.notes += end.notes
        whole.table_rule = whole.table_rule or end.table_rule

    def ends(self) -> Iterator[FileEnd]:
        """Give the file's end for each model."""
        end, notes = self._end, list(dict.fromkeys(self._end.notes))
        for model, inputs in self._inputs.items():
            omission = end.omissions.get(model, None if inputs else self._if_no_inputs)
            yield FileEnd(model, omission, notes, end.table_rule)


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
