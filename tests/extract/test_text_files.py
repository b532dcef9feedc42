"""Files whose names say text, or nothing."""

import io
import json
import sys
from base64 import encodebytes
from email.message import EmailMessage
from random import Random

import bson
import pytest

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
def test_a_table_is_one_under_any_name(vo, tmp_path, monkeypatch, kind, option, encoding):
    data = TABLES[kind].encode(encoding)
    write_files(tmp_path, {"one/a.txt": data, "two/export": data})
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BufferedReader(Drip(data))))
    for path in (tmp_path / "one/a.txt", tmp_path / "one", tmp_path / "two", "-"):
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
    report = vo.scan(write_files(tmp_path, {"a.txt": TABLES["list"][:-9]}), MODEL, field="text")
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


@pytest.mark.parametrize("separator", ",\t;|")
def test_a_table_named_as_text_fails_without_the_field(vo, tmp_path, separator):
    table = "id,body,email\n1,Hi there,a@example.test\n".replace(",", separator)
    write_files(tmp_path, {"a.txt": table, "b.jsonl": lines(ROWS)})
    for paths in (tmp_path, sorted(tmp_path.iterdir())):
        report = vo.scan(paths, MODEL, field="text")
        assert "no column named 'text'" in report.failed[str(tmp_path / "a.txt")]
        assert report.total == vo.estimate(TEXTS, MODEL)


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
        "cur/1700000000.M1P2.host": message(),
        "page": "\n<!DOCTYPE html><p>A page</p>",
    }
    stored = {
        "filler.txt": filler,
        "a.php": "<html><?php echo 1 ?></html>",
        "fix": "From 82c8dca Mon Sep 17 00:00:00 2001\nFrom: A\nDate: now\nSubject: Fix\n\n+a\n",
        "mail.yaml": "from: a\nto: b\nsubject: c\n",
        "letter": "From here on,\nTo: the end\n",
        "quoted.txt": message().decode(),
    }
    report = vo.scan(write_files(tmp_path, documents | stored), MODEL)
    read = vo.scan([tmp_path / name for name in stored], MODEL, format="text").total.usage
    mail = vo.estimate(["Hi\n\nBody text"] * 7 + ["A page"], MODEL).usage
    assert report.total.usage["total_tokens"] == read["total_tokens"] + mail["total_tokens"]
    assert set(report.notes) == {str(tmp_path / name) for name in documents}


def test_a_mailbox_is_not_sampled_as_text():
    def spans(data):
        return format_of("").spans(Source(io.BytesIO(data), len(data), Reading(sample=True)), 999)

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
    assert set(report.skipped) == {str(tmp_path / name) for name in files}
    assert all("private key" in reason for reason in report.skipped.values())
    assert vo.scan(tmp_path / "a.parquet", MODEL).files
