"""Choose what of a table is sent: the fields that were asked for, or else by one rule."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import accumulate, chain, islice
from typing import Any, NamedTuple

from ...error import InvalidRequestError
from ..source import Reading, TableRule
from .rows import (
    MAX_DEPTH,
    TEXT_NAMES,
    Cells,
    Rows,
    Table,
    Unreadable,
    decoded,
    fold,
    is_missing,
    is_vector,
    listing,
    numbered_names,
)

_FIRST_ROWS = 1_000
_MAIN_SHARE = 0.8
# The rows that are looked at are held until they are read.
LOOK_AHEAD_BYTES = 32_000_000


class NoColumnError(InvalidRequestError):
    """The table lacks a column that was asked for."""


class Selection(NamedTuple):
    """How a table's rows become inputs. Spans carry it to other processes.

    Attributes:
        names: The columns to send, as the file spells them. Empty if rows are sent whole.
        pattern: A template's, which makes one input of them all. Without it each is an input.
        rule: The rule that chose, if no field was asked for.
        first_names: The columns that it chose among, if later rows may bring others.
        blank_names: Those that it passed over while they were blank. Later rows may fill them.
    """

    names: Sequence[str]
    id_name: str | None = None
    pattern: str | None = None
    rule: TableRule | None = None
    first_names: frozenset[str] | None = None
    blank_names: Sequence[str] = ()


def select(table: Table, reading: Reading) -> tuple[Selection, Iterator[Rows]]:
    """Choose by the top of a table. Its batches come back too, from the first."""
    held: list[Rows] = []
    ahead = _look_ahead(table.batches, held)
    first_rows = [] if reading.wanted else _first_rows(ahead)
    names = _names_in(first_rows, table.names)
    if not table.has_all_names:
        names = _with_late_names(names, reading.asked, chain(list(held), ahead))

    find = partial(_find_column, names, is_numbered=table.is_numbered)
    wanted = [find(name, reading.wanted_by) for name in reading.wanted]
    id_name = find(reading.id_field, "--id-field (id_field=)") if reading.id_field else None

    if reading.pattern is not None:
        selection = Selection(wanted, id_name, reading.pattern)
    elif wanted:
        selection = Selection(list(dict.fromkeys(wanted)), id_name)
    else:
        selection = _select_by_rule(names, id_name, first_rows, table.has_all_names)
    return selection, chain(_released(held), table.batches)


def _select_by_rule(
    names: list[str], id_name: str | None, rows: list[Cells], has_all_names: bool
) -> Selection:
    """Choose by the first rows, and keep what is needed to tell if later ones prove it wrong."""
    chars = _chars_by_column([name for name in names if name != id_name], rows)
    rule, chosen = _apply_rule(chars)
    # Whole rows lose nothing, and a column's name is as true of the last row as of the first.
    if not chosen or (rule != TableRule.MAIN_COLUMN and _is_text_name(chosen[0])):
        return Selection(chosen, id_name, rule=rule)
    blank_names = [name for name, count in chars.items() if not count and name not in chosen]
    first_names = None if has_all_names else frozenset(names)
    return Selection(chosen, id_name, rule=rule, first_names=first_names, blank_names=blank_names)


def check_late_text(selection: Selection, rows: Rows) -> None:
    """Fail if these rows have text in a column that had none when another was chosen."""
    late = list(selection.blank_names)
    if selection.first_names and not rows.keeps_to(selection.first_names):
        known = set(map(fold, selection.first_names))
        filled = {name for _, cells in rows.cells() for name, value in cells if _has_text(value)}
        late += sorted(name for name in filled if fold(name) not in known)
    columns = rows.columns(late)[1] if late else []
    for name, values in zip(late, columns, strict=True):
        if any(map(_has_text, values)):
            raise InvalidRequestError(
                f"has {listing(selection.names)} as the text of its first rows, but later ones "
                f"also have {listing([name])}. Choose with --field (field=) or --template."
            )


def _has_text(value: Any) -> bool:
    """Whether a value, or any that is nested in it, has characters to send."""
    if type(value) is str:
        return bool(value.strip())
    if isinstance(value, dict):
        return any(map(_has_text, value.values()))
    if isinstance(value, list):
        return not is_vector(value) and any(map(_has_text, value))
    return not (is_missing(value) or isinstance(value, bytes | Unreadable))


def _find_column(names: Sequence[str], name: str, option: str, is_numbered: bool) -> str:
    """Find how a table spells a name. Letter case matters only where it tells two columns apart."""
    if name in names:
        return name
    found = [each for each in names if fold(each) == fold(name)]
    if len(found) == 1:
        return found[0]
    if is_numbered and name in (numbered := numbered_names(len(names))):
        return names[numbered.index(name)]
    fix = f"Its first rows have {listing(names)}: pass one as {option}."
    if found:
        raise InvalidRequestError(f"has more than one column named {name!r}. {fix}")
    raise NoColumnError(f"has no column named {name!r}. {fix}")


def _apply_rule(chars: dict[str, int]) -> tuple[TableRule, list[str]]:
    """Apply the first of the four rules that holds. Give it, and the column that it chose."""
    if len(chars) == 1:
        return TableRule.ONLY_COLUMN, list(chars)
    named = [name for name, count in chars.items() if count and _is_text_name(name)]
    if len(named) == 1:
        return TableRule.NAMED_COLUMN, named
    total = sum(chars.values())
    main = [name for name, count in chars.items() if count and count >= _MAIN_SHARE * total]
    if main:
        return TableRule.MAIN_COLUMN, main
    return TableRule.WHOLE_ROW, []


def _chars_by_column(names: list[str], rows: list[Cells]) -> dict[str, int]:
    """Count each column's characters. Columns of bytes or of lists of numbers are left out."""
    columns: defaultdict[str, list[Any]] = defaultdict(list)
    for name, value in chain.from_iterable(rows):
        columns[name].append(value)
    chars = {}
    for name in names:
        values = columns[name]
        # Some writers store text as bytes. It is taken if its name says so, or if it is alone.
        if _is_text_name(name) or len(names) == 1:
            values = list(map(decoded, values))
        count = sum(map(_count_chars, values))
        if count or not any(isinstance(value, bytes | list) for value in values):
            chars[name] = count
    return chars


def _count_chars(value: Any) -> int:
    if type(value) is str:
        return 0 if value.isspace() else len(value)
    is_left_out = isinstance(value, bytes | list | Unreadable) or is_missing(value)
    return 0 if is_left_out else len(str(value))


def _is_text_name(name: str) -> bool:
    return fold(name.rpartition(".")[2]) in TEXT_NAMES


def _first_rows(batches: Iterator[Rows]) -> list[Cells]:
    rows = (cells for batch in batches for _, cells in batch.cells())
    return [list(cells) for cells in islice(rows, _FIRST_ROWS)]


def _names_in(rows: Iterable[Cells], declared: Sequence[str]) -> list[str]:
    """List the declared names, then those that the rows add, in the order of the file."""
    # Names that differ only in letter case are one column, unless a row has both.
    spellings = {fold(name): name for name in declared}
    names = dict.fromkeys(declared)
    filled = set(declared)
    for cells in rows:
        row = {name: value for name, value in cells if not isinstance(value, Unreadable)}
        for name in (name for name in row if name not in filled):
            first = spellings.setdefault(fold(name), name)
            if first == name or first in row:
                names[name] = None
            if not is_missing(row[name]):
                filled.add(name)
    # A null where other rows have a nested record is no column of its own.
    parents = _parents(names)
    return [name for name in names if name in filled or name not in parents]


def _parents(names: Iterable[str]) -> set[str]:
    """Name the records that these columns are nested in: "a" and "a.b" for "a.b.c"."""
    paths = (name.split(".", MAX_DEPTH)[:-1] for name in names)
    return {parent for keys in paths for parent in accumulate(keys, "{}.{}".format)}


def _with_late_names(names: list[str], asked: Sequence[str], batches: Iterator[Rows]) -> list[str]:
    """Read on until every name that was asked for has been seen."""

    def lacking() -> list[str]:
        known = set(map(fold, names))
        return [name for name in asked if fold(name) not in known]

    while lacking() and (batch := next(batches, None)):
        # Going through every cell is slow, so a batch that can't help is passed over.
        if names and all(map(is_missing, chain.from_iterable(batch.columns(lacking())[1]))):
            continue
        rows = (cells for _, cells in batch.cells())
        # Mostly the first row has them all.
        names = _names_in(islice(rows, 1), names)
        if lacking():
            names = _names_in(rows, names)
    return names


def _look_ahead(batches: Iterator[Rows], held: list[Rows]) -> Iterator[Rows]:
    """Give the next batches, up to the limit, and keep them in `held`."""
    size = 0
    while size < LOOK_AHEAD_BYTES and (batch := next(batches, None)):
        held.append(batch)
        size += batch.size
        yield batch


def _released(held: list[Rows]) -> Iterator[Rows]:
    """Give the held batches, letting go of each, so that they don't stay to the file's end."""
    while held:
        yield held.pop(0)
