"""The format of a batch folder: the names of its files, its request lines, and its map.

`writing` makes such a folder, and `reconcile` reads one.
"""

import gzip
import itertools
import json
import os
import re
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from decimal import Decimal, InvalidOperation
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from .. import jsontext
from ..billing.estimate import Estimate
from ..billing.spend import Spend
from ..error import InvalidRequestError
from ..files import write_whole
from ..scan.manifest import NAME as MANIFEST_NAME

if TYPE_CHECKING:
    from ..scan.pricing import PricedInputs

MAP_FORMAT = 1
MAP_NAME = "map.json"
REMOVED_NAME = "removed-ids.txt"
_JOB_NAME = re.compile(r"batch-[0-9]{4,}\.jsonl")
_RETRY_NAME = re.compile(r"retry-[0-9]{4,}(-[0-9]+)?\.jsonl")
_UTF8_MARK = b"\xef\xbb\xbf"
_USAGE = "total_tokens", "text_tokens", "image_pixels", "video_pixels"
# What a file that isn't a map makes its reading raise.
_MAP_FAULTS = OSError, InvalidOperation, KeyError, RecursionError, TypeError, ValueError


def job_name(number: int) -> str:
    """Give the name of the input file of a job, counting from 1."""
    return f"batch-{number:04}.jsonl"


def request_id(number: int) -> str:
    """Give the `custom_id` of a request, counting from 1 through all the jobs."""
    return f"request-{number:07}"


def job_files(folder: Path) -> list[Path]:
    return sorted(path for path in folder.glob("*") if _JOB_NAME.fullmatch(path.name))


def our_files(folder: Path) -> list[Path]:
    """List the files in the folder that have one of the names that we write."""
    return sorted(
        path
        for path in folder.glob("*")
        if path.name in (MAP_NAME, MANIFEST_NAME, REMOVED_NAME)
        or _JOB_NAME.fullmatch(path.name)
        or _RETRY_NAME.fullmatch(path.name)
    )


def write_retry_file(job_file: Path, lines: bytes) -> Path:
    """Write some of a job's requests again, under a name that is free or holds these very bytes."""
    stem = job_file.stem.replace("batch", "retry")
    for attempt in itertools.count(1):
        path = job_file.with_name(f"{stem}.jsonl" if attempt == 1 else f"{stem}-{attempt}.jsonl")
        if not os.path.lexists(path):
            write_whole(path, lines)
            break
        if path.is_file() and path.stat().st_size == len(lines) and path.read_bytes() == lines:
            break
    return path


class RequestLine(NamedTuple):
    """One line of a job's input file, parsed and as it stands."""

    custom_id: str
    body: object
    text: bytes


def request_line(custom_id: str, body: Mapping[str, Any]) -> bytes:
    return jsontext.dumps({"custom_id": custom_id, "body": body}) + b"\n"


def read_requests(job_file: Path) -> Iterator[RequestLine]:
    for number, text in numbered_lines(job_file):
        try:
            request = jsontext.convert(jsontext.loads(text), dict[str, Any])
            custom_id = jsontext.convert(request.get("custom_id"), str)
        except ValueError as error:
            raise InvalidRequestError(
                f"{job_file}, line {number}, is not a request ({error}). Put back the file as "
                "`voyage-tok batch` wrote it."
            ) from error
        yield RequestLine(custom_id, request.get("body"), text)


def numbered_lines(path: Path) -> Iterator[tuple[int, bytes]]:
    """Give the lines of a job's input or output that aren't blank, numbered from 1."""
    try:
        file = gzip.open(path) if path.suffix == ".gz" else path.open("rb")  # noqa: SIM115
    except OSError as error:
        raise InvalidRequestError(f"{path} can't be read ({error.strerror}).") from error
    with file:
        for number, line in enumerate(file, 1):
            if number == 1 and line.startswith((b"\xff\xfe", b"\xfe\xff")):
                raise InvalidRequestError(f"{path} is in UTF-16. Save it as UTF-8, as it was sent.")
            if text := line.removeprefix(_UTF8_MARK).strip():
                yield number, text


def map_entries(path: str, inputs: "PricedInputs") -> list[dict[str, object]]:
    """Describe each input for the map, by its first chunk. A contextualized one lists all `ids`."""
    # Imported late, since reconciling starts sooner without the scan.
    from ..scan.pricing import record_at

    chunks, entries = inputs.chunks, []
    for start, end in itertools.pairwise(inputs.chunk_edges()):
        row, field, record_id = record_at(chunks, start)
        entry: dict[str, object] = {
            "path": path,
            "row": row,
            "field": field,
            "piece": chunks.pieces[start],
            "id": chunks.ids[start].hex(),
            "record_id": record_id,
        }
        if inputs.bill.demand.chunks:
            entry["ids"] = [each.hex() for each in chunks.ids[start:end]]
        entries.append(entry)
    return entries


class MapWriter:
    """Writes `map.json` a request at a time, since it may be too large to hold."""

    def __init__(self, folder: Path, model: str, input_type: str | None) -> None:
        # The estimates follow all the requests, so they wait in a file of their own.
        self._estimates = tempfile.TemporaryFile("w+", dir=folder)  # noqa: SIM115
        self._map = (folder / MAP_NAME).open("w", encoding="ascii")
        self._separator = ""
        head = json.dumps({"format": MAP_FORMAT, "model": model, "input_type": input_type})
        self._map.write(head.removesuffix("}") + ', "requests": {')

    def add(self, custom_id: str, entries: list[dict[str, object]], estimate: Estimate) -> None:
        key = f'{self._separator}\n"{custom_id}": '
        self._map.write(key + json.dumps(entries))
        self._estimates.write(key + json.dumps(estimate.totals()))
        self._separator = ","

    def finish(self) -> None:
        self._map.write('\n}, "estimates": {')
        self._estimates.seek(0)
        shutil.copyfileobj(self._estimates, self._map)
        self._map.write("\n}}\n")

    def close(self) -> None:
        with self._estimates:
            self._map.close()


class RequestSize(NamedTuple):
    """A request's inputs and, for a contextualized model, the chunks of all of them."""

    inputs: int
    chunks: int


class BatchMap(NamedTuple):
    """What reconciling needs of `map.json`. The maps of release 0.1.0 have no estimates."""

    model: str
    input_type: str | None
    sizes: dict[str, RequestSize]
    estimates: dict[str, Spend]


def read_map(folder: Path) -> BatchMap:
    path = folder / MAP_NAME
    try:
        # The requests are parsed one at a time, since together they may be too large to hold.
        members = jsontext.members(path.read_bytes().removeprefix(_UTF8_MARK))
        head = {key: jsontext.loads(bytes(members[key])) for key in members.keys() - {"requests"}}
        if head["format"] != MAP_FORMAT:
            raise InvalidRequestError(
                f"{path} has format {head['format']!r:.20}, and this release reads format "
                f"{MAP_FORMAT}. Upgrade voyage-tok."
            )
        requests = jsontext.members(members["requests"])
        estimates = jsontext.convert(head.get("estimates", {}), dict[str, dict[str, Any]])
        return BatchMap(
            jsontext.convert(head["model"], str),
            head.get("input_type"),
            {name: _size(jsontext.loads(bytes(entries))) for name, entries in requests.items()},
            {name: _as_spend(totals) for name, totals in estimates.items()},
        )
    except _MAP_FAULTS as error:
        cause = error.strerror if isinstance(error, OSError) else repr(error)
        raise InvalidRequestError(
            f"{path} can't be read as a batch map ({cause}). "
            "Pass the folder that `voyage-tok batch` wrote."
        ) from error


def _size(entries: list[dict[str, Any]]) -> RequestSize:
    return RequestSize(len(entries), sum(len(each["ids"]) for each in entries if "ids" in each))


def _as_spend(totals: Mapping[str, Any]) -> Spend:
    usage: dict[str, Any] = {name: jsontext.convert(totals.get(name, 0), int) for name in _USAGE}
    return Spend(Decimal(str(totals["cost"])), requests=1, **usage)
