"""JSON, BSON, Parquet and Arrow, as their tools write them."""

import datetime
import gzip
import io
import json
import pickle
import random
import sys
import uuid

import bson
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from bson import json_util
from PIL import Image

from voyage_tok.extract.source import RowCount, TableRule

from ..support.datasets import (
    TEXTS,
    Counted,
    arrow,
    feather,
    lines,
    parquet,
    read_span,
    spans_of,
)
from ..support.samples import mutations, shared_input, write_files

MODEL, MULTIMODAL = "voyage-4", "voyage-multimodal-3.5"
ROWS = [{"id": n, "text": text, "score": n / 2} for n, text in enumerate(TEXTS)]
FRAME = pd.DataFrame(ROWS)
OIDS = [f"55f131b2c7447c3da7f739a{n}" for n in range(3)]
DOCUMENTS = [
    {
        "_id": bson.ObjectId(oid),
        "text": text,
        "at": datetime.datetime(2026, 1, 2, 3, 4, 5),
        "views": bson.Int64(2**40),
        "price": bson.Decimal128("1.50"),
        "key": bson.Binary.from_uuid(uuid.UUID(int=7)),
        "refs": [bson.ObjectId("a" * 24)],
        "script": bson.Code("return a plus b"),
        "match": bson.Regex("green tea"),
        "tick": bson.Timestamp(1, 2),
    }
    for oid, text in zip(OIDS, TEXTS, strict=True)
]


@pytest.fixture
def scan(vo, tmp_path):
    def scan(name, content, model=MODEL, **options):
        return vo.scan(write_files(tmp_path, {name: content}) / name, model, **options)

    return scan


@pytest.fixture
def read(vo, tmp_path):
    """A file's chunks, which are the same named and found."""

    def read(name, content, **options):
        write_files(tmp_path, {name: content})
        named, found = (list(vo.chunks(at, MODEL, **options)) for at in (tmp_path / name, tmp_path))
        assert [each.text for each in named] == [each.text for each in found]
        return named

    return read


def texts(chunks):
    return [chunk.text for chunk in chunks]


def only(listed):
    (value,) = listed.values()
    return value if isinstance(value, str) else " ".join(value)


def written(write, **options):
    file = io.BytesIO()
    write(file, **options)
    return file.getvalue()


def typed(kind):
    return {"id": [0, 1, 2], "text": pa.array(TEXTS).cast(kind)}


TABLES = {
    **{f"{o}.json": FRAME.to_json(orient=o) for o in "records columns index split table".split()},
    **{f"{o}-indented.json": FRAME.to_json(orient=o, indent=2) for o in ("columns", "split")},
    "no-index.json": FRAME.to_json(orient="split", index=False),
    "lines.json": FRAME.to_json(orient="records", lines=True),
    "pretty.json": "\n".join(json.dumps(row, indent="\t") for row in ROWS).replace("\n", "\r\n"),
    "a.bson": b"".join(map(bson.encode, ROWS)),
    "a.bson.gz": gzip.compress(b"".join(map(bson.encode, ROWS))),
    "stream.arrow": arrow(ROWS, 2),
    "stream.arrow.gz": gzip.compress(arrow(ROWS)),
    "pandas.feather": written(FRAME.to_feather),
    "pandas.parquet": written(FRAME.to_parquet),
    "polars.arrow": written(pl.DataFrame(ROWS).write_ipc),
    "polars.arrows": written(pl.DataFrame(ROWS).write_ipc_stream),
    "polars.parquet": written(pl.DataFrame(ROWS).write_parquet),
    "binary.parquet": parquet(typed(pa.binary())),
    "large.parquet": parquet(typed(pa.large_string())),
    "view.arrow": arrow(typed(pa.string_view())),
    "dictionary.parquet": parquet(typed(pa.dictionary(pa.int32(), pa.string()))),
    "dictionary.arrow": arrow(typed(pa.dictionary(pa.int32(), pa.string()))),
}


@pytest.mark.parametrize("name", TABLES)
def test_the_same_table_from_every_tool(read, name):
    assert texts(read(name, TABLES[name])) == TEXTS
    chunks = read(name, TABLES[name], field="Text", id_field="id")
    assert [(c.text, c.row, c.record_id) for c in chunks] == [
        (text, n + 1, str(n)) for n, text in enumerate(TEXTS)
    ]
    filled = read(name, TABLES[name], template="{id}: {text}")
    assert texts(filled) == [f"{n}: {text}" for n, text in enumerate(TEXTS)]


LABELLED = FRAME.set_axis(["a", "b", "c"])


@pytest.mark.parametrize(
    ("content", "options"),
    [
        (FRAME.to_json(orient="values"), {}),
        (FRAME.to_json(orient="values"), {"field": "#2"}),
        (FRAME.text.to_json(), {}),
        (FRAME.text.to_json(orient="split"), {"field": "text"}),
        (LABELLED.to_json(orient="columns"), {"field": "text"}),
        (LABELLED.to_json(orient="index"), {"field": "text"}),
        (LABELLED.to_json(orient="split"), {}),
        (json.dumps(FRAME.to_dict("list")), {"template": "{text}"}),
        (json.dumps(TEXTS), {}),
        (json.dumps({"n": 3, "hits": {"hits": ROWS}}), {"field": "text"}),
        (json.dumps({"text": "My set", "data": ROWS}), {"template": "{data.text}"}),
        (json.dumps({"id": 1, "m": [{"t": t} for t in TEXTS]}), {"field": "m.t", "id_field": "id"}),
    ],
)
def test_other_layouts(read, content, options):
    assert texts(read("a.json", content, **options)) == TEXTS


@pytest.mark.parametrize("orient", ["columns", "index", "split", "table"])
def test_a_frames_index_names_its_rows(read, orient):
    chunks = read("a.json", LABELLED.to_json(orient=orient), field="text", id_field="index")
    assert [chunk.record_id for chunk in chunks] == ["a", "b", "c"]


def test_a_frames_unnamed_index_is_no_part_of_its_rows(read):
    frame = pd.DataFrame({"q": ["Hot?"], "a": ["Yes"]}, index=["first"])
    assert texts(read("a.parquet", written(frame.to_parquet))) == ["q: Hot?\na: Yes"]


def test_a_row_nested_past_the_limit_is_listed(scan):
    deep, long = '{"b":' * 99 + "1" + "}" * 99, json.dumps({"k" * 10_001: {"c": 1}})
    report = scan("a.jsonl", f'{{"a": "x", "c": "y"}}\n{deep}\n{long}\n')
    assert [(each.row, each.rule) for each in report.problems] == [
        (2, "unreadable"),
        (3, "unreadable"),
    ]


def exported(mode, join="\n".join, **options):
    return join(json_util.dumps(each, json_options=mode, **options) for each in DOCUMENTS)


MONGO = {
    "dump.bson": b"".join(map(bson.encode, DOCUMENTS)),
    "relaxed.json": exported(json_util.RELAXED_JSON_OPTIONS),
    "canonical.jsonl": exported(json_util.CANONICAL_JSON_OPTIONS),
    "pretty.json": exported(json_util.CANONICAL_JSON_OPTIONS, indent="\t"),
    "array.json": json_util.dumps(DOCUMENTS, indent=1),
}


@pytest.mark.parametrize("name", MONGO)
def test_mongodbs_values_are_not_text(read, name):
    assert texts(read(name, MONGO[name])) == TEXTS
    chunks = read(name, MONGO[name], template="{at} {views} {price} {key}", id_field="_id")
    assert [chunk.record_id for chunk in chunks] == OIDS
    assert chunks[0].text == f"2026-01-02T03:04:05Z {2**40} 1.50 {uuid.UUID(int=7)}"


def test_indented_records_run_across_blocks(read):
    many = [
        {"n": n, "tags": [{"a": 1}], "text": f"cup {n} " + "of tea " * 40} for n in range(7_000)
    ]
    chunks = read("a.json", "\n".join(json.dumps(each, indent=1) for each in many))
    assert [(each.row - 1, each.text) for each in chunks] == [(r["n"], r["text"]) for r in many]


def test_content_does_not_make_a_side_file(read):
    content = json.dumps({"splits": ROWS})
    assert texts(read("a.json", content, field="text")) == TEXTS
    assert texts(read("a.json", content)) == [content]


def test_comments_and_last_commas_are_allowed(read):
    settings = '{\n  // See https://a.test\n  "paths": ["/*", "a,]",], /* done */\n}'
    assert texts(read("a.json", settings)) == [settings]
    assert texts(read("a.json", f"// exported\n{json.dumps(ROWS)[:-1]},]")) == TEXTS


def test_a_key_at_two_levels_is_named_by_its_path(scan, read):
    content = json.dumps({"text": "My set", "data": ROWS})
    assert "'.text', 'data.text'" in only(scan("a.json", content, field="text").failed)
    assert texts(read("a.json", content, field=".text")) == ["My set"]
    assert texts(read("a.json", content, field="data.text")) == TEXTS
    assert "keys included" in only(scan("a.json", content).notes)


@pytest.mark.parametrize(
    ("content", "outcome"),
    [
        ({"name": "tea", "scripts": {"test": "run it"}}, "skipped"),
        ([1, 2], "skipped"),
        ({"body": "Tea is good. " * 40}, "failed"),
        ({"data": [{"body": "a b"}]}, "failed"),
        ({"a": {"body": "a b"}, "b": {"body": "c d"}}, "failed"),
        ([{"body": "a b"}, 2], "failed"),
        (TEXTS, "failed"),
    ],
)
@pytest.mark.parametrize("option", [{"field": "text"}, {"template": "{text}"}])
def test_json_without_the_field_is_never_sent_whole(vo, tmp_path, content, outcome, option):
    write_files(tmp_path, {"a.json": json.dumps(content)})
    for path in (tmp_path, tmp_path / "a.json"):
        assert "'text'" in only(getattr(vo.scan(path, MODEL, **option), outcome))


@pytest.mark.parametrize("write", [parquet, arrow])
def test_nested_columns(read, write):
    table = {
        "lists": [[TEXTS[:2], []], [TEXTS[2:]]],
        "vector": [[0.5] * 4] * 2,
        "a.b": [1, 2],
    }
    assert texts(read(f"a.{write.__name__}", write(table))) == TEXTS
    assert texts(read(f"a.{write.__name__}", write(table), field="a.b")) == ["1", "2"]
    maps = pa.array([[("en", text)] for text in TEXTS], pa.map_(pa.string(), pa.string()))
    assert texts(read(f"a.{write.__name__}", write({"m": maps}), field="m.en")) == TEXTS
    maps = pa.array([[(7, text)] for text in TEXTS], pa.map_(pa.int8(), pa.string()))
    assert texts(read(f"a.{write.__name__}", write({"m": maps}))) == TEXTS


@pytest.mark.parametrize("stated", [0, 1, 9])
def test_a_footers_wrong_row_count_is_ignored(read, stated):
    data = parquet({"text": TEXTS})
    # In Thrift: the count, doubled, and then the list of row groups.
    at = data.rindex(b"\x16\x06\x19\x1c")
    wrong = data[: at + 1] + bytes([2 * stated]) + data[at + 2 :]
    assert pq.read_metadata(io.BytesIO(wrong)).num_rows == stated
    assert texts(read("a.parquet", wrong)) == TEXTS


PNG = written(Image.new("RGB", (400, 300)).save, format="PNG")
STORED = {"bytes": PNG, "path": "a cup of tea.png"}


@pytest.mark.parametrize("write", [parquet, arrow])
@pytest.mark.parametrize(
    "images", [[STORED] * 3, [PNG] * 3, [[STORED] * 2, [], [STORED]], [{"i": PNG, "n": 1}] * 3]
)
def test_image_columns(vo, scan, write, images):
    name, content = f"a.{write.__name__}", write({"image": images, "caption": TEXTS})
    tokens = vo.count_tokens(TEXTS, MODEL)
    usage = scan(name, content, MULTIMODAL).total.usage
    assert (usage["image_pixels"], usage["text_tokens"]) == (360_000, tokens)
    report = scan(name, content)
    assert report.total.usage["total_tokens"] == tokens
    assert "passed over" in only(report.notes)


def test_images_alone(scan):
    content = parquet({"image": [STORED] * 3})
    text, images = scan("a.parquet", content, [MODEL, MULTIMODAL])
    assert "only images" in only(text.skipped)
    assert images.total.usage["image_pixels"] == 360_000
    content = parquet({"a": [PNG], "b": [PNG], "caption": TEXTS[:1]})
    usage = scan("a.parquet", content, MULTIMODAL, field="a").total.usage
    assert (usage["image_pixels"], usage["text_tokens"]) == (120_000, 0)
    late = parquet({"a": [None] * 50 + [PNG], "caption": ["Green tea"] * 51})
    assert scan("a.parquet", late, MULTIMODAL).total.usage["image_pixels"] == 120_000


def test_bad_images_are_listed(scan):
    images = [STORED, {"bytes": None, "path": "a.png"}, {"bytes": PNG[:20], "path": None}, None]
    sound = [{"bytes": b"RIFF0000WAVE", "path": "a.wav"}] * 4
    report = scan("a.parquet", parquet({"image": images, "sound": sound}), MULTIMODAL)
    found = [(problem.row, problem.rule) for problem in report.problems]
    assert found == [(2, "unreadable"), (3, "unreadable"), (4, "empty")]
    assert (report.total.usage["image_pixels"], report.complete) == (120_000, False)
    assert "'sound' that are not images" in only(report.notes)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.bson", MONGO["dump.bson"][:-9], "cut off in record 3"),
        ("a.bson", lines(ROWS), "--format json"),
        ("a.bson", b"\x6d\xe2\x99\x81" + bson.encode({}), "without --archive"),
        ("a.arrow", arrow(ROWS)[:-30], "can't be read"),
        ("a.feather", feather(ROWS)[:-30], "can't be read as Arrow"),
        ("a.json", TABLES["pretty.json"].replace('"id": 1', '"id" 1'), "line 7 column 7"),
        ("a.json", TABLES["pretty.json"][:-3], "not valid JSON"),
        ("a.json", TABLES["split.json"][:-3], "not valid JSON"),
        ("a.jsonl", MONGO["pretty.json"], "--format json"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 25 else "",
)
def test_a_file_that_fails_says_why(scan, name, content, cause):
    assert cause in only(scan(name, content).failed)


def test_a_damaged_bson_record_is_listed(scan):
    report = scan("a.bson", TABLES["a.bson"].replace(b"Green", b"\xffreen"))
    assert [(problem.row, problem.rule) for problem in report.problems] == [(2, "unreadable")]


def test_a_missing_extra_is_named(scan, monkeypatch):
    monkeypatch.setitem(sys.modules, "bson", None)
    monkeypatch.setitem(sys.modules, "pyarrow.ipc", None)
    assert "pip install pymongo" in only(scan("a.bson", TABLES["a.bson"]).failed)
    assert "pip install pyarrow" in only(scan("a.arrow", TABLES["stream.arrow"]).failed)


@pytest.mark.parametrize("name", ["a.bson", "stream.arrow", "polars.arrow", "split.json"])
def test_damaged_files_are_all_accounted_for(vo, tmp_path, name):
    sound = TABLES[name].encode() if name.endswith("json") else TABLES[name]
    write_files(tmp_path, {f"{n}{name}": data for n, data in enumerate(mutations(sound, 100))})
    report = vo.scan(tmp_path, MODEL)
    assert len(report.files) + len(report.skipped) + len(report.failed) == 100
    assert report.failed


def test_reference_inputs(vo):
    def scan(name, model=MODEL, **options):
        return vo.scan(shared_input(f"inputs/{name}"), model, **options)

    assert only(scan("nested.jsonl").fields) == "data.text"
    first, *_ = vo.chunks(shared_input("inputs/object_ids.json"), MODEL)
    assert first.text == f"_id: {OIDS[1]}\nbook_id: 10644930\nratingcount: 80\nratingval: 2"
    assert "more than one level" in only(scan("wrap.json", field="title").failed)
    assert scan("split.json", field="text").total.usage["total_tokens"] == 23
    assert scan("binary_text.parquet").total.usage["total_tokens"] == 23
    usage = scan("hf_images.parquet", MULTIMODAL).total.usage
    assert (usage["image_pixels"], usage["text_tokens"]) == (360_000, 23)


def varied(count, seed=0):
    draw = random.Random(seed)
    return [
        {"n": n, "text": f"cup {n} é " + draw.randbytes(draw.choice([1, 20, 200])).hex(" ", 4)}
        for n in range(count)
    ]


def coded(rows):
    table = pa.Table.from_pylist(rows)
    return table.set_column(1, "text", table["text"].dictionary_encode())


IN_SPANS = {
    "jsonl": lambda rows, _: lines(rows).encode(),
    "parquet": parquet,
    "arrow": arrow,
    "arrow file": feather,
}


@pytest.mark.parametrize("kind", IN_SPANS)
@pytest.mark.parametrize(("group", "size"), [(7, 9_000), (250, 3_000), (200, 20_000), (1, 300)])
def test_spans_partition_the_rows(tmp_path, kind, group, size):
    rows, name = varied(40 if size < 500 else 600, group), kind.split()[0]
    data = IN_SPANS[kind](rows, group)
    found, before = [], 0
    with (write_files(tmp_path, {"a": data}) / "a").open("rb") as file:
        spans = spans_of(name, file, size)
        for span in spans:
            pairs, others = read_span(name, file, pickle.loads(pickle.dumps(span)))
            assert others == [TableRule.NAMED_COLUMN, RowCount(len(pairs))]
            found += [(before + row, text) for row, text in pairs]
            before += len(pairs)
    assert found == [(row["n"] + 1, row["text"]) for row in rows]
    assert len(spans) > 1
    assert sum(span.size for span in spans) == pytest.approx(len(data), rel=0.02)


def test_the_ranges_of_a_csv_file_partition_its_rows():
    cells = [f'cup {n},\n"é"' * (n % 4 + 1) for n in range(300)]
    table = pd.DataFrame({"n": range(300), "tea": cells}).to_csv(sep=";", index=False)
    file = io.BytesIO(f"Our teas\n\n{table}".encode())
    spans = spans_of("csv", file, 500)
    assert len(spans) > 10
    assert [text for span in spans for _, text in read_span("csv", file, span)[0]] == cells


def test_a_stream_with_dictionaries_is_read_whole(tmp_path):
    with (write_files(tmp_path, {"a": arrow(coded(varied(99)), 9)}) / "a").open("rb") as file:
        assert spans_of("arrow", file, 100) == []


@pytest.mark.parametrize("kind", IN_SPANS)
def test_a_small_span_reads_little(tmp_path, kind):
    name, data = kind.split()[0], IN_SPANS[kind](varied(20_000), 20)
    with (write_files(tmp_path, {"a": data}) / "a").open("rb") as stored:
        span = spans_of(name, stored, 64_000)[20]
    file = Counted(data)
    assert read_span(name, file, span)[0]
    assert file.taken < (200_000 if kind == "arrow file" else 80_000)


def test_the_size_of_row_groups_follows_the_wanted_column():
    short, long = ["a b"] * 100, [f"{n} " + "long text " * 50 for n in range(100)]
    data = parquet({"text": short + long, "other": long + short}, 100)
    file = io.BytesIO(data)
    spans = spans_of("parquet", file, len(data) // 200, field=("text",))
    counts = [len(read_span("parquet", file, span)[0]) for span in spans]
    assert (counts, spans[0].size < len(data) / 50) == ([100, 100], True)
