"""Render conversations, and say which part of one a template fails on."""

from __future__ import annotations

from bisect import bisect_left
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from ..error import InvalidRequestError
from ..text.inputs import surrogate_in
from .budget import RenderBudget
from .continuation import cut_at_mark, mark_end
from .conversation import Message, label
from .plain import fingerprint
from .toolset import Schema, Toolset

if TYPE_CHECKING:
    from .sandbox import ChatTemplate

_SIMPLEST = [{"role": "user", "content": "Hello"}]


@dataclass(slots=True)
class Renderer:
    """A template with everything it needs but the messages."""

    template: ChatTemplate
    tools: Toolset | None
    variables: dict[str, Any]
    continued_field: str | None
    budget: RenderBudget | None = None

    def for_request(self, messages: list[Message]) -> Renderer:
        """A renderer with one budget for all that it does with this conversation."""
        budget = RenderBudget((messages, self.schemas, self.variables))
        return Renderer(self.template, self.tools, self.variables, self.continued_field, budget)

    @property
    def schemas(self) -> list[Schema]:
        return self.tools.schemas if self.tools else []

    def prompt(self, messages: list[Message]) -> str:
        if self.budget is None:
            return self.for_request(messages).prompt(messages)
        field = self.continued_field
        marked = mark_end(messages, field, self.template.source) if field else messages
        try:
            text = self.render(marked)
        except ValueError as error:
            raise self._explain(marked, str(error)) from error.__cause__
        return cut_at_mark(text, messages, field) if field else text

    def tokenizable_prompt(self, messages: list[Message]) -> str:
        prompt = self.prompt(messages)
        if not prompt.isascii() and surrogate_in(prompt):
            raise self._invalid_text(messages, prompt)
        return prompt

    def render(self, messages: list[Message]) -> str:
        """The template's own output. Raises ValueError if it fails."""
        tools = self.tools
        variables = {**self.variables, "messages": messages, "tools": tools and tools.schemas}
        return self.template.render(variables, self.budget or RenderBudget(variables))

    def try_render(self, messages: list[Message]) -> str | None:
        try:
            return self.render(messages)
        except ValueError:
            return None

    def key(self, messages: list[Message]) -> tuple[object, int]:
        """All that the template can read, as a key for what it makes of that, and its size."""
        tools = self.tools.fingerprint if self.tools else b""
        rest = fingerprint((messages, self.variables))
        return (self.template, tools, rest), len(tools) + len(rest)

    def with_tools(self, schemas: list[Schema]) -> Renderer:
        return replace(self, tools=Toolset(schemas))

    def _invalid_text(self, messages: list[Message], prompt: str) -> InvalidRequestError:
        parts: dict[str, Any] = {label(messages, n): each for n, each in enumerate(messages)}
        if self.tools:
            parts |= {self.tools.label(n): tool for n, tool in enumerate(self.tools.schemas)}
        parts |= self.variables | {"The prompt": prompt}
        where = next(where for where, part in parts.items() if _first_surrogate(part))
        return InvalidRequestError(f"{where} {_first_surrogate(parts[where])}")

    def _explain(self, messages: list[Message], cause: str) -> InvalidRequestError:
        if self._fails(_SIMPLEST, cause):
            where = self._tool_at_fault(cause)
            fix = "Check the tools and variables that it expects."
        else:
            index = bisect_left(
                range(len(messages) - 1), True, key=lambda n: self._fails(messages[: n + 1], cause)
            )
            where = f" on {label(messages, index)}"
            fix = _fix_for(messages[index])
        return InvalidRequestError(f"The chat template failed{where}: {cause}. {fix}")

    def _tool_at_fault(self, cause: str) -> str:
        if self.tools and not self.with_tools([])._fails(_SIMPLEST, cause):
            for index, schema in enumerate(self.tools.schemas):
                if self.with_tools([schema])._fails(_SIMPLEST, cause):
                    return f" on {self.tools.label(index)}"
        return ""

    def _fails(self, messages: list[Message], cause: str) -> bool:
        try:
            self.render(messages)
        except ValueError as error:
            return str(error) == cause
        return False


def _fix_for(message: Message) -> str:
    if "content" not in message:
        return "That message has no 'content', and some templates need one, even if it is ''."
    return "Change that message to suit the template, or pass another as chat_template=."


def _first_surrogate(part: Any) -> str | None:
    if isinstance(part, dict):
        part = list(part.items())
    if isinstance(part, list | tuple):
        return next(filter(None, map(_first_surrogate, part)), None)
    return surrogate_in(part) if isinstance(part, str) else None
