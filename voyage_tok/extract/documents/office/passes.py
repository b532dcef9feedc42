"""Tell which format a file is in, by its content, and run that format's pass.

Each pass is imported at first use, since compiling its patterns takes longer than reading a file.
"""

import re
import struct
from importlib import import_module

from ....error import InvalidRequestError
from ..document import damaged
from . import package
from .prepared import Prepared, too_old

RTF_START = re.compile(rb"(?:\xef\xbb\xbf)?\s*{\\rtf")
COMPOUND_SIGNATURE = b"\xd0\xcf\x11\xe0"
# The module of each zipped format's pass, by the folder or the part that holds its text.
_ZIP_PASSES = {"word": "docx", "ppt": "pptx", "xl": "xlsx", "content.xml": "odf"}
_NOT_A_DOCUMENT = "is damaged or cut off, or is not the document that its name says. Save it again."
# How the formats from before the compound file start.
_OLD_SIGNATURES = {
    (b"\x9b\xa5", b"\xdb\xa5", b"\x31\xbe\0\0", b"\xfe\x37\0"): ("an early Word", ".docx"),
    (b"\xffWPC",): ("WordPerfect", ".docx"),
    (b"\x09\0\x04\0", b"\x09\x02\x06\0", b"\x09\x04\x06\0"): ("Excel 4 or earlier", ".xlsx"),
}


def prepare(data: bytes, kind: str | None) -> Prepared:
    """Make a file ready for the library, which took it for the format `kind`, if for any."""
    if data.startswith(package.SIGNATURE):
        try:
            return _prepare_zip(package.Package(data))
        except package.ZIP_ERRORS as error:
            raise damaged(error) if kind else InvalidRequestError(_NOT_A_DOCUMENT) from None
    if data.startswith(COMPOUND_SIGNATURE):
        from . import legacy

        try:
            return legacy.prepare(data, kind)
        except (struct.error, IndexError):
            raise damaged("a structure in it is cut off") from None
    if RTF_START.match(data):
        from . import rtf

        return rtf.prepare(data)
    return Prepared(data)


def _prepare_zip(opened: package.Package) -> Prepared:
    folders = {name.partition("/")[0] for name in opened.text_parts}
    if "xl/workbook.bin" in opened:
        folders.add("xl")
    # A zip of none of those formats may be a book.
    name = next((name for folder, name in _ZIP_PASSES.items() if folder in folders), "epub")
    prepared: Prepared = import_module(f".{name}", __package__).prepare(opened)
    return prepared


def unknown_format(data: bytes) -> InvalidRequestError:
    """Make the error that says what a file is, when the library knows none of its formats in it."""
    for signatures, (program, extension) in _OLD_SIGNATURES.items():
        if data.startswith(signatures):
            return too_old(program, extension)
    if data.startswith((package.SIGNATURE, COMPOUND_SIGNATURE)):
        cause = _NOT_A_DOCUMENT
    elif data.lstrip(b"\xef\xbb\xbf \r\n").startswith(b"<"):
        cause = "is bare XML, whatever its name. Open it, and save it as .docx or .xlsx."
    elif 0 in data[:4_096] and not data.startswith((b"\xff\xfe", b"\xfe\xff")):
        cause = "is not the document that its name says, or is of a very old kind. Save it again."
    else:
        cause = (
            "is plain text, whatever its name. Rename it to .txt, .csv or .tsv, or pass --format."
        )
    return InvalidRequestError(cause)
