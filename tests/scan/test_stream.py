"""`chunks`, `scan` and batch files are three views of one stream."""

import hashlib
import json
import multiprocessing
import os
import re
import signal
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from decimal import Decimal
from itertools import groupby

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from voyage_tok.batch import jobs
from voyage_tok.error import BudgetExceededError, InvalidRequestError
from voyage_tok.scan import parts, plan, workers

from ..support.processes import cli, python
from ..support.samples import image_bytes, prose, write_files

MODEL, CONTEXT = "voyage-4", "voyage-context-4"


def lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


def sent(folder):
    """Each request's body, its sources and its estimate."""
    mapped = json.loads((folder / "map.json").read_text())
    for path in sorted(folder.glob("batch-*.jsonl")):
        for line in map(json.loads, path.read_bytes().splitlines()):
            name = line["custom_id"]
            yield line["body"], mapped["requests"][name], mapped["estimates"][name]


@pytest.fixture(scope="module")
def executors():
    with (
        ThreadPoolExecutor(3) as threads,
        ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as processes,
    ):
        yield [None, threads, processes]


TEXTS = st.lists(st.builds(prose, st.integers(1, 300), st.integers(0, 3)), min_size=1, max_size=6)
CUTS = st.fixed_dictionaries(
    {"chunk_tokens": st.integers(30, 200), "overlap": st.integers(0, 20), "stable": st.booleans()}
)


@settings(max_examples=30)
@given(
    TEXTS,
    TEXTS,
    st.sampled_from([MODEL, CONTEXT, "rerank-2.5"]),
    st.one_of(CUTS, st.just({}), st.just({"truncate": True})),
    st.sampled_from([None, "document", "query"]),
    st.integers(0, 2),
)
def test_chunks_the_total_and_batch_files_agree(
    vo, executors, tmp_path_factory, documents, rows, model, cuts, input_type, executor
):
    files = {f"docs/{n}.md": text for n, text in enumerate(documents)}
    files["rows.jsonl"] = lines(*({"text": text} for text in [*rows, "", *rows]))
    folder, out = write_files(tmp_path_factory.mktemp("in"), files), tmp_path_factory.mktemp("out")
    billing = {"query": "a b"} if "rerank" in model else {"input_type": input_type}
    billing["batch_api"] = True
    options = cuts | billing | {"field": "text"}
    expected = list(vo.chunks(folder, model, **options))

    with pytest.MonkeyPatch.context() as patch:
        # Small enough for the table to be read in several parts.
        patch.setattr(parts, "PART_BYTES", 700)
        options["executor"] = executors[executor]
        assert list(vo.chunks(folder, model, **options)) == expected
        total = vo.scan(folder, model, **options).total.totals()
        assert vo.write_batch(folder, model, out, **options).total.totals() == total

    inputs = [[c.text for c in each] for _, each in groupby(expected, lambda c: c.document)]
    inputs = inputs if model == CONTEXT else [text for (text,) in inputs]
    assert vo.estimate(inputs, model, **billing).totals() == total
    bodies, sources, estimates = zip(*sent(out), strict=True)
    key = {MODEL: "input", CONTEXT: "inputs"}.get(model, "documents")
    assert [each for body in bodies for each in body[key]] == inputs
    ids = [each for request in sources for s in request for each in s.get("ids", [s["id"]])]
    assert ids == [chunk.id for chunk in expected]
    assert len(set(ids)) == len(ids)
    assert sum(Decimal(each["cost"]) for each in estimates) == Decimal(total["cost"])


@pytest.mark.parametrize("options", [{}, {"chunk_tokens": 100}, {"truncate": True}])
def test_short_documents_priced_together_are_priced_as_alone(vo, tmp_path, monkeypatch, options):
    key = f"-----BEGIN RSA PRIVATE KEY-----\n{'MIIEow' * 11}\n{'IBAAKC' * 11}\n"
    files = {f"{n}.md": prose(20 + n * 7, n) for n in range(60)} | {"30long.md": prose(40_000)}
    files |= {"10.txt": b"\xff", "20.py": "", "25": bytes(99), "33.csv": "text\na b", "40.txt": key}
    files |= {"45.txt": "é".encode("utf-16"), "47.js": "a=1;" * 900, "50.txt": "x" * 20_000 + key}
    write_files(tmp_path, files)

    def reports(threshold):
        monkeypatch.setattr(plan, "_BUNDLED_BYTES", threshold)
        models = [MODEL, CONTEXT, "voyage-multimodal-3.5"]
        found = vo.scan(tmp_path, models, searches=9, rerank="rerank-2.5", **options)
        return [(each.to_dict(), each.lengths) for each in found]

    assert reports(0) == reports(10**9)


def test_what_a_chunk_says_of_itself(vo, tmp_path):
    table = lines({"k": 7, "text": "a b c"}, {"k": "x", "text": ""}, {"k": 9, "text": "d"})
    write_files(tmp_path, {"a.jsonl": table, "b.png": image_bytes(9, 9)})
    chunks = vo.chunks(
        tmp_path, "voyage-multimodal-3.5", chunk_tokens=2, field="text", id_field="k"
    )
    with pytest.raises(InvalidRequestError, match="not ready"):
        _ = chunks.report
    assert [(c.text, c.row, c.field, c.record_id, c.piece, c.path) for c in chunks] == [
        (*each, f"{tmp_path}/a.jsonl")
        for each in [
            ("a b", 1, "text", "7", 0),
            (" c", 1, "text", "7", 1),
            ("d", 3, "text", "9", 0),
        ]
    ]
    (problem,) = chunks.report.problems
    assert (problem.record_id, chunks.report.total.usage["image_pixels"]) == ("x", 50_000)
    assert "line 2, record 'x', field 'text', is empty" in problem.message


def test_ids_are_a_stored_format(vo, tmp_path):
    """Vector stores hold these. They depend on neither the folder's place nor a row's."""
    table = lines(*[{"k": 1, "text": "a"}] * 7, {"k": 2, "text": "a"})
    write_files(
        tmp_path, {"one/sub/a.jsonl": table, "two/sub/a.jsonl": lines({"text": "b"}) + table}
    )
    one, two = (
        [c.id for c in vo.chunks(tmp_path / n, MODEL, id_field="k")] for n in ("one", "two")
    )
    first = hashlib.sha256(b"sub/a.jsonl\x001\x00a").digest()[:16]
    repeats = [hashlib.sha256(first + b"%d" % n).hexdigest()[:32] for n in range(1, 7)]
    assert one[:7] == ["f774e9aac5295a8b8d5f70ed877cc25d", *repeats]
    assert (len(set(one)), two[1:]) == (8, one)


def test_files_of_one_name_are_told_apart_by_their_folders(vo, tmp_path):
    write_files(tmp_path, {f"{name}/index.md": "same" for name in "abcd"})

    def ids(names):
        return {c.path: c.id for c in vo.chunks([tmp_path / name for name in names], MODEL)}

    assert len(set(ids("abcd").values())) == 4
    assert ids("dbc").items() < ids("abcd").items()


def test_a_failure_raises_unless_the_caller_asks_to_be_told(vo, tmp_path):
    late = b"word " * 900_000 + b"\xff"
    write_files(tmp_path, {"a.txt": "a", "b.txt": late, "c.jsonl": '{"text": "c"}\n{oops'})
    chunks = vo.chunks(tmp_path, MODEL)
    assert next(chunks).text == "a"
    with pytest.raises(InvalidRequestError, match=r"b\.txt is not valid utf-8.*on_failure="):
        next(chunks)
    with pytest.raises(InvalidRequestError, match="line 2, is not valid JSON"):
        list(vo.chunks(tmp_path / "c.jsonl", MODEL))
    told = {}
    assert [c.text for c in vo.chunks(tmp_path, MODEL, on_failure=told.__setitem__)] == ["a", "c"]
    assert list(map(os.path.basename, told)) == ["b.txt", "c.jsonl"]


def test_chunks_are_lazy(vo, tmp_path, monkeypatch):
    write_files(tmp_path, {f"{n:03}.own": "x" for n in range(500)})
    monkeypatch.setattr(parts, "PART_BYTES", 1)
    read = []
    chunks = vo.chunks(tmp_path, MODEL, extract={".own": lambda file: read.append(1) or "a " * 9})
    assert not read
    next(chunks)
    chunks.close()
    assert 0 < len(read) < 500


def test_the_callers_own_reader_wins(vo, tmp_path):
    write_files(tmp_path, {"a.MSG": b"\0a b", "b.csv": "id,text\n1,c", "c.bad": "", "d.int": ""})
    extract = {".msg": lambda file: file.read()[1:].decode(), "CSV": lambda file: "mine"}
    extract |= {".bad": lambda file: 1 / 0, ".int": lambda file: 7}
    report = vo.scan(tmp_path, MODEL, extract=extract)
    assert report.total == vo.estimate(["a b", "mine"], MODEL)
    assert list(report.by_format()) == ["msg", "csv"]
    assert re.search("ZeroDivisionError.*return a int", " ".join(report.failed.values()))
    with pytest.raises(InvalidRequestError, match="extract must map"):
        vo.scan(tmp_path, MODEL, extract={".msg": "read"})


def crash(file):
    os.kill(os.getpid(), signal.SIGKILL)


def test_a_file_that_kills_its_worker_fails_alone(small_vo, tmp_path, monkeypatch):
    write_files(tmp_path, {"a.txt": "a", "b.crash": "b", "c.txt": "c", "d.txt": "d"})
    monkeypatch.setattr(parts, "PART_BYTES", 40_000)
    monkeypatch.setattr(workers, "_runner", lambda reader, *_: workers._InProcesses(reader.plan))
    report = small_vo.scan(tmp_path, MODEL, extract={".crash": crash})
    assert report.total == small_vo.estimate(["a", "c", "d"], MODEL)
    assert "its worker failed" in report.failed[f"{tmp_path}/b.crash"]


def test_a_report_states_its_assumptions_and_the_cost_of_each_format(vo, tmp_path):
    write_files(tmp_path, {"in/a.md": "a b", "in/b.md": "c", "in/c.csv": "text\nd e f g"})
    options = "--chunk-tokens", 300, "--overlap", 20, "--input-type", "query", "-m", "voyage-3.5"
    printed = json.loads(cli("estimate", "in", *options, "--json", cwd=tmp_path).stdout)
    checked = str(vo.model("voyage-3.5").checked)
    assert printed["assumptions"] == {
        "chunk_tokens": 300,
        "overlap": 20,
        "stable": False,
        "truncate": False,
        "input_type": "query",
        "batch_api": False,
        "prices_as_of": checked,
    }
    formats = [(each["format"], each["files"], each["total_tokens"]) for each in printed["formats"]]
    assert formats == [("text", 2, 1), ("csv", 1, 3)]
    shown = cli("estimate", "in", *options, "--html", "a.html", cwd=tmp_path).stdout
    for report in shown, (tmp_path / "a.html").read_text():
        for part in "300 tokens, overlap 20", "query", checked, "text (2 files)", "2027-12-01":
            assert part in report
    assert "2027-12-01" in printed["notices"][0]


@pytest.mark.parametrize("files", [{".a": "a"}, {"a.csv": "id,text\n1,\n2,\n"}])
def test_a_run_that_counted_nothing_passes_no_budget(tmp_path, files):
    done = cli("estimate", write_files(tmp_path, files), "--field", "text", "--budget", 5)
    assert (done.returncode, "Nothing was counted" in done.stderr) == (1, True)


def test_a_page_replaces_only_an_earlier_page(tmp_path):
    write_files(tmp_path, {"a.md": "mine", "b.md": "b"})
    assert cli("estimate", "--html", "a.md", "b.md", cwd=tmp_path).returncode == 2
    assert (tmp_path / "a.md").read_text() == "mine"
    assert cli("estimate", "--html", "a.md", "b.md", "--force", cwd=tmp_path).returncode == 0
    assert cli("estimate", "--html", "a.md", "b.md", cwd=tmp_path).returncode == 0


def test_over_its_budget_batch_writes_nothing(vo, tmp_path):
    write_files(tmp_path, {"a.txt": "word " * 1_000})
    done = cli("batch", "a.txt", "--out", "out", "--json", "--budget", "0.00001", cwd=tmp_path)
    assert (done.returncode, json.loads(done.stdout)["written"]) == (3, [])
    with pytest.raises(BudgetExceededError) as over:
        vo.write_batch(tmp_path, MODEL, tmp_path / "out", budget=0, save=tmp_path / "saved")
    assert (over.value.report.total.usage["total_tokens"], os.listdir(tmp_path)) == (
        1_001,
        ["a.txt"],
    )
    done = cli("batch", "a.txt", "--out", "out", "--json", "--budget", "1", cwd=tmp_path)
    written = ["out/batch-0001.jsonl", "out/manifest", "out/map.json"]
    assert (done.returncode, json.loads(done.stdout)["written"]) == (0, written)


def test_batch_says_when_the_jobs_cant_all_be_in_flight(vo, tmp_path, monkeypatch):
    monkeypatch.setattr(jobs, "MAX_TOKENS_IN_FLIGHT", 2_500)
    write_files(tmp_path, {"a.jsonl": lines(*[{"text": "a b"}] * 2_000)})
    report = vo.write_batch(tmp_path / "a.jsonl", MODEL, tmp_path / "out")
    assert "These 2 files hold 4,000 tokens" in report.notices[0]


@pytest.mark.parametrize("limit", [100, 20_000, 3_000_000])
@pytest.mark.usefixtures("small_vocabulary")
def test_a_full_disk_stops_batch_and_keeps_what_was_there(tmp_path, limit):
    write_files(tmp_path, {"in/a.txt": "a"})
    assert cli("batch", "in", "--out", "out", cwd=tmp_path).returncode == 0
    before = {path.name: path.read_bytes() for path in (tmp_path / "out").iterdir()}
    write_files(tmp_path, {"in/b.txt": "word " * 1_000_000})
    code = f"""
import resource, sys
from voyage_tok.cli import main
resource.setrlimit(resource.RLIMIT_FSIZE, ({limit}, {limit}))
sys.dont_write_bytecode, sys.stderr = True, sys.stdout
print(main(["batch", "in", "--out", "out", "--force"]))"""
    assert re.fullmatch(r"voyage-tok: out can't be written .*\n1\n", python(code, cwd=tmp_path))
    assert {path.name: path.read_bytes() for path in (tmp_path / "out").iterdir()} == before
