"""A request's tools as schemas. Requests repeat their tools, so the work on them is kept."""

import inspect
import re
from collections.abc import Callable
from operator import is_
from types import FunctionType, MethodType
from typing import Any

from ..error import InvalidRequestError
from ..text.inputs import iterate
from .memo import Memo
from .plain import fingerprint, plain
from .schema import get_json_schema

Schema = dict[str, Any]
# For the id of a list or dict that never changes: the texts made of it, by how they were made.
Texts = dict[int, dict[str, str]]


class Toolset:
    """Holds its own copy of the schemas, which nothing may change."""

    def __init__(self, schemas: list[Schema]) -> None:
        self.schemas = schemas
        self.functions = [function_of(schema) for schema in schemas]
        self.names = [
            str(function.get("name") or function.get("type") or "") for function in self.functions
        ]
        parameters = [function.get("parameters", schemas) for function in self.functions]
        self.texts: Texts = {
            id(part): {} for part in (schemas, *schemas, *self.functions, *parameters)
        }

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
    key = fingerprint(schemas)
    return _toolsets.get(key) or _toolsets.keep(key, Toolset(schemas), len(key))


def _schema_of(tool: object, index: int) -> Schema:
    if not isinstance(tool, FunctionType | MethodType):
        raise InvalidRequestError(
            f"tools[{index}] is of type {type(tool).__name__}. Pass a function with type hints and "
            "a docstring, or its JSON schema as a dict."
        )
    is_bound = isinstance(tool, MethodType)
    function = tool.__func__ if isinstance(tool, MethodType) else tool
    if not isinstance(function, FunctionType):
        return get_json_schema(tool)
    state = (
        function.__name__,
        # A method can inherit its docstring, through the class it is bound to.
        function.__doc__ or inspect.getdoc(tool),
        function.__code__,
        list(function.__annotations__),
        getattr(function, "__signature__", None),
        len(function.__defaults__ or ()),
        list(function.__kwdefaults__ or ()),
    )
    known = _readings.get((function, is_bound))
    if known is None or known.state != state or not known.has_same_hints(function):
        known = _readings.keep((function, is_bound), _Reading(tool, function, state))
    return known.schema


class _Reading:
    """A function's schema, and what it was read from."""

    def __init__(self, tool: Callable[..., Any], function: FunctionType, state: object) -> None:
        self.schema = get_json_schema(tool)
        self.state = state
        # A hint that is a string stays the same while the names in it are given new meanings.
        written = " ".join(h for h in function.__annotations__.values() if isinstance(h, str))
        self._paths = [name.split(".") for name in set(re.findall(r"\w+(?:\.\w+)*", written))]
        self._scope = getattr(inspect.unwrap(function), "__globals__", {})
        self._hints = self._current_hints(function)

    def has_same_hints(self, function: FunctionType) -> bool:
        # By identity: a Literal or a union equals one with the same members in another order.
        return all(map(is_, self._hints, self._current_hints(function)))

    def _current_hints(self, function: FunctionType) -> list[object]:
        hints = list(function.__annotations__.values())
        for name, *attributes in self._paths:
            meaning = self._scope.get(name)
            for attribute in attributes:
                meaning = getattr(meaning, attribute, None)
            hints.append(meaning)
        return hints


_toolsets: Memo[bytes, Toolset] = Memo(4_000_000)
_readings: Memo[object, _Reading] = Memo(1_000)
