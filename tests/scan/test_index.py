"""An index that is kept up with manifests loses nothing, whatever happens to the job."""

import contextlib
import json
import os
import random
import shutil
import signal
import stat
import subprocess
import sys
from itertools import groupby
from pathlib import Path

import pytest

from voyage_tok.error import InvalidRequestError
from voyage_tok.scan import journal

from ..support.processes import cli, environment
from ..support.samples import image_bytes, prose, write_files
from .test_stream import lines

MODEL, CONTEXT = "voyage-4", "voyage-context-4"


class KilledError(Exception):
    pass


def entries(chunks):
    """What a store holds for each id: a stand-in for its vector, and its place."""
    for _, own in groupby(chunks, lambda chunk: chunk.document):
        document = list(own)
        vector = tuple(chunk.text for chunk in document)
        yield from ((chunk, (vector, chunk.path, chunk.row, chunk.start)) for chunk in document)


def reindex(vo, folders, manifest, store, model=MODEL, dies_after=-1, **options):
    """The nightly job of the docs. It dies after so many steps, if that is 0 or more."""

    def step():
        nonlocal dies_after
        if not dies_after:
            raise KilledError
        dies_after -= 1

    since = manifest if os.path.exists(manifest) else None
    options = {"on_failure": lambda *_: None, "since": since, "save": f"{manifest}.new"} | options
    with contextlib.closing(vo.chunks(folders, model, **options)) as chunks:
        for chunk, (vector, *place) in entries(chunks):
            step()
            store[chunk.id] = (vector if chunk.is_new else store[chunk.id][0], *place)
    if changes := chunks.report.changes:
        for gone in changes.removed_ids():
            step()
            store.pop(gone, None)
    step()
    os.replace(f"{manifest}.new", manifest)
    return changes


def versions_of(name):
    """A few versions that share most of their text, so that edits are often undone."""
    paragraphs = [prose(12, seed) for seed in range(5)]
    choices = [paragraphs[:3], paragraphs[1:4], paragraphs[::2], paragraphs[:1] * 3]
    if name.endswith(".md"):
        return ["\n\n".join(each) for each in choices], b"\xff"
    tables = [lines(*({"text": text} for text in each)) for each in choices]
    return tables, tables[1] + "{oops"


@pytest.mark.parametrize("seed", range(6))
def test_after_any_deaths_and_edits_one_finished_run_gives_a_fresh_index(vo, tmp_path, seed):
    chance, folder, manifest = random.Random(seed), tmp_path / "docs", tmp_path / "manifest"
    model, include_kept = [MODEL, MODEL, CONTEXT][seed % 3], seed % 2 == 1
    cuts = {"chunk_tokens": 16, "stable": True}
    options = cuts | {"include_kept": include_kept, "allow_removal": True}
    names = ["a.md", "sub/b.md", "c.jsonl"]
    write_files(folder, {name: versions_of(name)[0][0] for name in names})
    store, broken, checks = {}, set(), 0
    for night in range(40):
        dies_after = chance.randrange(25) if chance.random() < 0.7 or not night else -1
        with contextlib.suppress(KilledError):
            reindex(vo, folder, manifest, store, model, dies_after, **options)
            if not broken:
                fresh = {
                    chunk.id: held for chunk, held in entries(vo.chunks(folder, model, **cuts))
                }
                # Only with the kept chunks can a store keep their places up.
                compared = slice(None if include_kept else 2)
                assert {id: held[compared] for id, held in store.items()} == {
                    id: held[compared] for id, held in fresh.items()
                }
                assert sorted(os.listdir(tmp_path)) == ["docs", "manifest"]
                checks += 1
        for name in chance.sample(names, chance.randrange(3)) + sorted(broken)[: night % 2]:
            sound, damaged = versions_of(name)
            content = chance.choice([*sound, *sound, damaged, None])
            (folder / name).unlink(missing_ok=True)
            broken.discard(name)
            if content:
                write_files(folder, {name: content})
            if content == damaged:
                broken.add(name)
    assert checks >= 5


def test_a_job_that_is_killed_leaves_nothing_stale_and_no_partial_file(vo, tmp_path):
    folder = write_files(tmp_path / "docs", {"a.md": "one", "b.md": "two"})
    manifest, store = tmp_path / "manifest", {}
    reindex(vo, folder, manifest, store)
    write_files(folder, {"a.md": "edited"})
    code = (
        "import os, voyage_tok\n"
        "chunks = voyage_tok.Client().chunks('docs', 'voyage-4', since='manifest', "
        "save='manifest.new')\n"
        "print(next(chunks).id, flush=True); os.kill(os.getpid(), 9)"
    )
    killed = subprocess.run(
        [sys.executable, "-c", code], cwd=tmp_path, env=environment(), capture_output=True
    )
    assert (killed.returncode, len(os.listdir(tmp_path))) == (-signal.SIGKILL, 4)
    before = dict(store)
    store[killed.stdout.decode().strip()] = "edited"
    write_files(folder, {"a.md": "one"})
    reindex(vo, folder, manifest, store)
    assert (store, sorted(os.listdir(tmp_path))) == (before, ["docs", "manifest"])


@pytest.fixture
def after_a_power_cut(monkeypatch):
    """Give a function from a path to what a power cut is sure to leave of it, or None."""
    contents, names = {}, {}

    def fsync(descriptor):
        status = os.fstat(descriptor)
        if stat.S_ISDIR(status.st_mode):
            names[status.st_ino] = {each.name: each.inode() for each in os.scandir(descriptor)}
        else:
            contents[status.st_ino] = os.pread(descriptor, status.st_size, 0)

    monkeypatch.setattr(os, "fsync", fsync)
    return lambda path: contents.get(names.get(path.parent.stat().st_ino, {}).get(path.name))


@pytest.mark.skipif(sys.platform == "win32", reason="Windows syncs no folder.")
def test_a_power_cut_loses_nothing_that_was_given_out(vo, tmp_path, monkeypatch, after_a_power_cut):
    monkeypatch.setattr(journal, "_CHARS_AT_A_TIME", 2_000)
    folder = write_files(tmp_path / "docs", {f"{n}.md": f"text {n}" for n in range(5)})
    chunks = vo.chunks(folder, MODEL, save=tmp_path / "m")
    noted = [chunk.id.encode() in after_a_power_cut(tmp_path / ".m.pending") for chunk in chunks]
    assert noted == [True] * 5
    assert after_a_power_cut(tmp_path / "m") == (tmp_path / "m").read_bytes()
    written = vo.write_batch(folder, MODEL, tmp_path / "out", save=tmp_path / "copy").written
    for path in [*written, tmp_path / "copy"]:
        assert after_a_power_cut(path) == path.read_bytes()


def test_a_finished_night_is_not_sent_again(vo, tmp_path):
    folder = write_files(tmp_path / "docs", {"a.md": "one", "b.md": "two"})
    assert len(list(vo.chunks(folder, MODEL, save=tmp_path / "odd"))) == 2
    # Two manifests in turn: the one that is replaced was in use, and no run died.
    for since, save in ("odd", "even"), ("even", "odd"), ("odd", "even"):
        chunks = vo.chunks(folder, MODEL, since=tmp_path / since, save=tmp_path / save)
        assert (list(chunks), chunks.report.changes.unchanged_files) == ([], 2)


@pytest.fixture
def indexed(vo, tmp_path):
    """Two folders, of twelve files and of two, and their manifest."""
    write_files(tmp_path, {f"many/{n}.md": f"text {n}" for n in range(12)})
    write_files(tmp_path, {"few/a.md": "a", "few/b.md": "b", "other/z.md": "z"})
    vo.scan([tmp_path / "many", tmp_path / "few"], MODEL, save=tmp_path / "m")
    return tmp_path


@pytest.mark.parametrize(
    ("deleted", "named", "options", "message"),
    [
        ("few/*", "many few", {}, r"few has lost all .*\(2 files\)"),
        ("many/[0-7].md", "many few", {}, "Of the manifest's 14 files, 8 would go"),
        ("nothing", "many few", {"include": "*.mdd"}, "has lost all"),
        ("nothing", "other", {}, "has lost all"),
    ],
)
def test_much_is_removed_only_when_allowed(vo, indexed, deleted, named, options, message):
    for path in indexed.glob(deleted):
        path.unlink()
    paths = [indexed / name for name in named.split()]
    options = options | {"since": indexed / "m", "save": indexed / "new"}
    for call in vo.scan, vo.chunks, lambda *a, **k: vo.write_batch(*a, indexed / "out", **k):
        with pytest.raises(InvalidRequestError, match=f"{message}.*allow_removal=True"):
            call(paths, MODEL, **options)
    assert sorted(os.listdir(indexed)) == ["few", "m", "many", "other"]
    assert vo.scan(paths, MODEL, allow_removal=True, **options).changes.removed >= 2


def test_half_may_go_and_files_that_turn_empty_count_as_gone(vo, indexed):
    for path in indexed.glob("many/[0-6].md"):
        path.unlink()
    command = "estimate", "many", "few", "--since", "m", "--json"
    assert len(json.loads(cli(*command, cwd=indexed).stdout)["removed_ids"]) == 7
    write_files(indexed, {"many/7.md": ""})
    refused = cli(*command, "--save", "m", cwd=indexed)
    assert (refused.returncode, refused.stdout, "--allow-removal" in refused.stderr) == (
        2,
        "",
        True,
    )
    assert len(json.loads(cli(*command, "--allow-removal", cwd=indexed).stdout)["removed_ids"]) == 8


def test_another_folder_with_one_file_of_the_same_name(vo, tmp_path):
    write_files(tmp_path, dict.fromkeys(["a/README.md", "a/1.md", "a/2.md", "b/README.md"], "a"))
    vo.scan(tmp_path / "a", MODEL, save=tmp_path / "m")
    with pytest.raises(InvalidRequestError, match="3 files, 2 would go"):
        vo.scan(tmp_path / "b", MODEL, since=tmp_path / "m")


def test_what_a_dead_first_run_stored_is_guarded_too(vo, tmp_path):
    folder = write_files(tmp_path / "docs", {f"{n}.md": f"text {n}" for n in range(5)})
    job, store = (vo, folder, tmp_path / "m"), {}
    with pytest.raises(KilledError):
        reindex(*job, store, dies_after=1)
    with pytest.raises(InvalidRequestError, match=r"no files to read.*allow_removal"):
        reindex(*job, store, include="*.mdd")
    # All the files that it reached may still be deleted.
    for name in "0.md", "1.md", "2.md":
        (folder / name).unlink()
    reindex(*job, store)
    assert sorted(vector for vector, *_ in store.values()) == [("text 3",), ("text 4",)]


API_KEY = "ghp_" + "".join(random.Random(0).choices("abcXYZ0123456789", k=36))
PRIVATE_KEY = f'"-----BEGIN RSA PRIVATE KEY-----\n{"MIIEow" * 11}\n{"IBAAKC" * 11}\n"'


@pytest.mark.parametrize("row", [f"9,{API_KEY}", f"{API_KEY},tea", f"9,{PRIVATE_KEY}"])
def test_a_table_that_gains_a_key_fails_and_keeps_its_ids(vo, tmp_path, row):
    folder = write_files(tmp_path / "docs", {"a.csv": "id,text\n1,one\n2,two\n", "b.md": "b"})
    job, store, told = (vo, folder, tmp_path / "m"), {}, []
    reindex(*job, store, id_field="id")
    before = dict(store)
    write_files(folder, {"a.csv": f"id,text\n1,one\n2,two\n{row}\n"})
    reindex(*job, store, id_field="id", on_failure=lambda _, message: told.append(message))
    assert (store, len(told), "key" in told[0]) == (before, 1, True)


def test_one_of_many_named_files_may_go(vo, indexed):
    vo.scan(sorted(indexed.glob("few/*")), MODEL, save=indexed / "m")
    assert vo.scan(indexed / "few/a.md", MODEL, since=indexed / "m").changes.removed == 1
    with pytest.raises(InvalidRequestError, match="2 files, 2 would go"):
        vo.scan(indexed / "other/z.md", MODEL, since=indexed / "m")


def test_the_manifest_moves_on_only_with_what_was_sent(vo, tmp_path):
    write_files(tmp_path, {"docs/a.md": "one"})
    assert cli("batch", "docs", "--out", "out", "--save", "m", cwd=tmp_path).returncode == 0
    write_files(tmp_path, {"docs/b.md": "two"})
    before = {path: path.read_bytes() for path in [tmp_path / "m", *tmp_path.glob("out/*")]}

    for since, save in ("m", "docs/../m"), ("out", "out/manifest"):
        with pytest.raises(InvalidRequestError, match="since and save are both"):
            vo.chunks(tmp_path / "docs", MODEL, since=tmp_path / since, save=tmp_path / save)
    over = cli("estimate", "docs", "--since", "m", "--save", "m", "--budget", 0, cwd=tmp_path)
    assert (over.returncode, "m is not saved" in over.stderr) == (3, True)
    for since in "out", "m":
        again = cli("batch", "docs", "--since", since, "--out", "out", "--force", cwd=tmp_path)
        assert (again.returncode, "another --out" in again.stderr) == (2, True)
    assert {path: path.read_bytes() for path in before} == before

    vo.scan(tmp_path / "docs", MODEL, save=tmp_path / "m", budget=1)
    assert vo.scan(tmp_path / "docs", MODEL, since=tmp_path / "m").changes.new == 0


@pytest.mark.parametrize("flood", ['{"text": ""}\n', "{oops\n"])
def test_an_unreadable_row_after_a_thousand_problems(vo, tmp_path, flood):
    table, good = tmp_path / "a.jsonl", lines(*({"text": f"row {n}"} for n in range(2_000)))
    table.write_text(good + lines({"text": "last"}))
    vo.scan(table, MODEL, save=tmp_path / "m")
    table.write_text(good + flood * 1_200 + '{"text": "last\n')
    told = []
    chunks = vo.chunks(table, MODEL, since=tmp_path / "m", on_failure=lambda _, m: told.append(m))
    assert (list(chunks), chunks.report.changes.removed, chunks.report.complete) == ([], 0, False)
    assert ("201 more problems" if "oops" in flood else "line 3201") in told[-1]
    assert sum(problem.count for problem in chunks.report.problems) == 1_201


@pytest.mark.parametrize(("has", "gains"), ["ab", "ba"])
def test_a_file_keeps_its_ids_when_a_namesake_comes_or_goes(vo, tmp_path, has, gains):
    write_files(tmp_path, {"a/1.md": "1", "b/2.md": "2", f"{has}/terms.md": "terms"})
    job, store = (vo, [tmp_path / "a", tmp_path / "b"], tmp_path / "m"), {}
    reindex(*job, store)
    before = dict(store)
    write_files(tmp_path, {f"{gains}/terms.md": "terms"})
    changes = reindex(*job, store)
    assert (changes.new, changes.removed, len(store)) == (1, 0, 4)
    assert before.items() < store.items()
    (tmp_path / has / "terms.md").unlink()
    changes = reindex(*job, store)
    assert (changes.new, changes.removed_paths) == (0, (f"{tmp_path}/{has}/terms.md",))
    assert sorted(Path(path).parent.name for _, path, *_ in store.values()) == sorted("ab" + gains)


def test_sources_that_share_a_store_have_namespaces(vo, tmp_path):
    write_files(
        tmp_path, {f"{source}/{name}": name for source in "ab" for name in ("x.md", "y.md")}
    )
    store = {}
    for source in "ab":
        reindex(vo, tmp_path / source, tmp_path / f"{source}.m", store, namespace=source)
    (tmp_path / "a/x.md").unlink()
    reindex(vo, tmp_path / "a", tmp_path / "a.m", store, namespace="a")
    paths = sorted(os.path.relpath(path, tmp_path) for _, path, *_ in store.values())
    assert paths == ["a/y.md", "b/x.md", "b/y.md"]
    done = cli("estimate", "a", "--since", "a.m", "--namespace", "b", cwd=tmp_path)
    assert 'namespace was "a" and is "b"' in done.stderr


def test_the_changes_list_the_paths_that_are_gone(vo, tmp_path):
    files = {"a.png": image_bytes(9, 9), "b.md": "b", "c.md": "c", "failing.md": "d"}
    folder, model = write_files(tmp_path / "in", files), "voyage-multimodal-3.5"
    vo.scan(folder, model, save=tmp_path / "m")
    write_files(folder, {"failing.md": b"\xff"})
    for name in "a.png", "b.md":
        (folder / name).unlink()
    report = vo.scan(folder, model, since=tmp_path / "m").to_dict()
    assert report["removed_paths"] == [f"{folder}/a.png", f"{folder}/b.md"]
    assert len(report["removed_ids"]) == 1


# Release 0.2.0 wrote the manifests beside this file, of the folders "a" and "b" with these files.
WRITTEN_BY_THE_RELEASE = Path(__file__).with_name("release-0.2.0")
RELEASED_CUTS = {"chunk_tokens": 8, "stable": True, "field": "text", "id_field": "id"}
RELEASED_FILES = {
    "a/guide.md": "Warm the pot first.\n\nAdd one spoon of leaves for each cup, and wait.",
    "a/terms.md": "Refunds are paid within thirty days.",
    "b/terms.md": "Refunds are paid within thirty days.",
    "b/sub/rows.jsonl": lines(*({"id": n // 2, "text": "Green tea"} for n in range(4))),
}


@pytest.mark.parametrize("model", [MODEL, CONTEXT])
def test_a_manifest_of_the_release_opens_with_the_same_ids(vo, tmp_path, model):
    folders = [write_files(tmp_path, RELEASED_FILES) / name for name in "ab"]
    ids = (WRITTEN_BY_THE_RELEASE / "ids.txt").read_text().split()
    assert [chunk.id for chunk in vo.chunks(folders, model, **RELEASED_CUTS)] == ids
    manifest = shutil.copy(WRITTEN_BY_THE_RELEASE / f"{model}.manifest", tmp_path / "m")

    def changes(**options):
        return vo.scan(folders, model, since=manifest, **RELEASED_CUTS, **options).changes

    assert (changes().new, changes().kept, changes().removed) == (0, len(ids), 0)
    # A namesake in the first folder leaves the second folder's file its ids.
    write_files(tmp_path, {"a/sub/rows.jsonl": lines({"id": 7, "text": "New"})})
    assert (changes().new, changes().removed) == (1, 0)
    shutil.rmtree(tmp_path / "a/sub")
    write_files(tmp_path, {"b/guide.md": "New."})
    (tmp_path / "a/terms.md").unlink()
    assert (changes().new, changes().removed_paths) == (1, ("(a)/terms.md",))
    (tmp_path / "a/guide.md").rename(tmp_path / "b/guide.md")
    with pytest.raises(InvalidRequestError, match="has lost all"):
        changes()
    assert changes(allow_removal=True, save=manifest).new == 0
    assert (changes().new, changes().removed, changes().unchanged_files) == (0, 0, 3)
