"""From a model's reply to an assistant message."""

from .reply import parse_reply

__all__ = ["parse_reply"]
