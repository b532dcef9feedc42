"""Check the zip of an Office file or a book: its library passes over a damaged part in silence."""

import io
import posixpath
import re
import zipfile
import zlib
from collections.abc import Iterator
from html import unescape
from urllib.parse import unquote

from ....error import InvalidRequestError
from ..document import ENCRYPTED, damaged

# The XML of real documents packs up to about 25 to 1.
_MAX_RATIO, _FREE_BYTES = 200, 32_000_000
_TEXT_PART = re.compile(
    r"(?:word/(?:document|footnotes|endnotes)|ppt/(?:slides|notesSlides)/\w+"
    r"|xl/(?:worksheets/\w+|sharedStrings|workbook)|content)\.xml"
)
_CHAPTERS = ".xhtml", ".html", ".htm"
_MARKUP = ".xml", ".rels", ".opf", *_CHAPTERS
_LISTS_OF_PARTS = "ppt/_rels/presentation.xml.rels", "xl/_rels/workbook.xml.rels", ".opf"
_LISTED = re.compile(r'<(?:Relationship|item)\s[^<>]*(?:Target|href)="([^":#]+)"')
_HIDDEN = re.compile(rb'<(?:row|col|sheet) [^>]*(?:hidden="(?:1|true)"|state="(?:veryH|h)idden")')
_ROOT = re.compile(rb"<([\w:]+)([^>]*)>")


def check(data: bytes) -> bool:
    """Raise if a zip is damaged. Return whether it hides sheets, rows or columns."""
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as package:
            _check_size(package, len(data))
            hides_cells = False
            for name, part in _parts(package):
                if name.startswith("xl/") and b"idden" in part and _HIDDEN.search(part):
                    hides_cells = True
            return hides_cells
    except (zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise damaged(error) from None


def _check_size(package: zipfile.ZipFile, size: int) -> None:
    parts = package.infolist()
    most = max(_FREE_BYTES, size * _MAX_RATIO)
    if sum(each.file_size for each in parts if each.filename.endswith(_MARKUP)) > most:
        raise InvalidRequestError(
            f"unpacks to over {_MAX_RATIO} times its size, the limit. "
            "If that is intended, export it as text."
        )


def _parts(package: zipfile.ZipFile) -> Iterator[tuple[str, bytes]]:
    """Give the parts that hold the text, each found to be there and whole."""
    names = {name.lower() for name in package.namelist()}
    for name in package.namelist():
        if name.endswith(_LISTS_OF_PARTS):
            folder = posixpath.dirname(name).removesuffix("/_rels")
            for target in _LISTED.findall(package.read(name).decode(errors="replace")):
                path = posixpath.normpath(posixpath.join(folder, unquote(unescape(target))))
                path = path.lstrip("/")
                if path.isascii() and _holds_text(path) and path.lower() not in names:
                    raise zipfile.BadZipFile(f"it lacks {path}")
        elif _holds_text(name):
            if _is_whole(name, part := package.read(name)):
                yield name, part
            elif _is_encrypted(package):
                raise InvalidRequestError(ENCRYPTED)
            else:
                raise zipfile.BadZipFile(f"{name} is cut off or garbled")


def _is_encrypted(package: zipfile.ZipFile) -> bool:
    names, manifest = package.namelist(), "META-INF/manifest.xml"
    return "META-INF/encryption.xml" in names or (
        manifest in names and b":encryption-data" in package.read(manifest)
    )


def _holds_text(name: str) -> bool:
    is_chapter = name.endswith(_CHAPTERS) and not name.startswith(("word/", "__MACOSX/"))
    return is_chapter or bool(_TEXT_PART.fullmatch(name))


def _is_whole(name: str, part: bytes) -> bool:
    if part.startswith((b"\xff\xfe", b"\xfe\xff")):
        return True
    # A chapter may be loose HTML.
    if name.endswith(_CHAPTERS):
        return part[:1_024].lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"<")
    root = _ROOT.search(part)
    return root is not None and (root[2].endswith(b"/") or b"</" + root[1] in part[-1_024:])
