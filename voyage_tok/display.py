"""Turn users' text and our figures into text that is safe and easy to read."""

import re
from collections.abc import Iterable
from decimal import Decimal

# Control characters, line separators, direction overrides and lone surrogates.
_UNSAFE = "[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]"
# A password may hold a slash, which a port number never does.
_USER = r"(?<=://)([^/?]*@|[^/:?]*:(?!\d*([/?]|$))[^@]*@)"


def printable(text: str) -> str:
    """`text` with whatever a terminal would act on spelled out, as in a Python literal."""
    return re.sub(_UNSAFE, lambda match: ascii(match[0])[1:-1], text)


def without_secrets(location: str) -> str:
    """A URL without its user, password and query. A local path stays as it is."""
    if not re.match(r"\s*[\w+]+(::[\w+]+)*://", location):
        return location
    return re.sub(_USER, "", location).partition("?")[0]


def scrubbed(message: str) -> str:
    """The same for the URLs that a library may have put in its message."""
    return re.sub(r"\?\S*=\S*", "", re.sub(_USER, "", message))


def escape_html(text: str) -> str:
    import html

    return html.escape(printable(text))


def dollars(amount: Decimal) -> str:
    """Cents, or three significant digits below a dollar: a small cost never shows as $0.00."""
    places = max(2, 2 - amount.adjusted()) if amount else 2
    whole, _, fraction = f"{amount:,.{places}f}".partition(".")
    return f"${whole}.{fraction.rstrip('0'):0<2}"


def duration(seconds: float) -> str:
    for unit, size in (("days", 86_400), ("h", 3_600), ("min", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:,.1f} {unit}"
    return f"{seconds:.0f} s" if seconds >= 1 else "under 1 s"


def plural(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def html_rows(rows: Iterable[Iterable[str]]) -> str:
    """Table rows whose first cell is a heading."""
    return "".join(
        f"<tr><th>{first}</th>{''.join(f'<td>{cell}</td>' for cell in rest)}</tr>"
        for first, *rest in (map(escape_html, row) for row in rows)
    )
