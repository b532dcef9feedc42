"""Read a base64 data URL, decoding only the parts that are asked for."""

import binascii
import re
from typing import IO

from ..error import MediaError
from .ranges import range_file

_PREFIX = re.compile(r"\s*data:.{0,256}?;\s*base64,", re.IGNORECASE)
_WHITE_SPACE = "\n\r \t"
# Line wrapping shows early. A clip is read out of order, so all of it is checked for line feeds.
_PROBE_CHARS = 2_048


def open_data_url(url: str, is_video: bool) -> tuple[IO[bytes], int]:
    prefix = _PREFIX.match(url)
    if not prefix:
        example = "video/mp4" if is_video else "image/png"
        raise MediaError(
            f"lacks the prefix that the API needs. Put 'data:{example};base64,' first."
        )
    first = prefix.end()
    head = url[first : first + _PROBE_CHARS]
    if any(map(head.__contains__, _WHITE_SPACE)) or (is_video and "\n" in url):
        url, first = "".join(url[first:].split()), 0
    last = len(url)
    while last > first and url[last - 1] in f"={_WHITE_SPACE}":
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
