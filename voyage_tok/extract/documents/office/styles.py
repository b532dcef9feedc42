"""Follow a format, such as "hidden", from the styles that set it to those that inherit it."""

from collections.abc import Mapping
from typing import Generic, NamedTuple, TypeVar

Name = TypeVar("Name")


class Style(NamedTuple, Generic[Name]):
    """A style's parent, and whether it turns the format on or off. None leaves it to the parent."""

    parent: Name | None
    is_on: bool | None


def styles_with_format(styles: Mapping[Name, Style[Name]]) -> set[Name]:
    """Give the names of the styles in which the format is on."""
    found: set[Name] = set()
    added = {name for name, style in styles.items() if style.is_on}
    while added:
        found |= added
        added = {
            name for name, style in styles.items() if style.is_on is None and style.parent in added
        }
    return found
