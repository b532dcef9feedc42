"""Embed each line of a file, several requests at a time, within a budget and the rate limits.

VOYAGE_API_KEY=... python examples/embed_loop.py FILE [--sdk] [--budget DOLLARS]

Every run on the same ledger shares the month's budget and the rate limits, and
`voyage-tok usage spend.db --by file` shows what each file cost.
It calls the API, and so costs money.
"""

import argparse
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import islice

import httpx

import voyage_tok

MODEL = "voyage-4-large"
THREADS = 8


def over_httpx(base_url, meter):
    http = httpx.Client(
        base_url=base_url,
        headers={"Authorization": f"Bearer {os.environ['VOYAGE_API_KEY']}"},
        transport=meter.transport(),
        timeout=120,
    )

    def embed(texts):
        body = {"input": texts, "model": MODEL, "input_type": "document"}
        reply = http.post("/embeddings", json=body).raise_for_status().json()
        return [item["embedding"] for item in reply["data"]]

    return embed


def over_the_official_sdk(base_url, meter):
    import voyageai

    meter.instrument()
    client = voyageai.Client(base_url=base_url, max_retries=5)
    return lambda texts: client.embed(texts, model=MODEL, input_type="document").embeddings


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("file")
parser.add_argument("--sdk", action="store_true", help="send with the official SDK")
parser.add_argument("--budget", default="1.00", help="US dollars a month")
parser.add_argument("--ledger", default="spend.db", help="a file, or a postgresql:// URL")
parser.add_argument("--tier", type=int, choices=[1, 2, 3], default=1, help="of your rate limits")
parser.add_argument("--base-url", default="https://api.voyageai.com/v1")
args = parser.parse_args()

vo = voyage_tok.Client()
meter = voyage_tok.Meter(budget=args.budget, period="month", ledger=args.ledger, tier=args.tier)
embed = (over_the_official_sdk if args.sdk else over_httpx)(args.base_url, meter)
vectors = {}


def send(batch):
    for problem in batch.estimate.problems:
        print(problem.message, file=sys.stderr)
    if batch.inputs:
        with meter.scope(file=os.path.basename(args.file)):
            vectors.update(zip(batch.indices, embed(batch.inputs), strict=True))


try:
    with open(args.file, encoding="utf-8") as file, ThreadPoolExecutor(THREADS) as pool:
        lines = (line.rstrip("\n") for line in file)
        batches = vo.batches(lines, MODEL, input_type="document", skip_invalid=True)
        # Some at a time, since map() would read the whole file ahead.
        while some := list(islice(batches, 4 * THREADS)):
            list(pool.map(send, some))
except voyage_tok.error.BudgetExceededError as error:
    sys.exit(f"Stopped after {len(vectors)} vectors. {error}")

print(f"{len(vectors)} vectors, {meter.usage['total_tokens']} tokens, ${meter.cost:f}")
