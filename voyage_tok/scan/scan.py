"""Check the options, find the files, and start the stream."""

import dataclasses
from collections.abc import Generator, Mapping, Sequence
from contextlib import closing

from ..billing.endpoints import Endpoints
from ..billing.estimate import Prices
from ..billing.searches import Searcher
from ..find import File, release
from ..find.walk import Walker
from .accounts import Accounts
from .options import ChunkOptions, Paths, ScanOptions, checked, listed_paths
from .parts import Part, parts_of
from .plan import Plan
from .reading import Reader
from .report import Report, Sample
from .stream import Event, stream
from .survey import distinct, preloading, surveyed

_SAMPLED = "Problems and failures were sought only in the sample."
_WALKING = "include", "exclude", "hidden", "follow_links"


class Scan:
    """Bad options raise when it is made. `avoid` says why each of these paths is passed over."""

    def __init__(
        self,
        endpoints: Endpoints,
        paths: Paths,
        names: Sequence[str],
        given: ChunkOptions,
        keeps_texts: bool = False,
        avoid: dict[str, str] | None = None,
    ) -> None:
        self._options = options = checked(
            given, ChunkOptions if keeps_texts else ScanOptions, names
        )
        self._models = [endpoints.loader.catalog.priced(name) for name in names]
        since, save = options.get("since"), options.get("save")
        if since or save:
            # Approximate counts would cut other chunks than the ones that are sent.
            options["allow_approximate"] = False
        plan = Plan(
            loader=endpoints.loader,
            models=tuple({model.name: model for model in self._models}.values()),
            keeps_ids=bool(keeps_texts or since or save),
            keeps_texts=keeps_texts,
            **{name: value for name, value in options.items() if name in Plan.__dataclass_fields__},
        )
        for model in plan.models:
            Prices(model, plan.batch_api)
        self.files: list[File] = []
        self._tracker = None
        if since or save:
            from .changes import Tracker

            self._tracker = Tracker(plan, since, save)
        try:
            self._prepare(self._find(plan, listed_paths(paths), avoid or {}), endpoints)
        except BaseException:
            self.close()
            raise

    def events(self) -> Generator[Event, None, None]:
        """The stream, which is added up as it passes."""
        parts = []
        for file in self.files:
            # Most of a drive may be unchanged, and needs no worker.
            if file.omission and not file.omission.failed:
                for accounts in self._accounts.values():
                    accounts.omit(file.path, file.omission)
            else:
                parts += parts_of(self.plan, file)
        with closing(self._stream(parts)) as events:
            for event in self._tracker.follow(events) if self._tracker else events:
                self._accounts[event.model].add(event)
                yield event

    def run(self) -> list[Report]:
        with closing(self):
            if self.plan.sample:
                from .sampling import take_sample

                if samples := take_sample(self.plan, self.files, self._accounts, self._stream):
                    return self.finish(samples)
            for _ in self.events():
                pass
            return self.finish()

    def finish(self, samples: Mapping[str, Sample] | None = None) -> list[Report]:
        """The reports, once the stream has ended. Only now does a new manifest appear."""
        changes = self._tracker.finish() if self._tracker else None
        reports = {}
        for pricer in self.reader.pricers:
            model, accounts = pricer.model, self._accounts[pricer.model.name]
            accounts.total.exact &= not self.plan.sample
            report, searcher = accounts.report(), self._searchers.get(model.name)
            sample = None
            if self.plan.sample:
                cost = report.total.cost
                sample = samples[model.name] if samples else Sample(1.0, cost, cost)
            notices = [*self._notices, model.notice, samples and _SAMPLED]
            reports[model.name] = dataclasses.replace(
                report,
                notices=tuple(each for each in notices if isinstance(each, str)),
                changes=changes,
                sample=sample,
                searches=searcher.price(accounts.total.chunks, pricer.rules) if searcher else None,
            )
        return [reports[model.name] for model in self._models]

    def close(self) -> None:
        release(self.files)
        if self._tracker:
            self._tracker.close()

    def _find(self, plan: Plan, paths: list[str], avoid: dict[str, str]) -> Plan:
        choices = {name: self._options[name] for name in _WALKING if name in self._options}
        walker = Walker(**choices, opaque=plan.extract)
        for path, reason in avoid.items():
            walker.avoid(path, reason)
        found = walker.walk(paths)
        # Against a manifest, most of what is found needs no engine.
        self.files = distinct(found if "since" in self._options else preloading(plan, found))
        self._notices = walker.notices
        kinds = (plan.format_of(file) for file in self.files if not file.omission)
        tables = bool(plan.wanted) and any(kind.has_fields for kind in kinds)
        if self._tracker:
            self.files = self._tracker.compare(self.files)
        return dataclasses.replace(plan, has_tables=tables)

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
        self.reader = Reader(plan)
        for pricer in self.reader.pricers:
            if pricer.model.name in plan.counting:
                # Options that leave no room in a chunk are no fault of the first file.
                _ = pricer.chunker

    def _stream(self, parts: list[Part]) -> Generator[Event, None, None]:
        return stream(
            self.reader, parts, self._options.get("executor"), self._options.get("progress")
        )
