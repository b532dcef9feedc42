"""Frame sizes and real frame counts, on MediaInfo."""

from typing import IO

from ..error import VideoProcessingError, VoyageError
from .measured import Clip
from .mediainfo import fields_of
from .mp4 import playback_of

_GENERAL = "Format", "CodecID", "IsTruncated", "VideoCount"
_SIZE = "Width", "Height", "FrameCount", "Source_FrameCount"
_TIMING = "Duration", "FrameRate", "FrameRate_Maximum", "FrameRate_Num", "FrameRate_Den"


def measure_clip(file: IO[bytes], size: int) -> Clip | None:
    """None if the file isn't a media container."""
    try:
        with fields_of(file, size) as field:
            container, brand, truncated, tracks = (field("general", name) for name in _GENERAL)
            width, height, frames, stored = (_number(field("video", name)) for name in _SIZE)
            milliseconds, rate, top_rate, numerator, denominator = (
                _number(field("video", name)) for name in _TIMING
            )
        playback = playback_of(file, size) if container == "MPEG-4" and not truncated else None
    except VoyageError:
        raise
    except Exception as error:  # Each kind of file, such as an archive's member, has its own.
        raise VideoProcessingError(f"can't be read as a video ({error}).") from error
    if not container:
        return None
    if truncated:
        raise VideoProcessingError("is cut off: it ends before its data does. Download it again.")
    if not _number(tracks):
        raise VideoProcessingError(f"has no video in it (its format is {container}). Leave it out.")
    if container == "MPEG-4":
        container = "QuickTime" if brand.strip() == "qt" else "MP4"
    frames = playback.frames if playback else stored or frames
    if not (width and height and frames):
        raise VideoProcessingError(
            "is a video that doesn't state its size or frame count. Save it again as an MP4."
        )
    # The SDK optimizes by ffprobe's figures: its guess at a varying rate, and whole microseconds.
    if top_rate > rate or not (rate or numerator):
        rate, seconds = playback.rate if playback else top_rate, milliseconds / 1000
    else:
        rate = numerator / denominator if numerator and denominator else rate
        seconds = round(frames / rate, 6) if rate else 0
    return Clip(int(width), int(height), container, size, int(frames), rate, seconds)


def _number(field: str) -> float:
    try:
        return max(float(field.partition(" / ")[0]), 0)
    except ValueError:
        return 0
