"""Archives as folders, and compressed files."""

import bz2
import gzip
import lzma
import multiprocessing
import random
import stat
import struct
import sys
import tarfile
import zipfile
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

from voyage_tok.find import compression, indexes, members, release
from voyage_tok.find.walk import Walker

from ..support.finding import MODEL, outcome, tar_bytes, zip_bytes
from ..support.samples import image_bytes, mutations, prose, write_files

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

CODECS = {"gz": gzip.compress, "bz2": bz2.compress, "xz": lzma.compress, "zst": zstd.compress}
FILES = {
    "b.md": "hello world",
    "inner/é.csv": "id,text\n1,green tea\n2,black tea",
    "inner/long.txt": prose(9_000),
    "inner/packed.txt.gz": gzip.compress(b"packed"),
    "inner/photo.png": image_bytes(9, 9),
    "inner/a.log": "ignored",
    "node_modules/a.js": "a",
    "prod.env": "A=1",
    "deploy": "-----BEGIN PRIVATE KEY-----\nabc",
    ".hidden": "a",
    "empty.txt": "",
    ".gitignore": "*.log",
}
KINDS = {
    "a.zip": zip_bytes,
    "stored.ZIP": lambda files: zip_bytes(files, zipfile.ZIP_STORED),
    "bzip2.zip": lambda files: zip_bytes(files, zipfile.ZIP_BZIP2),
    "lzma.zip": lambda files: zip_bytes(files, zipfile.ZIP_LZMA),
    "a.zip.gz": lambda files: gzip.compress(zip_bytes(files)),
    "a.tar": tar_bytes,
    "a.tgz": lambda files: tar_bytes(files, "gz"),
    "a.tar.bz2": lambda files: tar_bytes(files, "bz2"),
    "a.txz": lambda files: tar_bytes({f"./{name}": each for name, each in files.items()}, "xz"),
    "a.tar.zst": lambda files: zstd.compress(tar_bytes(files)),
    "unpacked-by-a-browser.tar.gz": tar_bytes,
}


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def under(prefix, got):
    return [{path.removeprefix(prefix): value for path, value in each.items()} for each in got[:3]]


def scan(vo, files, **options):
    write_files(Path(), files)
    return outcome(vo, ".", **options)


@pytest.mark.parametrize("name", KINDS)
def test_an_archive_reads_as_its_folder(vo, name):
    expected = under("plain/", outcome(vo, write_files(Path("plain"), FILES)))
    assert (len(expected[0]), len(expected[1]), expected[2]) == (4, 8, {})
    data = KINDS[name](FILES)
    nested = tar_bytes({"b.zip": zip_bytes({name: data})}, "gz")
    write_files(Path(), {f"docs/{name}": data, "a.tgz": nested})
    assert under(f"docs/{name}/", outcome(vo, "docs")) == expected
    assert under(f"docs/{name}/", outcome(vo, f"docs/{name}")) == expected
    assert under(f"a.tgz/b.zip/{name}/", outcome(vo, "a.tgz")) == expected


def test_names_and_patterns_reach_inside(vo):
    write_files(Path("docs"), {"all.zip": zip_bytes({"inner/a.md": "a", "b.txt": "b"})})
    for named in ("docs", "docs/all.zip"):
        names = [file.name for file in Walker().walk([named])]
        assert names == ["all.zip/inner/a.md", "all.zip/b.txt"]
        for options in ({"include": "*.md"}, {"exclude": "docs/all.zip/b.txt"}):
            assert list(outcome(vo, named, **options).read) == ["docs/all.zip/inner/a.md"]
    assert len(outcome(vo, "docs", include="*.zip").read) == 2
    assert list(outcome(vo, "docs", exclude="all.zip/").skipped) == ["docs/all.zip"]
    assert [file.name for file in Walker(opaque=[".zip"]).walk(["docs"])] == ["all.zip"]


@pytest.mark.parametrize("codec", CODECS)
def test_compressed_files(vo, codec):
    pack, text = CODECS[codec], prose(3_000).encode()
    second = bytearray(pack(text))
    second[20] ^= 0xFF
    sound = {"a.txt": pack(text), "joined.txt": pack(text[:99]) + pack(text[99:])}
    broken = {"cut.txt": pack(text)[:-9], "plain.txt": text, "tail.txt": pack(b"a") + second}
    sound["padded.txt"] = pack(text) + bytes(4_000)
    broken["zeros.txt"] = bytes(4_000)
    got = scan(vo, {f"{name}.{codec}": data for name, data in (sound | broken).items()})
    assert got.read == {f"{name}.{codec}": text.decode() for name in sound}
    assert list(got.failed) == [f"{name}.{codec}" for name in broken]
    assert all("damaged or cut off" in why for why in got.failed.values())


def test_links_and_odd_names(vo):
    def to(target, kind=tarfile.SYMTYPE):
        return {"type": kind, "linkname": target}

    entries = [
        *[("a.md", "old"), ("a.md", "new"), ("/root.md", "r"), ("../up.md", "u"), (".h", "h")],
        *[("d/soft", to("../a.md")), ("d/hard", to("a.md", tarfile.LNKTYPE)), ("shy", to(".h"))],
        *[("out", to("/etc/hostname")), ("loop", to("loop")), ("up", to("../a.md"))],
        *[("pipe", {"type": tarfile.FIFOTYPE}), ("d", "clash"), ("e/" * 200 + "f", "deep")],
    ]
    got = scan(vo, {"a.tar": tar_bytes(entries)})
    read, skipped, failed = under("a.tar/", got)
    assert read == {"a.md": "new", "root.md": "r", "up.md": "u"}
    assert sorted(skipped) == [".h", "a.md (1)", "d/hard", "d/soft", "pipe", "shy"]
    assert sorted(name[:5] for name in failed) == ["d (2)", "e/e/e", "loop", "out", "up"]
    assert outcome(vo, ".", follow_links=True).read["a.tar/shy"] == "h"


def test_zips_from_windows_and_macos(vo):
    soft = zipfile.ZipInfo("soft")
    soft.external_attr = (stat.S_IFLNK | 0o777) << 16
    data = zip_bytes({"d\\a.md": "a", "XX.md": "b", "__MACOSX/d/._a.md": "\0", soft: "d/a.md"})
    got = scan(vo, {"a.zip": data.replace(b"XX.md", "é.md".encode()), "none.zip": zip_bytes({})})
    assert "no files" in scan(vo, {"none.tgz": tar_bytes({}, "gz")}).skipped["none.tgz"]
    assert got.read == {"a.zip/d/a.md": "a", "a.zip/é.md": "b"}
    assert sorted(got.skipped) == ["a.zip/__MACOSX", "a.zip/soft", "none.zip"]


def patched(data, member, at, value):
    """With other bytes in a member's entry of the zip's index."""
    start = data.rindex(member.encode()) - 46 + at
    return data[:start] + value + data[start + len(value) :]


def test_a_bad_member_fails_alone(vo):
    data = zip_bytes({f"{name}.txt": f"text of {name}" for name in "abcde"}, zipfile.ZIP_STORED)
    data = patched(patched(data, "b.txt", 8, b"\1"), "c.txt", 10, b"\x09")
    read, _, failed = under("a.zip/", scan(vo, {"a.zip": data.replace(b"of d", b"of x")}))
    assert list(read) == ["a.txt", "e.txt"]
    causes = {"b.txt": "encrypted", "c.txt": "deflate64", "d.txt": "damaged"}
    assert [name for name, cause in causes.items() if cause not in failed[name]] == []


def test_a_damaged_archive_fails_whole(vo):
    files = {f"{n}.txt": prose(99, n) for n in range(9)}
    tar = tar_bytes({"a.txt": "a", "b.txt": "b"})
    broken = {
        "cut.tar": tar[:1024],
        "cut.tgz": tar_bytes(files, "gz")[:-4],
        "cut.zip": zip_bytes(files)[:-99],
        "header.tar": tar[:1030] + b"x" + tar[1031:],
        "nothing.zip": b"",
        "text.tar": prose(500),
        "twice.tar": tar + tar,
        "unfinished.tar": tar[:1024] + bytes(3_000_000),
        **dict.fromkeys(["zeros.tar", "zeros.tar.gz", "zeros.txz", "zeros.zip"], bytes(4_096)),
    }
    got = scan(vo, broken)
    assert (got.read, list(got.failed)) == ({}, list(broken))
    assert all("damaged or cut off" in why for why in got.failed.values())


@pytest.mark.parametrize("name", ["a.zip", "a.tgz", "a.tar.bz2"])
def test_damage_never_changes_a_text(vo, name):
    files = {f"{n}.txt": prose(40, n) for n in range(3)}
    got = scan(vo, {f"{n}{name}": each for n, each in enumerate(mutations(KINDS[name](files), 60))})
    assert got.failed
    assert set(got.read.values()) <= set(files.values())


def test_the_limits_on_unpacking(vo, monkeypatch):
    monkeypatch.setattr(compression, "_FREE_BYTES", 200_000)
    monkeypatch.setattr(indexes, "MAX_MEMBERS", 50)
    blank, many = b"a " * 600_000, {f"{n}.txt": "a" for n in range(30)}
    deep = b"a"
    for name in ("a.txt", "a.zip", "a.zip", "a.zip"):
        deep = zip_bytes({name: deep})
    pair = zip_bytes({"a.txt": "a", "b.txt": "a"})
    small = gzip.compress(blank[:190_000])
    files = {
        **{f"a.txt.{codec}": pack(blank) for codec, pack in CODECS.items()},
        "a.tgz": tar_bytes({"a.txt": blank}, "gz"),
        "member.zip": zip_bytes({"a.txt": blank, "b.txt": "b"}),
        "total.zip": zip_bytes({f"{n}": blank[:190_000] for n in range(9)}, zipfile.ZIP_BZIP2),
        "liar.zip": patched(zip_bytes({"a.txt": blank}, 12), "a.txt", 24, struct.pack("<I", 9)),
        "shared.txz": tar_bytes({f"{n}.gz": small for n in range(9)}, "xz"),
        "overlap.zip": patched(pair, "b.txt", 42, bytes(4)),
        "many.zip": zip_bytes({"a.zip": zip_bytes(many), "b.tar": tar_bytes(many)}),
        "deep.zip": deep,
    }
    got = scan(vo, files)
    assert got.read == {"member.zip/b.txt": "b"}
    assert "overlap" in got.failed.pop("overlap.zip")
    assert "over 50 members" in got.failed.pop("many.zip")
    assert "inside 3 others" in got.failed.pop("deep.zip/a.zip/a.zip/a.zip")
    assert len(got.failed) == 17
    assert all("500 times its size" in why for why in got.failed.values())


@pytest.mark.parametrize("inner", ["txt", "zip", "tgz"])
def test_members_in_order_take_few_passes(monkeypatch, inner):
    monkeypatch.setattr(members, "_BLOCK_BYTES", 8_192)
    monkeypatch.setattr(members, "_KEPT_BYTES", 2_048)
    rng, passes, unpacked = random.Random(0), [], compression.decompressed
    texts = [rng.randbytes(1_000).hex().encode() for _ in range(400)]
    wrap = {"txt": lambda files: files["a.txt"], "zip": zip_bytes, "tgz": KINDS["a.tgz"]}[inner]
    files = {f"{-n}.{inner}": wrap({"a.txt": text}) for n, text in enumerate(texts)}
    write_files(Path(), {"a.txz": tar_bytes(files, "xz")})
    monkeypatch.setattr(compression, "decompressed", lambda *a: passes.append(a[1]) or unpacked(*a))

    def read_twice(task):
        for file in task:
            for _ in range(2):
                with file.open() as opened:
                    text = opened.read()
            yield text

    found = list(Walker().walk(["a.txz"]))
    with ThreadPoolExecutor(3) as threads:
        tasks = [found[at : at + 10] for at in range(0, 400, 10)]
        read = [text for each in threads.map(list, map(read_twice, tasks)) for text in each]
    assert read == texts
    assert passes.count(("xz",)) <= 16
    assert not [each for each in psutil.Process().open_files() if "a.txz" in each.path]
    release(found)


def test_workers_and_parts(small_vo):
    lines = '{"text": "green tea", "pad": "%s"}\n' % ("." * 1_000) * 9_000
    write_files(Path(), {"a.tar": tar_bytes({"a.txt": "a", "b.jsonl": lines})})
    write_files(Path(), {"b.tgz": tar_bytes({"c.zip": zip_bytes({"d.txt": "a b"})}, "gz")})
    assert [file.can_seek for file in Walker().walk(["."])] == [True, True, False]
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as workers:
        report = small_vo.scan(".", MODEL, executor=workers, field="text")
    assert report.total == small_vo.estimate(["a", *["green tea"] * 9_000, "a b"], MODEL)


def test_the_callers_reader_wins_over_an_archive(vo):
    files = {"a.zip": zip_bytes({"b.txt": "b"}), "c.tar": tar_bytes({"d.zip": zip_bytes({})})}
    got = scan(vo, files, extract={".zip": lambda file: file.read(2).decode()})
    assert got.read == {"a.zip": "PK", "c.tar/d.zip": "PK"}
