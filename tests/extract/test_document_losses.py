"""A document gives all of its text and nothing else, or the report says what it lacks."""

import base64
import io
import itertools
import random
import re
import zlib
from types import SimpleNamespace
from unittest.mock import ANY

import olefile
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pypdfium2 import PdfDocument

from voyage_tok.extract.documents import mail
from voyage_tok.extract.documents.office import compound, convert
from voyage_tok.extract.documents.pdf import file as pdf_file
from voyage_tok.extract.documents.pdf.damage import damage_in

from ..support.documents import (
    bare_word,
    binary_workbook,
    edited,
    epub,
    line,
    mailbox,
    members_of,
    message,
    old_word,
    old_workbook,
    open_document,
    pdf,
    run,
    shared_strings_workbook,
    slides,
    word_6,
    workbook,
    zipped,
)
from ..support.samples import mutations, shared_input, write_files

MODEL = "voyage-4"
HIDDEN, DELETED, IN_SYMBOL, BOLD = b"\x3c\x08\1", b"\0\x08\x81", b"\x4f\x4a\1\0", b"\x35\x08\1"
INSERTED_ALPHA = b"\x09\x6a\1\0\x61\xf0"
EMBEDDED = '<w:altChunk r:id="c"><w:altChunkPr/></w:altChunk>'
HIDING_STYLE = '<w:style w:type="{}" w:styleId="{}"><w:rPr><w:vanish/></w:rPr></w:style>'
HEIR = '<w:style w:styleId="{}"><w:basedOn w:val="Hint"/><w:rPr>{}</w:rPr></w:style>'
IN_HIDING_STYLE, UNLIKE_STYLE = b"\x30\x4a\2\0", b"\x3c\x08\x81"
PICTURE = (
    '<w:r><w:drawing><docPr descr="A pot" xmlns="http://schemas.openxmlformats.org/drawingml/2006/'
    'wordprocessingDrawing"/></w:drawing></w:r>'
)
SYMBOL_FONT = r"{\rtf1{\fonttbl{\f0 Arial;}{\f3\ftech\fcharset2 Symbol;}}\pard "
TEA_SHEET = shared_strings_workbook("Tea", "Unused")
CUT_MAIL = message("Tea", "Hot.", attachment=bytes(999))[:-99]
BASE64_MAIL = b"Subject: Tea\nContent-Transfer-Encoding: base64\n\n"
LONG_PAGE = zlib.compress("".join(line(f"Line {n * n}") for n in range(300)).encode())
FLIPPED = LONG_PAGE[:99] + bytes([LONG_PAGE[99] ^ 1]) + LONG_PAGE[100:]
NOISE = "BT /G 10 Tf 72 200 Td <%s> Tj ET " % ("00350048004900580003" * 9)


def paragraph(*runs, style=""):
    properties = f'<w:pPr><w:pStyle w:val="{style}"/></w:pPr>' if style else ""
    return f"<w:p>{properties}{''.join(runs)}</w:p>"


def row(text):
    return f"<w:tr><w:tc>{paragraph(run(text))}</w:tc></w:tr>"


def control(content):
    return f"<w:sdt><w:sdtPr><w:id/></w:sdtPr><w:sdtContent>{content}</w:sdtContent></w:sdt>"


def cell(text):
    return f"|  |\n| --- |\n| {text} |"


def renamed(package, rename):
    return zipped({rename(name): part for name, part in members_of(package).items()})


def without_cells(book):
    """With its cells in an element that no reader knows."""
    sheet = "xl/worksheets/sheet1.xml"
    return edited(book, sheet, lambda xml: xml.replace(b"sheetData", b"future"))


def filtered(data, filters):
    return data.replace(b"/FlateDecode", filters)


def with_object(content):
    """A page of text, and an object that nothing refers to."""
    return pdf(line("One.")).replace(b"\nxref", b"\n9 0 obj\n%s\nendobj\nxref" % content)


def with_stream(header, body):
    return with_object(b"<< %s >>\nstream\n%s\nendstream" % (header, body))


def flowed(body, delsp="yes"):
    return f"Content-Type: text/plain; charset=utf-8; format=flowed; delsp={delsp}\n\n{body}"


TEXTS = {
    "row in a content control.docx": (
        bare_word(f"<w:tbl>{row('Tea')}{control(control(row('Sencha')))}</w:tbl>"),
        "| Tea |\n| --- |\n| Sencha |",
    ),
    "furigana.docx": (
        bare_word(
            paragraph(
                f"<w:r><w:ruby><w:rt>{run('ちゃ')}</w:rt><w:rubyBase>{run('茶')}</w:rubyBase>"
                "</w:ruby></w:r>",
                run("をのむ"),
            )
        ),
        "茶をのむ",
    ),
    "symbols.docx": (
        bare_word(
            paragraph(
                '<w:r><w:t>3</w:t><w:noBreakHyphen/><w:t>5</w:t><w:sym w:char="F06D" '
                'w:font="Symbol"/><w:t>g</w:t><w:sym w:font="Wingdings" w:char="F0FE"/></w:r>',
                run("a\uf062&amp;", '<w:rFonts w:ascii="Symbol"/>'),
                run("a"),
            )
        ),
        "3-5µg☑αβ&a",
    ),
    "hidden.docx": (
        bare_word(
            "<w:p><w:pPr><w:rPr><w:vanish/></w:rPr></w:pPr>"
            + run("One.")
            + run("No.", "<w:vanish/>")
            + f"<w:sdt><w:sdtPr><w:rPr><w:vanish/></w:rPr></w:sdtPr><w:sdtContent>{run('.')}"
            + "</w:sdtContent></w:sdt>"
            + run("No.", '<w:rStyle w:val="Aside"/>')
            + run(" Two.", '<w:rPrChange w:id="1"><w:rPr><w:vanish/></w:rPr></w:rPrChange>')
            + "</w:p>"
            + paragraph(run("No."), run("Three.", '<w:vanish w:val="0"/>'), style="Hint"),
            HIDING_STYLE.format("character", "Aside") + HIDING_STYLE.format("paragraph", "Hint"),
        ),
        "One.. Two.\n\nThree.",
    ),
    "inherited style.docx": (
        bare_word(
            paragraph(run("No."), style="Heir") + paragraph(run("One."), style="Shown"),
            HIDING_STYLE.format("paragraph", "Hint")
            + HEIR.format("Heir", "")
            + HEIR.format("Shown", '<w:vanish w:val="0"/>'),
        ),
        "One.",
    ),
    "another prefix.docx": (
        edited(
            bare_word(paragraph(run("One w:"), run("No.", "<w:vanish/>"))),
            "word/document.xml",
            lambda xml: re.sub(rb"\bw(?=[:=][^<])", b"ns0", xml),
        ),
        "One w:",
    ),
    "described picture.docx": (
        bare_word(paragraph(PICTURE, run("Tea")) + paragraph(PICTURE, run(", hot"))),
        "A pot Tea\n\nA pot, hot",
    ),
    "character style.doc": (
        old_word("One", (" no", IN_HIDING_STYLE), (" two", IN_HIDING_STYLE + UNLIKE_STYLE), "\r"),
        "One two",
    ),
    "paragraph style.doc": (
        old_word("No", ("One", UNLIKE_STYLE), " no\r", paragraph_style=2),
        "One",
    ),
    "bold in mid-word.doc": (old_word("Gre", ("en", BOLD), "\r"), "Gre**en**"),
    "page header.rtf": (r"{\rtf1{\header\pard one two three four.\par}\pard Tea}", "Tea"),
    "styles.odt": (
        open_document(
            '<text:p text:style-name="Heir">no</text:p>'
            '<text:p>50 <text:span text:style-name="S">m</text:span>g</text:p>',
            '<style:style style:name="Heir" style:parent-style-name="H"/>'
            + "".join(
                f'<style:style style:name="{name}"><style:text-properties {value}/></style:style>'
                for name, value in [("H", 'text:display="none"'), ("S", 'style:font-name="Symbol"')]
            ),
        ),
        "50 µg",
    ),
    **{
        f"symbol as {role}.pptx": (
            edited(
                slides("m\uf062"),
                "ppt/slides/slide1.xml",
                lambda xml, role=role: xml.replace(
                    b"<a:t>", b'<a:rPr><a:%s typeface="Symbol"/></a:rPr><a:t>' % role.encode()
                ),
            ),
            shown,
        )
        for role, shown in [("latin", "- µβ"), ("sym", "- mβ")]
    },
    "unused string.xlsx": (TEA_SHEET, cell("Tea")),
    "word art.docx": (
        bare_word(paragraph('<w:r><w:pict><v:textpath on="t" string="Sale"/></w:pict></w:r>')),
        "Sale",
    ),
    **{
        f"embedded {kind}.docx": (
            bare_word(paragraph(run("Terms")) + EMBEDDED + paragraph(run("End")), embedded=body),
            "Terms\n\nRefunds\n\nEnd",
        )
        for kind, body in {
            "page": "<html><p>Refunds".encode("utf-16"),
            "archive": "MIME-Version: 1.0\nContent-Type: text/html\n\n<p>Refunds",
            "rtf": r"{\rtf1 Refunds}",
            "docx": bare_word(paragraph(run("Refunds"))),
            "text": "Refunds",
        }.items()
    },
    **{
        f"formats in {encoding}.doc": (
            old_word(
                "Pay ",
                ("ninety", BOLD + DELETED),
                "thirty",
                (" or 60\r", HIDDEN),
                ("(", INSERTED_ALPHA),
                ("m", IN_SYMBOL),
                'g \x13SYMBOL 179 \\f "Symbol" \\s 12\x14\x15\r',
                encoding=encoding,
            ),
            "Pay thirty\n\nαµg ≥",
        )
        for encoding in ("utf-16-le", "cp1252")
    },
    "text box.doc": (
        old_word("Menu\r", header="Draft\r", text_box="Closed\r\r"),
        "Menu\n\nClosed",
    ),
    "furigana.doc": (old_word("\x13EQ \\* jc2 \\o\\ad(\\s\\up 9(ちゃ),茶)\x15を\r"), "茶を"),
    "word 6.doc": (
        word_6(("Café ", b""), ("no", b"\x41\1"), ("no", b"\x55\1\x5c\1"), ("a\7b\7\7c\r", b"")),
        "Café a b\n\nc",
    ),
    "russian word 6.doc": (word_6(("Чай\r", b""), character_set=204, encoding="cp1251"), "Чай"),
    "stray star.rtf": (r"{\rtf1{\b0\*\cs7 Green}{\*\cs7 no} tea}", "Green tea"),
    "hidden and deleted.rtf": (
        r"{\rtf1\pard One{\deleted no\'e9{\b no}}{\v no{\plain  two}no}\v no\v0  C:\\v three}",
        r"One two C:\\v three",
    ),
    "raw picture.rtf": (r"{\rtf1\pard One {\pict\pngblip\bin7 \v abcd}two}", "One two"),
    "symbols.rtf": (
        SYMBOL_FONT + r"{\f3 m}g {\f3\u-3999\'61\'b3\f0 a} "
        r'{\field{\*\fldinst SYMBOL 98 \\f "Symbol"}{\fldrslt}}}',
        "µg α≥a β",
    ),
    "furigana.rtf": (
        r"{\rtf1{\field{\*\fldinst {EQ \\o(\\s\\up 9(}{cha}{),}{tea}{)}}{\fldrslt }} cup}",
        "tea cup",
    ),
    "hidden and furigana.odt": (
        open_document(
            '<text:p><text:span text:style-name="H">no</text:span><text:ruby><text:ruby-base>茶'
            "</text:ruby-base><text:ruby-text>ちゃ</text:ruby-text></text:ruby></text:p>",
            '<style:style style:name="H"><style:text-properties text:display="none"/>'
            "</style:style>",
        ),
        "茶",
    ),
    "text box.ods": (
        open_document(
            "<table:table table:name='A'><table:shapes><draw:custom-shape><text:p>Tea &amp;"
            "<text:s/>cake</text:p></draw:custom-shape></table:shapes></table:table>",
            kind="spreadsheet",
        ),
        "Tea & cake",
    ),
    "deleted slide.pptx": (
        edited(
            slides("Kept.", "Deleted."),
            "ppt/presentation.xml",
            lambda xml: re.sub(rb'<p:sldId id="257"[^>]*>', b"", xml),
        ),
        "- Kept.",
    ),
    "text box.xlsx": (workbook(None, text_box="Open\ndaily"), "Open\ndaily"),
    "hidden text box.xlsx": (workbook("Tea", text_box="No", is_box_hidden=True), cell("Tea")),
    "text box.xls": (
        old_workbook(7, objects=[(25, "A comment"), (6, "Open ", "毎日")]),
        cell(7) + "\n\nOpen 毎日",
    ),
    "printer's settings.xls": (old_workbook(7, records=b"\x4d\0\0\2" + bytes(512)), cell(7)),
    "built-in date.xls": (old_workbook(46_024, format_id=31), cell("2026-01-02")),
    "built-in date.xlsx": (
        edited(
            workbook(46_024, "mm-dd-yy"),
            "xl/styles.xml",
            lambda xml: xml.replace(b'numFmtId="14"', b'numFmtId="31"'),
        ),
        cell("2026-01-02"),
    ),
    "era.xlsx": (workbook(46_024, '[$-411]ggge"年"m"月"d"日"'), cell("2026-01-02")),
    "bare signs.xlsx": (workbook(46_024, "yyyy年m月d日"), cell("2026-01-02")),
    "no date.xlsx": (workbook(46_024, '0"日"'), cell("46024日")),
    "backslashes.xlsx": (renamed(TEA_SHEET, lambda name: name.replace("/", "\\")), cell("Tea")),
    "letter case.xlsx": (
        renamed(TEA_SHEET, lambda name: name.replace("sharedS", "SharedS")),
        cell("Tea"),
    ),
    "drop-down.pdf": (
        pdf(
            line("From:"),
            annotations=[
                "/Subtype /Widget /FT /Ch /Ff 131072 /T (a) /V (17) "
                "/Opt [[(16) (India)] [(17) (Kenya)]]"
            ],
        ),
        "From:\nKenya",
    ),
    "blank pages.pdf": (
        pdf(line("One."), "", "q Q", line("Two.")).replace(b"/Contents 6 0 R", b" " * 15),
        "One.\nTwo.",
    ),
    "palette.pdf": (with_object(b"[/Indexed /DeviceRGB 99 (\\)%s)]" % bytes(299)), "One."),
    "garbled picture.pdf": (with_stream(b"/Subtype /Image /Filter /FlateDecode", b"no"), "One."),
    "padded.pdf": (pdf(line("One.")) + bytes(999), "One."),
    "open stream.pdf": (pdf(zlib.compress(line("One.").encode())[:-4]), "One."),
    "self-closed.xhtml": (
        '<title/><script src="a.js"/><p>One.</p><script>no</script><textarea/>Two.',
        "One.\n\nTwo.",
    ),
    "closed twice.html": ("<script/>no</script>One.<script>'<script/>'; no</script>", "One."),
    "flowed.eml": (
        flowed("毎 \n朝  \nのむ\n> a \n> b \nc\n-- \nAnn"),
        "毎朝 のむ\n> ab \nc\n-- \nAnn",
    ),
    "flowed between words.eml": (flowed("green \ntea", delsp="no"), "green \ntea"),
    "rare kind of text.eml": ("Subject: Tea\nContent-Type: text/markdown\n\n# Hot", "Tea\n\n# Hot"),
}
# What is still counted, then the page and the cause of each problem.
GAPS = {
    "unknown feature.docx": (
        bare_word(paragraph(run("One."), f"<w:future>{run('Lost words')}</w:future>")),
        "One.",
        [(None, "in a form that isn't read")],
    ),
    "only an unknown feature.pptx": (
        edited(
            slides("Lost words"),
            "ppt/slides/slide1.xml",
            lambda xml: re.sub(rb"(</?p:)sp>", rb"\1future>", xml),
        ),
        None,
        [(None, "in a form that isn't read")],
    ),
    **{
        name: (data, text, [(None, "in a form that isn't read")])
        for name, (data, text) in {
            "chapter with no body.epub": (
                edited(
                    epub("<p>One.</p>", "<p>Lost words</p>"),
                    "1.xhtml",
                    lambda xml: xml.replace(b"body", b"future"),
                ),
                "One.",
            ),
            "unknown feature.rtf": (r"{\rtf1\pard One.{\*\future these are lost words}}", "One."),
            "shared strings.xlsx": (without_cells(TEA_SHEET), None),
            "inline strings.xlsx": (without_cells(workbook("Tea")), None),
            "unknown feature.ods": (
                open_document(
                    '<table:table><table:future><table:table-cell office:value-type="string">'
                    "<text:p>Lost</text:p></table:table-cell></table:future></table:table>",
                    kind="spreadsheet",
                ),
                None,
            ),
        }.items()
    },
    "lost embedded page.docx": (
        bare_word(paragraph(run("One.")) + EMBEDDED),
        "One.",
        [(None, "embedded part that is missing")],
    ),
    "zeroed page.pdf": (pdf(line("One."), bytes(99), ""), "One.", [(2, "damaged content")]),
    "binary page.pdf": (pdf(line("One."), "\1\2\3\xff"), "One.", [(2, "damaged content")]),
    "lost page.pdf": (
        pdf(line("One."), line("Two.")).replace(b"/Contents 6 0 R", b"/Contents 9 0 R"),
        "One.",
        [(2, "damaged content")],
    ),
    **{
        f"{name}.pdf": (data, "One.", [(None, "damaged content")])
        for name, data in {
            "hole in a dictionary": with_object(b"<< /Registry (Adobe) /W [%s] >>" % bytes(99)),
            "hole in LZW": with_stream(b"/Filter /LZWDecode", bytes(99)),
            "hole in commands": with_stream(b"", b"BI ID a EI (a) Tj " + bytes(99)),
            "flipped font": with_stream(b"/Length1 9 /Filter /FlateDecode", FLIPPED),
            "flipped objects": with_stream(b"/Type /ObjStm /N 3 /Filter /FlateDecode", FLIPPED),
        }.items()
    },
    "old line ends.pdf": (
        re.sub(rb"(obj|>>)\n", rb"\1\r", pdf(line("One."), LONG_PAGE[:-1] + b"?")),
        ANY,
        [(2, "damaged content")],
    ),
    "cut off.pdf": (pdf(line("One.")) + b"9 0 obj\n<< /Ty", "One.", [(None, "is cut off")]),
    "unmapped page.pdf": (pdf(NOISE, line("One.")), "One.", [(1, "no Unicode map")]),
    "cut off.eml": (CUT_MAIL, "Tea\n\nHot.", [(None, "is cut off")]),
    "cut in base64.eml": (BASE64_MAIL + base64.b64encode(b"Hot tea.")[:9], "Tea", [(None, "cut")]),
    "cut in a character.eml": (
        BASE64_MAIL + base64.b64encode("お茶".encode())[:6],
        "Tea",
        [(None, "is cut off")],
    ),
    "cut off.mbox": (mailbox([CUT_MAIL]), "Tea\n\nHot.", [(1, "is cut off")]),
}
FAILURES = {
    "unmapped.pdf": (pdf(NOISE), "no Unicode map"),
    "zeroed.pdf": (pdf(bytes(99)), "damaged content"),
    "95.ppt": (
        compound.packed({"PowerPoint Document": b"\3", "PersistentStorage Directory": b""}),
        "^is in the old format of PowerPoint 95",
    ),
    "4.ppt": (compound.packed({"PP40": b"\1"}), "^is in the old format of PowerPoint 95"),
    "2.doc": (b"\xdb\xa5\x2d\0" + bytes(999), "^is in the old format of an early Word"),
    "4.xls": (b"\x09\x04\x06\0" + bytes(999), "^is in the old format of Excel 4"),
    "hole.doc": (old_word("One", "\0" * 99, "two\r"), "a part of its text is missing"),
    **{
        name: (data, "a part of it is missing")
        for name, data in {
            "hole.rtf": r"{\rtf1 One " + "\0" * 512 + "two}",
            "hole.ppt": compound.packed({"PowerPoint Document": b"a" + bytes(512) + b"b"}),
            "hole in a sheet.xls": old_workbook(7, records=bytes(512)),
            "hole in strings.xls": old_workbook(7, records=b"\xfc\0\0\2" + bytes(512)),
        }.items()
    },
    "lost sheet.xls": (
        old_workbook(7).replace(b"\x09\x08\x10\0\0\6\x10\0", bytes(8)),
        "a sheet is missing",
    ),
}
NOTES = {
    "hidden.docx": "hidden text",
    "formats in cp1252.doc": "hidden text",
    "hidden and deleted.rtf": "hidden text",
    "hidden and furigana.odt": "hidden text",
    "hidden text box.xlsx": "hidden or filtered",
    "inherited style.docx": "hidden text",
    "paragraph style.doc": "hidden text",
}


def texts_of(vo, folder):
    chunks = vo.chunks(folder, MODEL, on_failure=lambda *_: None)
    return {chunk.path.rpartition("/")[2]: chunk.text for chunk in chunks}


@pytest.fixture(scope="module")
def drive(vo, tmp_path_factory):
    folder = tmp_path_factory.mktemp("losses")
    write_files(folder, {name: case[0] for name, case in (TEXTS | GAPS | FAILURES).items()})
    report = vo.scan(folder, MODEL)
    return SimpleNamespace(
        text=texts_of(vo, folder).get,
        failure=lambda name: report.failed.get(str(folder / name)),
        notes=lambda name: " ".join(report.notes.get(str(folder / name), ())),
        problems=lambda name: [each for each in report.problems if each.path == str(folder / name)],
    )


@pytest.mark.parametrize("name", TEXTS)
def test_an_ordinary_feature_is_read_rightly(drive, name):
    assert (drive.text(name), drive.failure(name), drive.problems(name)) == (
        TEXTS[name][1],
        None,
        [],
    )


@pytest.mark.parametrize("name", GAPS)
def test_text_that_we_did_not_get_is_listed_as_unreadable(drive, name):
    _, text, expected = GAPS[name]
    problems = drive.problems(name)
    assert drive.text(name) == text
    assert [(each.row, each.rule) for each in problems] == [(n, "unreadable") for n, _ in expected]
    assert all(cause in each.message for each, (_, cause) in zip(problems, expected, strict=True))


@pytest.mark.parametrize("name", FAILURES)
def test_a_file_that_gives_none_of_its_text_fails_with_the_true_cause(drive, name):
    assert re.search(FAILURES[name][1], drive.failure(name))


@pytest.mark.parametrize("name", NOTES)
def test_what_is_hidden_is_noted(drive, name):
    assert NOTES[name] in drive.notes(name)


@pytest.mark.parametrize("hidden", [None, "sheet", "row", "column"])
def test_what_a_binary_workbook_hides_is_noted(hidden):
    extraction = convert.parse(binary_workbook(hidden), "utf-8")
    assert "7" in extraction.text
    assert ("8" not in extraction.text) == bool(extraction.notes) == bool(hidden)


def test_words_that_the_library_drops_from_a_doc_are_missed(monkeypatch):
    monkeypatch.setattr("anydoc.to_markdown_bytes", lambda *_: "Green")
    assert convert.parse(old_word("Green\rBlack\r"), "utf-8").gaps
    assert not convert.parse(old_word("Green\r", ("Black\r", HIDDEN)), "utf-8").gaps


def test_a_page_that_is_damaged_part_way_or_partly_noise_keeps_its_text_and_is_listed():
    prose = line("Green tea is steamed, and black tea is left to darken in the air.")
    data = pdf(LONG_PAGE[:-200], prose + NOISE, LONG_PAGE)
    extraction = pdf_file.parse(data, len(data))
    assert [gap.page for gap in extraction.gaps] == [1, 2]
    assert extraction.text.startswith("Line 0") and "Green tea" in extraction.text


@given(st.lists(st.sampled_from(["", " ", "Tea", "Green tea"]), min_size=1, max_size=6))
@settings(max_examples=40)
def test_each_page_starts_where_its_text_does(pages):
    data = pdf(*map(line, pages))
    extraction = pdf_file.parse(data, len(data))
    edges = [*extraction.page_starts, len(extraction.text)]
    found = [extraction.text[start:end] for start, end in itertools.pairwise(edges)]
    assert [text.removesuffix("\n") for text in found] == [page.strip() for page in pages]


@pytest.mark.parametrize("junk", [b"", b"junk!" * 9, b"uuuuu"])
@pytest.mark.parametrize("spaces", range(4))
def test_a_stream_in_ascii85_is_checked_too(junk, spaces):
    content = line("One.").encode() + b"\n" * 999 + bytes(8) + b" " * spaces
    stored = base64.a85encode(zlib.compress(content, 0), wrapcol=72) + b"~>"
    stored = stored[:511] + junk + stored[511 + len(junk) :]
    data = filtered(pdf(stored), b"[/ASCII85Decode /FlateDecode]")
    assert [gap.page for gap in damage_in(PdfDocument(data), data, [])] == [1] * bool(junk)


def test_a_multipart_message_that_is_cut_anywhere_in_its_body_says_so():
    whole = message("Tea", "お茶 " * 40, "<p>" + "お茶 " * 40, cte="base64")
    for end in range(whole.index(b"text/plain"), len(whole) - 3):
        extraction = mail.parse(whole[:end], "utf-8")
        assert extraction.gaps and "44GK" not in extraction.text


@given(st.lists(st.integers(0, 20_000), min_size=1, max_size=4) | st.just([4_200_000, 1]))
@settings(max_examples=25)
def test_another_reader_finds_the_streams_that_were_packed(sizes):
    streams = {
        f"S{'s' * (n % 2)}{n}": random.Random(n).randbytes(size) for n, size in enumerate(sizes)
    }
    file = olefile.OleFileIO(io.BytesIO(compound.packed(streams)), olefile.DEFECT_INCORRECT)
    for name, stream in streams.items():
        assert file.openstream(name).read(len(stream)) == stream


def test_damage_to_an_old_file_gets_a_clear_reason(vo, tmp_path):
    names = "formats in cp1252.doc", "word 6.doc", "text box.xls", "symbols.rtf"
    files = {
        f"{number} {name}": damaged
        for name in names
        for number, damaged in enumerate(mutations(as_bytes(TEXTS[name][0]), 25))
    }
    failed = vo.scan(write_files(tmp_path, files), MODEL).failed
    assert failed and not [reason for reason in failed.values() if "can't be read" in reason]


def as_bytes(content):
    return content.encode() if isinstance(content, str) else content


def test_reference_documents(vo):
    folder = shared_input("inputs/documents")
    texts = texts_of(vo, [path for path in folder.iterdir() if path.is_file()])
    right = {
        "sdtrow.docx": "| Sencha | nine |",
        "altchunk.docx": "Refunds are paid",
        "altchunk_mht.docx": "Refunds are paid",
        "ruby.docx": "緑茶を毎朝のむ。",
        "sym.docx": "pages 3-5\\\ndose 50 µg",
        "tracked.doc": "Pay in thirty days",
        "textbox.doc": "Closed on Mondays",
        "textbox.xlsx": "Refunds are paid",
        "star.rtf": "Green tea",
        "cjkdate.xlsx": "2026-01-02",
        "combo.pdf": "Kenya",
        "script.xhtml": "Refunds are paid",
        "flowed.eml": "毎朝",
    }
    assert {name: texts[name] for name, part in right.items() if part not in texts[name]} == {}
    assert texts["vanish.docx"] == "Our offer is 90."
    report = vo.scan([folder / "nomap.pdf", folder / "corrupt_page.pdf"], MODEL)
    assert list(report.failed) == [str(folder / "nomap.pdf")]
    assert [(each.row, each.rule) for each in report.problems] == [(2, "unreadable")]
