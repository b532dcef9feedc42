"""`instrument()` with each HTTP library, and with the clients that are built on them."""

import asyncio
import gzip
import importlib.util
import io
import json
import os
import sys
from contextlib import nullcontext, suppress

import aiohttp
import httpx
import httpx2
import pytest
import requests
import urllib3
from PIL import Image

import voyage_tok
from voyage_tok import Meter
from voyage_tok.error import BudgetExceededError, InvalidRequestError, MediaError

from ..metering.samples import TOKEN, body, words
from ..metering.test_clients import figures
from ..support.processes import python, run
from ..support.servers import dead_address, serve
from ..support.wheels import ROOT
from .clients import CLIENTS, FAILURES, HEADERS

ODD = b'{ "input" : ["word  word"],\n"model":"voyage-4" }'


def test_a_request_counts_once_and_goes_byte_for_byte(voyage, post):
    url, meter = f"{voyage.url}/embeddings", Meter(budget=1)
    with meter.instrument(), meter.instrument():
        metered = post(url, ODD)
    assert post(url, ODD) == metered
    (path, headers, content), plain = voyage.seen
    assert (path, sorted(headers), content) == (plain[0], sorted(plain[1]), ODD)
    assert figures(meter) == (voyage.dollars / 2, 1, 0)
    assert meter.report().total.predicted_tokens == 3


def test_through_a_proxy_to_voyages_host(voyage, post):
    with (meter := Meter()).instrument():
        proxy = voyage.url.removesuffix("/v1")
        assert post("http://api.voyageai.com/v1/embeddings", body(), proxy)[0] == 200
    assert figures(meter) == (100 * TOKEN, 1, 0)


def test_a_spent_budget_raises_before_sending_and_spares_other_vendors(voyage, post):
    url = f"{voyage.url}/embeddings"
    with (meter := Meter(budget=0)).instrument():
        with pytest.raises(BudgetExceededError):
            post(url, body())
        assert post(url, body(model="text-embedding-3-small"))[0] == 200
    assert (len(voyage.seen), figures(meter)) == (1, (0, 0, 0))


def test_a_large_request_is_split(voyage, post):
    with (meter := Meter()).instrument():
        status, reply = post(f"{voyage.url}/embeddings", body() | {"input": ["a b"] * 2_001})
    assert (status, reply["usage"]) == (200, {"total_tokens": 4_002})
    assert [item["index"] for item in reply["data"]] == list(range(2_001))
    assert (figures(meter), voyage.refusals) == ((voyage.dollars, 3, 0), 0)


@pytest.mark.parametrize(("fault", "charged"), [(400, 0), (500, 0), (502, 1), ("drop", 1)])
def test_a_refusal_is_free_and_an_unknown_fate_stays_charged(voyage, post, fault, charged):
    voyage.script.append(fault)
    with (meter := Meter()).instrument(), suppress(*FAILURES):
        post(f"{voyage.url}/embeddings", body())
    assert figures(meter) == (charged * 100 * TOKEN, charged, charged)


@pytest.mark.parametrize(("last", "charged"), [(200, 3), (400, 2)])
def test_attempts_that_urllib3_repeats_are_charged_unless_refused(voyage, last, charged):
    voyage.script.extend(["stall", 429, 504, last])
    retry = urllib3.Retry(5, allowed_methods=["POST"], status_forcelist=[429, 504])
    with (meter := Meter()).instrument(), requests.Session() as session:
        session.mount("http://", requests.adapters.HTTPAdapter(max_retries=retry))
        assert session.post(f"{voyage.url}/embeddings", json=body(), timeout=1).status_code == last
    assert figures(meter) == (charged * 100 * TOKEN, charged, 2)


def test_attempts_that_a_middleware_of_aiohttp_repeats_are_charged(voyage):
    async def twice(request, handler):
        (await handler(request)).release()
        return await handler(request)

    async def main():
        async with aiohttp.ClientSession(middlewares=[twice]) as session:
            await session.post(f"{voyage.url}/embeddings", json=body())

    with (meter := Meter()).instrument():
        asyncio.run(main())
    assert figures(meter) == (voyage.dollars, 2, 1)


def test_what_never_left_is_free(voyage, post):
    url = f"{voyage.url}/embeddings"
    with (meter := Meter()).instrument(), dead_address() as dead:
        for address, key in [
            (f"{dead}/embeddings", "pa-test"),
            (url.replace("http:", "https:"), "pa-test"),  # The handshake fails.
            (url, "pa-test\n"),
        ]:
            with pytest.raises(FAILURES):
                post(address, body(), headers=HEADERS | {"Authorization": f"Bearer {key}"})
    assert (voyage.seen, figures(meter)) == ([], (0, 0, 0))


@pytest.mark.parametrize("way", ["httpx", "transport", "aiohttp"])
def test_requests_that_are_cancelled_in_the_pools_queue_are_free(voyage, way):
    meter, url = Meter(), f"{voyage.url}/embeddings"
    voyage.script.extend(["stall"] * 50)

    def client():
        if way == "aiohttp":
            return aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=3))
        inner = httpx.AsyncHTTPTransport(verify=False, limits=httpx.Limits(max_connections=3))
        return httpx.AsyncClient(transport=meter.transport(inner) if way == "transport" else inner)

    async def main():
        async with client() as http:

            async def post():
                await http.post(url, json=body())

            tasks = [asyncio.create_task(post()) for _ in range(50)]
            while len(voyage.paid) < 3 or meter.report().total.requests < 50:
                await asyncio.sleep(0.01)
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)

    with nullcontext() if way == "transport" else meter.instrument():
        asyncio.run(main())
    assert figures(meter) == (300 * TOKEN, 3, 3)


def test_bodies_and_replies_as_streams(voyage):
    url, content = f"{voyage.url}/embeddings", json.dumps(body()).encode()

    async def pieces():
        yield content[:9]
        yield content[9:]

    async def with_aiohttp():
        async with aiohttp.ClientSession(voyage.url + "/", auto_decompress=False) as session:
            async with session.post("embeddings", data=pieces()) as response:
                raw = b"".join([piece async for piece in response.content.iter_any()])
            voyage.script.append(400)
            with pytest.raises(aiohttp.ClientResponseError):
                await session.post("embeddings", json=body(), raise_for_status=True)
        return gzip.decompress(raw)

    with (meter := Meter()).instrument():
        replies = [
            requests.post(url, io.BytesIO(content), stream=True).raw.read(),
            requests.post(url, iter([content[:9], content[9:]])).content,
            httpx.post(url, content=io.BytesIO(content)).content,
            asyncio.run(with_aiohttp()),
        ]
    assert [json.loads(each)["usage"] for each in replies] == [{"total_tokens": 100}] * 4
    assert figures(meter) == (400 * TOKEN, 4, 0)


@pytest.mark.usefixtures("small_vocabulary")
def test_libraries_that_are_imported_later_are_metered_and_none_is_imported_for_it(voyage):
    code = """if True:
        import sys, voyage_tok
        meter = voyage_tok.Meter()
        meter.instrument()
        from voyage_tok.wire.patching import ADAPTERS
        assert not ADAPTERS.keys() & sys.modules.keys()
        from tests.traffic.clients import CLIENTS
        for post in CLIENTS.values():
            post(sys.argv[1], {"model": "voyage-4", "input": "word"})
        print(meter.usage["total_tokens"])"""
    assert int(python(code, f"{voyage.url}/embeddings")) == voyage.billed == len(CLIENTS)


def test_a_library_that_cannot_be_metered_says_so(tmp_path):
    (tmp_path / "requests.py").write_text("")
    code = "import voyage_tok; voyage_tok.Meter().instrument(); import requests"
    done = run([sys.executable, "-c", code], PYTHONPATH=f"{tmp_path}{os.pathsep}{ROOT}")
    assert f"ImportError: voyage-tok can't meter {tmp_path}/requests.py" in done.stderr


def test_a_transport_for_httpx2_also_beside_instrument(voyage):
    meter, url = Meter(), f"{voyage.url}/embeddings"

    async def post():
        async with httpx2.AsyncClient(transport=meter.transport()) as http:
            return await http.post(url, json=body())

    with httpx2.Client(transport=meter.transport(httpx2.HTTPTransport())) as http:
        assert isinstance(http.post(url, json=body()), httpx2.Response)
        with meter.instrument():
            http.post(url, json=body())
            assert asyncio.run(post()).json()["usage"]
    assert figures(meter) == (300 * TOKEN, 3, 0)
    with pytest.raises(InvalidRequestError, match="own library"):
        httpx2.Client(transport=meter.transport(httpx.HTTPTransport())).post(url, json=body())


def test_httpx2_reads_media_urls():
    Image.new("RGB", (400, 300)).save(png := io.BytesIO(), "PNG")

    def usage(url):
        linked = {"content": [{"type": "image_url", "image_url": url}]}
        return voyage_tok.Client(http_client=http).count_usage([linked], "voyage-multimodal-3.5")

    with serve(lambda each: each.reply(200, png.getvalue())) as server, httpx2.Client() as http:
        assert usage(server.url)["image_pixels"] == 120_000
        with dead_address() as dead, pytest.raises(MediaError, match="unreachable"):
            usage(dead)


def test_openais_sdk(voyage):
    openai = pytest.importorskip("openai", reason="it is in the oracles extra")
    options, request = {"api_key": "test", "base_url": voyage.url}, body()

    async def embed():
        async with openai.AsyncOpenAI(**options) as client:
            return await client.embeddings.create(**request | {"input": [words(2)] * 1_001})

    with (meter := Meter()).instrument(), openai.OpenAI(**options) as client:
        meter.record(client.embeddings.create(**request))
        assert len(asyncio.run(embed()).data) == 1_001
    assert figures(meter) == (voyage.dollars, 3, 0)


@pytest.mark.skipif(not importlib.util.find_spec("litellm"), reason="it is in the oracles extra")
def test_litellm():
    code = "from tests.traffic.with_litellm import main; main()"
    # Or it would fetch its prices as it is imported.
    assert python(code, LITELLM_LOCAL_MODEL_COST_MAP="True").endswith("passed\n")
