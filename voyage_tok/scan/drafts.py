"""Write files so that a kill or a power cut leaves them whole, or leaves none.

They are drafted in a hidden folder, which a later run clears if this one dies, and then published.
"""

import errno
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

if sys.platform == "win32":
    import msvcrt
else:
    import fcntl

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


def publish(draft: Path, path: Path) -> Path:
    """Move a finished file to `path`. What is done after this can't reach the disk before it."""
    sync(draft)
    draft.replace(path)
    sync(path.parent)
    return path


def sync(path: Path) -> None:
    """Wait until a file's content, or the names in a folder, would outlive a power cut."""
    try:
        descriptor = os.open(path, os.O_RDWR if sys.platform == "win32" else os.O_RDONLY)
        try:
            os.fsync(descriptor)
            if sys.platform == "darwin":
                # There `fsync` gets the bytes only as far as the drive's cache.
                fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
        finally:
            os.close(descriptor)
    except OSError as error:
        # Windows opens no folder, and some network file systems can't sync one.
        if error.errno not in (errno.EACCES, errno.EINVAL, errno.ENOTSUP, errno.ENOTTY):
            raise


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
        msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
    else:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
