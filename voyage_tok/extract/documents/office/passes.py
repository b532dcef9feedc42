"""Tell which format a file is in, by its content, and run that format's pass."""

import struct

from ....error import InvalidRequestError
from ..document import ENCRYPTED, damaged
from . import compound, doc, docx, epub, odf, package, pptx, rtf, word6, xls, xlsx
from .prepared import Prepared, too_old

# A stream that only PowerPoint 95 writes.
_POWERPOINT_95 = "PersistentStorage Directory"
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
    if data.startswith(compound.SIGNATURE):
        try:
            return _prepare_compound_file(data, kind)
        except (struct.error, IndexError):
            raise damaged("a structure in it is cut off") from None
    if rtf.START.match(data):
        return rtf.prepare(data)
    return Prepared(data)


def _prepare_zip(opened: package.Package) -> Prepared:
    folders = {name.partition("/")[0] for name in opened.text_parts}
    if "word" in folders:
        return docx.prepare(opened)
    if "ppt" in folders:
        return pptx.prepare(opened)
    if "xl" in folders or "xl/workbook.bin" in opened:
        return xlsx.prepare(opened)
    if "content.xml" in folders:
        return odf.prepare(opened)
    if listing := next((name for name in opened if name.endswith(".opf")), None):
        return epub.prepare(opened, listing)
    return Prepared(opened.packed())


def _prepare_compound_file(data: bytes, kind: str | None) -> Prepared:
    # A later deck needs no pass, and opening it here would take longer than converting it.
    if kind == "ppt" and _POWERPOINT_95.encode("utf-16-le") not in data:
        return Prepared(data)
    if not kind and "EncryptedPackage".encode("utf-16-le") in data:
        raise InvalidRequestError(ENCRYPTED)
    file = compound.CompoundFile(data)
    if main := file.read("WordDocument"):
        if main.startswith(doc.MAGIC):
            return doc.prepare(data, main, file, is_readable=kind == "doc")
        if main.startswith(word6.MAGIC):
            return word6.prepare(main)
        # The Macintosh and East Asian editions had marks of their own.
        if main[1:2] in (b"\xa5", b"\xa6"):
            raise too_old("Word 95 or earlier", ".docx")
    if "Workbook" in file:
        return xls.prepare(data, file.read("Workbook"))
    # PowerPoint 97 could save its own format inside that of PowerPoint 95.
    if "PP97_DUALSTORAGE" in file:
        names = "PowerPoint Document", "Current User", "Pictures"
        return Prepared(compound.packed({n: file.read(f"PP97_DUALSTORAGE/{n}") for n in names}))
    if _POWERPOINT_95 in file or "PP40" in file:
        raise too_old("PowerPoint 95 or earlier", ".pptx")
    return Prepared(data)


def unknown_format(data: bytes) -> InvalidRequestError:
    """Make the error that says what a file is, when the library knows none of its formats in it."""
    for signatures, (program, extension) in _OLD_SIGNATURES.items():
        if data.startswith(signatures):
            return too_old(program, extension)
    if data.startswith((package.SIGNATURE, compound.SIGNATURE)):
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
