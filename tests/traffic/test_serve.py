"""`voyage-tok serve`, and the `Server` behind it."""

import json
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import httpx
import pytest

from voyage_tok import Meter, Server
from voyage_tok.error import InvalidRequestError
from voyage_tok.traffic import app

from ..metering.samples import TOKEN, body, catalog_with
from ..metering.test_clients import figures
from ..support.processes import COMMAND, environment
from ..support.servers import dead_address, serve
from .clients import HEADERS


def send_raw(url, content, length=None):
    """An open connection, on which a request has been sent."""
    address = urlsplit(url)
    connection = socket.create_connection((address.hostname, address.port))
    head = f"POST /v1/embeddings HTTP/1.1\r\nHost: x\r\nContent-Length: {length or len(content)}"
    connection.sendall(f"{head}\r\n\r\n".encode() + content)
    return connection


def wait_until(condition):
    deadline = time.monotonic() + 20
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


@pytest.mark.usefixtures("small_vocabulary")
def test_the_command_meters_and_stops_cleanly(voyage, tmp_path):
    options = (
        "--upstream",
        voyage.url,
        "--budget",
        str(250 * TOKEN),
        "--report",
        tmp_path / "r.json",
    )
    with subprocess.Popen(
        [*COMMAND, "serve", "--port", "0", *options],
        env=environment(),
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    ) as process:
        try:
            url = process.stdout.readline().strip()
            replies = [httpx.post(f"{url}/embeddings", json=body(), headers=HEADERS) for _ in "abc"]
        finally:
            process.terminate()
        output = "".join(process.communicate(timeout=30))
    assert (url.startswith("http://127.0.0.1:"), url.endswith("/v1")) == (True, True)
    assert [each.status_code for each in replies] == [200, 200, 402]
    assert "passing the budget" in replies[2].json()["detail"]
    assert dict(voyage.seen[0][1])["authorization"] == "Bearer pa-test"
    assert json.loads((tmp_path / "r.json").read_text())["total"]["total_tokens"] == voyage.billed
    assert (process.returncode, "pa-test" in output, "word" in output) == (0, False, False)


def test_many_callers_stop_at_the_budget(ledger, voyage):
    meter = Meter(2_000 * TOKEN, ledger=ledger)
    with (
        Server(meter, upstream=voyage.url, tags={"job": "a"}).listen() as url,
        httpx.Client(base_url=url) as http,
        ThreadPoolExecutor(16) as pool,
    ):
        replies = pool.map(lambda _: http.post("/embeddings", json=body()), range(40))
        assert sorted(each.status_code for each in replies) == [200] * 20 + [402] * 20
    assert meter.report(tags={"job": "a"}).total.cost == voyage.dollars == 2_000 * TOKEN


def test_it_sends_only_to_its_upstream_and_changes_no_body(voyage):
    content = b'{ "model":"voyage-4", "input": "word" }'
    with serve(lambda each: each.reply(200)) as other, Server(upstream=voyage.url).listen() as url:
        headers = {"Voyage-Tok-Target": f"{other.url}/embeddings", "Host": other.url[7:]}
        response = httpx.post(f"{url}/embeddings", content=content, headers=headers)
    assert (response.json()["usage"], other.seen) == ({"total_tokens": 1}, [])
    assert voyage.seen[0][2] == content


def test_bad_requests_get_a_clear_4xx_and_are_not_sent(voyage, monkeypatch):
    monkeypatch.setattr(app, "MAX_BODY_BYTES", 1_000)
    with Server(Meter(1), upstream=voyage.url).listen() as url, httpx.Client(base_url=url) as http:
        responses = [
            http.post("/embeddings", content=b"{"),
            http.post("/embeddings", content=b'{"model": "voyage-4", "input": '),
            http.post("/embeddings", json=[]),
            http.post("/embeddings", json={"input": "a"}),
            http.post("/embeddings", json=body(model="voyage-9")),
            http.post("/files", json=body()),
            http.get("/embeddings"),
            http.post("/embeddings", json=body(1_000)),
            http.post("/embeddings", content=iter([b" " * 600] * 2)),
            http.post("/embeddings", content=b"x", headers={"Content-Encoding": "gzip"}),
        ]
    assert [each.status_code for each in responses] == [400] * 4 + [402, 404, 405, 413, 413, 415]
    assert "not JSON" in responses[1].json()["detail"]
    assert (all(each.json()["detail"] for each in responses), voyage.seen) == (True, [])


def test_an_upstream_that_fails(voyage):
    meter = Meter()
    voyage.script.extend([401, "drop"])
    with Server(meter, upstream=voyage.url).listen() as url:
        replies = [httpx.post(f"{url}/embeddings", json=body()) for _ in range(2)]
    with dead_address() as dead, Server(meter, upstream=dead).listen() as url:
        replies.append(httpx.post(f"{url}/embeddings", json=body()))
    assert [each.status_code for each in replies] == [401, 502, 503]
    assert (replies[0].json(), figures(meter)) == ({"detail": "fault 401"}, (100 * TOKEN, 1, 1))


@pytest.mark.parametrize("variable", ["SSL_CERT_FILE", "REQUESTS_CA_BUNDLE"])
def test_a_wrong_setting_charges_nothing_and_is_logged(voyage, monkeypatch, caplog, variable):
    meter = Meter()
    with Server(meter, upstream=voyage.url).listen() as url, httpx.Client() as http:
        monkeypatch.delenv("REQUESTS_CA_BUNDLE", raising=False)
        monkeypatch.delenv("CURL_CA_BUNDLE", raising=False)
        monkeypatch.setenv(variable, "missing.pem")
        assert http.post(f"{url}/embeddings", json=body()).status_code == 503
    assert (figures(meter), "FileNotFoundError" in caplog.text) == ((0, 0, 0), True)


def test_a_request_whose_caller_has_gone_is_not_sent(voyage, tmp_path, monkeypatch):
    monkeypatch.setattr("voyage_tok.metering.pacing.WINDOW", 1.0)
    events, content = [], json.dumps(body(900)).encode()
    catalog = catalog_with(tmp_path, tokens_per_minute=1_000)
    meter = Meter(tier=1, catalog=catalog, on_event=events.append)
    with Server(meter, upstream=voyage.url).listen() as url:
        voyage.delay = 0.2
        with send_raw(url, content):
            wait_until(lambda: voyage.seen)
        # That one had left, and is settled. These wait for their turn, or never finish their body.
        with send_raw(url, content), send_raw(url, content[:9], len(content)):
            wait_until(lambda: events)
        assert httpx.post(f"{url}/embeddings", json=body(800), timeout=20).status_code == 200
    assert ([tokens for _, tokens in voyage.paid], figures(meter)) == (
        [900, 800],
        (voyage.dollars, 2, 0),
    )


def test_the_mocks_spend_enters_no_ledger_of_its_callers(tmp_path):
    lasting, in_memory = Meter(ledger=tmp_path / "spend.db"), Meter()
    with (
        (server := Server(mock=True)).listen() as url,
        lasting.instrument(),
        in_memory.instrument(),
    ):
        assert httpx.post(f"{url}/embeddings", json=body()).status_code == 200
    assert (lasting.cost, in_memory.cost, server.report().total.cost) == (0, *[100 * TOKEN] * 2)
    with pytest.raises(InvalidRequestError, match="must not enter a ledger"):
        Server(lasting, mock=True)


def test_a_port_that_is_taken():
    with (
        Server(mock=True).listen() as url,
        pytest.raises(InvalidRequestError, match="Choose another"),
    ):
        Server(mock=True).listen(urlsplit(url).port).__enter__()
