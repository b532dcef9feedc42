"""Get what was filled in on a page of a PDF, which PDFium leaves out of the page's text."""

import ctypes
from collections.abc import Callable, Iterator
from typing import Any

from pypdfium2 import PdfPage, raw

_PASSWORD_FLAG = 1 << 13


def filled_in(page: PdfPage) -> Iterator[str]:
    """Give the values of a page's form fields, and what was typed onto it."""
    for index in range(raw.FPDFPage_GetAnnotCount(page)):
        annotation = raw.FPDFPage_GetAnnot(page, index)
        value = _shown_text(page.formenv, annotation)
        raw.FPDFPage_CloseAnnot(annotation)
        if value.strip():
            yield value.replace("\r\n", "\n").replace("\r", "\n")


def _shown_text(form: Any, annotation: Any) -> str:
    if raw.FPDFAnnot_GetFlags(annotation) & raw.FPDF_ANNOT_FLAG_HIDDEN:
        return ""
    subtype = raw.FPDFAnnot_GetSubtype(annotation)
    if subtype == raw.FPDF_ANNOT_FREETEXT:
        return _entry(annotation, b"Contents")
    return _field_value(form, annotation) if subtype == raw.FPDF_ANNOT_WIDGET else ""


def _field_value(form: Any, field: Any) -> str:
    kind = raw.FPDFAnnot_GetFormFieldType(form, field) if form else -1
    # Merging documents can leave a field out of the form's own list.
    if kind < 0:
        is_text_field = _entry(field, b"FT") == "Tx"
        return _entry(field, b"V") if is_text_field else ""
    if kind in (raw.FPDF_FORMFIELD_COMBOBOX, raw.FPDF_FORMFIELD_LISTBOX) and (
        labels := _chosen_labels(form, field)
    ):
        return "\n".join(labels)
    if kind in (raw.FPDF_FORMFIELD_CHECKBOX, raw.FPDF_FORMFIELD_RADIOBUTTON):
        is_shown = raw.FPDFAnnot_IsChecked(form, field)
    else:
        is_shown = not raw.FPDFAnnot_GetFormFieldFlags(form, field) & _PASSWORD_FLAG
    return _string(raw.FPDFAnnot_GetFormFieldValue, form, field) if is_shown else ""


def _chosen_labels(form: Any, field: Any) -> list[str]:
    """Give what a list or a drop-down shows. Its value is often only a code, such as 17."""
    return [
        _string(raw.FPDFAnnot_GetOptionLabel, form, field, index)
        for index in range(raw.FPDFAnnot_GetOptionCount(form, field))
        if raw.FPDFAnnot_IsOptionSelected(form, field, index)
    ]


def _entry(annotation: Any, key: bytes) -> str:
    """Give a string of an annotation's own dictionary."""
    return _string(raw.FPDFAnnot_GetStringValue, annotation, key)


def _string(function: Callable[..., int], *arguments: object) -> str:
    """Call one of PDFium's getters of UTF-16: first for the size, then to fill a buffer."""
    size = function(*arguments, None, 0)
    buffer = (ctypes.c_ushort * (size // 2))()
    function(*arguments, buffer, size)
    return bytes(buffer)[:-2].decode("utf-16-le", "replace")
