"""Choose the text of nested records, and take it out."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Any, NamedTuple

from ... import jsontext
from ...error import InvalidRequestError
from ..source import Source, Texts
from .columns import (
    SAMPLE_ROWS,
    are_blank,
    fold,
    has_any_text,
    has_phrases,
    holds_text,
    late_rivals,
    listing,
    passed_over,
)
from .selection import Selection, select, spread
from .values import Column, Key, column, folded, survey

# Records are held while a field that the first ones lack is looked for.
SEARCH_BYTES = 32_000_000
_SAMPLE_BYTES = 4_000_000
_RUN = 5_000
_MAX_NOTES = 5

Columns = dict[Key, Column]


class Run(NamedTuple):
    records: list[Any]
    rows: Sequence[int]


class Choice(NamedTuple):
    """What the first records decided. Spans carry it to other processes.

    Attributes:
        keys: One for each of the selection's places. A record that is a bare string has ().
        known: If no field was asked for, the folded keys that were seen with values other than N/A.
        shape: Then too, all keys as they were spelled, and whether each had values.
    """

    selection: Selection
    keys: list[Key]
    known: frozenset[Key] | None = None
    notes: Sequence[str] = ()
    shape: jsontext.Shape | None = None

    def texts(self, source: Source, run: Run) -> Texts:
        columns = [column(run.records, key) for key in self.keys]
        if self.known is not None and (later := survey(run.records, self.known)):
            self.check(source, columns[0], later)
        return self.selection.texts(columns, run.rows)

    def check(self, source: Source, chosen: Sequence[Any], later: Columns) -> None:
        """Text under a key that the first records lacked would have had a say in the choice."""
        texts = [text for each in chosen for text in spread(each) if isinstance(text, str) and text]
        later = {
            key: each
            for key, each in later.items()
            if key != self.keys[0] and _holds_text(key, each)
        }
        strong = {key: each for key, each in later.items() if not texts or has_phrases(each.values)}
        rivals = _rivals({self.keys[0]: Column(texts, True), **strong})
        if names := _names(key for key in strong if key in rivals):
            raise late_rivals(self.selection.names[0], names, "records")
        if later and len(source.notes) < _MAX_NOTES and _passed_over(later) not in source.notes:
            source.notes.append(_passed_over(later))


def asked(source: Source) -> tuple[str, ...]:
    """Every field that the options name."""
    reading = source.reading
    return (*reading.wanted, reading.id_field) if reading.id_field else reading.wanted


def numbered(records: Iterable[Any]) -> Iterator[Run]:
    rest, first = iter(records), 1
    while run := list(islice(rest, _RUN)):
        yield Run(run, range(first, first + len(run)))
        first += len(run)


def read_records(source: Source, runs: Iterator[Run]) -> Iterator[Texts]:
    head: list[Run] = []
    if choice := choose_from(source, runs, head):
        # Popped, so that a long search's records are not held to the end.
        for run in chain((head.pop(0) for _ in range(len(head))), runs):
            yield choice.texts(source, run)


def choose_from(source: Source, runs: Iterator[Run], head: list[Run]) -> Choice | None:
    """None if there are no records. The runs that it takes to choose are put in `head`."""
    sample: list[Any] = []
    for run in runs:
        head.append(run)
        sample += run.records[: SAMPLE_ROWS - len(sample)]
        if len(sample) == SAMPLE_ROWS or (len(head) > 3 and source.bytes_read > _SAMPLE_BYTES):
            break
    if not sample:
        return None
    columns = survey(sample)
    if not (columns or asked(source)) and any(isinstance(each, str) for each in sample):
        return Choice(Selection([0], [""]), [()])
    limit, looked = source.bytes_read + SEARCH_BYTES, 0
    while not _settles(source, columns):
        if looked == len(head):
            if source.bytes_read > limit:
                _check_has_no_text(source, runs)
                break
            head += islice(runs, 1)
            if looked == len(head):
                break
        columns |= _news(source, head[looked], columns)
        looked += 1
    return choose(source, columns)


def choose(source: Source, columns: Columns) -> Choice:
    keys, noted = list(columns), len(source.notes)
    if source.reading.wanted:
        selection = select(source, _names(keys), {})
        return Choice(selection, [keys[place] for place in selection.places])
    id_name = fold(source.reading.id_field or "")
    texts = {
        key: each
        for key, each in columns.items()
        if not (id_name and fold(".".join(key)) == id_name) and _holds_text(key, each)
    }
    rivals = _rivals(texts)
    samples = {n: columns[key].values for n, key in enumerate(keys) if key in (rivals or columns)}
    selection = select(source, _names(keys), samples)
    chosen = [keys[place] for place in selection.places]
    if lesser := [key for key in texts if key not in rivals]:
        source.notes[noted:] = [f"was read from {selection.names[0][:60]!r}.", _passed_over(lesser)]
    shape = tuple((key, not are_blank(each.values)) for key, each in columns.items())
    return Choice(selection, chosen, _known(columns), source.notes[noted:], shape)


def _known(columns: Columns) -> frozenset[Key]:
    return frozenset(folded(key) for key, each in columns.items() if not are_blank(each.values))


def _news(source: Source, run: Run, columns: Columns) -> Columns:
    """New keys and, while text is sought, known ones that turn out to have some."""
    known = _known(columns)
    if source.reading.wanted or _with_text(columns):
        return survey(run.records, known)
    later = survey(run.records)
    return {key: each for key, each in later.items() if folded(key) not in known} | _with_text(
        later
    )


def _with_text(columns: Columns) -> Columns:
    return {key: each for key, each in columns.items() if has_any_text(".".join(key), each.values)}


def _settles(source: Source, columns: Columns) -> bool:
    """Whether they have all that was asked for, and text."""
    if not set(map(fold, asked(source))) <= set(map(fold, _names(columns))):
        return False
    return bool(source.reading.wanted or _with_text(columns))


def _check_has_no_text(source: Source, runs: Iterator[Run]) -> None:
    """A file is skipped only if there is no text in any of it."""
    for run in () if asked(source) else runs:
        if names := _names(_with_text(survey(run.records))):
            raise InvalidRequestError(
                f"has text, in {listing(names)}, only after its first {SEARCH_BYTES:,} bytes, the "
                "limit for finding a field. Move a record that has it to the top."
            )


def _rivals(texts: Columns) -> Columns:
    """Tags and metadata don't rival a plain column, unless they hold more text than it does."""
    plain = [each.values for each in texts.values() if each.is_plain]
    most, is_prose = max(map(_size, plain), default=0), any(map(has_phrases, plain))
    return {
        key: each
        for key, each in texts.items()
        if each.is_plain or _size(each.values) > most or (not is_prose and has_phrases(each.values))
    }


def _holds_text(key: Key, each: Column) -> bool:
    return any(each.values) and holds_text(".".join(key), each.values)


def _size(values: list[Any]) -> int:
    return sum(len(value) for value in values if value)


def _names(keys: Iterable[Key]) -> list[str]:
    return [".".join(key) for key in keys]


def _passed_over(keys: Iterable[Key]) -> str:
    return passed_over(_names(keys))
