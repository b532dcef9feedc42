"""Read a Google-style docstring, by the rules that transformers applies to tools."""

import re
from typing import NamedTuple

_ENTRY = re.compile(r"(?P<indent>[ \t]*)(?P<name>\w+)(?:[ \t]*\([^()]*\))?:(?P<text>.*)")


class Docstring(NamedTuple):
    description: str
    arguments: dict[str, str]
    returns: str | None


def parse_docstring(text: str) -> Docstring:
    """`text` is already dedented, as by `inspect.getdoc`."""
    text = text.strip()
    arguments, returns = _after_heading(text, "Args"), _after_heading(text, "Returns")
    return Docstring(
        _before(text, "Args:", "Returns:", "Raises:").strip(),
        _entries(_before(arguments or "", "Returns:", "Raises:")),
        None if returns is None else _before(returns, "Raises:").strip(),
    )


def _after_heading(text: str, heading: str) -> str | None:
    match = re.search(rf"\n[^\S\n]*{heading}:\n", text)
    return text[match.end() :] if match else None


def _before(text: str, *endings: str) -> str:
    """An ending counts wherever it stands, even in the middle of a line."""
    for ending in endings:
        text = text.partition(ending)[0]
    return text


def _entries(section: str) -> dict[str, str]:
    entries: dict[str, list[str]] = {}
    lines: list[str] | None = None
    deeper: tuple[str, ...] = ()
    for line in filter(str.strip, section.split("\n")):
        entry = _ENTRY.fullmatch(line)
        # An entry with no text yet takes the next line, whatever that looks like.
        if entry and lines != [] and not line.startswith(deeper):
            deeper = (entry["indent"] + " ", entry["indent"] + "\t")
            lines = entries[entry["name"]] = []
            line = entry["text"]
        if lines is not None and line.strip():
            lines.append(line.strip())
    return {name: " ".join(lines) for name, lines in entries.items()}
