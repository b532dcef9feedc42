"""The stream as `Chunk`s, for a pipeline to embed."""

from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from dataclasses import dataclass
from itertools import pairwise

from ..error import InvalidRequestError
from .report import UNCOUNTED, Report
from .run import Run, problem
from .scan import Scan
from .stream import Event, whole_files

OnFailure = Callable[[str, str], object]


@dataclass(frozen=True, slots=True)
class Chunk:
    """A text as it would be sent.

    Attributes:
        id: 32 hexadecimal digits: a digest of the path under what was named, the record's id, the
            text, and which repeat of that text this is. Edits elsewhere don't change it.
        row: The line, row, record or message, from 1. None for a document.
        piece: Counts the pieces of one text from 0.
        document: Counts the inputs from 0. A contextualized model's input is several chunks.
    """

    text: str
    id: str
    path: str
    row: int | None
    field: str | None
    record_id: str | None
    piece: int
    document: int


class Chunks(Iterator[Chunk]):
    """A lazy iterator. `close` ends it early, and stops the workers."""

    def __init__(self, scan: Scan, on_failure: OnFailure | None) -> None:
        self._reports: list[Report] = []
        self._chunks = _chunks(scan, on_failure or _raise, self._reports)

    def __next__(self) -> Chunk:
        return next(self._chunks)

    def close(self) -> None:
        self._chunks.close()

    @property
    def report(self) -> Report:
        """What `scan` would have given. It is there once the last chunk has been taken."""
        if not self._reports:
            raise InvalidRequestError("The report is not ready. Take all the chunks first.")
        return self._reports[0]


def _chunks(
    scan: Scan, on_failure: OnFailure, reports: list[Report]
) -> Generator[Chunk, None, None]:
    documents = 0
    with closing(scan), closing(scan.events()) as events:
        for event in whole_files(events):
            path = event.part.file.path
            for message in _failures(event):
                on_failure(path, message)
            if isinstance(event.item, Run):
                for document in inputs_of(event.item, path, documents):
                    yield from document
                documents += len(event.item.bill.text_tokens)
        reports += scan.finish()


def inputs_of(run: Run, path: str, first: int = 0) -> Iterator[list[Chunk]]:
    """The chunks of each input. Images and clips have none."""
    texts, ids, rows, fields, records, pieces, _ = run.chunks
    for number, (start, end) in enumerate(pairwise(run.starts() if texts else ()), first):
        yield [
            Chunk(
                texts[at],
                ids[at].hex(),
                path,
                rows[at] if rows else None,
                fields[at] if fields else None,
                records[at] if records else None,
                pieces[at],
                number,
            )
            for at in range(start, end)
        ]


def _failures(event: Event) -> Iterator[str]:
    part, _, item = event
    if isinstance(item, Run):
        yield from (problem(part, each).message for each in item.listed if each.rule in UNCOUNTED)
    elif item.omission and item.omission.failed:
        yield f"{part.file.path} {item.omission.reason}"


def _raise(path: str, message: str) -> None:
    raise InvalidRequestError(f"{message} To go on without it, pass on_failure=.")
