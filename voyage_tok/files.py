"""Paths from settings, and files that appear whole or not at all."""

import os
from contextlib import suppress
from pathlib import Path, PurePath
from urllib.parse import quote

from .error import InvalidRequestError

# Every page that we write has this near its start, so that a later run may replace it.
PAGE_MARK = '<meta name="generator" content="voyage-tok">'
_MARK_WITHIN = 500


def configured_path(given: object, setting: str) -> Path | None:
    """The path that was passed, or else the one in the setting's environment variable."""
    path = given or os.environ.get(f"VOYAGE_TOK_{setting.upper()}")
    if not path:
        return None
    if not isinstance(path, str | os.PathLike):
        raise InvalidRequestError(f"{setting} is {path!r}. Pass a path.")
    return Path(os.path.expanduser(path)).absolute()


def sqlite_uri(path: PurePath, mode: str) -> str:
    """The URI by which SQLite opens an absolute path, in the mode "ro", "rw" or "rwc".

    `Path.as_uri` makes the server of a Windows network path the URI's host, which SQLite refuses.
    Here the host is always empty, and the server stays in the path.
    """
    name = quote(os.fsencode(path.as_posix()), safe="/:")
    return f"file:///{name.removeprefix('/')}?mode={mode}"


def check_replaceable(path: Path, force: bool) -> None:
    """Refuse to write a page over anything but an earlier page of ours or an empty file."""
    if path.is_dir():
        raise InvalidRequestError(f"{path} is a folder. Name a file for the page.")
    if not path.exists():
        return
    if not path.is_file():
        raise InvalidRequestError(f"{path} is not an ordinary file. Name a file for the page.")
    if force:
        return
    with path.open("rb") as file:
        start = file.read(_MARK_WITHIN)
    if start and PAGE_MARK.encode() not in start:
        raise InvalidRequestError(
            f"{path} exists, and is not a page that voyage-tok wrote. "
            "Choose another name, or pass --force to replace it."
        )


def partial_beside(path: Path) -> Path:
    return path.with_name(f".{path.name}.{os.urandom(6).hex()}.partial")


def write_whole(path: Path, data: bytes) -> None:
    partial = partial_beside(path)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        partial.write_bytes(data)
        partial.replace(path)
    except OSError as error:
        raise OSError(f"{path} can't be written ({error.strerror}).") from error
    finally:
        with suppress(OSError):
            partial.unlink()
