"""Find and measure the images in the columns of a Parquet or Arrow table."""

import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from ...billing.bill import Refusal
from ...error import MediaError
from ...media.measured import Clip, Image
from ...media.sources import measure_bytes
from ..source import Content, Media, Texts
from .records import Records, value_of
from .schema import Kind, Leaf

_IMAGE_START = re.compile(
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|RIFF....WEBP|BM....\0\0\0\0|II\*\0|MM\0\*|....ftyp(avi|hei|mif)",
    re.DOTALL,
)
# `datasets` stores sound, video and PDFs as it does images.
_OTHER_START = re.compile(rb"RIFF|ID3|fLaC|OggS|%PDF|\x1aE\xdf\xa3|\xff\xfb|....ftyp", re.DOTALL)
_OTHER_PATH = re.compile(r"\.(wav|mp3|flac|ogg|opus|m4a|mp4|mov|webm|mkv|avi|pdf)$", re.IGNORECASE)


class MediaColumns(NamedTuple):
    """A table's columns of bytes and files, by what their first rows hold.

    Attributes:
        blank: Those with no value yet, which may hold images further down.
        others: Those with files that are not images.
    """

    images: list[Leaf]
    blank: list[Leaf]
    others: list[Leaf]


def find_media(leaves: Sequence[Leaf], first_records: Sequence[Any]) -> MediaColumns:
    """Sort columns of bytes and files by what the first records hold in them."""
    found = MediaColumns([], [], [])
    for leaf in leaves:
        values = [value for record in first_records for value in _values(record, leaf) if value]
        if any(map(_is_image, values)):
            found.images.append(leaf)
        elif leaf.kind == Kind.FILE:
            (found.others if any(map(_is_other_file, values)) else found.images).append(leaf)
        elif not values:
            found.blank.append(leaf)
    return found


def has_image(rows: Records, leaf: Leaf) -> bool:
    return any(_is_image(value) for record in rows.records for value in _values(record, leaf))


def read_images(rows: Records, leaf: Leaf) -> Iterator[Content]:
    """Measure one column's images. Those that can't be measured become refusals."""
    images: list[Image | Clip] = []
    refusals: list[Refusal] = []
    image_rows, refused_rows = [], []
    for number, record in zip(rows.numbers, rows.records, strict=True):
        for value in _values(record, leaf):
            result = _measure(value, len(refusals))
            if isinstance(result, Refusal):
                refusals.append(result)
                refused_rows.append(number)
            else:
                images.append(result)
                image_rows.append(number)
    if images:
        yield Media(images, image_rows)
    if refusals:
        yield Texts([""] * len(refusals), refused_rows, [leaf.name] * len(refusals), refusals)


def _measure(value: Any, place: int) -> Image | Clip | Refusal:
    data = _bytes(value)
    if data is not None:
        try:
            return measure_bytes(data, "image")
        except MediaError as error:
            return Refusal(place, "unreadable", str(error))
    if value and value.get("path"):
        cause = "has only an image's path. Save the table with its bytes."
        return Refusal(place, "unreadable", cause)
    return Refusal(place, "empty", "has no image. Fill it in or leave the row out.")


def _values(record: Any, leaf: Leaf) -> Iterator[Any]:
    """Give a record's value in a column, or each of them if it is a list."""
    pending = [value_of(record, leaf.name)]
    while pending:
        value = pending.pop()
        if isinstance(value, list):
            pending += reversed(value)
        else:
            yield value


def _bytes(value: Any) -> bytes | None:
    data: bytes | None = value.get("bytes") if isinstance(value, dict) else value
    return data


def _is_image(value: Any) -> bool:
    return bool(_IMAGE_START.match(_bytes(value) or b""))


def _is_other_file(value: dict[str, Any]) -> bool:
    return bool(
        _OTHER_START.match(value["bytes"] or b"") or _OTHER_PATH.search(value["path"] or "")
    )
