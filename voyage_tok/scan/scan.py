"""Check the options, find the files, and start the stream."""

import dataclasses
import os
from collections.abc import Generator, Mapping, Sequence
from contextlib import closing
from typing import TYPE_CHECKING, Literal

from ..billing.endpoints import Endpoints
from ..billing.estimate import Prices
from ..billing.searches import Searcher
from ..error import InvalidRequestError
from ..find import File, release
from ..find.walk import Walker
from .accounts import Accounts
from .naming import with_distinct_names, with_distinct_paths
from .options import ChunkOptions, Paths, ScanOptions, checked, listed_paths
from .parts import Part
from .plan import Plan
from .pricing import Pricer
from .reading import PartReader
from .report import Changes, Report, Sample
from .spans import parts_of
from .stream import BundleEvent, FileEvent, stream
from .survey import preloading, surveyed

if TYPE_CHECKING:
    from .changes import Tracker

_SAMPLED = "Problems and failures were sought only in the sample."
_TRUNCATED = (
    "Some of your splitter's pieces are longer than the model's context, and the server would "
    "drop their ends. Give the splitter a smaller size."
)
_WALKING = "include", "exclude", "hidden", "follow_links"


class Scan:
    """One run over some paths. It raises for bad options when it is made, before any file is read.

    Either call `run`, or take all its `events` and then call `finish` and `close`.

    Args:
        gives: What the caller wants: a report alone, or the chunks too, or those for batch files.
        avoid: Why each of these local paths, which the run itself writes, is passed over.
    """

    def __init__(
        self,
        endpoints: Endpoints,
        paths: Paths,
        names: Sequence[str],
        given: ChunkOptions,
        gives: Literal["report", "chunks", "batch"] = "report",
        include_kept: bool = False,
        avoid: Mapping[str, str] | None = None,
    ) -> None:
        options = checked(given, ScanOptions if gives == "report" else ChunkOptions, names)
        self._options = options
        self._models = [endpoints.loader.catalog.priced(name) for name in names]
        has_manifest = "since" in options or "save" in options
        if has_manifest:
            # Approximate counts would cut other chunks than the ones that are sent.
            options["allow_approximate"] = False
        plan = Plan(
            loader=endpoints.loader,
            models=tuple({model.name: model for model in self._models}.values()),
            keeps_ids=has_manifest or gives != "report",
            keeps_texts=gives != "report",
            **{name: value for name, value in options.items() if name in Plan.__dataclass_fields__},
        )
        for model in plan.models:
            # It raises if the Batch API doesn't take the model.
            Prices(model, plan.batch_api)
        self.files: list[File] = []
        self._avoid = dict(avoid or {})
        self._tracker = self._track(plan, gives == "chunks", include_kept) if has_manifest else None
        try:
            self._prepare(self._find(plan, listed_paths(paths)), endpoints)
        except BaseException:
            self.close()
            raise

    def run(self) -> list[Report]:
        """Read the files, or a sample of them, and give a report for each model."""
        with closing(self):
            if self.plan.sample:
                from .sampling import take_sample

                if samples := take_sample(self.plan, self.files, self._accounts, self._stream):
                    return self.finish(samples)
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
                self._accounts[event.model].add(event)
                yield event

    def finish(self, samples: Mapping[str, Sample] | None = None) -> list[Report]:
        """Give the reports, once the stream has ended. Only now does a new manifest appear."""
        changes = self._tracker.changes() if self._tracker else None
        reports = {
            pricer.model.name: self._report(pricer, changes, samples)
            for pricer in self.reader.pricers
        }
        if self._tracker:
            (report,) = reports.values()
            cost = report.total.cost + (report.searches.cost if report.searches else 0)
            if cost <= self._options.get("budget", cost):
                self._tracker.save()
        return [reports[model.name] for model in self._models]

    def close(self) -> None:
        release(self.files)
        if self._tracker:
            self._tracker.close()

    def _track(self, plan: Plan, feeds_a_store: bool, include_kept: bool) -> "Tracker":
        # Imported late, since a scan with no manifest starts sooner without SQLite.
        from .changes import Tracker, Tracking
        from .journal import journal_beside
        from .manifest import locate

        since, save = self._options.get("since"), self._options.get("save")
        if save:
            self._avoid[str(journal_beside(save))] = "was written by voyage-tok."
        is_in_place = since and save and os.path.realpath(locate(since)) == os.path.realpath(save)
        if is_in_place and feeds_a_store:
            raise InvalidRequestError(
                f"since and save are both {save}, which would move on before the store has the "
                f"last chunks. Pass save='{save}.new', and rename that once it has them."
            )
        allow_removal = bool(self._options.get("allow_removal"))
        return Tracker(plan, Tracking(since, save, allow_removal, feeds_a_store, include_kept))

    def _find(self, plan: Plan, paths: list[str]) -> Plan:
        """Set `files`, and give the plan with whether any of them is a table."""
        choices = {name: self._options[name] for name in _WALKING if name in self._options}
        walker = Walker(**choices, opaque=plan.extract)
        for path, reason in self._avoid.items():
            walker.avoid(path, reason)
        found = walker.walk(paths)
        # Against a manifest, most of what is found needs no engine.
        if "since" not in self._options:
            found = preloading(plan, found)
        self.files = with_distinct_paths(found)
        self._notices = walker.notices
        kinds = (plan.format_of(file) for file in self.files if not file.omission)
        has_tables = bool(plan.wanted) and any(kind.has_fields for kind in kinds)
        if self._tracker:
            self.files = self._tracker.compare(self.files, len(set(paths)))
        elif plan.keeps_ids:
            self.files = with_distinct_names(self.files, None)
        return dataclasses.replace(plan, has_tables=has_tables)

    def _prepare(self, plan: Plan, endpoints: Endpoints) -> None:
        self.plan = plan = surveyed(plan, endpoints, self.files)
        self._accounts = {model.name: Accounts(plan, model) for model in plan.models}
        self._searchers = {
            model.name: Searcher(
                endpoints,
                model,
                plan.searches,
                plan.query,
                self._options.get("rerank"),
                self._options.get("top"),
                plan.allow_approximate,
            )
            for model in plan.models
            if plan.searches is not None
        }
        self.reader = PartReader(plan)
        for pricer in self.reader.pricers:
            if pricer.model.name in plan.counting:
                # Options that leave no room in a chunk are no fault of the first file.
                _ = pricer.chunker

    def _stream(self, parts: list[Part]) -> Generator[FileEvent, None, None]:
        """Give the events of single files. Bundles go straight to the accounts."""
        executor, progress = self._options.get("executor"), self._options.get("progress")
        with closing(stream(self.reader, parts, executor, progress)) as events:
            for event in events:
                if isinstance(event, BundleEvent):
                    self._accounts[event.model].add_bundle(event)
                else:
                    yield event

    def _report(
        self, pricer: Pricer, changes: Changes | None, samples: Mapping[str, Sample] | None
    ) -> Report:
        model, accounts = pricer.model, self._accounts[pricer.model.name]
        if self.plan.sample:
            accounts.total.exact = False
        report = accounts.report()
        notices = [*self._notices, model.notice] if model.notice else [*self._notices]
        if self.plan.splitter is not None and report.total.truncated_tokens:
            notices.append(_TRUNCATED)
        sample = searches = None
        if samples:
            sample = samples[model.name]
            notices.append(_SAMPLED)
        elif self.plan.sample:
            # Reading everything was about as quick.
            sample = Sample(1.0, report.total.cost, report.total.cost)
        if searcher := self._searchers.get(model.name):
            searches = searcher.price(accounts.total.chunk_lengths, pricer.rules)
        return dataclasses.replace(
            report, notices=tuple(notices), changes=changes, sample=sample, searches=searches
        )
