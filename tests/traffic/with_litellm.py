"""Tests with litellm, for a process of their own: it leaves warnings and sockets behind."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext

import litellm

import voyage_tok
from voyage_tok import Meter

from ..metering.samples import TOKEN, words
from ..metering.test_clients import figures
from ..support.servers import serve
from ..support.voyage_server import Voyage

ESTIMATE = voyage_tok.Client().estimate([words(100)], "voyage-4")


def reserve_and_record_count_once(voyage, meter, options, is_instrumented):
    embedding = options | {"input": [words(100)]}
    ranking = options | {"model": "voyage/rerank-2.5", "query": "why?", "documents": [words(9)]}

    async def asynchronously():
        async with meter.reserve(ESTIMATE) as hold:
            hold.record(await litellm.aembedding(**embedding))
        for result in await asyncio.gather(*(litellm.aembedding(**embedding) for _ in range(3))):
            meter.record(result)

    with meter.reserve(ESTIMATE) as hold:
        hold.record(litellm.embedding(**embedding))
    with ThreadPoolExecutor(1) as pool:
        meter.record(pool.submit(litellm.embedding, **embedding).result())
    meter.record(litellm.rerank(**ranking))
    asyncio.run(asynchronously())
    assert figures(meter) == (voyage.dollars, 7, 0), figures(meter)


def the_cache_costs_nothing(voyage, meter, options, is_instrumented):
    litellm.cache = litellm.Cache()

    async def embed(*sizes):
        meter.record(await litellm.aembedding(input=list(map(words, sizes)), **options))
        await asyncio.sleep(0.3)  # It fills its cache in a task.

    for _ in range(2):
        with meter.reserve(ESTIMATE) as hold:
            hold.record(litellm.embedding(input=[words(100)], **options))
        asyncio.run(embed(10))
    assert figures(meter) == (110 * TOKEN, 2, 0), figures(meter)
    asyncio.run(embed(10, 20))
    # litellm calls that a hit too, and gives one figure for the cached and the sent inputs.
    assert (voyage.billed, meter.cost) == (130, (130 if is_instrumented else 140) * TOKEN)
    litellm.cache = None


def a_large_request_is_split(voyage, meter, options, is_instrumented):
    if is_instrumented:
        options = options | {"input": ["a b"] * 1_500}
        for result in litellm.embedding(**options), asyncio.run(litellm.aembedding(**options)):
            assert [item["index"] for item in result.data] == list(range(1_500))
            meter.record(result)
        assert (figures(meter), voyage.refusals) == ((voyage.dollars, 4, 0), 0)


def main():
    for test in reserve_and_record_count_once, the_cache_costs_nothing, a_large_request_is_split:
        for is_instrumented in (False, True):
            meter = Meter(budget=1, tier=1)
            with (
                serve(voyage := Voyage()) as server,
                meter.instrument() if is_instrumented else nullcontext(),
            ):
                options = {"model": "voyage/voyage-4", "api_base": f"{server.url}/v1"}
                test(voyage, meter, options | {"api_key": "test"}, is_instrumented)
    print("passed")
