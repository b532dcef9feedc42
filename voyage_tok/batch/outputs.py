"""Read the output and error files of the Batch API's jobs."""

import gzip
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from ..billing.endpoints import Endpoints
from ..billing.replies import Results, count_results, model_label, parse, read_reply
from ..billing.spend import Spend, priced
from ..error import InvalidRequestError
from .folder import numbered_lines

_LONGEST_REASON = 300


class PaidReply(NamedTuple):
    """A line that was billed: the request and the job that it names, and what it holds."""

    custom_id: str
    job: str
    model: str
    spend: Spend
    results: Results


class JobOutputs:
    """All that some output and error files say.

    Attributes:
        paid: By each reply's name in the ledger, so that a line that is given twice counts once.
        failed: Why each request failed, by its `custom_id`.
        unreadable: The position and the fault of each line or file that couldn't be read.
    """

    def __init__(self, endpoints: Endpoints, default_model: str) -> None:
        self._catalog, self._default_model = endpoints.loader.catalog, default_model
        self.paid: dict[str, PaidReply] = {}
        self.failed: dict[str, str] = {}
        self.unreadable: list[str] = []

    def read(self, path: Path) -> None:
        number = 0
        try:
            for number, text in numbered_lines(path):
                try:
                    self._add(parse(text))
                except InvalidRequestError as error:
                    self.unreadable.append(f"{path}, line {number}: {error}")
        except (EOFError, gzip.BadGzipFile, zlib.error) as error:
            self.unreadable.append(f"{path}, after line {number}: {error}. Download it again.")

    def _add(self, line: Mapping[str, Any]) -> None:
        custom_id = line.get("custom_id")
        has_answer = isinstance(line.get("response"), Mapping) or line.get("error")
        if not isinstance(custom_id, str) or not has_answer:
            raise InvalidRequestError(
                "It has no custom_id with a response or an error. Pass a job's output and error "
                "files, not its input."
            )
        reply = read_reply(line)
        if reply is None or reply.line is None:
            self.failed[custom_id] = _why_it_failed(line)
            return
        name = reply.model or self._default_model
        model = self._catalog.get(name)
        self.paid[reply.line] = PaidReply(
            custom_id,
            job=str(line.get("batch_id") or ""),
            model=model.name if model else model_label(name),
            spend=priced(model, reply.tally(model), batch_api=True),
            results=count_results(line["response"]["body"]),
        )


def _why_it_failed(line: Mapping[str, Any]) -> str:
    facts = []
    if isinstance(response := line.get("response"), Mapping):
        body = response.get("body")
        detail = body.get("detail") if isinstance(body, Mapping) else body
        facts += [f"status {response.get('status_code')}", response.get("message"), detail]
    error = line.get("error")
    facts += [error.get("code"), error.get("message")] if isinstance(error, Mapping) else [error]
    return ": ".join(str(fact) for fact in facts if fact)[:_LONGEST_REASON]
