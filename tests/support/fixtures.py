"""The fixtures that the tests of metering and of traffic share."""

import importlib.util
import os
import socket

import httpx
import pytest

from voyage_tok.metering import pacing

from . import postgres as postgresql
from .servers import serve
from .voyage_server import Voyage


@pytest.fixture(autouse=True)
def local_tokenizers(clean_environment, monkeypatch, tokenizers_dir):
    monkeypatch.setenv("VOYAGE_TOK_TOKENIZERS", str(tokenizers_dir))


@pytest.fixture(autouse=True)
def no_look_ups(monkeypatch):
    """Some tests name Voyage's hosts. Even if our code is at fault, they must not reach them."""

    def only_loopback(host, *arguments, look_up=socket.getaddrinfo, **options):
        if host not in ("127.0.0.1", b"127.0.0.1", "localhost"):
            raise socket.gaierror(f"a test tried to look up {host}")
        return look_up(host, *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", only_loopback)
    for name in list(os.environ):
        if name.lower().endswith("_proxy") or name.startswith("VOYAGE_API"):
            monkeypatch.delenv(name)


@pytest.fixture(scope="session")
def postgres():
    if not (postgresql.programs() and importlib.util.find_spec("psycopg")):
        give_up = pytest.fail if os.environ.get("VOYAGE_TOK_REQUIRE_POSTGRES") else pytest.skip
        give_up("this needs PostgreSQL's server programs (initdb) and psycopg")
    with postgresql.running() as server:
        yield server


@pytest.fixture(params=["SQLite", "PostgreSQL"])
def ledger(request, tmp_path):
    if request.param == "SQLite":
        return str(tmp_path / "spend.db")
    return request.getfixturevalue("postgres").new_ledger()


@pytest.fixture
def voyage():
    """The stand-in, being served at `.url`."""
    with serve(endpoint := Voyage()) as server:
        endpoint.url = f"{server.url}/v1"
        yield endpoint


@pytest.fixture
def metered(voyage):
    """Gives a meter's httpx client for the stand-in."""
    with httpx.HTTPTransport(verify=False) as inner:
        yield lambda meter: httpx.Client(base_url=voyage.url, transport=meter.transport(inner))


@pytest.fixture
def voyageai():
    return pytest.importorskip("voyageai", reason="the official SDK is in the oracles extra")


@pytest.fixture
def window(monkeypatch):
    """A minute of 0.3 s."""
    monkeypatch.setattr(pacing, "WINDOW", 0.3)
    return 0.3
