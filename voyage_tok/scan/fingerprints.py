"""Digest files' contents, to tell which are as a manifest saw them.

Times are not trusted: a checkout changes them, and an edit need not.
"""

import hashlib
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from ..find import File
from ..version import __version__

_THREADS = 4
_BLOCK_BYTES = 1 << 20


def digests_of(files: list[File]) -> dict[str, bytes | None]:
    """Give each file's digest by its name, or None for one that can't be read twice, or at all."""
    # Threads help only where a file is large or far away.
    slow = {f.name: f for f in files if not f.version and (f.is_remote or f.size >= _BLOCK_BYTES)}
    threads = ThreadPoolExecutor(_THREADS)
    try:
        later = threads.map(_digest, slow.values())
        digests = {file.name: _digest(file) for file in files if file.name not in slow}
        return digests | dict(zip(slow, later, strict=True))
    finally:
        threads.shutdown(cancel_futures=True)


def had_digest(file: File, digest: bytes | None) -> bool:
    """Whether this release, or the one that wrote format 1, gives the file this digest."""
    return digest is not None and any(
        _digest(file, each) == digest for each in {__version__, "0.2.0"}
    )


def _digest(file: File, release: str = __version__) -> bytes | None:
    if file.is_stdin:
        return None
    # A later release may read the same bytes better, so it reads them again.
    content = hashlib.sha256(release.encode())
    if file.version:
        # A bucket's own name for the content, which spares a download.
        content.update(f"\0{file.version}".encode(errors="surrogatepass"))
        return content.digest()
    # Nothing is sent from here, so there is nothing to look for.
    file = file._replace(screened=False)
    if file.size < _BLOCK_BYTES and file.is_plain_local and (data := file.short_content()):
        content.update(data)
        return content.digest()
    # The reader meets the same fault, and reports it.
    with suppress(Exception):
        with file.open() as opened:
            while block := opened.read(_BLOCK_BYTES):
                content.update(block)
        return content.digest()
    return None
