"""The formats in which a region of a reply can hold its value."""

import json
import re
from collections.abc import Callable
from typing import Any

from .python_calls import parse_calls

# Raises ValueError, as the rest of a sentence, for text that is not in its format.
Reader = Callable[[str], Any]
Options = dict[str, Any]

_STRING_OR_BARE_KEY = re.compile(r'"(?:[^"\\]|\\.)*"|(?<=[{,])(\s*)(\w+)(?=\s*:)')
_SET_ASIDE = re.compile("\x01([0-9]+)\x02")


def reader(name: str, options: Options) -> Reader:
    """Raises ValueError if there is no such format, or its options are wrong."""
    if name not in _FORMATS:
        raise ValueError(f"has the unknown content {name!r}, not one of {list(_FORMATS)}")
    try:
        return _FORMATS[name](options)
    except (AttributeError, KeyError, TypeError) as error:
        raise ValueError(f"has wrong or missing content_args for {name} ({error!r})") from None


def _inner_reader(spec: Options | None) -> Reader:
    if spec is None:
        return lambda text: text
    return reader(spec.get("name", "text"), spec.get("args", {}))


def _text(options: Options) -> Callable[[str], str]:
    return str.strip if options.get("strip", True) else str


def _numeric(kind: type[int] | type[float]) -> Reader:
    def read(text: str) -> float:
        try:
            return kind(text)
        except ValueError:
            raise ValueError(f"is not a valid {kind.__name__}") from None

    return read


def _boolean(options: Options) -> Reader:
    trim = _text(options)
    return lambda text: trim(text).lower() in ("true", "1")


def _json(options: Options) -> Reader:
    quoted = [
        re.compile(f"{re.escape(opening)}(.*?){re.escape(closing)}", re.DOTALL)
        for opening, closing in options.get("string_delims", [])
    ]

    def read(text: str) -> Any:
        standard = _standard_json(text, quoted, bool(options.get("unquoted_keys")))
        try:
            return json.loads(standard)
        except json.JSONDecodeError as error:
            if options.get("allow_non_json"):
                return _text(options)(text)
            raise ValueError(f"is not valid JSON ({error})") from None

    return read


def _standard_json(text: str, quoted: list[re.Pattern[str]], has_bare_keys: bool) -> str:
    if quoted and ("\x01" in text or "\x02" in text):
        raise ValueError("holds the control character U+0001 or U+0002")
    # Strings are set aside first, so that nothing in them is taken for a key or a quote.
    strings: list[str] = []

    def set_aside(match: re.Match[str]) -> str:
        strings.append(json.dumps(match[1]))
        return f"\x01{len(strings) - 1}\x02"

    for pattern in quoted:
        text = pattern.sub(set_aside, text)
    if has_bare_keys:
        text = _STRING_OR_BARE_KEY.sub(lambda m: f'{m[1]}"{m[2]}"' if m[2] else m[0], text)
    return _SET_ASIDE.sub(lambda match: strings[int(match[1])], text) if strings else text


def _tags(options: Options) -> Reader:
    pattern = re.compile(options["tag_pattern"], re.DOTALL)
    usual = _inner_reader(options.get("value_parser"))
    choice = options.get("value_parser_by") or {"group": "key", "parsers": {}}
    special = {capture: _inner_reader(spec) for capture, spec in choice["parsers"].items()}
    for group in ("key", choice["group"]):
        if group not in pattern.groupindex:
            raise ValueError(f"has no group {group!r} in its tag_pattern")

    def read(text: str) -> dict[str, Any]:
        found: dict[str, list[Any]] = {}
        for tag in pattern.finditer(text):
            read_value = special.get(tag[choice["group"]], usual)
            found.setdefault(tag["key"], []).append(read_value(tag.groupdict("").get("value", "")))
        merges = options.get("merge_duplicates")
        return {key: each if merges and each[1:] else each[-1] for key, each in found.items()}

    return read


def _lines(options: Options) -> Reader:
    trim, read_value = _text(options), _inner_reader(options.get("value_parser"))
    between, within = options.get("line_sep", "\n"), options.get("kv_sep", ":")
    if not all(isinstance(separator, str) and separator for separator in (between, within)):
        raise ValueError("needs non-empty strings in line_sep and kv_sep")

    def read(text: str) -> dict[str, Any]:
        pairs = (trim(line).partition(within) for line in text.split(between))
        return {trim(key): read_value(trim(value)) for key, found, value in pairs if found}

    return read


_FORMATS: dict[str, Callable[[Options], Reader]] = {
    "text": _text,
    "int": lambda options: _numeric(int),
    "float": lambda options: _numeric(float),
    "bool": _boolean,
    "json": _json,
    "xml-inline": _tags,
    "kv-lines": _lines,
    "python-call-list": lambda options: parse_calls,
}
