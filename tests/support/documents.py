"""Small documents of each format."""

import io
import struct
import zipfile
import zlib
from email.message import EmailMessage
from itertools import accumulate

from voyage_tok.extract.documents.office import compound

from .samples import image_bytes

_ODF = "urn:oasis:names:tc:opendocument:xmlns"
_LINKS = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"


def _saved(document):
    document.save(out := io.BytesIO())
    return out.getvalue()


def zipped(members):
    with zipfile.ZipFile(out := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return out.getvalue()


def edited(package, name, edit):
    """With one member changed, or left out if `edit` gives None."""
    members = members_of(package)
    members[name] = edit(members[name])
    return zipped({each: content for each, content in members.items() if content is not None})


def word(*paragraphs, picture=False):
    import docx

    document = docx.Document()
    for paragraph in paragraphs:
        document.add_paragraph(paragraph)
    if picture:
        document.add_picture(io.BytesIO(image_bytes(30, 30)))
    return _saved(document)


def slides(*texts):
    import pptx

    deck = pptx.Presentation()
    for text in texts:
        deck.slides.add_slide(deck.slide_layouts[1]).placeholders[1].text = text
    return _saved(deck)


def open_document(body, styles="", kind="text"):
    names = " ".join(
        f'xmlns:{prefix}="{_ODF}:{prefix.replace("draw", "drawing")}:1.0"'
        for prefix in ("office", "text", "style", "table", "draw")
    )
    content = (
        f"<office:document-content {names}><office:automatic-styles>{styles}"
        f"</office:automatic-styles><office:body><office:{kind}>{body}</office:{kind}>"
        "</office:body></office:document-content>"
    )
    media_type = f"application/vnd.oasis.opendocument.{kind}"
    return zipped({"mimetype": media_type, "content.xml": content})


def epub(*chapters):
    numbers = range(len(chapters))
    items = "".join(
        f'<item id="c{n}" href="{n}.xhtml" media-type="application/xhtml+xml"/>' for n in numbers
    )
    spine = "".join(f'<itemref idref="c{n}"/>' for n in numbers)
    page = '<html xmlns="http://www.w3.org/1999/xhtml"><body>{}</body></html>'
    return zipped(
        {
            "mimetype": "application/epub+zip",
            "META-INF/container.xml": (
                '<container xmlns="urn:oasis:names:tc:opendocument:xmlns:container">'
                '<rootfiles><rootfile full-path="book.opf"/></rootfiles></container>'
            ),
            "book.opf": (
                '<package xmlns="http://www.idpf.org/2007/opf">'
                f"<manifest>{items}</manifest><spine>{spine}</spine></package>"
            ),
            **{f"{n}.xhtml": page.format(chapters[n]) for n in numbers},
        }
    )


def message(subject, plain=None, html=None, attachment=None, **encoding):
    mail = EmailMessage()
    mail["From"], mail["To"], mail["Subject"] = "ann@example.com", "bo@example.com", subject
    if plain is not None:
        mail.set_content(plain, **encoding)
    if html is not None:
        (mail.set_content if plain is None else mail.add_alternative)(html, "html", **encoding)
    if attachment is not None:
        mail.add_attachment(attachment, "application", "octet-stream", filename="a.bin")
    return mail.as_bytes()


def mailbox(messages):
    return b"".join(b"From ann Sat Jan  2 09:00:00 2027\n%s\n" % each for each in messages)


PICTURE = "q 612 0 0 792 0 0 cm BI /W 1 /H 1 /CS /G /BPC 8 ID a EI Q "


def line(text, size=10):
    return f"BT /F {size} Tf 72 300 Td ({text}) Tj ET "


def pdf(*pages, size="612 792", annotations=(), trailer="", catalog=""):
    """Each page is its drawing commands, or as bytes its compressed stream.

    The `annotations` go on the first. The font /G has no map to Unicode.
    """
    fonts = (
        "/F << /Type /Font /Subtype /Type1 /BaseFont /Helvetica >> "
        "/G << /Type /Font /Subtype /Type0 /BaseFont /Glyphs /Encoding /Identity-H "
        "/DescendantFonts [<< /Type /Font /Subtype /CIDFontType2 /BaseFont /Glyphs "
        "/CIDSystemInfo << /Registry (Adobe) /Ordering (Identity) /Supplement 0 >> >>] >> "
        "/C << /Type /Font /Subtype /Type0 /BaseFont /SimSun /Encoding /GBK-EUC-H "
        "/DescendantFonts [<< /Type /Font /Subtype /CIDFontType2 /BaseFont /SimSun "
        "/CIDSystemInfo << /Registry (Adobe) /Ordering (GB1) /Supplement 2 >> >>] >>"
    )
    marks = " ".join(f"{3 + n} 0 R" for n in range(len(annotations)))
    kids = " ".join(f"{3 + len(annotations) + 2 * n} 0 R" for n in range(len(pages)))
    form = f"/AcroForm << /Fields [{marks}] >>" if annotations else ""
    objects = [
        f"<< /Type /Catalog /Pages 2 0 R {form} {catalog} >>",
        f"<< /Type /Pages /Kids [{kids}] /Count {len(pages)} >>",
        *(f"<< /Type /Annot /Rect [9 9 99 99] {each} >>" for each in annotations),
    ]
    for drawn in pages:
        stream = drawn if isinstance(drawn, bytes) else zlib.compress(drawn.encode("latin-1"), 1)
        packed = stream.decode("latin-1")
        objects += [
            f"<< /Type /Page /Parent 2 0 R /MediaBox [0 0 {size}] /Annots [{marks}] "
            f"/Contents {len(objects) + 2} 0 R /Resources << /Font << {fonts} >> >> >>",
            f"<< /Length {len(packed)} /Filter /FlateDecode >>\nstream\n{packed}\nendstream",
        ]
        marks = ""
    body, table = "%PDF-1.4\n", f"xref\n0 {len(objects) + 1}\n0000000000 65535 f \n"
    for number, content in enumerate(objects, 1):
        table += f"{len(body):010} 00000 n \n"
        body += f"{number} 0 obj\n{content}\nendobj\n"
    end = f"trailer\n<< /Size {len(objects) + 1} /Root 1 0 R {trailer} >>\nstartxref\n{len(body)}"
    return f"{body}{table}{end}\n%%EOF\n".encode("latin-1")


def run(text, properties=""):
    return f'<w:r><w:rPr>{properties}</w:rPr><w:t xml:space="preserve">{text}</w:t></w:r>'


def bare_word(body, styles="", embedded=None):
    """A .docx of this XML. An `embedded` file has the id "c"."""
    names = (
        'xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main" '
        f'xmlns:r="{_LINKS}" xmlns:v="urn:schemas-microsoft-com:vml"'
    )
    members = {
        "word/document.xml": f"<w:document {names}><w:body>{body}</w:body></w:document>",
        "word/styles.xml": f"<w:styles {names}>{styles}</w:styles>",
        "word/_rels/document.xml.rels": _links(c=("aFChunk", "/word/c.dat")),
    }
    return zipped(members | ({"word/c.dat": embedded} if embedded else {}))


def _links(**links):
    listed = "".join(
        f'<Relationship Id="{key}" Type="{_LINKS}/{kind}" Target="{target}"/>'
        for key, (kind, target) in links.items()
    )
    space = "http://schemas.openxmlformats.org/package/2006/relationships"
    return f'<Relationships xmlns="{space}">{listed}</Relationships>'


def members_of(package):
    with zipfile.ZipFile(io.BytesIO(package)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def workbook(value, number_format="General", text_box=None, is_box_hidden=False):
    """An .xlsx of one cell. A text box goes on a second sheet."""
    import openpyxl

    book = openpyxl.Workbook()
    book.active["A1"] = value
    book.active["A1"].number_format = number_format
    if not text_box:
        return _saved(book)
    book.create_sheet().sheet_state = "hidden" if is_box_hidden else "visible"
    lines = "".join(f"<a:p><a:r><a:t>{line}</a:t></a:r></a:p>" for line in text_box.split("\n"))
    shape = f"<sp><txBody>{lines}</txBody></sp>"
    drawing = f'<wsDr xmlns:a="urn:a"><Choice>{shape}</Choice><Fallback>{shape}</Fallback></wsDr>'
    added = {
        "xl/worksheets/_rels/sheet2.xml.rels": _links(d=("drawing", "../drawings/drawing1.xml")),
        "xl/drawings/drawing1.xml": drawing,
    }
    return zipped(members_of(_saved(book)) | added)


def shared_strings_workbook(*strings):
    """An .xlsx as Excel saves it, whose one cell names the first of a list of strings."""
    space = 'xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main"'
    listed = "".join(f"<si><t>{text}</t></si>" for text in strings)
    return zipped(
        {
            "_rels/.rels": _links(b=("officeDocument", "xl/workbook.xml")),
            "xl/workbook.xml": (
                f'<workbook {space} xmlns:r="{_LINKS}"><sheets><sheet name="A" r:id="a"/></sheets>'
                "</workbook>"
            ),
            "xl/_rels/workbook.xml.rels": _links(
                a=("worksheet", "worksheets/sheet1.xml"), s=("sharedStrings", "sharedStrings.xml")
            ),
            "xl/worksheets/sheet1.xml": (
                f'<worksheet {space}><sheetData><row r="1"><c r="A1" t="s"><v>0</v></c></row>'
                "</sheetData></worksheet>"
            ),
            "xl/sharedStrings.xml": f"<sst {space}>{listed}</sst>",
        }
    )


def _record(kind, body=b""):
    return struct.pack("<HH", kind, len(body)) + body


def old_workbook(number, format_id=0, objects=(), is_hidden=False, records=b""):
    """An .xls of `records` and a cell. Each of `objects` is a kind and the pieces of a text."""

    def begin(kind):
        return _record(0x809, struct.pack("<HH12x", 0x600, kind))

    def book(sheet_start):
        sheet = struct.pack("<IBB", sheet_start, is_hidden, 0) + b"\1\0A"
        style = struct.pack("<HH16x", 0, format_id)
        return begin(5) + _record(0xE0, style) + _record(0x85, sheet) + _record(0x0A)

    sheet = begin(0x10) + records + _record(0x203, struct.pack("<HHHd", 0, 0, 0, number))
    for kind, *pieces in objects:
        sheet += _record(0x5D, struct.pack("<HHH20x", 0x15, 0x12, kind))
        sheet += _record(0x1B6, struct.pack("<10xH6x", sum(map(len, pieces))))
        sheet += b"".join(_record(0x3C, b"\1" + piece.encode("utf-16-le")) for piece in pieces)
        sheet += _record(0x3C, bytes(16))
    return compound.packed({"Workbook": book(len(book(0))) + sheet + _record(0x0A)})


def binary_workbook(hidden=None):
    """An .xlsb of two one-cell sheets. Its second "sheet", "row" or "column" may be hidden."""

    def record(kind, body=b""):
        return kind + bytes([len(body)]) + body

    def string(text):
        return struct.pack("<I", len(text)) + text.encode("utf-16-le")

    members, book = {}, b""
    for number, hides in enumerate([None, hidden]):
        state = struct.pack("<II", hides == "sheet", number + 1)
        book += record(b"\x9c\1", state + string(f"s{number}") + string(f"S{number}"))
        members[f"xl/worksheets/sheet{number}.bin"] = (
            record(b"\x3c", struct.pack("<4IH", 0, 0, 2_340, 0, hides == "column"))
            + record(b"\0", struct.pack("<IIHxBxI8x", 0, 0, 300, 0x10 * (hides == "row"), 1))
            + record(b"\5", struct.pack("<IId", 0, 0, 7 + number))
        )
    links = {f"s{n}": ("worksheet", f"worksheets/sheet{n}.bin") for n in range(2)}
    members["xl/_rels/workbook.bin.rels"] = _links(**links)
    members["_rels/.rels"] = _links(b=("officeDocument", "xl/workbook.bin"))
    return zipped(members | {"xl/workbook.bin": record(b"\x83\1") + book})


def _page_of_formats(runs, width):
    """The page that gives each of `runs` its formats, if their text starts at byte 1,024."""
    edges = list(accumulate((len(text) * width for text, _ in runs), initial=1_024))
    page = bytearray(struct.pack(f"<{len(edges)}I", *edges).ljust(512, b"\0"))
    for number, (_, formats) in enumerate(runs):
        at = 128 + 32 * number
        page[4 * len(edges) + number] = at // 2
        page[at : at + 1 + len(formats)] = bytes([len(formats)]) + formats
    page[-1] = len(runs)
    return bytes(page), struct.pack("<II", edges[0], edges[-1])


def old_word(*runs, header="", text_box="", encoding="utf-16-le", paragraph_style=0):
    """A .doc whose body is `runs`: texts, or pairs of a text and its formats as stored.

    Style 1 hides its text, and style 2 inherits from it.
    """
    runs = [(each, b"") if isinstance(each, str) else each for each in runs]
    body = "".join(text for text, _ in runs)
    text, width = body + header + text_box, len("a".encode(encoding))
    page, edges = _page_of_formats(runs, width)
    names = (f"{name}\0".encode("utf-16-le") for name in ("Arial", "Symbol"))
    styles = struct.pack("<HH", 2, 3) + b"\0\0" + b"\7\0\0\0\xf1\xff\x3c\x08\1" + b"\4\0\0\0\x11\0"
    paragraphs = (edges + b"\x40").ljust(128, b"\0") + struct.pack("<BH", 2, paragraph_style)
    structures = {
        0xA2: styles,
        0x102: edges + struct.pack("<I", 5),
        0xFA: edges + struct.pack("<I", 4),
        0x112: b"\2\0\0\0" + b"".join(bytes([39 + len(name), *bytes(39)]) + name for name in names),
        0x1A2: struct.pack(
            "<BIII2xI2x", 2, 16, 0, len(text), 1_024 if width == 2 else 2_048 | 1 << 30
        ),
    }
    main, table = bytearray(b"\xec\xa5".ljust(1_024, b"\0")), b""
    struct.pack_into("<7I", main, 0x4C, len(body), 0, len(header), 0, 0, 0, len(text_box))
    for at, stored in structures.items():
        struct.pack_into("<II", main, at, len(table), len(stored))
        table += stored
    main += text.encode(encoding).ljust(1_024, b"\0") + page + paragraphs.ljust(511, b"\0") + b"\1"
    return compound.packed({"WordDocument": bytes(main), "0Table": table})


def word_6(*runs, character_set=0, encoding="cp1252"):
    """A .doc of Word 6, whose body is pairs of a text and its formats as stored."""
    text = "".join(text for text, _ in runs)
    page, edges = _page_of_formats(runs, 1)
    main = bytearray(b"\xdc\xa5".ljust(1_024, b"\0"))
    main += text.encode(encoding).ljust(1_024, b"\0") + page
    struct.pack_into("<I", main, 0x18, 1_024)
    struct.pack_into("<I", main, 0x34, len(text))
    font = bytes([0, 0, 11, 0, 0, 0, character_set, 0]) + b"Arial\0"
    for at, stored in {0xB8: edges + b"\4\0", 0xD0: font}.items():
        struct.pack_into("<II", main, at, len(main), len(stored))
        main += stored
    return compound.packed({"WordDocument": bytes(main)})
