"""Where a model's files are: a local folder, or the Hub behind its cache."""

import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol, TypeVar

from ..display import scrubbed, without_secrets
from ..error import DownloadError, TokenizerError
from . import fetch
from .cache import CachedRepository
from .watch import HubRefusedError, UndeliveredError

T = TypeVar("T")
# Turns a file's bytes into a value, or raises ValueError if they are damaged.
Parser = Callable[[bytes], T]

_CONFIG_FILE = "tokenizer_config.json"
# These are fetched before the configuration, so a cache that has it can do chat offline.
_COMPANIONS = (
    "special_tokens_map.json",
    "added_tokens.json",
    "chat_template.jinja",
    "additional_chat_templates/tool_use.jinja",
)
CHAT_FILES = (*_COMPANIONS, _CONFIG_FILE)
_NO_ACCESS = (401, 403, 404)
_NOT_CACHED = "is not in the cache"

_OFFLINE_FIX = (
    "To work without the Hub, run `voyage-tok download {model} --to FOLDER` where it is "
    "reachable, and pass that folder as tokenizers= or VOYAGE_TOK_TOKENIZERS."
)


class Repository(Protocol):
    def read(self, filename: str, parse: Parser[T]) -> T:
        """A file the model must have."""

    def read_optional(self, filename: str, parse: Parser[T]) -> T | None:
        """None only if the file is known to be absent; not knowing is a TokenizerError."""


@dataclass(frozen=True)
class Folder:
    path: Path
    fix: str

    def read(self, filename: str, parse: Parser[T]) -> T:
        try:
            return parse((self.path / filename).read_bytes())
        except OSError as error:
            cause = f"can't be read ({error.strerror})"
            raise TokenizerError(f"{self.path / filename} {cause}. {self.fix}") from error
        except ValueError as error:
            cause = f"is damaged ({error})"
            raise TokenizerError(f"{self.path / filename} {cause}. {self.fix}") from error

    def read_optional(self, filename: str, parse: Parser[T]) -> T | None:
        return self.read(filename, parse) if os.path.lexists(self.path / filename) else None


@dataclass
class HubRepository:
    """The first of `repos` that has the file."""

    model: str
    repos: tuple[str, ...]
    timeout: float
    max_retries: int
    # So that a dead Hub is waited for only once, where the cache can do without it.
    _is_out_of_reach: bool = False

    def read(self, filename: str, parse: Parser[T]) -> T:
        return self._find(filename, parse, optional=False)[0]

    def read_optional(self, filename: str, parse: Parser[T]) -> T | None:
        return next(iter(self._find(filename, parse, optional=True)), None)

    def is_cached(self, filename: str) -> bool:
        return any(cache.path(filename) for cache in self._caches())

    def _caches(self) -> list[CachedRepository]:
        """One that holds a commit comes first: the model's other files are from there."""
        return sorted(map(CachedRepository, self.repos), key=lambda cache: not cache.commit)

    def _find(self, filename: str, parse: Parser[T], optional: bool) -> list[T]:
        """The parsed file, or nothing for an optional one that the model lacks."""
        caches = self._caches()
        state = _NOT_CACHED
        for cache in caches:
            if path := cache.path(filename):
                try:
                    with suppress(OSError):
                        return [parse(path.read_bytes())]
                except ValueError:
                    state = f"is damaged in the cache ({path})"
            elif optional and cache.has(filename) is False:
                return []
        if filename == _CONFIG_FILE and state == _NOT_CACHED and not fetch.offline_switch():
            for companion in _COMPANIONS:
                self.read_optional(companion, bytes)
        may_lack = optional and any(_seems_absent(cache, filename) for cache in caches)
        if may_lack and self._is_out_of_reach:
            return []
        try:
            return [parse(data) for data in self._download(filename, optional)]
        except ValueError as error:
            raise self._error(filename, state, f"sent a damaged file ({error}).") from error
        except DownloadError as error:
            if may_lack and not isinstance(error, UndeliveredError):
                self._is_out_of_reach = True
                return []
            raise self._error(filename, state, f"{str(error).rstrip('.')}.") from error

    def _download(self, filename: str, optional: bool) -> list[bytes]:
        refusals: dict[str, HubRefusedError] = {}
        for cache in self._caches():
            try:
                return [fetch.download(cache, filename, self.timeout, self.max_retries)]
            except HubRefusedError as refusal:
                if optional and refusal.status == 404 and refusal.code != "RepoNotFound":
                    return []
                refusals[cache.repo] = refusal
                if refusal.status not in _NO_ACCESS:
                    break
        raise _explain(refusals)

    def _error(self, filename: str, state: str, cause: str) -> TokenizerError:
        address = without_secrets(fetch.endpoint())
        return TokenizerError(
            f"{filename} of {self.model} {state}, and the Hub at {address} {scrubbed(cause)} "
            + _OFFLINE_FIX.format(model=self.model)
        )


def _seems_absent(cache: CachedRepository, filename: str) -> bool:
    """Whether the cache stands for the whole model, if the Hub can't be asked about a file.

    transformers and snapshot_download don't record every absence. They fetch all that chat needs,
    and leave files that we never ask for. In offline mode the configuration is evidence enough.
    """
    if cache.has(filename) or cache.has(_CONFIG_FILE) is None:
        return False
    filled_by_another = cache.names() - {fetch.TOKENIZER_FILE, *CHAT_FILES}
    return bool(filled_by_another or (fetch.offline_switch() and filename in CHAT_FILES))


def _explain(refusals: dict[str, HubRefusedError]) -> DownloadError:
    answers = ", ".join(f"HTTP {refusal.status} for {repo}" for repo, refusal in refusals.items())
    *_, last = refusals.values()
    if all(refusal.status == 404 for refusal in refusals.values()):
        return DownloadError(f"has no such file or model ({answers}: not found). Check the name")
    if last.status in _NO_ACCESS:
        return DownloadError(
            f"refused access ({answers}). Check the name; if the model is gated, set HF_TOKEN"
        )
    cause = "refused: too many requests" if last.status == 429 else "failed"
    if last.retry_after:
        return UndeliveredError(
            f"{cause} ({answers}). Try again in {last.retry_after:,} s, or raise timeout to wait"
        )
    return UndeliveredError(f"{cause} ({answers}). Try again later, or raise max_retries")
