"""What Parquet and Arrow files share: pyarrow's record batches as texts and images, and spans."""

import random
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from importlib import import_module
from itertools import chain
from typing import Any, NamedTuple

from ...billing.bill import Refusal
from ...error import InvalidRequestError, MediaError
from ...find.omission import SkipError, missing_extra
from ...media.measured import Clip, Image
from ...media.sources import measure_bytes
from ..source import Content, Media, Source, Span, Texts
from .columns import SAMPLE_ROWS, fold, has_any_text, listing
from .records import Choice, Run, asked, choose
from .values import Column, Key, folded, look_up, plain, survey

# Of these top-level columns, from the start of the file.
Batches = Callable[[list[str]], Iterable[Any]]

MAX_RUN = 2_000
_SAMPLE_BYTES = 4_000_000
_LEAST_SAMPLED_BYTES = 128 << 10
_IMAGE_START = re.compile(
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|RIFF....WEBP|BM....\0\0\0\0|II\*\0|MM\0\*|....ftyp(avi|hei|mif)",
    re.DOTALL,
)
_OTHER_MEDIA = re.compile(r"\.(wav|mp3|flac|ogg|opus|m4a|mp4|mov|webm|mkv|avi|pdf)$", re.IGNORECASE)
_KINDS = {
    **dict.fromkeys(["string", "large_string", "string_view"], "text"),
    **dict.fromkeys(["binary", "large_binary", "binary_view", "fixed_size_binary"], "binary"),
    **dict.fromkeys(["list", "large_list", "list_view", "large_list_view"], "list"),
    "fixed_size_list": "list",
    "map": "map",
}
_NO_VALUES = Column([], True)


class Wanted(NamedTuple):
    """What to read of a table. Spans carry it to other processes.

    Attributes:
        choice: None if the table has only images.
        blank: Binary columns with no value in the first rows, which may yet hold images.
        columns: The top-level columns that the text needs.
    """

    choice: Choice | None
    images: list[Key]
    blank: list[Key]
    columns: list[str]
    notes: list[str]

    def columns_for(self, source: Source) -> list[str]:
        images = self.images + self.blank if source.images else []
        return list(dict.fromkeys([*self.columns, *(key[0] for key in images)]))


def library(module: str = "") -> Any:
    try:
        return import_module(f"pyarrow.{module}" if module else "pyarrow")
    except ImportError:
        raise missing_extra("parquet", "pyarrow") from None


def spans_of_groups(
    source: Source, weights: Sequence[int], size: int, where: Callable[[range], Any]
) -> list[Span]:
    """Runs of row groups or batches that have these weights, each with its share of the file."""
    total = max(sum(weights), 1)
    # Neither the bytes that a span stands for nor those that it unpacks to should pass `size`.
    target = size * min(1, total / max(source.size, 1))
    spans = []
    start = held = 0
    for end, weight in enumerate(weights, 1):
        if (held := held + weight) >= target or end == len(weights):
            share = min(1, max(source.reading.sample_share, _LEAST_SAMPLED_BYTES / max(held, 1)))
            spans.append(Span(max(1, source.size * held // total), where(range(start, end)), share))
            start, held = end, 0
    return spans


def _thinned(source: Source, span: Span, batches: Iterable[Any]) -> Iterator[Any]:
    """A random share of each batch, as a sample can't skip rows. The span shrinks to match."""
    chance, shares = random.Random(f"{source.reading.seed} {span.size}"), round(1 / span.share)
    kept = total = 0
    for batch in batches:
        which = chance.randrange(shares)
        start, stop = (len(batch) * each // shares for each in (which, which + 1))
        some = batch.slice(start, stop - start)
        # A slice of these types still counts the bytes that it shares with the rest.
        by_rows = re.search("dictionary<|_view|run_end", " ".join(map(str, batch.schema.types)))
        kept += len(some) if by_rows else some.nbytes
        total += len(batch) if by_rows else batch.nbytes
        if len(some):
            yield some
    source.span = span._replace(size=round(span.size * kept / max(total, 1)))


def find_wanted(source: Source, schema: Any, batches: Batches) -> Wanted:
    if len(set(schema.names)) < len(schema.names):
        raise InvalidRequestError(
            f"has columns of the same name: {listing(schema.names)}. Rename them."
        )
    leaves = dict(chain.from_iterable(_leaves(field.type, (field.name,)) for field in schema))
    names, wanted = set(map(fold, asked(source))), set(map(fold, source.reading.wanted))
    binary = [key for key, kind in leaves.items() if kind in ("binary", "file")]
    # Columns that can't hold text, such as vectors, are named but not read.
    sampled = [
        key for key, kind in leaves.items() if kind == "map" or (kind == "text" and not wanted)
    ]
    blobs = _sample(batches, binary, rows=16)
    images, blank, other = [], [], []
    for key in binary:
        values = [value for _, value in _cells(blobs, key) if value]
        is_file = leaves[key] == "file"
        if any(map(_is_image, values)) or (is_file and not any(map(_is_other_media, values))):
            images.append(key)
        elif is_file:
            other.append(key)
        elif not values:
            blank.append(key)
    sampled += [key for key in binary if leaves[key] == "binary" and key not in images]
    found = survey(_sample(batches, sampled, SAMPLE_ROWS))
    notes = []
    if other:
        notes.append(f"has files in {_listed(other)} that are not images, and were passed over.")
    named = [key for key in images if fold(".".join(key)) in wanted]
    if named and source.reading.template is not None:
        raise InvalidRequestError(f"has images, not text, in {_listed(named)}. Name a text field.")
    if named:
        images, blank = named, []
        source = _without(source, named)
        if not source.reading.field:
            return Wanted(None, images, blank, [], notes)
    # Every name of the schema, though the first rows may be null.
    columns = {key: found.get(key, _NO_VALUES) for key in leaves if leaves[key] != "file"}
    columns |= {
        key: each for key, each in found.items() if key not in leaves and _in_map(key, leaves)
    }
    columns |= {
        key: _NO_VALUES
        for key in ((*holder, "path") for holder in binary if leaves[holder] == "file")
        if fold(".".join(key)) in names
    }
    try:
        choice = choose(source, columns)
    except SkipError:
        listed = [key for key in sampled if key in columns]
        unseen = [key for key in listed if leaves[key] == "text" or not columns[key].values]
        later = _first_text(batches, unseen)
        if not later and images:
            return Wanted(None, images, blank, [], notes)
        choice = choose(source, columns | later)
    read = list(choice.keys)
    if choice.known is not None:
        # Only columns that have been blank so far can still turn out to hold text.
        unseen = [key for key in sampled if folded(key) not in choice.known]
        known = choice.known | {folded(key) for key in leaves if key not in unseen}
        choice = choice._replace(known=known if unseen else None)
        read += unseen
    tops = list(dict.fromkeys(key[0] for key in read))
    return Wanted(choice, images, blank, tops, [*choice.notes, *notes])


def contents(source: Source, wanted: Wanted, batches: Iterable[Any]) -> Iterator[Content]:
    """`batches` have the columns that `wanted` gives for this source."""
    source.notes[:] = dict.fromkeys([*source.notes, *wanted.notes])
    if wanted.images:
        if not (source.images or wanted.choice):
            raise SkipError(
                f"has only images, in {_listed(wanted.images)}, which the model doesn't take."
            )
        source.notes.append(
            f"has images in {_listed(wanted.images)}, which are counted for a multimodal model "
            "and passed over for a text model."
        )
    if source.span and source.span.share <= 0.5:
        batches = _thinned(source, source.span, batches)
    for batch in batches:
        first, source.rows = source.rows + 1, source.rows + len(batch)
        rows = range(first, source.rows + 1)
        if wanted.choice:
            yield _texts(source, wanted.choice, batch.select(wanted.columns), rows)
        for key in wanted.images + wanted.blank if source.images else ():
            cells = list(_cells(_records(batch.select([key[0]])), key))
            if key in wanted.images or any(_is_image(value) for _, value in cells):
                yield from _images(cells, rows, ".".join(key))


def _texts(source: Source, choice: Choice, batch: Any, rows: range) -> Texts:
    if choice.known is None and all(len(key) == 1 for key in choice.keys):
        columns = [batch.column(key[0]) for key in choice.keys]
        if all(_kind(each.type) in ("text", "whole number") for each in columns):
            return choice.selection.texts([each.to_pylist() for each in columns], rows)
    return choice.texts(source, Run(_records(batch), rows))


def _images(cells: list[tuple[int, Any]], rows: range, name: str) -> Iterator[Content]:
    measured: list[Image | Clip] = []
    bad: list[int] = []
    good, refusals = [], []
    for place, value in cells:
        data = _bytes(value)
        if data is not None:
            try:
                measured.append(measure_bytes(data, "image"))
                good.append(rows[place])
                continue
            except MediaError as error:
                refused = "unreadable", str(error)
        elif value and value.get("path"):
            refused = "unreadable", "has only an image's path. Save the table with its bytes."
        else:
            refused = "empty", "has no image. Fill it in or leave the row out."
        refusals.append(Refusal(len(bad), *refused))
        bad.append(rows[place])
    if measured:
        yield Media(measured, good)
    if bad:
        yield Texts([""] * len(bad), bad, [name] * len(bad), refusals)


def _cells(records: list[Any], key: Key) -> Iterator[tuple[int, Any]]:
    """Each value with the place of its record, which may have a list of them."""
    for place, record in enumerate(records):
        pending = [look_up(record, key)]
        while pending:
            if isinstance(value := pending.pop(), list):
                pending += reversed(value)
            else:
                yield place, value


def _bytes(value: Any) -> bytes | None:
    data: bytes | None = value.get("bytes") if isinstance(value, dict) else value
    return data


def _is_image(value: Any) -> bool:
    return bool(_IMAGE_START.match(_bytes(value) or b""))


def _is_other_media(value: dict[str, Any]) -> bool:
    """`datasets` stores sound, video and PDFs as it does images."""
    starts = (b"RIFF", b"ID3", b"fLaC", b"OggS", b"%PDF", b"\x1aE\xdf\xa3", b"\xff\xfb")
    data = value.get("bytes") or b""
    return (
        data.startswith(starts)
        or data[4:8] == b"ftyp"
        or bool(_OTHER_MEDIA.search(value.get("path") or ""))
    )


def _without(source: Source, images: list[Key]) -> Source:
    """The same source, with these no longer among its fields."""
    names = {fold(".".join(key)) for key in images}
    field = tuple(name for name in source.reading.field if fold(name) not in names)
    return replace(source, reading=replace(source.reading, field=field))


def _in_map(key: Key, leaves: dict[Key, str]) -> bool:
    return any(leaves.get(key[:depth]) == "map" for depth in range(len(key)))


def _sample(batches: Batches, keys: list[Key], rows: int) -> list[Any]:
    records: list[Any] = []
    size = 0
    for batch in batches(list(dict.fromkeys(key[0] for key in keys))) if keys else ():
        taken = batch.slice(0, rows - len(records))
        records += _records(taken)
        size += batch.get_total_buffer_size() * len(taken) // max(len(batch), 1)
        if len(records) >= rows or size > _SAMPLE_BYTES:
            break
    return records


def _first_text(batches: Batches, keys: list[Key]) -> dict[Key, Column]:
    """A table is skipped only if there is no text in any of it."""
    for batch in batches(list(dict.fromkeys(key[0] for key in keys))) if keys else ():
        if any(each.null_count < len(each) for each in batch.columns):
            found = survey(_records(batch))
            if filled := {
                key: found[key]
                for key in keys
                if has_any_text(".".join(key), found.get(key, _NO_VALUES).values)
            }:
                return filled
    return {}


def _records(batch: Any) -> list[Any]:
    records: list[Any] = batch.to_pylist()
    has_maps = any("map<" in str(kind) for kind in batch.schema.types)
    return list(map(_with_dicts, records)) if has_maps else records


def _with_dicts(value: Any) -> Any:
    """pyarrow gives a map as a list of pairs."""
    if isinstance(value, dict):
        return {name: _with_dicts(inner) for name, inner in value.items()}
    if isinstance(value, list) and value and isinstance(value[0], tuple):
        return {str(plain(name)): _with_dicts(inner) for name, inner in value}
    return list(map(_with_dicts, value)) if isinstance(value, list) else value


def _leaves(kind: Any, key: Key) -> Iterator[tuple[Key, str]]:
    name = _kind(kind)
    if name == "list":
        yield from _leaves(kind.value_type, key)
    elif name == "struct":
        for field in kind:
            yield from _leaves(field.type, (*key, field.name))
    else:
        yield key, name


def _kind(kind: Any) -> str:
    types = library().types
    if types.is_dictionary(kind) or types.is_run_end_encoded(kind):
        inner = _kind(kind.value_type)
        return inner if inner in ("text", "binary") else "other"
    if types.is_struct(kind):
        return "file" if {field.name for field in kind} == {"bytes", "path"} else "struct"
    if types.is_integer(kind):
        return "whole number"
    return _KINDS.get(re.split(r"[<\[]", str(kind))[0], "other")


def _listed(keys: list[Key]) -> str:
    return listing([".".join(key) for key in keys])
