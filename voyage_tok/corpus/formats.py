"""What a file's name says about its content."""

from typing import Literal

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
READABLE_FORMATS = [kind for kind in _EXTENSIONS if kind != "other"]


def is_gzip(path: str) -> bool:
    return path[-3:].lower() == ".gz"


def format_of(path: str) -> Format:
    name = path[:-3] if is_gzip(path) else path
    _, dot, extension = name.rpartition(".")
    kind = _FORMATS.get(extension.lower(), "unknown") if dot else "unknown"
    return "other" if is_gzip(path) and kind not in TEXT_FORMATS else kind
