import asyncio
import itertools
import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from voyage_tok import Meter
from voyage_tok.error import InvalidRequestError, WaitExceededError
from voyage_tok.metering import pacing

from .samples import TOKEN, body, catalog_with, reply, words


@pytest.fixture
def small(tmp_path):
    return {"tier": 1, "catalog": catalog_with(tmp_path, tokens_per_minute=1_000)}


def test_a_large_request_is_not_starved_by_small_ones(ledger, small, window, voyage, metered):
    voyage.limits, voyage.window = (1_000, 2_000), window
    http = metered(Meter(ledger=ledger, **small))

    def large():
        while len(voyage.paid) < 5:
            time.sleep(0.005)
        http.post("/embeddings", json=body(950))

    with ThreadPoolExecutor(5) as pool:
        sent = [pool.submit(large)]
        sent += [pool.submit(http.post, "/embeddings", json=body(100)) for _ in range(30)]
    assert [each.exception() for each in sent] == [None] * 31
    assert voyage.too_many == 0
    assert [tokens for _, tokens in voyage.paid].index(950) <= 20


def test_requests_are_paced_as_well_as_tokens(window, voyage, metered):
    voyage.limits, voyage.window = (10_000, 3), window
    http = metered(Meter(tier=0))
    statuses = [http.post("/embeddings", json=body(1)).status_code for _ in range(7)]
    assert statuses == [200] * 7


def test_each_tier_has_more_room_and_each_model_its_own(vo, small):
    meter = Meter(**small | {"tier": 3})
    started = time.monotonic()
    for model, tokens in [("voyage-4", 3_000), ("voyage-4-large", 3_000)]:
        with meter.reserve(vo.estimate([words(tokens)], model)):
            pass
    assert time.monotonic() - started < pacing.WINDOW / 2


def test_a_request_that_can_never_fit_is_an_error_at_once(vo, small, voyage, metered):
    meter = Meter(**small)
    with pytest.raises(InvalidRequestError, match=r"batches\(max_tokens=1000\)"):
        metered(meter).post("/embeddings", json=body(1_001))
    with (
        pytest.raises(InvalidRequestError, match=r"batches\(max_tokens=10000\)"),
        Meter(tier=0).reserve(vo.estimate([words(10_001)], "voyage-4")),
    ):
        pass
    assert (voyage.seen, meter.cost) == ([], 0)


def test_everyone_backs_off_after_a_429_and_longer_each_time(ledger, monkeypatch, voyage, metered):
    monkeypatch.setattr(pacing, "WINDOW", 1.2)
    meters = [Meter(ledger=ledger, tier=1) for _ in range(3)]
    voyage.script.extend([429, 429])
    for meter in meters:
        metered(meter).post("/embeddings", json=body())
    first, second, third = voyage.arrivals
    assert (second - first >= 0.1, third - second >= 0.2) == (True, True)
    assert meters[0].cost == voyage.dollars == 100 * TOKEN


def test_waiting_leaves_the_loop_free_and_a_cancelled_wait_costs_nothing(vo, small):
    meter = Meter(**small)

    async def send(tokens):
        async with meter.reserve(vo.estimate([words(tokens)], "voyage-4")) as hold:
            hold.record(reply(tokens))

    async def main():
        await send(600)
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(send(600), 0.1)
        # This fits only if the cancelled request has left the queue.
        await asyncio.wait_for(send(330), pacing.LEASE / 2)

    asyncio.run(main())
    assert (meter.cost, meter.report().total.unsettled_requests) == (930 * TOKEN, 0)


def test_the_dead_keep_no_place_in_the_minute_or_the_queue(ledger, vo, small, window, monkeypatch):
    monkeypatch.setattr(pacing, "GRACE", 0.05)
    monkeypatch.setattr(pacing, "LEASE", 0.05)
    meter, full = Meter(ledger=ledger, **small), vo.estimate([words(1_000)], "voyage-4")
    meter.reserve(full).__enter__()
    dead = pacing.Turn("dead", "voyage-4", *[pacing.Load(1_000, 1)] * 2, is_search=False)
    assert meter._books.ledger.database.transact(dead.take)  # It waits, and never asks again.
    with meter.reserve(full) as hold:
        hold.record(reply(1_000))
    total = meter.report().total
    assert (total.requests, total.unsettled_requests) == (2, 1)


def test_a_bound_over_the_limit_still_goes_and_gives_its_room_back(voyage):
    clip = {"content": [{"type": "video_url", "video_url": "https://example.invalid/a.mp4"}]}
    usage = {"text_tokens": 0, "image_pixels": 0, "video_pixels": 112_000, "total_tokens": 100}
    answer = httpx.MockTransport(lambda request: httpx.Response(200, json={"usage": usage}))
    meter = Meter(tier=0)
    http = httpx.Client(base_url=voyage.url, transport=meter.transport(answer))
    request = {"model": "voyage-multimodal-3.5", "inputs": [clip]}
    started = time.monotonic()
    http.post("/multimodalembeddings", json=request)
    http.post("/multimodalembeddings", json=request | {"inputs": [["a caption"]]})
    assert time.monotonic() - started < pacing.WINDOW / 2
    assert meter.usage["video_pixels"] == 224_000


class Clocked:
    """Turns on a ledger whose clock the test sets, so that minutes pass at once."""

    def __init__(self, ledger, limit=(10_000, 2_000)):
        self.database, self.limit = Meter(ledger=ledger)._books.ledger.database, pacing.Load(*limit)
        self.now, self.ids = 1e9, itertools.count()

    def turn(self, tokens, is_search=False):
        load = pacing.Load(tokens, 1)
        return pacing.Turn(str(next(self.ids)), "voyage-4", load, self.limit, is_search), load

    def goes(self, request):
        """Whether it may go now. If so it is answered at once."""
        turn, load = request

        def ask(transaction):
            transaction.now = self.now
            if wait := turn.take(transaction):
                return wait
            return turn.resize(transaction, load, self.now)

        return not self.database.transact(ask)


def simulated(clock, bulk_tokens, search_tokens, minutes):
    """Bulk work's share of the limit, and each search's wait, with a search every second."""
    bulk, searches, sent, waits = [clock.turn(bulk_tokens) for _ in range(4)], [], [], []
    for second in range(60 * minutes):
        clock.now += 1
        if len(searches) < 5:
            searches.append((second, clock.turn(search_tokens, is_search=True)))
        for asked, request in list(searches):
            if clock.goes(request):
                searches.remove((asked, request))
                sent.append((second, search_tokens, "search"))
                waits.append(second - asked)
        for lane, request in enumerate(bulk):
            if clock.goes(request):
                bulk[lane] = clock.turn(bulk_tokens)
                sent.append((second, bulk_tokens, "bulk"))
    for end, _, _ in sent:
        assert sum(tokens for at, tokens, _ in sent if end - 60 < at <= end) <= clock.limit.tokens
    share = sum(tokens for _, tokens, kind in sent if kind == "bulk") / minutes / clock.limit.tokens
    return share, waits


def test_searches_dont_wait_for_bulk_work(ledger):
    share, waits = simulated(Clocked(ledger), 400, 8, minutes=3)
    assert (share >= 0.85, waits) == (True, [0] * 180)


@pytest.mark.parametrize("bulk_tokens", [400, 10_000])
def test_a_flood_of_searches_doesnt_starve_bulk_work_nor_the_reverse(bulk_tokens):
    share, waits = simulated(Clocked(None), bulk_tokens, 500, minutes=12)
    assert (share >= 0.2, len(waits) >= 20) == (True, True)


def test_which_requests_are_searches(vo, small, voyage, metered):
    meter = Meter(**small, max_wait=0)
    http = metered(meter)
    http.post("/embeddings", json=body(930))
    with pytest.raises(WaitExceededError):
        http.post("/embeddings", json=body(20) | {"input_type": "document"})
    http.post("/embeddings", json=body(20) | {"input_type": "query"})
    with meter.reserve(vo.estimate([words(20)], "voyage-4", input_type="query")) as hold:
        hold.record(reply(19))
    assert meter.usage["total_tokens"] == 968


def test_a_clock_that_steps_back_neither_stalls_pacing_nor_frees_room(ledger):
    clock = Clocked(ledger)
    assert clock.goes(clock.turn(9_000))
    waiter = clock.turn(9_000)
    clock.now += 30
    assert not clock.goes(waiter)
    clock.now -= 3_600
    assert not clock.goes(waiter)
    clock.now += 29
    assert not clock.goes(waiter)
    clock.now += 2
    assert clock.goes(waiter)
