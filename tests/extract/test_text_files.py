"""Files whose names say text, or nothing."""

import io
import json
import sys
from base64 import encodebytes
from email.message import EmailMessage
from random import Random

import bson
import pytest

import voyage_tok
from voyage_tok.error import InvalidRequestError
from voyage_tok.extract import format_of
from voyage_tok.extract.source import Reading, Source

from ..support.datasets import TEXTS, feather, lines, parquet
from ..support.samples import write_files

MODEL = "voyage-4"
ROWS = [{"mail": "a@example.test", "text": text} for text in TEXTS]
TABLES = {
    "lines": lines(ROWS),
    "list": json.dumps(ROWS, indent=1),
    "wrapped": json.dumps({"data": ROWS}),
    "tabs": "mail\ttext\n" + "".join(f"a@example.test\t{text}\n" for text in TEXTS),
    "semicolons": "n;Text\n" + "".join(f"1;{text}\n" for text in TEXTS),
}
BINARY = b"\x01\x02\xff\xfe\0\0\0\0" * 50


class Drip(io.RawIOBase):
    def __init__(self, data):
        self.data = io.BytesIO(data)

    def readable(self):
        return True

    def readinto(self, buffer):
        return self.data.readinto(memoryview(buffer)[:1])


@pytest.mark.parametrize("kind", TABLES)
@pytest.mark.parametrize("option", [{"field": "text"}, {"template": "{text}"}])
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_table_with_no_extension_is_known_by_its_content(
    vo, tmp_path, monkeypatch, kind, option, encoding
):
    data = TABLES[kind].encode(encoding)
    write_files(tmp_path, {"export": data})
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BufferedReader(Drip(data))))
    for path in (tmp_path / "export", tmp_path, "-"):
        assert [chunk.text for chunk in vo.chunks(path, MODEL, **option)] == TEXTS


@pytest.mark.parametrize(
    "prose",
    [
        "Tea is good.\n",
        '["quoted"](a.md) is a link\n',
        "| name | text |\n|---|---|\n| a | b |\n",
        "Sound, text, pictures\nare what we keep.\n",
        "{% block text %}\n",
        "Hello, world\nGoodbye, all\n",
        "int a;\nint b;\n",
    ],
)
def test_a_document_is_noted_or_refused_under_a_field(vo, tmp_path, prose):
    write_files(tmp_path, {"a.md": prose, "b.jsonl": lines(ROWS)})
    for paths in (tmp_path, sorted(tmp_path.iterdir())):
        report = vo.scan(paths, MODEL, field="text")
        assert report.total == vo.estimate([prose, *TEXTS], MODEL)
        assert "plain text" in report.notes[str(tmp_path / "a.md")][0]
    (reason,) = vo.scan(tmp_path / "a.md", MODEL, field="text").failed.values()
    assert "Leave out --field" in reason


def test_broken_records_are_not_sent_as_text(vo, tmp_path):
    report = vo.scan(write_files(tmp_path, {"export": TABLES["list"][:-9]}), MODEL, field="text")
    assert (report.files, len(report.failed)) == ({}, 1)


def test_binaries_are_accounted_for(vo, tmp_path):
    skipped = {"blob": BINARY, "tool.v2": b"\x7fELF" + BINARY}
    failed = {
        "a.qqq": b"\xd0\xcf" + b"\0" * 8 + b"\x01\0" * 500,
        "table": parquet(ROWS),
        "paper": b"%PDF-1.4\n%\xe2\xe3\xcf\xd3\n",
    }
    write_files(tmp_path, skipped | failed | {"a.json": json.dumps(ROWS)})
    report = vo.scan(tmp_path, MODEL)
    assert set(report.skipped) == {str(tmp_path / name) for name in skipped}
    assert set(report.failed) == {str(tmp_path / name) for name in failed}
    assert all("--exclude" in reason and "extract=" in reason for reason in report.failed.values())
    stored = vo.scan(tmp_path, MODEL, format="text")
    assert (stored.total, len(stored.skipped)) == (vo.estimate([json.dumps(ROWS)], MODEL), 5)
    for options in ({}, {"format": "text"}):
        assert vo.scan(tmp_path / "blob", MODEL, **options).failed


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16-le"])
def test_text_in_another_encoding_is_no_binary(vo, tmp_path, encoding):
    write_files(tmp_path, {"notes": "Un café, s'il vous plaît".encode(encoding)})
    for options in ({}, {"format": "text"}):
        (reason,) = vo.scan(tmp_path, MODEL, **options).failed.values()
        assert "--encoding" in reason


@pytest.mark.parametrize("option", [{"field": "text"}, {"template": "{text}"}])
@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.html", "<p>Tea is good.</p>"),
        ("a.rtf", r"{\rtf1 Tea is good.}"),
        ("a.eml", "Subject: Tea is good.\n\n"),
        ("a.ipynb", json.dumps({"cells": [{"cell_type": "markdown", "source": "Tea is good."}]})),
        ("page", "<html>Tea is good."),
    ],
)
def test_no_format_ignores_a_field_in_silence(vo, tmp_path, option, name, content):
    write_files(tmp_path, {name: content, "b.jsonl": lines(ROWS)})
    path = str(tmp_path / name)
    assert f"Leave out --{next(iter(option))}" in vo.scan(path, MODEL, **option).failed[path]
    report = vo.scan([path, tmp_path / "b.jsonl"], MODEL, **option)
    assert report.total == vo.estimate(["Tea is good.", *TEXTS], MODEL)
    assert "all of it was counted" in report.notes[path][-1]


@pytest.mark.parametrize("kind", TABLES)
def test_the_extension_decides_until_a_format_is_named(vo, tmp_path, kind):
    path = write_files(tmp_path, {"a.txt": TABLES[kind]}) / "a.txt"
    assert "--format" in vo.scan(path, MODEL, field="text").failed[str(path)]
    named = "csv" if kind in ("tabs", "semicolons") else "json"
    assert [each.text for each in vo.chunks(path, MODEL, field="text", format=named)] == TEXTS


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("cp1252", "Un café, s\u2019il vous plaît"),
        ("shift_jis", "東京は日本の首都です。"),
        ("iso2022_jp", "東京は日本の首都です。"),
        ("koi8_r", "Зелёный чай"),
        ("utf-16-le", "Un café"),
    ],
)
def test_an_encoding_leaves_utf8_files_alone(vo, tmp_path, encoding, text):
    # The first block of these is ASCII, and ends inside a character.
    late = "a " * (2**19 - 1) + f"a{text[::-1]} {text}"
    texts = {"a.txt": text, "late.txt": late, "plain.txt": "Tea\n", "a.csv": text}
    for name, each in texts.items():
        stored = f'text\n"{each}"' if name == "a.csv" else each
        files = {f"own/{name}": stored.encode(encoding), f"utf8/{name}": stored.encode()}
        write_files(tmp_path, files)
    options = {"encoding": encoding, "truncate": True}
    assert vo.scan(tmp_path, MODEL, **options).total.totals() == (
        vo.estimate([*texts.values()] * 2, MODEL).totals()
    )
    for folder in ("own", "utf8"):
        read = (
            voyage_tok.read_text(tmp_path / folder / name, encoding) for name in list(texts)[:3]
        )
        assert list(map("".join, read)) == [text, late, "Tea\n"]


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("text", ["你好世界", "世界上", "чай", "a b"])
def test_utf16_whose_bytes_are_all_ascii_is_read_as_named(vo, tmp_path, encoding, text):
    write_files(tmp_path, {"a.txt": text.encode(encoding)})
    assert [each.text for each in vo.chunks(tmp_path, MODEL, encoding=encoding)] == [text]
    assert vo.scan(tmp_path, MODEL, encoding=encoding).total == vo.estimate([text], MODEL)


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_ascii_is_never_garbled_as_utf16(vo, tmp_path, encoding):
    sound = {"a.log": "\x1b[32mall good\x1b[0m\n", "b.txt": "An export with a stray NUL:\0"}
    write_files(tmp_path, sound | {"c.txt": "v1.2.3", "d.txt": "你好".encode(encoding)})
    failed = {}
    chunks = vo.chunks(tmp_path, MODEL, encoding=encoding, on_failure=failed.setdefault)
    assert [each.text for each in chunks] == list(sound.values())
    assert ["may be ASCII or UTF-16" in why for why in failed.values()] == [True, True]


def test_a_file_in_two_encodings_is_not_advised_the_option_that_it_had(tmp_path):
    write_files(tmp_path, {"a.txt": "café ".encode() * 500_000 + b"caf\xe9 noir"})
    with pytest.raises(InvalidRequestError, match=r"byte 3,000,003\. It starts as UTF-8"):
        list(voyage_tok.read_text(tmp_path / "a.txt", "cp1252"))


@pytest.mark.parametrize(("length", "nuls"), [(200, 4), (20_000, 5_000), (2**20 - 2, 4)])
def test_a_run_of_nuls_fails_a_text_but_a_stray_one_does_not(vo, tmp_path, length, nuls):
    files = {"cut.md": "a " * (length // 2) + "\0" * nuls, "stray.md": "Green\0tea"}
    report = vo.scan(write_files(tmp_path, files), MODEL, truncate=True)
    (reason,) = report.failed.values()
    assert f"run of NULs near character {length:,}" in reason
    assert report.total.totals() == vo.estimate([files["stray.md"]], MODEL).totals()
    with pytest.raises(InvalidRequestError, match="run of NULs"):
        list(voyage_tok.read_text(tmp_path / "cut.md"))


def message(body="Body text", encoding=None):
    mail = EmailMessage()
    mail["Subject"], mail["From"] = "Hi", "a@example.test"
    mail.set_content(body, cte=encoding)
    mail.add_attachment(bytes(3_000), "application", "pdf", filename="a.pdf")
    return mail.as_bytes()


MAILBOX = (b"From - Thu Jan  1 00:00:00 2026\n" + message() + b"\n") * 2


# With enough text, short files are priced in bundles.
@pytest.mark.parametrize("filler", ["Tea.", "Tea is good. " * 25_000], ids=["alone", "bundled"])
def test_mail_and_pages_are_known_by_their_content(vo, tmp_path, filler):
    documents = {
        "Archive.mbox/mbox": MAILBOX,
        "Inbox": MAILBOX.replace(b"\n", b"\r\n"),
        "a.mbx": MAILBOX,
        "cur/message": message(),
        "page": "\n<!DOCTYPE html><p>A page</p>",
    }
    stored = {
        "filler.txt": filler,
        "a.php": "<html><?php echo 1 ?></html>",
        "fix": "From 82c8dca Mon Sep 17 00:00:00 2001\nFrom: A\nDate: now\nSubject: Fix\n\n+a\n",
        "mail.yaml": "From: a\nTo: b\nSubject: c\nbody: Green tea\n",
        "letter": "From here on,\nTo: the end\n",
        "quoted.txt": message().decode(),
    }
    report = vo.scan(write_files(tmp_path, documents | stored), MODEL)
    read = vo.scan([tmp_path / name for name in stored], MODEL, format="text").total.usage
    mail = vo.estimate(["Hi\n\nBody text"] * 7 + ["A page"], MODEL).usage
    assert report.total.usage["total_tokens"] == read["total_tokens"] + mail["total_tokens"]
    assert set(report.notes) == {str(tmp_path / name) for name in documents}


def test_a_mailbox_is_not_cut_as_text():
    def spans(data):
        return format_of("").spans(Source(io.BytesIO(data), len(data), Reading()), 999)

    assert not spans(MAILBOX)
    assert spans(b"Dear all,\n" + MAILBOX)


def test_a_key_is_found_where_the_stored_bytes_hide_it(vo, tmp_path):
    marker = "-----{} PRIVATE KEY-----\n"
    key = marker.format("BEGIN") + encodebytes(Random(1).randbytes(600)).decode()
    rows = [*ROWS, {"mail": "", "text": key + marker.format("END")}]
    files = {
        "a.parquet": parquet(rows, compression="zstd"),
        "lines.parquet": parquet({"text": TEXTS * 5 + key.splitlines()}),
        "a.feather": feather(rows),
        "a.bson": b"".join(map(bson.encode, [dict.fromkeys("abc", 0)] * 999 + rows)),
        "Inbox": message(rows[-1]["text"], "base64"),
    }
    report = vo.scan(write_files(tmp_path, files), MODEL)
    left_out = {**report.skipped, **report.failed}
    assert set(left_out) == {str(tmp_path / name) for name in files}
    assert set(report.skipped) == {str(tmp_path / "Inbox")}
    assert all("private key" in reason for reason in left_out.values())
    assert vo.scan(tmp_path / "a.parquet", MODEL).files
