"""Read a PDF, on pypdfium2: as its text, or as the sizes of its pages for a multimodal model.

The other modules here import the library, so only the subprocess imports them.
"""

import io
import math
import os

from ....media.measured import Image
from ...isolation import isolated
from ...source import Content, Media, Source
from ..document import Extraction, contents_of, whole

_POINTS_PER_INCH = 72


def read(source: Source) -> list[Content]:
    """Read a PDF as one text or, if the model takes images, as an image for each page."""
    stored = _local_path(source) or whole(source)
    size = len(stored) if isinstance(stored, bytes) else source.size
    if not source.images:
        return contents_of(extract(stored, size))
    dpi = source.reading.pdf_dpi
    sizes = isolated(_page_sizes, stored, size=size)
    images = [Image(_pixels(width, dpi), _pixels(height, dpi)) for width, height in sizes]
    return [Media(images, range(1, len(images) + 1))]


def extract(stored: str | bytes, size: int) -> Extraction:
    """Extract a PDF's text in the subprocess, from its path or its `size` bytes."""
    return isolated(_parse, stored, size, size=size)


def _parse(stored: str | bytes, size: int) -> Extraction:
    from . import file

    return file.parse(stored, size)


def _page_sizes(stored: str | bytes) -> list[tuple[float, float]]:
    from . import file

    return file.page_sizes(stored)


def _local_path(source: Source) -> str | None:
    """Give the path of a file on disk. PDFium then reads only what it needs, at any size."""
    raw = getattr(source.file, "raw", None)
    if source.size and isinstance(raw, io.FileIO) and isinstance(raw.name, str):
        path = os.path.realpath(raw.name)
        # Such a name as /dev/fd/3 means another file to another process.
        if os.path.isfile(path) and not path.startswith("/dev/fd/"):
            return path
    return None


def _pixels(points: float, dpi: int) -> int:
    # Without the rounding, a float's error could add a pixel.
    return math.ceil(round(points * dpi / _POINTS_PER_INCH, 3))
