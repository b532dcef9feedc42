"""Workbooks as tables."""

import datetime
from zipfile import ZipFile

import openpyxl
import pytest

from ..support.samples import shared_input

MODEL = "voyage-4"
TEAS = [["id", "Text"], [7, "Green tea"], [8, "Black tea"]]


@pytest.fixture
def workbook(tmp_path):
    def workbook(cells=(), **sheets):
        book = openpyxl.Workbook()
        book.remove(book.active)
        for name, rows in sheets.items():
            sheet = book.create_sheet(name)
            sheet.sheet_state = "hidden" if name == "Hidden" else "visible"
            for row in rows:
                sheet.append(row)
        for place, value in dict(cells).items():
            book.worksheets[0][place] = value
        book.save(tmp_path / "a.xlsx")
        return str(tmp_path / "a.xlsx")

    return workbook


def read(vo, path, **options):
    return [(c.text, c.row, c.field, c.record_id) for c in vo.chunks(path, MODEL, **options)]


def test_a_workbook_is_a_document_unless_fields_are_named(vo, workbook):
    path = workbook(Teas=TEAS)
    ((text, row, *_),) = read(vo, path)
    assert "Green tea" in text
    assert "Black tea" in text
    assert row is None
    assert read(vo, path, field="text", id_field="ID") == [
        ("Green tea", 2, "Text", "7"),
        ("Black tea", 3, "Text", "8"),
    ]


def test_rows_and_columns_are_numbered_as_the_sheet_shows_them(vo, workbook):
    path = workbook(Teas=[[], [None, "Our teas"], [], *([None, *row] for row in TEAS)])
    assert read(vo, path, field="text") == [
        ("Green tea", 5, "Text", None),
        ("Black tea", 6, "Text", None),
    ]
    assert "above its header in row 4" in vo.scan(path, MODEL, field="text").notes[path][0]
    assert read(vo, path, template="{#2}. {#3}", header_row=4)[0][:2] == ("7. Green tea", 5)
    assert read(vo, path, field="#3", header_row=0)[0][:2] == ("Text", 4)


def test_every_sheet_is_read_or_noted(vo, workbook):
    about = [["column", "meaning"], ["id", "its number"], ["text", "its name"]]
    path = workbook(A=TEAS, About=about, Blank=[], Hidden=TEAS, B=[["text"], ["Mint"]])
    assert [each[:3] for each in read(vo, path, field="text")] == [
        ("Green tea", 2, "A!Text"),
        ("Black tea", 3, "A!Text"),
        ("Mint", 2, "B!text"),
    ]
    hidden, lacking = vo.scan(path, MODEL, field="text").notes[path]
    assert "hidden sheet, 'Hidden'" in hidden
    assert "'About', passed over" in lacking
    assert "no column named 'body'" in vo.scan(path, MODEL, field="body").failed[path]
    failed = vo.scan(path, MODEL, field="text", id_field="id").failed
    assert "'B', that has no column named 'id'" in failed[path]


def test_values_are_as_a_person_sees_them(vo, workbook):
    shown = {
        "7": 7.0,
        "0.3": 0.1 + 0.2,
        "12345678901234": 12345678901234,
        "TRUE": True,
        "2027-01-02": datetime.datetime(2027, 1, 2),
        "2027-01-02 10:30:00": datetime.datetime(2027, 1, 2, 10, 30),
        "10:30:00": datetime.time(10, 30),
        "26:05:00": datetime.timedelta(hours=26, minutes=5),
        "007": "007",
    }
    path = workbook(A=[["n", "value"], *enumerate([*shown.values(), "#N/A", None])])
    assert [each[0] for each in read(vo, path, template="{value}")] == list(shown)
    problems = vo.scan(path, MODEL, template="{value}").problems
    assert [(each.row, each.rule) for each in problems] == [(11, "empty"), (12, "empty")]


def test_a_label_that_is_merged_down_belongs_to_each_row(vo, workbook):
    rows = [["Our teas"], ["Kind", "Tea"], ["Green", "Sencha"], [None, "Matcha"], [None, "Mint"]]
    path = workbook(Teas=rows)
    book = openpyxl.load_workbook(path)
    for cells in ("A1:B1", "A3:A4"):
        book.active.merge_cells(cells)
    book.save(path)
    texts = [each[0] for each in read(vo, path, template="{Kind}: {Tea}")]
    assert texts == ["Green: Sencha", "Green: Matcha", ": Mint"]


def test_a_range_from_row_0_and_an_east_asian_date_are_read(vo, workbook, tmp_path):
    path = workbook(Teas=[["day", "text"], [datetime.date(2026, 1, 2), "Good tea"]])
    with ZipFile(path) as old, ZipFile(tmp_path / "odd.xlsx", "w") as new:
        for name in old.namelist():
            part = old.read(name).replace(b'ref="A1:B2"', b'ref="A0:B2"')
            new.writestr(name, part.replace(b'<xf numFmtId="164"', b'<xf numFmtId="31"'))
    assert read(vo, tmp_path / "odd.xlsx", template="{day} {text}")[0][0] == "2026-01-02 Good tea"


@pytest.mark.parametrize(
    ("name", "template", "last"),
    [
        ("merged", "{Kind}: {Tea}", "Green: Matcha"),
        ("dim0", "{text}", "Weak tea"),
        ("cjkdate", "{#1}", "2026-01-02"),
    ],
)
def test_reference_inputs(vo, name, template, last):
    assert read(vo, shared_input(f"inputs/documents/{name}.xlsx"), template=template)[-1][0] == last


def test_an_opendocument_sheet_is_a_table_with_its_merged_cells(vo, tmp_path):
    def row(*cells):
        margin = '<table:table-cell table:number-columns-repeated="2"/>'
        return f"<table:table-row>{margin}{''.join(cells)}</table:table-row>"

    def cell(text, rows=1):
        start = f'<table:table-cell office:value-type="string" table:number-rows-spanned="{rows}">'
        return f"{start}<text:p>{text}</text:p></table:table-cell>"

    rows = [
        '<table:table-row table:number-rows-repeated="2"><table:table-cell/></table:table-row>',
        row(cell("Kind"), cell("Tea")),
        row(cell("Green", rows=2), cell("Sencha")),
        row("<table:covered-table-cell/>", cell("Matcha")),
        row("<table:table-cell/>", cell("Mint")),
    ]
    with ZipFile(tmp_path / "a.ods", "w") as book:
        book.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        book.writestr("META-INF/manifest.xml", "<manifest/>")
        sheet = f'<table:table table:name="Teas">{"".join(rows)}</table:table>'
        book.writestr("content.xml", f"<office:document-content>{sheet}</office:document-content>")
    found = [each[:2] for each in read(vo, tmp_path / "a.ods", template="{Kind}: {Tea}")]
    assert found == [("Green: Sencha", 4), ("Green: Matcha", 5), (": Mint", 6)]


def test_a_sparse_sheet_is_read_up_to_a_limit(vo, workbook):
    path = workbook({"B1048576": "Last"}, A=TEAS)
    assert read(vo, path, field="text")[-1][:2] == ("Last", 1_048_576)
    path = workbook({"XFD1048576": "Stray"}, A=TEAS)
    assert "stray cell" in vo.scan(path, MODEL, field="text").failed[path]


def test_a_web_page_saved_as_a_workbook_has_no_fields(vo, tmp_path):
    path = tmp_path / "a.xls"
    path.write_text("<html><table><tr><td>text<tr><td>Green tea</table></html>")
    assert "is no workbook" in vo.scan(path, MODEL, field="text").failed[str(path)]


def test_a_damaged_workbook_fails(vo, workbook):
    path = workbook(A=TEAS)
    with open(path, "r+b") as file:
        file.truncate(1_000)
    assert "damaged" in vo.scan(path, MODEL, field="text").failed[path]


@pytest.mark.parametrize("option", [{"field": "text"}, {"template": "{id}: {text}"}])
def test_a_formula_with_no_saved_result_is_unreadable(vo, workbook, option):
    path = workbook(Teas=[*TEAS, [9, '=A4&" tea"'], [None, "=B2"], ["=1+1", "Mint"]])
    report = vo.scan(path, MODEL, **option)
    rows = [4, 5] if "field" in option else [4, 5, 6]
    assert [problem.rule for problem in report.problems] == ["unreadable"] * len(rows)
    for row, problem in zip(rows, report.problems, strict=True):
        assert f"row {row}, has a formula with no saved result" in problem.message
    assert "no saved result" in vo.scan(path, MODEL).notes[path][0]


def test_a_formula_that_gave_an_empty_string_is_empty(vo, workbook, tmp_path):
    saved = tmp_path / "saved.xlsx"
    with ZipFile(workbook(Teas=[*TEAS, [9, '=""']])) as old, ZipFile(saved, "w") as new:
        for name in old.namelist():
            new.writestr(name, old.read(name).replace(b'<c r="B4">', b'<c r="B4" t="str">'))
    assert [each.rule for each in vo.scan(saved, MODEL, field="text").problems] == ["empty"]
    assert not vo.scan(saved, MODEL).notes
