"""Hidden folders for files that are still being written, which a later run clears after a kill."""

import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_PREFIX = ".partial-"
# Its run holds it locked. The system lets go however that run ends.
_LOCK_NAME = ".voyage-tok.lock"


@contextmanager
def draft_folder(parent: Path) -> Iterator[Path]:
    """Make a folder in `parent` that lasts until leaving, and remove those of killed runs."""
    parent.mkdir(parents=True, exist_ok=True)
    for lock in list(parent.glob(f"{_PREFIX}*/{_LOCK_NAME}")):
        if _is_abandoned(lock):
            shutil.rmtree(lock.parent, ignore_errors=True)
    with (
        tempfile.TemporaryDirectory(prefix=_PREFIX, dir=parent) as folder,
        Path(folder, _LOCK_NAME).open("wb", buffering=0) as held,
    ):
        # Some file systems have no locks. There no run can take this folder for abandoned.
        with suppress(OSError):
            _lock(held.fileno())
            held.write(b"locked\n")
        yield Path(folder)


def _is_abandoned(lock: Path) -> bool:
    with suppress(OSError):
        # An empty one is about to be locked.
        if lock.stat().st_size:
            with lock.open("r+b") as file:
                _lock(file.fileno())
            return True
    return False


def _lock(descriptor: int) -> None:
    """Lock the open file, or raise OSError if another run has."""
    if sys.platform == "win32":
        import msvcrt

        msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
    else:
        import fcntl

        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
