"""Cut the files into parts, open them, and group them into tasks of a worthwhile size."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import pairwise
from typing import IO, NamedTuple

from ..extract import Format
from ..extract.decoding import BLOCK_BYTES, whole_text
from ..extract.documents.disguises import document_format
from ..extract.source import Source, Span
from ..find import File
from .plan import Plan

PART_BYTES = 8 << 20
# What opening any file costs, in bytes of text.
_FILE_WEIGHT = 16 << 10
_HELD_BYTES = 64 << 20


class Part(NamedTuple):
    file: File
    format: Format
    span: Span | None = None
    is_last: bool = True
    # Such documents are priced many at a time, since a drive may have millions.
    is_short: bool = False

    @property
    def size(self) -> int:
        return self.span.size if self.span else self.file.size

    @property
    def weight(self) -> float:
        return _FILE_WEIGHT + self.size * self.format.weight

    def short_text(self, plan: Plan) -> str | None:
        """None for a file that is in any way unusual, which `open` and its reader then judge."""
        data = self.file.short_content()
        if (
            data
            and self.format.is_unknown
            and not self.file.extension
            and document_format(data)
        ):
            return None
        return whole_text(data, plan.encoding) if data else None

    @contextmanager
    def open(self, plan: Plan, images: bool = False) -> Iterator[Source]:
        file, size = self.file, self.file.size
        # Of an image or a clip only the header is read, and no text is sent.
        stored = file if self.format.weight else file._replace(screened=False)
        with stored.open(small_reads=plan.sample and bool(self.span)) as opened:
            copy = None
            if not self.format.streams and (file.is_packed or not opened.seekable()):
                copy = opened = _seekable(opened)
                size = opened.tell()
                opened.seek(0)
            try:
                yield Source(
                    opened, size, plan, file.named, file.is_stdin, self.span, images, file.extension
                )
            finally:
                if copy:
                    copy.close()


def _seekable(stream: IO[bytes]) -> IO[bytes]:
    """A copy, at its end: in memory, or in a temporary file if it is large."""
    import shutil
    import tempfile

    copy = tempfile.SpooledTemporaryFile(_HELD_BYTES)  # noqa: SIM115
    try:
        shutil.copyfileobj(stream, copy)
    except BaseException:
        copy.close()
        raise
    return copy


def parts_of(plan: Plan, file: File) -> list[Part]:
    kind = plan.format_of(file)
    if kind.is_plain and 0 < file.size < BLOCK_BYTES and plan.bundles and file.is_plain_local:
        return [Part(file, kind, None, True, True)]
    whole = Part(file, kind)
    spans = spans_of(plan, whole, PART_BYTES) if file.size > PART_BYTES else []
    last = len(spans) - 1
    return [Part(file, whole.format, span, n == last) for n, span in enumerate(spans)] or [whole]


def spans_of(plan: Plan, whole: Part, size: int) -> Sequence[Span]:
    """None, if the file can only be read whole."""
    if whole.format.parts and not whole.file.is_packed:
        # The worker meets the same fault, and reports it.
        images = any(map(whole.format.gives_images_to, plan.models))
        with suppress(Exception), whole.open(plan, images) as source:
            spans = whole.format.spans(source, size)
            if isinstance(spans, list):
                return spans
            if whole.format.exact_spans:
                starts = {spans.row_start(source.file, at) for at in range(size, source.size, size)}
                edges = pairwise(sorted({0, *starts, source.size}))
                return [Span(stop - start, (start, spans.settled)) for start, stop in edges]
    return []


def tasks(parts: Iterable[Part]) -> Iterator[list[Part]]:
    task: list[Part] = []
    weight = 0.0
    for part in parts:
        # Standard input is a task of its own, since only this process can read it.
        if task and (
            weight + part.weight > PART_BYTES or part.file.is_stdin or task[0].file.is_stdin
        ):
            yield task
            task, weight = [], 0
        task.append(part)
        weight += part.weight
    if task:
        yield task
