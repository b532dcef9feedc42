"""A compiled chat template."""

import copy
import functools
import traceback
from typing import Any

from jinja2 import TemplateSyntaxError, nodes
from jinja2.runtime import Context

from ...error import InvalidRequestError
from ..toolset import Texts
from .environment import shared_environment
from .repeats import TEXTS, remember_tool_loops


class Template:
    def __init__(self, source: str) -> None:
        self.source = source
        try:
            environment = shared_environment()
            tree = remember_tool_loops(environment.parse(source))
            self._compiled = environment.from_string(tree)
        except Exception as error:  # Python's compiler and its limits have their say too.
            line = f", line {error.lineno}" if isinstance(error, TemplateSyntaxError) else ""
            raise InvalidRequestError(
                f"The chat template is not valid Jinja{line}: {error}. Mend it, or pass another "
                "as chat_template=."
            ) from error
        self._globals = dict(self._compiled.globals)
        # Jinja's sandbox lets {% set x.key %}...{% endset %} write to a dict, not only a namespace.
        self._can_write = any(block.find(nodes.NSRef) for block in tree.find_all(nodes.AssignBlock))

    def render(self, variables: dict[str, Any], texts: Texts) -> str:
        """Raises ValueError, with the cause and the template's line, if the template fails."""
        if self._can_write:
            variables, texts = copy.deepcopy(variables), {}
        scope = {**self._globals, **variables, TEXTS: texts}
        context = Context(self._compiled.environment, scope, None, self._compiled.blocks)
        try:
            return "".join(self._compiled.root_render_func(context))
        except Exception as error:  # A template is a program, and can raise anything.
            cause = str(error).rstrip(". ") or type(error).__name__
            raise ValueError(f"{cause} (line {self._line_of(error)} of the template)") from error

    def _line_of(self, error: Exception) -> int:
        lines = [
            line
            for frame, line in traceback.walk_tb(error.__traceback__)
            if frame.f_code.co_filename == self._compiled.filename
        ]
        return self._compiled.get_corresponding_lineno(lines[-1] if lines else 1)


compile_template = functools.lru_cache(maxsize=128)(Template)
