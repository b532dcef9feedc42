"""Processes that share a ledger. Tests and benchmarks run these in a process of their own."""

import asyncio
import itertools
import json
import multiprocessing
import os
import random
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import httpx

import voyage_tok
from voyage_tok.error import BudgetExceededError
from voyage_tok.metering import pacing

from .samples import body, words

LANES = 8
FORK = multiprocessing.get_context("fork")


def _threads(send, sizes):
    def lane(number):
        with suppress(BudgetExceededError):
            for size in sizes(number):
                send(size)

    with ThreadPoolExecutor(LANES) as pool:
        list(pool.map(lane, range(LANES)))


async def _tasks(send, sizes):
    async def lane(number):
        with suppress(BudgetExceededError):
            for size in sizes(number):
                await send(size)

    await asyncio.gather(*map(lane, range(LANES)))


def over_httpx(meter, url, sizes):
    with httpx.Client(base_url=url, transport=meter.transport(), timeout=60) as http:
        _threads(lambda size: http.post("/embeddings", json=body(size)), sizes)


def over_async_httpx(meter, url, sizes):
    async def main():
        async with httpx.AsyncClient(base_url=url, transport=meter.transport(), timeout=60) as http:
            await _tasks(lambda size: http.post("/embeddings", json=body(size)), sizes)

    asyncio.run(main())


def over_the_sdk(meter, url, sizes):
    import voyageai

    meter.instrument()
    client = voyageai.Client(api_key="test", base_url=url)
    _threads(lambda size: client.embed([words(size)], "voyage-4"), sizes)


def over_async_langchain(meter, url, sizes):
    from langchain_voyageai import VoyageAIEmbeddings

    meter.instrument()
    embeddings = VoyageAIEmbeddings(model="voyage-4", api_key="test", base_url=url)
    asyncio.run(_tasks(lambda size: embeddings.aembed_query(words(size + 1)), sizes))


def _clients():
    with suppress(ImportError):
        import langchain_voyageai  # noqa: F401

        return [over_httpx, over_async_httpx, over_the_sdk, over_async_langchain]
    return [over_httpx, over_async_httpx] * 2


def _warm_meter(options):
    """The children inherit the tokenizer, and a meter that has been in use."""
    os.environ["TOKENIZERS_PARALLELISM"] = "false"
    for _ in range(2):
        voyage_tok.Client().count_tokens("word", "voyage-4")
    meter = voyage_tok.Meter(**json.loads(options))
    meter.report()
    return meter


def run_all(processes):
    for process in processes:
        process.start()
    for process in processes:
        process.join()
    assert [process.exitcode for process in processes] == [0] * len(processes)


def spend(url, options, smallest, largest, each=None, window=60):
    """Four processes of eight lanes send `each` requests a lane, or until the budget is spent."""
    pacing.WINDOW = float(window)
    meter, clients = _warm_meter(options), _clients()

    def work(number):
        def sizes(lane):
            rng = random.Random(LANES * number + lane)
            rounds = range(int(each)) if each else itertools.count()
            return (rng.randint(int(smallest), int(largest)) for _ in rounds)

        clients[number](meter, url, sizes)

    run_all([FORK.Process(target=work, args=[number]) for number in range(4)])


def get_killed(url, options, rounds):
    """Processes of eight lanes are killed at random moments, two at a time."""
    meter, rng = _warm_meter(options), random.Random(0)
    with httpx.HTTPTransport(verify=False) as inner:
        http = httpx.Client(base_url=url, transport=meter.transport(inner))

        def send(size):
            http.post("/embeddings", json=body(size))

        for _ in range(int(rounds)):
            started = meter.report().total.requests
            pair = [
                FORK.Process(target=_threads, args=[send, lambda _: itertools.repeat(100)])
                for _ in range(2)
            ]
            for process in pair:
                process.start()
            while meter.report().total.requests == started and pair[0].is_alive():
                time.sleep(0.005)
            for process in pair:
                time.sleep(rng.uniform(0, 0.05))
                os.kill(process.pid, signal.SIGKILL)
                process.join()
                assert process.exitcode == -signal.SIGKILL
