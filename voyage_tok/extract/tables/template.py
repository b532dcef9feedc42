"""A template such as "{title}: {body}", which makes one input of a record's fields."""

import re
from typing import NamedTuple

from ...error import InvalidRequestError

_MARK = re.compile(r"\{\{|\}\}|\{([^{}]*)\}|[{}]")


class RowTemplate(NamedTuple):
    """A parsed template. `pattern` is for `str.format`, with a bare "{}" for each of `names`."""

    names: tuple[str, ...]
    pattern: str


def parse_template(template: object) -> RowTemplate:
    """Parse a template. All that stands between two braces is a name, with no format spec."""
    if not isinstance(template, str):
        raise InvalidRequestError(f"template is {template!r}. Pass a string such as '{{title}}'.")
    names = []

    def blanked(mark: re.Match[str]) -> str:
        if mark[0] in ("{{", "}}"):
            return mark[0]
        if not (mark[1] or "").strip():
            fault = "braces with no name" if mark[1] is not None else f"an unmatched {mark[0]!r}"
            raise InvalidRequestError(
                f"The template has {fault} at character {mark.start() + 1}. "
                "Write a field as {name}, and a brace as {{ or }}."
            )
        names.append(mark[1])
        return "{}"

    pattern = _MARK.sub(blanked, template)
    if not names:
        raise InvalidRequestError(
            "The template names no field. Put each name in braces, as in '{title}: {body}'."
        )
    return RowTemplate(tuple(names), pattern)
