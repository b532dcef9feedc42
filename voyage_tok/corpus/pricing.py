"""Price parts of files for every model of a job, reading and tokenizing each once."""

from collections.abc import Callable, Iterator
from itertools import pairwise, tee, zip_longest

from ..billing.contextualized import ContextualizedRules
from ..billing.endpoints import Endpoints
from ..billing.multimodal import MultimodalRules
from ..error import InvalidRequestError, TokenizerError
from ..text.tokenizer import Tokenizer
from .chunking import Chunker, Chunks
from .content import Content, Lines, LongText, Media, Texts
from .decoding import Tick
from .job import Job
from .omission import Omission, omission
from .outcome import Inputs, Outcome, Result, length_edges
from .parts import Part

Sink = Callable[[Inputs], None]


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

    def price(self, part: Part, tick: Tick | None = None, sink: Sink | None = None) -> list[Result]:
        """A result for each model. `sink` gets the inputs themselves."""
        kind = part.file.format
        results: list[Result] = []
        readings: dict[bool, dict[int, Outcome]] = {}
        for number, target in enumerate(self._job.targets):
            model = target.model
            if kind == "other":
                results.append(Omission("is not in a format that is read. Export it as text."))
            elif kind in ("image", "video") and not getattr(model, kind):
                what = "an image" if kind == "image" else "a video"
                results.append(Omission(f"is {what}, which {model.name} doesn't take."))
            else:
                results.append(outcome := Outcome())
                readings.setdefault(kind == "pdf" and bool(model.image), {})[number] = outcome
        for as_images, outcomes in readings.items():
            try:
                for content in self._job.reader.read(part, as_images, tick):
                    for number, priced in self._price(content, outcomes, results):
                        outcomes[number].add(priced, self._edges[number])
                        if sink:
                            sink(priced)
            except TokenizerError:
                raise
            except Exception as error:  # Whatever a file does to its reader, the run goes on.
                for number in outcomes:
                    results[number] = omission(error)
        return results

    def _price(
        self, content: Content, outcomes: dict[int, Outcome], results: list[Result]
    ) -> Iterator[tuple[int, Inputs]]:
        if isinstance(content, Lines):
            for outcome in outcomes.values():
                outcome.lines = content.count
        elif isinstance(content, Media):
            for number in outcomes:
                rules = self._rules[number]
                assert isinstance(rules, MultimodalRules)
                bill = rules.bill_media(content.media)
                yield number, Inputs(content.media, bill, range(len(content.media)), content.rows)
        elif isinstance(content, LongText) or content.texts:
            groups = self._groups(outcomes, results)
            for numbers, chunks in _chunked(content, groups):
                for number in numbers:
                    yield number, self._bill(number, chunks, content)

    def _groups(
        self, outcomes: dict[int, Outcome], results: list[Result]
    ) -> list[tuple[Chunker, list[int]]]:
        """The models that get the same chunks, with the chunker that makes them."""
        groups: dict[object, tuple[Chunker, list[int]]] = {}
        for number, outcome in outcomes.items():
            try:
                chunker = self.chunker(number)
            except InvalidRequestError as error:
                results[number] = omission(error)
                continue
            tokenizer = self._rules[number].tokenizer
            if self._job.many_texts and isinstance(tokenizer, Tokenizer):
                tokenizer.compile()
            outcome.exact = tokenizer.exact
            groups.setdefault(chunker.key, (chunker, []))[1].append(number)
        return list(groups.values())

    def _bill(self, number: int, chunks: Chunks, content: Texts | LongText) -> Inputs:
        rules = self._rules[number]
        where = (content.rows, content.fields) if isinstance(content, Texts) else ()
        if not isinstance(rules, ContextualizedRules):
            bill = rules.bill_counts(chunks.counts, chunks.refusals)
            return Inputs(chunks.texts, bill, chunks.sources, *where)
        spans = _documents(chunks, rules)
        places = {start: place for place, (start, _) in enumerate(spans)}
        bill = rules.bill_documents(
            [sum(chunks.counts[start:end]) for start, end in spans],
            [end - start for start, end in spans],
            [refusal._replace(place=places[refusal.place]) for refusal in chunks.refusals],
        )
        documents = [chunks.texts[start:end] for start, end in spans]
        return Inputs(documents, bill, [chunks.sources[start] for start in places], *where)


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
    """tee frees blocks 57 at a time, which a single reader has no need to pay for."""
    return [blocks] if count == 1 else list(tee(blocks, count))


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
    return [pricer.price(part) for part in parts]
