"""What a request is charged, by what became of it."""

from decimal import Decimal

import httpx
import pytest

from voyage_tok import Meter

from .samples import TOKEN, body, reply, words
from .test_clients import figures

FREE = 400, 503
# A gateway gave up, perhaps after Voyage had done the work.
UNKNOWN = 408, 502, 504


@pytest.mark.parametrize("status", FREE + UNKNOWN)
def test_only_a_gateways_failure_keeps_its_reservation(vo, voyage, metered, status):
    voyage.script.extend([status] * 2)
    on_the_wire, by_hand = Meter(), Meter()
    metered(on_the_wire).post("/embeddings", json=body())
    with pytest.raises(httpx.HTTPStatusError), by_hand.reserve(vo.estimate(words(100), "voyage-4")):
        metered(Meter()).post("/embeddings", json=body()).raise_for_status()
    charged = (100 * TOKEN, 1, 1) if status in UNKNOWN else (0, 0, 0)
    assert figures(on_the_wire) == figures(by_hand) == charged


def test_a_fallback_with_no_price_is_charged_as_the_reserved_model(vo, tmp_path):
    (catalog := tmp_path / "catalog.toml").write_text(
        '[models."voyage-9"]\nkind = "embedding"\ncontext = 32_000\nrequest_tokens = 120_000'
    )
    meter = Meter(catalog=catalog)
    with meter.reserve(vo.estimate(words(100), "voyage-4")) as hold:
        hold.record(reply(100, "voyage-9"))
    assert (meter.cost, list(meter.by_model)) == (100 * TOKEN, ["voyage-4"])


def test_a_video_by_url_is_held_at_a_full_context():
    def answer(request):
        held.append(meter.cost)
        return httpx.Response(400)

    meter, held = Meter(), []
    video = {"type": "video_url", "video_url": "http://127.0.0.1/clip.mp4"}
    request = {"model": "voyage-multimodal-3.5", "inputs": [{"content": [video]}]}
    http = httpx.Client(transport=meter.transport(httpx.MockTransport(answer)))
    http.post("http://127.0.0.1/v1/multimodalembeddings", json=request)
    full_context = 32_000 * 1_120 * Decimal("0.60") / 10**9
    assert full_context <= held[0] < full_context * Decimal("1.001")
