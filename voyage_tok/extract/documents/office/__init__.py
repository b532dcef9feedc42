"""Read Word, PowerPoint, Excel, OpenDocument, RTF and EPUB as Markdown.

A library does the converting (`convert`). It passes over some ordinary features, so a small pass
for each format first rewrites those as features that it reads. A file with none of them reaches
the library untouched.
"""

from ....find.omission import SkipError
from ...isolation import isolated
from ...source import Content, Source
from .. import html, pdf
from ..disguises import exported_format
from ..document import Extraction, contents_of, whole

_DISGUISES = {"pdf": "a PDF", "html": "a web page", "mail": "a web archive"}


def read(source: Source) -> list[Content]:
    """Read an Office file or a book as one text."""
    return contents_of(extract(whole(source), source.reading.encoding))


def extract(data: bytes, encoding: str) -> Extraction:
    """Extract a file's text in the subprocess, by what it holds and not by what it is called."""
    disguise = exported_format(data)
    if not disguise:
        extraction = isolated(_parse, data, encoding)
        if not (extraction.text or extraction.gaps or extraction.notes):
            raise SkipError("is empty, apart from any page headers, footers or comments.")
        return extraction
    if disguise == "pdf":
        extraction = pdf.extract(data, len(data))
    elif disguise == "html":
        extraction = html.extract(data, encoding)
    else:
        from .. import mail  # Slow to import, and rarely needed.

        extraction = mail.extract(data, encoding)
    note = f"is {_DISGUISES[disguise]}, whatever its name, and was read as one."
    return extraction._replace(notes=[note, *extraction.notes])


def _parse(data: bytes, encoding: str) -> Extraction:
    from . import convert

    return convert.parse(data, encoding)
