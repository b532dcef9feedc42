"""`run --mock` against a server that does no work, and `serve` against litellm's proxy."""

import asyncio
import base64
import functools
import json
import socket
import statistics
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from tests.support.wheels import CACHE, ROOT

from .harness import (
    OLD,
    at_least,
    best_of_each,
    in_new_process,
    make_environment,
    python,
    same,
    seconds,
    times,
    variables,
)
from .inputs import FOLDER, text

QUERY = {"model": "voyage-4", "input": ["How long should green tea steep?"], "input_type": "query"}
MEGABYTES, CHUNK, BATCH, CALLERS = 60, 2_000, 128, 32


def idle_server():
    """Prints its URL, and answers each request with a copy of one vector for each input."""
    vector = base64.b64encode(bytes(4 * 1_024)).decode()

    @functools.cache
    def reply(count):
        data = [{"object": "embedding", "embedding": vector, "index": n} for n in range(count)]
        usage = {"total_tokens": 6}
        body = json.dumps({"object": "list", "data": data, "model": "voyage-4", "usage": usage})
        head = f"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: {len(body)}"
        return f"{head}\r\n\r\n{body}".encode()

    async def answer(reader, writer):
        try:
            while True:
                head = (await reader.readuntil(b"\r\n\r\n")).lower()
                length = int(head.partition(b"content-length:")[2].split()[0])
                writer.write(reply(len(json.loads(await reader.readexactly(length))["input"])))
        except (asyncio.IncompleteReadError, ConnectionError):
            writer.close()

    async def main():
        server = await asyncio.start_server(answer, "127.0.0.1", 0, limit=1 << 22)
        print(f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/v1", flush=True)
        await server.serve_forever()

    asyncio.run(main())


def index(path, url):
    """An ordinary program on the official SDK."""
    import voyageai

    whole, client = Path(path).read_text(), voyageai.Client("test", base_url=url)
    chunks = [whole[at : at + CHUNK] for at in range(0, len(whole), CHUNK)]
    batches = (chunks[at : at + BATCH] for at in range(0, len(chunks), BATCH))
    print(sum(len(client.embed(each, "voyage-4", "document").embeddings) for each in batches))


def load(url, duration=4):
    """The median seconds of one call at a time, and the requests a second of many callers."""
    import aiohttp

    async def main():
        async with aiohttp.ClientSession(headers={"Authorization": "Bearer sk-test"}) as session:

            async def call():
                started = time.perf_counter()
                async with session.post(f"{url}/embeddings", json=QUERY) as response:
                    await response.read()
                    same(200, response.status)
                return time.perf_counter() - started

            async def caller(end):
                took = []
                while time.monotonic() < end:
                    took.append(await call())
                return took

            await caller(time.monotonic() + duration)  # To warm up.
            alone = statistics.median(await caller(time.monotonic() + duration))
            end = time.monotonic() + duration
            together = await asyncio.gather(*(caller(end) for _ in range(CALLERS)))
            return alone, sum(map(len, together)) / duration

    return asyncio.run(main())


@contextmanager
def _started(*command, **more):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL, "text": True, "cwd": ROOT}
    with subprocess.Popen(list(map(str, command)), env=variables() | more, **options) as server:
        try:
            yield server
        finally:
            server.terminate()


@contextmanager
def _litellm_proxy(folder, upstream):
    environment = CACHE / "environment-litellm"
    make_environment(environment, "litellm[proxy]")
    parameters = {"model": "voyage/voyage-4", "api_base": upstream, "api_key": "test"}
    config = {
        "model_list": [{"model_name": "voyage-4", "litellm_params": parameters}],
        "general_settings": {"master_key": "sk-test"},
    }
    (folder / "litellm.yaml").write_text(json.dumps(config))
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    options = "--config", folder / "litellm.yaml", "--host", "127.0.0.1", "--port", port
    # Or it would fetch its prices, and write a line for each request.
    quiet = {"LITELLM_LOCAL_MODEL_COST_MAP": "True", "LITELLM_LOG": "ERROR"}
    command = "sh", "-c", 'exec "$@" >/dev/null', "sh", environment / "bin/litellm", *options
    with _started(*command, "--telemetry", "False", **quiet) as proxy:
        while proxy.poll() is None:
            with socket.socket() as probe:
                if not probe.connect_ex(("127.0.0.1", port)):
                    break
            time.sleep(0.2)
        yield f"http://127.0.0.1:{port}/v1"


def _mock_row(folder, idle):
    whole = "".join(text(name) for name in ("English", "code", "mixed languages"))
    (path := folder / "text.txt").write_text(
        whole.encode()[: MEGABYTES * 10**6].decode(errors="ignore")
    )
    program = (
        "-c",
        "import sys; from benchmarks.traffic import index; index(*sys.argv[1:])",
        path,
        idle,
    )
    mocked = "-m", "voyage_tok", "run", "--mock", "--yes", "--", python(OLD), *program
    theirs, ours = best_of_each([(OLD, *program), (OLD, *mocked)], runs=3)
    same(theirs[2], ours[2])
    ratio, detail = ours[0] / theirs[0], f"{seconds(ours[0])} against {seconds(theirs[0])}"
    job = f"{MEGABYTES} MB with the SDK under `run --mock`, against an idle server"
    return job, detail, f"{times(ratio)} as long", "1.5x", "met" if ratio <= 1.5 else "**missed**"


def _serve_rows(folder, idle):
    options = "--port", 0, "--upstream", idle, "--budget", 10**6, "--ledger", folder / "spend.db"
    direct = in_new_process(OLD, load, idle)
    with _started(python(OLD), "-m", "voyage_tok", "serve", *options) as server:
        ours = in_new_process(OLD, load, server.stdout.readline().strip())
    with _litellm_proxy(folder, idle) as url:
        theirs = in_new_process(OLD, load, url)
    added = ours[0] - direct[0], theirs[0] - direct[0]
    detail = f"{seconds(added[0])} against {seconds(added[1])}"
    yield at_least("Time added by `serve`, against litellm's proxy", added[1] / added[0], 4, detail)
    detail = f"{ours[1]:,.0f} against {theirs[1]:,.0f}"
    yield at_least(f"Its requests a second, with {CALLERS} callers", ours[1] / theirs[1], 4, detail)


@contextmanager
def idling():
    """The URL of the idle server, in a process of its own."""
    code = "from benchmarks.traffic import idle_server; idle_server()"
    with _started(python(OLD), "-c", code) as server:
        yield server.stdout.readline().strip()


def rows():
    FOLDER.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=FOLDER) as name, idling() as idle:
        yield _mock_row(Path(name), idle)
        yield from _serve_rows(Path(name), idle)
