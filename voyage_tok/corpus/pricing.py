"""Price parts of files for every model of a job, reading and tokenizing each once."""

from bisect import bisect_right
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise, zip_longest
from math import inf
from operator import itemgetter

from ..billing.contextualized import ContextualizedRules
from ..billing.endpoints import Endpoints
from ..billing.multimodal import MultimodalRules
from ..error import InvalidRequestError, TokenizerError
from ..text.pruning import MAX_CHARS
from .chunking import Chunker, Chunks
from .content import Lines, LongText, Media, Texts
from .decoding import BLOCK_BYTES, Tick
from .job import Job
from .omission import Omission, omission
from .outcome import Inputs, Outcome, Result, length_edges
from .parts import Part

Sink = Callable[[Inputs], None]
_NOT_READ = "is not in a format that is read. Unpack it, or export it as text."


class Pricer:
    """Models go by their number in the job. One pricer serves all of a process's threads."""

    def __init__(self, job: Job) -> None:
        self._job = job
        unavailable = {t.model.name: t.unavailable for t in job.targets if t.unavailable}
        endpoints = Endpoints(job.loader, unavailable=unavailable)
        self._rules = [
            # Only the caller decides to approximate, so that all workers count alike.
            endpoints.rules(t.model, t.options, job.allow_approximate and bool(t.unavailable))
            for t in job.targets
        ]
        self._edges = [length_edges(target.model.context) for target in job.targets]
        self._chunkers: dict[int, Chunker] = {}

    def chunker(self, number: int) -> Chunker:
        if number not in self._chunkers:
            job, rules = self._job, self._rules[number]
            if (why := job.targets[number].unavailable) and not job.allow_approximate:
                raise InvalidRequestError(f"can't be counted: {why}")
            self._chunkers[number] = Chunker(rules, job.chunk_tokens, job.overlap, job.truncate)
        return self._chunkers[number]

    def price_all(self, parts: list[Part], tick: Tick) -> list[list[Result]]:
        """For each part, a result for each model. `tick` hears of every byte once."""
        results = []
        for run in _runs(parts):
            left = sum(part.size for part in run)

            def counted(size: int) -> None:
                nonlocal left
                left -= size
                tick(size)

            results += self._price_together(run) if run[1:] else [self.price(run[0], counted)]
            tick(max(left, 0))
        return results

    def price(self, part: Part, tick: Tick | None = None, sink: Sink | None = None) -> list[Result]:
        """`sink` gets the inputs themselves."""
        kind = part.file.format
        results: list[Result] = []
        readings: dict[bool, dict[int, Outcome]] = {}
        for number, target in enumerate(self._job.targets):
            model = target.model
            if kind == "other":
                results.append(Omission(_NOT_READ, failed=part.file.named))
            elif kind in ("image", "video") and not getattr(model, kind):
                what = "an image" if kind == "image" else "a video"
                results.append(Omission(f"is {what}, which {model.name} doesn't take."))
            else:
                results.append(outcome := Outcome())
                readings.setdefault(kind == "pdf" and bool(model.image), {})[number] = outcome
        for as_images, outcomes in readings.items():
            try:
                for content in self._job.reader.read(part, as_images, tick):
                    if isinstance(content, Lines):
                        for outcome in outcomes.values():
                            outcome.lines = content.count
                        continue
                    for number, priced in self._price(content, outcomes):
                        if isinstance(priced, Omission):
                            results[number] = priced
                            continue
                        outcomes[number].add(priced, self._edges[number], 0, len(priced.inputs))
                        if sink:
                            sink(priced)
            except TokenizerError:
                raise
            except Exception as error:  # Whatever a file does to its reader, the run goes on.
                for number in outcomes:
                    results[number] = omission(error)
        return results

    def _price_together(self, parts: list[Part]) -> list[list[Result]]:
        """Short documents in one call of the engine, which then uses every core."""
        texts = [self._job.reader.short_text(part) for part in parts]
        try:
            bills = list(self._price(Texts([*filter(None, texts)]), range(len(self._rules))))
        except InvalidRequestError:
            return list(map(self.price, parts))
        results: list[list[Result]] = [[] for text in texts if text]
        for _, priced in sorted(bills, key=itemgetter(0)):
            start = 0
            for source, each in enumerate(results):
                if isinstance(priced, Omission):
                    each.append(priced)
                    continue
                end = bisect_right(priced.sources, source, start)
                each.append(outcome := Outcome())
                outcome.add(priced, self._edges[len(each) - 1], start, end)
                start = end
        counted = iter(results)
        return [
            next(counted) if text else self.price(part)
            for part, text in zip(parts, texts, strict=True)
        ]

    def _price(
        self, content: Texts | LongText | Media, numbers: Iterable[int]
    ) -> Iterator[tuple[int, Inputs | Omission]]:
        if isinstance(content, Media):
            places = range(len(content.media))
            for number in numbers:
                rules = self._rules[number]
                assert isinstance(rules, MultimodalRules)
                yield (
                    number,
                    Inputs(
                        content.media, rules.bill_media(content.media), places, rows=content.rows
                    ),
                )
        elif isinstance(content, LongText) or content.texts:
            groups: dict[object, tuple[Chunker, list[int]]] = {}
            for number in numbers:
                try:
                    chunker = self.chunker(number)
                except InvalidRequestError as error:
                    yield number, omission(error)
                else:
                    # Too much for a pruned engine, though the first text may be short.
                    if MAX_CHARS < self._job.text_bytes < inf:
                        self._rules[number].tokenizer.compile()
                    groups.setdefault(chunker.key, (chunker, []))[1].append(number)
            for sharing, chunks in _chunked(content, list(groups.values())):
                for number in sharing:
                    yield number, self._bill(number, chunks, content)

    def _bill(self, number: int, chunks: Chunks, content: Texts | LongText) -> Inputs:
        rules = self._rules[number]
        where = (content.rows, content.fields) if isinstance(content, Texts) else ()
        if not isinstance(rules, ContextualizedRules):
            bill = rules.bill_counts(chunks.counts, chunks.refusals)
            return Inputs(chunks.texts, bill, chunks.sources, rules.exact, *where)
        spans = _documents(chunks, rules)
        places = {start: place for place, (start, _) in enumerate(spans)}
        bill = rules.bill_documents(
            [sum(chunks.counts[start:end]) for start, end in spans],
            [end - start for start, end in spans],
            [refusal._replace(place=places[refusal.place]) for refusal in chunks.refusals],
        )
        documents = [chunks.texts[start:end] for start, end in spans]
        sources = [chunks.sources[start] for start in places]
        return Inputs(documents, bill, sources, rules.exact, *where)


def _runs(parts: list[Part]) -> Iterator[list[Part]]:
    """Neighbouring short documents together, and every other part alone."""
    run: list[Part] = []
    size = 0
    for part in parts:
        if run and not (size < BLOCK_BYTES and part.is_short_document and run[0].is_short_document):
            yield run
            run, size = [], 0
        run.append(part)
        size += part.size
    if run:
        yield run


def _chunked(
    content: Texts | LongText, groups: list[tuple[Chunker, list[int]]]
) -> Iterator[tuple[list[int], Chunks]]:
    if isinstance(content, Texts):
        for chunker, numbers in groups:
            yield numbers, chunker.of_texts(content)
        return
    copies = _copies(content.blocks, len(groups))
    streams = [chunker.of_blocks(copy) for (chunker, _), copy in zip(groups, copies, strict=True)]
    # In step, so that only a few blocks are held between the first chunker and the last.
    for step in zip_longest(*streams):
        for (_, numbers), chunks in zip(groups, step, strict=True):
            if chunks and chunks.texts:
                yield numbers, chunks


def _copies(blocks: Iterator[str], count: int) -> list[Iterator[str]]:
    """Like itertools.tee, which frees its items only 57 at a time."""
    queues: list[deque[str]] = [deque() for _ in range(count)]

    def copy(own: deque[str]) -> Iterator[str]:
        while True:
            if not own:
                if (block := next(blocks, None)) is None:
                    return
                for queue in queues:
                    queue.append(block)
            yield own.popleft()

    return list(map(copy, queues))


def _documents(chunks: Chunks, rules: ContextualizedRules) -> list[tuple[int, int]]:
    """The chunks of one text stay together as far as the context allows."""
    starts: list[int] = []
    used = 0
    for place, count in enumerate(chunks.counts):
        if (
            not place
            or chunks.sources[place] != chunks.sources[place - 1]
            or used + count > rules.room
            or place - starts[-1] == rules.model.request_chunks
        ):
            starts.append(place)
            used = 0
        used += count
    return list(pairwise([*starts, len(chunks.counts)]))


_latest: dict[bytes, Pricer] = {}


def price_task(job: Job, parts: list[Part]) -> list[list[Result]]:
    """What a worker runs. Its tokenizers load at the first task, and serve the rest."""
    pricer = _latest.get(job.run)
    if pricer is None:
        _latest.clear()
        pricer = _latest[job.run] = Pricer(job)
    return pricer.price_all(parts, lambda size: None)
