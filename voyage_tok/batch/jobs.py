"""Pack the stream's inputs into requests, and the requests into one input file for each job."""

from itertools import pairwise
from pathlib import Path
from typing import IO

from ..billing.bill import Tally
from ..billing.estimate import Prices
from ..billing.packing import Packer
from ..billing.rules import Rules
from ..scan.pricing import PricedInputs
from .folder import MapWriter, job_name, map_entries, request_id, request_line

MAX_JOB_INPUTS = 100_000
MAX_JOB_BYTES = 1_000_000_000
MAX_TOKENS_IN_FLIGHT = 1_000_000_000
MAX_JOBS_IN_FLIGHT = 100


class JobWriter:
    """Writes full, legal requests into files that are each within the limits of a job."""

    def __init__(self, folder: Path, rules: Rules) -> None:
        self._folder, self._rules = folder, rules
        self._packer, self._prices = Packer(rules.model), Prices(rules.model, batch_api=True)
        self._map = MapWriter(folder, rules.model.name, rules.options.input_type)
        self._requests = self._jobs = 0
        # The request that is being filled: each input's texts, its entry in the map, and the sum.
        self._texts: list[list[str]] = []
        self._entries: list[dict[str, object]] = []
        self._tally = Tally()
        # The job that is being filled.
        self._job: IO[bytes] | None = None
        self._job_texts = self._job_tokens = 0

    def add(self, path: str, inputs: PricedInputs) -> None:
        """Add inputs of the file at `path`, and write each request that they fill."""
        texts, entries = inputs.chunks.texts, map_entries(path, inputs)
        by_input = [list(texts[start:end]) for start, end in pairwise(inputs.chunk_edges())]
        start = 0
        for end in *self._packer.add(inputs.bill.demand), len(entries):
            self._texts += by_input[start:end]
            self._entries += entries[start:end]
            self._tally = self._tally.plus(inputs.bill.tally(start, end))
            # The last request stays open for the next inputs.
            if end < len(entries):
                self._write_request()
            start = end

    def finish(self) -> None:
        if self._texts:
            self._write_request()
        self._map.finish()

    def close(self) -> None:
        try:
            self._map.close()
        finally:
            if self._job:
                self._job.close()

    def notices(self, tokens: int) -> list[str]:
        """Say so if the jobs, which hold so many tokens, can't all be in flight at once."""
        if tokens <= MAX_TOKENS_IN_FLIGHT and self._jobs <= MAX_JOBS_IN_FLIGHT:
            return []
        return [
            f"These {self._jobs:,} files hold {tokens:,} tokens, and an organization may have "
            f"{MAX_TOKENS_IN_FLIGHT:,} tokens and {MAX_JOBS_IN_FLIGHT} jobs in flight. Create some "
            "of the jobs only when others have ended."
        ]

    def _write_request(self) -> None:
        self._requests += 1
        custom_id = request_id(self._requests)
        body, texts = self._rules.body(self._texts)
        line, tokens = request_line(custom_id, body), self._tally.text_tokens
        if (
            self._job is None
            or self._job_texts + texts > MAX_JOB_INPUTS
            or self._job_tokens + tokens > MAX_TOKENS_IN_FLIGHT
            or self._job.tell() + len(line) > MAX_JOB_BYTES
        ):
            self._job = self._next_job()
        self._job.write(line)
        self._job_texts += texts
        self._job_tokens += tokens
        self._map.add(custom_id, self._entries, self._prices.estimate(self._tally, 1))
        self._texts, self._entries, self._tally = [], [], Tally()

    def _next_job(self) -> IO[bytes]:
        if self._job:
            self._job.close()
        self._jobs += 1
        self._job_texts = self._job_tokens = 0
        return (self._folder / job_name(self._jobs)).open("wb")
