"""The stream as `Chunk`s, for a pipeline to embed."""

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from itertools import repeat
from operator import not_

from ..billing.bill import take
from ..billing.chunk import Chunk
from ..error import InvalidRequestError
from .pricing import PricedInputs
from .report import UNREADABLE, Report
from .scan import Scan
from .stream import FileEvent, whole_files

# Called with a file's path and a message.
OnFailure = Callable[[str, str], object]


class Chunks(Iterator[Chunk]):
    """A lazy iterator of a scan's chunks. `close` ends it early, and stops the workers."""

    def __init__(self, scan: Scan, on_failure: OnFailure | None) -> None:
        # The generator holds this list and not `self`, so that dropping `self` closes it at once.
        self._reports: list[Report] = []
        self._scan = scan
        self._chunks = _chunks(scan, on_failure or _raise, self._reports)

    def __next__(self) -> Chunk:
        return next(self._chunks)

    def close(self) -> None:
        self._chunks.close()
        self._scan.close()

    @property
    def report(self) -> Report:
        """What `scan` would have given. It is there once the last chunk has been taken."""
        if not self._reports:
            raise InvalidRequestError("The report is not ready. Take all the chunks first.")
        return self._reports[0]


def _chunks(
    scan: Scan, on_failure: OnFailure, reports: list[Report]
) -> Generator[Chunk, None, None]:
    """Give the scan's chunks, and at their end put its report in `reports`."""
    inputs_so_far = 0
    with closing(scan), closing(scan.events()) as events:
        for event in whole_files(events):
            path, item = event.part.file.path, event.item
            for message in _failures(event):
                on_failure(path, message)
            if isinstance(item, PricedInputs):
                inputs = item.with_kept or item
                yield from _as_chunks(inputs, path, inputs_so_far)
                inputs_so_far += len(inputs.bill.text_tokens)
        reports += scan.finish()


def _as_chunks(inputs: PricedInputs, path: str, first_input: int) -> Iterator[Chunk]:
    """Turn columns into chunks. Images and clips have none."""
    columns = inputs.chunks
    ends = [
        None if start is None else start + len(text)
        for start, text in zip(columns.starts, columns.texts, strict=True)
    ]
    # The position of each chunk's input. Only a contextualized model's has several chunks.
    places: Sequence[int] = range(len(columns.texts))
    if sizes := inputs.bill.demand.chunks:
        places = [place for place, size in enumerate(sizes) for _ in range(size)]
    nothing = repeat(None)
    return map(
        Chunk,
        columns.texts,
        map(bytes.hex, columns.ids),
        repeat(path),
        columns.rows or nothing,
        columns.fields or nothing,
        columns.record_ids or nothing,
        columns.pieces,
        map(first_input.__add__, places),
        columns.starts,
        ends,
        columns.lines,
        columns.pages or nothing,
        map(not_, take(inputs.is_kept, places)) if inputs.is_kept else repeat(True),
    )


def _failures(event: FileEvent) -> list[str]:
    """Give a message for the file if it has failed, or for each of its unreadable rows."""
    part, item = event
    if isinstance(item, PricedInputs):
        problems = item.refused.problems(part) if item.refused and item.has_unreadable else []
        return [problem.message for problem in problems if problem.rule == UNREADABLE]
    if item.omission and item.omission.failed:
        return [f"{part.file.path} {item.omission.reason}"]
    return []


def _raise(path: str, message: str) -> None:
    raise InvalidRequestError(f"{message} To go on without it, pass on_failure=.")
