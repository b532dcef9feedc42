"""Keys are found wherever they lie. Those here are random, and were never issued."""

import random

import pytest

from ..support.finding import MODEL, outcome
from .test_folders import pem
from .test_tokens import LETTERS, token

# A file is read in blocks of this size, or of a smaller power of two.
BLOCK = 1 << 20


def straddling(key, cut):
    """Give a text whose first block ends after `cut` characters of the key."""
    # Long tokens are the quickest to count.
    return (" responsibilities" * (BLOCK // 16))[: BLOCK - cut - 1] + f"\n{key}\nThe end."


@pytest.mark.parametrize("cut", [20, 28, 70], ids=["in its marker", "after it", "in its body"])
def test_a_private_key_that_straddles_two_reads_is_found(vo, tmp_path, cut):
    (path := tmp_path / "notes.txt").write_text(straddling(pem(), cut), newline="")
    assert "holds a private key" in vo.scan(tmp_path, MODEL).failed[str(path)]


def test_an_api_key_that_straddles_two_reads_is_found(vo, tmp_path):
    (path := tmp_path / "notes.txt").write_text(straddling(token("pa-"), 45), newline="")
    got = outcome(vo, tmp_path)
    assert (got.read, "holds an API key" in got.failed[str(path)]) == ({}, True)


def test_a_price_alone_also_finds_a_private_key_far_into_utf16(vo, tmp_path):
    (path := tmp_path / "notes.txt").write_text("word " * 10_000 + pem(), encoding="utf-16")
    assert "holds a private key" in vo.scan(tmp_path, MODEL).skipped[str(path)]


def test_the_rarer_kinds_of_api_key_are_found(vo, tmp_path):
    lengths = {"gsk_": 52, "npm_": 36, "gho_": 36, "ghs_": 36, "rk_live_": 99, "sk-svcacct-": 156}
    for prefix, length in lengths.items():
        key = prefix + "".join(random.Random(0).choices(LETTERS, k=length))
        (tmp_path / f"{prefix}.md").write_text(f"Mine is {key}.")
    got = outcome(vo, tmp_path)
    assert got.read == {}
    assert ["holds an API key" in why for why in got.skipped.values()] == [True] * len(lengths)
