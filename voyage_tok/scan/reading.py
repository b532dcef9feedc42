"""What a worker does: read parts of files, and price them for every model from that one reading.

Its result is a sequence of *steps*: for each part its `PricedInputs`, and then its `PartEnd`.
"""

import dataclasses
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import groupby, tee, zip_longest
from operator import attrgetter
from threading import Lock
from typing import NamedTuple

from ..billing.bill import Refusal
from ..error import InvalidRequestError, TokenizerError
from ..extract.source import LongText, Media, Note, RowCount, Source, StoredTexts, TableRule, Texts
from ..find.omission import Omission, omission
from ..text.inputs import SLICE_CHARS, refuse_text, slices
from .chunking import Chunker
from .parts import Part
from .pieces import Pieces, with_places
from .plan import Plan
from .pricing import Listed, PricedBundle, PricedInputs, Pricer

# What holding and counting any text costs, as so many characters.
_CHARS_PER_TEXT = 100
# So much of each block is checked again with the next, since a key may lie across the two.
_SEAM_CHARS = 1_000
_BLANK = "holds only white space, which is not sent."


class BytesRead(NamedTuple):
    """How far into a large part its reader has come."""

    size: int


@dataclass(slots=True)
class PartEnd:
    """Closes the steps of a part, with what its reader said beside the texts.

    Attributes:
        omissions: Why the file counts for nothing, for each model for which it doesn't.
        rows: How many a span has, blank ones included.
    """

    omissions: dict[str, Omission] = field(default_factory=dict)
    rows: int = 0
    notes: list[str] = field(default_factory=list)
    table_rule: TableRule | None = None


class Bundle(NamedTuple):
    """The one step of the next `parts` parts, all short documents, priced for each model."""

    parts: int
    priced: list[PricedBundle]


Step = PricedInputs | BytesRead | PartEnd | Bundle


class PartReader:
    """Turns parts into steps. Each process has one for a scan, which all its threads share."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.pricers = [Pricer(plan, model) for model in plan.models]
        self._counting = [each for each in self.pricers if each.model.name in plan.counting]
        self._one_at_a_time = Lock()
        for pricer in self._counting:
            # This raises now for options that leave no room in a chunk, which are no file's fault.
            _ = pricer.chunker

    def preload(self) -> None:
        """Have the engines load while the first files are read."""
        for pricer in self._counting:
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
                if are_usual and (bundle := self._bundle(some)):
                    yield bundle
                else:
                    yield from self._one_by_one(parts[start : start + len(some)])
                start += len(some)

    def _bundle(self, texts: list[str]) -> Bundle | None:
        """Price the documents together, or give None if one of them is at fault."""
        try:
            chunkers = {pricer.chunker for pricer in self.pricers}
            cut = {chunker: chunker.of_texts([Texts(texts)])[0] for chunker in chunkers}
            return Bundle(len(texts), [each.of_bundle(cut[each.chunker]) for each in self.pricers])
        except InvalidRequestError:
            return None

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

    def _read(self, part: Part) -> Iterator["Step | _Uncut"]:
        """Read the part once for the models that take its text, and once for those of images."""
        end = PartEnd()
        by_images: dict[bool, list[Pricer]] = {}
        for pricer in self.pricers:
            if unwanted := pricer.omission(part):
                end.omissions[pricer.model.name] = unwanted
            else:
                by_images.setdefault(part.format.gives_images_to(pricer.model), []).append(pricer)
        for images, pricers in by_images.items():
            yield from _Pass(self.plan, part, pricers, end).read(images)
        yield end


class _Uncut(NamedTuple):
    """Texts that wait to be cut, with their weight in a sample, and their pieces once they are."""

    owner: "_Pass"
    content: Texts
    weight: float
    pieces: dict[Chunker, Pieces]


class _Pass:
    """One pass over a part, for the models that take the same things from it."""

    def __init__(self, plan: Plan, part: Part, pricers: list[Pricer], end: PartEnd) -> None:
        self._plan, self._part, self.pricers, self._end = plan, part, pricers, end
        self._listed: Listed = defaultdict(int)

    def read(self, images: bool) -> Iterator[Step | _Uncut]:
        """Open the part and hand on its contents. If that fails, the part's end says why."""
        try:
            with self._part.open(self._plan, images) as source:
                yield from self._contents(source)
        except Exception as error:
            self._blame(error, self.pricers)

    def price(self, uncut: _Uncut) -> Iterator[PricedInputs]:
        """Price texts that were held back, for each model."""
        for pricer in self.pricers:
            try:
                chunker = pricer.chunker
                pieces = uncut.pieces.get(chunker) or chunker.of_texts([uncut.content])[0]
                inputs = self._priced(pricer, uncut.content, pieces)
                inputs.weight = uncut.weight
                yield inputs
            except InvalidRequestError as error:
                self._blame(error, [pricer])

    def _contents(self, source: Source) -> Iterator[Step | _Uncut]:
        """Hand on each thing that the part's reader yields, or else put it in the part's end."""
        chars = 0
        for content in self._part.format.read(source):
            if isinstance(content, LongText) and self._plan.splitter is not None:
                # The caller's splitter takes only a whole text.
                content = Texts(["".join(content.blocks)])
            if isinstance(content, Texts):
                yield from self._texts(content)
                # A span is short enough for its end to be all the progress that it shows.
                chars += 0 if self._part.span else sum(map(len, content.texts))
                if chars > SLICE_CHARS:
                    yield _bytes_read(source, chars)
            elif isinstance(content, StoredTexts):
                yield from self._texts(content)
            elif isinstance(content, LongText):
                yield from self._long_text(self._checked(content.blocks), source)
            elif isinstance(content, Media):
                yield from (each.of_media(content, self._listed) for each in self.pricers)
            elif isinstance(content, Note):
                self._end.notes.append(content.text)
            elif isinstance(content, RowCount):
                self._end.rows = content.rows
            else:
                self._end.table_rule = content

    def _texts(self, content: Texts | StoredTexts) -> Iterator[_Uncut]:
        """Give those of the texts that are to be counted: in a sample, only the part's share."""
        if self._part.share == 1 and isinstance(content, Texts):
            groups = [(content, 1.0)]
        else:
            from .drawing import thinned

            groups = thinned(content, self._part, self._plan.seed)
        for texts, weight in groups:
            self._check_for_keys(texts)
            sent = _without_blanks(texts)
            if sent.texts:
                yield _Uncut(self, sent, weight, {})

    def _long_text(self, blocks: Iterator[str], source: Source) -> Iterator[Step]:
        """Cut and price a document that is too long to hold, a window at a time."""
        chunkers = list({each.chunker for each in self.pricers})
        # Even one copy from `tee` would hold on to dozens of blocks.
        copies = tee(blocks, len(chunkers)) if len(chunkers) > 1 else [blocks]
        cuts = map(Chunker.of_blocks, chunkers, copies)
        if self._plan.keeps_texts:
            cuts = map(with_places, cuts)
        # In step, so that few blocks are held between the first chunker and the last.
        for number, windows in enumerate(zip_longest(*cuts), 1):
            for pricer in self.pricers:
                window = windows[chunkers.index(pricer.chunker)]
                if window and (pieces := window.without_blanks()).texts:
                    yield self._priced(pricer, Texts([]), pieces)
            yield _bytes_read(source, number * SLICE_CHARS)

    def _priced(self, pricer: Pricer, content: Texts, pieces: Pieces) -> PricedInputs:
        return pricer.of_pieces(self._part.file.name, content, pieces, self._listed)

    def _check_for_keys(self, content: Texts) -> None:
        """Raise for a private key, and for an API key too where texts or ids leave the scan."""
        # A private key in a file's own bytes was found as they were read.
        if self._plan.keeps_ids or not self._part.format.shows_text:
            texts = [*content.texts, *filter(None, content.record_ids)]
            # A header may be row 1, so only a later row proves that there are others.
            has_other_rows = len(content.rows) > 1 or max(content.rows, default=0) > 2
            self._part.file.check_extracted(texts, self._plan.keeps_ids, has_other_rows)

    def _checked(self, blocks: Iterator[str]) -> Iterator[str]:
        """Give the blocks of a long text, each once it has been checked for keys."""
        tail = ""
        for block in blocks:
            self._check_for_keys(Texts([tail + block[:_SEAM_CHARS], block]))
            tail = (tail + block[-_SEAM_CHARS:])[-_SEAM_CHARS:]
            yield block

    def _blame(self, error: Exception, pricers: list[Pricer]) -> None:
        """Put the error down to the file, so that the scan goes on, unless a tokenizer failed."""
        if isinstance(error, TokenizerError):
            raise error
        for pricer in pricers:
            self._end.omissions.setdefault(pricer.model.name, omission(error))


def _cut_and_price(held: list[Step | _Uncut]) -> Iterator[Step]:
    """Give the same steps, with priced inputs in place of the texts, which are cut all at once."""
    waiting: dict[Chunker, list[_Uncut]] = {}
    for item in held:
        if isinstance(item, _Uncut):
            for chunker in {pricer.chunker for pricer in item.owner.pricers}:
                waiting.setdefault(chunker, []).append(item)
    for chunker, items in waiting.items():
        # After a failure `price` cuts each alone, which shows whose fault it is.
        with suppress(InvalidRequestError):
            cut = chunker.of_texts([item.content for item in items])
            for item, pieces in zip(items, cut, strict=True):
                item.pieces[chunker] = pieces
    for item in held:
        if isinstance(item, _Uncut):
            yield from item.owner.price(item)
        else:
            yield item


def _without_blanks(content: Texts) -> Texts:
    """Treat text of only white space as empty: a document is dropped, and a row is a problem."""
    if not any(map(str.isspace, content.texts)):
        return content
    if not content.rows and len(content.texts) == 1:
        return Texts([])
    texts, refusals = list(content.texts), list(content.refusals)
    for place, text in enumerate(texts):
        if text.isspace():
            texts[place] = ""
            refusals.append(Refusal(place, "empty", _BLANK))
    return dataclasses.replace(content, texts=texts, refusals=refusals)


def _bytes_read(source: Source, chars: int) -> BytesRead:
    """Ask the file how far it has been read. For a pipe, the characters so far stand in."""
    with suppress(OSError, ValueError):
        return BytesRead(source.file.tell())
    return BytesRead(chars)


# In a worker, the reader of the latest scan by its `run_id`.
_latest_reader: dict[bytes, PartReader] = {}


def read_task(plan: Plan, parts: list[Part]) -> list[Step]:
    """Read a task in another process. Its tokenizers load at the first task, and serve the rest."""
    reader = _latest_reader.get(plan.run_id)
    if reader is None:
        _latest_reader.clear()
        reader = _latest_reader[plan.run_id] = PartReader(plan)
    return list(reader.steps(parts))
