"""Read one file's text as it is stored, for the commands that count or cut a single text."""

import os
from collections.abc import Callable, Iterable, Iterator

from ..error import InvalidRequestError
from ..find import File, named_file
from ..find.omission import omission
from .decoding import BinaryFileError, byte_blocks, find_encoding, text_blocks, without_nul_runs
from .formats import format_of

Recut = Callable[[Iterator[str]], Iterable[str]]
_USE_ESTIMATE = "`voyage-tok estimate` (scan) reads folders, archives, documents and datasets."


def read_text(
    path: str | os.PathLike[str], encoding: str = "utf-8", through: Recut = iter
) -> Iterator[str]:
    """The text of a file, an fsspec URL or "-", unpacked but not extracted, a block at a time.

    The blocks pass `through` a function such as `Client.recut`. Every error names the file.
    """
    find_encoding(encoding)
    return _blocks(named_file(os.fsdecode(path)), encoding, through)


def _blocks(file: File, encoding: str, through: Recut) -> Iterator[str]:
    name = "Standard input" if file.is_stdin else file.path
    if not file.is_stdin and os.path.isdir(file.location):
        raise InvalidRequestError(f"{name} is a directory. {_USE_ESTIMATE}")
    try:
        with file.open() as opened:
            # A PDF may be all ASCII, and would pass for text.
            if format_of(file.extension).holds == "pages":
                raise InvalidRequestError(f"is not plain text. {_USE_ESTIMATE}")
            yield from through(without_nul_runs(text_blocks(byte_blocks(opened), encoding)))
    except BinaryFileError as error:
        raise InvalidRequestError(f"{name} is binary, not text. {_USE_ESTIMATE}") from error
    except Exception as error:  # Remote file systems and codecs raise their own kinds.
        raise InvalidRequestError(f"{name} {omission(error).reason}") from error
