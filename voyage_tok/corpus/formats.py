"""What a file's name says about its content."""

from typing import Literal

from ..display import without_secrets
from .storage import is_url

Format = Literal[
    "text", "unknown", "csv", "tsv", "json", "jsonl", "parquet", "pdf", "image", "video", "other"
]

_EXTENSIONS: dict[Format, str] = {
    "text": "txt text md markdown rst log html htm xml tex",
    "csv": "csv",
    "tsv": "tsv tab",
    "json": "json",
    "jsonl": "jsonl ndjson",
    "parquet": "parquet pq",
    "pdf": "pdf",
    "image": "png jpg jpeg jfif webp gif bmp tif tiff heic heif avif",
    "video": "mp4 m4v mov webm mkv avi",
    "other": "doc docx xls xlsx ppt pptx odt ods epub zip tar tgz 7z bz2 xz zst mp3 wav flac "
    "bin exe dll so pyc",
}
_FORMATS = {name: kind for kind, names in _EXTENSIONS.items() for name in names.split()}

# A file with no known extension is text (code, mostly) unless its content says otherwise.
TEXT_FORMATS = frozenset({"text", "unknown", "csv", "tsv", "json", "jsonl"})
TEXTLESS_FORMATS = frozenset({"image", "video", "other"})
READABLE_FORMATS = [kind for kind in _EXTENSIONS if kind != "other"]


def is_gzip(path: str) -> bool:
    return _name(path).endswith(".gz")


def format_of(path: str) -> Format:
    name = _name(path)
    _, dot, extension = name.removesuffix(".gz").rpartition(".")
    kind = _FORMATS.get(extension, "unknown") if dot else "unknown"
    return "other" if name.endswith(".gz") and kind not in TEXT_FORMATS else kind


def _name(path: str) -> str:
    """Without a URL's query, or the archive that it is chained to."""
    return (without_secrets(path).partition("::")[0] if is_url(path) else path).lower()
