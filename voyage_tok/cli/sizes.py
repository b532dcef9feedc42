"""How much text a command is about to read."""

import math
import os
import stat
from contextlib import suppress


def size_of(paths: list[str]) -> float:
    """Give the bytes in these files, or math.inf if one is a pipe or is remote."""
    return sum(map(_size, paths))


def _size(path: str) -> float:
    with suppress(OSError, ValueError):
        status = os.stat(0 if path == "-" else path)
        if stat.S_ISREG(status.st_mode):
            return status.st_size
    return math.inf
