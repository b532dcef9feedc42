"""Samples, and the cost of searching."""

import csv
import json
import random
from decimal import Decimal

import pytest

from voyage_tok.error import InvalidRequestError
from voyage_tok.extract.source import Texts
from voyage_tok.find import named_file
from voyage_tok.scan import drawing
from voyage_tok.scan.parts import Part

from ..extract.test_readers import parquet_bytes
from ..support.processes import cli
from ..support.samples import prose, write_files
from .test_stream import lines

MODEL = "voyage-4"


def plain(words, seed):
    """Text that is counted several times as fast as `prose`."""
    return " ".join(random.Random(seed).choices(["word", "leaf", "milk", "tea", "water"], k=words))


@pytest.fixture(scope="module")
def dataset(vo, tmp_path_factory):
    """Uneven: stretches of dense and of thin rows, two long ones, and small files."""
    chance, pool = random.Random(1), [prose(200, seed) for seed in range(50)]
    rows = [{"text": chance.choice(pool), "pad": "x" * (n // 3_000 * 300)} for n in range(12_000)]
    rows[7_000:7_000] = [{"text": "word " * 30_000}] * 2
    files = {"rows.jsonl": lines(*rows), ".hidden": "a", "photo.png": ""}
    files |= {f"docs/{n}.md": chance.choice(pool) * (1 + n % 5) for n in range(600)}
    folder = write_files(tmp_path_factory.mktemp("uneven"), files)
    return folder, vo.scan(folder, MODEL, field="text")


def test_the_interval_mostly_holds_the_true_cost(vo, dataset):
    folder, whole = dataset
    reports = [vo.scan(folder, MODEL, field="text", sample=True, seed=n) for n in range(5)]
    assert sum(r.sample.low <= whole.total.cost <= r.sample.high for r in reports) >= 4
    assert len({report.total.cost for report in reports}) > 1
    for report in reports:
        assert (report.total.exact, report.sample.share < 0.6) == (False, True)
        assert report.sample.high - report.total.cost <= report.total.cost * Decimal("0.0101")
        assert (set(report.files), report.skipped) == (set(whole.files), whole.skipped)
        assert report.total.requests == pytest.approx(whole.total.requests, rel=0.1)


@pytest.mark.parametrize("digits", [75_000, 1_500_000])
def test_the_interval_holds_where_a_few_rows_are_very_long(vo, tmp_path, digits):
    """Each digit is a token, so these four rows cost far more than their share of the bytes."""
    rows = [lines({"text": "word " * 200})] * 40_000
    for at in 2_500, 15_001, 22_222, 39_500:
        rows[at] = lines({"text": "1234567 " * (digits // 8)})
    write_files(tmp_path, {"a.jsonl": "".join(rows)})
    cost = vo.scan(tmp_path, MODEL).total.cost
    samples = [vo.scan(tmp_path, MODEL, sample=True, seed=seed).sample for seed in range(3)]
    assert [(each.low <= cost <= each.high, each.share < 0.6) for each in samples] == [
        (True,) * 2
    ] * 3


def test_row_groups_are_thinned_but_for_their_long_rows(vo, tmp_path, monkeypatch):
    chance = random.Random(3)
    rows = [
        {"text": f"{chance.random()} " + "word " * chance.randrange(200)} for _ in range(40_000)
    ]
    rows[777] = rows[30_000] = {"text": "1234567 " * 40_000}
    write_files(tmp_path, {"a.parquet": parquet_bytes(rows, row_group_size=10_000)})
    monkeypatch.setattr(drawing, "_COUNTED_BYTES", 1_000_000)
    whole, report = vo.scan(tmp_path, MODEL), vo.scan(tmp_path, MODEL, sample=True)
    assert report.sample.low <= whole.total.cost <= report.sample.high
    assert (report.sample.share < 0.2, report.vectors) == (True, pytest.approx(whole.vectors, 0.05))


def test_thinning_favours_no_length_of_row():
    rows, part = Texts(["1"] * 90 + ["word " * 20] * 10), Part(named_file("a"), None, share=0.02)
    guesses = [
        sum(len(texts.texts) * weight for texts, weight in drawing.thinned(rows, part, seed))
        for seed in range(3_000)
    ]
    assert sum(guesses) / len(guesses) == pytest.approx(100, 0.1)


def test_a_remote_file_is_cut_into_the_same_ranges(vo, dataset):
    import fsspec

    local, url = dataset[0] / "rows.jsonl", "memory://forecasts/rows.jsonl"
    fsspec.filesystem("memory").pipe(url, local.read_bytes())
    try:
        for sample in False, True:
            here, there = (
                vo.scan(path, MODEL, field="text", sample=sample) for path in (local, url)
            )
            assert (here.total, here.sample) == (there.total, there.sample)
    finally:
        fsspec.filesystem("memory").rm(url)


def test_a_file_that_fails_in_the_sample_has_failed(vo, tmp_path):
    write_files(tmp_path, {"a.txt": (b"word " * 200 + b"\xff") * 20_000})
    report = vo.scan(tmp_path, MODEL, sample=True)
    assert (list(report.failed), report.sample.high) == ([f"{tmp_path}/a.txt"], 0)
    assert report.sample.share < 0.5


def test_a_sample_is_marked_and_held_to_a_budget_at_its_upper_end(vo, dataset):
    report = vo.scan(dataset[0], MODEL, field="text", sample=True)
    command = "estimate", dataset[0], "--field", "text", "--sample"
    done = cli(*command, "--json", "--budget", report.total.cost)
    assert (done.returncode, json.loads(done.stdout)) == (3, report.to_dict())
    done = cli(*command, "--budget", report.sample.high)
    assert done.returncode == 0
    for part in "about $", "95% interval", "sought only in the sample":
        assert part in done.stdout


@pytest.mark.parametrize("name", ["a.txt", "a.csv", "a.tsv"])
def test_ranges_of_plain_text_and_of_tables_with_line_breaks(vo, tmp_path, name):
    chance, pool = random.Random(2), [plain(100, seed) + '\n"A", b\n1,2\n' for seed in range(50)]
    with (tmp_path / name).open("w", encoding="utf-8", newline="") as file:
        rows = csv.writer(file, delimiter="\t" if "tsv" in name else ",")
        rows.writerows([("id", "text"), *((n, chance.choice(pool)) for n in range(40_000))])
    report, whole = vo.scan(tmp_path, MODEL, sample=True), vo.scan(tmp_path, MODEL)
    assert report.sample.low < whole.total.cost < report.sample.high
    assert (report.sample.share < 0.6, report.problems, report.fields) == (True, (), whole.fields)


def test_a_sample_keeps_the_length_of_chunks(vo, tmp_path):
    write_files(tmp_path, {"a.txt": plain(20_000, 0) * 240})
    options = {"searches": 1_000, "rerank": "rerank-2.5", "chunk_tokens": 2_048}
    whole, sampled = (vo.scan(tmp_path, MODEL, sample=each, **options) for each in (False, True))
    assert float(sampled.searches.cost / whole.searches.cost) == pytest.approx(1, abs=0.01)


def test_a_small_dataset_is_read_whole(vo, tmp_path):
    write_files(tmp_path, {f"{n}.md": prose(50, n) for n in range(100)})
    report, cost = vo.scan(tmp_path, MODEL, sample=True), vo.scan(tmp_path, MODEL).total.cost
    assert (report.total.cost, report.total.exact) == (cost, False)
    assert report.to_dict()["sample"] == {"share": 1, "low": f"{cost:f}", "high": f"{cost:f}"}


@pytest.mark.parametrize("model", [MODEL, "voyage-context-4", "voyage-multimodal-3.5"])
@pytest.mark.parametrize("input_type", [None, "document"])
def test_searches_are_priced_from_the_corpus_own_chunks(vo, tmp_path, model, input_type):
    texts = [" ".join(["word"] * (10 + n)) for n in range(100)]
    write_files(tmp_path, {"a.jsonl": lines(*({"text": text} for text in texts))})
    options = {"searches": 1_000, "rerank": "rerank-2.5", "top": 20, "query": "Where is the tea?"}
    searches = vo.scan(tmp_path, model, input_type=input_type, **options).searches
    assert searches.queries.usage["total_tokens"] == 4_000
    # Each search reads a fifth of the chunks.
    every = vo.estimate(texts, "rerank-2.5", query=options["query"])
    assert (searches.reranking.cost, searches.reranking.requests) == ((every * 200).cost, 1_000)


def test_searches_in_every_report(tmp_path):
    write_files(tmp_path, {"a.md": "word " * 5_119 + "word"})
    options = "a.md", "--chunk-tokens", 512, "--searches", 1_000_000, "--rerank", "rerank-2.5"
    printed = json.loads(cli("estimate", *options, "--json", cwd=tmp_path).stdout)["searches"]
    # The corpus has only ten chunks to rerank.
    assert (
        printed | {"count": 10**6, "query_cost": "0.42", "rerank_cost": "259", "top": 10} == printed
    )
    models = "-m", MODEL, "-m", "voyage-4-large"
    done = cli("estimate", *options, *models, "--html", "a.html", "--budget", 259, cwd=tmp_path)
    assert done.returncode == 3
    for report in done.stdout, (tmp_path / "a.html").read_text():
        for part in "1,000,000 searches", "Indexing", "$259.42", "$259.84", "reads 10 chunks":
            assert part in report


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"searches": 0}, "searches is 0"),
        ({"rerank": "rerank-2.5"}, "only with --searches"),
        ({"searches": 1, "top": 5}, "Add --rerank"),
        ({"searches": 1, "rerank": MODEL}, "is no reranker"),
        ({"searches": 1, "rerank": "rerank-2.5"}, "No text was counted"),
        ({"searches": 1, "query": ""}, "query can't be sent"),
    ],
)
def test_bad_searches(vo, tmp_path, options, message):
    with pytest.raises(InvalidRequestError, match=message):
        vo.scan(tmp_path, MODEL, **options)
