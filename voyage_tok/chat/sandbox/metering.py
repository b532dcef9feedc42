"""Jinja's sandbox, with every call, filter and operator held to the current budget."""

import functools
from collections.abc import Callable, Mapping
from typing import Any

from jinja2.runtime import Context, Macro
from jinja2.sandbox import ImmutableSandboxedEnvironment

from ..budget import RenderBudget, current
from .costs import COSTS, Operands
from .rewriting import CHECKS

Function = Callable[..., Any]

# Filters that go through their input item by item, and those of them that only pass items on.
_SELECTING = frozenset({"reject", "rejectattr", "select", "selectattr"})
_ITERATING = _SELECTING.union("batch groupby join list map max min slice sort sum unique".split())
# Filters that take no time and make nothing, and the tests that may.
_FREE = frozenset({"count", "d", "default", "first", "last", "length"})
_COSTLY_TESTS = "in == != < <= > >= eq equalto ne lt lessthan le gt greaterthan ge".split()
_COSTLY_TESTS += "lower upper odd even divisibleby".split()
_SEQUENCES = (str, bytes, list, tuple)


class MeteredSandbox(ImmutableSandboxedEnvironment):
    """It only adds checks: Jinja's own still see every look-up and call."""

    intercepted_binops = frozenset({"+", "*", "**", "%"})

    def __init__(self, filters: Mapping[str, Function], **options: Any) -> None:
        # Folding constants would run filters while there is no budget.
        super().__init__(optimized=False, **options)
        for name, function in {**self.filters, **filters}.items():
            self.filters[name] = function if name in _FREE else _metered(name, function)
        self.filters.update(CHECKS)
        tests: dict[str, Any] = self.tests
        tests.update({name: _metered(name, tests[name]) for name in _COSTLY_TESTS})

    def call(self, context: Context, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        budget = current.get()
        budget.tick()
        if type(function) is Macro:
            return super().call(context, function, *args, **kwargs)
        name = getattr(function, "__name__", None)
        # The sandbox hands out str.format in a wrapper.
        subject = getattr(getattr(function, "__wrapped__", function), "__self__", None)
        if name in COSTS:
            COSTS[name](Operands(budget, subject, *args, **kwargs))
        elif name in ("join", "fromkeys") and args:
            args = (budget.metered(args[0], budget.size(subject) * (name == "join")), *args[1:])
        return budget.made(super().call(context, function, *args, **kwargs), args)

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        budget = current.get()
        if operator == "+":
            if isinstance(result := left + right, list | tuple):
                return budget.made_from(result, (left, 1), (right, 1))
            return budget.made(result)
        if operator == "*":
            return _product(budget, *((right, left) if isinstance(left, int) else (left, right)))
        if operator == "%" and isinstance(left, str | bytes):
            COSTS["%"](Operands(budget, left, right))
        elif operator == "**" and isinstance(left, int) and isinstance(right, int):
            budget.need_bits((abs(left).bit_length() - 1) * right)
        return budget.made(super().call_binop(context, operator, left, right))


def _product(budget: RenderBudget, value: Any, times: Any) -> Any:
    if isinstance(value, _SEQUENCES) and isinstance(times, int):
        budget.need(budget.size(value) * times)
        if isinstance(value, list | tuple):
            return budget.made_from(value * times, (value, times))
    return budget.made(value * times)


def _metered(name: str, function: Function) -> Function:
    # Jinja passes a marked function its context or environment first.
    place = int(hasattr(function, "jinja_pass_arg"))
    cost, iterates = COSTS.get("%" if name == "format" else name), name in _ITERATING

    @functools.wraps(function)
    def metered(*args: Any, **kwargs: Any) -> Any:
        budget = current.get()
        budget.tick()
        operands = subject, *arguments = [*args[place:], *kwargs.values()]
        if cost:
            cost(Operands(budget, *args[place:], **kwargs))
        if iterates and subject:
            # A separator, a default or the name of an attribute is used once for each item.
            each = 0 if name in _SELECTING else sum(map(budget.size, arguments))
            args = (*args[:place], budget.metered(subject, each), *args[place + 1 :])
        return budget.made(function(*args, **kwargs), operands)

    return metered
