"""A second scan, a manifest's memory, and samples."""

import json
import random
import shutil
import tempfile
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path

from . import drive, drive_files, inputs
from .harness import NEW, against, best_process, in_new_process, process, seconds, under

COMMAND = "-m", "voyage_tok"
_SHARD_BYTES = 250_000_000
_ROW_GROUP_BYTES = 30_000_000


@contextmanager
def _with_one_change(folder):
    """A fresh copy, as a checkout would be, in which one text file has one more sentence."""
    with tempfile.TemporaryDirectory(dir=inputs.FOLDER) as work:
        copy = shutil.copytree(folder, Path(work, "copy"), copy_function=shutil.copyfile)
        with next(chain(copy.rglob("*.md"), copy.rglob("*.html"))).open("a") as file:
            file.write("\n<p>One more sentence.</p>\n")
        yield copy, Path(work, "manifest")


def second_scan_rows():
    for name, folder, target in (
        ("400 MB of text", inputs.documents(400_000_000, 12_000), 5),
        ("the mixed drive", drive_files.drive(drive.copies_for_ten_seconds()), 10),
    ):
        with _with_one_change(folder) as (copy, manifest):
            command = *COMMAND, "estimate", "--chunk-tokens", 512, "--stable", "--json"
            first = best_process(NEW, *command, folder, "--save", manifest, runs=3)
            second = best_process(NEW, *command, copy, "--since", manifest, runs=3)
        assert 1 <= json.loads(second[2])["changes"]["new"] <= 2
        yield against(f"A second scan of {name}, one file changed", second, first, target)


@inputs.made_once
def short_rows(path, count, edited):
    with path.open("w") as out:
        out.writelines(
            f'{{"text": "Row {n + edited * count * (n % 1_000 == 0)}"}}\n' for n in range(count)
        )


def manifest_rows():
    with tempfile.TemporaryDirectory(dir=inputs.FOLDER) as work:
        table, manifest = Path(work, "rows.jsonl"), Path(work, "manifest")
        runs = []
        for edited, since in (0, ()), (1, ("--since", manifest)):
            shutil.copyfile(short_rows(10_000_000, edited), table)
            runs.append(
                process(NEW, *COMMAND, "estimate", table, "--json", "--save", manifest, *since)
            )
    assert json.loads(runs[1][2])["changes"] == {
        "new": 10_000,
        "kept": 9_990_000,
        "removed": 10_000,
    }
    detail = "{} to save, {} to compare and save".format(
        *(f"{megabytes:.0f} MB in {seconds(time)}" for time, megabytes, _ in runs)
    )
    peak = max(megabytes for _, megabytes, _ in runs)
    yield under("Peak memory, a manifest of 10 million chunks of one file", peak, 400, "MB", detail)


def _uneven_groups(total):
    """Runs of rows that differ in language, in length and in how much of them is text."""
    rng = random.Random(total)
    sources = [inputs.text(name) for name in ("prose", "code", "mixed languages", "CJK")]
    for _ in range(total // _ROW_GROUP_BYTES + 1):
        source, median = rng.choice(sources), rng.choice([100, 800, 6_000])
        extra, rows, size = "m" * rng.choice([0, 0, 100, 1_000]), [], 0
        while size < _ROW_GROUP_BYTES:
            length = min(int(median * rng.lognormvariate(0, 1.3)) + 1, 2_000_000)
            start = rng.randrange(len(source) - length)
            rows.append({"text": source[start : start + length], "meta": extra})
            size += len(rows[-1]["text"].encode()) + len(extra) + 20
        yield rows


@inputs.made_once
def uneven(path, extension, total):
    import msgspec
    import pyarrow
    import pyarrow.parquet

    path.mkdir(exist_ok=True)
    groups = _uneven_groups(total)
    for number in range(total // _SHARD_BYTES + 1):
        shard, own = (
            path / f"{number:03}.{extension}",
            islice(groups, _SHARD_BYTES // _ROW_GROUP_BYTES + 1),
        )
        if extension == "jsonl":
            with shard.open("wb") as out:
                out.writelines(map(msgspec.json.Encoder().encode_lines, own))
            continue
        schema = pyarrow.schema({"text": pyarrow.string(), "meta": pyarrow.string()})
        with pyarrow.parquet.ParquetWriter(shard, schema) as out:
            for rows in own:
                out.write_table(pyarrow.Table.from_pylist(rows, schema))


@inputs.made_once
def with_long_rows(path, digits):
    """300 MB of prose, and four rows of digits, each of which is a token."""
    rng, prose = random.Random(digits), inputs.text("prose")
    long_rows = rng.sample(range(300_000), 4)
    path.mkdir(exist_ok=True)
    with (path / "rows.jsonl").open("w") as out:
        for number in range(300_000):
            start = rng.randrange(len(prose) - 1_000)
            text = "1234567 " * (digits // 8) if number in long_rows else prose[start : start + 950]
            out.write(json.dumps({"text": text}) + "\n")


def times_held(folder, seeds):
    import voyage_tok

    vo = voyage_tok.Client()
    cost = vo.scan(folder, "voyage-4", field="text").total.cost
    samples = [
        vo.scan(folder, "voyage-4", field="text", sample=True, seed=n).sample for n in range(seeds)
    ]
    return sum(each.low <= cost <= each.high for each in samples), max(s.share for s in samples)


def sample_rows():
    for name, extension in ("JSON Lines", "jsonl"), ("Parquet", "parquet"):
        folders = [uneven(extension, total) for total in (10**9, 10**10)]
        command = *COMMAND, "estimate", "--field", "text", "--json"
        small, large = (
            best_process(NEW, *command, "--sample", each, runs=3)[0] for each in folders
        )
        whole = process(NEW, *command, folders[0])[0]
        detail = f"{seconds(large)} against {seconds(small)}; all of 1 GB takes {seconds(whole)}"
        yield under(
            f"A sample of 10 GB of {name}, against 1 GB", large / small, 1.5, "times", detail
        )
        yield _held_row(f"1 GB of {name}", folders[0])
    for digits in 200_000, 3_000_000:
        yield _held_row(f"300 MB with four rows of {digits:,} digits", with_long_rows(digits))


def _held_row(name, folder):
    held, share = in_new_process(NEW, times_held, str(folder), 100)
    verdict = "met" if held >= 90 else "**missed**"
    job = f"Seeds of 100 whose interval holds the cost of {name}"
    return job, f"at most {share:.0%} read", str(held), "90", verdict
