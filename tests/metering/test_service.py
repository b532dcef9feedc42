"""The example of a service, under several workers."""

import json
import socket
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from voyage_tok import Meter, MockVoyage

from ..support.processes import environment
from ..support.wheels import ROOT
from .samples import TOKEN, words


def exported(output):
    """The sum of each counter over the workers, by its name, tenant and kind."""
    sums = Counter()
    for line in output.splitlines():
        for metric in json.loads(line)["resource_metrics"][0]["scope_metrics"][0]["metrics"]:
            for point in metric["data"]["data_points"]:
                labels = point["attributes"]
                sums[metric["name"], labels["tenant"], labels.get("kind")] += point.get("value", 0)
    return sums


@pytest.mark.usefixtures("small_vocabulary")
def test_each_tenant_stops_at_its_budget_and_the_metrics_agree(tmp_path):
    meter = Meter(ledger=tmp_path / "spend.db")
    meter.set_budget(100 * TOKEN, period="month", tenant="*")
    with (
        MockVoyage(tier=1) as mock,
        socket.create_server(("127.0.0.1", 0)) as port,
        open(tmp_path / "metrics", "a") as output,
    ):
        options = "--workers", "2", "--fd", str(port.fileno()), "--log-level", "warning"
        with subprocess.Popen(
            [sys.executable, "-m", "uvicorn", "examples.service:app", *options],
            cwd=ROOT,
            env=environment(
                LEDGER=tmp_path / "spend.db",
                VOYAGE_BASE_URL=mock.url,
                VOYAGE_API_KEY="test",
                OTEL_METRIC_EXPORT_INTERVAL=600_000,
            ),
            pass_fds=[port.fileno()],
            stdout=output,
        ) as service:

            def ask(tenant):
                url = f"http://127.0.0.1:{port.getsockname()[1]}/{tenant}/embed"
                response = httpx.post(url, params={"text": words(11)}, timeout=60, verify=False)
                return tenant, response.status_code

            try:
                with ThreadPoolExecutor(8) as pool:
                    answers = Counter(pool.map(ask, ["acme"] * 25 + ["globex"] * 5))
            finally:
                service.terminate()
    assert answers == {("acme", 200): 10, ("acme", 402): 15, ("globex", 200): 5}
    assert meter.cost == mock.report().total.cost == 150 * TOKEN
    sums = exported((tmp_path / "metrics").read_text())
    assert [sums["voyage.tokens", tenant, None] for tenant in ("acme", "globex")] == [100, 50]
    assert [sums["voyage.alerts", "acme", kind] for kind in ("refused", "threshold")] == [15, 2]
