"""How long a request takes its room in the minute. The clock is set by hand, so nothing waits."""

import httpx
import pytest

from voyage_tok import Meter
from voyage_tok.error import WaitExceededError

from .samples import body, catalog_with, reply, words
from .test_ledger import travel


@pytest.fixture
def meter(tmp_path, monkeypatch):
    travel(monkeypatch, "2027-01-30T12:00:00")
    return Meter(tier=1, max_wait=0, catalog=catalog_with(tmp_path, tokens_per_minute=1_000))


@pytest.fixture
def most(vo):
    """Over half of the minute."""
    return vo.estimate(words(600), "voyage-4")


def send(meter, answer):
    http = httpx.Client(transport=meter.transport(httpx.MockTransport(answer)))
    http.post("http://127.0.0.1/v1/embeddings", json=body(600))


def has_room(meter, estimate):
    try:
        with meter.reserve(estimate) as hold:
            hold.release()
    except WaitExceededError:
        return False
    return True


def test_a_request_takes_its_room_until_a_minute_after_its_reply(meter, most, monkeypatch):
    def slowly(request):
        travel(monkeypatch, "2027-01-30T12:00:08")
        return httpx.Response(200, json=reply(600))

    send(meter, slowly)
    travel(monkeypatch, "2027-01-30T12:01:04")
    assert not has_room(meter, most)
    travel(monkeypatch, "2027-01-30T12:01:09")
    assert has_room(meter, most)


def test_a_refused_request_is_free_but_takes_its_room(meter, most):
    assert has_room(meter, most)
    send(meter, lambda _: httpx.Response(400))
    assert (meter.cost, has_room(meter, most)) == (0, False)
