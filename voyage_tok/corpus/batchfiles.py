"""Write input files for Voyage's Batch API, and a map from each request back to its sources."""

import json
import os
import pickle
import re
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import IO, Any

from .. import jsontext
from ..billing.bill import Demand
from ..billing.packing import Packer
from ..display import without_secrets
from ..error import InvalidRequestError
from . import parts
from .job import Target
from .outcome import Inputs, Outcome
from .report import Report
from .scan import Plan, Progress
from .walk import File

MAX_JOB_INPUTS = 100_000
MAX_JOB_BYTES = 1_000_000_000
MAP_NAME = "map.json"
_OUR_NAMES = re.compile(r"map\.json|batch-[0-9]{4,}\.jsonl")
_SPOOL_BYTES = 32 << 20

_Run = tuple[list[Any], list[dict[str, Any]], Demand]


def check_folder(out: Path, overwrite: bool, inputs: Iterable[File] = ()) -> list[Path]:
    """The files of an earlier run, if they may be replaced."""
    if out.exists() and not out.is_dir():
        raise InvalidRequestError(f"{out} is a file. Pass a folder as --out.")
    out.mkdir(parents=True, exist_ok=True)
    earlier = sorted(path for path in out.iterdir() if _OUR_NAMES.fullmatch(path.name))
    if earlier and not overwrite:
        raise InvalidRequestError(
            f"{earlier[0]} exists already. Choose another --out, or pass --force to replace it."
        )
    replaced = set(map(os.path.realpath, earlier))
    for file in inputs if replaced else ():
        if os.path.realpath(file.path) in replaced:
            raise InvalidRequestError(
                f"{file.path} is an input, and would be replaced. Choose another --out."
            )
    return earlier


def write_batch_files(
    plan: Plan, out: Path, overwrite: bool, progress: Progress | None
) -> tuple[Report, list[Path]]:
    """Files are made aside, and move into `out` only once all are complete, if there are any."""
    (target,), (ledger,) = plan.job.targets, plan.ledgers
    total = sum(file.size for file in plan.files)
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=out) as aside:
        with closing(_Writer(Path(aside), target)) as writer:
            for file in plan.files:
                part = parts.whole(file, os.getcwd())
                # Held back until the file has been read to its end: a failed one sends nothing.
                with tempfile.SpooledTemporaryFile(_SPOOL_BYTES, dir=aside) as spool:
                    (result,) = plan.pricer.price(
                        part, sink=_Spooler(spool, without_secrets(file.path))
                    )
                    if isinstance(result, Outcome):
                        for run in _replay(spool):
                            writer.add(*run)
                ledger.add(part, result)
                if progress:
                    progress(file.size, total)
            writer.finish()
        report = ledger.report()
        if not report.total.requests:
            return report, []
        # Again, since another run may have finished meanwhile.
        for stale in check_folder(out, overwrite):
            stale.unlink()
        return report, [path.replace(out / path.name) for path in sorted(Path(aside).iterdir())]


class _Spooler:
    """Keeps a file's accepted inputs, numbering the pieces of each text."""

    def __init__(self, spool: IO[bytes], path: str) -> None:
        self._spool = spool
        self._path = path
        self._last: object = None
        self._piece = 0

    def __call__(self, priced: Inputs) -> None:
        places, bill = priced.bill.accepted()
        sources = []
        for place in places:
            row, field = origin = priced.origin(place)
            self._piece = self._piece + 1 if origin == self._last else 0
            self._last = origin
            sources.append({"path": self._path, "row": row, "field": field, "piece": self._piece})
        pickle.dump(([priced.inputs[place] for place in places], sources, bill.demand), self._spool)


def _replay(spool: IO[bytes]) -> Iterator[_Run]:
    spool.seek(0)
    with suppress(EOFError):
        while True:
            yield pickle.load(spool)


class _Writer:
    def __init__(self, folder: Path, target: Target) -> None:
        self._folder = folder
        self._target = target
        self._packer = Packer(target.model)
        self._inputs: list[Any] = []
        self._sources: list[dict[str, Any]] = []
        self._requests = self._jobs = self._job_inputs = 0
        self._files = ExitStack()
        self._job: IO[bytes] | None = None
        self._map = self._files.enter_context((folder / MAP_NAME).open("w", encoding="ascii"))
        job = {"format": 1, "model": target.model.name, "input_type": target.options.input_type}
        self._map.write(json.dumps(job)[:-1] + ', "requests": {')

    def add(self, inputs: list[Any], sources: list[dict[str, Any]], demand: Demand) -> None:
        start = 0
        for end in [*self._packer.add(demand), None]:
            self._inputs += inputs[start:end]
            self._sources += sources[start:end]
            if end is not None:
                self._write_request()
                start = end

    def finish(self) -> None:
        if self._inputs:
            self._write_request()
        self._map.write("\n}}\n")

    def close(self) -> None:
        self._files.close()

    def _write_request(self) -> None:
        self._requests += 1
        custom_id = f"request-{self._requests:07}"
        body, texts = self._body()
        line = jsontext.dumps({"custom_id": custom_id, "body": body}) + b"\n"
        if (
            self._job is None
            or self._job_inputs + texts > MAX_JOB_INPUTS
            or self._job.tell() + len(line) > MAX_JOB_BYTES
        ):
            if self._job:
                self._job.close()
            self._jobs, self._job_inputs = self._jobs + 1, 0
            path = self._folder / f"batch-{self._jobs:04}.jsonl"
            self._job = self._files.enter_context(path.open("wb"))
        self._job.write(line)
        self._job_inputs += texts
        comma = "," if self._requests > 1 else ""
        self._map.write(f'{comma}\n"{custom_id}": {json.dumps(self._sources)}')
        self._inputs, self._sources = [], []

    def _body(self) -> tuple[dict[str, Any], int]:
        """The request's body, and how many texts it holds."""
        inputs = self._inputs
        match self._target.model.kind:
            case "rerank":
                return {"query": self._target.options.query, "documents": inputs}, len(inputs) + 1
            case "contextualized":
                return {"inputs": inputs}, sum(map(len, inputs))
        return {"input": inputs}, len(inputs)
