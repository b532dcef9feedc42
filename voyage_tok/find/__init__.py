"""Find the files under some paths, and open them wherever and however they are stored."""

from .file import File, named_file, release

__all__ = ["File", "named_file", "release"]
