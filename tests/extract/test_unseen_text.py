"""Text that a file's reader doesn't see is not sent."""

import email
import email.policy

import openpyxl

from ..support.documents import message
from ..support.finding import MODEL, outcome
from ..support.samples import write_files


def test_a_sheet_that_only_a_macro_can_unhide_is_passed_over(vo, tmp_path):
    book = openpyxl.Workbook()
    hidden = book.create_sheet("Salaries")
    hidden.sheet_state = "veryHidden"
    for sheet, text in (book.active, "Green tea"), (hidden, "Ann earns 90,000"):
        sheet["A1"], sheet["A2"] = "text", text
    book.save(path := tmp_path / "a.xlsx")
    assert [chunk.text for chunk in vo.chunks(path, MODEL, field="text")] == ["Green tea"]


def test_an_element_that_its_style_makes_invisible_is_left_out(vo, tmp_path):
    page = '<p>Green tea<p style="color: red; visibility: hidden">Draft'
    assert list(outcome(vo, write_files(tmp_path, {"a.html": page})).read.values()) == ["Green tea"]


def test_a_message_that_is_attached_is_no_part_of_the_body(vo, tmp_path):
    outer, attached = (
        email.message_from_bytes(each, policy=email.policy.default)
        for each in (message("Tea", "See this."), message("Salaries", "Ann earns 90,000"))
    )
    outer.add_attachment(attached)
    chunks = vo.chunks(write_files(tmp_path, {"a.eml": outer.as_bytes()}), MODEL)
    assert [chunk.text for chunk in chunks] == ["Tea\n\nSee this."]
    assert "has attachments" in str(chunks.report.notes)
