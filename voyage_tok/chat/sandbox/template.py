"""A compiled chat template."""

import functools
import traceback
from typing import Any

from jinja2 import TemplateSyntaxError, nodes
from jinja2.runtime import Context

from ...error import InvalidRequestError
from ..budget import LimitError, RenderBudget
from .environment import shared_environment
from .rewriting import with_checks

# Compiling takes up to quadratic time, and can't be interrupted.
_MAX_SOURCE_CHARS, _MAX_NODES = 250_000, 10_000


class ChatTemplate:
    def __init__(self, source: str) -> None:
        self.source = source
        if len(source) > _MAX_SOURCE_CHARS:
            raise LimitError(f"{_MAX_SOURCE_CHARS:,} characters of source")
        try:
            environment = shared_environment()
            tree = environment.parse(source)
            if sum(1 for _ in tree.find_all(nodes.Node)) > _MAX_NODES:
                raise LimitError(f"{_MAX_NODES:,} statements and terms")
            self._compiled = environment.from_string(with_checks(tree))
        except LimitError:
            raise
        except Exception as error:  # Python's compiler and its limits have their say too.
            line = f", line {error.lineno}" if isinstance(error, TemplateSyntaxError) else ""
            raise InvalidRequestError(
                f"The chat template is not valid Jinja{line}: {error}. Mend it, or pass another "
                "as chat_template=."
            ) from error
        self._globals = dict(self._compiled.globals)

    def render(self, variables: dict[str, Any], budget: RenderBudget) -> str:
        """Raises ValueError, with the cause and the template's line, if the template fails."""
        scope = self._globals | variables
        context = Context(self._compiled.environment, scope, None, self._compiled.blocks)
        try:
            with budget:
                return "".join(self._compiled.root_render_func(context))
        except LimitError as error:
            raise LimitError(f"{error.args[0]} (line {self._line_of(error)})") from None
        except RecursionError as error:
            raise LimitError(
                f"recursion, which is Python's (line {self._line_of(error)})"
            ) from None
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


compile_template = functools.lru_cache(maxsize=128)(ChatTemplate)
