"""The zip of an Office file or a book: check that it is whole, and pack it again with changes.

The check is needed because the library passes over a damaged part in silence.
"""

import io
import posixpath
import re
import zipfile
import zlib
from collections.abc import Iterator
from html import unescape
from urllib.parse import unquote

from ....error import InvalidRequestError
from ..document import ENCRYPTED

SIGNATURE = b"PK\3\4"
# A damaged directory can name a place before the file's start, or a method that doesn't exist.
ZIP_ERRORS = zipfile.BadZipFile, zlib.error, EOFError, ValueError, NotImplementedError
# The XML of real documents packs up to about 25 to 1.
_MAX_RATIO = 200
_ALWAYS_ALLOWED_BYTES = 32_000_000
_TEXT_PART = re.compile(
    r"(?:word/(?:document\d?|footnotes|endnotes)|ppt/(?:slides|notesSlides)/\w+"
    r"|xl/(?:worksheets/\w+|sharedStrings|workbook)|content)\.xml"
)
_CHAPTERS = ".xhtml", ".html", ".htm"
_MARKUP = ".xml", ".rels", ".opf", *_CHAPTERS
_LISTS_OF_PARTS = (
    "ppt/_rels/presentation.xml.rels",
    "xl/_rels/workbook.xml.rels",
    "xl/_rels/workbook.bin.rels",
    ".opf",
)
_LINK = re.compile(r"<(?:\w+:)?(?:Relationship|item)\s[^<>]*>")
_LINK_ID = re.compile(r"""\s[Ii]d=["']([^"']*)""")
# A colon makes it a URL.
_LINK_TARGET = re.compile(r"""\s(?:Target|href)=(["'])((?:(?!\1)[^:#])+)\1""")
_ROOT = re.compile(rb"<([\w:]+)([^>]*)>")


class Package:
    """An open zip whose parts can be replaced. If damaged, it raises one of `ZIP_ERRORS`.

    Attributes:
        text_parts: The parts that hold the text, by name. `replace` keeps them current.
    """

    def __init__(self, data: bytes) -> None:
        self._data = data
        self._zip = zipfile.ZipFile(io.BytesIO(data))
        # Office finds a part whatever its slashes and letter case. The library doesn't.
        self._entries = {each.filename.replace("\\", "/"): each for each in self._zip.infolist()}
        self._replaced: dict[str, bytes] = {}
        self._check_size()
        self._find_listed_parts()
        self.text_parts = {
            name: self._read_whole(name) for name in self._entries if _holds_text(name)
        }

    def __contains__(self, name: str) -> bool:
        return name in self._entries

    def __iter__(self) -> Iterator[str]:
        return iter(self._entries)

    def read(self, name: str) -> bytes:
        """Give a part as it was stored, or b"" if there is none."""
        return self._zip.read(self._entries[name]) if name in self._entries else b""

    def links(self, name: str) -> dict[str, str]:
        """Give the names of the parts that a part refers to, by each reference's id."""
        folder, file = posixpath.split(name)
        # A book's list of parts holds its references itself.
        return self._links_in(name if name.endswith(".opf") else f"{folder}/_rels/{file}.rels")

    def listed_parts(self, name: str, reference: re.Pattern[str]) -> list[bytes]:
        """Give the text parts that a part lists, in its order. `reference` captures each id."""
        links = self.links(name)
        keys = reference.findall(self.read(name).decode(errors="replace"))
        return [self.text_parts.get(links.get(key, ""), b"") for key in keys]

    def replace(self, name: str, part: bytes) -> None:
        """Have `packed` give this content for a part."""
        stored = self.text_parts.get(name)
        if part != stored:
            self._replaced[name] = part
        if stored is not None:
            self.text_parts[name] = part

    def packed(self) -> bytes:
        """Give the zip for the library: the very bytes that came, if nothing has changed."""
        renamed = [name for name, entry in self._entries.items() if name != entry.filename]
        changed = {name: self.read(name) for name in renamed} | self._replaced
        if not changed:
            return self._data
        # Appending writes the zip's directory anew, and leaves the other parts compressed.
        with zipfile.ZipFile(out := io.BytesIO(self._data), "a") as packed:
            packed.filelist[:] = [
                each for name, each in self._entries.items() if name not in changed
            ]
            packed.NameToInfo.clear()
            for name, part in changed.items():
                packed.writestr(zipfile.ZipInfo(name), part)
        return out.getvalue()

    def _check_size(self) -> None:
        sizes = (each.file_size for name, each in self._entries.items() if name.endswith(_MARKUP))
        if sum(sizes) > max(_ALWAYS_ALLOWED_BYTES, len(self._data) * _MAX_RATIO):
            raise InvalidRequestError(
                f"unpacks to over {_MAX_RATIO} times its size, the limit. "
                "If that is intended, export it as text."
            )

    def _find_listed_parts(self) -> None:
        """Check that each listed slide, sheet or chapter is there, and name it as it is listed."""
        by_lower_case = {name.lower(): name for name in self._entries}
        for listing in [name for name in self._entries if name.endswith(_LISTS_OF_PARTS)]:
            for name in self._links_in(listing).values():
                if name in self._entries:
                    continue
                if by_lower_case.get(name.lower()) in self._entries:
                    self._entries[name] = self._entries.pop(by_lower_case[name.lower()])
                # Zips differ in how they encode other names, so the library may yet find those.
                elif name.isascii() and _holds_text(name):
                    raise zipfile.BadZipFile(f"it lacks {name}")

    def _links_in(self, listing: str) -> dict[str, str]:
        """Give the names of the parts that a list of references points at, by their ids."""
        folder = posixpath.dirname(listing).removesuffix("/_rels")
        links = {}
        for link in _LINK.findall(self.read(listing).decode(errors="replace")):
            if (key := _LINK_ID.search(link)) and (target := _LINK_TARGET.search(link)):
                path = posixpath.join(folder, unquote(unescape(target[2])))
                links[key[1]] = posixpath.normpath(path).lstrip("/")
        return links

    def _read_whole(self, name: str) -> bytes:
        """Read a text part, and refuse one that is cut off, garbled or encrypted."""
        part = self.read(name)
        if _is_whole(name, part):
            return part
        has_key = b":encryption-data" in self.read("META-INF/manifest.xml")
        if has_key or "META-INF/encryption.xml" in self:
            raise InvalidRequestError(ENCRYPTED)
        raise zipfile.BadZipFile(f"{name} is cut off or garbled")


def _holds_text(name: str) -> bool:
    is_chapter = name.endswith(_CHAPTERS) and not name.startswith(("word/", "__MACOSX/"))
    return is_chapter or bool(_TEXT_PART.fullmatch(name))


def _is_whole(name: str, part: bytes) -> bool:
    """Tell whether a part ends by closing the element that it starts with."""
    if part.startswith((b"\xff\xfe", b"\xfe\xff")):
        return True
    # A chapter may be loose HTML.
    if name.endswith(_CHAPTERS):
        return part[:1_024].lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"<")
    root = _ROOT.search(part)
    return root is not None and (root[2].endswith(b"/") or b"</" + root[1] in part[-1_024:])
