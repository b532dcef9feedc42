"""Hold the Batch API's output and error files against the folder that `batch` wrote."""

import gzip
import itertools
import os
import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from decimal import Decimal, InvalidOperation
from pathlib import Path
from typing import Any, NamedTuple

from .. import jsontext
from ..billing.endpoints import Endpoints
from ..billing.prediction import predict
from ..billing.replies import Results, count_results, model_label, parse, read_reply
from ..billing.spend import Spend, add_up, compared, priced
from ..catalog import Model, voyage_name
from ..display import plural
from ..error import InvalidRequestError
from ..files import write_whole

FilePath = str | os.PathLike[str]
MAP_FORMAT = 1
_USAGE = ("total_tokens", "text_tokens", "image_pixels", "video_pixels")
# A reply's name in the ledger, its model, and its spend.
Line = tuple[str, str, Spend]


@dataclass(frozen=True)
class Reconciliation:
    """How the Batch API answered the requests in a folder.

    Attributes:
        requests, completed: How many the folder holds, and how many of them have a paid reply.
        billed: All the paid replies. A line that was given twice counts once.
        predicted_cost: What was predicted for the replies in `billed.predicted_requests`.
        recorded: How many of the replies were new to the ledger.
        missing: The requests with no line of their own.
        failed: Why each request that has only failed did so.
        repeated: The requests that more than one job answered, and was paid for.
        unexpected: The `custom_id`s of lines that answer none of the folder's requests.
        mismatched: For those of them that the folder has too, why the line can't be its reply.
        unreadable: The position and the fault of each line or file that couldn't be read.
        retry_files: Input files with the missing and failed requests.
        unanswered_files: Input files with no line at all, whose jobs may still be running.
    """

    model: str
    input_type: str | None
    requests: int
    completed: int
    billed: Spend
    predicted_cost: Decimal
    recorded: int
    missing: tuple[str, ...]
    failed: Mapping[str, str]
    repeated: tuple[str, ...]
    unexpected: tuple[str, ...]
    mismatched: Mapping[str, str]
    unreadable: tuple[str, ...]
    retry_files: tuple[Path, ...]
    unanswered_files: tuple[Path, ...]

    @property
    def complete(self) -> bool:
        """Whether every request has a paid reply, and every line is accounted for."""
        return not (self.missing or self.failed or self.unexpected or self.unreadable)

    def to_dict(self) -> dict[str, object]:
        """As `voyage-tok reconcile --json` prints it."""
        listed = {
            name: list(map(str, value))
            for name, value in vars(self).items()
            if isinstance(value, tuple)
        }
        return {"format": 1, "complete": self.complete, **vars(self), **listed} | {
            "billed": self.billed.to_dict(),
            "predicted_cost": f"{self.predicted_cost:f}",
            "failed": dict(self.failed),
            "mismatched": dict(self.mismatched),
        }


class _Paid(NamedTuple):
    custom_id: str
    job: str
    model: str
    spend: Spend
    results: Results


@dataclass
class _Outputs:
    # By the reply's name in the ledger.
    paid: dict[str, _Paid] = field(default_factory=dict)
    failed: dict[str, str] = field(default_factory=dict)
    unreadable: list[str] = field(default_factory=list)


def reconcile(
    endpoints: Endpoints,
    folder: Path,
    paths: Iterable[FilePath],
    record: Callable[[list[Line]], int],
    retry: bool,
) -> Reconciliation:
    batch = _Folder(folder)
    outputs = _Outputs()
    for path in paths:
        _read_output(endpoints, batch.model, Path(path), outputs)
    predictions = batch.predictions(endpoints, (paid.custom_id for paid in outputs.paid.values()))
    mismatches = _mismatches(batch, outputs.paid, predictions)
    own = {line: paid.custom_id for line, paid in outputs.paid.items() if line not in mismatches}
    answers = Counter(own.values())
    predicted = {line: predictions[id] for line, id in own.items() if id in predictions}
    lines = [
        (
            line,
            paid.model,
            compared(paid.spend, predicted[line]) if line in predicted else paid.spend,
        )
        for line, paid in outputs.paid.items()
    ]
    recorded = record(lines)
    due = [custom_id for custom_id in batch.ids if custom_id not in answers]
    seen = answers.keys() | outputs.failed.keys()
    # What an unreadable line holds may have been paid for, and must not be sent again.
    written, silent = batch.write_retries(set(due), seen, retry and not outputs.unreadable)
    mismatched = {outputs.paid[line].custom_id: why for line, why in mismatches.items()}
    return Reconciliation(
        model=batch.model,
        input_type=batch.input_type,
        requests=len(batch.ids),
        completed=len(batch.ids) - len(due),
        billed=add_up(spend for _, _, spend in lines),
        predicted_cost=add_up(predicted.values()).cost,
        recorded=recorded,
        missing=tuple(id for id in due if id not in outputs.failed),
        failed={id: outputs.failed[id] for id in due if id in outputs.failed},
        repeated=tuple(sorted(id for id, count in answers.items() if count > 1)),
        unexpected=tuple(sorted(seen - set(batch.ids) | mismatched.keys())),
        mismatched=dict(sorted(mismatched.items())),
        unreadable=tuple(outputs.unreadable),
        retry_files=tuple(written),
        unanswered_files=tuple(silent),
    )


def _mismatches(
    batch: "_Folder", lines: Mapping[str, _Paid], predictions: Mapping[str, Spend]
) -> dict[str, str]:
    """Why lines can't answer the requests that they name. All folders use the same names."""
    found = {line: why for line, paid in lines.items() if (why := batch.mismatch(paid))}
    # Full requests are of one size in any folder. In such a job, their tokens tell them apart.
    strange_jobs = {lines[line].job for line in found} - {""}
    for line, paid in lines.items():
        tokens, predicted = paid.spend.total_tokens, predictions.get(paid.custom_id, paid.spend)
        if paid.job in strange_jobs and line not in found and tokens != predicted.total_tokens:
            found[line] = (
                f"it has {plural(tokens, 'token')}, not {predicted.total_tokens:,}, and its job "
                "answers other requests"
            )
    return found


def _read_output(endpoints: Endpoints, default_model: str, path: Path, outputs: _Outputs) -> None:
    number = 0
    try:
        for number, text in _lines(path):
            try:
                _read_line(endpoints, default_model, parse(text), outputs)
            except InvalidRequestError as error:
                outputs.unreadable.append(f"{path}, line {number}: {error}")
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        outputs.unreadable.append(f"{path}, after line {number}: {error}. Download it again.")


def _read_line(
    endpoints: Endpoints, default_model: str, line: Mapping[str, Any], outputs: _Outputs
) -> None:
    custom_id, response = line.get("custom_id"), line.get("response")
    if not isinstance(custom_id, str) or not (isinstance(response, Mapping) or line.get("error")):
        raise InvalidRequestError(
            "It has no custom_id with a response or an error. Pass a job's output and error "
            "files, not its input."
        )
    reply = read_reply(line)
    if reply is None or reply.line is None:
        outputs.failed[custom_id] = _reason(line)
        return
    name = reply.model or default_model
    model = endpoints.loader.catalog.get(name)
    spend = priced(model, reply.tally(model), batch_api=True)
    label, job = model.name if model else model_label(name), str(line.get("batch_id") or "")
    results = count_results(line["response"]["body"])
    outputs.paid[reply.line] = _Paid(custom_id, job, label, spend, results)


def _reason(line: Mapping[str, Any]) -> str:
    facts = []
    if isinstance(response := line.get("response"), Mapping):
        body = response.get("body")
        detail = body.get("detail") if isinstance(body, Mapping) else body
        facts += [f"status {response.get('status_code')}", response.get("message"), detail]
    error = line.get("error")
    facts += [error.get("code"), error.get("message")] if isinstance(error, Mapping) else [error]
    return ": ".join(map(str, filter(None, facts)))[:300]


def _lines(path: Path) -> Iterator[tuple[int, bytes]]:
    try:
        file = gzip.open(path) if path.suffix == ".gz" else path.open("rb")  # noqa: SIM115
    except OSError as error:
        raise InvalidRequestError(f"{path} can't be read ({error.strerror}).") from error
    with file:
        for number, line in enumerate(file, 1):
            if number == 1 and line.startswith((b"\xff\xfe", b"\xfe\xff")):
                raise InvalidRequestError(f"{path} is in UTF-16. Save it as UTF-8, as it was sent.")
            if text := line.removeprefix(b"\xef\xbb\xbf").strip():
                yield number, text


class _Folder:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        path = folder / "map.json"
        try:
            members = jsontext.members(path.read_bytes().removeprefix(b"\xef\xbb\xbf"))
            read = {
                key: jsontext.loads(bytes(members[key])) for key in members.keys() - {"requests"}
            }
            if read["format"] != MAP_FORMAT:
                raise InvalidRequestError(
                    f"{path} has format {read['format']!r:.20}, and this release reads format "
                    f"{MAP_FORMAT}. Upgrade voyage-tok."
                )
            self.model = jsontext.convert(read["model"], str)
            self.input_type: str | None = read.get("input_type")
            self._sizes = {
                id: _size(jsontext.loads(bytes(sources)))
                for id, sources in jsontext.members(members["requests"]).items()
            }
            self.ids = list(self._sizes)
            estimates = jsontext.convert(read.get("estimates", {}), dict[str, dict[str, Any]])
            self._estimates = {id: _estimated(totals) for id, totals in estimates.items()}
        except (
            OSError,
            InvalidOperation,
            KeyError,
            RecursionError,
            TypeError,
            ValueError,
        ) as error:
            cause = error.strerror if isinstance(error, OSError) else repr(error)
            raise InvalidRequestError(
                f"{path} can't be read as a batch map ({cause}). "
                "Pass the folder that `voyage-tok batch` wrote."
            ) from error

    def mismatch(self, paid: _Paid) -> str | None:
        """A line whose results were taken out is held only to its model."""
        if paid.custom_id not in self._sizes:
            return None
        if voyage_name(paid.model) != voyage_name(self.model):
            return f"it is from {paid.model}, not {self.model}"
        (inputs, chunks), (groups, embeddings, scores) = self._sizes[paid.custom_id], paid.results
        results = groups or embeddings or scores
        # With top_k, which the map doesn't know of, a reranker gives fewer.
        if results > inputs or (0 < results < inputs and not scores):
            return f"it has {plural(results, 'result')} for {plural(inputs, 'input')}"
        if chunks and embeddings and embeddings != chunks:
            return f"it has {plural(embeddings, 'embedding')} for {plural(chunks, 'chunk')}"
        return None

    def predictions(self, endpoints: Endpoints, ids: Iterable[str]) -> dict[str, Spend]:
        """The maps of release 0.1.0 have no estimates, so there the requests are priced again."""
        predictions = dict(self._estimates)
        wanted = set(ids).intersection(self.ids) - predictions.keys()
        model: Model | None = endpoints.loader.catalog.get(self.model)
        for path in self._input_files() if wanted else []:
            for custom_id, body, _ in _requests(path):
                if model and custom_id in wanted and isinstance(body, dict):
                    tally, exact = predict(endpoints, model, body | {"input_type": self.input_type})
                    if exact:
                        predictions[custom_id] = priced(model, tally, batch_api=True)
        return predictions

    def write_retries(
        self, due: set[str], seen: set[str], write: bool
    ) -> tuple[list[Path], list[Path]]:
        """One retry file for each input file, which keeps it within the limits of a job."""
        written, silent = [], []
        for path in self._input_files() if due else []:
            lines, answered = [], False
            for custom_id, _, text in _requests(path):
                answered = answered or custom_id in seen
                if custom_id in due:
                    due.remove(custom_id)
                    lines.append(text + b"\n")
            if lines and not answered:
                silent.append(path)
            if lines and write:
                written.append(_write_aside(path, b"".join(lines)))
        if due and write:
            raise InvalidRequestError(
                f"The spend is recorded, but {plural(len(due), 'request')} to retry, such as "
                f"{min(due)}, can't be found in {self._folder}. Put its batch files back."
            )
        return written, silent

    def _input_files(self) -> list[Path]:
        paths = self._folder.glob("batch-*.jsonl")
        return sorted(path for path in paths if path.stem.removeprefix("batch-").isdecimal())


def _size(sources: list[dict[str, Any]]) -> tuple[int, int]:
    """A request's inputs, and its documents' chunks if the map lists them."""
    return len(sources), sum(len(source["ids"]) for source in sources if "ids" in source)


def _estimated(totals: Mapping[str, Any]) -> Spend:
    usage: dict[str, Any] = {name: jsontext.convert(totals.get(name, 0), int) for name in _USAGE}
    return Spend(Decimal(str(totals["cost"])), requests=1, **usage)


def _requests(path: Path) -> Iterator[tuple[str, object, bytes]]:
    for number, text in _lines(path):
        try:
            request = jsontext.convert(jsontext.loads(text), dict[str, Any])
            yield jsontext.convert(request.get("custom_id"), str), request.get("body"), text
        except ValueError as error:
            raise InvalidRequestError(
                f"{path}, line {number}, is not a request ({error}). Put back the file as "
                "`voyage-tok batch` wrote it."
            ) from error


def _write_aside(source: Path, data: bytes) -> Path:
    """Under a name that is free, or that holds these very bytes."""
    stem = source.stem.replace("batch", "retry")
    for attempt in itertools.count(1):
        path = source.with_name(f"{stem}.jsonl" if attempt == 1 else f"{stem}-{attempt}.jsonl")
        if not os.path.lexists(path):
            write_whole(path, data)
            break
        if path.is_file() and path.stat().st_size == len(data) and path.read_bytes() == data:
            break
    return path
