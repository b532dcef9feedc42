"""`voyage-tok run`, on real programs."""

import json
import os
import shutil
import signal
import subprocess
import sys
import sysconfig
import textwrap
import venv
from decimal import Decimal

import pytest

from voyage_tok import Meter, read_ledger

from ..metering.samples import TOKEN, reply
from ..support.processes import COMMAND, cli, environment
from ..support.servers import dead_address
from ..support.wheels import ROOT
from .clients import CLIENTS

pytestmark = pytest.mark.usefixtures("small_vocabulary")

# The program's own sitecustomize. It also keeps every process here from looking up any name.
OWN_SITECUSTOMIZE = """
import sys
def guard(event, arguments):
    if event == "socket.getaddrinfo" and arguments[0] not in ("127.0.0.1", b"127.0.0.1"):
        raise SystemExit(f"a test tried to look up {arguments[0]}")
sys.addaudithook(guard)
MINE = True
"""
PRELUDE = """
import os, sys, requests
VOYAGE = "https://api.voyageai.com/v1"
def embed(tokens, base=VOYAGE, inputs=1):
    request = {"model": "voyage-4", "input": [" ".join(["word"] * tokens)] * inputs}
    key = os.environ.get("VOYAGE_API_KEY", "none")
    return requests.post(base + "/embeddings", json=request, headers={"Authorization": key})
"""


@pytest.fixture
def variables(tmp_path):
    (tmp_path / "sitecustomize.py").write_text(OWN_SITECUSTOMIZE)
    return {"PYTHONPATH": f"{tmp_path}{os.pathsep}{ROOT}"}


@pytest.fixture
def run(tmp_path, variables):
    """Runs a program's text or a command. The result has `.report`."""

    def run(program, *options, stdin="", **more):
        if isinstance(program, str):
            (tmp_path / "index.py").write_text(PRELUDE + textwrap.dedent(program))
            program = [sys.executable, "index.py"]
        report = tmp_path / "report.json"
        arguments = "run", "--report", report, *options, "--", *program
        done = cli(*arguments, cwd=tmp_path, stdin=stdin, **variables | more)
        done.report = json.loads(report.read_text()) if report.exists() else None
        return done

    return run


def test_every_library_and_every_child_is_priced_with_nothing_sent(run, voyage):
    program = f"""
        import multiprocessing, subprocess, sitecustomize
        if __name__ == "__main__":
            from tests.traffic.clients import CLIENTS
            for post in CLIENTS.values():
                post(VOYAGE + "/embeddings", {{"model": "voyage-4", "input": "word"}})
            embed(10, {voyage.url!r}, inputs=1_001)
            for method in ("spawn", "fork"):
                child = multiprocessing.get_context(method).Process(target=embed, args=[100])
                child.start(), child.join()
            code = "import index; index.embed(1_000)"
            subprocess.run([sys.executable, "-c", code], env={{"PYTHONPATH": "."}}, check=True)
            print(sitecustomize.MINE, os.environ["VOYAGE_API_KEY"], input())
    """
    done = run(program, "--mock", "--tier", "1", stdin="typed", VOYAGE_API_KEY="pa-real")
    assert (done.returncode, done.stdout) == (0, "True pa-voyage-tok-mock typed\n"), done.stderr
    total = done.report["total"]
    tokens, requests = 11_210 + len(CLIENTS), 5 + len(CLIENTS)
    assert (total["total_tokens"], total["requests"]) == (tokens, requests)
    assert Decimal(total["cost"]) == tokens * TOKEN
    assert done.report["split"] == [{"model": "voyage-4", "requests": 1, "parts": 2}]
    assert (done.report["exact"], done.report["refused"], voyage.seen) == (True, [], [])
    for text in (
        "would bill $0.000673",
        f"{tokens:,}",
        "at tier 1",
        "1 request to voyage-4, into 2",
    ):
        assert text in done.stderr


def test_an_environment_without_voyage_tok(variables, tmp_path):
    venv.create(other := tmp_path / "other", symlinks=True)
    folder = sysconfig.get_path("purelib", vars={"base": other})
    for name in ("requests", "urllib3", "idna", "certifi", "charset_normalizer"):
        os.symlink(os.path.dirname(__import__(name).__file__), os.path.join(folder, name))
    program = """
        import importlib.util
        print(importlib.util.find_spec("voyage_tok"), embed(7).json()["usage"])
    """
    (tmp_path / "index.py").write_text(PRELUDE + textwrap.dedent(program))
    command = "sh", "-c", f"cd {tmp_path} && other/bin/python index.py"
    done = cli(
        "run", "--mock", "--", *command, PYTHONPATH=variables["PYTHONPATH"].split(os.pathsep)[0]
    )
    assert done.stdout == "None {'total_tokens': 7}\n", done.stderr


def test_the_official_sdk_needs_no_key(run, voyageai):
    program = """
        import asyncio, voyageai
        print(len(voyageai.Client().embed(["green tea"], "voyage-4").embeddings[0]))
        ranking = asyncio.run(voyageai.AsyncClient().rerank("tea", ["milk", "tea"], "rerank-3"))
        print(ranking.results[0].document)
    """
    done = run(program, "--mock")
    assert (done.stdout, done.report["total"]["requests"]) == ("1024\ntea\n", 2)


def test_real_traffic_goes_where_the_program_sent_it_with_its_key(run, voyage, tmp_path):
    ledger = tmp_path / "spend.db"
    Meter(ledger=ledger).record(reply(1_000))
    program = f"print([embed(100, {voyage.url!r}).status_code for _ in range(3)])"
    options = "--ledger", ledger, "--budget", 1_250 * TOKEN, "--tag", "job=index"
    done = run(program, *options, VOYAGE_API_KEY="pa-real")
    assert (done.returncode, done.stdout) == (3, "[200, 200, 402]\n")
    assert [dict(headers)["authorization"] for _, headers, _ in voyage.seen] == ["pa-real"] * 2
    assert done.report["total"]["total_tokens"] == voyage.billed == 200
    assert done.report["refused"] == [{"model": "voyage-4", "status": 402, "requests": 1}]
    assert read_ledger(ledger, tags={"job": "index"}).total.cost == voyage.dollars
    assert ("over the budget" in done.stderr, "pa-real" in done.stderr) == (True, False)


def test_every_library_keeps_its_own_gateway_and_key(run, voyage):
    program = f"""
        from tests.traffic.clients import CLIENTS
        for post in CLIENTS.values():
            post({voyage.url!r} + "/embeddings", {{"model": "voyage-4", "input": "word"}})
    """
    # A request whose adapter forgot its address would go to this upstream.
    with dead_address() as dead:
        done = run(program, VOYAGE_BASE_URL=f"{dead}/v1")
    assert done.report["total"]["requests"] == len(CLIENTS)
    keys = [dict(headers)["authorization"] for _, headers, _ in voyage.seen]
    assert keys == ["Bearer pa-test"] * len(CLIENTS)


def test_a_command_that_fails_before_any_request_is_blamed(run):
    done = run(["sh", "-c", "exit 7"], "--mock")
    assert (done.returncode, "status 7 before any request" in done.stderr) == (7, True)


@pytest.mark.parametrize("program", ["curl", "node"])
def test_other_programs_find_the_base_url(run, voyage, program):
    if not shutil.which(program):
        pytest.skip(f"this needs {program}")
    request = json.dumps({"model": "voyage-4", "input": "word word"})
    scripts = {
        "curl": ["sh", "-c", 'curl -sS --fail "$VOYAGE_BASE_URL/embeddings" -d "$0"'],
        "node": [
            "node",
            "-e",
            "fetch(process.env.VOYAGE_BASE_URL + '/embeddings', {method: 'POST', body: "
            "process.argv[1]}).then(each => each.text()).then(console.log)",
        ],
    }
    done = run([*scripts[program], request], "--upstream", voyage.url)
    assert json.loads(done.stdout)["usage"] == {"total_tokens": 2}
    assert done.report["total"]["total_tokens"] == voyage.billed == 2


def test_a_gateway_in_the_programs_own_settings_is_kept(run, voyage):
    program = f"""
        for name in ("VOYAGE_BASE_URL", "VOYAGE_API_BASE"):
            embed(5, os.environ.setdefault(name, {voyage.url!r}))
        embed(5, os.environ["VOYAGE_TOK_BASE_URL"].replace("/v1", "/v2"))
    """
    assert run(program).report["total"]["total_tokens"] == voyage.billed == 10
    done = run("embed(5, os.environ['VOYAGE_BASE_URL'])", VOYAGE_API_BASE=voyage.url)
    assert (done.report["total"]["total_tokens"], voyage.billed) == (5, 15)


def test_a_meter_joins_the_mock_even_where_pythonpath_was_replaced(
    run, voyage, tmp_path, variables
):
    program = f"import voyage_tok; voyage_tok.Meter(ledger='spend.db'); embed(5, {voyage.url!r})"
    command = [
        "env",
        f"PYTHONPATH={variables['PYTHONPATH']}",
        sys.executable,
        "-c",
        PRELUDE + program,
    ]
    assert (run(command, "--mock").report["total"]["total_tokens"], voyage.seen) == (5, [])


def test_no_other_process_can_use_it_as_a_relay(run, voyage):
    program = f"""
        root = os.environ["VOYAGE_BASE_URL"].rsplit("/", 2)[0]
        import urllib.request
        for path in ("/v1/embeddings", "/guess/v1/embeddings", "//v1/embeddings"):
            target = {{"Voyage-Tok-Target": {voyage.url + "/embeddings"!r}}}
            request = urllib.request.Request(root + path, b'{{"model": "voyage-4"}}', target)
            try:
                urllib.request.urlopen(request)
            except OSError as error:
                print(error.code)
    """
    assert (run(program, "--upstream", voyage.url).stdout, voyage.seen) == ("404\n" * 3, [])


def test_with_the_mock_another_library_fails_even_through_a_proxy(run, voyage):
    program = f"""
        import http.client, urllib.request
        tunnel = http.client.HTTPSConnection({voyage.url.split("/")[2]!r})
        tunnel.set_tunnel("api.voyageai.com")
        for attempt in (
            lambda: urllib.request.urlopen(VOYAGE + "/embeddings", b"{{}}"),
            lambda: tunnel.request("POST", "/v1/embeddings"),
            lambda: requests.get("https://ai.mongodb.com/v1/files"),
        ):
            try:
                attempt()
            except OSError as error:
                print("Nothing may reach" in str(error))
    """
    done = run(program, "--mock", https_proxy=voyage.url.removesuffix("/v1"))
    assert (done.stdout, voyage.seen) == ("True\n" * 3, [])
    assert (done.returncode, "No request to Voyage was seen" in done.stderr) == (1, True)
    assert "$0" not in done.stderr


def test_a_python_that_never_joined_is_kept_from_voyage_and_from_no_other_host(
    run, voyage, tmp_path
):
    (tmp_path / "outside.py").write_text(
        OWN_SITECUSTOMIZE
        + PRELUDE
        + textwrap.dedent(f"""
        import base64, http.client, httpx, urllib.request
        for attempt in (
            lambda: embed(5),
            lambda: httpx.post("https://ai.mongodb.com/v1/embeddings"),
            lambda: urllib.request.urlopen(VOYAGE + "/embeddings", b"{{}}"),
        ):
            try:
                attempt()
            except Exception as error:
                print("lets nothing reach Voyage" in str(error))
        login, proxy = urllib.request.getproxies()["https"].removeprefix("http://").split("@")
        for given in (login, "run:guess"):
            encoded = base64.b64encode(given.encode()).decode()
            headers = {{"Proxy-Authorization": "Basic " + encoded}}
            tunnel = http.client.HTTPConnection(proxy)
            tunnel.set_tunnel({voyage.url.split("/")[2]!r}, headers=headers)
            try:
                tunnel.request("POST", "/v1/embeddings", b'{{"model": "voyage-4", "input": "a"}}')
                print(tunnel.getresponse().status)
            except OSError as error:
                print("407" in str(error))
        """)
    )
    program = "embed(7); os.system(f'PYTHONPATH=src {sys.executable} outside.py')"
    no_proxies = dict.fromkeys(name for name in os.environ if name.lower().endswith("_proxy"))
    done = run(program, "--mock", **no_proxies)
    assert (done.stdout.split(), len(voyage.seen)) == (["True"] * 3 + ["200", "True"], 1), (
        done.stderr
    )
    assert (done.returncode, done.report["blocked"], done.report["exact"]) == (1, 3, False)
    assert ("for the 1 request that" in done.stderr, "Stopped 3" in done.stderr) == (True, True)


def test_the_mock_keeps_no_one_waiting_and_enters_no_ledger(run, tmp_path):
    Meter(ledger=tmp_path / "spend.db").record(reply(5))
    program = """
        import voyage_tok
        for ledger in ("spend.db", "new.db"):
            meter = voyage_tok.Meter(ledger=ledger, tier=0, max_wait=0)
            with meter.instrument():
                statuses = {embed(5_000).status_code for _ in range(5)}
            print(statuses, meter.usage["total_tokens"])
    """
    done = run(program, "--mock", "--tier", "0")
    assert (done.stdout, "5.0 min at tier 0" in done.stderr) == ("{200} 25000\n" * 2, True)
    assert read_ledger(tmp_path / "spend.db").total.total_tokens == 5
    assert run("", "--mock", "--ledger", "new.db").returncode == 2
    assert not (tmp_path / "new.db").exists()


def test_a_meter_on_the_runs_own_ledger_is_refused(run):
    done = run("import voyage_tok; voyage_tok.Meter(ledger='spend.db')", "--ledger", "spend.db")
    assert "would count twice" in done.stderr


def test_a_bound_and_a_refusal_are_shown(run):
    program = """
        linked = {"content": [{"type": "image_url", "image_url": "https://example.invalid/a"}]}
        request = {"model": "voyage-multimodal-3.5", "inputs": [linked]}
        requests.post(VOYAGE + "/multimodalembeddings", json=request)
        embed(1, inputs=1_001)
        sys.exit(7)
    """
    done = run(program, "--mock", "--no-split")
    assert (done.returncode, done.report["exact"]) == (7, False)
    assert ("at most $0.0012" in done.stderr, "invalid (400)" in done.stderr) == (True, True)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_reaches_the_command_and_the_bill_is_still_printed(tmp_path, variables, number):
    # A test run in the background ignores SIGINT, and the command would inherit that.
    code = PRELUDE + "import signal, time; signal.signal(signal.SIGINT, signal.SIG_DFL)\n"
    code += "embed(3); print('ready', flush=True); time.sleep(60)"
    with subprocess.Popen(
        [*COMMAND, "run", "--mock", "--", sys.executable, "-c", code],
        env=environment(**variables),
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    ) as process:
        assert process.stdout.readline() == "ready\n"
        process.send_signal(number)
        assert "would bill" in process.communicate(timeout=30)[1]
    assert process.returncode == 128 + number


@pytest.mark.parametrize(
    ("typed", "options", "runs"), [("\n", [], 0), ("y\n", [], 1), ("", ["-y"], 1)]
)
def test_on_a_terminal_the_mock_asks_first(tmp_path, variables, typed, options, runs):
    ours, theirs = os.openpty()
    os.write(ours, typed.encode())
    command = [*COMMAND, "run", "--mock", *options, "--", "touch", tmp_path / "ran"]
    subprocess.run(command, stdin=theirs, stderr=theirs, env=environment(**variables), timeout=60)
    shown = os.read(ours, 10_000).decode()
    os.close(ours), os.close(theirs)
    assert ((tmp_path / "ran").exists(), "made up" in shown) == (runs, not options)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "Name the command"),
        (["--", "no-such-program"], "can't be run"),
        (["--upstream", "gateway", "--", "true"], "Pass a base URL"),
        (["--budget", "lots", "--", "true"], "Pass US dollars"),
        (["--report", "README.md/report.json", "--", "true"], "can't be written"),
        (["--report", ".", "--", "true"], "not an ordinary file"),
    ],
)
def test_wrong_usage(arguments, cause):
    done = cli("run", *arguments)
    assert (done.returncode, cause in done.stderr) == (2, True)
