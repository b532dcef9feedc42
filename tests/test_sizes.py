"""A size hint chooses the engine, and never changes a result."""

import contextlib
import json
import math
import pickle
import threading
import unicodedata

import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import voyage_tok
from voyage_tok.cli import main
from voyage_tok.error import InvalidRequestError
from voyage_tok.text import engines, tokenizer

from .support.processes import cli, python
from .support.samples import prose, texts, write_files
from .support.vocabulary import qwen_tokenizer

MODEL = "voyage-4"
PAGE = 3_000
HEAVY = "tokenizers fastokens huggingface_hub httpx PIL pymediainfo jinja2 pyarrow fsspec".split()
USUAL = "Tokenizers1ForQwen" if engines.is_tokenizers_1() else "Fastokens"


@pytest.fixture(autouse=True, scope="module")
def reference(vo, small_vo):
    """Loaded here, so that they share nothing with the clients under test."""
    for client in vo, small_vo:
        client.expecting(1e7).tokenize("a", MODEL)


@contextlib.contextmanager
def new_process(folder):
    """A client as in a new process, and a function that names the whole engines it has loaded."""

    def loaded():
        files = [each._file for each in tokenizer._shared.values()]
        return [kind.__name__ for file in files for kind in file.engines]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tokenizer, "_shared", {})
        yield voyage_tok.Client(tokenizers=folder), loaded


def everything(client, text):
    (encoding,) = client.tokenize(text, MODEL)
    return (
        (encoding.ids, encoding.tokens, encoding.offsets, encoding.type_ids, encoding.pieces),
        client.token_counts([text[::2], text], MODEL) if text.isascii() else None,
        client.counter(MODEL)(text),
        client.truncate(text, MODEL, 20),
        client.split(text, MODEL, 30, 5),
        client.split(text, MODEL, 30, stable=True),
    )


@settings(max_examples=8)
@given(st.lists(texts, min_size=1, max_size=30))
@example(["a\u1df8\u0323", "\U00011935 b<|im_start|>"])
def test_a_page_needs_no_whole_engine(vo, tokenizers_dir, given):
    # Text that is not normalized would take the whole engine.
    text = unicodedata.normalize("NFC", "".join(given))
    with new_process(tokenizers_dir) as (client, loaded):
        assert everything(client.expecting(PAGE), text) == everything(vo, text)
        assert loaded() == []


@pytest.mark.parametrize("start", range(0, 150_000, 30_000))
def test_every_token_of_the_vocabulary_stays_within_reach(vo, tokenizers_dir, start):
    decode = vo._loader.tokenizer(MODEL).decode
    words = [decode([number], False) for number in range(start, start + 30_000, 3)]
    words = [word for word in words if word == unicodedata.normalize("NFC", word)]
    with new_process(tokenizers_dir) as (client, loaded):
        ids = [each.ids for each in client.expecting(PAGE).tokenize(words, MODEL)]
        assert (ids, loaded()) == ([each.ids for each in vo.tokenize(words, MODEL)], [])


def test_a_hint_that_is_too_low_costs_only_time(small_vo, small_tokenizers_dir):
    words = "hello Bravo charlie Delta echo foxtrot golf hotel india".split()
    given = [*words, "cafe\u0301", *[prose(50_000)] * 10]
    with new_process(small_tokenizers_dir) as (client, loaded):
        small = client.expecting(10)
        first = small.tokenize(given[0], MODEL)[0]
        assert [small.count_tokens(text, MODEL) for text in given] == small_vo.token_counts(
            given, MODEL
        )
        assert first.tokens == ["hello"]
        assert loaded()[-1] == USUAL


def test_with_no_hint_one_count_starts_quickly_and_a_loop_runs_quickly(
    small_vo, small_tokenizers_dir
):
    page = [prose(6_000)]
    expected = small_vo.estimate(page, MODEL, input_type="query")
    with new_process(small_tokenizers_dir) as (client, loaded):
        assert (client.estimate(page, MODEL, input_type="query"), loaded()) == (expected, [])
        assert (client.count_tokens("hello world", MODEL), loaded()) == (2, [USUAL])


def test_a_stream_starts_quickly_and_goes_on_with_the_bulk_engine(small_vo, small_tokenizers_dir):
    text = prose(300)
    expected = everything(small_vo, text)
    with new_process(small_tokenizers_dir) as (client, loaded):
        stream = client.expecting(math.inf)
        assert (stream.count_tokens("hello world", MODEL), loaded()) == (2, [])
        assert (stream.count_tokens("a " * 200_000, MODEL), loaded()) == (200_001, ["Fastokens"])
        assert everything(stream, text) == expected


def test_a_huge_list_is_its_own_hint(small_tokenizers_dir):
    huge = ["hello world " * 1_000] * 50_000
    with new_process(small_tokenizers_dir) as (client, loaded):
        for container in (huge, tuple(huge), pd.Series(huge, dtype=object)):
            next(client.batches(container, MODEL))
            assert loaded() == ["Fastokens"]


def test_a_command_leaves_later_counts_their_engine(tokenizers_dir, tmp_path, capsys):
    page = write_files(tmp_path, {"a.txt": "hello world"}) / "a.txt"
    with new_process(tokenizers_dir) as (client, loaded):
        for command in (["tokens", "--ids"], ["truncate", "-n", "1"], ["count"]):
            assert main([*command, str(page), "--tokenizers", str(tokenizers_dir)]) == 0
        assert (capsys.readouterr().out, loaded()) == ("14990 1879\nhello2\n", [])
        client.count_tokens(prose(50_000), MODEL)
        assert loaded() == [USUAL]


def test_a_call_waits_for_the_engine_that_is_being_preloaded(small_tokenizers_dir):
    with new_process(small_tokenizers_dir) as (client, loaded):
        before = set(threading.enumerate())
        client._loader.tokenizer(MODEL, PAGE).preload()
        assert set(threading.enumerate()) == before
        client._loader.tokenizer(MODEL, 1e7).preload()
        (thread,) = set(threading.enumerate()) - before
        assert client.expecting(1e7).count_tokens("hello world", MODEL) == 2
        thread.join()
        assert loaded() == [USUAL]


@pytest.mark.parametrize("repeats", [1, 1_500_000])
def test_a_pipe_of_any_length_is_counted(repeats):
    assert cli("count", stdin="hello world\n" * repeats).stdout == f"{3 * repeats}\n"


def test_a_vocabulary_that_lacks_a_byte_is_never_pruned(tmp_path):
    document = json.loads(qwen_tokenizer().read_bytes()) | {"added_tokens": []}
    document["model"] |= {"vocab": {"a": 0, "b": 1, "ab": 2}, "merges": ["a b"]}
    write_files(tmp_path, {"tokenizer.json": json.dumps(document)})
    outcomes = []
    for size in (PAGE, 1e7):
        with new_process(None) as (client, _):
            try:
                outcomes.append(client.expecting(size).count_tokens("abc", tmp_path))
            except voyage_tok.error.TokenizerError:
                outcomes.append("refused")
    assert outcomes[0] == outcomes[1]


@pytest.mark.usefixtures("small_vocabulary")
def test_without_fastokens():
    code = """
import math, sys, voyage_tok
sys.modules["fastokens"] = None
vo = voyage_tok.Client().expecting(math.inf)
print(vo.count_tokens("hello world " * 30_000, "voyage-4"))
try:
    print(vo.count_tokens("a\\u1df8\\u0323", "voyage-4"))
except voyage_tok.error.TokenizerError as error:
    print(error)
"""
    plain, rare = python(code).splitlines()
    assert plain == "60001"
    assert 'pip install "tokenizers<1"' in rare if engines.is_tokenizers_1() else rare.isdigit()


@pytest.mark.parametrize("size", [-1, math.nan, "1 MB", None, True])
def test_bad_sizes(vo, size):
    with pytest.raises(InvalidRequestError, match="number of bytes"):
        vo.expecting(size)


def test_a_hinted_client_pickles(vo):
    client = vo.expecting(PAGE)
    expected = client.estimate(["hello world"], MODEL)
    assert pickle.loads(pickle.dumps(client)).estimate(["hello world"], MODEL) == expected


@pytest.mark.parametrize(
    "code",
    [
        "import voyage_tok; voyage_tok.Client().models()",
        "from voyage_tok.cli import main\ntry: main(['--help'])\nexcept SystemExit: pass",
    ],
)
def test_starting_loads_no_heavy_dependency(code):
    loaded = python(f"{code}\nimport sys; print(*sys.modules)").splitlines()[-1].split()
    assert "voyage_tok" in loaded
    assert not set(HEAVY) & set(loaded)
