"""Whole processes: start-up, large scans, and the size of an install."""

import json
import tempfile
from pathlib import Path

from tests.support.wheels import ROOT

from . import inputs
from .harness import (
    NEW,
    OLD,
    against,
    best_of_each,
    best_process,
    make_environment,
    process,
    same,
    seconds,
    timed,
    under,
)
from .library import medians

SCRIPT = "benchmarks/plain_script.py"
COMMAND = "-m", "voyage_tok"
# Level, within the noise between runs.
_LEVEL = 0.9
_ORDINARY_HINT = 10_000_000
_LIBRARY = (
    "import sys, voyage_tok; "
    "print(voyage_tok.Client().count_tokens(open(sys.argv[1]).read(), 'voyage-4'))"
)


def start_up_rows():
    doors = {"library": ("-c", _LIBRARY), "`voyage-tok count`": (*COMMAND, "count")}
    for size in (3_000, 50_000):
        page = inputs.page(size)
        ours = [(line, *door, page) for door in doors.values() for line in (NEW, OLD)]
        theirs = (OLD, SCRIPT, "official", "count", page), (NEW, SCRIPT, "bare", "count", page)
        official, bare, *results = best_of_each([*theirs, *ours], runs=9)
        same(*(result[2] for result in (official, bare, *results)))
        for door, new, old in zip(doors, results[::2], results[1::2], strict=True):
            name = f"{size // 1_000} KB, {door}"
            yield against(f"{name} on 1.x, against the SDK", new, official, 4)
            yield against(f"{name} on 0.23, against the SDK", old, official, 4)
            yield against(f"{name} on 1.x, against bare 1.x", new, bare, 2)


def page_rows():
    """Commands that need more than a count, on a page."""
    for size in (3_000, 50_000):
        page = inputs.page(size)
        with tempfile.TemporaryDirectory() as out:
            jobs = {
                "tokens": (page,),
                "truncate": (page, "-n", size // 10),
                "batch": (page, "--out", out, "--force"),
            }
            cases = [(name, line) for name in jobs for line in (NEW, OLD)]
            ours = [(line, *COMMAND, name, *jobs[name]) for name, line in cases]
            theirs = OLD, SCRIPT, "official", "count", page
            official, *results = best_of_each([theirs, *ours], runs=9)
        for (name, line), result in zip(cases, results, strict=True):
            job = f"{size // 1_000} KB, `voyage-tok {name}` on {line}, against the SDK's count"
            yield against(job, result, official, 3)


def engine_rows():
    """On 0.23 a large job runs on fastokens, so 1.x must be level with that."""
    for name, command, path, options in (
        ("text", "count", inputs.one_text(600_000_000), ()),
        ("text", "estimate", inputs.one_text(600_000_000), ("--json",)),
        ("JSON Lines", "estimate", inputs.rows(570_000_000), ("--json", "--format", "jsonl")),
    ):
        ours = [(line, *COMMAND, command, path, *options) for line in (NEW, OLD)]
        new, old = best_of_each(ours, runs=3)
        job = f"600 MB of {name}, `voyage-tok {command}` on 1.x, against 0.23 with fastokens"
        yield against(job, new, old, _LEVEL)
    pair = [(NEW, size) for size in (None, _ORDINARY_HINT)]
    ours, on_tokenizers = medians(list_job, pair, runs=3)
    same(ours[1], on_tokenizers[1])
    job = (
        "600 MB in a list, `count_tokens` on 1.x with loading, against tokenizers 1.x as the engine"
    )
    yield against(job, ours, on_tokenizers, _LEVEL)


def list_job(size):
    import voyage_tok

    client, texts = voyage_tok.Client(), list(inputs.passages(600_000_000, 2_000))
    client = client.expecting(size) if size else client
    return timed(lambda: client.count_tokens(texts, "voyage-4"))


def _scan(path, *options, line=NEW, runs=3):
    return best_process(line, *COMMAND, "estimate", path, "--json", *options, runs=runs)


def scan_rows():
    for name, job, path, options in (
        ("documents", "count", inputs.documents(200_000_000, 12_000), ()),
        ("JSON Lines", "rows", inputs.rows(190_000_000), ("--format", "jsonl")),
    ):
        official = process(OLD, SCRIPT, "official", job, path)
        ours = [(line, *COMMAND, "estimate", path, "--json", *options) for line in (NEW, OLD)]
        bare, new, old = best_of_each([(NEW, SCRIPT, "bare", job, path), *ours], runs=5)
        same(int(official[2]), int(bare[2]), _whole_count(path, options))
        yield against(f"200 MB of {name} on 1.x, against the SDK", new, official, 20)
        yield against(f"200 MB of {name} on 0.23, against the SDK", old, official, 20)
        yield against(f"200 MB of {name} on 1.x, against bare 1.x", new, bare, 0.8)
    yield under(
        "10,000 photos of 12 MP",
        _scan(inputs.photos(10_000), "-m", "voyage-multimodal-3.5")[0],
        5,
        "s",
    )
    for name, path, options in (
        ("text", inputs.one_text(2_000_000_000), ()),
        ("JSON Lines", inputs.rows(1_900_000_000), ("--format", "jsonl")),
    ):
        new, old = (_scan(path, *options, line=line, runs=1) for line in (NEW, OLD))
        detail = "{} on 1.x, {} on 0.23".format(
            *(f"{mb:.0f} MB in {seconds(t)}" for t, mb, _ in (new, old))
        )
        yield under(f"Peak memory, one 2 GB {name} file", max(new[1], old[1]), 400, "MB", detail)
    few, many = (_scan(inputs.small_files(count))[0] for count in (10_000, 100_000))
    yield under(
        "100,000 small files against 10,000",
        many / few,
        11,
        "times",
        f"{seconds(many)} against {seconds(few)}",
    )


def _whole_count(path, options):
    total = json.loads(_scan(path, "--truncate", *options, runs=1)[2])["total"]
    return total["total_tokens"] + total["truncated_tokens"]


def install_rows():
    def megabytes(requirement):
        with tempfile.TemporaryDirectory() as folder:
            make_environment(Path(folder), "pip")
            before = _size(folder)
            make_environment(Path(folder), requirement)
            return _size(folder) - before

    detail = f"the official SDK: {megabytes('voyageai==0.6.1'):.0f} MB"
    yield under(
        "What a plain install adds to a new environment", megabytes(ROOT), 145, "MB", detail
    )


def _size(folder):
    return sum(path.lstat().st_blocks for path in Path(folder).rglob("*")) * 512 / 1e6
