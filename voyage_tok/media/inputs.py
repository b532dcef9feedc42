"""Take a multimodal input apart, in either of the SDK's forms, and measure its media."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ..catalog import Model
from ..error import InvalidRequestError, MediaError, VideoProcessingError
from .dataurl import measure_data_url
from .image import from_pil
from .measured import Clip, Image
from .remote import Fetcher
from .sources import Expected, measure, measure_bytes, measure_file, measure_path
from .video import Video

# Media that can't be measured stay in place as their error: `estimate` lists it, others raise it.
Segment = str | Image | Clip | MediaError

BY_URL, INLINE = 1, 2

SHAPE = (
    "a list of inputs, each a list of text, images and video, such as [['a caption', image]], "
    "or a dict such as {'content': [{'type': 'text', 'text': 'a caption'}]}"
)
_SEQUENCES = (list, tuple)
_MAPPINGS = (dict, Mapping)  # dict first, as the check of an abstract class is slow.
_MEDIA_TYPES: dict[str, tuple[Expected, int]] = {
    "image_base64": ("image", INLINE),
    "video_base64": ("video", INLINE),
    "image_url": ("image", BY_URL),
    "video_url": ("video", BY_URL),
}


@dataclass(slots=True)
class Parsed:
    original: Any
    segments: list[Segment]
    text: str
    # BY_URL and INLINE, or-ed together; 0 without media.
    transport: int


@dataclass(frozen=True)
class Parser:
    model: Model
    fetcher: Fetcher | None

    def parse(self, index: int, item: Any) -> Parsed:
        is_list = isinstance(item, _SEQUENCES)
        if is_list and len(item) == 1 and isinstance(item[0], str):
            return Parsed(item, item, item[0], 0)
        parts = item if is_list else item.get("content") if isinstance(item, _MAPPINGS) else None
        if not parts or not isinstance(parts, _SEQUENCES):
            raise _wrong_shape(index, item)
        segments: list[Segment] = []
        text, transport = "", 0
        for part in parts:
            kind, value = (None, part) if is_list else _typed(part, index, len(segments))
            if kind is None and isinstance(value, str):
                text += value
            else:
                transport |= _MEDIA_TYPES[kind][1] if kind else INLINE
                try:
                    value = self._media(kind, value)
                except MediaError as error:
                    value = error
                except InvalidRequestError as error:
                    raise InvalidRequestError(f"{position(index, len(segments))} {error}") from None
            segments.append(value)
        return Parsed(item, segments, text, transport)

    def _media(self, kind: str | None, value: Any) -> Image | Clip:
        media = self._encoded(kind, value) if kind else _from_object(value)
        if isinstance(media, Image):
            return media
        if self.model.video is None:
            raise VideoProcessingError(
                f"is a video, and {self.model.name} takes none. Use voyage-multimodal-3.5."
            )
        return media.as_sent(self.model.video) if isinstance(media, Video) else media

    def _encoded(self, kind: str, value: str) -> Image | Clip:
        expected, transport = _MEDIA_TYPES[kind]
        if transport == INLINE:
            return measure_data_url(value, expected)
        if self.fetcher is None:
            raise InvalidRequestError(
                "is a URL, and nothing is fetched unasked. To read its header, pass "
                "Client(http_client=httpx.Client(follow_redirects=True))."
            )
        with self.fetcher.open(value) as (file, size):
            return measure(file, size, expected)


def position(index: int, segment: int) -> str:
    return f"The input at index {index}, segment {segment},"


def _from_object(value: Any) -> Image | Clip | Video:
    if isinstance(value, Video):
        return value
    if image := from_pil(value):
        return image
    if isinstance(value, os.PathLike):
        return measure_path(value)
    if isinstance(value, bytes | bytearray | memoryview):
        return measure_bytes(value)
    if hasattr(value, "read"):
        return measure_file(value)
    if hasattr(value, "to_bytes") and hasattr(value, "num_frames"):  # The official SDK's Video.
        return measure_bytes(value.to_bytes(), "video")
    raise InvalidRequestError(
        f"is of type {type(value).__name__}. Pass a str, a PIL image, a Video, a Path, bytes or "
        "a binary file; typed segments go inside {'content': [...]}."
    )


def _typed(part: Any, index: int, number: int) -> tuple[str | None, str]:
    """A segment's media type, or None for text, and its value."""
    kind = part.get("type") if isinstance(part, _MAPPINGS) else None
    if not (kind == "text" or (isinstance(kind, str) and kind in _MEDIA_TYPES)):
        raise InvalidRequestError(
            f"{position(index, number)} has the type {kind!r}. Pass a dict whose 'type' is one of "
            f"text, {', '.join(_MEDIA_TYPES)}."
        )
    value = part.get(kind)
    if not isinstance(value, str) or len(part) != 2:
        raise InvalidRequestError(
            f"{position(index, number)} has the keys {list(part)}, and {type(value).__name__} "
            f"under {kind!r}. Pass exactly {{'type': {kind!r}, {kind!r}: a str}}."
        )
    return None if kind == "text" else kind, value


def _wrong_shape(index: int, item: object) -> InvalidRequestError:
    if isinstance(item, _MAPPINGS):
        cause = "has no list of segments under 'content', or an empty one"
    else:
        cause = "is empty" if isinstance(item, _SEQUENCES) else f"is of type {type(item).__name__}"
    return InvalidRequestError(f"The input at index {index} {cause}. Pass {SHAPE}.")
