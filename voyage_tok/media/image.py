"""Image sizes, on Pillow."""

import functools
import struct
import sys
from importlib import import_module
from typing import IO, Any

from ..error import MediaError, VoyageError
from .measured import Image

_FIX = "Voyage takes PNG, JPEG, WebP and GIF: convert it to one of them."
_SIGNATURES = {b"\x89PNG": "Png", b"\xff\xd8\xff": "Jpeg", b"GIF8": "Gif"}
_HEIC_BRANDS = (b"heic", b"heix", b"heim", b"heis", b"hevc", b"hevx", b"mif1", b"msf1")
_AVIF_BRANDS = (b"avif", b"avis")


def from_pil(candidate: object) -> Image | None:
    # A program that holds a PIL image has imported Pillow already.
    pillow = sys.modules.get("PIL.Image")
    if pillow is None or not isinstance(candidate, pillow.Image):
        return None
    return _checked(Image(*candidate.size))


def measure_image(file: IO[bytes], size: int) -> Image | None:
    """None if the file doesn't hold an image."""
    head = file.read(32)
    file.seek(0)
    if head[4:8] == b"ftyp" and head[8:12] not in _AVIF_BRANDS:
        if head[8:12] in _HEIC_BRANDS:
            raise MediaError(f"is a HEIC image. {_FIX}")
        return None
    try:
        if head[:4] == b"RIFF" and head[8:12] == b"WEBP":
            return _checked(Image(*_webp_size(head), "WebP", size))
        picture = _open(file, head)
        return picture and _checked(Image(picture.width, picture.height, picture.format, size))
    except VoyageError:
        raise
    except Exception as error:  # Pillow's parsers raise many kinds for a damaged header.
        raise MediaError(f"is a damaged or cut-off image ({error}). Export it again.") from error


def _open(file: IO[bytes], head: bytes) -> Any:
    for signature, name in _SIGNATURES.items():
        if head.startswith(signature):
            # Image.open would warn of or refuse a huge image, though nothing here decodes it.
            return _parser(name)(file)
    import PIL.Image

    try:
        picture = PIL.Image.open(file)
    except PIL.UnidentifiedImageError:
        return None
    return None if picture.format == "MPEG" else picture


@functools.cache
def _parser(name: str) -> Any:
    return getattr(import_module(f"PIL.{name}ImagePlugin"), f"{name}ImageFile")


def _webp_size(head: bytes) -> tuple[int, int]:
    """Pillow would read the whole file and allocate its canvas for these 30 bytes."""
    match head[12:16]:
        case b"VP8 " if head[23:26] == b"\x9d\x01\x2a":
            width, height = struct.unpack_from("<HH", head, 26)
            return width & 0x3FFF, height & 0x3FFF
        case b"VP8L" if head[20:21] == b"\x2f":
            (bits,) = struct.unpack_from("<I", head, 21)
            return (bits & 0x3FFF) + 1, (bits >> 14 & 0x3FFF) + 1
        case b"VP8X":
            width, height = struct.unpack_from("<3s3s", head, 24)
            return int.from_bytes(width, "little") + 1, int.from_bytes(height, "little") + 1
    raise ValueError("no WebP frame header")


def _checked(image: Image) -> Image:
    if image.width < 1 or image.height < 1:
        raise MediaError(f"is an image of {image.width}x{image.height} pixels. Leave it out.")
    return image
