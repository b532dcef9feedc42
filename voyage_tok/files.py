"""Paths from settings, and files that appear whole or not at all."""

import os
from contextlib import suppress
from pathlib import Path

from .error import InvalidRequestError


def configured_path(given: object, setting: str) -> Path | None:
    """The path that was passed, or else the one in the setting's environment variable."""
    path = given or os.environ.get(f"VOYAGE_TOK_{setting.upper()}")
    if not path:
        return None
    if not isinstance(path, str | os.PathLike):
        raise InvalidRequestError(f"{setting} is {path!r}. Pass a path.")
    return Path(os.path.expanduser(path)).absolute()


def write_whole(path: Path, data: bytes) -> None:
    partial = path.with_name(f".{path.name}.{os.urandom(6).hex()}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        partial.write_bytes(data)
        partial.replace(path)
    except OSError as error:
        raise OSError(f"{path} can't be written ({error.strerror}).") from error
    finally:
        with suppress(OSError):
            partial.unlink()
