"""Folders, the cache and the Hub, and every way in which the Hub fails."""

import json
import os
import pickle
from concurrent.futures import ThreadPoolExecutor

import pytest
from PIL import Image

from voyage_tok import Client
from voyage_tok.error import InvalidRequestError, TokenizerError, UnknownModelError

from .support.processes import cli, python
from .support.samples import bos_tokenizer, write_files
from .support.servers import COMMIT, dead_address, hub_with, serve
from .support.vocabulary import CLIENT_CONFIG, fill_hub_cache

FILE = bos_tokenizer()
SERVED = hub_with({"MongoDB/voyage-2/tokenizer.json": FILE})


def count(model="voyage-2", **settings):
    return Client(**settings).count_tokens("hello a", model)


def on_get(answer):
    """The Hub has the file, and `answer` sends it."""
    return lambda exchange: (answer if exchange.command == "GET" else SERVED)(exchange)


def test_a_download_fills_the_cache_that_huggingface_hub_reads(hub, tmp_path):
    from huggingface_hub import try_to_load_from_cache

    hub.answer = SERVED
    assert count() == count() == 3
    assert [each.command for each in hub.seen] == ["HEAD", "GET"]
    cached = try_to_load_from_cache("MongoDB/voyage-2", "tokenizer.json", tmp_path / "hub")
    assert cached.endswith(os.path.join("ab" * 20, "tokenizer.json"))


@pytest.mark.parametrize("owner", ["MongoDB", "voyageai"])
def test_a_warm_cache_makes_no_request_and_no_import(hub, tmp_path, owner):
    fill_hub_cache(tmp_path / "hub", f"{owner}/voyage-2", {"tokenizer.json": FILE})
    code = (
        "import sys, voyage_tok; print(voyage_tok.Client().count_tokens('hello a', 'voyage-2'),"
        "[name for name in sys.modules if name.startswith(('huggingface_hub', 'httpx'))])"
    )
    assert (python(code, VOYAGE_TOK_TOKENIZERS=None), hub.seen) == ("3 []\n", [])


def test_a_newer_model_is_looked_for_under_both_owners(hub):
    hub.answer = hub_with({"voyageai/voyage-9/tokenizer.json": FILE})
    assert count("Voyage/Voyage-9") == 3
    assert [each.path.split("/")[1] for each in hub.seen] == ["MongoDB", "voyageai", "voyageai"]
    with pytest.raises(UnknownModelError):
        Client().estimate(["a"], "voyage-9")


def test_with_a_folder_voyage_models_never_touch_the_network(hub, tmp_path, monkeypatch):
    monkeypatch.setenv("VOYAGE_TOK_TOKENIZERS", str(tmp_path))
    write_files(tmp_path, {"voyage-2/tokenizer.json": FILE, "voyage-3/tokenizer.json": FILE[:99]})
    assert count() == 3
    with pytest.raises(TokenizerError, match="voyage-tok download voyage-4 --to"):
        count("voyage-4")
    with pytest.raises(TokenizerError, match="damaged"):
        count("voyage-3")
    assert hub.seen == []


def test_download_writes_a_folder_that_works_offline(hub, tmp_path):
    files = {"MongoDB/voyage-2/tokenizer.json": FILE, "some/chat/tokenizer.json": FILE}
    hub.answer = hub_with(files | {"some/chat/chat_template.jinja": b"{{ messages[0].content }}"})
    assert cli("download", "voyage-2", "some/chat", "--to", tmp_path / "out").returncode == 0
    assert (tmp_path / "out/voyage-2/tokenizer.json").read_bytes() == FILE
    asked = len(hub.seen)
    os.rename(tmp_path / "hub", tmp_path / "gone")
    client = Client(tokenizers=tmp_path / "out")
    assert client.count_tokens("hello a", "voyage-2") == 3
    assert client.chat("some/chat").count([{"role": "user", "content": "hello"}]).total == 1
    assert len(hub.seen) == asked


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (lambda exchange: exchange.stall(), "stalled"),
        (lambda exchange: exchange.drip_headers(), "stalled"),
        (on_get(lambda exchange: exchange.stall()), "stalled"),
        (on_get(lambda exchange: exchange.stream(b"{", b" ", pause=0.05)), "stalled"),
        (on_get(lambda exchange: exchange.reply(200, FILE[:99], length=len(FILE))), "dropped"),
        (on_get(lambda exchange: exchange.reply(200, length=10**9)), "limit of 200,000,000"),
        (on_get(lambda exchange: exchange.reply(404)), "has the file, but.*404"),
        (on_get(lambda exchange: exchange.reply(429)), "too many requests"),
        (lambda exchange: exchange.reply(429, headers={"Retry-After": "90"}), "again in 90 s"),
        (lambda exchange: exchange.reply(429, headers={"RateLimit": '"a";r=0;t=55'}), "in 55 s"),
        (lambda exchange: exchange.reply(200, b"<html>Sign in</html>"), "damaged"),
        (lambda exchange: exchange.reply(302, headers={"Location": exchange.path}), "loop"),
        (lambda exchange: exchange.reply(401), "refused.*401.*HF_TOKEN"),
        (lambda exchange: exchange.reply(403), "refused.*403"),
        (lambda exchange: exchange.reply(404), "404.*Check the name"),
        (lambda exchange: exchange.reply(429), "too many requests"),
        (lambda exchange: exchange.reply(500), "500.*Try again"),
    ],
)
def test_a_failing_hub_is_explained_and_leaves_nothing_behind(hub, caplog, answer, message):
    hub.answer = answer
    with pytest.raises(TokenizerError, match=f"{message}.*voyage-tok download"):
        count(timeout=0.4)
    hub.answer = SERVED
    assert count() == 3
    assert not caplog.records


def test_a_dead_hub_and_offline_mode(hub, monkeypatch):
    with dead_address() as address, pytest.raises(TokenizerError, match="unreachable"):
        monkeypatch.setenv("HF_ENDPOINT", address)
        count()
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    with pytest.raises(TokenizerError, match="offline mode"):
        count()


def test_max_retries_outlasts_a_passing_fault(hub):
    hub.answer = lambda exchange: exchange.reply(503) if len(hub.seen) < 3 else SERVED(exchange)
    assert count(max_retries=2) == 3


def test_the_token_goes_to_the_hub_and_not_to_where_it_redirects(hub, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "secret")
    with serve(lambda exchange: exchange.reply(200, FILE)) as store:
        linked = {"Location": store.url, "X-Repo-Commit": COMMIT, "X-Linked-Etag": "cd" * 32}
        linked["X-Linked-Size"] = str(len(FILE))
        hub.answer = lambda exchange: exchange.reply(302, headers=linked)
        assert count() == 3
    assert hub.seen[0].headers["Authorization"] == "Bearer secret"
    assert "Authorization" not in store.seen[0].headers


@pytest.mark.parametrize("damaged", [b"", FILE[:500], b"[]", b"{}", b"\xff" * 50])
def test_a_damaged_cached_file_is_downloaded_again(hub, tmp_path, damaged):
    fill_hub_cache(tmp_path / "hub", "MongoDB/voyage-2", {"tokenizer.json": damaged})
    with pytest.raises(TokenizerError, match="damaged in the cache"):
        count()
    hub.answer = SERVED
    hub.seen.clear()
    assert (count(), count(), len(hub.seen)) == (3, 3, 2)


def test_a_cache_that_cant_be_written(hub, tmp_path):
    # A file in the folder's place stops root too, which permissions don't.
    (tmp_path / "hub").touch(0o444)
    hub.answer = SERVED
    assert count() == 3
    with pytest.raises(TokenizerError, match=r"cache can't keep them.*--to"):
        Client().download("voyage-2")
    assert Client().download(["voyage-2"], tmp_path) == [tmp_path / "voyage-2"]


def test_eight_processes_on_a_cold_cache(hub, tmp_path):
    hub.answer = SERVED
    code = "import voyage_tok; print(voyage_tok.Client().count_tokens('hello a', 'voyage-2'))"
    with ThreadPoolExecutor(8) as pool:
        printed = set(pool.map(lambda _: python(code, VOYAGE_TOK_TOKENIZERS=None), range(8)))
    assert printed == {"3\n"}
    assert not list(tmp_path.rglob("*.incomplete"))


def test_an_unknown_multimodal_model_takes_its_rules_from_its_config(hub):
    config = json.dumps(CLIENT_CONFIG | {"multimodal_image_to_tokens_ratio": 100}).encode()
    hub.answer = hub_with({"MongoDB/voyage-multimodal-9/client_config.json": config})
    inputs = [[Image.new("L", (500, 200))]]
    assert Client().count_usage(inputs, "voyage-multimodal-9")["total_tokens"] == 1_000
    with pytest.raises(UnknownModelError, match="Did you mean voyage-multimodal-3"):
        Client().count_usage(inputs, "voyage-multimodl-3")


def test_media_need_no_download(hub):
    inputs = [[Image.new("L", (1, 1))]]
    estimate = Client().estimate(inputs, "voyage-multimodal-3.5", input_type="document")
    assert (estimate.usage["total_tokens"], estimate.exact, hub.seen) == (89, True, [])


def test_only_estimate_approximates_and_only_when_allowed(hub):
    with pytest.raises(TokenizerError):
        Client().estimate(["é" * 20], "voyage-4")
    client = Client(allow_approximate=True)
    estimate = client.estimate(["é" * 20, "a"], "voyage-4")
    assert (estimate.usage["total_tokens"], estimate.exact) == (11, False)
    assert "approximate" in str(estimate)
    for call in (client.count_tokens, lambda *given: list(client.batches(*given))):
        with pytest.raises(TokenizerError):
            call(["a"], "voyage-4")


def test_models_that_share_a_file_share_an_engine(vo, tokenizers_dir):
    other = Client(tokenizers=tokenizers_dir)
    assert other._loader.tokenizer("rerank-2.5") is vo._loader.tokenizer("voyage-4")


def test_the_key_is_never_stored():
    client = Client("pa-secret", 0, 5, "https://secret.example")
    assert b"secret" not in pickle.dumps(client)


@pytest.mark.parametrize("model", [None, "", 4, ["voyage-4"], "../up", "a/b/c", "a b"])
def test_a_bad_model_name(hub, model):
    with pytest.raises(InvalidRequestError, match="model"):
        count(model)
    assert hub.seen == []


@pytest.mark.network
@pytest.mark.parametrize(
    ("model", "tokens"),
    [
        ("openai-community/gpt2", ["Hello", "Ġworld"]),
        ("FacebookAI/roberta-base", ["<s>", "Hello", "Ġworld", "</s>"]),
    ],
)
def test_the_real_hub(monkeypatch, tmp_path, model, tokens):
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path))
    client = Client(timeout=60, max_retries=2)
    assert client.tokenize("Hello world", model)[0].tokens == tokens
    assert client.count_tokens("Hello world", model) == len(tokens)
