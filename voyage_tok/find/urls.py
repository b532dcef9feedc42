"""Take fsspec's URLs apart and put them together, without touching any file system."""

import re
from typing import NamedTuple

from ..display import without_secrets

_URL = re.compile(r"[a-z][a-z0-9+]+(://|::)")
_CACHES = re.compile(r"(?:(?:simplecache|filecache|blockcache|cached)(?:://)?::)*")
# These read a file that the rest of the chain names, which may be a bare local path.
_WRAPPERS = "zip", "tar", "libarchive", "reference", "dir"
AZURE = "az://", "abfs://", "abfss://"
_BUCKETS = "s3://", "s3a://", "gs://", "gcs://", "hf://", *AZURE


class UrlChain(NamedTuple):
    """The three parts of a URL such as simplecache::zip://docs::s3://bucket/a.zip.

    Attributes:
        caches: "simplecache::", or nothing.
        inner: "zip://docs", the link that has the path.
        outer: "::s3://bucket/a.zip", or nothing.
    """

    caches: str
    inner: str
    outer: str

    def with_inner(self, inner: str) -> str:
        return f"{self.caches}{inner}{self.outer}"


def is_url(path: str) -> bool:
    return "://" in path and _URL.match(path) is not None


def is_in_bucket(url: str) -> bool:
    """Whether it is in a store of objects, where each request is slow but many can run at once."""
    return url.startswith(_BUCKETS)


def without_caches(url: str) -> str:
    return _CACHES.sub("", url, count=1)


def chain_of(url: str) -> UrlChain:
    """Split a URL at its "::", but not at one in a name such as std::vector.md."""
    rest = without_caches(url)
    if next_link := re.search(r"::([a-z]+::)*[a-z][a-z0-9+]+://", rest):
        end = next_link.start()
    elif "::" in rest and rest.partition(":")[0] in _WRAPPERS:
        end = rest.rindex("::")
    else:
        end = len(rest)
    inner = rest[:end] if "://" in rest[:end] else f"{rest[:end]}://"
    return UrlChain(url.removesuffix(rest), inner, rest[end:])


def join(url: str, name: str) -> str:
    """The URL of something in a folder. A key with "//" has a folder whose name is empty."""
    chain = chain_of(url)
    folder = chain.inner if chain.inner.endswith("/") else f"{chain.inner}/"
    return chain.with_inner(folder + (name or "/"))


def shown(path: str) -> str:
    """A path or URL as reports give it: with no password, and no query that may hold a secret."""
    if not is_url(path) or re.search("https?://", path):
        return without_secrets(path)
    # Outside HTTP, a question mark that starts no query is part of a name.
    masked = re.sub(r"\?(?![^/]*=)", "\0", path)
    return without_secrets(masked).replace("\0", "?")


def last_name(url: str) -> str:
    return chain_of(shown(url)).inner.rstrip("/").rpartition("/")[2]
