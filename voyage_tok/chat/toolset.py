"""A request's tools as schemas. Requests repeat their tools, so the work on them is kept."""

import re
from functools import cached_property
from types import FunctionType, MethodType
from typing import Annotated, Any, ForwardRef, Literal, NamedTuple, get_args, get_origin

from ..error import InvalidRequestError
from ..text.inputs import iterate
from .memo import Memo
from .plain import fingerprint, plain
from .results import ToolSchema
from .schema import get_json_schema

Schema = dict[str, Any]

_MAX_PHRASES = 128


class Toolset:
    """Holds its own copy of the schemas, which nothing may change."""

    def __init__(self, schemas: list[Schema]) -> None:
        self.schemas = schemas
        self.functions = [function_of(schema) for schema in schemas]
        self.names = [
            str(function.get("name") or function.get("type") or "") for function in self.functions
        ]

    @cached_property
    def fingerprint(self) -> bytes:
        return fingerprint(self.schemas)

    @cached_property
    def phrases(self) -> list[str]:
        """The start of each tool's description, which no escaping alters, or else its name.

        It is empty where another tool holds it too, and where there are too many to search for.
        """
        if len(self.schemas) > _MAX_PHRASES:
            return [""] * len(self.schemas)
        starts = [re.match(r"[\w ,.-]*", str(f.get("description", ""))) for f in self.functions]
        phrases = [
            start[0] if start and start[0] else name.encode(errors="ignore").decode()
            for start, name in zip(starts, self.names, strict=True)
        ]
        return [each if self.fingerprint.count(each.encode()) == 1 else "" for each in phrases]

    def label(self, index: int) -> str:
        return f"tools[{index}] ({self.names[index]!r})"


def function_of(wrapper: dict[str, Any]) -> dict[str, Any]:
    """The inside of a tool or a call, which may or may not be wrapped in {"function": ...}."""
    function = wrapper.get("function")
    return function if isinstance(function, dict) else wrapper


def with_function(wrapper: dict[str, Any], **changes: Any) -> dict[str, Any]:
    """A copy of a tool or a call, with these changes to its inside."""
    function = function_of(wrapper)
    return wrapper | (changes if function is wrapper else {"function": function | changes})


def toolset(tools: object) -> Toolset | None:
    """Found by content, so a caller may change a tool between requests."""
    if tools is None:
        return None
    if isinstance(tools, dict):
        raise InvalidRequestError("tools is a dict. Pass a list of tools, even for one.")
    given = [
        tool if isinstance(tool, dict) else _schema_of(tool, index)
        for index, tool in enumerate(iterate(tools, "tools", "a list of functions or schemas"))
    ]
    try:
        return _toolsets[fingerprint(given)]
    except (KeyError, ValueError):
        pass
    schemas = [plain(schema, f"tools[{index}]") for index, schema in enumerate(given)]
    made = Toolset(schemas)
    return _toolsets.keep(made.fingerprint, made, len(made.fingerprint))


def _schema_of(tool: object, index: int) -> ToolSchema:
    if not isinstance(tool, FunctionType | MethodType):
        raise InvalidRequestError(
            f"tools[{index}] is of type {type(tool).__name__}. Pass a function with type hints and "
            "a docstring, or its JSON schema as a dict."
        )
    is_bound = isinstance(tool, MethodType)
    function = tool.__func__ if isinstance(tool, MethodType) else tool
    # A wrapper's signature, and a docstring that is inherited, come from other objects.
    if not isinstance(function, FunctionType) or vars(function) or function.__doc__ is None:
        return get_json_schema(tool)
    state = (
        function.__name__,
        function.__doc__,
        function.__code__,
        len(function.__defaults__ or ()),
        list(function.__kwdefaults__ or ()),
        # By identity: a Literal or a union equals one with the same members in another order.
        [(name, id(hint)) for name, hint in function.__annotations__.items()],
    )
    known = _readings.get((function, is_bound))
    if known and known.state == state:
        return known.schema
    schema, hints = get_json_schema(tool), list(function.__annotations__.values())
    if not any(map(_holds_a_name, hints)):
        _readings.keep((function, is_bound), _ToolReading(state, schema, hints))
    return schema


def _holds_a_name(hint: object) -> bool:
    """A hint in quotes stays the same while the name in it is given new meanings."""
    origin, arguments = get_origin(hint), get_args(hint)
    if origin is Literal:
        return False
    parts = arguments[:1] if origin is Annotated else arguments
    return isinstance(hint, str | ForwardRef) or any(map(_holds_a_name, parts))


class _ToolReading(NamedTuple):
    state: object
    schema: ToolSchema
    # Held so that no other hint can take their ids.
    hints: list[object]


_toolsets: Memo[bytes, Toolset] = Memo(4_000_000)
_readings: Memo[object, _ToolReading] = Memo(1_000)
