"""Keep what a template makes of a set of tools, since the next request has the same tools.

Templates that spell schemas out field by field spend most of their time in one loop over the
tools. Where such a loop can see nothing but the tools, its output is replayed.
"""

import itertools
from collections import Counter
from collections.abc import Iterable
from typing import cast

from jinja2 import Environment, meta, nodes, pass_context
from jinja2.ext import Extension
from jinja2.runtime import Context, Macro
from jinja2.visitor import NodeTransformer

# A key of the context. It is not an identifier, so no template can name it.
TEXTS = "texts of tools"

# The clock, and the names whose meaning depends on where they stand.
_UNSTEADY = frozenset({"strftime_now", "caller", "kwargs", "varargs", "self"})
_ABSENT = object()
_loop_numbers = itertools.count()


def texts_of(context: Context, value: object) -> dict[str, str] | None:
    """Where to keep texts made of `value`, if it is a part of the tools."""
    texts: dict[str, str] | None = context.parent[TEXTS].get(id(value))
    return texts


def remember_tool_loops(tree: nodes.Template) -> nodes.Template:
    # Blocks and autoescaping would let a loop's surroundings change its output.
    if not (tree.find(nodes.Block) or tree.find(nodes.EvalContextModifier)):
        _Rewriter(tree).visit(tree)
    return tree


class Replay(Extension):
    """What a rewritten loop calls. It adds no tag, so a template can't call it itself."""

    @pass_context
    def replay(
        self,
        context: Context,
        key: str,
        names: list[str],
        macros: list[str],
        tools: object,
        caller: Macro,
    ) -> str:
        """The loop may take `names` from the context, and run before `macros` are defined."""
        texts, given, usual = texts_of(context, tools), context.parent, self.environment.globals
        if (
            texts is None
            or any(given.get(name, _ABSENT) is not usual.get(name, _ABSENT) for name in names)
            or any(type(context.resolve_or_missing(name)) is not Macro for name in macros)
        ):
            return caller()
        if key not in texts:
            texts[key] = caller()
        return texts[key]


class _Rewriter(NodeTransformer):
    def __init__(self, tree: nodes.Template) -> None:
        self._environment = cast(Environment, tree.environment)
        self._bindings = _bindings(tree)
        self._macros = {node.name: node for node in tree.body if isinstance(node, nodes.Macro)}

    def visit_For(self, loop: nodes.For) -> nodes.Node:  # noqa: N802
        names = self._context_names(loop)
        if names is None:
            return self.generic_visit(loop)
        key = f"loop {next(_loop_numbers)}"
        arguments: list[nodes.Expr] = [
            nodes.Const(key),
            nodes.Const(names),
            nodes.Const([macro.name for macro in self._macros_used(loop)]),
            cast(nodes.Expr, loop.iter),
        ]
        call = self._environment.extensions[Replay.identifier].call_method("replay", arguments)
        block = nodes.CallBlock(call, [], [], [loop])
        return block.set_lineno(loop.lineno).set_environment(self._environment)

    def _context_names(self, loop: nodes.For) -> list[str] | None:
        """The names that the loop may take from the context, or None if it can see more."""
        if loop.iter != nodes.Name("tools", "load") or loop.else_ or loop.test or loop.recursive:
            return None
        # With no inner loop and no call, running it is as quick as replaying it.
        if not (loop.find(nodes.For) or loop.find(nodes.Call)):
            return None
        macros = self._macros_used(loop)
        fragment = nodes.Template([*macros, loop], environment=self._environment)
        used = _names(fragment)
        free = meta.find_undeclared_variables(fragment) | _assigned(loop, [loop.target])
        free.update(*(_assigned(macro, macro.args) for macro in macros))
        free = (free | used.intersection(self._environment.globals)) - {"tools"}
        bound_elsewhere = self._bindings - _bindings(fragment)
        if (
            used & _UNSTEADY
            or bound_elsewhere.keys() & (free | {macro.name for macro in macros})
            # In a macro, `tools` need not be the list that the loop runs over.
            or any("tools" in _names(macro) for macro in macros)
        ):
            return None
        return sorted(free)

    def _macros_used(self, loop: nodes.For) -> list[nodes.Macro]:
        found: set[str] = set()
        pending: list[nodes.Node] = [loop]
        while pending:
            new = _names(pending.pop()).intersection(self._macros) - found
            found |= new
            pending += map(self._macros.__getitem__, new)
        return [macro for name, macro in self._macros.items() if name in found]


def _names(*trees: nodes.Node) -> set[str]:
    found = (node for tree in trees for node in (tree, *tree.find_all(nodes.Name)))
    return {node.name for node in found if isinstance(node, nodes.Name)}


def _assigned(scope: nodes.Node, parameters: Iterable[nodes.Node]) -> set[str]:
    """Until its `set` runs, each of these holds what the name means outside the scope."""
    targets = [statement.target for statement in scope.find_all(nodes.Assign)]
    targets += [statement.target for statement in scope.find_all(nodes.AssignBlock)]
    return _names(*targets) - _names(*parameters)


def _bindings(tree: nodes.Node) -> Counter[str]:
    """How often each name is assigned, or defined as a parameter or a macro."""
    assigned = Counter(node.name for node in tree.find_all(nodes.Name) if node.ctx != "load")
    return assigned + Counter(macro.name for macro in tree.find_all(nodes.Macro))
