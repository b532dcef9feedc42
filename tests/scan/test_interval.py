"""The width of a sample's interval, held to the textbook's formulas."""

import math
import random
import statistics
from concurrent.futures import ThreadPoolExecutor

import pytest

from ..support.samples import image_bytes, write_files

PIXEL = 0.60 / 1e9


def test_the_interval_covers_both_the_noise_and_what_no_draw_fell_on(vo, tmp_path):
    """Images of one stored size are each as likely to be drawn, and are quick to price."""
    images = {height: image_bytes(500, height, mode="1").ljust(500, b"\0") for height in (420, 500)}
    heights = random.Random(0).choices(list(images), k=1_500)
    write_files(tmp_path, {f"{n:04}.png": images[height] for n, height in enumerate(heights)})
    with ThreadPoolExecutor(1) as executor:
        report = vo.scan(tmp_path, "voyage-multimodal-3.5", sample=True, executor=executor)

    costs = [500 * height * PIXEL for height in heights]
    draws = report.sample.share * len(costs)
    noise = 1.96 * len(costs) * statistics.pstdev(costs) / math.sqrt(draws)
    # The rule of three: n draws miss a share of 3 / n of the data one time in twenty.
    unseen = 3 / draws * sum(costs)
    reaches = report.total.cost - report.sample.low, report.sample.high - report.total.cost
    assert list(map(float, reaches)) == pytest.approx([math.hypot(noise, unseen)] * 2, rel=0.1)
    assert report.sample.low < sum(costs) < report.sample.high
