"""The one rule that finds a table's text, in every format, and the options that overrule it."""

import csv
import datetime
import io
import json

import bson
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from voyage_tok.error import InvalidRequestError
from voyage_tok.extract.source import TableRule
from voyage_tok.extract.tables import selection

from ..support.datasets import arrow, lines, parquet, read_span
from ..support.samples import write_files

MODEL = "voyage-4"


def delimited(records, separator=","):
    file = io.StringIO()
    writer = csv.DictWriter(file, list(records[0]), delimiter=separator)
    writer.writeheader()
    writer.writerows(records)
    return file.getvalue().encode()


def with_all_keys(records):
    return pa.Table.from_struct_array(pa.array(records))


NESTING = {
    "jsonl": lambda records: lines(records).encode(),
    "json": lambda records: json.dumps(records).encode(),
    "bson": lambda records: b"".join(map(bson.encode, records)),
    "parquet": lambda records: parquet(with_all_keys(records), 700),
    "arrow": lambda records: arrow(with_all_keys(records), 700),
}
WRITERS = {"csv": delimited, "tsv": lambda records: delimited(records, "\t"), **NESTING}


def read(kind, records, **options):
    """The rule that applied, and the texts."""
    pairs, others = read_span(kind, io.BytesIO(WRITERS[kind](records)), None, **options)
    rules = [each for each in others if isinstance(each, TableRule)]
    return " ".join(rules), [text for _, text in pairs]


@pytest.mark.parametrize("kind", WRITERS)
@pytest.mark.parametrize(
    ("records", "rule", "texts"),
    [
        ([{"n": 7}, {"n": 8}], "only_column", ["7", "8"]),
        ([{"url": "https://a.test/" + "x" * 99, "Body": "Tea"}], "named_column", ["Tea"]),
        ([{"n": 1, "page_content": "a"}], "named_column", ["a"]),
        ([{"n": 12, "tea": "12345678"}], "main_column", ["12345678"]),
        ([{"n": 12, "tea": "1234567"}], "whole_row", ["n: 12\ntea: 1234567"]),
        ([{"text": "a", "body": "Pour slowly"}], "main_column", ["Pour slowly"]),
        ([{"n": 1, "text": "", "note": "Pour slowly"}], "main_column", ["Pour slowly"]),
        ([{"url": "x" * 99, "text": " ", "body": "Tea"}], "named_column", ["Tea"]),
        ([{"text": "a", "body": "b"}], "whole_row", ["text: a\nbody: b"]),
        (
            [
                {"tea": "Sencha", "cups": 20, "note": None},
                {"tea": "Assam", "cups": 0, "note": "hot"},
            ],
            "whole_row",
            ["tea: Sencha\ncups: 20\nnote: ", "tea: Assam\ncups: 0\nnote: hot"],
        ),
    ],
)
def test_the_first_rule_that_applies_finds_the_text(kind, records, rule, texts):
    assert read(kind, records) == (rule, texts)


@pytest.mark.parametrize("kind", WRITERS)
def test_only_the_first_thousand_rows_are_weighed(kind):
    long, short = {"n": 1, "tea": "Green tea"}, {"n": 10**15, "tea": "x"}
    assert read(kind, [long] * 1_000 + [short] * 500) == (
        "main_column",
        ["Green tea"] * 1_000 + ["x"] * 500,
    )
    assert read(kind, [long] * 900 + [short] * 100)[0] == "whole_row"


@pytest.mark.parametrize("kind", WRITERS)
def test_the_id_is_never_chosen_but_is_part_of_a_whole_row(kind):
    assert read(kind, [{"n": 123456, "a": "w"}], id_field="n") == ("only_column", ["w"])
    assert read(kind, [{"n": 1, "a": "w", "b": "x"}], id_field="n")[1] == ["n: 1\na: w\nb: x"]


@pytest.mark.parametrize("kind", NESTING)
@pytest.mark.parametrize(
    ("records", "rule", "texts"),
    [
        ([{"url": "x" * 99, "d": {"e": {"text": "Tea"}}}], "named_column", ["Tea"]),
        ([{"m": [{"role": "user", "content": c} for c in "ab"]}], "named_column", ["a", "b"]),
        ([{"tea": "Mint", "vector": [0.5] * 99}], "only_column", ["Mint"]),
        ([{"content": [[1, 2], [3]], "a": "b", "c": "d"}], "whole_row", ["a: b\nc: d"]),
        (
            [
                {
                    "a": {"b": 1, "c": ["x", "y"]},
                    "m": [{"q": "Hot?", "r": True}, {"q": "No", "r": None}],
                }
            ],
            "whole_row",
            ["a.b: 1\na.c: x, y\nm.q: Hot?\nm.r: True\nm.q: No\nm.r: "],
        ),
        ([{"n": 1, "body": None}, {"n": 2, "body": {"text": "a"}}], "named_column", ["", "a"]),
    ],
)
def test_nested_columns_follow_the_same_rule(kind, records, rule, texts):
    assert read(kind, records) == (rule, texts)


@pytest.mark.parametrize("kind", ["bson", "parquet", "arrow"])
def test_bytes_are_left_out_unless_they_are_plainly_the_text(kind):
    day = datetime.datetime(2026, 1, 2, tzinfo=datetime.UTC)
    row = {"at": day, "tea": "Dragon Well", "blob": b"a long run of letters" * 9}
    assert read(kind, [row]) == ("whole_row", ["at: 2026-01-02T00:00:00Z\ntea: Dragon Well"])
    assert read(kind, [row], field=("blob",))[1] == [row["blob"].decode()]
    assert read(kind, [{"n": 1, "text": b"Tea"}]) == ("named_column", ["Tea"])
    assert read(kind, [{"sentence": b"Tea"}]) == ("only_column", ["Tea"])
    assert read(kind, [{"path": "a.pdf", "content": b"%PDF\xff"}]) == ("only_column", ["a.pdf"])


@pytest.mark.parametrize("write", [parquet, arrow])
def test_a_table_of_only_bytes_and_vectors_is_skipped(vo, tmp_path, write):
    content = write({"vector": [[0.5]], "blob": [b"\xff"]})
    report = vo.scan(write_files(tmp_path, {f"a.{write.__name__}": content}), MODEL)
    assert "only bytes and lists of numbers" in "".join(report.skipped.values())


def test_whole_rows_are_priced_and_sent_alike(vo, tmp_path):
    write_files(tmp_path, {"a.csv": ",tea,2025,2025\n0,Sencha,1.5,20\n\n1, Assam ,,31\n"})
    texts = ["#1: 0\ntea: Sencha\n2025: 1.5\n2025#4: 20", "#1: 1\ntea: Assam\n2025: \n2025#4: 31"]
    chunks = [(each.text, each.row, each.field) for each in vo.chunks(tmp_path, MODEL)]
    assert chunks == [(texts[0], 2, None), (texts[1], 4, None)]
    assert vo.scan(tmp_path, MODEL).total == vo.estimate(texts, MODEL)


@settings(max_examples=40)
@given(st.lists(st.tuples(*[st.text('ab ,;"\né').map("x{}".format)] * 2), min_size=1, max_size=5))
def test_a_table_reads_the_same_in_every_format(rows):
    records = [{"n": n, "q": q, "a": a} for n, (q, a) in enumerate(rows)]
    first, *others = (read(kind, records) for kind in WRITERS)
    assert others == [first] * len(others)


@pytest.mark.parametrize("kind", NESTING)
@pytest.mark.parametrize("late", ["body", "d.body"])
def test_a_field_that_comes_late_is_found(kind, late):
    last = {"body": "Rinse."} if late == "body" else {"d": {"body": "Rinse."}}
    assert read(kind, [{"n": 1}] * 6_000 + [last], field=(late,))[1] == [""] * 6_000 + ["Rinse."]


@pytest.mark.parametrize("kind", ["jsonl", "json", "bson"])
def test_a_late_column_is_not_lost_to_a_rule_that_no_longer_holds(kind):
    for first, late in [({"tea": "Mint"}, "note"), ({"n": 1, "tea": "Peppermint"}, "body")]:
        with pytest.raises(InvalidRequestError, match=f"later ones also have '{late}'"):
            read(kind, [first] * 1_500 + [first | {late: "Rinse."}])
    assert read(kind, [{"text": "a"}] * 1_500 + [{"TEXT": "b", "n": 1}])[1][-1] == "b"
    assert read(kind, [{"a": "b", "c": "d"}] * 1_500 + [{"e": "f"}])[1][-1] == "e: f"


@pytest.mark.parametrize("kind", WRITERS)
@pytest.mark.parametrize("late", ["answer", "text"])
def test_a_column_that_is_filled_late_is_not_lost(kind, late):
    first = [{"n": 1, "tea": "Peppermint", late: ""}] * 1_001
    assert read(kind, first) == ("main_column", ["Peppermint"] * 1_001)
    with pytest.raises(InvalidRequestError, match=f"later ones also have '{late}'"):
        read(kind, [*first, first[0] | {late: "Rinse."}])


@pytest.mark.parametrize("kind", NESTING)
def test_a_late_key_fails_the_file_only_if_it_has_text(kind):
    first = [{"n": 1, "tea": "Peppermint"}] * 1_001
    with pytest.raises(InvalidRequestError, match="later ones also have 'article'"):
        read(kind, [*first, {"n": 2, "article": "Rinse."}])
    with pytest.raises(InvalidRequestError, match=r"later ones also have 'd\.article'"):
        read(kind, [{"d": each} for each in [*first, {"article": "Rinse."}]])
    for nest in (lambda record: {"d": record}, lambda record: {"d": [{"e": record}]}):
        with pytest.raises(InvalidRequestError, match=r"also have 'd\.(e\.)?article'"):
            read(kind, list(map(nest, [*first, first[0] | {"article": "Rinse."}])))
        assert read(kind, [*map(nest, first), {"d": None}])[0] == "main_column"
    assert read(kind, [*first, first[0] | {"note": None, "vector": [0.5]}])[0] == "main_column"


def test_the_search_for_a_field_is_bounded(monkeypatch):
    monkeypatch.setattr(selection, "LOOK_AHEAD_BYTES", 1_000)
    with pytest.raises(InvalidRequestError, match="no column named 'body'"):
        read("jsonl", [{"n": [0.5] * 200}] * 4_000 + [{"body": "Rinse."}], field=("body",))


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
