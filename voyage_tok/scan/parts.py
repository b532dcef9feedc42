"""Divide the files into parts, open them, and group them into tasks of a worthwhile size."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import IO, NamedTuple

from ..extract import Format
from ..extract.decoding import whole_text
from ..extract.documents.disguises import document_format
from ..extract.source import Source, Span
from ..find import File
from .plan import Plan

PART_BYTES = 8 << 20
# What opening any file costs, as so many bytes of text.
FILE_WEIGHT = 16 << 10
_HELD_BYTES = 64 << 20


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
            )


@contextmanager
def _seekable_copy(stream: IO[bytes]) -> Iterator[IO[bytes]]:
    """Copy the stream into memory or, if it is large, a temporary file. The copy is at its end."""
    import shutil
    import tempfile

    with tempfile.SpooledTemporaryFile(_HELD_BYTES) as copy:
        shutil.copyfileobj(stream, copy)
        yield copy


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
