"""Find the files under some paths, and open them wherever and however they are stored.

`walk.Walker` takes each path to `named`, and `descent` goes down its folders. A `tree` is the
`disk`, a `remote` file system, or one of the `archives`. `selection` decides by name what is read.
The result is a `File`, whose `open` undoes `compression` and has its content looked at by `screen`.
"""

from .file import File, named_file, release

__all__ = ["File", "named_file", "release"]
