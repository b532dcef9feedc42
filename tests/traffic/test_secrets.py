"""Keys and texts stay out of logs, ledgers and mocked programs."""

import sys

import httpx

from voyage_tok import Meter, Server

from ..metering.samples import body
from ..support.servers import serve

KEY_VARIABLES = "VOYAGE_API_KEY", "VOYAGEAI_API_KEY", "VOYAGE_AI_API_KEY", "VOYAGE_AI_TOKEN"


def test_a_mocked_program_gets_the_key_under_none_of_its_names(monkeypatch, capfd):
    for name in (*KEY_VARIABLES, "VOYAGE_API_KEY_PATH"):
        monkeypatch.setenv(name, "s3cret")
    program = "import os; print([name for name in os.environ if os.environ[name] == 's3cret'])"
    assert Server(mock=True).run([sys.executable, "-S", "-c", program]) == 0
    assert capfd.readouterr().out.strip() == "[]"


def test_a_key_that_a_broken_gateway_echoes_is_not_logged(caplog):
    def echo(exchange):
        exchange.rfile.read(int(exchange.headers["Content-Length"]))
        exchange.wfile.write(f"Unknown: {exchange.headers['Authorization']}\r\n\r\n".encode())

    with serve(echo) as gateway, Server(upstream=gateway.url).listen() as url:
        headers = {"Authorization": "Bearer s3cret"}
        response = httpx.post(f"{url}/embeddings", json=body(), headers=headers, verify=False)
    assert (response.status_code, "gave no reply" in caplog.text) == (502, True)
    assert "s3cret" not in caplog.text + response.text


def test_a_text_that_is_passed_as_the_model_stays_out_of_ledger_and_log(caplog):
    """That happens where a caller swaps two arguments."""
    meter = Meter()
    gateway = httpx.MockTransport(lambda _: httpx.Response(502))
    swapped = {"model": "voyage-day diary: my s3cret plans", "input": "voyage-4"}
    httpx.Client(transport=meter.transport(gateway)).post(
        "http://127.0.0.1/embeddings", json=swapped
    )
    assert (list(meter.by_model), "s3cret" in caplog.text) == (["unknown"], False)
