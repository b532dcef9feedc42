"""Rows that are one of pyarrow's record batches, as Parquet and Arrow files hold them."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from operator import sub
from typing import Any

from ...error import InvalidRequestError
from .records import Records, plain
from .rows import Cells, listing
from .schema import pyarrow


class ArrowRows:
    """A record batch, whose columns become Python values only when they are needed."""

    def __init__(self, batch: Any, numbers: range) -> None:
        self._batch, self.numbers = batch, numbers

    @property
    def size(self) -> int:
        return int(self._batch.nbytes)

    def columns(self, names: Sequence[str]) -> tuple[Sequence[int], list[Sequence[Any]]]:
        schema = self._batch.schema
        if all(name in schema.names and _needs_no_care(schema.field(name).type) for name in names):
            return self.numbers, [self._batch.column(name).to_pylist() for name in names]
        return self.records.columns(names)

    def cells(self) -> Iterator[tuple[int, Cells]]:
        return self.records.cells()

    def keeps_to(self, names: frozenset[str]) -> bool:
        return self.records.keeps_to(names)

    def lengths(self) -> list[int] | None:
        """Give the bytes of each row, if the batch is one column of plain strings."""
        if list(map(str, self._batch.schema.types)) not in (["string"], ["large_string"]):
            return None
        column = self._batch.column(0)
        offsets = memoryview(column.buffers()[1]).cast("i" if column.type == "string" else "q")
        own = offsets[column.offset : column.offset + len(column) + 1].tolist()
        return list(map(sub, own[1:], own))

    def only(self, places: Sequence[int]) -> Records:
        """Give some rows of a batch that has `lengths`."""
        (name,), (column,) = self._batch.schema.names, self._batch.columns
        records = [{name: column[place].as_py()} for place in places]
        return Records(records, [self.numbers[place] for place in places])

    @cached_property
    def records(self) -> Records:
        names = self._batch.schema.names
        columns = list(map(_python_values, names, self._batch.columns))
        rows = zip(*columns, strict=True) if columns else [()] * len(self.numbers)
        return Records([dict(zip(names, row, strict=True)) for row in rows], self.numbers)


def _needs_no_care(arrow_type: Any) -> bool:
    """Whether pyarrow's own values of this type are ready to send."""
    types = pyarrow().types
    if types.is_dictionary(arrow_type):
        arrow_type = arrow_type.value_type
    return bool(str(arrow_type).endswith(("string", "string_view")) or types.is_integer(arrow_type))


def _python_values(name: str, column: Any) -> list[Any]:
    arrow = pyarrow()
    if arrow.types.is_timestamp(column.type) and column.type.unit == "ns":
        # Python's dates have no nanoseconds.
        column = column.cast(arrow.timestamp("us", column.type.tz), safe=False)
    try:
        values: list[Any] = column.to_pylist()
    except (OverflowError, ValueError) as error:
        raise InvalidRequestError(
            f"has a value in {listing([name])} that can't be read ({str(error)[:200]}). Name the "
            "other columns with --field (field=) or --template."
        ) from None
    return list(map(_with_dicts, values)) if "map<" in str(column.type) else values


def _with_dicts(value: Any) -> Any:
    """Turn maps, which pyarrow gives as lists of pairs, into records."""
    if isinstance(value, dict):
        return {key: _with_dicts(inner) for key, inner in value.items()}
    if isinstance(value, list) and value and isinstance(value[0], tuple):
        return {str(plain(key)): _with_dicts(inner) for key, inner in value}
    return list(map(_with_dicts, value)) if isinstance(value, list) else value
