"""Download one file from the Hugging Face Hub, through huggingface_hub and into its cache."""

import os
import time
from functools import partial
from pathlib import Path

from ..error import DownloadError
from ..transfer import explained
from .cache import CachedRepository
from .watch import HubRefusedError, UndeliveredError, Watch

TOKENIZER_FILE = "tokenizer.json"


def endpoint() -> str:
    return (os.environ.get("HF_ENDPOINT") or "https://huggingface.co").rstrip("/")


def offline_switch() -> str | None:
    """The variable that turns on offline mode, if one does."""
    return next(filter(_is_on, ("HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE")), None)


def download(cache: CachedRepository, filename: str, timeout: float, max_retries: int) -> bytes:
    """Only passing faults are retried: `max_retries` times, or when the Hub says how soon."""
    if variable := offline_switch():
        raise DownloadError(f"was not asked, because {variable} turns on offline mode")
    attempt, waited = 0, 0.0
    while True:
        pause = 0.25 * 2 ** min(attempt, 5)
        try:
            return _Download(cache, filename, timeout).run()
        except HubRefusedError as refusal:
            pause = max(pause, refusal.retry_after or 0)
            is_soon = refusal.retry_after is not None and waited + pause <= timeout
            may_retry = attempt < max_retries and (refusal.retry_after or 0) <= timeout
            if not (refusal.is_passing and (is_soon or may_retry)):
                raise
        except DownloadError:
            if attempt >= max_retries:
                raise
        time.sleep(pause)
        attempt, waited = attempt + 1, waited + pause


class _Download:
    def __init__(self, cache: CachedRepository, filename: str, timeout: float) -> None:
        self._cache = cache
        self._filename = filename
        self._timeout = timeout
        self._watch = Watch(timeout, cache.arriving_bytes)

    def run(self) -> bytes:
        try:
            return self._at_cached_commit()
        except HubRefusedError:
            raise
        except Exception as error:  # Ours, or from huggingface_hub, its HTTP client or its sign-in.
            is_ours = isinstance(error, DownloadError)
            cause = error if is_ours else explained(error, self._timeout, "could not be used")
            raise (UndeliveredError if self._watch.found else DownloadError)(str(cause)) from error

    def _at_cached_commit(self) -> bytes:
        """Asking for `main` would move the cache's `main`, and strand the files that it has."""
        commit = self._cache.commit
        try:
            return self._cached(commit or "main")
        except HubRefusedError as refusal:
            is_absent = refusal.code == "EntryNotFound" and self._filename != TOKENIZER_FILE
            if not commit or refusal.status != 404 or is_absent:
                raise
            is_plain = refusal.code is None
        if is_plain and self._has_tokenizer(commit):
            # A mirror's plain 404. In the Hub's own words, it is remembered in the cache.
            self._watch.headers_for_404 = {"x-error-code": "EntryNotFound", "x-repo-commit": commit}
            return self._cached(commit)
        # The cached commit is gone, or is from before the model had this tokenizer.
        return self._request("GET", "main", self._filename)

    def _cached(self, revision: str) -> bytes:
        from huggingface_hub import hf_hub_download
        from huggingface_hub.errors import FileMetadataError

        # A cached file is asked for only when it is damaged.
        damaged = self._cache.path(self._filename)
        call = partial(
            hf_hub_download,
            self._cache.repo,
            self._filename,
            revision=revision,
            endpoint=endpoint(),
            cache_dir=self._cache.folder,
            token=_token(),
            force_download=damaged is not None,
            tqdm_class=self._watch.progress_bar(),
        )
        try:
            before = damaged and damaged.read_bytes()
            data = Path(self._watch.run(call)).read_bytes()
        except (OSError, ValueError) as error:
            # The cache can't be written, or a plain file server names no commit to file it under.
            if getattr(error, "errno", None) or isinstance(error.__cause__, FileMetadataError):
                return self._request("GET", revision, self._filename)
            raise
        # Older versions of huggingface_hub don't replace a damaged file that isn't a link.
        return self._request("GET", revision, self._filename) if data == before else data

    def _has_tokenizer(self, commit: str) -> bool:
        try:
            self._request("HEAD", commit, TOKENIZER_FILE)
        except HubRefusedError as refusal:
            if refusal.status == 404:
                return False
            raise
        return True

    def _request(self, method: str, revision: str, filename: str) -> bytes:
        """Into memory, past the cache."""
        from huggingface_hub import get_session, hf_hub_url
        from huggingface_hub.utils import build_hf_headers  # type: ignore[attr-defined]

        def call() -> bytes:
            url = hf_hub_url(self._cache.repo, filename, revision=revision, endpoint=endpoint())
            headers = build_hf_headers(token=_token())
            reply = get_session().request(method, url, headers=headers, follow_redirects=True)
            return reply.raise_for_status().content

        return self._watch.run(call)


def _token() -> bool | None:
    """huggingface_hub reads the variable only as it is imported, which may be long ago."""
    return False if _is_on("HF_HUB_DISABLE_IMPLICIT_TOKEN") else None


def _is_on(variable: str) -> bool:
    return os.environ.get(variable, "").lower() in ("1", "on", "yes", "true")
