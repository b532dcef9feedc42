"""Share a prompt's tokens out among its messages, its tools and the template."""

from collections.abc import Iterator
from typing import NamedTuple

from ..error import InvalidRequestError
from .conversation import Message
from .encoder import Encoder
from .memo import Memo
from .outline import MARK, outline
from .prompt import Renderer


class Breakdown(NamedTuple):
    total: int
    messages: tuple[int, ...]
    tools: tuple[int, ...]
    overhead: int


class _Difference(NamedTuple):
    """A stretch of the prompt with one message's text, and without it."""

    message: int
    filled: str
    bare: str


def break_down(
    encoder: Encoder, renderer: Renderer, messages: list[Message], prompt: str
) -> Breakdown:
    """A message's share is what its text adds to the outline; a tool's, what a copy of it adds."""
    try:
        frame = _Frame(renderer, messages)
        key = renderer.template, renderer.tools, frame.text, encoder
        tools = _tool_shares.get(key)
        with_copies = frame.with_each_tool_doubled() if tools is None else []
        differences = list(frame.differences())
    except ValueError as error:
        raise InvalidRequestError(
            f"The chat template fails when texts are swapped to measure their shares: {error}. "
            "Only the total can be counted with this template."
        ) from error.__cause__

    # All in one call, which is what lets a process's first count use the quick-starting engine.
    stretches = (text for difference in differences for text in difference[1:])
    texts = list(dict.fromkeys((prompt, *with_copies, *stretches)))
    size = dict(zip(texts, encoder.count(texts), strict=True))

    if tools is None:
        tools = [size[text] - size[frame.text] for text in with_copies[1:]]
        _tool_shares.keep(key, tools, len(frame.text))
    shares = [0] * len(messages) + tools
    for index, filled, bare in differences:
        shares[index] += size[filled] - size[bare]
    shares = _within(shares, size[prompt])
    return Breakdown(
        size[prompt],
        tuple(shares[: len(messages)]),
        tuple(shares[len(messages) :]),
        size[prompt] - sum(shares),
    )


def _within(shares: list[int], total: int) -> list[int]:
    """A token can span two texts that the template joins directly, and must count only once."""
    shares = [max(share, 0) for share in shares]
    for _ in range(sum(shares) - total):
        shares[shares.index(max(shares))] -= 1
    return shares


class _Frame:
    """The rendered outline of a conversation."""

    def __init__(self, renderer: Renderer, messages: list[Message]) -> None:
        self._renderer = renderer
        self._messages = messages
        self._outline = outline(messages)
        self.text = renderer.render(self._outline)

    def with_each_tool_doubled(self) -> list[str]:
        """The outline as it is, and then once for each tool."""
        schemas = self._renderer.tools.schemas if self._renderer.tools else []
        doubled = ([*schemas[: index + 1], *schemas[index:]] for index in range(len(schemas)))
        texts = (self._renderer.with_tools(each).render(self._outline) for each in doubled)
        return [self.text, *texts]

    def differences(self) -> Iterator[_Difference]:
        """Fills in every other message at once, so a long conversation takes few renders.

        The marks that are left keep the texts apart. Where they don't, the group is halved.
        """
        shown = sorted({int(match[1]) for match in MARK.finditer(self.text)})
        shown = [index for index in shown if index < len(self._messages)]
        groups = [shown[::2], shown[1::2]]
        while groups:
            if group := groups.pop():
                found = self._fill(set(group))
                if found is None:
                    groups += [group[::2], group[1::2]]
                else:
                    yield from found

    def _fill(self, group: set[int]) -> list[_Difference] | None:
        mixed = [self._messages[n] if n in group else bare for n, bare in enumerate(self._outline)]
        text = self._renderer.render(mixed)
        fences, bare = _split(self.text, group)
        fences_now, filled = _split(text, group)
        owners = [{int(match[1]) for match in MARK.finditer(stretch)} for stretch in bare]
        if fences == fences_now and all(len(owner) < 2 for owner in owners):
            return [
                _Difference(min(owner), after, MARK.sub("", before))
                for owner, after, before in zip(owners, filled, bare, strict=True)
                if owner
            ]
        if len(group) > 1:
            return None
        # Its text changes where the others go, or holds something that looks like a mark.
        (index,) = group
        without = MARK.sub(lambda mark: "" if int(mark[1]) == index else mark[0], self.text)
        return [_Difference(index, text, without)]


def _split(text: str, group: set[int]) -> tuple[list[str], list[str]]:
    """The marks of the messages outside `group`, and the stretches around them."""
    fences = [match for match in MARK.finditer(text) if int(match[1]) not in group]
    starts = [0, *(fence.end() for fence in fences)]
    ends = [*(fence.start() for fence in fences), len(text)]
    stretches = [text[start:end] for start, end in zip(starts, ends, strict=True)]
    return [fence[0] for fence in fences], stretches


_tool_shares: Memo[object, list[int]] = Memo(2_000_000)
