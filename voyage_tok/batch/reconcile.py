"""Hold the Batch API's output and error files against the folder that `batch` wrote."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path

from ..billing.endpoints import Endpoints
from ..billing.prediction import predict
from ..billing.spend import Spend, add_up, compared, priced
from ..catalog import voyage_name
from ..display import plural
from ..error import InvalidRequestError
from .folder import BatchMap, job_files, read_map, read_requests, write_retry_file
from .outputs import JobOutputs, PaidReply

FilePath = str | os.PathLike[str]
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
        """Give it as JSON values, as `voyage-tok reconcile --json` prints it."""
        values: dict[str, object] = {"format": 1, "complete": self.complete}
        for name, value in vars(self).items():
            values[name] = list(map(str, value)) if isinstance(value, tuple) else value
        return values | {
            "billed": self.billed.to_dict(),
            "predicted_cost": f"{self.predicted_cost:f}",
            "failed": dict(self.failed),
            "mismatched": dict(self.mismatched),
        }


def reconcile(
    endpoints: Endpoints,
    folder: Path,
    paths: Iterable[FilePath],
    record: Callable[[list[Line]], int],
    retry: bool,
) -> Reconciliation:
    """Have the paid replies recorded, and write the requests that have none into retry files.

    `record` gives how many of the replies were new to the ledger.
    """
    batch = read_map(folder)
    outputs = JobOutputs(endpoints, batch.model)
    for path in paths:
        outputs.read(Path(path))
    paid = outputs.paid
    predictions = _predictions(endpoints, folder, batch, {each.custom_id for each in paid.values()})
    mismatches = _mismatches(batch, paid, predictions)
    answers = Counter(reply.custom_id for name, reply in paid.items() if name not in mismatches)

    lines: list[Line] = []
    predicted = []
    for name, reply in paid.items():
        spend = reply.spend
        if name not in mismatches and reply.custom_id in predictions:
            predicted.append(predictions[reply.custom_id])
            spend = compared(spend, predicted[-1])
        lines.append((name, reply.model, spend))
    recorded = record(lines)

    due = [custom_id for custom_id in batch.sizes if custom_id not in answers]
    seen = answers.keys() | outputs.failed.keys()
    # What an unreadable line holds may have been paid for, and must not be sent again.
    retry_files, unanswered = _retry(folder, set(due), seen, retry and not outputs.unreadable)
    mismatched = {paid[name].custom_id: why for name, why in mismatches.items()}
    return Reconciliation(
        model=batch.model,
        input_type=batch.input_type,
        requests=len(batch.sizes),
        completed=len(batch.sizes) - len(due),
        billed=add_up(spend for _, _, spend in lines),
        predicted_cost=add_up(predicted).cost,
        recorded=recorded,
        missing=tuple(each for each in due if each not in outputs.failed),
        failed={each: outputs.failed[each] for each in due if each in outputs.failed},
        repeated=tuple(sorted(each for each, count in answers.items() if count > 1)),
        unexpected=tuple(sorted((seen - batch.sizes.keys()) | mismatched.keys())),
        mismatched=dict(sorted(mismatched.items())),
        unreadable=tuple(outputs.unreadable),
        retry_files=tuple(retry_files),
        unanswered_files=tuple(unanswered),
    )


def _predictions(
    endpoints: Endpoints, folder: Path, batch: BatchMap, answered: set[str]
) -> dict[str, Spend]:
    """Give each request's predicted spend. An answered one that the map lacks is priced again."""
    predictions = dict(batch.estimates)
    wanted = (answered & batch.sizes.keys()) - predictions.keys()
    model = endpoints.loader.catalog.get(batch.model)
    if not (wanted and model):
        return predictions
    for path in job_files(folder):
        for custom_id, body, _ in read_requests(path):
            if custom_id in wanted and isinstance(body, dict):
                tally, exact = predict(endpoints, model, body | {"input_type": batch.input_type})
                if exact:
                    predictions[custom_id] = priced(model, tally, batch_api=True)
    return predictions


def _mismatches(
    batch: BatchMap, paid: Mapping[str, PaidReply], predictions: Mapping[str, Spend]
) -> dict[str, str]:
    """Say why replies can't answer the requests that they name. All folders use the same names."""
    found = {name: why for name, reply in paid.items() if (why := _mismatch(batch, reply))}
    # Full requests are of one size in any folder. In such a job, their tokens tell them apart.
    strange_jobs = {paid[name].job for name in found} - {""}
    for name, reply in paid.items():
        tokens = reply.spend.total_tokens
        expected = predictions.get(reply.custom_id, reply.spend).total_tokens
        if reply.job in strange_jobs and name not in found and tokens != expected:
            found[name] = (
                f"it has {plural(tokens, 'token')}, not {expected:,}, and its job answers other "
                "requests"
            )
    return found


def _mismatch(batch: BatchMap, reply: PaidReply) -> str | None:
    """Hold a reply to its request's model and size. If its results were taken out, to the model."""
    if reply.custom_id not in batch.sizes:
        return None
    if voyage_name(reply.model) != voyage_name(batch.model):
        return f"it is from {reply.model}, not {batch.model}"
    inputs, chunks = batch.sizes[reply.custom_id]
    groups, embeddings, scores = reply.results
    results = groups or embeddings or scores
    # With top_k, which the map doesn't know of, a reranker gives fewer.
    if results > inputs or (0 < results < inputs and not scores):
        return f"it has {plural(results, 'result')} for {plural(inputs, 'input')}"
    if chunks and embeddings and embeddings != chunks:
        return f"it has {plural(embeddings, 'embedding')} for {plural(chunks, 'chunk')}"
    return None


def _retry(
    folder: Path, due: set[str], seen: set[str], write: bool
) -> tuple[list[Path], list[Path]]:
    """Give the retry files, if they are to be written, and the jobs' files that no line answers.

    `due` has the requests with no paid reply, and `seen` those with any line. There is one retry
    file for each job's file, which keeps it within the limits of a job.
    """
    written: list[Path] = []
    unanswered: list[Path] = []
    if not due:
        return written, unanswered
    for path in job_files(folder):
        lines, is_answered = [], False
        for custom_id, _, text in read_requests(path):
            is_answered = is_answered or custom_id in seen
            if custom_id in due:
                due.remove(custom_id)
                lines.append(text + b"\n")
        if lines and not is_answered:
            unanswered.append(path)
        if lines and write:
            written.append(write_retry_file(path, b"".join(lines)))
    if due and write:
        raise InvalidRequestError(
            f"The spend is recorded, but {plural(len(due), 'request')} to retry, such as "
            f"{min(due)}, can't be found in {folder}. Put its batch files back."
        )
    return written, unanswered
