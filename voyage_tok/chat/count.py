"""The tokens of a chat request, and where they go."""

import functools
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from ..error import InvalidRequestError
from .breakdown import Breakdown, break_down
from .conversation import Message
from .encoder import Encoder
from .omissions import check_nothing_omitted
from .prompt import Renderer
from .spelling import spellings, standardized


class ChatCount:
    """`sum(messages) + sum(tools) + overhead == total`. The shares are worked out on first use."""

    __slots__ = ("_shares", "_tool_names", "_total")

    def __init__(
        self, total: int, tool_names: tuple[str, ...], shares: Breakdown | Callable[[], Breakdown]
    ) -> None:
        self._total, self._tool_names, self._shares = total, tool_names, shares

    @property
    def total(self) -> int:
        """The tokens in the whole prompt."""
        return self._total

    @property
    def messages(self) -> tuple[int, ...]:
        """For each message, the tokens of its content, reasoning and tool calls."""
        return self._breakdown().messages

    @property
    def tools(self) -> tuple[int, ...]:
        """For each tool, the tokens of its definition."""
        return self._breakdown().tools

    @property
    def tool_names(self) -> tuple[str, ...]:
        return self._tool_names

    @property
    def overhead(self) -> int:
        """The rest: role markers, a default system prompt, instructions for calling tools."""
        return self._breakdown().overhead

    def _breakdown(self) -> Breakdown:
        shares = self._shares
        if callable(shares):
            shares = self._shares = shares()
        return shares

    def __int__(self) -> int:
        return self._total

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, ChatCount):
            return NotImplemented
        return (self._tool_names, self._breakdown()) == (other._tool_names, other._breakdown())

    def __hash__(self) -> int:
        return hash((self._total, self._tool_names))

    def __reduce__(self) -> tuple[Any, ...]:
        return ChatCount, (self._total, self._tool_names, self._breakdown())

    def __repr__(self) -> str:
        return (
            f"ChatCount(total={self.total}, messages={self.messages}, tools={self.tools}, "
            f"overhead={self.overhead})"
        )


def count_request(encoder: Encoder, renderer: Renderer, messages: list[Message]) -> ChatCount:
    messages, prompt = _complete_prompt(renderer, standardized(messages))
    names = tuple(renderer.tools.names) if renderer.tools else ()
    shares = functools.partial(break_down, encoder, renderer, messages, prompt)
    if encoder.is_unused:
        # Only a process's first call gets the quick-starting engine, so that call does it all.
        with suppress(InvalidRequestError):
            breakdown = shares()
            return ChatCount(breakdown.total, names, breakdown)
    return ChatCount(encoder.count([prompt])[0], names, shares)


def _complete_prompt(renderer: Renderer, messages: list[Message]) -> tuple[list[Message], str]:
    """The first spelling of the conversation that the template renders in full."""
    omitted: list[InvalidRequestError] = []
    failed: list[InvalidRequestError] = []
    for spelling in spellings(messages):
        prompt = None
        try:
            prompt = renderer.tokenizable_prompt(spelling)
            check_nothing_omitted(renderer, spelling, prompt)
            return spelling, prompt
        except InvalidRequestError as error:
            (failed if prompt is None else omitted).append(error)
    # A failure that another spelling avoids is not what the caller has to mend.
    raise (omitted or failed)[0]
