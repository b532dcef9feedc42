"""Read a base64 data URL, decoding only the parts that are asked for."""

import binascii
import re
from contextlib import suppress
from typing import IO

from ..error import MediaError
from .measured import Clip, Image
from .ranges import range_file
from .sources import Expected, measure

_PREFIX = re.compile(r"\s*data:.{0,256}?;\s*base64,", re.IGNORECASE)
_PROBE_CHARS = 200


def measure_data_url(url: str, expected: Expected) -> Image | Clip:
    prefix = _PREFIX.match(url)
    if not prefix:
        example = "video/mp4" if expected == "video" else "image/png"
        raise MediaError(
            f"lacks the prefix that the API needs. Put 'data:{example};base64,' first."
        )
    first = prefix.end()
    # Line wrapping shows at once. Searching all the rest for white space would take longer than
    # the measuring, so that waits until it has failed.
    if len(url[first : first + _PROBE_CHARS].split()) == 1:
        with suppress(MediaError):
            return measure(*_open(url, first), expected)
    return measure(*_open("".join(url[first:].split()), 0), expected)


def _open(url: str, first: int) -> tuple[IO[bytes], int]:
    last = len(url)
    while last > first and url[last - 1] in "=\n\r \t":
        last -= 1

    def fetch(start: int, end: int) -> bytes:
        letters = url[first + start // 3 * 4 : min(last, first + -(-end // 3) * 4)]
        try:
            data = binascii.a2b_base64(letters + "=" * (-len(letters) % 4), strict_mode=True)
        except ValueError as error:
            raise MediaError(f"is not valid base64 ({error}). Use base64.b64encode.") from error
        return data[start % 3 :][: end - start]

    size = (last - first) * 3 // 4
    return range_file(fetch, size, block=3_072), size
