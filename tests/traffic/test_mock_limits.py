"""The mock's rate limits."""

import httpx

from voyage_tok import MockVoyage

from ..metering.samples import body


def test_each_model_has_a_minute_of_its_own():
    models = ["voyage-4"] * 4 + ["voyage-4-large"]
    with MockVoyage(tier=0) as mock, httpx.Client(base_url=mock.url, verify=False) as http:
        statuses = [http.post("embeddings", json=body(1, model)).status_code for model in models]
    assert statuses == [200, 200, 200, 429, 200]
