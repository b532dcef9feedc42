"""What a worker does: read parts of files, and price them for every model from that one reading."""

import random
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import groupby, tee, zip_longest
from operator import attrgetter
from threading import Lock
from typing import NamedTuple

from ..error import InvalidRequestError
from ..extract.source import LongText, Media, Note, RowCount, Source, TableRule, Texts
from ..text.inputs import SLICE_CHARS, refuse_text, slices
from .chunking import Chunker, Pieces
from .contents import check_for_keys, checked_blocks, thinned, without_blanks
from .parts import Part
from .places import LongTextPlaces
from .plan import Plan
from .pricing import Outcome, PartPricer, PricedBundle, Pricer

# What holding and counting any text costs, as so many characters.
_CHARS_PER_TEXT = 100


class BytesRead(NamedTuple):
    """How far into a large part its reader has come."""

    size: int


@dataclass(slots=True)
class PartEnd:
    """Closes the steps of a part, with what its reader said beside the texts."""

    rows: int = 0
    notes: list[str] = field(default_factory=list)
    table_rule: TableRule | None = None


class Bundle(NamedTuple):
    """The one step of the next `parts` parts, all short documents, priced for each model."""

    parts: int
    by_model: dict[str, PricedBundle]


Step = Outcome | BytesRead | PartEnd | Bundle


class _Uncut(NamedTuple):
    """Texts that wait to be cut, the pricers that want them, and their weight in a sample."""

    content: Texts
    pricers: list[PartPricer]
    weight: float = 1


class PartReader:
    """Turns parts into steps. Each process has one for a scan, which all its threads share."""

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
        """Read and price the parts, in order."""
        for is_short, alike in groupby(parts, attrgetter("is_short")):
            read = self._in_bundles if is_short else self._one_by_one
            yield from read(list(alike))

    def _in_bundles(self, parts: list[Part]) -> Iterator[Step]:
        """Price short documents many at a time. Any that is unusual takes the ordinary way."""
        # Threads that make system calls in turns spend most of their time passing the GIL.
        with self._one_at_a_time:
            texts = [part.short_text(self.plan) for part in parts]
        start = 0
        for are_usual, alike in groupby(texts, bool):
            for _, some in slices(alike, refuse_text):
                bundle = self._bundle(some) if are_usual else None
                if bundle:
                    yield bundle
                else:
                    yield from self._one_by_one(parts[start : start + len(some)])
                start += len(some)

    def _bundle(self, texts: list[str]) -> Bundle | None:
        """Price the documents together, or give None if one of them is at fault."""
        try:
            chunkers = {pricer.chunker for pricer in self.pricers}
            cut = {chunker: chunker.of_texts([Texts(texts)])[0] for chunker in chunkers}
            priced = {each.model.name: each.bundle(cut[each.chunker]) for each in self.pricers}
        except InvalidRequestError:
            return None
        return Bundle(len(texts), priced)

    def _one_by_one(self, parts: list[Part]) -> Iterator[Step]:
        """Read the parts, and hold their texts back until there are enough to busy the engine."""
        held: list[Step | _Uncut] = []
        size = 0
        for part in parts:
            for item in self._read(part):
                held.append(item)
                if isinstance(item, _Uncut):
                    texts = item.content.texts
                    size += sum(map(len, texts)) + _CHARS_PER_TEXT * len(texts)
                if size >= SLICE_CHARS or isinstance(item, BytesRead):
                    yield from _cut_and_price(held)
                    held, size = [], 0
        yield from _cut_and_price(held)

    def _read(self, part: Part) -> Iterator[Step | _Uncut]:
        """Read the part once for the models that take its text, and once for those of images."""
        by_images: dict[bool, list[PartPricer]] = {}
        for pricer in self.pricers:
            if unwanted := pricer.omission(part):
                yield Outcome(pricer.model.name, unwanted)
            else:
                images = part.format.gives_images_to(pricer.model)
                by_images.setdefault(images, []).append(PartPricer(pricer, part))
        end = PartEnd()
        for images, pricers in by_images.items():
            try:
                with part.open(self.plan, images) as source:
                    yield from self._contents(part, source, pricers, end)
            except Exception as error:
                yield from (each.blame(error) for each in pricers)
        yield end

    def _contents(
        self, part: Part, source: Source, pricers: list[PartPricer], end: PartEnd
    ) -> Iterator[Step | _Uncut]:
        """Hand on each thing that the part's reader yields, or else put it in `end`."""
        chars = 0
        for content in part.format.read(source):
            if isinstance(content, LongText) and self.plan.splitter is not None:
                # The caller's splitter takes only a whole text.
                content = Texts(["".join(content.blocks)])
            if isinstance(content, Texts):
                yield from self._uncut(part, content, pricers, chars)
                chars += sum(map(len, content.texts))
                if chars > SLICE_CHARS and not part.span:
                    yield _bytes_read(source, chars)
            elif isinstance(content, LongText):
                blocks = checked_blocks(part, self.plan, content.blocks)
                yield from _long_text(blocks, source, pricers)
            elif isinstance(content, Media):
                yield from (each.of_media(content) for each in pricers)
            elif isinstance(content, Note):
                end.notes.append(content.text)
            elif isinstance(content, RowCount):
                end.rows = content.rows
            else:
                end.table_rule = content

    def _uncut(
        self, part: Part, content: Texts, pricers: list[PartPricer], chars_before: int
    ) -> Iterator[_Uncut]:
        """Give those of the texts that are to be counted: in a sample, only the part's share."""
        groups = [(content, 1.0)]
        if part.share < 1:
            chance = random.Random(f"{self.plan.seed} {part.size} {chars_before}")
            groups = thinned(content, part.share, chance)
        for texts, weight in groups:
            check_for_keys(part, self.plan, texts)
            sent = without_blanks(texts)
            if sent.texts:
                yield _Uncut(sent, pricers, weight)


def _cut_and_price(held: list[Step | _Uncut]) -> Iterator[Step]:
    """Give the same steps, with the outcomes of the texts in their place."""
    waiting: dict[Chunker, dict[int, Texts]] = {}
    for number, item in enumerate(held):
        if isinstance(item, _Uncut):
            for each in item.pricers:
                waiting.setdefault(each.pricer.chunker, {})[number] = item.content
    cut: dict[Chunker, dict[int, Pieces]] = {chunker: {} for chunker in waiting}
    for chunker, contents in waiting.items():
        # After a failure each is cut alone, below, which shows whose fault it is.
        with suppress(InvalidRequestError):
            cut[chunker] = dict(zip(contents, chunker.of_texts([*contents.values()]), strict=True))
    for number, item in enumerate(held):
        if not isinstance(item, _Uncut):
            yield item
            continue
        for each in item.pricers:
            chunker = each.pricer.chunker
            try:
                pieces = cut[chunker].get(number) or chunker.of_texts([item.content])[0]
                yield each.of_texts(item.content, pieces, item.weight)
            except InvalidRequestError as error:
                yield each.blame(error)


def _long_text(blocks: Iterator[str], source: Source, pricers: list[PartPricer]) -> Iterator[Step]:
    """Cut and price a document that is too long to hold, a window at a time."""
    chunkers = list({each.pricer.chunker for each in pricers})
    # Even one copy from `tee` would hold on to dozens of blocks.
    copies = tee(blocks, len(chunkers)) if len(chunkers) > 1 else [blocks]
    places = {each: LongTextPlaces() for each in pricers}
    chars = 0
    # In step, so that few blocks are held between the first chunker and the last.
    for windows in zip_longest(*map(Chunker.of_blocks, chunkers, copies)):
        for each in pricers:
            pieces = windows[chunkers.index(each.pricer.chunker)]
            if pieces and pieces.texts:
                yield each.of_long_text(pieces, places[each])
        chars += SLICE_CHARS
        yield _bytes_read(source, chars)


def _bytes_read(source: Source, chars: int) -> BytesRead:
    """Ask the file how far it has been read. For a pipe, the characters so far stand in."""
    with suppress(OSError, ValueError):
        return BytesRead(source.file.tell())
    return BytesRead(chars)


_latest_reader: dict[bytes, PartReader] = {}


def read_task(plan: Plan, parts: list[Part]) -> list[Step]:
    """Read a task in another process. Its tokenizers load at the first task, and serve the rest."""
    reader = _latest_reader.get(plan.run_id)
    if reader is None:
        _latest_reader.clear()
        reader = _latest_reader[plan.run_id] = PartReader(plan)
    return list(reader.steps(parts))
