"""Where programs written for the official SDK look for `Video`."""

from .media.video import Video

__all__ = ["Video"]
