"""Chunks' places, the caller's own splitter, and `batches` of chunks."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from langchain_text_splitters import RecursiveCharacterTextSplitter

from voyage_tok.error import InvalidRequestError

from ..support.samples import pdf_bytes, prose, write_files
from .test_stream import CUTS, lines, sent

MODEL, CONTEXT, MULTIMODAL = "voyage-4", "voyage-context-4", "voyage-multimodal-3.5"
LANGCHAIN = RecursiveCharacterTextSplitter(chunk_size=80, chunk_overlap=20).split_text


def paragraphs(text):
    return text.split("\n\n")


def check_places(chunks, text):
    line, counted_to = 1, 0
    for number, chunk in enumerate(chunks):
        line, counted_to = line + text.count("\n", counted_to, chunk.start), chunk.start
        assert (chunk.text, chunk.line, chunk.piece) == (
            text[chunk.start : chunk.end],
            line,
            number,
        )
        # No word is left out, even where the text repeats itself.
        assert not text[chunks[number - 1].end if number else 0 : chunk.start].strip()
    assert not text[chunks[-1].end :].strip()


@settings(max_examples=40)
@given(
    st.lists(st.sampled_from([prose(30), "é鱻 a", "\r\n", "\n\n", " " * 900]), max_size=12),
    st.one_of(CUTS, st.sampled_from([{}, {"splitter": LANGCHAIN}, {"splitter": paragraphs}])),
)
def test_each_chunk_is_the_slice_that_it_says(vo, tmp_path_factory, parts, cuts):
    text = "".join([*parts, "end"])
    files = {"a.md": text.encode(), "b.jsonl": lines({"text": "first"}, {"text": text})}
    chunks = list(vo.chunks(write_files(tmp_path_factory.mktemp("in"), files), MODEL, **cuts))
    assert all(chunk.text.strip() and chunk.page is None for chunk in chunks)
    if any(chunk.start is None for chunk in chunks):
        assert cuts == {"splitter": LANGCHAIN}
        return
    check_places([chunk for chunk in chunks if chunk.row is None], text)
    check_places([chunk for chunk in chunks if chunk.row == 2], text)


@pytest.mark.parametrize("step", [100, 130, 200])
def test_where_the_text_repeats_itself_a_place_is_right_or_unknown(vo, tmp_path, step):
    unique = "".join(f"line {n}\n" for n in range(120))
    text = unique + "WARN retrying connection to db\n" * 60 + unique.upper()
    starts = range(0, len(text) - 200 + step, step)
    write_files(tmp_path, {"a.log": text.encode()})
    chunks = vo.chunks(tmp_path, MODEL, splitter=lambda text: [text[n : n + 200] for n in starts])
    found = [chunk.start for chunk in chunks]
    assert all(start in (right, None) for start, right in zip(found, starts, strict=True))
    assert (found[:4], found[-3:], None in found) == ([*starts[:4]], [*starts[-3:]], step < 200)


@pytest.mark.parametrize("cuts", [{"chunk_tokens": 300, "overlap": 30}, {"splitter": paragraphs}])
def test_places_in_a_document_too_long_to_hold(vo, tmp_path, cuts):
    text = (prose(2_000) + "\n" * 9_000) * 110
    write_files(tmp_path, {"a.txt": text.encode()})
    chunks = list(vo.chunks(tmp_path, MODEL, **cuts))
    assert len(text) > 2_000_000
    assert all(chunk.text.strip() for chunk in chunks)
    check_places(chunks, text)


@pytest.mark.parametrize("cuts", [{"chunk_tokens": 7}, {"splitter": str.splitlines}])
def test_a_chunk_of_a_pdf_has_the_page_of_its_first_word(vo, tmp_path, cuts):
    pages = ["one " * 20, "", "three " * 9, "four " * 14]
    write_files(tmp_path, {"a.pdf": pdf_bytes(*pages)})
    found = {(chunk.text.split()[0], chunk.page) for chunk in vo.chunks(tmp_path, MODEL, **cuts)}
    assert found == {("one", 1), ("three", 3), ("four", 4)}


def test_white_space_alone_is_not_sent(vo, tmp_path):
    files = {"a.md": " \n\n", "b.jsonl": lines({"text": "b"}, {"text": " \t"})}
    report = vo.scan(write_files(tmp_path, files), MODEL)
    assert (report.total.usage["total_tokens"], report.vectors) == (1, 1)
    assert (list(report.skipped), report.problems[0].row) == ([f"{tmp_path}/a.md"], 2)


def test_kept_chunks_come_with_their_new_places(vo, tmp_path):
    folder = write_files(tmp_path / "in", {"a.md": "one\n\ntwo", "b.md": "untouched"})
    before = list(vo.chunks(folder, MODEL, splitter=paragraphs, save=tmp_path / "m"))
    write_files(folder, {"a.md": "zero\n\none\n\ntwo"})
    chunks = vo.chunks(folder, MODEL, splitter=paragraphs, since=tmp_path / "m", include_kept=True)
    after = list(chunks)
    assert [(c.text, c.line, c.is_new) for c in after] == [
        ("zero", 1, True),
        ("one", 3, False),
        ("two", 5, False),
    ]
    assert [chunk.id for chunk in after[1:]] == [chunk.id for chunk in before[:2]]
    changes = chunks.report.changes
    assert (changes.new, changes.kept, changes.unchanged_files) == (1, 3, 1)
    assert chunks.report.total == vo.estimate(["zero"], MODEL)


def test_the_callers_pieces_are_priced_and_batched_like_ours(vo, tmp_path):
    texts = [prose(300, seed) for seed in range(3)]
    files = {"a.md": texts[0], "b.jsonl": lines(*({"text": text} for text in ["", *texts[1:]]))}
    folder, options = write_files(tmp_path / "in", files), {"input_type": "document"}
    pieces = [LANGCHAIN(text) for text in texts]
    flat = [piece for own in pieces for piece in own]
    with ThreadPoolExecutor(2) as threads:
        plain, context = vo.scan(
            folder, [MODEL, CONTEXT], splitter=LANGCHAIN, executor=threads, **options
        )
    assert plain.total.totals() == vo.estimate(flat, MODEL, **options).totals()
    assert context.total.totals() == vo.estimate(pieces, CONTEXT, **options).totals()
    assert (plain.vectors, context.vectors, plain.problems[0].row) == (len(flat), len(flat), 1)
    assert (plain.to_dict()["assumptions"]["splitter"], plain.notices) == (True, ())
    vo.write_batch(folder, MODEL, tmp_path / "out", splitter=LANGCHAIN)
    assert [body["input"] for body, *_ in sent(tmp_path / "out")] == [flat]


def test_a_change_of_splitter_is_a_change_of_chunks(vo, tmp_path):
    folder = write_files(tmp_path / "in", {"a.md": "one\ntwo\n\nthree"})
    vo.scan(folder, MODEL, splitter=paragraphs, save=tmp_path / "m")
    changes = vo.scan(folder, MODEL, splitter=str.splitlines, since=tmp_path / "m").changes
    assert (changes.new, changes.kept, changes.removed) == (2, 1, 1)
    with pytest.raises(InvalidRequestError, match="splitter was"):
        vo.scan(folder, MODEL, since=tmp_path / "m")


def test_pieces_that_are_objects_rewritten_or_too_long(vo, tmp_path):
    write_files(tmp_path, {"a.md": "one two"})
    piece = type("Piece", (), {"text": "two"})()
    chunks = vo.chunks(tmp_path, MODEL, splitter=lambda text: iter(["Title: one", "", piece]))
    assert [(c.text, c.start, c.end, c.line) for c in chunks] == [
        ("Title: one", None, None, None),
        ("two", 4, 7, 1),
    ]
    (reason,) = vo.scan(tmp_path, MODEL, splitter=lambda text: []).skipped.values()
    assert "your splitter gave no pieces" in reason
    report = vo.scan(tmp_path, MODEL, splitter=lambda text: ["word " * 40_000])
    assert (report.total.truncated_tokens, "smaller size" in report.notices[0]) == (8_001, True)


@pytest.mark.parametrize(
    ("splitter", "reason"),
    [
        (lambda text: [1 / 0] if "b" in text else [text], "raise ZeroDivisionError"),
        (lambda text: text if "b" in text else [text], "return one str"),
        (lambda text: [7] if "b" in text else [text], "piece of type int"),
    ],
)
def test_a_file_that_breaks_the_splitter_fails_alone(vo, tmp_path, splitter, reason):
    report = vo.scan(write_files(tmp_path, {"a.md": "a", "b.md": "b"}), MODEL, splitter=splitter)
    assert list(report.files) == [f"{tmp_path}/a.md"]
    assert reason in report.failed[f"{tmp_path}/b.md"]


@pytest.mark.parametrize(
    ("model", "first"),
    [(MODEL, "a b"), (CONTEXT, ["a b", " c"]), (MULTIMODAL, ["a b"]), ("rerank-2.5", "a b")],
)
def test_batches_take_chunks(vo, tmp_path, model, first):
    write_files(tmp_path, {"a.jsonl": lines(*[{"text": "a b c"}] * 1_100)})
    query = {"query": "q"} if "rerank" in model else {}
    chunks = vo.chunks(tmp_path, model, chunk_tokens=2, **query)
    batches = list(vo.batches(chunks, model, **query))
    assert sum(batch.estimate for batch in batches) == chunks.report.total
    inputs = [each for batch in batches for each in batch.inputs]
    given = [chunk for each in inputs for chunk in each] if model == CONTEXT else inputs
    assert given == list(vo.chunks(tmp_path, model, chunk_tokens=2, **query))
    assert vo.estimate(given, model, **query) == chunks.report.total
    assert json.loads(json.dumps(batches[0].texts))[0] == first
    with pytest.raises(InvalidRequestError, match="both Chunks and a str"):
        vo.estimate([given[0], "text"], model, **query)
