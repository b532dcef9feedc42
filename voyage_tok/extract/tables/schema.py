"""Describe the columns of an Arrow schema, which Parquet files have too."""

import re
from collections.abc import Iterator
from enum import Enum, auto
from importlib import import_module
from typing import Any, NamedTuple

from ...error import InvalidRequestError
from ...find.omission import missing_extra
from .rows import listing


class Kind(Enum):
    """What a column's type says about its values."""

    PLAIN = auto()
    BYTES = auto()
    VECTOR = auto()
    # Its keys are columns, which only the rows can name.
    MAP = auto()
    # The {bytes, path} in which `datasets` stores an image or a sound.
    FILE = auto()


class Leaf(NamedTuple):
    """A column that has no others nested in it, and the top-level column that it is read from."""

    name: str
    top: str
    kind: Kind


def pyarrow(module: str = "") -> Any:
    """Import pyarrow or one of its modules, or say which extra brings it."""
    try:
        return import_module(f"pyarrow.{module}" if module else "pyarrow")
    except ImportError:
        raise missing_extra("parquet", "pyarrow") from None


def leaves_of(schema: Any) -> list[Leaf]:
    """List a schema's innermost columns, each named by its path."""
    if len(set(schema.names)) < len(schema.names):
        raise InvalidRequestError(
            f"has columns of the same name: {listing(schema.names)}. Rename them."
        )
    return [leaf for field in schema for leaf in _leaves(field.type, field.name, field.name)]


def _leaves(arrow_type: Any, name: str, top: str, is_listed: bool = False) -> Iterator[Leaf]:
    types = pyarrow().types
    # Lists, strings and bytes each come in several variants, such as "large_list" and "list_view".
    family = re.split(r"[<\[]", str(arrow_type))[0]
    is_number = types.is_integer(arrow_type) or types.is_floating(arrow_type)
    if hasattr(arrow_type, "storage_type") and str(arrow_type) != "extension<arrow.uuid>":
        yield from _leaves(arrow_type.storage_type, name, top, is_listed)
    elif family in ("dictionary", "run_end_encoded"):
        yield from _leaves(arrow_type.value_type, name, top, is_listed)
    elif "list" in family:
        yield from _leaves(arrow_type.value_type, name, top, is_listed=True)
    elif family == "struct" and {field.name for field in arrow_type} == {"bytes", "path"}:
        yield Leaf(name, top, Kind.FILE)
    elif family == "struct":
        for field in arrow_type:
            yield from _leaves(field.type, f"{name}.{field.name}", top)
    elif family == "map":
        yield Leaf(name, top, Kind.MAP)
    elif "binary" in family:
        yield Leaf(name, top, Kind.BYTES)
    else:
        yield Leaf(name, top, Kind.VECTOR if is_listed and is_number else Kind.PLAIN)
