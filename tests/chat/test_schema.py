import enum
import json
from collections.abc import Sequence
from typing import Annotated, Any, Literal, TypedDict

import pytest
from PIL.Image import Image

from voyage_tok import get_json_schema
from voyage_tok.error import InvalidRequestError

from .samples import get_temperature


class Size(enum.Enum):
    SMALL = "s"
    LARGE = 2


class Nothing(enum.Enum):
    pass


class Point(TypedDict):
    x: int


def tool(hint=int, doc="Do it.\n\nArgs:\n    value: The value"):
    def act(value: hint): ...

    act.__doc__ = doc
    return act


def properties(function):
    return get_json_schema(function)["function"]["parameters"]["properties"]


def test_a_whole_schema_in_order():
    location = {"type": "string", "description": 'A city, as in "Zürich, Switzerland"'}
    unit = {"type": "string", "enum": ["celsius", "fahrenheit"], "description": "The scale"}
    function = {
        "name": "get_temperature",
        "description": "Look up the temperature, in °C or °F.",
        "parameters": {
            "type": "object",
            "properties": {"location": location, "unit": unit},
            "required": ["location", "unit"],
        },
        "return": {"type": "number", "description": "The reading."},
    }
    expected = {"type": "function", "function": function}
    assert json.dumps(get_json_schema(get_temperature)) == json.dumps(expected)


@pytest.mark.parametrize(
    ("hint", "schema"),
    [
        (bool, {"type": "boolean"}),
        (None, {"type": "null"}),
        (Any, {}),
        ("float", {"type": "number"}),
        (Annotated[int, "note"], {"type": "integer"}),
        (list | tuple, {"type": "array"}),
        (list[str], {"type": "array", "items": {"type": "string"}}),
        (tuple[int, Any], {"type": "array", "prefixItems": [{"type": "integer"}, {}]}),
        (dict[str, dict], {"type": "object", "additionalProperties": {"type": "object"}}),
        (Size, {"type": ["string", "integer"], "enum": ["s", 2]}),
        (Literal["a"] | None, {"type": "string", "enum": ["a"], "nullable": True}),
        (str | int | None, {"type": ["integer", "string"], "nullable": True}),
        (str | list[Any], {"anyOf": [{"type": "string"}, {"type": "array", "items": {}}]}),
        (Image, {"type": "image"}),
    ],
)
def test_type_table(hint, schema):
    expected = schema | {"description": "The value"}
    assert json.dumps(properties(tool(hint))["value"]) == json.dumps(expected)


def test_entries_continue_until_one_that_is_no_deeper():
    doc = """Do it.
    Really.

    Args:
        value (int): First line,
            note: second line

        and third (Choices: [" a ", 1])
        gone: Not an argument
    Raises:
        ValueError: Never
    """
    function = get_json_schema(tool(doc=doc))["function"]
    assert function["description"] == "Do it.\nReally."
    assert function["parameters"]["properties"]["value"] == {
        "type": "integer",
        "enum": ["a", 1],
        "description": "First line, note: second line and third",
    }


def test_receivers_defaults_and_unconvertible_returns_are_left_out():
    class Shop:
        def buy(self, count: int = 1) -> Point:
            """Buy.

            Args:
                count: How many
            """

        @classmethod
        def open(cls):
            """Open."""

    assert get_json_schema(Shop.buy) == get_json_schema(Shop().buy)
    assert get_json_schema(Shop.buy)["function"] == {
        "name": "buy",
        "description": "Buy.",
        "parameters": {
            "type": "object",
            "properties": {"count": {"type": "integer", "description": "How many"}},
        },
    }
    assert properties(Shop.open) == {}


@pytest.mark.parametrize(
    "hint",
    [Point, set[int], Sequence[int], bytes, tuple[int], tuple[int, ...], Nothing, "Unknown", [int]],
)
def test_a_hint_without_a_schema_names_the_argument(hint):
    with pytest.raises(InvalidRequestError, match=r"^act\(\), argument 'value': "):
        get_json_schema(tool(hint))


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (tool(doc=None), r"act\(\) has no docstring"),
        (tool(doc="Do it."), "'value': the docstring doesn't describe it"),
        (tool(doc="Do.\nArgs:\n value: x (choices: ['a'])"), "'value': its choices"),
        (json.loads, r"loads\(\), argument 's': it has no type hint"),
        ("name", "of type str"),
    ],
)
def test_errors_say_what_to_mend(function, message):
    with pytest.raises(InvalidRequestError, match=message):
        get_json_schema(function)
