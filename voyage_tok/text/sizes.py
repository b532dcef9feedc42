"""What a caller's size hint says about the engine that will serve it soonest."""

import math
from typing import Any, Literal

from .pruning import MAX_BYTES

# tokenizers 0.23 gets through this much in the time that fastokens takes longer to load.
_SHORT_BYTES = 2_000_000
# From here on fastokens, with its cache of words warm, has made up for loading later than 1.x.
BULK_BYTES = 250_000_000
# The hint for calls that are mostly made in loops.
ORDINARY_BYTES = 10_000_000
# The hint of a meter, whose every call keeps a request waiting.
SERVICE = -1.0
_SAMPLES = 16


Job = Literal["unknown", "page", "short", "ordinary", "bulk", "stream", "service"]


def job_of(size: float | None) -> Job:
    if size is None:
        return "unknown"
    if size == SERVICE:
        return "service"
    if size <= _SHORT_BYTES:
        return "page" if size <= MAX_BYTES else "short"
    if size < BULK_BYTES:
        return "ordinary"
    return "bulk" if size < math.inf else "stream"


def bulk_size(texts: Any) -> float | None:
    """The hint for an input that is in memory, if it is plainly bulk."""
    size = 0
    if type(texts) is list and len(texts) < _SAMPLES:
        # Judged by its first text, to keep a small call quick.
        size = len(texts) * len(texts[0]) if texts and type(texts[0]) is str else 0
    elif isinstance(texts, str):
        size = len(texts)
    elif isinstance(texts, list | tuple) or _is_column(texts):
        step = len(texts) // _SAMPLES + 1
        size = step * sum([len(text) for text in texts[::step] if isinstance(text, str)])
    return BULK_BYTES if size >= BULK_BYTES else None


def _is_column(texts: object) -> bool:
    """A NumPy array or a pandas Series. Lazy arrays, which are slow to read, lack `tolist`."""
    return getattr(texts, "ndim", 0) == 1 and hasattr(texts, "tolist")
