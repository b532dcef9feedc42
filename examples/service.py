"""A FastAPI service with a budget for each tenant, and its spend as OpenTelemetry metrics.

    pip install fastapi opentelemetry-sdk
    voyage-tok budget spend.db 5 --period month --tag 'tenant=*'
    uvicorn examples.service:app --workers 4
    curl 'localhost:8000/acme/embed?text=green+tea' -X POST

It reads VOYAGE_API_KEY, and LEDGER and VOYAGE_BASE_URL if they are set. In a real service the
tenant comes from the caller's credentials.
"""

import os
from contextlib import asynccontextmanager

import httpx
from fastapi import FastAPI, HTTPException
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import ConsoleMetricExporter, PeriodicExportingMetricReader

import voyage_tok
from voyage_tok.error import BudgetExceededError, LedgerError, WaitExceededError

# Put your collector's exporter in place of the console's.
exporter = ConsoleMetricExporter(formatter=lambda data: data.to_json(indent=None) + "\n")
provider = MeterProvider([PeriodicExportingMetricReader(exporter)])
metrics = provider.get_meter("voyage")
dollars = metrics.create_counter("voyage.cost", unit="USD")
tokens = metrics.create_counter("voyage.tokens")
waits = metrics.create_histogram("voyage.wait", unit="s")
alerts = metrics.create_counter("voyage.alerts")


def export(event: voyage_tok.Event) -> None:
    labels = {"model": event.model, **event.tags}
    if event.kind == "settled":
        dollars.add(float(event.spend.cost), labels)
        tokens.add(event.spend.total_tokens, labels)
    elif event.kind == "waited":
        waits.record(event.seconds, labels)
    else:
        alerts.add(1, {**labels, "kind": event.kind})


# The budgets are in the ledger, where they hold for every worker and can change while these run.
meter = voyage_tok.Meter(
    ledger=os.environ.get("LEDGER", "spend.db"), tier=1, max_wait=5, on_event=export
)
voyage = httpx.AsyncClient(
    base_url=os.environ.get("VOYAGE_BASE_URL", "https://api.voyageai.com/v1"),
    headers={"Authorization": f"Bearer {os.environ['VOYAGE_API_KEY']}"},
    transport=meter.transport(),
    timeout=30,
)


@asynccontextmanager
async def lifespan(app: FastAPI):
    async with voyage:
        yield
    provider.shutdown()


app = FastAPI(lifespan=lifespan)


@app.post("/{tenant}/embed")
async def embed(tenant: str, text: str) -> list[float]:
    request = {"model": "voyage-4", "input": [text], "input_type": "query"}
    try:
        with meter.scope(tenant=tenant):
            response = await voyage.post("/embeddings", json=request)
    except BudgetExceededError:
        raise HTTPException(402, "This month's allowance is used up.") from None
    except (WaitExceededError, LedgerError):
        raise HTTPException(503, "Try again shortly.") from None
    return response.raise_for_status().json()["data"][0]["embedding"]
