"""A request that passes a cap goes as several, and its caller can't tell."""

import json

import httpx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from voyage_tok import Meter, MockVoyage
from voyage_tok.error import BudgetExceededError, InvalidRequestError

from ..metering.samples import TOKEN, catalog_with, words
from ..metering.test_clients import figures
from ..support.samples import prose

LARGE = {"model": "voyage-4", "input": [words(10)] * 2_500}
SMALL_CAPS = """
[defaults]
request_inputs = 7
[kinds.contextualized]
request_chunks = 9
""" + "".join(
    f'[models."{name}"]\nrequest_tokens = 150\n'
    for name in ("voyage-4", "voyage-context-4", "voyage-multimodal-3.5", "rerank-3")
)


def requests_of(texts, top_k):
    segments = [{"content": [{"type": "text", "text": text}]} for text in texts]
    return {
        "embeddings": {"model": "voyage-4", "input": texts, "input_type": "document"},
        "contextualizedembeddings": {
            "model": "voyage-context-4",
            "inputs": [[text, "a", "b"][: 1 + len(text) % 3] for text in texts],
            "output_dtype": "int8",
        },
        "multimodalembeddings": {"model": "voyage-multimodal-3.5", "inputs": segments},
        "rerank": {
            "model": "rerank-3",
            "query": texts[0][:30],
            "documents": texts,
            "top_k": top_k,
            "return_documents": True,
        },
    }


def test_the_joined_reply_is_the_one_that_the_whole_would_have_had(tmp_path):
    (catalog := tmp_path / "small.toml").write_text(SMALL_CAPS)
    meter = Meter(catalog=catalog)

    @settings(max_examples=15)
    @given(st.lists(st.integers(0, 99), min_size=8, max_size=30), st.none() | st.integers(1, 40))
    def check(seeds, top_k):
        texts = [prose(1 + seed % 25, seed) for seed in seeds]
        for endpoint, request in requests_of(texts, top_k).items():
            assert plain.post(f"{strict.url}/{endpoint}", json=request).status_code == 400
            whole = plain.post(f"{roomy.url}/{endpoint}", json=request).json()
            assert splitting.post(f"{strict.url}/{endpoint}", json=request).json() == whole

    with (
        MockVoyage() as roomy,
        MockVoyage(catalog=catalog) as strict,
        httpx.Client() as plain,
        httpx.Client(transport=meter.transport()) as splitting,
    ):
        check()
    assert meter.cost == strict.report().total.cost == roomy.report().total.cost > 0


def test_the_token_cap(voyage, metered):
    request = {"model": "voyage-4-large", "input": [words(999)] * 128, "input_type": "document"}
    assert metered(Meter(split=False)).post("/embeddings", json=request).status_code == 400
    reply = metered(meter := Meter()).post("/embeddings", json=request).json()
    assert (len(reply["data"]), reply["usage"]["total_tokens"]) == (128, voyage.billed)
    assert figures(meter) == (voyage.dollars, 2, 0)


def test_the_tiers_minute(voyage, metered, window, tmp_path):
    voyage.limits, voyage.window = (1_000, 2_000), window
    http = metered(Meter(tier=1, catalog=catalog_with(tmp_path, tokens_per_minute=1_000)))
    reply = http.post("/embeddings", json=LARGE | {"input": [words(400)] * 5}).json()
    assert (reply["usage"]["total_tokens"], len(voyage.paid), voyage.too_many) == (2_000, 3, 0)
    with pytest.raises(InvalidRequestError, match="never be sent"):
        http.post("/embeddings", json=LARGE | {"input": [words(400), words(1_001)]})
    assert len(voyage.seen) == 3


@pytest.mark.parametrize(
    "change", [{"input": ["a"] * 1_000}, {"input": ["a"] * 1_500 + [""]}, {"input_type": 3}]
)
def test_what_is_legal_or_cant_be_mended_goes_as_it_is(change):
    content, seen = json.dumps(LARGE | change, indent=1).encode(), []
    inner = httpx.MockTransport(lambda request: seen.append(request.read()) or httpx.Response(400))
    httpx.Client(transport=Meter().transport(inner)).post("http://gate/embeddings", content=content)
    assert seen == [content]


def test_the_whole_is_held_before_any_part_goes(ledger, voyage, metered):
    with pytest.raises(BudgetExceededError):
        metered(Meter(24_999 * TOKEN, ledger=ledger)).post("/embeddings", json=LARGE)
    assert voyage.seen == []
    held = []
    meter = Meter(25_000 * TOKEN, ledger=ledger, on_event=lambda _: held.append(meter.cost))
    assert metered(meter).post("/embeddings", json=LARGE).status_code == 200
    assert (set(held), figures(meter)) == ({25_000 * TOKEN}, (voyage.dollars, 3, 0))


def test_a_passing_fault_is_retried_without_paying_for_earlier_parts_again(voyage, metered, window):
    voyage.script.extend([200, 429, 503, 200, "drop"])
    reply = metered(meter := Meter(budget=1)).post("/embeddings", json=LARGE).json()
    assert (len(reply["data"]), reply["usage"]["total_tokens"]) == (2_500, 25_000)
    assert figures(meter) == (voyage.dollars, 4, 1) == (30_000 * TOKEN, 4, 1)


@pytest.mark.parametrize(("faults", "sent"), [([500] * 4, 5), ([401], 2)])
def test_a_lasting_fault_reaches_the_caller_and_what_was_paid_stays(
    voyage, metered, window, faults, sent
):
    voyage.script.extend([200, *faults])
    response = metered(meter := Meter(budget=1)).post("/embeddings", json=LARGE)
    assert (response.json(), len(voyage.seen)) == ({"detail": f"fault {faults[0]}"}, sent)
    assert figures(meter) == (voyage.dollars, 1, 0)


def test_a_reply_in_another_form_is_never_taken_for_the_whole():
    ranking = {"results": [{"index": 0, "relevance_score": 1}], "usage": {"total_tokens": 5}}
    inner = httpx.MockTransport(lambda _: httpx.Response(200, json=ranking))
    request = {"model": "rerank-3", "query": "tea", "documents": ["a"] * 1_500}
    with pytest.raises(InvalidRequestError, match="split=False"):
        httpx.Client(transport=Meter().transport(inner)).post("http://gate/rerank", json=request)


def test_retries_of_unknown_fate_stop_at_the_budget(voyage, metered, window):
    voyage.script.extend(["drop"] * 4)
    with pytest.raises(BudgetExceededError):
        metered(meter := Meter(25_000 * TOKEN)).post("/embeddings", json=LARGE)
    assert meter.cost == voyage.dollars == 20_000 * TOKEN


def test_in_a_reserve_block_and_under_two_meters(vo, voyage, metered, tmp_path):
    meter, daily = (Meter(25_000 * TOKEN, ledger=tmp_path / "spend.db", tier=1) for _ in range(2))
    with daily.instrument(), meter.reserve(vo.estimate(LARGE["input"], "voyage-4")) as hold:
        hold.record(metered(meter).post("/embeddings", json=LARGE))
    assert figures(meter) == (voyage.dollars, 3, 0)
