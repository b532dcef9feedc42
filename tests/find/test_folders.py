"""What is read in a folder, what is passed over, and what must never be sent."""

import base64
import contextlib
import gc
import gzip
import json
import os
import random
import re
import sqlite3
import sys
import textwrap
from concurrent.futures import Executor, Future
from pathlib import Path

import fsspec
import pytest

import voyage_tok
from voyage_tok.cli import main
from voyage_tok.error import InvalidRequestError
from voyage_tok.find import named_file
from voyage_tok.find.walk import Walker

from ..support.finding import MODEL, link, outcome, zip_bytes
from ..support.samples import prose, shared_input, write_files

BODY = "\n".join(textwrap.wrap(base64.b64encode(random.Random(0).randbytes(600)).decode(), 64))


def pem(kind="PRIVATE KEY", body=BODY):
    return f"-----BEGIN {kind}-----\n{body}\n-----END {kind}-----\n"


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(*names, **contents):
    write_files(Path(), dict.fromkeys(" ".join(names).split(), "a") | contents)


def found(*paths, **options):
    return {file.path: file.omission for file in Walker(**options).walk(paths)}


PRIVATE = "docs/a.md docs/private/b.md docs/private/c/d.md"


@pytest.mark.parametrize(
    "pattern",
    r"""docs/private ./docs/private/ {}/docs/private private private/ /private ./private
    docs\private .\docs\private\ docs//private docs/private/** docs/private/* docs/priv*
    **/private ../{name}/docs/private ~/docs/private
    file://{}/docs/private docs/./private""".split(),
)
def test_a_pattern_works_as_it_is_typed(vo, tmp_path, monkeypatch, pattern):
    write(PRIVATE)
    monkeypatch.setenv("HOME", str(tmp_path))
    pattern = pattern.format(tmp_path, name=tmp_path.name)
    for paths in ("docs", "./docs/", tmp_path / "docs", ["docs/a.md", "docs/private"], "docs/*"):
        got = outcome(vo, paths, exclude=pattern)
        assert ([os.path.basename(path) for path in got.read], got.notices) == (["a.md"], ())
    assert list(outcome(vo, "docs", include=pattern).read) == PRIVATE.split()[1:]


def test_patterns_in_other_places(vo, tmp_path):
    write(PRIVATE, "docs/[old]/e.md docs/#f.md docs/cafe\u0301.md app/app/g.py app/h.py")
    assert not outcome(vo, "docs/private/b.md", exclude="private").read
    assert not outcome(vo, "docs/private/c", exclude="docs/private").read
    typed = ["docs/[old]", "#f.md", "café.md", "private"]
    assert list(outcome(vo, "docs", exclude=typed).read) == ["docs/a.md"]
    assert list(outcome(vo, "docs", exclude=["*", "!a.md"]).read) == ["docs/a.md"]
    assert list(outcome(vo, "docs", include=["?.md", "!private/", "!e.*"]).read) == ["docs/a.md"]
    assert list(outcome(vo, "app", include="app/**").read) == ["app/app/g.py"]
    assert list(outcome(vo, "app", exclude="app").read) == ["app/h.py"]
    assert not outcome(vo, "docs", include="d*s").read
    link(tmp_path / "alias", "docs")
    for named, typed in (("alias", "docs/private"), ("docs", f"{tmp_path}/alias/private")):
        assert f"{named}/private" in outcome(vo, named, exclude=typed).skipped


def test_a_pattern_that_matched_nothing_is_shown(vo):
    write(PRIVATE)
    got = outcome(vo, "docs", exclude=["a.md", "*.md", "docs/privat"])
    assert got.notices == ("--exclude docs/privat matched nothing.",)
    with pytest.raises(InvalidRequestError, match="exclude pattern '' can match nothing"):
        vo.scan("docs", MODEL, exclude="")


def test_links(vo, tmp_path):
    write("docs/m.md docs/.notes/n.md docs/out/o.md docs/private/p.md docs/prod.env home/q.md")
    write(**{"docs/.gitignore": "out", "home/key": pem()})
    targets = {"a.md": "m.md", "b.md": ".notes/n.md", "c": "out", "d": "private", "e": "prod.env"}
    for name, target in (targets | {"f": "../home", "g.md": tmp_path / "home/q.md"}).items():
        link(f"docs/{name}", target)
    got = outcome(vo, "docs", exclude="docs/private")
    assert (list(got.read), list(got.failed)) == (["docs/m.md"], ["docs/f", "docs/g.md"])
    assert "same as docs/m.md" in got.skipped["docs/a.md"]
    assert "hidden. To count it, pass --follow-links" in got.skipped["docs/b.md"]
    assert "git's other lists. To count it, pass --follow-links" in got.skipped["docs/c"]
    assert "--follow-links" in got.failed["docs/f"]
    got = outcome(vo, "docs", exclude="docs/private", follow_links=True)
    assert list(got.read) == ["docs/m.md", "docs/b.md", "docs/c/o.md", "docs/f/q.md"]
    assert not got.failed
    assert "docs/f/q.md" not in outcome(vo, "docs", exclude="home/q.md", follow_links=True).read
    assert not outcome(vo, ["docs", "home"]).failed
    assert list(outcome(vo, "docs", include="a.md").read) == ["docs/a.md"]
    assert list(outcome(vo, "docs/g.md").read) == ["docs/g.md"]


def test_copies_of_secret_files_are_skipped_and_documents_are_not():
    secrets = """credentials (1).json|credentials copy.json|credentials copy 2.json|prod.env.txt
    credentials - Copy (2).json|Copy of credentials.json|credentials(1).json|credentials.json.bak
    credentials.prod.json|credentials-dev.yml|credentials_old.json|credentials.json.1|credentials
    prod.env.old|prod.env~|prod.env.bak.gz|prod.env.2026-01-02|prod (1).env.old.txt|prod.env copy
    env.production|app.env.staging|.env.local|.env-prod|.env~|secrets.prod.yaml|secret.yaml
    db-secret.yaml|app.secrets.json|secrets (copy).toml|token.json|token (2).json|id_rsa.bak
    terraform.tfvars.json|a.tfvars.orig|terraform.tfstate.1700000000.backup|kubeconfig.old
    client_secret_1.json.txt|me_accessKeys (1).csv|credentials.csv|gcp-credentials.json|a.pem.txt
    a.ppk|a.p12|a.pfx|a.jks|a.keystore|a.kdbx|id_ed25519|_netrc|.envrc|.netrc|.npmrc|.pypirc
    .pgpass|.htpasswd|.git-credentials"""
    others = """credentials.md|credentials (1).md|credentials.7|credentials.py.bak|secrets.py
    env.py|env.md|env|env.txt|env.test.js|environment.yml|tokenizer.json|tokens.json|token.py
    secrets.txt|secret_santa.csv|trade-secrets.json|secrets-manager.yaml|credentials.schema.json
    secrets.example.yaml|.env.example|.env.example.bak|prod.env.sample|notes copy.txt|a.tf"""
    secrets, others = (set(re.split(r"\||\n +", each)) for each in (secrets, others))
    write(**dict.fromkeys(secrets | others, "a"))
    got = found(".", hidden=True)
    assert {path for path, why in got.items() if not why} == others
    assert all("secrets" in got[path].reason for path in secrets)


def test_keys_are_skipped_and_mentions_are_not(vo):
    encrypted = f"Proc-Type: 4,ENCRYPTED\nDEK-Info: AES-128-CBC,0123ABCD\n\n{BODY}"
    quoted = " +\n    ".join(json.dumps(line + "\n") for line in pem().splitlines())
    keys = {
        "a": pem(),
        "b.txt": pem("RSA PRIVATE KEY", "short").replace("\n", "\r\n"),
        "c.txt": "Mine:\n" + pem("OPENSSH PRIVATE KEY"),
        "d.asc": "Mine:\n" + pem("PGP PRIVATE KEY BLOCK", f"Version: GnuPG v2\n\n{BODY}"),
        "e.txt": f"Mine:\nPuTTY-User-Key-File-3:\nPrivate-Lines: 1\n{BODY[:48]}\nPrivate-MAC",
        "f.json": json.dumps({"type": "service_account", "private_key": pem(body="a")}),
        "g.json": json.dumps({"nested": json.dumps({"key": pem()})}),
        "h.yaml": "key: |\n" + textwrap.indent(pem("RSA PRIVATE KEY", encrypted), "    "),
        "i.js": f"const key = {quoted};",
        "j.md": prose(20_000) + pem("PRIVATE KEY", BODY[:64]),
        "k.txt": (prose(9_000) + pem()).encode("utf-16"),
        "k2.txt": f"Mine: {pem()}".encode("utf-16-be"),
        "l.txt.gz": gzip.compress(f"Mine: {pem()}".encode()),
        "m.txt": "KEY=" + pem().replace("\n", " "),
        **{f"n{size}.txt": "a" * size + pem() for size in range(16_250, 16_390, 20)},
    }
    mentions = {
        "a.md": "A key starts with `-----BEGIN PRIVATE KEY-----` and ends likewise. " + prose(99),
        "b.py": 'if line.startswith("-----BEGIN RSA PRIVATE KEY-----"):\n    pass',
        "c.md": "Like this:\n" + pem(body=f"{BODY[:64]}\n..."),
        "d.md": "Like this:\n" + pem(body="\n".join(["X" * 64] * 3)),
        "e.md": "Like this:\n" + pem(body="<your key here>"),
        "f.txt": pem("PUBLIC KEY") + pem("CERTIFICATE"),
    }
    write_files(Path("keys"), keys)
    got = outcome(vo, "keys")
    assert (got.read, got.failed, len(got.skipped)) == ({}, {}, len(keys))
    assert all("private key" in why for why in got.skipped.values())
    assert len(outcome(vo, write_files(Path("docs"), mentions)).read) == len(mentions)


def test_a_large_file_with_a_key_fails_and_none_of_it_is_sent(vo):
    rows = [{"text": "a " * 500}] * 1_200 + [{"text": pem()}]
    write(**{"docs/a.jsonl": "\n".join(map(json.dumps, rows))})
    got = outcome(vo, "docs")
    assert not got.read
    assert "private key" in got.failed["docs/a.jsonl"]


JUNK = {
    "package-lock.json": "lock file",
    "Cargo.lock": "lock file",
    "app.min.js": "minified",
    "bundle.js": "minified",
    "app.js.map": "source map",
    "node_modules": "installed",
    "env": "installed",
    "__pycache__": "cache",
    "api.pb.go": "generated",
    "vendor/v.md": "vendored",
    "prod.env": "secrets",
    "credentials.json": "secrets",
    "id_rsa": "secrets",
}


@pytest.fixture
def repository():
    write("a.md world.map package-lock.json Cargo.lock app.min.js app.js.map api.pb.go vendor/v.md")
    write("node_modules/x/r.md env/pyvenv.cfg __pycache__/a.pyc prod.env credentials.json id_rsa")
    marks = "*.pb.go linguist-generated\nvendor/** linguist-vendored"
    write(**{".gitattributes": marks, "bundle.js": "a=1;" * 2_000, "package-lock.json": "{}"})


def test_what_no_index_wants_is_listed(vo, repository):
    got = outcome(vo, ".")
    assert (list(got.read), got.failed) == (["a.md", "world.map"], {})
    assert [name for name, why in JUNK.items() if why not in got.skipped[name]] == []
    assert list(outcome(vo, "vendor").read) == ["vendor/v.md"]
    assert list(outcome(vo, "node_modules").read) == ["node_modules/x/r.md"]


@pytest.mark.parametrize(
    ("include", "read"),
    [
        ("package-lock.json", "package-lock.json"),
        ("* Cargo.lock", "Cargo.lock a.md world.map"),
        ("*.lock *.min.js *.map", "Cargo.lock app.js.map app.min.js world.map"),
        ("node_modules/", "node_modules/x/r.md"),
        ("node_modules/**/*.md env", "env/pyvenv.cfg node_modules/x/r.md"),
        ("vendor/ *.pb.go bundle.js", "api.pb.go bundle.js vendor/v.md"),
        ("*.md *.js *.json *.go r.md c* i*", "a.md"),
        ("prod.env", "prod.env"),
    ],
)
def test_include_brings_back_what_it_spells_out(vo, repository, include, read):
    assert list(outcome(vo, ".", include=include.split()).read) == read.split()


def test_include_overrides_git_for_packages_alone(vo, repository):
    write(**{".gitignore": "node_modules\n*.lock\n*.env\na.md"})
    got = outcome(vo, ".", include=["node_modules", "Cargo.lock", "prod.env", "a.md"])
    assert list(got.read) == ["Cargo.lock", "node_modules/x/r.md"]


def test_side_files_are_known_by_their_names_and_neighbours():
    sides = """d/dataset_dict.json d/train/state.json d/train/dataset_info.json m/prelude.json
    d/train/cache-1f.arrow m/admin/c.metadata.json.gz m/admin/prelude.json p/_metadata""".split()
    data = """d/train/data-0.arrow m/admin/c.bson.gz p/a.parquet own/state.json own/prelude.json
    own/dataset.metadata.json own/cache-1.arrow own/_metadata own2/dataset_info.json""".split()
    write(*sides, *data)
    write(**{"z/all.zip": zip_bytes(dict.fromkeys(sides + data, "a"))})
    # In a folder, as a shell's wildcard names them, and in an archive.
    several = sorted({*sides, *data, "m/admin"})
    for lead, paths in ("", "d m p own own2".split()), ("", several), ("z/all.zip/", ["z"]):
        got = {path.removeprefix(lead): why for path, why in found(*paths).items()}
        assert {path for path, why in got.items() if not why} == set(data)
        assert all("describes a saved dataset" in got[path].cause for path in sides)
    assert found(sides[1]) == {sides[1]: None}
    assert found("d", include=["state.json"])[sides[1]] is None


@pytest.mark.parametrize("log", ["_delta_log", ".hoodie"])
def test_the_files_of_a_table_with_a_log_fail(log):
    parts = ["t/a.parquet", "t/year=2026/b.parquet"]
    write(f"t/{log}/0.json t/README.md plain/c.parquet", *parts)
    for paths in (["."], ["t/**/*.parquet"], [parts[0], "t/year=2026"], parts):
        got = found(*paths)
        assert [path for path, why in got.items() if why and why.failed] == parts
        assert "rows that were deleted" in got[parts[0]].cause
    assert found("t/year=2026")[parts[1]].failed
    assert [path for path, why in found(".").items() if not why] == [
        "plain/c.parquet",
        "t/README.md",
    ]
    assert found(parts[0]) == {parts[0]: None}
    assert found("t", include=["a.parquet"])[parts[0]] is None
    assert found("t", include=["*.parquet"])[parts[0]].failed


def test_a_real_delta_table_gives_no_deleted_row(vo):
    got = outcome(vo, shared_input("inputs/documents/delta"), field="text")
    assert (got.read, len(got.failed)) == ({}, 2)


def test_each_file_knows_the_path_that_it_was_found_under():
    write("d/a.md d/.b e/c.md", **{"d/z.zip": zip_bytes({"m.md": "m", ".n": "n"})})
    link("d/l.md", "a.md")
    roots = {file.path: file.root for file in Walker().walk(["d", "e/*.md", "absent", "*.pdf"])}
    in_d = "d/.b d/a.md d/l.md d/z.zip/m.md d/z.zip/.n".split()
    others = {"e/c.md": "e/*.md", "absent": "absent", "*.pdf": "*.pdf"}
    assert roots == dict.fromkeys(in_d, "d") | others


@pytest.mark.parametrize(
    ("name", "extension"),
    [
        ("A.CSV.gz", ".csv"),
        (".bashrc", ""),
        ("1700000000.M12P34Q1.host.com", ""),
        ("1700000000.1_2.host,U=5:2,S", ""),
        ("1700000000.report.pdf", ".pdf"),
    ],
)
def test_extensions(name, extension):
    assert named_file(f"a.b/{name}").extension == extension


@pytest.mark.parametrize("target", ["../home/.ssh/config", ".private/prod.env"])
def test_a_link_never_leads_to_a_secret(vo, target):
    write("docs/a.md home/.ssh/config docs/.private/prod.env")
    link("docs/c.txt", target)
    got = outcome(vo, "docs", follow_links=True)
    assert list(got.read) == ["docs/a.md"]
    assert "secrets" in got.skipped["docs/c.txt"]


def test_our_own_outputs_are_not_counted(vo, tokenizers_dir, capsys, monkeypatch):
    monkeypatch.setenv("VOYAGE_TOK_TOKENIZERS", str(tokenizers_dir))
    own = {
        "map.json": '{"format": 1, "model": "globe"}',
        "batch-0001.jsonl": '{"text": "a b c"}',
        "sums.txt": "0123456789abcdef" * 2 + "\n",
        "menu.txt": "Sencha\n  Cost  $5\n  Brew  2 minutes",
        "howto.txt": "voyage-tok estimate\n\nRun this before you index a folder.",
        "order.json": '{"model": "kettle", "parts": [{"total": {"text_tokens": "none"}}]}',
        "page.md": f"We write {voyage_tok.files.PAGE_MARK}.",
    }
    write(**own)
    before = outcome(vo, ".").read
    assert sorted(before) == sorted(own)
    vo.write_batch(".", "voyage-4-large", "out")
    for name, option in {"r.json": "--json", "r.csv": "--csv", "r.txt": "--html=r.html"}.items():
        assert main(["estimate", ".", option]) == 0
        printed = capsys.readouterr().out
        write(**{name: printed, f"wide-{name}": printed.replace("\n", "\r\n").encode("utf-16")})
    page = Path("r.html").read_text().replace(voyage_tok.files.PAGE_MARK, "")
    write(".a.html.0123456789ab.partial out/.partial-abcd_123/a", **{"old.html": page})
    write(
        **{
            "out/removed-ids.txt": own["sums.txt"],
            "x.jsonl": Path("out/batch-0001.jsonl").read_text(),
        }
    )
    with contextlib.closing(sqlite3.connect("saved.db")) as manifest:
        manifest.execute(f"PRAGMA application_id = {0x56544D46}")
    got = outcome(vo, ".", hidden=True)
    assert (got.read, got.failed) == (before, {})
    assert set(got.skipped.values()) == {"was written by voyage-tok."}


def test_the_journal_of_a_run_that_died_is_not_counted(vo):
    write("docs/a.md docs/b.md")
    with contextlib.closing(iter(vo.chunks("docs", MODEL, save="saved"))) as chunks:
        next(chunks)
    got = outcome(vo, ".", hidden=True)
    assert list(got.read) == ["docs/a.md", "docs/b.md"]
    assert got.skipped[".saved.pending"] == "was written by voyage-tok."


def test_a_ledger_and_its_reports_are_not_counted(vo, capsys):
    meter = voyage_tok.Meter(ledger="spend.sqlite")
    meter.record({"model": MODEL, "usage": {"total_tokens": 5}})
    got = outcome(vo, ".")
    assert (got.read, got.failed, len(got.skipped)) == ({}, {}, 3)
    del meter
    for kind in ("json", "csv"):
        assert main(["usage", "spend.sqlite", f"--{kind}", "--html", "u.html"]) == 0
        write(**{f"u.{kind}": capsys.readouterr().out})
    gc.collect()
    skipped = outcome(vo, ".").skipped
    names = ["spend.sqlite", "u.csv", "u.html", "u.json"]
    assert skipped == dict.fromkeys(names, "was written by voyage-tok.")


def test_a_git_lfs_pointer_fails(vo):
    pointer = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'a' * 64}\nsize 734003200\n"
    names = ["a.csv", "b.jsonl.gz", "c.zip", "d.txt"]
    write(**dict.fromkeys(names, pointer), **{"e.md": f"{pointer}\nis what a pointer holds."})
    for paths in (".", names):
        failed = outcome(vo, paths).failed
        assert list(failed) == names
        assert all("Git LFS pointer: the real file is 734 MB" in why for why in failed.values())


@pytest.mark.parametrize("name", ["a.txt", "a.zip", "memory://changing/a.txt"])
@pytest.mark.parametrize("while_open", [False, True])
def test_a_file_that_changes_fails(name, while_open):
    def save(word):
        text = word * 20_000
        with fsspec.open(name, "wb") as out:
            out.write(zip_bytes({"a.txt": text}, 0) if name == "a.zip" else text.encode())

    save("old ")
    (file,) = Walker().walk([name])
    with file.open() as opened:
        assert opened.read() == b"old " * 20_000
    if not file.is_remote:
        os.utime(name, (1, 1))
        (file,) = Walker().walk([name])
    if not while_open:
        save("new ")
    with pytest.raises(InvalidRequestError, match="changed during the scan"), file.open() as opened:
        opened.read(100)
        if while_open:
            save("new ")
        opened.read()


def test_a_file_replaced_between_two_parts_is_not_mixed(vo):
    class Replacing(Executor):
        def submit(self, function, *arguments):
            (future := Future()).set_result(function(*arguments))
            os.replace(
                write_files(Path(), {"new": line.replace("a", "b") * 9_000}) / "new", "a.jsonl"
            )
            return future

    line = json.dumps({"text": "a", "pad": " " * 1_000}) + "\n"
    write(**{"a.jsonl": line * 9_000})
    report = vo.scan("a.jsonl", MODEL, field="text", executor=Replacing())
    assert "changed during the scan" in report.failed["a.jsonl"]


def test_a_named_folder_that_fails_removes_nothing_from_a_manifest(vo):
    write("docs/a.md")
    vo.scan("docs", MODEL, save="saved")
    write(**{"docs/.gitignore": "#" * 1_000_001})
    report = vo.scan("docs", MODEL, since="saved")
    assert "the limit" in report.failed["docs"]
    assert report.changes.removed == 0


def test_a_dash_in_a_folder_and_a_closed_standard_input(vo, monkeypatch):
    write("-")
    monkeypatch.setattr(sys, "stdin", None)
    got = outcome(vo, [".", "-"])
    assert got.read == {"./-": "a"}
    assert "is closed" in got.failed["-"]


@pytest.mark.parametrize("chain", ["", "simplecache::", "filecache::"])
def test_remote_names_and_chains(vo, tmp_path, chain):
    top = f"memory://{tmp_path.name}"
    files = {
        "why?.csv": b"id,text\n1,a b",
        "private/b.txt": b"b",
        "c.zip": zip_bytes({"d.md": "d"}),
    }
    for name, content in files.items():
        fsspec.filesystem("memory").pipe(f"{top}/{name}", content)
    top = chain + top
    for pattern in ("private", f"{top}/private", f"{tmp_path.name}/private"):
        got = outcome(vo, top, exclude=pattern)
        assert got.read == {f"{top}/c.zip/d.md": "d", f"{top}/why?.csv": "a b"}
    for named in ("why?.csv", "*.csv"):
        assert outcome(vo, f"{top}/{named}").read == {f"{top}/why?.csv": "a b"}


def test_two_readers_of_a_file_in_memory_do_not_disturb_each_other():
    data = prose(20_000).encode()
    fsspec.filesystem("memory").pipe("/readers/a.txt", data)
    (file,) = Walker().walk(["memory://readers"])
    with file.open() as first, file.open() as second:
        assert first.read() == second.read() == data


def test_a_path_means_what_it_does_to_the_system(vo):
    write("docs/sub/a.md", **{"b.md": "outer", "docs/b.md": "inner"})
    link("./alias", "docs/sub")
    got = outcome(vo, ["", "alias/../b.md"])
    assert got.read == {"alias/../b.md": "inner"}
    assert "does not exist" in got.failed[""]


def test_a_pattern_holds_in_a_chain(vo):
    write(**{"a.zip": zip_bytes({"docs/a.md": "a", "docs/private/b.md": "b"})})
    for pattern in ("docs/private", "zip://docs/private::a.zip"):
        got = outcome(vo, "zip://docs::a.zip", exclude=pattern)
        assert list(got.read) == ["zip://docs/a.md::a.zip"]


def test_a_key_in_extracted_text():
    write("a.docx")
    (in_folder,), (named,) = Walker().walk(["."]), Walker().walk(["a.docx"])
    texts = ["Keys", pem().replace("\n", "\n\n")]
    named.check_extracted(texts)
    with pytest.raises(InvalidRequestError, match="private key"):
        in_folder.check_extracted(texts)
