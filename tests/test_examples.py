import json
import random
import signal
import subprocess
import sys
from decimal import Decimal

import httpx
import pytest
from langchain_text_splitters import RecursiveCharacterTextSplitter

from voyage_tok import MockVoyage

from .support.processes import environment, run
from .support.samples import pdf_bytes, prose, write_files
from .support.servers import serve
from .support.voyage_server import Voyage
from .support.wheels import ROOT


def example(name, *arguments, **variables):
    return run([sys.executable, f"examples/{name}.py", *arguments], **variables)


def test_compare_models():
    rows = {
        name: rest for name, *rest in map(str.split, example("compare_models").stdout.splitlines())
    }
    tokens, dollars, _ = rows["voyage-4"]
    assert Decimal(dollars) == int(tokens) * Decimal("0.06e-6") > 0
    assert {"voyage-4-large", "voyage-4-lite"} < set(rows)


def test_splitters():
    rows = [line.split() for line in example("splitters").stdout.splitlines()]
    assert [name for name, *_ in rows] == ["LangChain", "semchunk"]
    assert all(40 < max(map(int, counts)) <= 64 for _, *counts in rows)


@pytest.mark.usefixtures("small_vocabulary")
def test_an_index_that_is_killed_pays_once_and_cites_its_sources(
    small_vo, small_tokenizers_dir, tmp_path
):
    files = {
        "a.jsonl": "\n".join(json.dumps({"text": f"row {n}"}) for n in range(1_050)),
        "b.pdf": pdf_bytes("", "zebra crossing"),
        "c.md": "words " * 250 + "\n\n" + "oolong leaves " * 60,
    }
    folder = write_files(tmp_path / "docs", files)
    arguments = [folder, tmp_path / "index.db"]

    def kill_at_the_second_request(exchange):
        body = exchange.rfile.read(int(exchange.headers["Content-Length"]))
        if len(relay.seen) > 1:
            process.kill()
        else:
            exchange.reply(200, httpx.post(f"{mock.url}/embeddings", content=body).content)

    def index(*options):
        done = example("index_folder", *arguments, "--base-url", mock.url, *options, **key)
        assert done.returncode == 0, done.stderr
        return done.stdout.splitlines()

    key = {"VOYAGE_API_KEY": "test"}
    with (
        MockVoyage(tokenizers=small_tokenizers_dir) as mock,
        serve(kill_at_the_second_request) as relay,
    ):
        command = [sys.executable, "examples/index_folder.py", *arguments, "--base-url", relay.url]
        with subprocess.Popen(command, cwd=ROOT, env=environment(**key)) as process:
            assert process.wait(120) == -signal.SIGKILL
        # A row that the killed run stored is deleted before the next.
        write_files(folder, {"a.jsonl": files["a.jsonl"].partition("\n")[2]})
        done, nearest, *_ = index("--ask", "zebra crossing")
        assert (done, nearest.split(":")[0]) == (
            "53 embedded, 1 removed",
            f"{folder}/b.pdf, page 2",
        )
        write_files(folder, {"c.md": "\n" * 10 + files["c.md"]})
        done, nearest, *_ = index("--ask", "oolong leaves")
        assert (done, nearest.split(":")[0]) == ("0 embedded, 0 removed", f"{folder}/c.md, line 13")
        billed = mock.report().total.total_tokens

    write_files(folder, files)
    splitter = RecursiveCharacterTextSplitter(
        chunk_size=256, chunk_overlap=0, length_function=small_vo.counter("voyage-4")
    )
    once = small_vo.scan(
        folder, "voyage-4", splitter=splitter.split_text, input_type="document"
    ).total
    once += small_vo.estimate(["zebra crossing", "oolong leaves"], "voyage-4", input_type="query")
    assert billed == once.usage["total_tokens"]


@pytest.fixture(scope="module")
def chunks(tmp_path_factory):
    """Mostly short, so that the cap on inputs binds; in places long, so that the others do."""
    rng = random.Random(0)
    pool = [" ".join(prose(rng.randint(1, 9), seed).split()) for seed in range(2_000)]
    texts = [rng.choice(pool) for _ in range(100_000)]
    for at in range(500, 100_000, 10_000):
        texts[at : at + 150] = [" ".join(rng.sample(pool, 40)) for _ in range(150)]
        texts[at + 200], texts[at + 300] = "word " * 40_000, ""
    path = tmp_path_factory.mktemp("loop") / "chunks.txt"
    path.write_text("\n".join(texts), encoding="utf-8")
    return texts, path


@pytest.mark.parametrize("flags", [[], ["--sdk"]], ids=["httpx", "official SDK"])
@pytest.mark.usefixtures("small_vocabulary")
def test_the_loop_is_never_refused_and_spends_the_estimate(vo, chunks, flags, tmp_path):
    if flags:
        pytest.importorskip("voyageai", reason="the official SDK is in the oracles extra")
    texts, path = chunks
    with serve(endpoint := Voyage()) as server:
        options = "--base-url", server.url, "--ledger", tmp_path / "spend.db", "--tier", 3, *flags
        done = example("embed_loop", path, *options, VOYAGE_API_KEY="test")
    estimate = vo.estimate(texts, "voyage-4-large", input_type="document")
    assert done.stdout == f"99990 vectors, {endpoint.billed} tokens, ${estimate.cost}\n", (
        done.stderr
    )
    assert (endpoint.refusals, endpoint.billed) == (0, estimate.usage["total_tokens"])
    assert len(server.seen) == estimate.requests > 100


@pytest.mark.usefixtures("small_vocabulary")
def test_the_loop_stops_before_it_passes_its_budget_even_when_run_again(chunks, tmp_path):
    with serve(endpoint := Voyage()) as server:
        options = "--base-url", server.url, "--ledger", tmp_path / "spend.db", "--budget", "0.03"
        for _ in range(2):
            done = example("embed_loop", chunks[1], *options, VOYAGE_API_KEY="test")
            assert (done.returncode, "passing the budget of $0.03" in done.stderr) == (1, True)
            assert 130_000 < endpoint.billed <= 250_000
