"""Tell which of Office's formats from before 2007 a compound file holds, and run its pass."""

from ....error import InvalidRequestError
from ..document import ENCRYPTED, damaged
from . import compound, doc, word6, xls
from .prepared import HOLE, Prepared, too_old

# A stream that only PowerPoint 95 writes.
_POWERPOINT_95 = "PersistentStorage Directory"
# A short deck is padded to this size, and later changes are saved after that.
_PADDED_BYTES = 4_096
# A deck holds its themes as zips, in which Office leaves this room for growth.
_ZIP_PADDING = b"\x28\xa0\0\2" + HOLE


def prepare(data: bytes, kind: str | None) -> Prepared:
    """Make a file ready for the library, which took it for the format `kind`, if for any."""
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
    if _has_hole(file.read("PowerPoint Document")):
        raise damaged("a part of it is missing")
    return Prepared(data)


def _has_hole(deck: bytes) -> bool:
    """Check a deck's records. Pictures lie elsewhere, so only padding rightly has runs of NULs."""
    records = deck[:_PADDED_BYTES].rstrip(b"\0") + deck[_PADDED_BYTES:].rstrip(b"\0")
    return HOLE in records.replace(_ZIP_PADDING, b" ")
