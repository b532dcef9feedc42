"""Stable cuts in the scripts that have a full stop of their own."""

import random

import pytest

# A few letters of each script, and its full stop.
SCRIPTS = {
    "Chinese": ("茶水山人", "。"),
    "Devanagari": ("कमलनर", "।"),
    "Urdu": ("بتجدر", "۔"),
    "Armenian": ("աբգդե", "։"),
    "Ethiopic": ("ሀለመረሰ", "።"),
    "Burmese": ("ကခဂငစ", "။"),
    "Khmer": ("កខគងច", "។"),
    "Tibetan": ("ཀཁགངཅ", "།"),
}


@pytest.mark.parametrize("script", SCRIPTS)
def test_stable_pieces_end_at_the_scripts_full_stop(vo, script):
    (letters, stop), chance = SCRIPTS[script], random.Random(0)
    text = "".join("".join(chance.choices(letters, k=8)) + stop for _ in range(60))
    pieces = vo.split(text, "voyage-4", 64, stable=True)
    assert (len(pieces) > 3, {piece[-1] for piece in pieces}) == (True, {stop})
