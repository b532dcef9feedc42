"""Divide the files into parts, open them, and group them into tasks of a worthwhile size.

A part is a file or, of a large one, a span that can be read apart: row groups, or a range of rows.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from typing import IO, NamedTuple

from ..extract import Format
from ..extract.decoding import BLOCK_BYTES, whole_text
from ..extract.documents.disguises import document_format
from ..extract.source import ByteRanges, Source, Span
from ..find import File
from .plan import Plan

PART_BYTES = 8 << 20
# What opening any file costs, as so many bytes of text.
FILE_WEIGHT = 16 << 10
# A larger copy of a file goes to the disk.
_HELD_BYTES = 64 << 20
# So many files of a server are read at once. It may want a connection for each thread.
REMOTE_THREADS = 8


class Part(NamedTuple):
    """A file, or one span of it: what one worker reads in one go.

    Attributes:
        is_last: Whether no part of the same file follows.
        is_short: Whether it is a short document that may be priced in a bundle with others.
            A drive may have millions.
        share: In a sample, how much of its text is counted.
    """

    file: File
    format: Format
    span: Span | None = None
    is_last: bool = True
    is_short: bool = False
    share: float = 1

    @property
    def size(self) -> int:
        """The bytes that are read: none, of a file that is left out unopened."""
        if self.file.omission:
            return 0
        return self.span.size if self.span else self.file.size

    @property
    def weight(self) -> float:
        """The work of reading it, as so many bytes of plain text."""
        return FILE_WEIGHT + self.size * self.format.weight

    @property
    def can_be_divided(self) -> bool:
        return bool(self.format.parts) and self.file.can_seek

    def division(self, plan: Plan, size: int) -> Sequence[Span] | ByteRanges:
        """Ask the file's reader for spans of about `size` bytes. Empty if it must be read whole."""
        if self.can_be_divided:
            images = any(map(self.format.gives_images_to, plan.models))
            # Whoever reads the file whole meets the same fault, and reports it.
            with suppress(Exception), self.open(plan, images) as source:
                return self.format.spans(source, size)
        return []

    def short_text(self, plan: Plan) -> str:
        """Read a short document the quick way. One that is in any way unusual gives no text."""
        data = self.file.short_content()
        # With no extension, the content decides the format.
        if not data or (not self.file.extension and document_format(data)):
            return ""
        text = whole_text(data, plan.encoding)
        return "" if not text or text.isspace() else text

    @contextmanager
    def open(self, plan: Plan, images: bool = False) -> Iterator[Source]:
        """Open it for its reader. `images` says whether the model takes those that it holds."""
        file, size = self.file, self.file.size
        # Of an image or a clip only the header is read, and no text is sent.
        stored = file if self.format.weight else file._replace(screened=False)
        with ExitStack() as stack:
            opened = stack.enter_context(stored.open(small_reads=plan.sample and bool(self.span)))
            if not self.format.streams and not (file.can_seek and opened.seekable()):
                opened = stack.enter_context(_seekable_copy(opened))
                size = opened.tell()
                opened.seek(0)
            yield Source(
                file=opened,
                size=size,
                reading=plan,
                extension=file.extension,
                is_stdin=file.is_stdin,
                named=file.named,
                span=self.span,
                images=images,
                picks=self.share < 1,
            )


@contextmanager
def _seekable_copy(stream: IO[bytes]) -> Iterator[IO[bytes]]:
    """Copy the stream into memory or, if it is large, a temporary file. The copy is at its end."""
    import shutil
    import tempfile

    with tempfile.SpooledTemporaryFile(_HELD_BYTES) as copy:
        shutil.copyfileobj(stream, copy)
        yield copy


def parts_of(plan: Plan, file: File) -> list[Part]:
    """Divide a file into the parts that a full reading takes."""
    kind = plan.format_of(file)
    if kind.is_plain and 0 < file.size < BLOCK_BYTES and plan.bundles and file.is_plain_local:
        return [Part(file, kind, is_short=True)]
    whole = Part(file, kind)
    if whole.size <= PART_BYTES or not kind.exact_spans:
        return [whole]
    spans = whole.division(plan, PART_BYTES)
    if isinstance(spans, ByteRanges):
        # Every range holds the last byte of the block in which it starts.
        last_bytes = [*range(PART_BYTES - 1, file.size, PART_BYTES), file.size - 1]
        found = ranges_around(file, spans, PART_BYTES, last_bytes)
        spans = list({span.where[0]: span for span in found}.values())
    return [Part(file, kind, span, is_last=span is spans[-1]) for span in spans] or [whole]


def ranges_around(file: File, ranges: ByteRanges, size: int, offsets: list[int]) -> list[Span]:
    """Give the range that holds each of the ascending offsets. Empty if the file can't be read.

    A range is the rows that start within the same block of `size` bytes, so ranges never overlap,
    and one with a very long row is as long as that row.
    """

    def search(some: list[int]) -> list[Span]:
        # Only the edges of rows are sought here. Their reader looks for keys.
        with file._replace(screened=False).open(small_reads=True) as opened:

            def first_row_from(block: int) -> int:
                if 0 < block * size < file.size:
                    return ranges.row_start(opened, block * size)
                return file.size if block > 0 else 0

            edges = _edges_around(some, size, first_row_from)
            return [Span(stop - start, (start, ranges.settled)) for start, stop in edges]

    # Whoever reads the file whole meets the same fault, and reports it.
    with suppress(Exception):
        if not file.is_remote:
            return search(offsets)
        step = len(offsets) // REMOTE_THREADS + 1
        shares = [offsets[at : at + step] for at in range(0, len(offsets), step)]
        with ThreadPoolExecutor(REMOTE_THREADS) as threads:
            return [span for spans in threads.map(search, shares) for span in spans]
    return []


def _edges_around(
    offsets: list[int], size: int, first_row_from: Callable[[int], int]
) -> Iterator[tuple[int, int]]:
    """Give the start and the stop of each offset's range. A long row is searched only once."""
    start = stop = 0
    for offset in offsets:
        if offset // size > stop // size:
            # Skip ahead. In a long row the range starts far before the offset, so look back in
            # growing steps.
            back = 0
            while (stop := first_row_from(offset // size - back)) > offset:
                back = 4 * back + 1
        while stop <= offset:
            start, stop = stop, first_row_from(stop // size + 1)
        yield start, stop


def tasks(parts: Iterable[Part]) -> Iterator[list[Part]]:
    """Group neighbouring parts, so that each task is worth sending to a worker."""
    task: list[Part] = []
    weight = 0.0
    for part in parts:
        own = PART_BYTES if _needs_own_task(part) else part.weight
        if task and weight + own > PART_BYTES:
            yield task
            task, weight = [], 0
        task.append(part)
        weight += own
    if task:
        yield task


def _needs_own_task(part: Part) -> bool:
    """Only this process can read standard input, and remote files are best awaited many at once."""
    file = part.file
    # An archive's members are quickest read in order.
    return not part.is_short and (file.is_stdin or (file.is_remote and not file.member))
