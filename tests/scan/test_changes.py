"""Manifests: `save` and `since`."""

import json
import os
import shutil
import sqlite3
from contextlib import closing

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from voyage_tok.error import InvalidRequestError

from ..support.processes import cli
from ..support.samples import image_bytes, prose, write_files
from .test_stream import lines, sent

MODEL, CONTEXT = "voyage-4", "voyage-context-4"
NAMES = st.sampled_from(["a.md", "b.md", "sub/a.md", "c.jsonl", "sub/d.jsonl"])
EDITS = st.tuples(
    st.sampled_from(["insert", "cut", "move", "delete"]), NAMES, NAMES, st.integers(0, 5)
)


@pytest.fixture
def docs(tmp_path):
    return write_files(tmp_path / "docs", {"a.md": "a b", "sub/b.md": "c", "sub/c.md": "d e f"})


def edit(files, action, name, other, number):
    paragraphs = files.setdefault(name, [])
    if action == "insert":
        paragraphs.insert(number, prose(40, number))
    elif action == "cut":
        del paragraphs[number % 3 : number % 3 + 1]
    elif action == "move":
        files[other] = files.pop(name)
    else:
        del files[name]


def lay_out(folder, files):
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    for name, texts in files.items():
        content = lines(*({"text": t} for t in texts)) if "jsonl" in name else "\n\n".join(texts)
        write_files(folder, {name: content})


@settings(max_examples=25)
@given(
    st.lists(st.lists(EDITS, max_size=5), min_size=1, max_size=4),
    st.sampled_from([MODEL, CONTEXT]),
    st.booleans(),
)
def test_the_old_ids_less_the_removed_plus_the_new_are_a_fresh_scans(
    vo, tmp_path_factory, nights, model, stable
):
    work = tmp_path_factory.mktemp("nightly")
    folder, manifest = work / "docs", work / "manifest"
    cuts = {"chunk_tokens": 30, "stable": stable}
    options = cuts | {"allow_removal": True}
    files = {name: [prose(40, n % 2) for n in range(4)] for name in ("a.md", "b.md", "c.jsonl")}
    lay_out(folder, files)
    store = {chunk.id for chunk in vo.chunks(folder, model, save=manifest, **options)}
    for edits in nights:
        for each in edits:
            edit(files, *each)
        lay_out(folder, files)
        priced = vo.scan(folder, model, since=manifest, **options)
        chunks = vo.chunks(folder, model, since=manifest, save=work / "new", **options)
        new = {chunk.id for chunk in chunks}
        os.replace(work / "new", manifest)
        changes = chunks.report.changes
        removed = set(changes.removed_ids())
        fresh = {chunk.id for chunk in vo.chunks(folder, model, **cuts)}
        assert removed == store - fresh
        assert new == fresh - store if model == MODEL else new >= fresh - store
        store = store - removed | new
        assert store == fresh
        assert (changes.new, changes.kept, changes.removed) == (
            len(new),
            len(fresh - new),
            len(removed),
        )
        assert (priced.total, priced.changes) == (chunks.report.total, changes)


def test_only_content_tells_whether_a_file_changed(vo, docs, tmp_path):
    read = []
    options = {"extract": {".md": lambda file: read.append(1) or file.read().decode()}}
    vo.scan(docs, MODEL, save=tmp_path / "m", **options)
    status = (docs / "a.md").stat()
    (docs / "a.md").write_text("x y")
    os.utime(docs / "a.md", ns=(status.st_atime_ns, status.st_mtime_ns))
    checkout = shutil.copytree(docs, tmp_path / "checkout", copy_function=shutil.copyfile)
    for folder in docs, checkout:
        read.clear()
        report = vo.scan(folder, MODEL, since=tmp_path / "m", **options)
        assert (report.total, len(read)) == (vo.estimate(["x y"], MODEL), 1)
        assert report.accounting() == "1 file counted, 2 unchanged, 0 skipped, 0 failed"


def test_a_file_that_failed_keeps_its_ids_and_is_tried_again(vo, docs, tmp_path):
    both = {"since": tmp_path / "m", "save": tmp_path / "m"}
    ids = [chunk.id for chunk in vo.chunks(docs, MODEL, save=tmp_path / "m")]
    (docs / "a.md").write_bytes(b"\xff")
    for _ in range(2):
        report = vo.scan(docs, MODEL, **both)
        assert (list(report.failed), report.changes.removed) == ([f"{docs}/a.md"], 0)
    # A folder that is not mounted must not empty the index.
    report = vo.scan(tmp_path / "absent", MODEL, **both)
    assert (report.complete, report.changes.removed) == (False, 0)
    (docs / "a.md").write_text("new")
    changes = vo.scan(docs, MODEL, **both).changes
    assert (changes.new, changes.kept, list(changes.removed_ids())) == (1, 2, ids[:1])


def test_an_unreadable_row_is_listed_every_time(vo, tmp_path):
    table = write_files(tmp_path, {"a.jsonl": '{"text": "a"}\n{oops'}) / "a.jsonl"
    vo.scan(table, MODEL, save=tmp_path / "m")
    report = vo.scan(table, MODEL, since=tmp_path / "m")
    assert (report.complete, report.total.cost, report.changes.kept) == (False, 0, 1)


def test_an_unreadable_row_keeps_its_id_until_the_file_is_mended(vo, tmp_path):
    table, both = tmp_path / "a.jsonl", {"since": tmp_path / "m", "save": tmp_path / "m"}
    table.write_text(lines({"text": "a"}, {"text": "b"}, {"text": "c"}))
    ids = [chunk.id for chunk in vo.chunks(table, MODEL, save=tmp_path / "m")]
    table.write_text('{"text": "a"}\n{"text": "b')
    assert vo.scan(table, MODEL, **both).changes.removed == 0
    table.write_text(lines({"text": "a"}, {"text": "b"}))
    changes = vo.scan(table, MODEL, **both).changes
    assert (changes.new, list(changes.removed_ids())) == (0, ids[2:])


def test_batch_lists_the_removed_when_nothing_is_left(vo, docs, tmp_path):
    vo.write_batch(docs, MODEL, tmp_path / "out")
    write_files(tmp_path, {"next/retry-0001-2.jsonl": "stale"})
    lay_out(docs, {})
    options = {"since": tmp_path / "out", "allow_removal": True, "force": True}
    vo.write_batch(docs, MODEL, tmp_path / "next", **options)
    assert len((tmp_path / "next/removed-ids.txt").read_text().split()) == 3
    assert not list((tmp_path / "next").glob("*.jsonl"))


def test_a_changed_document_of_a_contextualized_model_is_sent_whole(vo, tmp_path):
    table = tmp_path / "a.jsonl"
    table.write_text(lines({"text": "a b c d e f"}, {"text": "g h i j"}))
    vo.scan(table, CONTEXT, chunk_tokens=2, save=tmp_path / "m")
    table.write_text(lines({"text": "g h i j"}, {"text": "a b c d"}))
    chunks = vo.chunks(table, CONTEXT, chunk_tokens=2, since=tmp_path / "m")
    assert [chunk.text for chunk in chunks] == ["a b", " c d"]
    assert (chunks.report.changes.kept, chunks.report.changes.removed) == (2, 1)


def test_an_image_is_priced_again_when_it_changes(vo, tmp_path):
    folder = write_files(tmp_path / "in", {"a.png": image_bytes(9, 9), "b.png": image_bytes(9, 9)})
    vo.scan(folder, "voyage-multimodal-3.5", save=tmp_path / "m")
    (folder / "b.png").write_bytes(image_bytes(400, 300))
    report = vo.scan(folder, "voyage-multimodal-3.5", since=tmp_path / "m")
    assert report.total.usage["image_pixels"] == 120_000


def test_nightly_batches(vo, docs, tmp_path):
    def night(out, *options):
        done = cli("batch", "docs", "--out", out, "--json", *options, cwd=tmp_path)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    gone = next(vo.chunks(docs, MODEL)).id
    night("first")
    (docs / "a.md").write_text("x")
    report = night("out", "--since", "first")
    assert (report["changes"], report["removed_ids"]) == (
        {"new": 1, "kept": 2, "removed": 1},
        [gone],
    )
    assert [body for body, *_ in sent(tmp_path / "out")] == [{"input": ["x"]}]
    assert (tmp_path / "out/removed-ids.txt").read_text() == f"{gone}\n"
    assert night("last", "--since", "out")["changes"] == {"new": 0, "kept": 3, "removed": 0}
    assert list(sent(tmp_path / "last")) == []
    assert cli("estimate", "docs", "--since", "out", "--budget", 0, cwd=tmp_path).returncode == 0


def test_a_manifest_of_format_2_holds_no_text(vo, tmp_path):
    folder = write_files(tmp_path / "in", {"a.jsonl": lines({"id": "ada-l", "text": "my secret"})})
    (chunk,) = vo.chunks(folder, MODEL, id_field="id", save=tmp_path / "m")
    stored = (tmp_path / "m").read_bytes()
    assert b"secret" not in stored
    assert b"ada-l" not in stored
    with closing(sqlite3.connect(tmp_path / "m")) as database:
        assert database.execute("PRAGMA user_version").fetchall() == [(2,)]
        rows = database.execute("SELECT name, length(digest), ids, documents FROM runs").fetchall()
        assert rows == [(b"a.jsonl", 32, bytes.fromhex(chunk.id), b"")]
        database.execute("PRAGMA user_version = 3")
    with pytest.raises(InvalidRequestError, match=r"format 3.*Upgrade"):
        vo.scan(folder, MODEL, id_field="id", since=tmp_path / "m")


def test_a_manifest_is_written_whole_or_not_at_all(vo, docs, tmp_path):
    vo.scan(docs, MODEL, save=tmp_path / "m")
    before = (tmp_path / "m").read_bytes()
    write_files(docs, {"a.md": "x", "z.md": b"\xff"})
    with closing(vo.chunks(docs, MODEL, save=tmp_path / "m")) as chunks:
        next(chunks)
    with pytest.raises(InvalidRequestError, match="utf-8"):
        list(vo.chunks(docs, MODEL, save=tmp_path / "m"))
    assert (tmp_path / "m").read_bytes() == before
    assert sorted(os.listdir(tmp_path)) == [".m.pending", "docs", "m"]


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (
            "voyage-3.5",
            {"since": "m", "overlap": 3},
            'overlap was 0 and is 3; model was "voyage-4"',
        ),
        (MODEL, {"since": "m", "stable": True}, "stable was not set"),
        (MODEL, {"since": "absent"}, "does not exist.*On a first run"),
        (MODEL, {"since": "docs/a.md"}, "is not a manifest"),
        (MODEL, {"since": "cut"}, "is damaged"),
        (MODEL, {"save": "docs/a.md"}, "exists, and is not a manifest"),
        (MODEL, {"budget": 1}, "only with --save"),
        (MODEL, {"namespace": ""}, "Pass a name"),
        (MODEL, {"save": "m", "sample": True}, "don't go together"),
        ([MODEL, CONTEXT], {"save": "m"}, "for one model"),
    ],
)
def test_a_manifest_that_doesnt_fit(vo, docs, tmp_path, monkeypatch, model, options, message):
    monkeypatch.chdir(tmp_path)
    vo.scan(docs, MODEL, save="m")
    (tmp_path / "cut").write_bytes((tmp_path / "m").read_bytes()[:5_000])
    with pytest.raises(InvalidRequestError, match=message):
        vo.scan(docs, model, **options)
    assert (docs / "a.md").read_text() == "a b"


def test_a_manifest_opens_under_a_name_that_a_uri_would_misread(vo, docs, tmp_path):
    manifest = tmp_path / "a %20#?.manifest"
    vo.scan(docs, MODEL, save=manifest)
    assert vo.scan(docs, MODEL, since=manifest).changes.new == 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"batch_api": False}, "always prices for the Batch API"),
        ({"include_kept": True}, "no option 'include_kept'"),
    ],
)
def test_write_batch_refuses_what_it_cannot_do(vo, docs, tmp_path, options, message):
    with pytest.raises(InvalidRequestError, match=message):
        vo.write_batch(docs, MODEL, tmp_path / "out", **options)
    assert os.listdir(tmp_path) == ["docs"]
