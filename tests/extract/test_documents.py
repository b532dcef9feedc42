import gzip
import json
import mailbox as standard_mailbox
import re
import sys
import zipfile
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from voyage_tok.error import InvalidRequestError
from voyage_tok.extract.documents import document, html, mbox, office

from ..support import hazards
from ..support.documents import (
    PICTURE,
    edited,
    epub,
    line,
    mailbox,
    message,
    open_document,
    pdf,
    slides,
    word,
    zipped,
)
from ..support.samples import mutations, pdf_bytes, write_files
from ..support.wheels import ROOT

MODEL, MULTIMODAL = "voyage-4", "voyage-multimodal-3.5"
WORD, SLIDES, BOOK = word("One.", "Two."), slides("One.", "Two."), epub("One.", "Two.")
SHEET = (ROOT / "examples/corpus/documents/prices.xlsx").read_bytes()
BASE64 = "QUJD" * 19
STAMP = line("Case 1:20-cv-01234 Document 12 Filed 01/02/20 Page 3 of 10")
KEY = f"({'a' * 32})"
FIELD = "/Subtype /Widget /FT"
LETTER = "From: ann\nTo: bo\nSubject: Tea\n\nHot.\n"
PATCH = f"From 0a1b Mon Sep 17 00:00:00 2001\n{LETTER}"
WEB_ARCHIVE = (
    "From: <Saved by Blink>\nSubject: Tea\nMIME-Version: 1.0\n"
    'Content-Type: multipart/related; boundary="b"\n\n'
    "--b\nContent-Type: text/html\nContent-Transfer-Encoding: quoted-printable\n\n"
    "<title>Tea</title><p>Caf=C3=A9 au=\n lait\n"
    "--b\nContent-Type: text/css\n\np { color: red }\n--b--\n"
)


def hide_a_row(xml):
    return xml.replace(b'<row r="2"', b'<row r="2" hidden="1"')


def notebook(*cells):
    return json.dumps({"nbformat": 4, "cells": cells})


def cell(kind, source, **more):
    return {"cell_type": kind, "source": source, **more}


PAGES = [
    ("<title>T</title><h1>A</h1><p>b</p><div>c</div><div>d<br>e</div>", "T\n\nA\n\nb\n\nc\nd\ne"),
    ("<p>un<b>believ</b><a href=x>able</a>\n   <i>tea</i> </p>", "unbelievable tea"),
    ("<table><tr><th>a<th>b<tr><td>1<td>2</table><ul><li>x<li>y</ul>", "a\tb\n1\t2\n\nx\ny"),
    ("a<pre>if x:\n    <b>y</b>\t#</pre>b  c", "a\n\nif x:\n    y\t#\n\nb c"),
    ('<p style="white-space: pre-wrap">a  b\nc</p>', "a  b\nc"),
    ("a<script>s</script><style>s</style><template><p>t</template><!-- c -->b", "ab"),
    ('a<p hidden>h</p><p style="color:red; DISPLAY : none">h<b hidden style>h</b></p>', "a"),
    ('<body style="display:none">a <span hidden="until-found">b</span>', "a b"),
    ("<body>a<noscript>Turn on JavaScript.</noscript><svg><title>icon</title></svg>", "a"),
    (f"<body><noscript><p>{'thread ' * 99}end</noscript>", f"{'thread ' * 99}end"),
    (
        '<span style="display:none"><math><semantics><msup><mi>x</mi><mn>2</mn></msup>'
        '<annotation encoding="application/x-tex">x^2</annotation></semantics></math></span>',
        "x^2",
    ),
    (f'1&nbsp;&lt;&#x32;<img src="data:image/png;base64,{BASE64}">', "1\xa0<2"),
    ("<meta charset=windows-1251>чай".encode("cp1251"), "чай"),
    (
        '<meta http-equiv=content-type content="text/html; charset=latin1">“é”'.encode("cp1252"),
        "“é”",
    ),
    ('<?xml version="1.0" encoding="Shift_JIS"?><p>お茶①'.encode("cp932"), "お茶①"),
    (f"<!-- <meta charset=koi8-r> {' ' * 2_000}--><meta charset=gb2312>茶".encode("gbk"), "茶"),
    ("<meta charset=latin1>é".encode("utf-16"), "é"),
    ("<meta charset=utf-16>é", "é"),
    ("<meta charset=nonsense>é", "é"),
]
TEXTS = [
    *(("a.html", *each) for each in PAGES),
    (
        "a.ipynb",
        notebook(
            cell("markdown", ["# T\n", "a"], attachments={"a.png": {"image/png": BASE64}}),
            cell("code", "x = 1", outputs=[{"data": {"image/png": BASE64, "y": float("nan")}}]),
            cell("code", []),
            cell("markdown", f"![cup](data:image/png;base64,{BASE64}\n{BASE64}\nQQ==) b"),
            cell("markdown", f"data:image/png;base64,{BASE64}\nand more"),
        ),
        "# T\na\n\nx = 1\n\n![cup]() b\n\n\nand more",
    ),
    (
        "a.ipynb",
        json.dumps({"worksheets": [{"cells": [cell("heading", ["T"]), {"input": ["x\n", "y"]}]}]}),
        "T\n\nx\ny",
    ),
    ("a.ipynb", notebook(cell("code", "plot()", outputs=[BASE64 * 110_000])), "plot()"),
    ("a.eml", message("Tea", "Plain.", "<p>Rich.", b"\1" * 999), "Tea\n\nPlain."),
    ("a.eml", message("Tea", " ", "<style>p{}</style><p>Rich."), "Tea\n\nRich."),
    ("a.eml", message("Tea", html="<p>é<p>b", charset="latin-1", cte="base64"), "Tea\n\né\n\nb"),
    (
        "a.eml",
        message("Thé à Noël " * 9 + "!", "茶", charset="gb2312"),
        "Thé à Noël " * 9 + "!\n\n茶",
    ),
    ("a.eml", "Subject: Thé\r\n vert\r\n\r\nCafé\r\nnoir\r\n", "Thé vert\n\nCafé\nnoir"),
    ("a.eml", "Subject: =?x?b?/w==?=\n\na".encode("utf-16"), "=?x?b?/w==?=\n\na"),
    (
        "a.eml",
        "Subject: Fwd\nContent-Type: multipart/mixed; boundary=b\n\n--b\n\nSee:\n"
        "--b\nContent-Type: message/rfc822\n\nSubject: Tea\n\nHot.\n"
        "--b\nContent-Type: text/plain; name=a.txt\n\nAttached.\n--b\n\nBye.\n--b--",
        "Fwd\n\nSee:\n\nTea\n\nHot.\n\nBye.",
    ),
    ("letter", LETTER, "Tea\n\nHot."),
    ("letter.yaml", LETTER, LETTER),
    ("Inbox", mailbox([LETTER.encode()]), "Tea\n\nHot."),
    ("0001-tea", PATCH, PATCH),
    ("index", "<!DOCTYPE html><p>One.", "One."),
    ("index.php", "<!DOCTYPE html><p>One.", "<!DOCTYPE html><p>One."),
    ("a.mht", WEB_ARCHIVE, "Tea\n\nCafé au lait"),
    ("a.docx", word("One.", "Two.", picture=True), "One.\n\nTwo."),
    ("a.docx.gz", gzip.compress(WORD), "One.\n\nTwo."),
    ("a.pptx", slides("One."), "- One."),
    ("a.odt", open_document("<text:p>One.</text:p><text:p>Two.</text:p>"), "One.\n\nTwo."),
    ("a.rtf", "\ufeff\n{\\rtf1\\ansi Caf\\'e9\\par Two.}\0", "Café\n\nTwo."),
    ("a.epub", epub(f'<p>a<img src="data:image/png;base64,{BASE64}"/></p>', "b"), "a![]()\n\nb"),
    ("a.doc", WORD, "One.\n\nTwo."),
    ("a.doc", "{\\rtf1 One.}", "One."),
    ("a.doc", "\ufeff<!-- x -->\n<html xmlns:w=word><p>One.", "One."),
    ("a.doc", WEB_ARCHIVE, "Tea\n\nCafé au lait"),
    ("a.doc", pdf(line("One.")), "One."),
    ("a.xls", "<table><tr><td>a<td>b".encode("utf-16"), "a\tb"),
    ("a.pdf", pdf("BT /F 12 Tf 14 TL 72 700 Td (water-) Tj (ing can) ' ET"), "water-\ning can"),
    ("a.pdf.gz", gzip.compress(pdf(line("One."), "", line(" "), line("Two."))), "One.\nTwo."),
    ("a.pdf", pdf("BT /C 9 Tf 3 Tr 9 9 Td <b9d8> Tj 9 0 Td <d3da> Tj ET"), "关于"),
    (
        "a.pdf",
        pdf(
            line("Remarks:"),
            annotations=[
                f"{FIELD} /Tx /T (a) /V (Late.\\rWet.)",
                f"{FIELD} /Ch /T (b) /V (Green)",
                f"{FIELD} /Tx /T (empty)",
                f"{FIELD} /Tx /T (hidden) /V (no) /F 2",
                f"{FIELD} /Tx /T (password) /V (no) /Ff 8192",
                f"{FIELD} /Btn /T (box) /V /Off /AS /Off",
                "/Subtype /FreeText /Contents (Typed.)",
            ],
        ),
        "Remarks:\nLate.\nWet.\nGreen\nTyped.",
    ),
]
FAILURES = [
    ("a.html", b"<p>caf\xe9 noir", "not valid utf-8 at byte 6.*--encoding"),
    ("a.html", WORD, "binary"),
    ("a.ipynb", notebook(cell("code", "x"))[:-9], "damaged notebook.*line 1"),
    ("a.ipynb", '{\n<<<<<<< HEAD\n"cells": []}', "merge conflict"),
    ("a.ipynb", "[" * 100_000, "nested too deeply"),
    ("a.ipynb", '{"cells": [{"source": 1}]}', "not a notebook"),
    ("a.eml", "Dear Bo,\n\nno headers", "is not mail"),
    ("a.eml", "Subject: a\nContent-Type: multipart/encrypted; boundary=b\n\n", "encrypted"),
    ("a.eml", "Subject: a\nContent-Type: multipart/mixed; boundary=b\n\n", "damaged"),
    ("a.eml", "Content-Type: message/rfc822\n\n" * 2_000, "nested"),
    ("a.docx", WORD[:-99], "damaged or cut off"),
    ("a.docx", edited(WORD, "word/document.xml", lambda xml: xml.split(b"Two")[0]), "cut off"),
    ("a.docx", word(picture=True), "pictures and no text"),
    ("a.docx", b"\xd0\xcf\x11\xe0" + "EncryptedPackage".encode("utf-16-le"), "is encrypted"),
    (
        "a.odt",
        zipped(
            {
                "mimetype": "application/vnd.oasis.opendocument.text",
                "content.xml": bytes(range(128, 256)),
                "META-INF/manifest.xml": "<manifest:encryption-data/>",
            }
        ),
        "is encrypted",
    ),
    ("a.pptx", edited(SLIDES, "ppt/slides/slide2.xml", lambda _: None), "lacks ppt/slides/slide2"),
    ("a.epub", edited(BOOK, "1.xhtml", lambda _: bytes(range(256))), "1.xhtml is cut off"),
    ("a.epub", epub("a" * 33_000_000), "over 200 times its size"),
    ("a.epub", epub("<b>" * 9_999 + "a" + "</b>" * 9_999), "limit"),
    ("a.rtf", "{\\rtf1 One.\\par {\\b Tw", "cut off"),
    ("a.doc", "Only text.", "plain text.*Rename"),
    ("a.xls", '<?xml version="1.0"?><Workbook/>', "bare XML"),
    ("a.pdf", "<html>Sign in to download", "not a PDF"),
    ("a.pdf", pdf(line("One."), line("Two."))[:-300], "damaged"),
    ("a.pdf", pdf(PICTURE + STAMP), "no text, but for a stamp"),
    (
        "a.pdf",
        pdf(
            "",
            trailer=f"/Encrypt << /Filter /Standard /V 1 /R 2 /P -4 /O {KEY} /U {KEY} >>",
        ),
        "encrypted",
    ),
    *(
        (f"a.{each}", "content", "isn't read.*extract=")
        for each in "msg pages 7z rar djvu mobi sqlite avro h5".split()
    ),
]
SKIPS = [
    ("~$a.docx", b"\3Ann".ljust(54) + "\3Ann".encode("utf-16-le").ljust(108, b"\0"), "lock file"),
    ("~$a.xlsx", b"\3Ann".ljust(55) + "\3Ann".ljust(55).encode("utf-16-le"), "lock file"),
    ("a.docx", "", "empty"),
    ("a.docx", word(), "empty"),
    (
        "a.html",
        "<script>start()</script>",
        "no visible text. To count its markup and scripts, pass --format text",
    ),
    ("a.woff2", "content", "font"),
    ("a.o", "content", "compiled program"),
    ("a.mp3", "content", "sound"),
    ("a.svg", "<svg/>", "an image, which voyage-4 doesn't take"),
]


def brief(value):
    return value[:30] if isinstance(value, str) else "bytes"


@pytest.fixture(scope="module")
def drive(vo, tmp_path_factory):
    """Every case in one folder, so that each is also seen to fail alone."""
    folder = tmp_path_factory.mktemp("drive")
    paths = {each[:2]: f"{n}/{each[0]}" for n, each in enumerate(TEXTS + FAILURES + SKIPS)}
    write_files(folder, {path: content for (_, content), path in paths.items()})
    texts = {each.path: each.text for each in vo.chunks(folder, MODEL, on_failure=lambda *_: None)}
    return lambda *case: str(folder / paths[case]), texts, vo.scan(folder, MODEL)


@pytest.fixture
def saved(tmp_path):
    return lambda name, content: write_files(tmp_path, {name: content}) / name


@pytest.mark.parametrize(("name", "content", "text"), TEXTS, ids=brief)
def test_a_document_gives_its_text(drive, name, content, text):
    path, texts, report = drive
    assert texts.get(path(name, content)) == text, report.failed.get(path(name, content))


@pytest.mark.parametrize(("name", "content", "cause"), FAILURES, ids=brief)
def test_content_that_cant_be_read_fails_alone(drive, name, content, cause):
    path, _, report = drive
    assert re.search(cause, report.failed[path(name, content)])


@pytest.mark.parametrize(("name", "content", "cause"), SKIPS, ids=brief)
def test_a_file_with_nothing_to_send_is_skipped(drive, name, content, cause):
    path, _, report = drive
    assert cause in report.skipped[path(name, content)]


@given(
    st.lists(st.tuples(st.sampled_from("p div li pre b span".split()), st.text("ab é", max_size=6)))
)
@settings(max_examples=100)
def test_only_blocks_and_spaces_part_words(elements):
    page = "".join(f"<{tag}>{text}</{tag}>" for tag, text in elements)
    seen = "".join(text if tag in ("b", "span") else f" {text} " for tag, text in elements)
    assert html.parse(page.encode(), None, "utf-8").text.split() == seen.split()


def test_what_is_passed_over_or_read_as_another_format_is_noted(vo, tmp_path):
    files = {
        "attachments": ("a.eml", message("Tea", "Hot.", attachment=b"1")),
        "hidden or filtered": ("a.xlsx", edited(SHEET, "xl/worksheets/sheet1.xml", hide_a_row)),
        "a web page": ("a.doc", "<html>One."),
        "hidden elements": ("a.html", f"Loading<div hidden>{'word ' * 200}</div>"),
    }
    write_files(
        tmp_path,
        dict(files.values()) | {"b.xlsx": SHEET, "plain.eml": message("Tea", "Hot.", "Hot.")},
    )
    notes = vo.scan(tmp_path, MODEL).notes
    assert len(notes) == 4
    assert all(words in notes[str(tmp_path / name)][0] for words, (name, _) in files.items())


def test_the_encoding_option_serves_what_declares_none_that_fits(vo, tmp_path):
    pages = {"a.html": b"\xe9", "b.html": b"<meta charset=utf-8>\xe9", "c.eml": b"To: b\n\n\xe9"}
    write_files(tmp_path, pages | {"d.html": "<meta charset=utf-8>é"})
    assert [each.text for each in vo.chunks(tmp_path, MODEL, encoding="cp1252")] == ["é"] * 4


def test_a_scanned_page_is_listed_and_a_slide_or_a_page_after_ocr_is_not(vo, saved):
    pages = line("One."), PICTURE + STAMP, PICTURE, f"{PICTURE} 3 Tr {line('Read by OCR.')}"
    problems = vo.scan(saved("a.pdf", pdf(*pages)), MODEL).problems
    assert [(each.row, each.rule) for each in problems] == [(2, "no_text"), (3, "no_text")]
    wide = pdf(PICTURE + line("Thank you", 40), PICTURE + STAMP, size="640 480")
    assert [each.row for each in vo.scan(saved("b.pdf", wide), MODEL).problems] == [2]


def test_a_picture_that_voyage_refuses_fails_for_a_multimodal_model(vo, saved):
    (reason,) = vo.scan(saved("a.svg", "<svg/>"), MULTIMODAL).failed.values()
    assert "Export it as PNG" in reason


@pytest.mark.parametrize("ending", [b"\n", b"\r\n"])
def test_a_mailbox_has_a_row_for_each_message(vo, saved, ending):
    messages = [
        message("One", "a\n\n>From here.\nFrom there on: no."),
        b"Subject: Two\n\ncaf\xe9 noir\n",
        b"To: bo\n\n",
        message("Four", html="<p>d", attachment=b"1"),
    ]
    path = saved("a.mbox", mailbox(messages).replace(b"\n", ending))
    assert [
        (each.row, each.text) for each in vo.chunks(path, MODEL, on_failure=lambda *_: None)
    ] == [
        (1, "One\n\na\n\nFrom here.\nFrom there on: no."),
        (4, "Four\n\nd"),
    ]
    problems = vo.scan(path, MODEL).problems
    assert [(each.row, each.rule) for each in problems] == [(2, "unreadable"), (3, "empty")]
    assert "message 2, is not valid utf-8" in problems[0].message


def test_a_large_mailbox_reads_in_parts_as_the_standard_library_wrote_it(vo, tmp_path):
    box = standard_mailbox.mbox(tmp_path / "a.mbox")
    attached = b"Content-Type: image/png\n\n" + (b"A" * 9_999 + b"\n") * 9
    for number in range(120):
        box.add(b"Subject: %d\n%s" % (number, attached if number % 6 else b"\nFrom me\n"))
    box.close()
    (tmp_path / "b.mbox.gz").write_bytes(gzip.compress((tmp_path / "a.mbox").read_bytes(), 1))
    expected = [(n + 1, str(n) if n % 6 else f"{n}\n\nFrom me") for n in range(120)]
    assert (tmp_path / "a.mbox").stat().st_size > 8 << 20
    assert [(each.row, each.text) for each in vo.chunks(tmp_path, MODEL)] == expected * 2


def test_a_file_that_crashes_its_library_fails_alone(vo, tmp_path, monkeypatch):
    monkeypatch.setattr(office, "_parse", hazards.crash)
    monkeypatch.setattr(mbox, "_parse", hazards.crash_on_boom)
    box = mailbox([message("One", "a"), message("Boom", "b"), message("Three", "c")])
    report = vo.scan(write_files(tmp_path, {"a.docx": WORD, "b.html": "b", "c.mbox": box}), MODEL)
    assert list(report.failed) == [str(tmp_path / "a.docx")]
    assert "crashed its reader" in report.failed[str(tmp_path / "a.docx")]
    assert [(each.row, "crashed" in each.message) for each in report.problems] == [(2, True)]
    assert report.total.usage["total_tokens"] == vo.count_tokens(
        ["b", "One\n\na", "Three\n\nc"], MODEL
    )


def test_input_past_a_limit_is_refused(vo, tmp_path, monkeypatch):
    monkeypatch.setattr(mbox, "MAX_MESSAGE_BYTES", 999)
    write_files(tmp_path, {"a.mbox": mailbox([message("One", "a " * 999)]), "b.docx": WORD})
    with (tmp_path / "b.docx").open("ab") as file:
        file.truncate(document.MAX_BYTES + 1)
    first, second = vo.scan(tmp_path, MODEL).failed.values()
    assert "has a message of over" in first and "over 500 MB, the limit" in second


def test_text_far_larger_than_its_file_is_refused(vo, saved):
    (reason,) = vo.scan(saved("a.epub", epub("a" * 17_000_000)), MODEL).failed.values()
    assert "over 16,000,000 characters" in reason


def test_without_the_library_office_files_fail_clearly(monkeypatch):
    monkeypatch.setitem(sys.modules, "anydoc", None)
    with pytest.raises(InvalidRequestError, match="needs firecrawl-anydoc"):
        office._parse(WORD, "utf-8")


def test_damage_anywhere_is_accounted_for(vo, tmp_path):
    sound = {"docx": WORD, "epub": BOOK, "pdf": pdf(STAMP), "eml": message("a", "b", "c", b"d")}
    files = {
        f"{number}.{extension}": damaged
        for extension, data in sound.items()
        for number, damaged in enumerate(mutations(data, 15))
    }
    report = vo.scan(write_files(tmp_path, files), MODEL)
    assert len(report.files) + len(report.failed) + len(report.skipped) == len(files)
    assert report.failed and not [
        each for each in report.failed.values() if "can't be read" in each
    ]


def test_the_examples_read_alike_in_an_archive_and_in_worker_processes(vo, tmp_path):
    folder = ROOT / "examples/corpus/documents"
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        for file in sorted(folder.iterdir()):
            archive.write(file, file.name)
    texts = [each.text for each in vo.chunks(folder, MODEL)]
    assert len(texts) == 7 and all("tea" in text.lower() for text in texts)
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        assert [each.text for each in vo.chunks(tmp_path, MODEL, executor=pool)] == texts


@pytest.mark.parametrize("name", ["docx", ".DOCX", "word"])
def test_format_takes_a_name_or_an_extension(vo, saved, name):
    assert [each.text for each in vo.chunks(saved("a", WORD), MODEL, format=name)] == [
        "One.\n\nTwo."
    ]


@pytest.mark.parametrize("name", ["unknown", "other", "msg", "svg"])
def test_format_takes_only_what_can_be_read(vo, saved, name):
    with pytest.raises(InvalidRequestError, match="Pass one of text, csv"):
        vo.scan(saved("a", "a"), MODEL, format=name)


def test_a_body_that_is_not_the_plain_part_is_still_read(vo, tmp_path):
    story = " ".join(["News of tea."] * 50)
    named = 'Subject: Hi\nContent-Disposition: inline; filename="body.txt"\n\nThe body.'
    write_files(
        tmp_path, {"a.eml": message("Hi", "View it online.", f"<p>{story}"), "b.eml": named}
    )
    assert [c.text for c in vo.chunks(tmp_path, MODEL)] == [f"Hi\n\n{story}", "Hi\n\nThe body."]


@pytest.mark.parametrize(
    ("texts", "scans", "complete"), [(1, 3, True), (4, 4, True), (3, 4, False)]
)
def test_a_mostly_scanned_pdf_leaves_the_report_incomplete(vo, saved, texts, scans, complete):
    report = vo.scan(saved("a.pdf", pdf_bytes(*["Words."] * texts, *[None] * scans)), MODEL)
    assert (len(report.files), report.complete) == (1, complete)
