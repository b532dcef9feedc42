import asyncio
import multiprocessing
import pickle
from concurrent.futures import ProcessPoolExecutor

import pytest

from .support.processes import python
from .support.samples import bos_tokenizer, prose, write_clip, write_files

MODEL = "voyage-4"


def test_sixteen_threads_on_one_new_client(vo, tmp_path):
    clip = write_clip(tmp_path / "a.mp4", 320, 240, 20)
    code = """
import pathlib, sys, voyage_tok
from concurrent.futures import ThreadPoolExecutor
vo, clip = voyage_tok.Client(), pathlib.Path(sys.argv[2])
def work(n):
    texts = [sys.argv[1]] * 50
    pieces = vo.split(sys.argv[1], "voyage-4", 64)
    usage = vo.count_usage([[clip]], "voyage-multimodal-3.5")
    return vo.count_tokens(texts, "voyage-4"), len(pieces), usage["total_tokens"]
print(*set(ThreadPoolExecutor(16).map(work, range(160))))
"""
    text = prose(300)
    expected = vo.count_tokens(text, MODEL) * 50, len(vo.split(text, MODEL, 64)), 1_371
    assert python(code, text, clip) == f"{expected}\n"


@pytest.mark.parametrize("parallelism", [None, "true"])
@pytest.mark.parametrize("own_folder", [False, True])
@pytest.mark.usefixtures("small_vocabulary")
def test_fork_after_a_count(tmp_path, parallelism, own_folder):
    code = """
import os, signal, sys, voyage_tok
vo, texts = voyage_tok.Client(), ["hello a " * 99] * 2_000
expected = vo.count_tokens(texts, sys.argv[1])
if os.fork() == 0:
    signal.alarm(30)
    counts = vo.count_tokens(texts, sys.argv[1]), sum(map(len, vo.tokenize(texts, sys.argv[1])))
    os._exit(counts != (expected, expected))
print(os.wait()[1])
"""
    model = write_files(tmp_path, {"tokenizer.json": bos_tokenizer()}) if own_folder else MODEL
    assert python(code, model, TOKENIZERS_PARALLELISM=parallelism) == "0\n"


def test_a_counter_travels_to_spawned_workers_as_a_name(small_vo):
    count = small_vo.counter(MODEL)
    assert len(pickle.dumps(count)) < 50_000
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        assert list(pool.map(count, ["hello world", "a"])) == [2, 1]


def test_a_used_client_pickles(vo):
    expected = vo.estimate(["hello world"], MODEL)
    vo.count_usage([["a"]], "voyage-multimodal-3.5")
    assert pickle.loads(pickle.dumps(vo)).estimate(["hello world"], MODEL) == expected


def test_inside_a_running_event_loop(vo, tmp_path):
    async def main():
        report = vo.scan(write_files(tmp_path, {"a.txt": "hello world"}), MODEL)
        return report.total.usage["total_tokens"], await asyncio.to_thread(
            vo.count_tokens, "a", MODEL
        )

    assert asyncio.run(main()) == (2, 1)
