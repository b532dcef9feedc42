"""Files as people really save them."""

import csv
import gzip
import io
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from ..support.processes import peak_megabytes
from ..support.samples import mutations, pdf_bytes, prose, shared_input, write_files

MODEL, MULTIMODAL = "voyage-4", "voyage-multimodal-3.5"
TEXTS = ["hello world", 'a, "b"; c', "東京は日本の首都です。"]
RECORDS = [{"id": f"doc-{n}", "text": text, "score": n / 2} for n, text in enumerate(TEXTS)]
LINES = "".join(json.dumps(record) + "\n" for record in RECORDS)
CSV = 'id,text\n1,hello world\n2,"a, ""b""; c"\n3,東京は日本の首都です。\n'
BOOK = "A line of a long book.\n" * 120_000
PLAIN_ROWS = "id\ttext\n" + "0\ta b\n" * 400_000
CHAT = json.dumps({"source": "web", "messages": [{"content": "a long question"}, {"content": "b"}]})


def parquet_bytes(records, **options):
    file = io.BytesIO()
    pq.write_table(pa.Table.from_pylist(records), file, **options)
    return file.getvalue()


@pytest.fixture
def scan(vo, tmp_path):
    def scan(name, content, model=MODEL, **options):
        return vo.scan(write_files(tmp_path, {name: content}), model, **options)

    return scan


def reason(listed):
    (only,) = listed.values()
    return only


SAME_TABLE = {
    "plain.csv": CSV,
    "UPPER.CSV": CSV.replace("text", " TEXT "),
    "windows.csv": ("\ufeff" + CSV).replace("\n", "\r\n"),
    "old mac.csv": CSV.replace("\n", "\r"),
    "utf16.csv": CSV.encode("utf-16"),
    "semicolons.csv": 'id;text\n1;hello world\n2;"a, ""b""; c"\n3;東京は日本の首都です。',
    "stated.csv": 'sep=|\nid|text\n1|hello world\n2|"a, ""b""; c"\n3|東京は日本の首都です。',
    "spaced.csv": 'id, text\n1, hello world\n2, "a, ""b""; c"\n3, 東京は日本の首都です。',
    "titled.csv": "Support questions, October\n\n"
    + CSV.replace("\n", ",7\n").replace("t,7", "t,n"),
    "padded title.csv": "Export,\n,\n" + CSV,
    "empty rows.csv": "\n" + CSV.replace("\n2", "\n\n,\n2") + ",\n\n",
    "grouped.csv": "Details,,Values\n" + CSV.replace("\n", ",7\n").replace("t,7", "t,n"),
    "fenced.csv": f"```csv\n{CSV}```\n",
    "index.csv": CSV.replace("id,", ","),
    "joined.csv": CSV.replace("\n3", "\nid,text\n3"),
    "one column.csv": 'My export\n\ntext\nhello world\na, "b"; c\n東京は日本の首都です。\n'.replace(
        'a, "b"; c', '"a, ""b""; c"'
    ),
    "tabs.tsv": 'id\ttext\n1\thello world\n2\ta, "b"; c\n3\t東京は日本の首都です。\n',
    "packed.csv.gz": gzip.compress(CSV.encode()),
    "plain.jsonl": LINES,
    "untidy.ndjson": "\ufeff\n" + LINES.replace("\n", "\r\n\r\n").replace("text", "Text", 1),
    "nan.jsonl": LINES.replace("0.5", "NaN"),
    "strings.jsonl": "\n".join(map(json.dumps, TEXTS)),
    "metadata.jsonl": "\n".join(json.dumps({"text": t, "meta": {"by": "me"}}) for t in TEXTS),
    "packed.jsonl.gz": gzip.compress(LINES.encode("utf-16")),
    "list.json": json.dumps(RECORDS, indent=2),
    "lines.json": LINES,
    "table.parquet": parquet_bytes([record | {"vector": [0.5]} for record in RECORDS]),
}


@pytest.mark.parametrize("name", SAME_TABLE)
@pytest.mark.parametrize("field", [None, "tExT"])
def test_the_same_table_however_it_is_saved(vo, scan, name, field):
    report = scan(name, SAME_TABLE[name], field=None if "strings" in name else field)
    assert (report.total, report.failed) == (vo.estimate(TEXTS, MODEL), {})


@pytest.mark.parametrize(
    ("name", "content", "options", "texts"),
    [
        ("a.csv", "title,body\na b,c\n", {"field": ["body", "TITLE"]}, ["c", "a b"]),
        ("a.csv", "id,text\n1,café\n".encode("latin-1"), {"encoding": "latin-1"}, ["café"]),
        ("a.csv", "text\nhello, world\nwell, yes\n", {}, ["hello, world", "well, yes"]),
        ("a.csv", f'id,text\n1,"{"word " * 30_000}\nmore"', {}, ["word " * 30_000 + "\nmore"]),
        ("a.tsv", 'id\ttext\n1\t"Hi" he said\n2\t"open\n', {}, ['"Hi" he said', '"open']),
        ("a.jsonl", '{"m": {"Body": "a b"}, "t": "c"}', {"field": "m.body"}, ["a b"]),
        ("a.jsonl", '{"chunks": ["a b", "c"]}\n{"chunks": 12}', {}, ["a b", "c", "12"]),
        ("a.jsonl", '{"text": "a\u2028b\x85c"}', {}, ["a\u2028b\x85c"]),
        ("list.json", '[{"a": "b"}, 2]', {}, ['[{"a": "b"}, 2]']),
        ("a.txt", "hello world\n".encode("utf-16"), {}, ["hello world\n"]),
        ("Makefile", "all:\r\n\techo\r\n", {}, ["all:\r\n\techo\r\n"]),
        ("a.py.gz", gzip.compress(b"print(1)"), {}, ["print(1)"]),
        (
            "a.csv",
            "day,text,n\n2 Oct 2026,a\0,1\n3 May 2026,b,2\n,c,tbd\n,d,4",
            {},
            ["a\0", *"bcd"],
        ),
        ("a.csv", 'code\n"if a:\n\tb"\n"if c:\n\td"\n', {}, ["if a:\n\tb", "if c:\n\td"]),
        (
            "a.csv",
            "code\nx = 1;\nreturn x;\nx++,\ncode",
            {"field": "code"},
            ["x = 1;", "return x;", "x++,", "code"],
        ),
        ("a.csv", f'id,text\n1,"{BOOK}"\n2,b\n', {"truncate": True}, [BOOK, "b"]),
        (
            "a.tsv",
            PLAIN_ROWS + '1\t"open\n2\tb\n3\tshut"',
            {},
            ["a b"] * 400_000 + ['"open', "b", 'shut"'],
        ),
        (
            "a.tsv",
            PLAIN_ROWS + '1\t"two\nlines"\n2\tb',
            {},
            ["a b"] * 400_000 + ["two\nlines", "b"],
        ),
        ("a.json", f"{json.dumps({'text': BOOK})}\n" * 2, {"truncate": True}, [BOOK] * 2),
        ("a.jsonl", CHAT, {}, ["a long question", "b"]),
        (
            "a.parquet",
            parquet_bytes([{"d": None}] * 1_500 + [{"d": {"t": "a"}}]),
            {"field": "d.t"},
            ["a"],
        ),
        ("a.tsv", "0\tfirst text\n1\tb\n", {"field": "#2"}, ["first text", "b"]),
        ("a.csv", "text,lang,url\n" + "a b,en,https://a.test/b\n" * 30, {}, ["a b"] * 30),
        ("a.data", LINES, {"format": "jsonl"}, TEXTS),
        ("a.pdf", pdf_bytes("First page.", "Second."), {}, ["First page.\nSecond."]),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 12 else "",
)
def test_what_is_counted(vo, scan, name, content, options, texts):
    report = scan(name, content, **options)
    assert (report.total.totals(), report.complete) == (vo.estimate(texts, MODEL).totals(), True)


@pytest.mark.parametrize(
    ("name", "content", "options", "cause"),
    [
        (
            "a.csv",
            CSV,
            {"field": "body"},
            "no column named 'body'. Its first rows have 'id', 'text'",
        ),
        ("a.csv", "Text,TEXT\na,b\n", {"field": "text"}, "more than one column"),
        ("a.csv", "1,hello world\n2,good day\n", {}, "no header row"),
        ("a.csv", 'id,text\n1,a\n2,"open\n3,b\n', {}, "row 3"),
        ("a.csv", "id,text\n1,café\n".encode("latin-1"), {}, "byte 13. Name its encoding"),
        ("a.txt", b"a\x8d b", {"encoding": "cp1252"}, "not valid cp1252 at byte 1"),
        ("a.txt", "hello".encode("utf-16-le"), {}, "--encoding utf-16-le"),
        ("a.txt", b"a " * 1_000_000 + b"\xff", {}, "byte 2,000,000"),
        ("a.txt.gz", gzip.compress(prose(999).encode())[:-99], {}, "ended before"),
        ("a.jsonl", json.dumps(RECORDS[0], indent=1)[:-2] + ",", {}, "not JSON Lines"),
        ("a.json", json.dumps(RECORDS)[:-9], {}, "not valid JSON"),
        ("a.json", '[{"a": ' + "[" * 200_000, {}, "nested too deeply"),
        ("a.jsonl", "[" * 200_000, {}, "nested too deeply"),
        ("a.json", json.dumps({"data": RECORDS})[:-9], {}, "--format text"),
        ("a.jsonl", json.dumps(RECORDS), {}, "--format json"),
        ("a.csv", 'id,text\n1,"He said "hi" to me"\n2,b\n', {"field": "text"}, "row 2"),
        ("a.csv", 'id;text\n0;a\n1;"Hi" he said\n' + "2;b\n" * 500, {}, "row 3"),
        ("a.tsv", "0\tfirst text\n1\tb\n", {"field": "2"}, "no column named '2'"),
        ("a.parquet", b"PAR1", {}, "can't be read"),
        ("a.pdf", pdf_bytes(None), {}, "no text: it may be scanned"),
        ("a.pdf", b"%PDF-1.4", {}, "damaged"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 25 else "",
)
def test_a_file_that_fails_says_why(scan, name, content, options, cause):
    report = scan(name, content, **options)
    assert cause in reason(report.failed)
    assert (report.files, report.total.cost, report.complete) == ({}, 0, False)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.txt", "", "empty"),
        ("a.csv", "id,text\n", "no rows"),
        ("a.jsonl", "\n\n", "no rows"),
        ("program", b"\x7fELF\xff\0\0", "binary"),
        ("a.png", "", "an image, which voyage-4 doesn't take"),
    ],
)
def test_a_file_that_is_skipped_says_why(scan, name, content, cause):
    report = scan(name, content)
    assert cause in reason(report.skipped)
    assert report.complete


def test_bad_rows_are_listed_and_the_rest_counted(scan):
    lines = [
        '{"text": "a b"}',
        "",
        '{"text": null}',
        "{broken",
        '{"text": "\\ud83d"}',
        '{"text": {}}',
    ]
    report = scan("a.jsonl", "\n".join(lines))
    found = [(problem.row, problem.rule) for problem in report.problems]
    assert found == [(3, "empty"), (4, "unreadable"), (5, "surrogate"), (6, "unreadable")]
    assert "a.jsonl, line 4, is not valid JSON" in report.problems[1].message
    assert (report.total.usage["total_tokens"], report.complete) == (3, False)


def test_a_row_with_too_many_cells_is_not_cut_short_silently(scan):
    report = scan("a.csv", "id,text\n1,a\n2,b, c\n3,\n4,d\n")
    assert [(each.row, each.rule) for each in report.problems] == [(3, "unreadable"), (4, "empty")]


def test_only_so_many_problems_of_a_file_are_listed(scan):
    report = scan("a.jsonl", '{"text": ""}\n' * 1_500, field="text")
    assert len(report.problems) == 1_001
    assert "500 more problems" in report.problems[-1].message


def test_a_pdf_is_text_or_pages_by_the_model(scan):
    text, pages = scan("a.pdf", pdf_bytes("hello world", None), [MODEL, MULTIMODAL], pdf_dpi=72)
    assert text.total.usage["total_tokens"] == 2
    assert [(problem.row, problem.rule) for problem in text.problems] == [(2, "no_text")]
    assert pages.total.usage["image_pixels"] == 2 * 612 * 792


@pytest.mark.parametrize(
    ("name", "options", "tokens", "problems"),
    [
        ("utf16.txt", {}, 3, 0),
        ("bom.csv", {"field": "text"}, 5, 1),
        ("latin1.csv", {"encoding": "latin-1"}, 2, 0),
        ("rows.jsonl", {"field": "text"}, 140, 0),
    ],
)
def test_reference_inputs(vo, name, options, tokens, problems):
    total = vo.scan(shared_input(f"inputs/{name}"), MODEL, **options).total
    assert (total.usage["total_tokens"], len(total.problems)) == (tokens, problems)


@pytest.mark.parametrize(
    "name", ["plain.csv", "plain.jsonl", "list.json", "packed.csv.gz", "table.parquet", "a.pdf"]
)
def test_damaged_files_are_all_accounted_for(vo, tmp_path, name):
    sound = SAME_TABLE.get(name) or pdf_bytes("hello world", None)
    sound = sound.encode() if isinstance(sound, str) else sound
    write_files(tmp_path, {f"{n}{name}": data for n, data in enumerate(mutations(sound, 200))})
    for report in vo.scan(tmp_path, [MODEL, MULTIMODAL]):
        assert len({*report.files, *report.skipped, *report.failed}) == 200
        assert len(report.files) + len(report.skipped) + len(report.failed) == 200
        assert report.failed


@pytest.mark.parametrize(
    ("name", "unit", "cause"),
    [
        ("bomb.txt.gz", b"a ", "500 times its size"),
        ("bomb.jsonl.gz", b" \n", "500 times its size"),
        ("endless.txt", b"a", "16,000,000 characters"),
        ("endless.jsonl", b"a", "64,000,000 characters"),
        ("endless.csv", b"a", "64,000,000 characters"),
    ],
)
@pytest.mark.usefixtures("small_vocabulary")
def test_input_past_a_limit_is_refused_in_bounded_memory(tmp_path, name, unit, cause):
    block = unit * (10_000_000 // len(unit))
    with (tmp_path / name).open("wb") as file:
        file.writelines([gzip.compress(block)] * 1_000 if name.endswith("gz") else [block] * 15)
    done, megabytes = peak_megabytes("estimate", tmp_path / name, "--json")
    (tmp_path / name).unlink()
    assert cause in json.loads(done.stdout)["failed"][0]["reason"]
    assert megabytes < 500


@given(
    st.lists(st.text('ab ,;|\t"\n', min_size=1).map("a{}b".format), min_size=1, max_size=12),
    st.sampled_from([("a.csv", ","), ("a.csv", ";"), ("a.tsv", "\t")]),
    st.sampled_from([["body"], ["id", "body"], ["body", "id", "day"]]),
)
def test_whatever_the_csv_module_writes_is_read_back(vo, tmp_path_factory, texts, kind, columns):
    name, separator = kind
    assume(len(columns) > 1 or separator != ";")
    path = tmp_path_factory.mktemp("written") / name
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, columns, restval=1, delimiter=separator)
        writer.writeheader()
        writer.writerows({"body": text} for text in texts)
    assert vo.scan(path, MODEL, field="body").total == vo.estimate(texts, MODEL)
