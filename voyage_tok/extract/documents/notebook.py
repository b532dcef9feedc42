"""Read a Jupyter notebook as its cells' sources."""

from collections.abc import Iterator
from typing import Any

from ... import jsontext
from ...error import InvalidRequestError
from ..isolation import isolated
from ..source import Content, Source
from .document import Extraction, contents_of, decoded, whole, without_data_uris

# Parsed JSON can take 25 times its size, so a large notebook goes under the cap on memory.
_ISOLATED_BYTES = 8_000_000


def read(source: Source) -> list[Content]:
    """Read a notebook as one text."""
    data, encoding = whole(source), source.reading.encoding
    if len(data) > _ISOLATED_BYTES:
        return contents_of(isolated(_parse, data, encoding))
    return contents_of(_parse(data, encoding))


def _parse(data: bytes, encoding: str) -> Extraction:
    text = decoded(data, "utf-8", encoding)
    try:
        notebook = jsontext.loads(text)
    except ValueError as error:
        fix = "Resolve its merge conflict" if "\n<<<<<<< " in text else "Save it again"
        raise InvalidRequestError(f"is a damaged notebook ({error}). {fix}.") from None
    try:
        return Extraction("\n\n".join(filter(str.strip, _sources(notebook))))
    except (AttributeError, KeyError, TypeError):
        raise InvalidRequestError(
            "is JSON, but not a notebook's list of cells with sources. "
            "Save it again, or pass --format json."
        ) from None


def _sources(notebook: Any) -> Iterator[str]:
    # Before nbformat 4, cells lie in worksheets, and code is a cell's "input".
    for sheet in notebook.get("worksheets", [notebook]):
        for cell in sheet["cells"]:
            text = "".join(cell.get("source") or cell.get("input") or "")
            yield text if cell.get("cell_type") == "code" else without_data_uris(text)
