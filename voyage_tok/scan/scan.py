"""Drive one scan: check the options, find the files, and add their stream up."""

import dataclasses
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, suppress
from itertools import chain, islice

from ..billing.endpoints import Endpoints
from ..billing.searches import Searcher
from ..catalog import Model
from ..error import TokenizerError
from ..find import File, release
from ..find.walk import Walker
from ..text.sizes import job_of
from .accounts import Accounts
from .options import Call, Paths, checked, listed_paths
from .parts import Part, parts_of
from .plan import Plan
from .reading import PartReader
from .report import Report
from .stream import FileEvent, stream

_WALKER_OPTIONS = {"include", "exclude", "hidden", "follow_links"}
_FILES_IN_A_LONG_WALK = 1_000


class Scan:
    """One run over some paths. It raises for bad options when it is made, before any file is read.

    Either call `run`, or take all its `events` and then call `finish` and `close`.

    Args:
        names: The models. One that is named twice is priced once.
        avoid: Why each of these local paths, which the run itself writes, is passed over.
    """

    def __init__(
        self,
        endpoints: Endpoints,
        paths: Paths,
        names: Sequence[str],
        given: Mapping[str, object],
        call: Call,
        avoid: Mapping[str, str] = {},
    ) -> None:
        self._models = [endpoints.loader.catalog.priced(name) for name in names]
        self._options = options = checked(given, call, self._models)
        has_manifest = "since" in options or "save" in options
        plan = Plan(
            loader=endpoints.loader,
            models=tuple({model.name: model for model in self._models}.values()),
            keeps_ids=has_manifest or call != "scan",
            keeps_texts=call != "scan",
            **{name: value for name, value in options.items() if name in Plan.__dataclass_fields__},
        )
        with ExitStack() as stack:
            self._tracker = None
            if has_manifest:
                # Imported late, since a scan with no manifest starts sooner without SQLite.
                from .changes import Tracker

                tracker = Tracker(plan, options, feeds_a_store=call == "chunks")
                self._tracker = stack.enter_context(closing(tracker))
                avoid = {**avoid, **tracker.own_files}
            paths = listed_paths(paths)
            found, self._notices = self._find(plan, paths, avoid)
            stack.callback(release, found)
            self.files = self._with_names(plan, found, len(set(paths)))
            # Tables that are unchanged count too, so this is asked of all that was found.
            kinds = (plan.format_of(file) for file in found if not file.omission)
            if plan.wanted and any(kind.has_fields for kind in kinds):
                plan = dataclasses.replace(plan, has_tables=True)
            self.plan = plan.for_files(self.files, endpoints)
            # These come first, since they say best why a reranker can't be searched.
            searchers = [self._searcher(model, endpoints) for model in plan.models]
            self.reader = PartReader(self.plan)
            self._accounts = {
                pricer.model.name: Accounts(pricer, searcher)
                for pricer, searcher in zip(self.reader.pricers, searchers, strict=True)
            }
            self._cleanup = stack.pop_all()

    def run(self) -> list[Report]:
        """Read the files, or a sample of them, and give a report for each model."""
        with closing(self):
            if self.plan.sample:
                from .sampling import take_sample

                if take_sample(self.plan, self.files, self._accounts, self._stream):
                    return self.finish()
            for _ in self.events():
                pass
            return self.finish()

    def events(self) -> Generator[FileEvent, None, None]:
        """Give the stream, which is added up as it passes."""
        parts = []
        for file in self.files:
            # Most of a drive may be unchanged, and needs no worker.
            if file.omission and not file.omission.failed:
                for accounts in self._accounts.values():
                    accounts.omit(file, file.omission)
            else:
                parts += parts_of(self.plan, file)
        with closing(self._stream(parts)) as events:
            for event in self._tracker.follow(events) if self._tracker else events:
                self._accounts[event.item.model].add(event)
                yield event

    def finish(self) -> list[Report]:
        """Give the reports, once the stream has ended. Only now does a new manifest appear."""
        changes = self._tracker.changes() if self._tracker else None
        reports = {name: own.report(self._notices, changes) for name, own in self._accounts.items()}
        if self._tracker:
            (report,) = reports.values()
            cost = report.total.cost + (report.searches.cost if report.searches else 0)
            if cost <= self._options.get("budget", cost):
                self._tracker.save()
        return [reports[model.name] for model in self._models]

    def close(self) -> None:
        self._cleanup.close()

    def _find(
        self, plan: Plan, paths: list[str], avoid: Mapping[str, str]
    ) -> tuple[list[File], list[str]]:
        """Give the files under the paths, and the walk's notices for the report."""
        choices = {name: self._options[name] for name in self._options.keys() & _WALKER_OPTIONS}
        walker = Walker(**choices, opaque=plan.extract)
        for path, reason in avoid.items():
            walker.avoid(path, reason)
        found = walker.walk(paths)
        # A sample, or a scan against a manifest, tokenizes little of what is found.
        if not (plan.sample or "since" in self._options):
            found = _preloading(plan, found)
        return _each_once(found), walker.notices

    def _with_names(self, plan: Plan, files: list[File], named_paths: int) -> list[File]:
        """Give the files with the names that their ids are made from, if ids are wanted."""
        if self._tracker:
            return self._tracker.compare(files, named_paths)
        if plan.keeps_ids:
            from .naming import with_distinct_names

            return with_distinct_names(files, None)
        return files

    def _searcher(self, model: Model, endpoints: Endpoints) -> Searcher | None:
        plan, rerank, top = self.plan, self._options.get("rerank"), self._options.get("top")
        if plan.searches is None:
            return None
        approximate = plan.allow_approximate
        return Searcher(endpoints, model, plan.searches, plan.query, rerank, top, approximate)

    def _stream(self, parts: list[Part]) -> Generator[FileEvent, None, None]:
        return stream(
            self.reader,
            parts,
            self._options.get("executor"),
            self._options.get("progress"),
            lambda own, bundle: self._accounts[bundle.inputs.model].add_bundle(own, bundle),
        )


def _preloading(plan: Plan, found: Iterator[File]) -> Iterator[File]:
    """Give the same files. If the walk is long and finds much text, load the engine meanwhile."""
    first = list(islice(found, _FILES_IN_A_LONG_WALK))
    if len(first) == _FILES_IN_A_LONG_WALK:
        size = sum(file.size for file in first if plan.format_of(file).is_plain)
        if job_of(size) == "ordinary":
            # `Plan.for_files` meets the same fault, and reports it.
            with suppress(TokenizerError):
                plan.loader.tokenizer(plan.models[0].name, size).preload()
    return chain(first, found)


def _each_once(found: Iterable[File]) -> list[File]:
    """List each file once. URLs that differ only in their secrets still get a path each."""
    files: dict[str, File] = {}
    for file in found:
        path, number = file.path, 1
        while path in files and files[path].location != file.location:
            number += 1
            path = f"{file.path} ({number})"
        # A file that its folder passes over may also have been named.
        if path not in files or files[path].omission:
            files[path] = file._replace(path=path) if number > 1 else file
    return list(files.values())
