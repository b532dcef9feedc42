import json
import multiprocessing
import os
import signal
import time
import zipfile
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import voyage_tok
from voyage_tok.error import InvalidRequestError, TokenizerError, VoyageError
from voyage_tok.scan import parts, workers

from ..extract.test_readers import parquet_bytes
from ..support.processes import cli
from ..support.samples import image_bytes, prose, write_clip, write_files

MODEL, MULTIMODAL = "voyage-4-large", "voyage-multimodal-3.5"


def names(paths, folder):
    return sorted(os.path.relpath(path, folder) for path in paths)


@pytest.fixture
def small_parts(monkeypatch):
    for module in parts, workers:
        monkeypatch.setattr(module, "PART_BYTES", 800_000)


@pytest.fixture(scope="module")
def dataset(vo, tmp_path_factory):
    """A folder large enough to be shared out in small parts, and the estimate of its texts."""
    pool = [prose(150, seed) for seed in range(200)]
    rows = [f"{n} {pool[n % 200]}" for n in range(1_600)]
    documents = [prose(300, seed) for seed in range(30)] + [prose(350_000)]
    files = {f"docs/{n:02}.md": text for n, text in enumerate(documents)}
    lines = [json.dumps({"text": text}, ensure_ascii=False) for text in rows]
    files["rows.jsonl"] = "\n".join([*lines, '{"text": ""}'])
    files["rows.parquet"] = parquet_bytes([{"text": text} for text in rows], row_group_size=100)
    texts = [piece for text in documents for piece in vo.split(text, MODEL, 32_000)] + rows * 2
    return write_files(tmp_path_factory.mktemp("dataset"), files), vo.estimate(texts, MODEL)


def check(report, dataset):
    folder, expected = dataset
    assert report.total.totals() == expected.totals()
    assert [(each.path, each.row) for each in report.problems] == [(f"{folder}/rows.jsonl", 1_601)]
    assert sum(report.files.values()).cost == expected.cost
    assert sum(report.lengths.values()) > 3_200


@pytest.mark.parametrize("executor", ["default", "one thread", "spawn", "own processes"])
@pytest.mark.usefixtures("small_parts")
def test_the_total_is_that_of_the_same_inputs_in_memory(small_vo, dataset, executor, monkeypatch):
    monkeypatch.setattr(workers, "_needs_processes", lambda *_: executor == "own processes")
    read = []
    with (
        ThreadPoolExecutor(1) as thread,
        ProcessPoolExecutor(3, multiprocessing.get_context("spawn")) as spawn,
    ):
        chosen = {"one thread": thread, "spawn": spawn}.get(executor)
        check(
            small_vo.scan(dataset[0], MODEL, executor=chosen, progress=lambda *n: read.append(n)),
            dataset,
        )
    assert sum(size for size, _ in read) == pytest.approx(read[0][1], abs=10)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.usefixtures("small_parts", "small_vocabulary")
def test_on_a_dask_cluster_that_loses_its_workers(small_vo, dataset, monkeypatch):
    from distributed import Client, LocalCluster

    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    with LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster:
        address = cluster.scheduler_address
        printed = json.loads(
            cli("estimate", dataset[0], "-m", MODEL, "--json", "--scheduler", address).stdout
        )
        assert printed["total"] == dataset[1].totals()
        with Client(cluster) as client:
            victims = [next(iter(client.run(os.getpid).values()))]

            def kill_one(size, total):
                while victims:
                    os.kill(victims.pop(), signal.SIGKILL)

            check(
                small_vo.scan(dataset[0], MODEL, executor=client.get_executor(), progress=kill_one),
                dataset,
            )
            assert not victims

            monkeypatch.setattr(workers, "_CLUSTER_PATIENCE_SECONDS", 1)
            chunks = small_vo.chunks(dataset[0], MODEL, executor=client.get_executor())
            next(chunks)
            cluster.scale(0)
            while client.nthreads():
                time.sleep(0.05)
            with pytest.raises(VoyageError, match="lost its last worker"):
                list(chunks)


@pytest.mark.usefixtures("small_parts")
def test_a_file_that_fails_in_a_late_part_leaves_no_trace(vo, dataset, tmp_path):
    broken = (dataset[0] / "rows.jsonl").read_bytes() + b"\n\xff"
    report = vo.scan(write_files(tmp_path, {"a.jsonl": broken, "b.txt": "a"}), MODEL)
    assert report.total == vo.estimate(["a"], MODEL)
    assert f"byte {len(broken) - 1:,}" in report.failed[f"{tmp_path}/a.jsonl"]


@settings(max_examples=40)
@given(
    st.lists(st.builds(prose, st.integers(1, 400), st.integers()), min_size=1, max_size=4),
    st.integers(20, 300),
    st.integers(0, 19),
    st.sampled_from([None, "query", "document"]),
)
def test_own_chunking_is_that_of_split(vo, tmp_path_factory, texts, size, overlap, input_type):
    files = {f"{n}.txt": text for n, text in enumerate(texts)}
    folder = write_files(tmp_path_factory.mktemp("own"), files)
    report = vo.scan(folder, MODEL, chunk_tokens=size, overlap=overlap, input_type=input_type)
    chunks = [piece for text in texts for piece in vo.split(text, MODEL, size, overlap)]
    chunks = [piece for piece in chunks if piece.strip()]
    assert report.total == vo.estimate(chunks, MODEL, input_type=input_type)


def test_a_document_larger_than_memory_holds_at_once(vo, older, tmp_path):
    text = prose(500_000)
    folder = write_files(tmp_path, {"a.txt": text})
    options = {"input_type": "document"}
    whole = vo.estimate([text], MODEL, **options)
    assert vo.scan(folder, MODEL, truncate=True, **options).total == whole
    chunked = vo.estimate(vo.split(text, MODEL, 700, 50), MODEL, **options)
    assert vo.scan(folder, MODEL, chunk_tokens=700, overlap=50, **options).total == chunked
    for report in vo.scan(
        folder, [MODEL, "rerank-2-lite", "voyage-context-4"], query="a", **options
    ):
        assert (report.total.truncated_tokens, report.problems) == (0, ())
        assert report.total.usage["total_tokens"] == pytest.approx(
            vo.count_tokens(text, MODEL), 0.001
        )
    write_files(tmp_path, {"a.txt": text[:60_000]})
    pieces = older.split(text[:60_000], "voyage-2", 4_000)
    assert older.scan(folder, "voyage-2").total == older.estimate(pieces, "voyage-2")


def test_every_kind_of_model_from_one_reading(vo, tmp_path):
    text, image = prose(900), image_bytes(640, 480)
    write_files(tmp_path, {"a.txt": text, "b.png": image})
    clip = write_clip(tmp_path / "c.mp4", 320, 240, 4)
    models = [MODEL, "voyage-context-4", "rerank-2.5", MULTIMODAL]
    reports = vo.scan(tmp_path, models, query="a b", chunk_tokens=200, input_type="document")
    chunks = vo.split(text, MODEL, 200)
    assert [report.total for report in reports] == [
        vo.estimate(chunks, MODEL, input_type="document"),
        vo.estimate([chunks], "voyage-context-4", input_type="document"),
        vo.estimate(chunks, "rerank-2.5", query="a b"),
        vo.estimate([[each] for each in (*chunks, image, clip)], MULTIMODAL, input_type="document"),
    ]
    assert [len(report.skipped) for report in reports] == [2, 2, 2, 0]


def test_gitignore_hidden_files_and_patterns(vo, tmp_path):
    paths = "a.md b.log keep.log build/c.md sub/d.md sub/e.tmp sub/f.py e.tmp .env".split()
    files = dict.fromkeys(["docs/" + path for path in paths] + [".git/HEAD"], "a")
    ignores = {".gitignore": "*.log\n/docs/build/\n!\n", "docs/.gitignore": "!keep.log\r\n"}
    write_files(tmp_path, files | ignores | {"docs/sub/.gitignore": "/*.tmp"})
    docs = tmp_path / "docs"
    report = vo.scan(docs, MODEL)
    assert names(report.files, docs) == ["a.md", "e.tmp", "keep.log", "sub/d.md", "sub/f.py"]
    assert "gitignore" in report.skipped[f"{docs}/build"]
    assert "hidden" in report.skipped[f"{docs}/.env"]
    chosen = vo.scan(docs, MODEL, include=["*.md", ".env"], exclude="sub/", hidden=True)
    assert names(chosen.files, docs) == [".env", "a.md"]
    named = vo.scan([docs / "build", docs / "b.log", docs / ".env"], MODEL)
    assert names(named.files, docs) == [".env", "b.log", "build/c.md"]


def test_files_group_by_the_folders_under_what_they_share(vo, tmp_path):
    write_files(tmp_path, dict.fromkeys(["a.txt", "b/c/d.txt", "b/e.txt", "bb/f.txt"], "a"))
    groups = vo.scan(tmp_path, MODEL).by_folder()
    assert (names(groups, tmp_path), len(groups[f"{tmp_path}/b"])) == ([".", "b", "bb"], 2)
    assert set(vo.scan([tmp_path, "examples/corpus"], MODEL).by_folder()) == {
        "examples",
        f"/{tmp_path.parts[1]}",
    }


def test_links_pipes_repeats_and_odd_names(vo, tmp_path):
    odd = ["line\nbreak.txt", os.fsdecode(b"\xff.txt"), "a::b [1]*.txt", "-", "sub/a.txt"]
    write_files(tmp_path, dict.fromkeys(odd, "a"))
    (tmp_path / "sub/loop").symlink_to(tmp_path)
    (tmp_path / "self").symlink_to(tmp_path / "self")
    (tmp_path / "broken").symlink_to(tmp_path / "absent")
    os.mkfifo(tmp_path / "pipe.txt")
    report = vo.scan([tmp_path, tmp_path / "sub/a.txt", tmp_path / "absent"], MODEL)
    assert names(report.files, tmp_path) == sorted(odd)
    assert names(report.skipped, tmp_path) == ["pipe.txt", "sub/loop"]
    assert names(report.failed, tmp_path) == ["absent", "broken", "self"]


def test_fsspec_urls(vo, tmp_path):
    import fsspec

    files = {"docs/a.txt": b"a b", "docs/sub/b.png": image_bytes(9, 9), "docs/c.log": b"c"}
    files["docs/.gitignore"] = b"*.log"
    with zipfile.ZipFile(tmp_path / "all.zip", "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
            fsspec.filesystem("memory").pipe(f"/{tmp_path.name}/{name}", content)
    write_files(tmp_path, files)
    urls = f"memory://{tmp_path.name}", f"zip://docs::{tmp_path}/all.zip", f"file://{tmp_path}/docs"
    assert [vo.scan(url, MULTIMODAL).total.usage["total_tokens"] for url in urls] == [91] * 3
    failed = vo.scan(["nosuch://me:secret@a/b", "nosuch://you:secret@a/b"], MODEL).failed
    assert list(failed) == ["nosuch://a/b", "nosuch://a/b (2)"]


def test_without_a_tokenizer(tmp_path):
    folder = write_files(tmp_path / "docs", {"a.txt": "é" * 100_000, "b.png": image_bytes(9, 9)})
    strict = voyage_tok.Client(tokenizers=tmp_path)
    with pytest.raises(TokenizerError, match="--allow-approximate"):
        strict.scan(folder, MODEL)
    report = strict.scan(folder, MULTIMODAL)
    assert (names(report.files, folder), names(report.failed, folder)) == (["b.png"], ["a.txt"])
    report = voyage_tok.Client(tokenizers=tmp_path, allow_approximate=True).scan(folder, MULTIMODAL)
    assert (report.total.usage["text_tokens"], report.total.exact) == (50_000, False)
    assert [each.exact for each in report.files.values()] == [False, True]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"chunk_tokens": 5, "overlap": 5}, "must pass overlap, is 5"),
        ({"chunk_size": 5}, "no option 'chunk_size'.*chunk_tokens"),
        ({"overlap": 32_000}, "no room"),
        ({"chunk_tokens": 5, "truncate": True}, "truncate"),
        ({"chunk_tokens": 5, "splitter": str.split}, "splitter makes all the cuts"),
        ({"splitter": "words"}, "must be a function"),
        ({"encoding": "rot13"}, "encoding 'rot13'"),
        ({"format": "prose"}, "format is 'prose'"),
        ({"field": 3}, "field"),
        ({"query": "a"}, "no query"),
        ({"executor": 4}, "Executor"),
    ],
)
def test_bad_options(vo, tmp_path, options, message):
    with pytest.raises(InvalidRequestError, match=message):
        vo.scan(write_files(tmp_path, {"a.txt": "a"}), MODEL, **options)


def test_a_file_that_cant_be_split_fails_alone(vo, tmp_path):
    write_files(tmp_path, {"a.txt": "hello", "b.txt": "x \U0010ffff", ".c": "c"})
    report = vo.scan([tmp_path, tmp_path / ".c"], MODEL, chunk_tokens=2)
    assert (names(report.files, tmp_path), report.skipped) == ([".c", "a.txt"], {})
    assert names(report.failed, tmp_path) == ["b.txt"]


def test_the_callers_own_error_is_not_blamed_on_a_file(vo, tmp_path):
    with pytest.raises(ZeroDivisionError):
        vo.scan(write_files(tmp_path, {"a.txt": "a"}), MODEL, progress=lambda *_: 1 / 0)


def test_a_named_path_that_cant_be_read_has_failed(vo, tmp_path):
    write_files(tmp_path, {"a.csv.zip": "PK", "b": bytes(99), "c.json": '["a b", "c"]'})
    os.mkfifo(tmp_path / "d")
    report = vo.scan(sorted(tmp_path.iterdir()), MODEL)
    assert names(report.failed, tmp_path) == ["a.csv.zip", "b", "d"]
    assert report.total == vo.estimate(["a b", "c"], MODEL)
