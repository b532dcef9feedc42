"""What a header says."""

from typing import NamedTuple


class Image(NamedTuple):
    """`format` and `size`, in bytes, are None for a picture that has yet to be encoded."""

    width: int
    height: int
    format: str | None = None
    size: int | None = None


class Clip(NamedTuple):
    width: int
    height: int
    format: str
    size: int | None
    frames: int
    frame_rate: float
    seconds: float

    @property
    def billed_frames(self) -> int:
        """The model takes frames in pairs, and a lone frame as a pair."""
        return max(2, self.frames // 2 * 2)
