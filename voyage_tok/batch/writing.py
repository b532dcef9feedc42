"""Write a folder of input files for Voyage's Batch API, whole or not at all."""

import dataclasses
import filecmp
import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

from ..billing.endpoints import Endpoints
from ..budget import parse_budget
from ..display import dollars
from ..error import BudgetExceededError, InvalidRequestError
from ..find import File
from ..scan import manifest
from ..scan.drafts import draft_folder, publish, sync
from ..scan.options import ChunkOptions, FilePath, Paths, as_path
from ..scan.pricing import PricedInputs
from ..scan.report import Report
from ..scan.scan import Scan
from ..scan.stream import whole_files
from .folder import REMOVED_NAME, our_files
from .jobs import JobWriter


class BatchOverBudgetError(BudgetExceededError):
    """The batch would cost more than its budget. `report` says what would have been written."""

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
    """Write the files aside, and move them into the folder only once all are complete."""
    out, since, save = as_path(folder, "out"), options.get("since"), options.get("save")
    most = None if budget is None else parse_budget(budget)
    if not options.get("batch_api", True):
        raise InvalidRequestError(
            "write_batch always prices for the Batch API. Leave out batch_api, or call scan for "
            "the ordinary price."
        )
    if since is not None:
        _check_not_since(out, as_path(since, "since"))
    _replaceable_files(out, force)
    manifest.check_saving(out / manifest.NAME)
    if save:
        manifest.check_saving(as_path(save, "save"))
    with ExitStack() as stack:
        if not out.exists():
            stack.callback(_remove_if_empty, out)
        with _writing(out):
            aside = stack.enter_context(draft_folder(out))
        given = {**options, "batch_api": True, "save": aside / manifest.NAME}
        avoid = {str(out): "is where the batch files go."}
        scan = Scan(endpoints, paths, [model], given, "write_batch", avoid)
        with closing(scan):
            _check_not_inputs(_replaceable_files(out, force), scan.files)
            with _writing(out):
                report = _write(scan, aside)
        if most is not None and report.total.cost > most:
            over = BatchOverBudgetError(
                f"{report.model.name} would cost {dollars(report.total.cost)}, over the budget of "
                f"{dollars(most)}, so {out} is left as it was."
            )
            over.report = report
            raise over
        has_removals = report.changes and (report.changes.removed or report.changes.removed_paths)
        if report.is_empty and not has_removals:
            return report
        # This may be slow, or find the disk full, so it comes before any earlier file is removed.
        with _writing(out):
            for path in our_files(aside):
                sync(path)
        # Asked again, since another run may have finished meanwhile.
        written = _move_in(aside, out, _replaceable_files(out, force))
        if save:
            manifest.copy(out / manifest.NAME, Path(save))
        return dataclasses.replace(report, written=written)


def _write(scan: Scan, folder: Path) -> Report:
    """Write the jobs, the map, the manifest and the ids to delete."""
    with (
        closing(JobWriter(folder, scan.reader.pricers[0].rules)) as writer,
        closing(scan.events()) as events,
    ):
        for part, item in whole_files(events, str(folder)):
            if isinstance(item, PricedInputs):
                writer.add(part.file.path, item)
        writer.finish()
    (report,) = scan.finish()
    if report.changes:
        with (folder / REMOVED_NAME).open("w", encoding="ascii") as removed:
            removed.writelines(f"{each}\n" for each in report.changes.removed_ids())
    notices = writer.notices(report.total.usage["total_tokens"])
    return dataclasses.replace(report, notices=(*report.notices, *notices))


def _move_in(aside: Path, out: Path, earlier: list[Path]) -> tuple[Path, ...]:
    """Replace the earlier files. A folder that is left half done has no manifest."""
    for path in sorted(earlier, key=lambda path: path.name != manifest.NAME):
        path.unlink()
    # `out` may be new, and the earlier manifest must be gone before any new file is there.
    sync(out.absolute().parent)
    sync(out)
    drafts = sorted(our_files(aside), key=lambda path: path.name == manifest.NAME)
    return tuple(sorted(publish(path, out / path.name) for path in drafts))


def _replaceable_files(out: Path, force: bool) -> list[Path]:
    """List the files of an earlier run, or raise if they may not be replaced."""
    if out.exists() and not out.is_dir():
        raise InvalidRequestError(f"{out} is a file. Pass a folder as --out.")
    earlier = our_files(out)
    if earlier and not force:
        raise InvalidRequestError(
            f"{earlier[0]} exists already. Choose another --out, or pass --force to replace it."
        )
    return earlier


def _check_not_since(out: Path, since: Path) -> None:
    """Refuse to replace the very batch files that `since` takes as sent."""
    ours, theirs = out / manifest.NAME, manifest.locate(since)
    if ours.is_file() and theirs.is_file() and filecmp.cmp(ours, theirs, shallow=False):
        raise InvalidRequestError(
            f"--since (since=) takes the batch files in {out} as sent, and this run would replace "
            "them: any that were not sent would never be. Choose another --out for each run."
        )


def _check_not_inputs(earlier: list[Path], inputs: Iterable[File]) -> None:
    replaced = set(map(os.path.realpath, earlier))
    for file in inputs:
        if file.named and not file.omission and os.path.realpath(file.path) in replaced:
            raise InvalidRequestError(
                f"{file.path} is an input, and would be replaced. Choose another --out."
            )


@contextmanager
def _writing(out: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        cause = error.strerror or error.__cause__
        raise OSError(f"{out} can't be written ({cause}). It is left as it was.") from error


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()
