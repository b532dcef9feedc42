"""Jinja's sandbox, with the filters, tags and functions that transformers gives templates."""

import functools
import json
from datetime import datetime
from typing import Any, NoReturn

from jinja2 import TemplateError, nodes, pass_context
from jinja2.exceptions import SecurityError
from jinja2.ext import Extension, loopcontrols
from jinja2.filters import do_indent
from jinja2.parser import Parser
from jinja2.runtime import Context, LoopContext, Macro
from jinja2.sandbox import ImmutableSandboxedEnvironment
from jinja2.utils import Namespace

from .repeats import Replay, texts_of

_DICT_ATTRIBUTES = frozenset(dir(dict))
_DICT_READERS = frozenset({"get", "items", "keys", "values"})
_STRING_METHODS = frozenset(name for name in dir(str) if not name.startswith(("_", "format")))
_LOOP_ATTRIBUTES = frozenset({"first", "last", "index", "index0", "length"})
_BuiltinMethod = type("".strip)


class _Sandbox(ImmutableSandboxedEnvironment):
    """Answers at once the look-ups and calls that Jinja's own checks would always allow.

    Those checks are most of a template's running time. Anything else still goes through them.
    """

    def getattr(self, obj: Any, attribute: str) -> Any:
        kind = type(obj)
        if kind is dict:
            if attribute not in _DICT_ATTRIBUTES:
                if attribute in obj:
                    return obj[attribute]
                return self.undefined(obj=obj, name=attribute)
            if attribute in _DICT_READERS:
                return getattr(obj, attribute)
        elif (kind is LoopContext and attribute in _LOOP_ATTRIBUTES) or (
            kind is str and attribute in _STRING_METHODS
        ):
            return getattr(obj, attribute)
        elif kind is _Namespace and attribute[0] != "_":
            value = getattr(obj, attribute, self)
            if not callable(value) and value is not self:
                return value
        return super().getattr(obj, attribute)

    def call(self, context: Context, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        kind = type(function)
        if kind is Macro:
            args = (context.eval_ctx, *args)
        elif function is not _Namespace and not (
            kind is _BuiltinMethod and type(function.__self__) in (str, dict)
        ):
            return super().call(context, function, *args, **kwargs)
        # The compiler adds these for functions that take the context.
        kwargs.pop("_loop_vars", None)
        kwargs.pop("_block_vars", None)
        return function(*args, **kwargs)


class _Generation(Extension):
    """{% generation %} marks what a model is trained on. Here it only emits its body."""

    tags = {"generation"}  # noqa: RUF012

    def parse(self, parser: Parser) -> nodes.Node:
        line = next(parser.stream).lineno
        body = parser.parse_statements(("name:endgeneration",), drop_needle=True)
        # A call block, so that what the body sets stays inside it.
        return nodes.CallBlock(self.call_method("emit"), [], [], body, lineno=line)

    def emit(self, caller: Macro) -> str:
        return caller()


class _Namespace(Namespace):
    """Names that start with an underscore could stand in for Python's own attributes."""

    def __init__(self, /, *args: Any, **kwargs: Any) -> None:
        attributes = dict(*args, **kwargs)
        for name in attributes:
            _refuse_private(name)
        Namespace.__init__(self, attributes)

    def __setitem__(self, name: str, value: Any) -> None:
        _refuse_private(name)
        Namespace.__setitem__(self, name, value)


def _refuse_private(name: object) -> None:
    if isinstance(name, str) and name.startswith("_"):
        raise SecurityError(f"a namespace can't hold {name!r}, which starts with an underscore")


class _DictMaker:
    """The type `dict` itself would hand a template `dict.update` and the like."""

    fromkeys = staticmethod(dict.fromkeys)

    def __call__(self, /, *args: Any, **kwargs: Any) -> dict[Any, Any]:
        return dict(*args, **kwargs)


@pass_context
def _to_json(context: Context, value: Any, *args: Any, **kwargs: Any) -> str:
    texts = texts_of(context, value)
    if texts is None:
        return _dump(value, *args, **kwargs)
    options = repr((args, kwargs)) if args or kwargs else ""
    if options not in texts:
        texts[options] = _dump(value, *args, **kwargs)
    return texts[options]


def _dump(
    value: Any,
    ensure_ascii: bool = False,
    indent: int | str | None = None,
    separators: tuple[str, str] | None = None,
    sort_keys: bool = False,
) -> str:
    return json.dumps(
        value, ensure_ascii=ensure_ascii, indent=indent, separators=separators, sort_keys=sort_keys
    )


def _indent(value: Any, *args: Any, **kwargs: Any) -> str:
    # Jinja's filter appends to a list before it fails on it, and tools outlive a request.
    if isinstance(value, list):
        raise TypeError("the indent filter takes text, not a list")
    return do_indent(value, *args, **kwargs)


def _raise_exception(message: str) -> NoReturn:
    raise TemplateError(message)


def _strftime_now(format: str) -> str:
    return datetime.now().strftime(format)


@functools.cache
def shared_environment() -> ImmutableSandboxedEnvironment:
    environment = _Sandbox(
        trim_blocks=True, lstrip_blocks=True, extensions=[_Generation, loopcontrols, Replay]
    )
    environment.filters.update(tojson=_to_json, indent=_indent)
    environment.globals.update(
        dict=_DictMaker(),
        namespace=_Namespace,
        raise_exception=_raise_exception,
        strftime_now=_strftime_now,
    )
    return environment
