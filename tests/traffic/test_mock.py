"""The mock's bills, refusals and vectors."""

import asyncio
import base64
import io
import json
import math
import struct
import urllib.request
from contextlib import closing
from http.client import HTTPSConnection

import httpx
import pytest
import requests
from PIL import Image

from voyage_tok import Meter, MockVoyage

from ..metering.samples import TOKEN, body, words
from ..metering.test_clients import CALLS, LINKED, TEXTS
from ..support.processes import python
from ..support.servers import dead_address, serve
from ..support.wheels import ROOT

RERANK = {"model": "rerank-3", "query": "tea", "documents": ["a"]}
CONTEXT = {"model": "voyage-context-4", "inputs": [["a"]]}
MULTIMODAL = {"model": "voyage-multimodal-3.5"}


@pytest.fixture(scope="module")
def ask(tokenizers_dir):
    def ask(request, endpoint="embeddings"):
        content = request if isinstance(request, bytes) else json.dumps(request).encode()
        return http.post(endpoint, content=content)

    with MockVoyage(tokenizers=tokenizers_dir) as mock, httpx.Client(base_url=mock.url) as http:
        yield ask


def vectors(ask, texts, **options):
    reply = ask({"model": "voyage-4", "input": texts} | options).json()
    return [item["embedding"] for item in reply["data"]]


def dot(first, second):
    return sum(a * b for a, b in zip(first, second, strict=True))


def image(colour):
    Image.new("RGB", (300, 200), colour).save(png := io.BytesIO(), "PNG")
    url = "data:image/png;base64," + base64.b64encode(png.getvalue()).decode()
    return {"content": [{"type": "image_base64", "image_base64": url}]}


def test_it_answers_this_process_wherever_it_sends(post, voyage):
    with MockVoyage() as mock, dead_address() as proxy, (meter := Meter()).instrument():
        for base in "https://api.voyageai.com/v1", "https://ai.mongodb.com/v1", voyage.url:
            assert post(f"{base}/embeddings", body(), proxy)[1]["usage"] == {"total_tokens": 100}
        assert post(f"{voyage.url}/embeddings", body(model="text-embedding-3-small"))[0] == 200
        with pytest.raises(PermissionError, match="Nothing may reach"):
            post("https://api.voyageai.com/v1/batches", {}, proxy)
    assert mock.report().total.cost == meter.cost == 300 * TOKEN
    assert (len(voyage.seen), post(f"{voyage.url}/embeddings", body())[0]) == (1, 200)
    assert len(voyage.seen) == 2


def test_a_gateways_names_are_taken_and_the_programs_own_paths_left_alone():
    with serve(lambda each: each.reply(202)) as own, MockVoyage():
        request = body(model="voyage/voyage-4")
        assert requests.post(f"{own.url}/v1/embeddings", json=request).json()["usage"]
        assert requests.post(f"{own.url}/rebuild_embeddings", json=body()).status_code == 202
        tunnel = HTTPSConnection(own.url.removeprefix("http://"))
        tunnel.set_tunnel("api.voyageai.com")
        with pytest.raises(PermissionError), closing(tunnel):
            tunnel.connect()


def test_the_official_sdk_is_billed_as_by_the_stand_in(voyageai, voyage):
    with MockVoyage() as mock:
        for name, arguments in CALLS.items():
            getattr(voyageai.Client("test"), name)(**arguments)
            asyncio.run(getattr(voyageai.AsyncClient("test"), name)(**arguments))
        result = voyageai.Client("test").embed(["a"], "voyage-4", output_dtype="binary")
        assert len(result.embeddings[0]) == 128
        cut = voyageai.Client("test").contextualized_embed(
            [TEXTS[0]], "voyage-context-4", "document", enable_auto_chunking=True, chunk_size=16
        )
        assert "".join(cut.chunk_texts[0]) == TEXTS[0] != cut.chunk_texts[0][0]
    for name, arguments in CALLS.items():
        getattr(voyageai.Client("test", base_url=voyage.url), name)(**arguments)
    total = mock.report().total
    assert total.cost - total.unsettled_cost - TOKEN == 2 * voyage.dollars


def test_the_public_recordings(ask):
    path = ROOT.parent / "shared" / "recorded_usage.jsonl"
    if not path.exists():
        pytest.skip("the recordings are not here")
    models = ("voyage-3", "voyage-4", "voyage-context", "voyage-code-3", "rerank-2")
    rows = [json.loads(line) for line in path.read_text().splitlines()]
    rows = [row for row in rows if row["model"].startswith(models)]
    replies = [
        ask(row["request"] | {"model": row["model"]}, row["endpoint"]).json() for row in rows
    ]
    assert [each.get("usage", each) for each in replies] == [row["usage"] for row in rows]
    assert len(rows) > 20


@pytest.mark.parametrize(
    ("endpoint", "request_body", "phrases"),
    [
        (
            "embeddings",
            {"model": "voyage-4-large", "input": [words(30_001)] * 4},
            "max allowed tokens per submitted batch is 120000|has 120004 tokens after truncation"
            "|TOO_MANY_TOKENS_IN_BATCH",
        ),
        ("embeddings", body() | {"input": ["a"] * 1_001}, "limit is 1000|batch size is 1001"),
        (
            "embeddings",
            body() | {"input": ["a", words(32_001)], "truncation": False},
            "example at index 1|context window of 32000 tokens",
        ),
        ("contextualizedembeddings", CONTEXT | {"inputs": [[words(20_000)] * 2]}, "at index 0"),
        ("contextualizedembeddings", CONTEXT | {"inputs": [["a"] * 8_001] * 2}, "16002 chunks"),
        ("embeddings", body() | {"input": ["a", ""]}, "cannot contain empty strings"),
        ("embeddings", body() | {"input": []}, "cannot contain empty strings"),
        ("rerank", RERANK | {"query": ""}, "cannot contain empty strings"),
        ("rerank", RERANK | {"documents": []}, "cannot contain empty strings"),
        ("embeddings", body() | {"dimensions": 256}, "Argument 'dimensions' is not supported"),
        ("rerank", RERANK | {"top_n": 1}, "Argument 'top_n' is not supported"),
        ("embeddings", body() | {"encoding_format": "float"}, "Value 'float' supplied for"),
        ("embeddings", body() | {"output_dimension": 300}, "argument 'output_dimension' is not"),
        ("embeddings", body(model="voyage-3") | {"output_dtype": "int8"}, "'output_dtype' is not"),
        ("embeddings", body(model="voyage-9"), "Model voyage-9 is not supported"),
        ("embeddings", body(model="voyage/voyage-4"), "is not supported"),
        ("embeddings", body(model="rerank-3"), "Model rerank-3 is not supported"),
        ("embeddings", body() | {"input": ["\ud83d"]}, "valid UTF-8 format"),
        ("rerank", RERANK | {"query": "\ud83d"}, "valid UTF-8 format"),
        ("embeddings", body() | {"input": [[1, 2]]}, "index 0"),
        ("embeddings", {"model": "voyage-4"}, "'input' is required"),
        ("embeddings", b"{", "not JSON"),
        ("embeddings", b"[" * 100_000, "not JSON"),
        ("multimodalembeddings", MULTIMODAL | {"inputs": [{"content": 3}]}, "index 0"),
        ("multimodalembeddings", MULTIMODAL | {"inputs": [LINKED, {"content": [3]}]}, "index 1"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_refusals(ask, endpoint, request_body, phrases):
    response = ask(request_body, endpoint)
    assert (response.status_code, "detail" in response.json()) == (400, True)
    assert [each for each in phrases.split("|") if each not in response.text] == []


@pytest.mark.parametrize(
    ("model", "asked", "length"),
    [("voyage-4", None, 1_024), ("voyage-4", 256, 256), ("voyage-3-lite", None, 512)],
)
def test_vectors_have_the_models_dimension_and_unit_length(ask, model, asked, length):
    texts = [*TEXTS, "...", " ", "緑茶"]
    for vector in vectors(ask, texts, model=model, output_dimension=asked):
        assert (len(vector), math.hypot(*vector)) == (length, pytest.approx(1, abs=1e-6))


@pytest.mark.parametrize(
    ("dtype", "code", "length"),
    [
        ("float", "f", 1_024),
        ("int8", "b", 1_024),
        ("uint8", "B", 1_024),
        ("binary", "b", 128),
        ("ubinary", "B", 128),
    ],
)
def test_each_type_is_the_same_as_numbers_and_in_base64(ask, dtype, code, length):
    numbers, other = vectors(ask, TEXTS[:2], output_dtype=dtype)
    (encoded,) = vectors(ask, TEXTS[:1], output_dtype=dtype, encoding_format="base64")
    assert list(struct.unpack(f"<{length}{code}", base64.b64decode(encoded))) == numbers != other


@pytest.mark.parametrize(
    ("query", "near", "far"),
    [
        ("How hot is Sencha brewed?", "Brewed sencha: use water that isn't too hot.", "Pay today."),
        ("refund", words(3_000) + " (refund)", words(3_000)),
        ("緑茶の温度", "緑茶は低い温度でいれる。", "請求書を送ります。"),
    ],
)
def test_texts_that_share_words_lie_closer(ask, query, near, far):
    asked, *found = vectors(ask, [query, near, far])
    assert dot(asked, found[0]) > dot(asked, found[1]) + 0.2
    ranking = ask(RERANK | {"query": query, "documents": [far, near]}, "rerank").json()["data"]
    assert [item["index"] for item in ranking] == [1, 0]


def test_a_vector_depends_only_on_its_text_or_image(ask):
    code = """if True:
        import httpx, voyage_tok
        with voyage_tok.MockVoyage() as mock:
            request = {"model": "voyage-4-lite", "input": ["x", "green tea"], "input_type": "query"}
            reply = httpx.post(f"{mock.url}/embeddings", json=request).json()
        print(reply["data"][1]["embedding"])"""
    assert [json.loads(python(code))] == vectors(ask, "green tea")
    request = MULTIMODAL | {"inputs": [image("red"), image("blue"), image("red")]}
    reply = ask(request, "multimodalembeddings").json()
    red, blue, again = (item["embedding"] for item in reply["data"])
    assert (red == again, abs(dot(red, blue)) < 0.3) == (True, True)
    assert reply["usage"]["image_pixels"] == 180_000


def test_urls_and_inline_media_dont_mix(ask):
    response = ask(MULTIMODAL | {"inputs": [image("red"), LINKED]}, "multimodalembeddings")
    assert (response.status_code, "all URLs or all base64" in response.text) == (400, True)


def test_a_bill_that_cant_be_exact_is_marked():
    with MockVoyage() as mock:
        request = MULTIMODAL | {"inputs": [LINKED]}
        requests.post(f"{mock.url}/multimodalembeddings", json=request).raise_for_status()
        # A client that no adapter covers finds it at its URL.
        with urllib.request.urlopen(f"{mock.url}/embeddings", json.dumps(body()).encode()):
            pass
    groups = mock.report().groups
    assert groups["voyage-4",].unsettled_requests == 0
    assert groups["voyage-multimodal-3.5",].unsettled_cost == mock.report().total.pixel_cost > 0


def test_a_tier_gives_429s_and_a_key_401s():
    def statuses(sizes, key="right"):
        headers = {"Authorization": f"Bearer {key}"}
        url = "https://api.voyageai.com/v1/embeddings"
        replies = [requests.post(url, json=body(size), headers=headers) for size in sizes]
        return [each.status_code for each in replies], replies[-1].text

    with MockVoyage(tier=0, key="right") as mock:
        assert statuses([1], key="wrong") == ([401], '{"detail":"Provided API key is invalid."}')
        codes, text = statuses([6_000, 6_000])
        assert (codes, "(TPM) rate limit of 10000" in text) == ([200, 429], True)
    assert mock.report().total.total_tokens == 6_000
    with MockVoyage(tier=0):
        assert statuses([1] * 4)[0] == [200, 200, 200, 429]
