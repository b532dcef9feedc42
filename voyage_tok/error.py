"""The errors of voyage_tok.

VoyageError
├── InvalidRequestError        bad input or arguments
│   ├── UnknownModelError
│   └── MediaError             an image or clip that can't be measured
│       └── VideoProcessingError
├── TokenizerError             a tokenizer that can't be had or used
├── DownloadError              the cause of a MediaError or TokenizerError, if a server failed
├── LedgerError                a ledger that can't be opened, read or written
├── WaitExceededError          a request whose turn did not come within max_wait
└── BudgetExceededError
"""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .metering.budgets import Budget


class VoyageError(Exception):
    """The base of every error here. A message gives the position, the cause and the fix."""


class InvalidRequestError(VoyageError):
    """The input or an argument is wrong."""


class UnknownModelError(InvalidRequestError):
    """The catalogue has no such model, or no price for it."""


class MediaError(InvalidRequestError):
    """An image or a clip can't be measured."""


class VideoProcessingError(MediaError):
    """A clip can't be measured or optimized."""


class TokenizerError(VoyageError):
    """A model's tokenizer files can't be found, downloaded or used."""


class DownloadError(VoyageError):
    """A server was unreachable, stalled, broke off or refused."""


class LedgerError(VoyageError):
    """The ledger can't be opened, read or written. No request is sent without it."""


class WaitExceededError(VoyageError):
    """The rate limits left no room for a request within `max_wait`, and it was not sent."""


class BudgetExceededError(VoyageError):
    """A request would take spending past a budget.

    Attributes:
        budget: The one that was hit, if a meter raised this.
    """

    budget: "Budget | None" = None
