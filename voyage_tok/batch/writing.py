"""Write input files for Voyage's Batch API, and a map from each request back to its sources."""

import dataclasses
import json
import os
import re
import shutil
import tempfile
from collections.abc import Iterable
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import IO

from .. import jsontext
from ..billing.bill import Tally
from ..billing.endpoints import Endpoints
from ..billing.estimate import Prices
from ..billing.packing import Packer
from ..billing.rules import Rules
from ..budget import parse_budget
from ..display import dollars
from ..error import BudgetExceededError, InvalidRequestError
from ..find import File
from ..scan import manifest
from ..scan.chunks import Chunk, inputs_of
from ..scan.options import ChunkOptions, FilePath, Paths
from ..scan.report import Report
from ..scan.run import Run
from ..scan.scan import Scan
from ..scan.stream import whole_files

MAX_JOB_INPUTS = 100_000
MAX_JOB_BYTES = 1_000_000_000
MAX_TOKENS_IN_FLIGHT = 1_000_000_000
MAX_JOBS_IN_FLIGHT = 100
MAP_NAME = "map.json"
REMOVED_NAME = "removed-ids.txt"
_OUR_NAMES = re.compile(
    rf"{MAP_NAME}|{REMOVED_NAME}|{manifest.NAME}|(batch-[0-9]{{4,}}|retry-[0-9]{{4,}}(-[0-9]+)?)\.jsonl"
)


class BatchOverBudgetError(BudgetExceededError):
    """Nothing was written. `report` says what would have been."""

    report: Report


def write_batch(
    endpoints: Endpoints,
    paths: Paths,
    model: str,
    folder: FilePath,
    force: bool,
    budget: object,
    options: ChunkOptions,
) -> Report:
    """Files are made aside, and move into the folder only once all are complete."""
    out, save = Path(folder), options.get("save")
    most = None if budget is None else parse_budget(budget)
    _earlier_files(out, force)
    for path in filter(None, (save, out / manifest.NAME)):
        manifest.check_saving(Path(path))
    with ExitStack() as stack:
        if not out.exists():
            out.mkdir(parents=True)
            stack.callback(_remove_if_empty, out)
        aside = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix=".partial-", dir=out)))
        # An approximate count could make a request that the API refuses.
        options |= {"batch_api": True, "allow_approximate": False, "save": aside / manifest.NAME}
        scan = Scan(
            endpoints, paths, [model], options, True, {str(out): "is where the batch files go."}
        )
        stack.callback(scan.close)
        _earlier_files(out, force, scan.files)
        try:
            report = _write(scan, aside)
        except OSError as error:
            raise OSError(
                f"{out} can't be written ({error.strerror or error.__cause__}). "
                "It is left as it was."
            ) from error
        if most is not None and report.total.cost > most:
            over = BatchOverBudgetError(
                f"{report.model.name} would cost {dollars(report.total.cost)}, over the budget of "
                f"{dollars(most)}, so {out} is left as it was."
            )
            over.report = report
            raise over
        if report.is_empty and not (report.changes and report.changes.removed):
            return report
        if save:
            manifest.copy(aside / manifest.NAME, Path(save))
        # Again, since another run may have finished meanwhile.
        stale = _earlier_files(out, force)
        written = tuple(path.replace(out / path.name) for path in sorted(aside.iterdir()))
        for path in set(stale) - set(written):
            path.unlink()
        return dataclasses.replace(report, written=written)


def _earlier_files(out: Path, force: bool, inputs: Iterable[File] = ()) -> list[Path]:
    """The files of an earlier run, if they may be replaced."""
    if out.exists() and not out.is_dir():
        raise InvalidRequestError(f"{out} is a file. Pass a folder as --out.")
    earlier = sorted(path for path in out.glob("*") if _OUR_NAMES.fullmatch(path.name))
    if earlier and not force:
        raise InvalidRequestError(
            f"{earlier[0]} exists already. Choose another --out, or pass --force to replace it."
        )
    replaced = set(map(os.path.realpath, earlier))
    for file in inputs if replaced else ():
        if file.named and not file.omission and os.path.realpath(file.path) in replaced:
            raise InvalidRequestError(
                f"{file.path} is an input, and would be replaced. Choose another --out."
            )
    return earlier


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()


def _write(scan: Scan, folder: Path) -> Report:
    with ExitStack() as files:
        writer = _Writer(folder, files, scan.reader.pricers[0].rules)
        for part, _, run in whole_files(files.enter_context(closing(scan.events())), str(folder)):
            if isinstance(run, Run):
                writer.add(part.file.path, run)
        writer.finish()
    (report,) = scan.finish()
    if report.changes:
        with (folder / REMOVED_NAME).open("w", encoding="ascii") as removed:
            removed.writelines(f"{each}\n" for each in report.changes.removed_ids())
    tokens = report.total.usage["total_tokens"]
    if tokens <= MAX_TOKENS_IN_FLIGHT and writer.jobs <= MAX_JOBS_IN_FLIGHT:
        return report
    notice = (
        f"These {writer.jobs:,} files hold {tokens:,} tokens, and an organization may have "
        f"{MAX_TOKENS_IN_FLIGHT:,} tokens and {MAX_JOBS_IN_FLIGHT} jobs in flight. Create some "
        "of the jobs only when others have ended."
    )
    return dataclasses.replace(report, notices=(*report.notices, notice))


class _Writer:
    def __init__(self, folder: Path, files: ExitStack, rules: Rules) -> None:
        self._folder, self._files, self._rules = folder, files, rules
        self._packer, self._prices = Packer(rules.model), Prices(rules.model, batch_api=True)
        self._inputs: list[list[Chunk]] = []
        self._tally = Tally()
        self._grouped = False
        self._requests = self.jobs = self._job_inputs = self._job_tokens = 0
        self._job: IO[bytes] | None = None
        self._map = files.enter_context((folder / MAP_NAME).open("w", encoding="ascii"))
        self._estimates = files.enter_context(tempfile.TemporaryFile("w+", dir=folder))  # noqa: SIM115
        job = {"format": 1, "model": rules.model.name, "input_type": rules.options.input_type}
        self._map.write(json.dumps(job)[:-1] + ', "requests": {')

    def add(self, path: str, run: Run) -> None:
        inputs = list(inputs_of(run, path))
        self._grouped |= bool(run.bill.demand.chunks)
        start = 0
        for end in [*self._packer.add(run.bill.demand), None]:
            self._inputs += inputs[start:end]
            self._tally = self._tally.plus(run.bill.tally(start, end))
            if end is not None:
                self._write_request()
                start = end

    def finish(self) -> None:
        if self._inputs:
            self._write_request()
        self._map.write('\n}, "estimates": {')
        self._estimates.seek(0)
        shutil.copyfileobj(self._estimates, self._map)
        self._map.write("\n}}\n")

    def _write_request(self) -> None:
        self._requests += 1
        custom_id = f"request-{self._requests:07}"
        body, texts = self._rules.body([[chunk.text for chunk in each] for each in self._inputs])
        self._write_line(jsontext.dumps({"custom_id": custom_id, "body": body}) + b"\n", texts)
        key = f'{"," * (self._requests > 1)}\n"{custom_id}": '
        self._map.write(key + json.dumps(list(map(self._source, self._inputs))))
        self._estimates.write(key + json.dumps(self._prices.estimate(self._tally, 1).totals()))
        self._inputs, self._tally = [], Tally()

    def _write_line(self, line: bytes, texts: int) -> None:
        tokens = self._tally.text_tokens
        if (
            self._job is None
            or self._job_inputs + texts > MAX_JOB_INPUTS
            or self._job_tokens + tokens > MAX_TOKENS_IN_FLIGHT
            or self._job.tell() + len(line) > MAX_JOB_BYTES
        ):
            if self._job:
                self._job.close()
            self.jobs, self._job_inputs, self._job_tokens = self.jobs + 1, 0, 0
            path = self._folder / f"batch-{self.jobs:04}.jsonl"
            self._job = self._files.enter_context(path.open("wb"))
        self._job.write(line)
        self._job_inputs += texts
        self._job_tokens += tokens

    def _source(self, chunks: list[Chunk]) -> dict[str, object]:
        first = chunks[0]
        source: dict[str, object] = {
            "path": first.path,
            "row": first.row,
            "field": first.field,
            "piece": first.piece,
            "id": first.id,
            "record_id": first.record_id,
        }
        if self._grouped:
            source["ids"] = [chunk.id for chunk in chunks]
        return source
