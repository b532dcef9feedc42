"""Get a part's contents ready to be cut: check them for keys, and leave out what isn't sent."""

import dataclasses
import random
from collections.abc import Iterator, Sequence

from ..billing.bill import Refusal, take
from ..extract.source import Texts
from .parts import Part
from .plan import Plan

_BLANK = "holds only white space, which is not sent."
# So much of each block is checked again with the next, since a key may lie across the two.
_SEAM_CHARS = 1_000
# A ten-thousandth of the text that a sample counts. A row as long in proportion could sway it.
_SWAYING_CHARS = 10_000


def check_for_keys(part: Part, plan: Plan, content: Texts) -> None:
    """Raise for a private key, and for an API key too where texts or ids leave the scan."""
    if plan.keeps_ids or not part.format.shows_text:
        texts = [*content.texts, *filter(None, content.record_ids)]
        # A header may be row 1, so only a later row proves that there are others.
        has_other_rows = len(content.rows) > 1 or any(row > 2 for row in content.rows)
        part.file.check_extracted(texts, plan.keeps_ids, has_other_rows)


def checked_blocks(part: Part, plan: Plan, blocks: Iterator[str]) -> Iterator[str]:
    """Give the blocks of a long text, each once it has passed `check_for_keys`."""
    tail = ""
    for block in blocks:
        check_for_keys(part, plan, Texts([tail + block[:_SEAM_CHARS], block]))
        tail = (tail + block[-_SEAM_CHARS:])[-_SEAM_CHARS:]
        yield block


def without_blanks(content: Texts) -> Texts:
    """Treat text of only white space as empty: a document is dropped, and a row is a problem."""
    if not any(map(str.isspace, content.texts)):
        return content
    if not content.rows and len(content.texts) == 1:
        return Texts([])
    blank = [place for place, text in enumerate(content.texts) if text.isspace()]
    return dataclasses.replace(
        content,
        texts=["" if text.isspace() else text for text in content.texts],
        refusals=[*content.refusals, *(Refusal(place, "empty", _BLANK) for place in blank)],
    )


def thinned(content: Texts, share: float, chance: random.Random) -> list[tuple[Texts, float]]:
    """Draw about `share` of the texts for a sample, in groups, each with the times that it counts.

    A row group can only be decoded whole, but counting takes far longer than decoding. A text that
    is long enough to sway the sum is always drawn, and stands for itself alone. So is an empty one,
    which has a problem to report.
    """
    lengths = list(map(len, content.texts))
    longest = _SWAYING_CHARS / share
    usual = [place for place, length in enumerate(lengths) if 0 < length < longest]
    if not usual:
        return [(content, 1)]
    step = min(round(1 / share), len(usual))
    drawn = usual[chance.randrange(step) :: step]
    groups = [(_only(content, drawn), sum(take(lengths, usual)) / sum(take(lengths, drawn)))]
    if len(usual) < len(lengths):
        others = [place for place, length in enumerate(lengths) if not 0 < length < longest]
        groups.append((_only(content, others), 1))
    return groups


def _only(content: Texts, places: Sequence[int]) -> Texts:
    """Give the texts at these positions, which ascend."""
    moved = {old: new for new, old in enumerate(places)} if content.refusals else {}
    return Texts(
        take(content.texts, places),
        take(content.rows, places),
        take(content.fields, places),
        [
            each._replace(place=moved[each.place])
            for each in content.refusals
            if each.place in moved
        ],
        take(content.record_ids, places),
    )
