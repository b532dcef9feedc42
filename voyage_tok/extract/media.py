"""Measure images and clips from their headers."""

from ..media.sources import measure
from .source import Media, Source


def read_image(source: Source) -> list[Media]:
    return [Media([measure(source.file, source.size)])]


def read_video(source: Source) -> list[Media]:
    return [Media([measure(source.file, source.size, "video")])]
