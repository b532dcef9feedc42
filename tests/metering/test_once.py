"""A reply is counted once, under the model that gave it, however it reaches the meter."""

import asyncio
import itertools
import weakref
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext, suppress

import httpx
import pytest
import requests

from voyage_tok import Meter
from voyage_tok.error import BudgetExceededError

from .samples import TOKEN, body, catalog_with, reply, words
from .test_clients import CALLS, figures

URL = "http://gateway/v1/embeddings"


@pytest.fixture
def estimate(vo):
    return vo.estimate([words(100)], "voyage-4")


def answering(json, status=200):
    return httpx.MockTransport(lambda _: httpx.Response(status, json=json))


def senders(meter, inner=None):
    """Ways to send 100 tokens."""
    inner = inner or answering(reply())
    hooks = {"response": [meter.record]}
    clients = {
        "plain": httpx.Client(transport=inner),
        "hook": httpx.Client(transport=inner, event_hooks=hooks),
        "transport": httpx.Client(transport=meter.transport(inner)),
        "all": httpx.Client(transport=meter.transport(meter.transport(inner)), event_hooks=hooks),
    }
    return {name: lambda http=http: http.post(URL, json=body()) for name, http in clients.items()}


def here(send):
    return send()


def in_a_pool(send):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(send).result()


def by_model(meter):
    return {
        name: (spend.cost, spend.requests, spend.mispredicted_requests)
        for (name,), spend in meter.report().groups.items()
    }


@pytest.mark.parametrize(
    ("named", "settled"),
    [
        ("voyage-4-large", {"voyage-4-large": (200 * TOKEN, 1, 1)}),
        ("voyage/voyage-4", {"voyage-4": (100 * TOKEN, 1, 0)}),
        ("our-embedder", {"voyage-4": (100 * TOKEN, 1, 0)}),
        (" ", {"voyage-4": (100 * TOKEN, 1, 0)}),
    ],
)
@pytest.mark.parametrize("way", ["plain", "hook", "transport", "all"])
def test_the_model_that_answered_is_charged(estimate, way, named, settled):
    meter = Meter(budget=1, tier=1)
    with meter.reserve(estimate) as hold:
        hold.record(senders(meter, answering(reply(model=named)))[way]())
    assert by_model(meter) == settled
    assert meter.remaining == 1 - meter.cost


def test_a_fallback_for_one_of_several_requests(ledger, estimate):
    meter = Meter(ledger=ledger, tier=1)
    with meter.reserve(estimate * 2) as hold:
        hold.record(reply(model="voyage-4-large"))
        hold.record(reply())
    assert by_model(meter) == {
        "voyage-4": (100 * TOKEN, 1, 0),
        "voyage-4-large": (200 * TOKEN, 1, 1),
    }
    assert meter.report().total.predicted_tokens == 200


def test_a_fallback_under_the_sdk(voyageai, voyage, monkeypatch):
    def fall_back(request, answer=voyage._embeddings):
        request["model"] = "voyage-4-large"
        return answer(request)

    monkeypatch.setattr(voyage, "_embeddings", fall_back)
    with (meter := Meter()).instrument():
        voyageai.Client("test", base_url=voyage.url).embed([words(100)], "voyage-4")
    assert by_model(meter) == {"voyage-4-large": (voyage.dollars, 1, 1)}


@pytest.mark.parametrize("run", [here, in_a_pool])
def test_any_mix_of_clients_in_one_block(estimate, run):
    for ways in itertools.product(["plain", "hook", "transport", "all"], repeat=2):
        meter = Meter(tier=1)
        with meter.scope(tenant="acme"), meter.reserve(estimate * 2) as hold:
            for way in ways:
                meter.record(hold.record(hold.record(run(senders(meter)[way]))))
                # The other request is still held, unless two nested transports each took one.
                assert meter.cost == 200 * TOKEN or way == "all", ways
        assert figures(meter) == (200 * TOKEN, 2, 0), ways
        assert list(meter.report("tenant").groups) == [("acme",)], ways


@pytest.mark.parametrize("way", ["hook", "transport"])
def test_json_is_never_taken_for_another_reply_of_its_size(estimate, way):
    send = senders(meter := Meter())
    for reserved in (estimate, estimate * 2):
        with meter.reserve(reserved) as hold:
            send[way]()
            hold.record(send["plain"]().json())
    with meter.reserve(estimate):
        send[way]()
    assert figures(meter) == (500 * TOKEN, 5, 0)


def test_the_json_of_a_metered_reply_counts_again_and_says_so(estimate, caplog):
    with (meter := Meter()).reserve(estimate) as hold:
        hold.record(senders(meter)["transport"]().json())
    assert (meter.cost, "counted twice" in caplog.text) == (200 * TOKEN, True)


@pytest.mark.parametrize("run", [here, in_a_pool])
@pytest.mark.parametrize("way", ["hook", "transport"])
@pytest.mark.parametrize("fault", ["timeout", "gateway", "garbled"])
def test_an_unknown_fate_is_charged_once(estimate, run, way, fault):
    def time_out(request):
        raise httpx.ReadTimeout("late")

    inner = answering({}, 504 if fault == "gateway" else 200)
    send = senders(meter := Meter(), httpx.MockTransport(time_out) if fault == "timeout" else inner)
    with suppress(httpx.HTTPError), meter.reserve(estimate) as hold:
        hold.record(run(send[way]).raise_for_status())
    assert figures(meter) == (100 * TOKEN, 1, 1)


@pytest.mark.parametrize("run", [here, in_a_pool])
def test_a_metered_call_takes_over_its_part_of_the_budget(estimate, run):
    send = senders(meter := Meter(budget=100 * TOKEN))["transport"]
    with meter.reserve(estimate) as hold, Meter().reserve(estimate):
        hold.record(run(send))
        with pytest.raises(BudgetExceededError):
            run(send)
    assert figures(meter) == (100 * TOKEN, 1, 0)


@pytest.mark.parametrize("run", [here, in_a_pool])
@pytest.mark.parametrize("way", ["hook", "transport"])
def test_it_takes_its_room_in_the_minute_once(estimate, tmp_path, run, way):
    async def has_room(seconds):
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds), meter.reserve(estimate) as hold:
                return bool(hold.record(reply()))
        return False

    meter = Meter(tier=1, catalog=catalog_with(tmp_path, tokens_per_minute=250))
    with meter.reserve(estimate) as hold:
        hold.record(run(senders(meter)[way]))
    assert (asyncio.run(has_room(10)), asyncio.run(has_room(0.05))) == (True, False)


def test_the_sdks_results_are_known(voyageai, voyage):
    options, meter, other = {"api_key": "test", "base_url": voyage.url}, Meter(), Meter()
    with meter.instrument():
        results = [voyageai.Embedding.create(**body(), **options)]
        for name, arguments in CALLS.items():
            results.append(getattr(voyageai.Client(**options), name)(**arguments))
            results.append(asyncio.run(getattr(voyageai.AsyncClient(**options), name)(**arguments)))
        list(map(meter.record, results * 2))
    assert figures(meter) == (voyage.dollars, 9, 0)
    other.record(results[0])
    assert figures(other) == (100 * TOKEN, 1, 0)
    assert vars(results[1]).keys() == {"embeddings", "total_tokens"}
    dropped = weakref.ref(results.pop())
    assert dropped() is None


def test_the_sdk_in_an_executor_and_beside_a_plain_call(voyageai, voyage, estimate, ledger):
    def embed():
        return voyageai.Client("test", base_url=voyage.url).embed([words(100)], "voyage-4")

    async def in_an_executor():
        async with meter.reserve(estimate) as hold:
            hold.record(await asyncio.get_running_loop().run_in_executor(None, embed))

    meter = Meter(ledger=ledger, tier=1)
    with meter.instrument(), meter.scope(tenant="acme", budget=1):
        asyncio.run(in_an_executor())
        with meter.reserve(estimate * 2) as hold:
            hold.record(embed())
            hold.record(httpx.post(f"{voyage.url}/embeddings", json=body()))
        assert meter.remaining == 1 - 300 * TOKEN
    assert figures(meter) == (voyage.dollars, 3, 0)
    assert meter.report().total.predicted_tokens == 300


def test_a_result_that_this_process_cant_have_metered_counts(voyageai, voyage):
    client, meter = voyageai.Client("test", base_url=voyage.url), Meter()
    earlier = [client.embed([words(100)], "voyage-4") for _ in range(3)]
    with meter.instrument():
        meter.record(earlier[0], "voyage-4")
        meter.record(client.embed([words(100)], "voyage-4"))
        meter.record(earlier[1], "voyage-4")
        client.embed([words(100)], "voyage-4")
    meter.record(earlier[2], "voyage-4")
    assert figures(meter) == (voyage.dollars, 5, 0)


@pytest.mark.parametrize("is_instrumented", [False, True])
def test_record_is_a_hook_of_requests(voyage, is_instrumented):
    meter = Meter()
    with meter.instrument() if is_instrumented else nullcontext():
        hooks = {"response": meter.record}
        assert requests.post(f"{voyage.url}/embeddings", json=body(), hooks=hooks).json()["usage"]
    assert figures(meter) == (100 * TOKEN, 1, 0)
    with pytest.raises(TypeError, match="modle"):
        meter.record(reply(), modle="voyage-4")
