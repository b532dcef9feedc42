"""What a worker does: read parts of files, and price them for every model from that one reading."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import groupby, tee, zip_longest
from operator import attrgetter
from threading import Lock
from typing import NamedTuple

from ..error import InvalidRequestError
from ..extract.source import LongText, Media, Note, RowCount, Source, TableRule, Texts
from ..text.inputs import SLICE_CHARS, refuse_text, slices
from .chunking import Chunker, Pieces
from .parts import Part
from .plan import Plan
from .pricing import PartPricer, Pricer
from .run import Priced

# What holding and counting any text costs.
_CHARS_PER_TEXT = 100


class Progress(NamedTuple):
    """How many bytes of the part have been read."""

    size: int


class End(NamedTuple):
    """Closes the steps of each part, or of a bundle of them."""

    rows: int = 0
    notes: Sequence[str] = ()
    # Of the span as it was read, which a reader may change for a sample.
    span_size: int = 0
    owned: int | None = None


Step = Priced | Progress | End


class _Read(NamedTuple):
    content: Texts
    pricers: list[PartPricer]


class Reader:
    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.pricers = [Pricer(plan, model) for model in plan.models]
        self._one_at_a_time = Lock()

    def preload(self) -> None:
        """Have the engines load while the first files are read."""
        for pricer in self.pricers:
            if pricer.model.name in self.plan.counting:
                pricer.rules.tokenizer.preload()

    def steps(self, parts: Iterable[Part]) -> Iterator[Step]:
        for is_short, run in groupby(parts, attrgetter("is_short")):
            yield from (self._bundled if is_short else self._one_by_one)(list(run))

    def _bundled(self, parts: list[Part]) -> Iterator[Step]:
        # Threads that make system calls in turns spend most of their time passing the GIL.
        with self._one_at_a_time:
            texts = [part.short_text(self.plan) for part in parts]
        start = 0
        for is_read, run in groupby(texts, bool):
            for _, some in slices((text or "" for text in run), refuse_text):
                own, start = parts[start : start + len(some)], start + len(some)
                yield from (is_read and self._bundle(some)) or self._one_by_one(own)

    def _bundle(self, texts: list[str]) -> list[Step]:
        """Nothing, if there is a fault to put down to one of the files."""
        try:
            chunkers = {pricer.chunker for pricer in self.pricers}
            cut = {chunker: chunker.of_texts([Texts(texts)])[0] for chunker in chunkers}
            runs = [Priced(p.model.name, p.bundle(cut[p.chunker])) for p in self.pricers]
        except InvalidRequestError:
            return []
        return [*runs, End()]

    def _one_by_one(self, parts: Iterable[Part]) -> Iterator[Step]:
        """Texts are held back, across files, until there are enough to keep the engine busy."""
        held: list[Step | _Read] = []
        size = 0
        for part in parts:
            for item in self._read(part):
                held.append(item)
                if isinstance(item, _Read):
                    size += sum(map(len, item.content.texts)) + _CHARS_PER_TEXT * len(
                        item.content.texts
                    )
                elif isinstance(item, Progress):
                    size = SLICE_CHARS
                if size >= SLICE_CHARS:
                    yield from _priced(held)
                    held, size = [], 0
        yield from _priced(held)

    def _read(self, part: Part) -> Iterator[Step | _Read]:
        readings: dict[bool, list[PartPricer]] = {}
        for pricer in self.pricers:
            model = pricer.model
            if unwanted := pricer.omission(part):
                yield Priced(model.name, unwanted)
            else:
                images = part.format.gives_images_to(model)
                readings.setdefault(images, []).append(PartPricer(pricer, part.file.name))
        rows = 0
        notes: list[str] = []
        for images, pricers in readings.items():
            try:
                with part.open(self.plan, images) as source:
                    for content in part.format.read(source):
                        if isinstance(content, RowCount):
                            rows = content.rows
                        elif isinstance(content, Note):
                            notes.append(content.text)
                        elif not isinstance(content, TableRule):
                            yield from _content(part, content, source, pricers)
            except Exception as error:
                yield from (each.blame(error) for each in pricers)
        yield End(rows, notes, part.span.size if part.span else 0)


def _bytes_read(source: Source) -> int:
    with suppress(OSError):
        return source.file.tell() if not source.span else 0
    return 0


def _content(
    part: Part, content: Texts | LongText | Media, source: Source, pricers: list[PartPricer]
) -> Iterator[Step | _Read]:
    if isinstance(content, LongText):
        yield from _long_text(content, source, pricers)
    elif isinstance(content, Media):
        yield from (each.of_media(content) for each in pricers)
    elif content.texts:
        # One letter is sought far faster than a word. A key may have a row for each line.
        if not part.format.shows_text and any(
            "PRIVATE KEY" in text or "PuTTY" in text for text in content.texts if "Y" in text
        ):
            part.file.check_extracted(["\n".join(content.texts)])
        yield _Read(content, pricers)
        if _bytes_read(source) > SLICE_CHARS:
            yield Progress(_bytes_read(source))


def _priced(held: list[Step | _Read]) -> Iterator[Step]:
    waiting: dict[Chunker, dict[int, Texts]] = {}
    for number, item in enumerate(held):
        if isinstance(item, _Read):
            for each in item.pricers:
                waiting.setdefault(each.pricer.chunker, {})[number] = item.content
    cut: dict[Chunker, dict[int, Pieces]] = {chunker: {} for chunker in waiting}
    for chunker, contents in waiting.items():
        # After a failure each is cut alone, which shows whose fault it is.
        with suppress(InvalidRequestError):
            cut[chunker] = dict(zip(contents, chunker.of_texts([*contents.values()]), strict=True))
    for number, item in enumerate(held):
        if not isinstance(item, _Read):
            yield item
            continue
        for each in item.pricers:
            chunker = each.pricer.chunker
            try:
                pieces = cut[chunker].get(number) or chunker.of_texts([item.content])[0]
                yield each.of_pieces(pieces, item.content)
            except InvalidRequestError as error:
                yield each.blame(error)


def _long_text(content: LongText, source: Source, pricers: list[PartPricer]) -> Iterator[Step]:
    chunkers = list({each.pricer.chunker for each in pricers})
    copies = tee(content.blocks, len(chunkers)) if chunkers[1:] else [content.blocks]
    # In step, so that few blocks are held between the first chunker and the last.
    for step in zip_longest(*map(Chunker.of_blocks, chunkers, copies)):
        for each in pricers:
            pieces = step[chunkers.index(each.pricer.chunker)]
            if pieces and pieces.texts:
                yield each.of_pieces(pieces, None)
        yield Progress(_bytes_read(source))


_latest: dict[bytes, Reader] = {}


def read_task(plan: Plan, parts: list[Part]) -> list[Step]:
    """What an executor runs. Its tokenizers load at the first task, and serve the rest."""
    reader = _latest.get(plan.token)
    if reader is None:
        _latest.clear()
        reader = _latest[plan.token] = Reader(plan)
    return list(reader.steps(parts))
