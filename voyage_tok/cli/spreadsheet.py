"""Users' text in CSV."""

from ..display import printable


def cell(text: str) -> str:
    """Make text safe for a cell. A leading quote keeps a spreadsheet from running it."""
    text = printable(text)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
