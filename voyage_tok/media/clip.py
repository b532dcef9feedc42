"""Frame sizes and real frame counts, on MediaInfo."""

from typing import IO

from ..error import VideoProcessingError
from .measured import Clip

# A template spares building and parsing the whole XML report.
_REPORT = (
    "General;%Format%|%CodecID%|%IsTruncated%\\n\r\n"
    "Video;%Width%|%Height%|%FrameCount%|%Source_FrameCount%|%Duration%|%FrameRate%"
    "|%FrameRate_Maximum%|%FrameRate_Num%|%FrameRate_Den%\\n"
)


def measure_clip(file: IO[bytes], size: int) -> Clip | None:
    """None if the file isn't a media container."""
    from pymediainfo import MediaInfo

    try:
        report = MediaInfo.parse(file, output=_REPORT, parse_speed=0, buffer_size=16_384)
    except (OSError, OverflowError, ValueError) as error:
        raise VideoProcessingError(f"can't be read as a video ({error}).") from error
    general, *tracks = report.strip("\n").split("\n")
    container, *_, brand, truncated = general.split("|") if "|" in general else ("", "", "")
    if not container:
        return None
    if truncated:
        raise VideoProcessingError("is cut off: it ends before its data does. Download it again.")
    if not tracks:
        raise VideoProcessingError(f"has no video in it (its format is {container}). Leave it out.")
    if container == "MPEG-4":
        container = "QuickTime" if brand.strip() == "qt" else "MP4"
    width, height, frames, stored, milliseconds, rate, top_rate, numerator, denominator = (
        _number(field) for field in tracks[0].split("|")
    )
    if stored:
        # With an edit list, the stated count is rounded from a duration that includes any gap.
        frames = min(
            frames, stored, max(1, int(milliseconds * rate / 1000 + 0.05)) if rate else frames
        )
    if not (width and height and frames):
        raise VideoProcessingError(
            "is a video that doesn't state its size or frame count. Save it again as an MP4."
        )
    # The SDK optimizes by ffprobe's figures: the top rate if it varies, and whole microseconds.
    if top_rate > rate or not (rate or numerator):
        rate, seconds = top_rate, milliseconds / 1000
    else:
        rate = numerator / denominator if numerator and denominator else rate
        seconds = round(frames / rate, 6) if rate else 0
    return Clip(int(width), int(height), container, size, int(frames), rate, seconds)


def _number(field: str) -> float:
    try:
        return max(float(field.partition(" / ")[0]), 0)
    except ValueError:
        return 0
