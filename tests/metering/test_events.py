"""What `on_event` and the log are told."""

import json
from contextlib import suppress

import pytest

from voyage_tok import Meter
from voyage_tok.error import BudgetExceededError, InvalidRequestError, WaitExceededError

from ..support.processes import python
from .samples import TOKEN, body, catalog_with, reply, words
from .test_ledger import travel


def test_settled_events_add_up_to_the_ledger(voyage, metered):
    events = []
    meter = Meter(on_event=events.append)
    voyage.script.extend([200, 400, 504])
    line = {"batch_id": "job", "custom_id": "a", "response": {"body": reply()}}
    with meter.scope(tenant="acme"):
        for request in [body()] * 3 + [body() | {"input": ["a"] * 1_001}]:
            metered(meter).post("/embeddings", json=request)
        for each in reply(), line, line:
            meter.record(each)
    assert {(each.kind, each.model, *each.tags.values()) for each in events} == {
        ("settled", "voyage-4", "acme")
    }
    assert sum((each.spend for each in events[1:]), events[0].spend) == meter.report().total
    assert [each.id for each in events if each.spend.unsettled_requests] == [
        meter.unsettled()[0].id
    ]


def test_thresholds_come_once_for_each_budget_and_period(tmp_path, metered, monkeypatch, caplog):
    events = []
    meter = Meter(ledger=tmp_path / "spend.db", on_event=events.append)
    meter.set_budget(1_000 * TOKEN, period="day", tenant="*")

    def thresholds(tenant, *sizes):
        events.clear()
        for size in sizes:
            with meter.scope(tenant=tenant), suppress(BudgetExceededError):
                metered(meter).post("/embeddings", json=body(size))
        return [(each.threshold, each.budget.spent / TOKEN) for each in events if each.threshold]

    travel(monkeypatch, "2027-03-01T12:00")
    assert thresholds("acme", 2_000, 790) == []
    assert thresholds("acme", 10, 100) == [(0.8, 800)]
    assert thresholds("acme", 101, 101, 100) == [(1.0, 900)]
    assert [each.budget.limit for each in events if each.kind == "refused"] == [1_000 * TOKEN] * 2
    assert thresholds("globex", 1_000) == [(0.8, 1_000), (1.0, 1_000)]
    travel(monkeypatch, "2027-03-02T12:00")
    assert thresholds("acme", 850) == [(0.8, 850)]
    assert "reached 80% of the budget of $0.00006 for tenant='acme'" in caplog.text
    assert "was not sent. This would cost" in caplog.text


def test_thresholds_come_once_across_processes(ledger):
    code = """if True:
        import os, sys
        from voyage_tok import Meter
        from tests.metering.fleet import FORK, run_all
        from tests.metering.samples import TOKEN, reply
        def tell(event):
            if event.kind == "threshold":
                os.write(1, f"{event.threshold}\\n".encode())
        def work():
            meter = Meter(4_000 * TOKEN, ledger=sys.argv[1], on_event=tell)
            for _ in range(20):
                meter.record(reply())
        run_all([FORK.Process(target=work) for _ in range(4)])"""
    assert sorted(map(json.loads, python(code, ledger).split())) == [0.8, 1.0]


def test_a_wait_is_told_and_max_wait_ends_one(voyage, metered, window, tmp_path):
    events, catalog = [], catalog_with(tmp_path, tokens_per_minute=1_000)
    options = {"ledger": tmp_path / "spend.db", "tier": 1, "catalog": catalog}
    for _ in range(2):
        metered(Meter(on_event=events.append, **options)).post("/embeddings", json=body(900))
    with pytest.raises(WaitExceededError, match="max_wait"):
        hasty = Meter(max_wait=0, on_event=events.append, **options)
        metered(hasty).post("/embeddings", json=body(900))
    assert [each.kind for each in events] == ["settled", "waited", "settled", "refused"]
    assert (events[1].seconds > 0, hasty.cost, len(voyage.seen)) == (True, voyage.dollars, 2)


def test_a_callback_may_use_the_meter_and_its_error_loses_no_reply(ledger, metered, caplog):
    seen = []

    def tell(event):
        seen.append((event.kind, meter.remaining))
        raise RuntimeError("the exporter is down")

    meter = Meter(100 * TOKEN, ledger=ledger, on_event=tell)
    assert metered(meter).post("/embeddings", json=body()).json()["usage"]
    assert (meter.cost, "the exporter is down" in caplog.text) == (100 * TOKEN, True)
    assert sorted(seen) == [("settled", 0), ("threshold", 0), ("threshold", 0)]


def test_requests_that_fail_in_flight_use_up_no_threshold(vo):
    events = []
    meter = Meter(1_000 * TOKEN, on_event=events.append)
    estimate = vo.estimate([words(900)], "voyage-4")
    with meter.reserve(estimate) as hold:
        meter.record(reply(1))
        with pytest.raises(BudgetExceededError), meter.reserve(estimate):
            pass
        hold.release()
    assert [each.kind for each in events] == ["settled", "refused"]
    meter.record(reply(900))
    assert events[-1].threshold == 0.8


async def coroutine(event):
    pass


@pytest.mark.parametrize("options", [{"on_event": coroutine}, {"on_event": 3}, {"max_wait": -1}])
def test_bad_arguments(options):
    with pytest.raises(InvalidRequestError, match=next(iter(options))):
        Meter(**options)
