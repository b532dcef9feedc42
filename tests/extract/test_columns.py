"""Which column is the text, and the options that say so."""

import base64
import csv
import hashlib
import io
import uuid

import pytest

from voyage_tok.error import InvalidRequestError

from ..support.datasets import lines, parquet, read_span, spans_of

MODEL = "voyage-4"


def digest(n):
    return hashlib.sha256(bytes([n])).digest()


NEVER_TEXT = {
    "uuid": lambda n: uuid.UUID(bytes=digest(n)[:16]),
    "guid": lambda n: f"{{{uuid.UUID(bytes=digest(n)[:16])}}}".upper(),
    "object id": lambda n: digest(n).hex()[:24],
    "wrapped object id": lambda n: f'ObjectId("{digest(n).hex()[:24]}")',
    "hash": lambda n: f"sha256:{digest(n).hex()}",
    "short hash": lambda n: digest(n).hex()[:8],
    "url": lambda n: f"https://example.com/{'long/' * 20}?page={n}",
    "bare url": lambda n: f"www.example.com/{n}",
    "mail": lambda n: f"first.last{n}@example.co.uk",
    "path": lambda n: f"/srv/files/report{n}",
    "relative path": lambda n: f"docs/Annual report {n}.pdf",
    "windows path": lambda n: rf"C:\Users\Jo Doe\notes {n}.docx",
    "file name": lambda n: f"IMG_{n}.jpg",
    "mail date": lambda n: f"Mon, {n + 1} Feb 2027 10:00:00 GMT",
    "long date": lambda n: f"Wednesday, September {n + 4}th, 2027 at 10:00:00 PM PST",
    "chinese date": lambda n: f"2027年1月{n + 1}日",
    "base64": lambda n: base64.b64encode(digest(n)[:30]).decode(),
    "short base64": lambda n: base64.b64encode(digest(n)[:8]).decode(),
    "wrapped base64": lambda n: base64.encodebytes(digest(n) * 200).decode(),
    "data url": lambda n: f"data:image/png;base64,{base64.b64encode(digest(n)).decode()}",
    "vector": lambda n: str([n / 7, -1e-9] * 500),
}


def write(path, rows):
    with path.open("w", newline="") as file:
        csv.writer(file).writerows(rows)
    return path


@pytest.mark.parametrize("kind", NEVER_TEXT)
def test_references_are_never_chosen_as_the_text(vo, tmp_path, kind):
    values = list(map(NEVER_TEXT[kind], range(8)))
    alone = write(tmp_path / "a.csv", [("n", "text"), *enumerate(values)])
    assert "no text column" in vo.scan(alone, MODEL).skipped[str(alone)]
    beside = write(tmp_path / "b.csv", [("text", "x"), *((value, "Tea") for value in values)])
    assert [chunk.text for chunk in vo.chunks(beside, MODEL)] == ["Tea"] * 8


@pytest.mark.parametrize(
    "text",
    [
        "東京は日本の首都です。",
        "Donaudampfschifffahrtsgesellschaft",
        "getElementsByTagName",
        "See https://example.com",
        "https://example.com is down",
        "either/or",
        "/* a comment */ return a.b",
        "May I have 2?",
        "defaced",
    ],
)
def test_text_that_resembles_a_reference_is_text(vo, tmp_path, text):
    path = write(tmp_path / "a.csv", [("n", "x"), (1, text)])
    assert [chunk.text for chunk in vo.chunks(path, MODEL)] == [text]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"template": "{a}", "field": "a"}, "not both"),
        ({"template": "title {{body}}"}, "names no field"),
        ({"template": ""}, "names no field"),
        ({"template": "{a} {b"}, "unmatched '{' at character 5"),
        ({"template": "a} {b}"}, "unmatched '}' at character 2"),
        ({"template": "{a} {}"}, "no name at character 5"),
        ({"template": ["{a}"]}, "Pass a string"),
        ({"id_field": ["a"]}, "name of one field"),
        ({"separator": "||"}, "one character"),
        ({"separator": '"'}, "no quote"),
        ({"header_row": -1}, "0 or more"),
    ],
)
def test_a_wrong_option_is_refused_before_any_file_is_read(vo, tmp_path, options, cause):
    with pytest.raises(InvalidRequestError, match=cause):
        vo.scan(tmp_path, MODEL, **options)


SENTENCE = "The parcel arrived late and wet"
SPARSE = {
    "every other": ["N/A", SENTENCE] * 75,
    "among links": ["https://example.com/a", "Arrived late"] * 75,
    "chinese": ["-", "包裹到得太晚了。", "-", "-"] * 25,
    "chinese among numbers": (["7"] * 9 + ["包裹到得太晚了。"]) * 20,
    "rare": (["N/A"] * 49 + [SENTENCE]) * 20,
    "rare among links": (["https://example.com/a"] * 99 + [SENTENCE]) * 10,
}
KINDS = ["csv", "jsonl", "parquet"]


def table(folder, kind, **columns):
    path, rows = folder / f"a.{kind}", list(zip(*columns.values(), strict=True))
    if kind == "csv":
        return write(path, [list(columns), *rows])
    records = [dict(zip(columns, row, strict=True)) for row in rows]
    path.write_bytes(parquet(records) if kind == "parquet" else lines(records).encode())
    return path


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("case", SPARSE)
def test_text_among_other_values_is_text(vo, tmp_path, kind, case):
    texts = SPARSE[case]
    path = table(tmp_path, kind, n=range(len(texts)), x=texts)
    assert [chunk.text for chunk in vo.chunks(path, MODEL)] == texts
    path = table(tmp_path, kind, category=["Home and garden"] * len(texts), x=texts)
    assert "more than one text column: 'category', 'x'" in vo.scan(path, MODEL).failed[str(path)]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("filler", ["", "N/A", "7", "https://example.com/a"])
@pytest.mark.parametrize("before", [50, 6_000])
def test_a_table_with_text_in_any_row_is_not_skipped(vo, tmp_path, kind, filler, before):
    path = table(tmp_path, kind, n=range(before), x=[filler] * before)
    assert "no text column" in vo.scan(path, MODEL).skipped[str(path)]
    path = table(tmp_path, kind, n=range(before + 1), x=[filler] * before + [SENTENCE])
    if failed := vo.scan(path, MODEL).failed:
        assert "'x'" in failed[str(path)]
        assert "--field" in failed[str(path)]
    else:
        assert list(vo.chunks(path, MODEL))[-1].text == SENTENCE


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("blank", ["", "N/A"])
def test_a_column_that_starts_blank_is_watched(vo, tmp_path, kind, blank):
    def scan(late):
        path = table(tmp_path, kind, title=["A title"] * 1_201, body=[blank] * 1_200 + [late])
        report = vo.scan(path, MODEL)
        return report.failed.get(str(path)), " ".join(report.notes.get(str(path), []))

    assert "'title', and in later" in scan(SENTENCE)[0]
    for late in ("Fragile", "7"):
        failure, notes = scan(late)
        assert (failure, "'body'" in notes) == (None, late == "Fragile")


def test_a_samples_spans_watch_blank_columns_too():
    data = ("title,body\n" + "A title,\n" * 2_000 + f"A title,{SENTENCE}\n" * 2_000).encode()
    spans = spans_of("csv", data, 5_000, sample=True)
    assert read_span("csv", io.BytesIO(data), spans[0], sample=True)[0][0] == (2, "A title")
    with pytest.raises(InvalidRequestError, match="later rows 'body'"):
        read_span("csv", io.BytesIO(data), spans[-1], sample=True)
