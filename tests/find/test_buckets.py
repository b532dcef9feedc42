"""Buckets, the Hub and plain HTTP, each against a server on loopback."""

import random
from itertools import count

import fsspec
import pytest
from huggingface_hub import HfFileSystem

from voyage_tok.error import InvalidRequestError
from voyage_tok.find import remote
from voyage_tok.find.walk import Walker

from ..support.buckets import S3_VARIABLES, dataset_hub, s3_server
from ..support.finding import MODEL, outcome, zip_bytes
from ..support.servers import dead_address, serve

NUMBERS = count()


@pytest.fixture(scope="module")
def server():
    with s3_server() as s3:
        yield s3


@pytest.fixture
def s3(server, monkeypatch):
    """The server, with `fill`, which gives the URL of a new bucket of some objects."""
    for name, value in S3_VARIABLES.items():
        monkeypatch.setenv(name, value)
    once = {"config_kwargs": {"retries": {"total_max_attempts": 1}, "connect_timeout": 60}}
    monkeypatch.setitem(fsspec.config.conf, "s3", server.options | once)

    def fill(objects):
        server.bucket = f"bucket-{next(NUMBERS)}"
        server.put(server.bucket, objects)
        server.seen.clear()
        return f"s3://{server.bucket}"

    server.fill, server.refuse = fill, lambda *_: None
    return server


def texts_of(keys):
    return {key: f"Text {number}" for number, key in enumerate(keys)}


def under(top, objects):
    return {f"{top}/{key}": text for key, text in objects.items()}


ODD_KEYS = """d/a.md d//a.md d///b.md d/sub//c.md d/both d/both/e.md d/std::vector.md d/C#/f.md
d/a::b/g.md d/why?.md d/100%25+é.md d/[old]/h.md /d/lead.md""".split()


# An exclusion makes the walk list each folder by itself.
@pytest.mark.parametrize("options", [{}, {"exclude": "*.tmp"}])
def test_every_key_is_read(vo, s3, options):
    objects = texts_of(ODD_KEYS)
    top = s3.fill(objects | dict.fromkeys(["d/", "d/sub/", "d/empty/"], ""))
    assert outcome(vo, top, **options)[:3] == (under(top, objects), {}, {})
    del objects["/d/lead.md"]
    for named in "d", "d/", "d/**/*":
        got = outcome(vo, f"{top}/{named}", **options)
        assert got[:3] == (under(top, objects), {}, {})
    names = [file.name for file in Walker().walk([f"{top}/d"])]
    assert sorted(names) == sorted(key.removeprefix("d/") for key in objects)


def test_a_cache_hides_no_key(vo, s3):
    top = "simplecache::" + s3.fill(objects := texts_of(ODD_KEYS))
    assert outcome(vo, top)[:3] == (under(top, objects), {}, {})


def test_odd_keys_can_be_named(vo, s3):
    top = s3.fill(objects := texts_of(ODD_KEYS))
    for named in "d/both", "d/std::vector.md", "d/C#/", "d/a::b", "d//a.md", "d/why?.md":
        wanted = {key: text for key, text in objects.items() if key.startswith(named)}
        assert outcome(vo, f"{top}/{named}")[:3] == (under(top, wanted), {}, {})


def test_random_keys_are_all_found(s3):
    rng = random.Random(0)
    keys = {"/".join(rng.choices(["a", "b", "", "c::d"], k=rng.randint(1, 4))) for _ in range(150)}
    keys = {f"top/{key}" for key in keys if not f"/{key}".endswith("/")}
    top = s3.fill(dict.fromkeys(keys, "a"))
    for exclude in [], ["*.tmp"]:
        found = [file.path for file in Walker(exclude=exclude).walk([f"{top}/top"])]
        assert sorted(found) == sorted(f"{top}/{key}" for key in keys)


def test_a_large_object_that_is_also_a_folder(vo, s3, monkeypatch):
    monkeypatch.setattr(remote, "_WHOLE_BYTES", 0)
    top = s3.fill(objects := texts_of(["both", "both/a.md"]))
    assert outcome(vo, top, exclude="*.tmp").read == under(top, objects)


def test_placeholders_hide_nothing(vo, s3):
    top = s3.fill({"d": "", "d/a.md": "a", "d/sub": "", "d/sub/b.md": "b", "d/full/": "lost"})
    for options in {}, {"exclude": "*.tmp"}:
        got = outcome(vo, f"{top}/d", **options)
        assert got.read == under(top, {"d/a.md": "a", "d/sub/b.md": "b"})
        assert ["a key that ends in /" in why for why in got.failed.values()] == [True]


def test_the_rules_hold_past_a_double_slash(vo, s3):
    keys = (
        "d//prod.env d//.git/a.md d//private/a.md d//a.log d//node_modules/a.md d/../a.md".split()
    )
    top = s3.fill(dict.fromkeys([*keys, "d//b.md"], "a") | {"d/.gitignore": "/a.log"})
    assert list(outcome(vo, top, exclude="d/private").read) == [f"{top}/d//b.md"]
    assert list(outcome(vo, f"{top}/d/*.md").read) == [f"{top}/d//b.md"]


def test_an_object_costs_one_request(vo, s3):
    top = s3.fill(objects := texts_of(f"d/{n % 10}/{n}.md" for n in range(30)))
    assert outcome(vo, f"{top}/d").read == under(top, objects)
    assert len(s3.seen) <= len(objects) + 3


def test_what_is_ruled_out_is_not_listed(s3, monkeypatch):
    top = s3.fill(texts_of(["a.md", "huge/b.md"]))
    monkeypatch.setattr(fsspec.filesystem("s3"), "find", None)
    for path, exclude in (top, ["huge"]), (f"{top}/*.md", []):
        found = [file.name for file in Walker(exclude=exclude).walk([path]) if not file.omission]
        assert found == ["a.md"]


def test_an_unchanged_object_is_not_downloaded(vo, s3, tmp_path):
    top = s3.fill(texts_of(f"d/{n}.md" for n in range(9)))
    vo.scan(top, MODEL, save=tmp_path / "manifest")
    s3.put(s3.bucket, {"d/0.md": "Text 9", "d/1.md": "Text 1"})
    s3.seen.clear()
    changes = vo.scan(top, MODEL, since=tmp_path / "manifest").changes
    assert (changes.new, changes.kept, changes.removed) == (1, 8, 1)
    assert [path for _, path in s3.seen if path.endswith(".md")] == [f"/{s3.bucket}/d/0.md"]


@pytest.mark.parametrize("new", ["new text", "longer text", "short", ""])
@pytest.mark.parametrize("whole_bytes", [4, 100])
def test_an_object_that_changes_fails(s3, monkeypatch, new, whole_bytes):
    monkeypatch.setattr(remote, "_WHOLE_BYTES", whole_bytes)
    (file,) = Walker().walk([s3.fill({"a.md": "old text"})])
    s3.put(s3.bucket, {"a.md": new})
    with pytest.raises(InvalidRequestError, match="changed during the scan"), file.open() as opened:
        opened.read()


def test_archives_and_etags_that_are_no_checksum(vo, s3):
    top = s3.fill({"a.zip": zip_bytes({"std::map.md": "b"})})
    (encrypted,) = s3.put(s3.bucket, {"c.md": "c"})
    encrypted._etag = "0" * 32
    assert outcome(vo, top).read == under(top, {"a.zip/std::map.md": "b", "c.md": "c"})
    chain = f"zip://std::map.md::{top}/a.zip"
    assert outcome(vo, chain).read == {chain: "b"}


@pytest.mark.parametrize(("status", "fix"), [(403, "credentials"), (429, "later"), (500, "later")])
def test_a_refusal_is_not_called_absence(vo, s3, status, fix):
    top = s3.fill({"d/a.md": "a", "d/b.md": "b"})
    s3.refuse = lambda _, path: path.endswith("b.md") and status
    got = outcome(vo, f"{top}/d")
    assert list(got.read) == [f"{top}/d/a.md"]
    reasons = [*got.failed.values()]
    s3.refuse = lambda *_: status
    reasons += outcome(vo, f"{top}/d").failed.values()
    with serve(lambda exchange: exchange.reply(status)) as web:
        reasons += outcome(vo, f"{web.url}/a.md?signature=secret").failed.values()
    assert [f"HTTP {status}" in why and fix in why for why in reasons] == [True] * 3
    assert "secret" not in reasons[2]


def test_absence_and_no_answer(vo, s3):
    top = s3.fill({"a.md": "a"})
    with serve(lambda exchange: exchange.reply(404)) as web, dead_address() as dead:
        absent = [f"{top}/b.md", "s3://no-such-bucket/a.md", f"{web.url}/a.md", "memory://no/a.md"]
        failed = outcome(vo, [*absent, f"{dead}/a.md"]).failed
    assert all("does not exist" in failed[path] for path in absent)
    assert "can't be read (" in failed[f"{dead}/a.md"]


TEA = "hf://datasets/acme/tea"


@pytest.fixture
def commits(hub, monkeypatch):
    """The files of each commit of a dataset. The last is `main`."""
    files = {f"d/{n % 3}/{n}.md": f"Text {n}".encode() for n in range(9)}
    hub.answer = dataset_hub(commits := [files | {"C#/std::map@2.md": b"odd"}])
    monkeypatch.setitem(fsspec.config.conf, "hf", {"endpoint": hub.url, "token": False})
    yield commits
    HfFileSystem.clear_instance_cache()


@pytest.mark.parametrize("path", ["", "/d", "@main/d/", "/**/*.md", "/d/0/3.md"])
def test_the_hub_is_listed_once(vo, hub, commits, path):
    got = outcome(vo, TEA + path)
    assert not got.failed
    assert len(got.read) == {"": 10, "/**/*.md": 10, "/d/0/3.md": 1}.get(path, 9)
    assert got.read[f"{TEA}{'@main' * ('@' in path)}/d/0/3.md"] == "Text 3"
    calls = [request.path for request in hub.seen if request.path.startswith("/api/")]
    assert len(calls) <= 6
    assert len(hub.seen) - len(calls) == len(got.read)


def test_a_scan_of_the_hub_reads_one_commit(vo, hub, commits, tmp_path):
    vo.scan(TEA, MODEL, save=tmp_path / "manifest")
    (file,) = Walker().walk([f"{TEA}/d/0/3.md"])
    commits.append(commits[0] | {"d/0/3.md": b"Text X"})
    with file.open() as opened:
        assert opened.read() == b"Text 3"
    hub.seen.clear()
    changes = vo.scan(TEA, MODEL, since=tmp_path / "manifest").changes
    assert (changes.new, changes.kept, changes.removed) == (1, 9, 1)
    assert sum("/resolve/" in request.path for request in hub.seen) == 1


def test_a_private_or_absent_dataset(vo, commits):
    failed = outcome(vo, ["hf://datasets/acme/private", f"{TEA}/absent.md"]).failed
    assert "HTTP 401" in failed["hf://datasets/acme/private"]
    assert "does not exist" in failed[f"{TEA}/absent.md"]
