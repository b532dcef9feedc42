"""What readers give."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from ..media.measured import Clip, Image


@dataclass(slots=True)
class Texts:
    """Whole texts. `rows` and `fields` say where each is from, and are empty for a document.

    A place in `flaws` holds an empty text, and the rule and cause of its having none.
    """

    texts: list[str]
    rows: Sequence[int] = ()
    fields: Sequence[str] = ()
    flaws: dict[int, tuple[str, str]] = field(default_factory=dict)


@dataclass(slots=True)
class LongText:
    """One document, too large to hold."""

    blocks: Iterator[str]


@dataclass(slots=True)
class Media:
    """Each image or clip is an input. `rows` are page numbers, if they are a PDF's."""

    media: Sequence[Image | Clip]
    rows: Sequence[int] = ()


@dataclass(slots=True)
class Lines:
    """How many lines a part of a file had, so that the next part's rows can be numbered."""

    count: int


Content = Texts | LongText | Media | Lines
