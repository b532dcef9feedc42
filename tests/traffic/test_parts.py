"""Once a part of a split request is paid for, the rest is seen through."""

import pytest

from voyage_tok import Meter

from ..metering.samples import catalog_with, words

TWO_PARTS = {"model": "voyage-4", "input": [words(600)] * 2}


@pytest.mark.parametrize("status", [408, 429, 500, 502, 503, 504])
def test_each_passing_status_is_tried_again(voyage, metered, window, tmp_path, status):
    voyage.script.extend([200, status])
    meter = Meter(catalog=catalog_with(tmp_path, request_inputs=1))
    response = metered(meter).post("/embeddings", json=TWO_PARTS)
    assert (response.status_code, len(voyage.seen), voyage.billed) == (200, 3, 1_200)


def test_a_later_part_waits_for_its_turn_past_max_wait(voyage, metered, window, tmp_path):
    meter = Meter(tier=1, max_wait=0, catalog=catalog_with(tmp_path, tokens_per_minute=1_000))
    response = metered(meter).post("/embeddings", json=TWO_PARTS)
    assert (len(response.json()["data"]), [tokens for _, tokens in voyage.paid]) == (2, [600, 600])
