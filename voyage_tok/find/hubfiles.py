"""Read a repository on the Hugging Face Hub at one commit, with no call to its API for each file.

The Hub limits such calls, and its own file system lists a folder to open any file in it.
"""

from typing import Any

from fsspec.spec import AbstractBufferedFile
from huggingface_hub import HfApi, constants, hf_hub_url
from huggingface_hub.utils import (  # type: ignore[attr-defined]
    build_hf_headers,
    hf_raise_for_status,
    http_backoff,
)


class HubCommits:
    """The commit at which one walk reads each branch or tag."""

    def __init__(self) -> None:
        self._commits: dict[tuple[str, str, str], str] = {}

    def pinned(self, filesystem: Any, path: str) -> str:
        """The same path in the commit that its revision has now, where nothing can change."""
        found = filesystem.resolve_path(path)
        revision = found.repo_type, found.repo_id, found.revision
        if revision not in self._commits:
            repository = HfApi(filesystem.endpoint, filesystem.token).repo_info(
                found.repo_id, repo_type=found.repo_type, revision=found.revision
            )
            self._commits[revision] = repository.sha or found.revision
        prefix = constants.REPO_TYPES_URL_PREFIXES.get(found.repo_type, "")
        return f"{prefix}{found.repo_id}@{self._commits[revision]}/{found.path_in_repo}".rstrip("/")


def download_url(filesystem: Any, path: str) -> str:
    """Where the file at a pinned path is served."""
    found = filesystem.resolve_path(path)
    return hf_hub_url(
        found.repo_id,
        found.path_in_repo,
        repo_type=found.repo_type,
        revision=found.revision,
        endpoint=filesystem.endpoint,
    )


class HubFile(AbstractBufferedFile):  # type: ignore[misc]
    """A file of known `size`, whose `path` is its `download_url`."""

    def _fetch_range(self, start: int, end: int) -> bytes:
        headers = build_hf_headers(token=self.fs.token) | {"Range": f"bytes={start}-{end - 1}"}
        timeout = constants.HF_HUB_DOWNLOAD_TIMEOUT
        reply = http_backoff("GET", self.path, headers=headers, timeout=timeout)
        hf_raise_for_status(reply)
        # A mirror may ignore the range.
        return reply.content if reply.status_code == 206 else reply.content[start:end]
