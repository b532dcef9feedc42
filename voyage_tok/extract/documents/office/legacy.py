"""Tell which of Office's formats from before 2007 a compound file holds, and run its pass."""

from ....error import InvalidRequestError
from ..document import ENCRYPTED
from . import compound, doc, word6, xls
from .prepared import Prepared, too_old

# A stream that only PowerPoint 95 writes.
_POWERPOINT_95 = "PersistentStorage Directory"


def prepare(data: bytes, kind: str | None) -> Prepared:
    """Make a file ready for the library, which took it for the format `kind`, if for any."""
    # A later deck needs no pass, and opening it here would take longer than converting it.
    if kind == "ppt" and _POWERPOINT_95.encode("utf-16-le") not in data:
        return Prepared(data)
    if not kind and "EncryptedPackage".encode("utf-16-le") in data:
        raise InvalidRequestError(ENCRYPTED)
    file = compound.CompoundFile(data)
    if main := file.read("WordDocument"):
        if main.startswith(doc.MAGIC):
            return doc.prepare(data, main, file, library_opens_it=kind == "doc")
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
        streams = {name: file.read(f"PP97_DUALSTORAGE/{name}") for name in names}
        return Prepared(compound.packed(streams))
    if _POWERPOINT_95 in file or "PP40" in file:
        raise too_old("PowerPoint 95 or earlier", ".pptx")
    return Prepared(data)
