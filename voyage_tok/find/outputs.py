"""Know the files that voyage-tok wrote, by a mark in them or by their exact structure."""

import re

from ..files import PAGE_MARK
from .omission import Omission

OURS = Omission("was written by voyage-tok.")

# How each output begins. A space stands for any white space or none, as JSON may be laid out anew.
_STARTS = {
    "a page": r"<!doctype html>.{0,500}?" + PAGE_MARK,
    "a page of 0.1": r"<!doctype html>.{0,500}?<title>Voyage AI estimate</title>",
    "a printed report of 0.2": r"\S{1,99}+( on the Batch API)?\r?\n Cost [^\n]+\n"
    r"( Sample [^\n]+\n)? Text tokens [\d,]+\r?\n",
    "a printed report": r"voyage-tok (estimate|batch)\r?\n\r?\n(?=.{0,2000}?\s\sCost\s\s)",
    "a JSON report": r'\{ "model": "[^"]*", "total": \{ "text_tokens": \d+, "image_pixels":',
    "a CSV report": r"model,path,status,text_tokens,image_pixels,",
    "a batch or retry file": r'\{ "custom_id": "request-\d{7}", "body": \{ "(inputs?|query)":',
    "a batch's map": r'\{ "format": \d+, "model": "[^"]*", "input_type": [\w"]+, "requests": \{',
    "a reconciliation": r'\{ "format": \d+, "complete": \w+, "model": "[^"]*", "input_type":',
    "spend as JSON": r'\{ "format": \d+, "total": \{ "cost": "[\d.]+", "pixel_cost":',
    "spend as CSV": r"([^,\n]*+,){0,9}?cost,pixel_cost,unsettled_cost,",
    "a run's journal": r' \{ "voyage-tok": "[^\n]*", "ids": "',
    "a manifest": r"SQLite format 3\0.{52}VTMF",
    "a ledger": r"SQLite format 3\0.*voyage_tok_ledger",
}
# re compiles these when they are first needed.
_ANY_START = b"(?s)" + "|".join(_STARTS.values()).replace(" ", r"\s*+").encode()
_ID_LINES = rb"([0-9a-f]{32}\r?\n)+[0-9a-f\r]*"
_PARTIAL_NAME = r"\.partial-\w{8}|\..*\.[0-9a-f]{12}\.partial(-journal)?"


def is_ours(head: bytes, name: str) -> bool:
    """Whether a file's first bytes are those of one of our outputs."""
    # Any list of MD5 sums looks like a list of ids, so there the name counts too.
    if name.endswith("removed-ids.txt") and re.fullmatch(_ID_LINES, head):
        return True
    return re.match(_ANY_START, head) is not None


def is_partial(name: str) -> bool:
    """Whether a name is one that our outputs have while they are being written."""
    return ".partial" in name and re.fullmatch(_PARTIAL_NAME, name) is not None
