"""CSV and TSV: the standard reading, a noted departure, or a failure that names the choices."""

import csv
import random
import re
from collections import Counter

import pandas as pd
import polars as pl
import pytest

from ..support.samples import shared_input, write_files

MODEL = "voyage-4"


@pytest.fixture
def read(vo, tmp_path):
    def read(content, name="a.csv", **options):
        write_files(tmp_path, {name: content})
        path = tmp_path / name
        chunks = list(vo.chunks(path, MODEL, on_failure=lambda *_: None, **options))
        return chunks, vo.scan(path, MODEL, **options)

    return read


def texts_of(chunks):
    return [chunk.text for chunk in chunks]


def said(by_path):
    return " ".join(each if isinstance(each, str) else " ".join(each) for each in by_path.values())


TEAS = ["Green tea", "Black tea"]


@pytest.mark.parametrize(
    ("content", "options", "texts", "note"),
    [
        ("id,text\n1,Green tea\n2,Black tea\n", {}, TEAS, ""),
        ("id;text\n1;Green tea\n2;Black tea\n", {}, TEAS, "';' as its separator"),
        ("id:text\n1:Green tea\n2:Black tea\n", {"separator": ":", "field": "text"}, TEAS, ""),
        ("sep=:\nid:text\n1:Green tea\n2:Black tea\n", {}, TEAS, "'sep=:'"),
        ("```csv\ntext\nGreen tea\nBlack tea\n```\n", {}, TEAS, "fence"),
        ("code\n```\nx\n```\n", {}, ["```", "x", "```"], "row 1, 'code', as its header"),
        ("Teas\nid,name\n1,Green tea\n2,Black tea\n", {}, TEAS, "1 row (row 1) above its header"),
        ("By,me\nOn,Monday\n\nn;name\n1;Green tea\n2;Black tea\n", {}, TEAS, "2 rows (from row 1)"),
        ("Sales,,\ntea,2025,2026\nGreen tea,1,2\nBlack tea,3,4\n", {}, TEAS, "above its header"),
        ("By,me\n\nq,a\nx,Green tea\ny,Black tea\n", {"field": "a"}, TEAS, "header in row 3"),
        ("a,b\n\nc,d\nx,Green tea\ny,Black tea", {"header_row": 3, "field": "#2"}, TEAS, "row 3"),
        ("id,text\n1,Green tea\n\ufeffid,text\n2,Black tea\n", {}, TEAS, "(row 3) repeating"),
        ("text,n\nGreen tea\nBlack tea,2\n", {}, TEAS, "(row 2) with too few cells"),
        ("id,text\r\r\n1,Green tea\r\r\n2,Black tea\r\r\n", {}, TEAS, ""),
        ('id,text\r1,"Green\ntea"\r2,Black tea\r', {}, ["Green\ntea", TEAS[1]], ""),
        ("Green tea\nBlack tea\n", {"header_row": 0}, TEAS, ""),
        ("1;Green tea\n2;Black tea\n", {"header_row": 0}, TEAS, "';'"),
        ("Green tea,\nBlack tea,\nc,x\nd,y\n", {"field": "#1"}, [*TEAS, "c", "d"], "no header"),
        ("tea,2025,2026\nMint,19,20\n", {}, ["tea: Mint\n2025: 19\n2026: 20"], ""),
        ("tea,0,1,2\nMint,5,7,9\n", {}, ["tea: Mint\n0: 5\n1: 7\n2: 9"], "as its header"),
        ("tea,2025\nGreen tea,1\nBlack tea,2\n", {}, TEAS, ""),
        ("Rank,Place of work\n1,Green tea\n2,Black tea\n", {}, TEAS, ""),
        (
            "tea,,from,to\nMint,x,1990,2000\nSage,y,1991,2001\n",
            {},
            ["tea: Mint\n#2: x\nfrom: 1990\nto: 2000", "tea: Sage\n#2: y\nfrom: 1991\nto: 2001"],
            "",
        ),
        ("id,text\n1,Green tea\n\nNA,Black tea\n", {}, TEAS, ""),
        ("Teas, 2026\nid;text\n1;Green tea\n2;Black tea\n", {}, TEAS, "above its header"),
        (",tea\n0,Green tea\n1,Black tea\n", {}, TEAS, "as its header"),
        ("n,What did you drink today?\n1,Green tea\n2,Black tea\n", {}, TEAS, ""),
        ("what is green tea\nGreen tea\nBlack tea\n", {"header_row": 1}, TEAS, ""),
        ("tags\na|b\nc|d\n", {"header_row": 1}, ["a|b", "c|d"], ""),
        ("tags\na;b\ntext;c\nd;e\n", {"field": "tags"}, ["a;b", "text;c", "d;e"], ""),
        ("Teas, 2026\n\nid,name\n1,Green tea\n2,Black tea\n", {}, TEAS, "above its header"),
        ("id, name\n1, Green tea\n2, Black tea\n", {}, TEAS, "spaces after its separators"),
        ('text\nHe said,"hi"\nNo, thanks\n', {}, ['He said,"hi"', "No, thanks"], "read as text"),
        ("10,text\n20,image\n", {}, ["image"], "as its header"),
        ("search term\ndocument\nriver\n", {}, ["document", "river"], "as its header"),
        ("Text;Preis, EUR\nGreen tea;1,5\nBlack tea;2,5\n", {"field": "text"}, TEAS, "';'"),
        ('id\ttext\n1\t"Hi" he said\n', {"name": "a.tsv"}, ['"Hi" he said'], "read as text"),
        ('id\ttext\n1\t"a\nb\tc"\n', {"name": "a.tsv"}, ["a\nb\tc"], ""),
        (
            'en\tde\nsay "hi"\tx\ny\t"open\nz\tshut"\n',
            {"name": "a.tsv", "field": "de"},
            ["x", '"open', 'shut"'],
            "read as text",
        ),
    ],
)
def test_what_is_read_and_noted(read, content, options, texts, note):
    chunks, report = read(content, **options)
    assert (texts_of(chunks), report.failed, list(report.problems)) == (texts, {}, [])
    assert note in said(report.notes) if note else not report.notes


@pytest.mark.parametrize(
    ("content", "options", "cause"),
    [
        ("a;b,c\nx;1,5\ny;2,5\n", {}, "',' (giving 'a;b', 'c') or ';' (giving 'a', 'b,c')"),
        ("By,me\nOn,Monday\n\nn,name\n1,a\n2,b\n", {}, "or in row 4"),
        ("a,a\n1,2\n", {"field": "a"}, "more than one column named 'a'"),
        ("Teas\nq,a\nx,y\nz,w\n", {}, "row 1, 'Teas', or in row 2, 'q', 'a'"),
        ("tags\na|b\nc|d\n", {}, "row 1, 'tags', or in row 2, 'a', 'b'"),
        ("keyword\napple\ndocument\nriver\n", {"field": "document"}, "or in row 3"),
        ("id,type,body\n1,text,a\n2,text,b\n", {"field": "text"}, "or in row 2"),
        ("Office,,\n1,2,Green tea\n3,4,Black tea\n", {}, "--header-row"),
        ("Notes,\n,\n1,\n2,Green tea\n", {}, "--header-row"),
        ("Age,Teas?,,Why?\nResponse,Green,Black,Response\n31,x,,Taste\n", {}, "or in row 2"),
        ("Feedback, March 2026\nid,text\n1,Lovely\n2,Late\n", {}, "or in row 2, 'id', 'text'"),
        ("Export, all shops, by Ann\nid,shop,price\n1,Paris,3\n2,Oslo,4\n", {}, "or in row 2"),
        ("Sales,Q1\nid,price\n1,3\n2,4\n", {}, "or in row 2"),
        ("Feedback\ntext\nLovely\nLate\n", {}, "or in row 2"),
        ("# source: x, y\n# licence: cc\nname,qty\nAnn,1\n", {}, "or in row 3"),
        ("How do I pay you?,By card or in cash,bills,en\nWhy?,So,shops,de\n", {}, "no header row"),
        ("q1,What is the capital of France,Paris,geo\nq2,Who,Ann,lit\n", {}, "no header row"),
        ("Is the tea hot?,Is tea warm?\nIs it red?,Is it green?\n", {}, "no header row"),
        ("Great film,1\n", {}, "no header row"),
        ("id,name\n1,a\n2,b\n\nn,x,y\n1,2,3\n", {}, "or in row 5"),
        ("Great film,1\nDull film,0\n", {}, "no header row"),
        ("Great film,true\nDull film,false\nFine film,true\n", {}, "no header row"),
        ("Great film,2019\nDull film,2020\n", {}, "no header row"),
        ("Great film,https://a.test/1\nDull film,https://a.test/2\n", {}, "no header row"),
        ("東京は日本の首都ですか、教えて\n京都は古い都です\n", {}, "no header row"),
        ("a,b\n1,x,y\n2,x,y\n", {"field": "b"}, "more cells in its rows"),
        ("id:text\n1:a\n", {"field": "text"}, "--separator"),
        ("id,text\n\n1,a\n", {"header_row": 2}, "no header in row 2"),
        ("id,text\n1,a\n", {"header_row": 9}, "no header in row 9"),
        ("id,text\n1,a\n", {"template": "{text} {body}"}, "'body'"),
        ("id,text\n1,a\n", {"id_field": "key"}, "--id-field"),
        ("id,text\n1,a\n", {"template": "{text.__class__}"}, "no column named"),
        ("id,text\n1,a\n", {"template": "{text:>9999999}"}, "no column named"),
        ('"id,text\n1,a\n', {}, "row 1"),
        ("id,text\n1,\u201ca\u201d\n".encode("cp1252"), {}, "such as cp1252."),
    ],
)
def test_a_file_in_doubt_fails_and_says_what_settles_it(read, content, options, cause):
    chunks, report = read(content, **options)
    assert cause in said(report.failed)
    assert not chunks


@pytest.mark.parametrize(
    ("content", "texts", "problems"),
    [
        ("id,text\n1,a\rb\n2,c\n", ["c"], [(2, "unreadable")]),
        ("id,text\r\n1,a\rb\rc\r\n2,\r\n3,d", ["d"], [(2, "unreadable"), (3, "empty")]),
        ("text\na\rb\nc\n", ["c"], [(2, "unreadable")]),
        (
            f"id,text\n1,{'a' * 200}\n2,b\0\0\0\0\0c\n3,d\0\n",
            ["a" * 200, "d\0"],
            [(3, "unreadable")],
        ),
        ('id,text\n1,"a\rb"\n2,c\n', ["a\rb", "c"], []),
        ('id,text\n1, "a, b"\n2,c\n', ["c"], [(2, "unreadable")]),
    ],
)
def test_a_damaged_row_is_listed(read, content, texts, problems):
    chunks, report = read(content, field="text")
    assert texts_of(chunks) == texts
    assert [(each.row, each.rule) for each in report.problems] == problems


def test_a_surveys_second_row_is_not_taken_for_its_header(read):
    chunks, _ = read("Id,Which teas?,,,,Why?\n,Green,Black,Red,Mint,Response\n31,Green,,,,Taste\n")
    assert chunks[-1].text.startswith("Id: 31\nWhich teas?: Green\n#3: ")


@pytest.mark.parametrize("first", ["Sales,Q1", "Report:,Sales", "Feedback, March 2026", "Cy,Rome"])
def test_a_header_that_only_its_place_speaks_for_is_noted(read, first):
    content = f"{first}\nname,city\nAnn,Oslo\nBob,Paris\n"
    chunks, report = read(content)
    assert f"row 1, {first.split(',')[0]!r}" in said(report.notes)
    assert "--header-row" in said(report.notes)
    assert all(word in " ".join(texts_of(chunks)) for word in re.findall(r"\w+", content))
    assert "--header-row" not in said(read(content, header_row=2)[1].notes)


def test_a_value_that_is_a_text_name_makes_no_header(read):
    chunks, _ = read("id,kind\n10,text\n20,image\n")
    assert chunks[0].text == "id: 10\nkind: text"


def test_a_template_makes_one_input_of_each_record(read):
    content = "Id,First Name,note\n007,Ann,likes {tea}\n8,,none\n9, ,\n10,a,b,c\n,Bo\n"
    chunks, report = read(content, template="{{{first name}}}: {NOTE}/{#2}", id_field="id")
    assert [(each.text, each.row, each.record_id) for each in chunks] == [
        ("{Ann}: likes {tea}/Ann", 2, "007"),
        ("{}: none/", 3, "8"),
        ("{Bo}: /Bo", 6, None),
    ]
    found = [(each.row, each.rule, each.record_id) for each in report.problems]
    assert found == [(4, "empty", "9"), (5, "unreadable", None)]


def test_each_field_of_a_record_has_its_id_and_the_id_is_not_the_text(read):
    content = "key,a,b\nfirst one,w,x\nsecond one,y,z\n"
    chunks, _ = read(content, field=["b", "a"], id_field="key")
    assert [(each.text, each.field, each.row, each.record_id) for each in chunks[1:3]] == [
        ("w", "a", 2, "first one"),
        ("z", "b", 3, "second one"),
    ]
    assert texts_of(read("key,a\nfirst one,w\n", id_field="key")[0]) == ["w"]


@pytest.mark.parametrize(
    ("name", "options", "count", "first"),
    [
        ("pandas.tsv", {"field": "text"}, 2, "Green tea\nUse cooler water for it."),
        ("keywords.csv", {}, 5, "apple"),
        ("titles.csv", {}, 33, "Green tea | Shop"),
        ("euro.csv", {"separator": ";"}, 2, "Guter Tee"),
        ("noheader.csv", {"header_row": 0}, 3, "what is green tea"),
        ("cr.csv", {"field": "text"}, 1, "Whole row"),
        ("space.csv", {"field": "text"}, 1, "Warm the pot"),
    ],
)
def test_reference_inputs(vo, name, options, count, first):
    path = shared_input(f"inputs/{name}")
    texts = texts_of(vo.chunks(path, MODEL, on_failure=lambda *_: None, **options))
    assert (len(texts), texts[0]) == (count, first)


@pytest.mark.parametrize(
    ("name", "cause"), [("euro.csv", "--separator"), ("noheader.csv", "--header-row")]
)
def test_reference_inputs_in_doubt(vo, name, cause):
    assert cause in said(vo.scan(shared_input(f"inputs/{name}"), MODEL).failed)


PIECES = [
    *',;|\t\n" ',
    "\r\n",
    ", ",
    " | ",
    '""',
    "\n\n",
    "text",
    "document",
    "id",
    "tea",
    "Warm pot",
]
PIECES += ["東京", "7", "1,5", "```", "sep=", "#", "\\", "'"]


def write_with_csv(path, table, separator, quote_all):
    with path.open("w", newline="") as file:
        quoting = csv.QUOTE_ALL if quote_all else csv.QUOTE_MINIMAL
        writer = csv.writer(file, delimiter=separator, quoting=quoting)
        writer.writerows([table, *zip(*table.values(), strict=True)])


def write_with_pandas(path, table, separator, quote_all):
    quoting = csv.QUOTE_NONNUMERIC if quote_all else csv.QUOTE_MINIMAL
    pd.DataFrame(table).to_csv(path, sep=separator, quoting=quoting, index=len(table) > 2)


def write_with_polars(path, table, separator, quote_all):
    style = "always" if quote_all else "necessary"
    pl.DataFrame(table).write_csv(path, separator=separator, quote_style=style)


def awkward_table(rng):
    def cell():
        pieces = [*rng.choices(few, k=rng.randrange(5)), rng.choice(["tea", "text", "document"])]
        return "".join(rng.sample(pieces, len(pieces)))

    few, rows = rng.sample(PIECES, rng.choice([2, 4, len(PIECES)])), rng.randint(1, 9)
    others = {
        "id": list(range(rows)),
        "score": [rng.choice([None, 1.5]) for _ in range(rows)],
        "note, if any": [rng.choice([None, cell()]) for _ in range(rows)],
    }
    columns = [("passage text", [cell() for _ in range(rows)])]
    columns += rng.sample(list(others.items()), rng.randrange(4))
    return dict(rng.sample(columns, len(columns)))


@pytest.mark.parametrize("write", [write_with_csv, write_with_pandas, write_with_polars])
@pytest.mark.parametrize("dialect", [",csv", ";csv", "|csv", "\tcsv", "\ttsv"])
def test_written_tables_come_back_cell_for_cell(vo, tmp_path, write, dialect):
    rng, written = random.Random(write.__name__ + dialect), {}
    for number in range(60):
        path, table = tmp_path / f"{number}.{dialect[1:]}", awkward_table(rng)
        write(path, table, dialect[0], number % 4 == 0)
        written[str(path)] = table["passage text"]
    found = {}
    for chunk in vo.chunks(tmp_path, MODEL, field="passage text"):
        found.setdefault(chunk.path, []).append(chunk.text)
    assert found == written
    # With no field to go by, a file may be in doubt, but is never cut into other rows.
    rows, failed = Counter(), {}
    rows.update(chunk.path for chunk in vo.chunks(tmp_path, MODEL, on_failure=failed.setdefault))
    assert rows == {path: len(texts) for path, texts in written.items() if path not in failed}
    assert len(failed) < 8


def test_a_separator_at_the_end_of_every_line_changes_no_text(vo, tmp_path):
    lines = ["tea,origin,colour", "Sencha,Japan,green", "Assam,India,black"]
    for end in ("\n", ",\n"):
        (tmp_path / "a.csv").write_text(end.join([*lines, ""]))
        first, _ = vo.chunks(tmp_path / "a.csv", "voyage-4")
        assert first.text == "tea: Sencha\norigin: Japan\ncolour: green"
