"""Turn a file into its texts and images.

formats.py has the table of formats, and source.py what each reader is given and yields.
"""

from .formats import FORMATS, Format, format_named, format_of

__all__ = ["FORMATS", "Format", "format_named", "format_of"]
