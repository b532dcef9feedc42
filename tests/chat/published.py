"""The chat and response templates that the trl wheel ships, read from it at test time."""

import ast
import functools
import re

from ..support.wheels import open_wheel


@functools.cache
def chat_templates():
    with open_wheel("trl", "1.21.0") as wheel:
        names = [name for name in wheel.namelist() if name.endswith(".jinja")]
        return {name.rpartition("/")[2][:-6]: wheel.read(name).decode() for name in sorted(names)}


@functools.cache
def response_templates():
    """Their module imports torch, so only its assignments of constants are run."""
    with open_wheel("trl", "1.21.0") as wheel:
        module = ast.parse(wheel.read("trl/chat_template_utils.py"))
    scope = {"_SUPPORTS_PARSE_RESPONSE_TOOLS": True, "re": re}
    for statement in module.body:
        source = ast.unparse(statement)
        if isinstance(statement, ast.Assign | ast.For) and not re.search(
            r"Version\(|Path\(|TypeVar\(|_CHAT_TEMPLATES|_chat_template\b", source
        ):
            exec(source, scope)
    return {
        name.removesuffix("_template"): value
        for name, value in scope.items()
        if name.endswith("_template") and "fields" in value
    }
