"""A catalogue entry."""

import datetime
from dataclasses import dataclass
from decimal import Decimal
from typing import Literal

Kind = Literal["embedding", "contextualized", "rerank", "multimodal"]
InputType = Literal["query", "document"]


@dataclass(frozen=True)
class PixelRule:
    """How images, or the frames of a clip, become tokens."""

    min_pixels: int
    max_pixels: int
    pixels_per_token: int

    def __post_init__(self) -> None:
        if not 0 <= self.min_pixels <= self.max_pixels or self.pixels_per_token < 1:
            raise ValueError("min_pixels must not pass max_pixels, and pixels_per_token be over 0")

    def pixels(self, width: int, height: int, frames: int = 1) -> int:
        return max(self.min_pixels, min(self.max_pixels, width * height)) * frames

    def tokens(self, pixels: int) -> int:
        return pixels // self.pixels_per_token


@dataclass(frozen=True)
class Prompt:
    """What the server puts in front of an input that has an `input_type`."""

    text: str
    tokens: int


@dataclass(frozen=True, kw_only=True)
class Model:
    """One model's limits, prices and billing rules. docs/catalogue.md explains each field."""

    name: str
    kind: Kind
    status: Literal["current", "legacy", "deprecated", "open weights"]
    deprecated_on: datetime.date | None = None
    retired_on: datetime.date | None = None
    replacement: str | None = None
    tokenizer: str = "unknown"
    tokenizer_of: str | None = None

    context: int
    request_tokens: int
    request_inputs: int
    request_chunks: int | None = None
    query_tokens: int | None = None
    tokens_per_minute: int | None = None
    requests_per_minute: int

    dimension: int | None = None
    dimensions: tuple[int, ...] = ()
    quantizes: bool = False

    price: Decimal | None = None
    pixel_price: Decimal | None = None
    batch_discount: Decimal | None = None
    free_tokens: int = 0
    free_pixels: int = 0

    query_prompt: Prompt
    document_prompt: Prompt
    merged_prompts: tuple[InputType, ...] = ()
    extra_tokens: int = 0

    image: PixelRule | None = None
    video: PixelRule | None = None
    image_pixel_limit: int
    media_byte_limit: int
    image_formats: tuple[str, ...]
    video_formats: tuple[str, ...]

    checked: datetime.date
    sources: tuple[str, ...] = ()
    one_source: tuple[str, ...] = ()
    inferred: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if name in _LIMITS and value is not None and value < 1:
                raise ValueError(f"{name} must be at least 1")
            if isinstance(value, Decimal) and not (value.is_finite() and value >= 0):
                raise ValueError(f"{name} must be a number, 0 or more")
        if self.batch_discount and self.batch_discount > 1:
            raise ValueError("batch_discount must be a share from 0 to 1, such as 0.33")
        if self.kind == "multimodal" and self.image is None:
            raise ValueError("a multimodal model needs an image rule")
        if self.kind == "multimodal" and self.price is not None and self.pixel_price is None:
            raise ValueError("a multimodal model with a price needs a pixel_price too")

    @property
    def notice(self) -> str | None:
        """One sentence on the model's end of life, or None if none is announced."""
        today = datetime.datetime.now(datetime.UTC).date()
        events = ["is deprecated"] if self.status == "deprecated" and not self.deprecated_on else []
        for event, day in (("deprecated", self.deprecated_on), ("retired", self.retired_on)):
            if day:
                events.append(f"{'was' if day <= today else 'will be'} {event} on {day}")
        if not events:
            return None
        advice = f"; its replacement is {self.replacement}" if self.replacement else ""
        return f"{self.name} {' and '.join(events)}{advice}."

    def prompt(self, input_type: InputType) -> Prompt:
        return self.query_prompt if input_type == "query" else self.document_prompt


_LIMITS = {
    "context",
    "dimension",
    "request_tokens",
    "request_inputs",
    "request_chunks",
    "query_tokens",
    "tokens_per_minute",
    "requests_per_minute",
}
