"""Read the settings in git's configuration files, as git does."""

import re

# One pass takes the items in turn, so that a comment hides whatever is in it.
_ITEM = r"""(?x)
    [#;].*
    | \[ (?P<section> (?: "(?:\\.|[^"\\\n])*+" | [^\]"\n] )*+ ) \]
    | (?P<name> [A-Za-z][\w-]*+ ) [ \t]*
      (?: = (?P<value> (?: "(?:\\[\s\S]|[^"\\\n])*+" | \\[\s\S] | [^#;"\\\n] )*+ ) )?
"""
# A backslash before a line's end joins it to the next.
_ESCAPES = {"n": "\n", "t": "\t", "b": "\b", "\n": ""}


def core_settings(text: str) -> dict[str, str]:
    """The settings of the [core] sections, by their names in lower case. The last of each wins."""
    settings, section = {}, ""
    for item in re.finditer(_ITEM, text.replace("\r\n", "\n")):
        if item["section"] is not None:
            section = item["section"].lower()
        elif item["name"] and section == "core":
            value = "true" if item["value"] is None else item["value"].strip(" \t")
            settings[item["name"].lower()] = re.sub(r'(?s)"|\\(.)', _unescaped, value)
    return settings


def is_true(value: str) -> bool:
    return value.lower() not in ("", "false", "no", "off", "0")


def _unescaped(quote_or_escape: re.Match[str]) -> str:
    character = quote_or_escape[1] or ""
    return _ESCAPES.get(character, character)
