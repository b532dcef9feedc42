"""Embed each line of a file in requests that Voyage accepts, within a budget.

VOYAGE_API_KEY=... python examples/embed_loop.py FILE [--sdk] [--budget DOLLARS]

This is the one example that calls the API, and so the one that costs money.
"""

import argparse
import os
import sys

import httpx

import voyage_tok

MODEL = "voyage-4-large"


def over_httpx(base_url, meter):
    http = httpx.Client(
        base_url=base_url,
        headers={"Authorization": f"Bearer {os.environ['VOYAGE_API_KEY']}"},
        event_hooks={"response": [meter.record]},
        timeout=120,
    )

    def embed(texts):
        body = {"input": texts, "model": MODEL, "input_type": "document"}
        reply = http.post("/embeddings", json=body).raise_for_status().json()
        return [item["embedding"] for item in reply["data"]]

    return embed


def over_the_official_sdk(base_url, meter):
    import voyageai

    client = voyageai.Client(base_url=base_url)

    def embed(texts):
        result = client.embed(texts, model=MODEL, input_type="document")
        meter.record(result, MODEL)
        return result.embeddings

    return embed


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("file")
parser.add_argument("--sdk", action="store_true", help="send with the official SDK")
parser.add_argument("--budget", default="1.00", help="in US dollars")
parser.add_argument("--base-url", default="https://api.voyageai.com/v1")
args = parser.parse_args()

vo = voyage_tok.Client()
meter = voyage_tok.Meter(budget=args.budget)
embed = (over_the_official_sdk if args.sdk else over_httpx)(args.base_url, meter)

vectors = {}
with open(args.file, encoding="utf-8") as file:
    lines = (line.rstrip("\n") for line in file)
    for batch in vo.batches(lines, MODEL, input_type="document", skip_invalid=True):
        for problem in batch.estimate.problems:
            print(problem.message, file=sys.stderr)
        if batch.inputs:
            meter.check(batch.estimate)
            vectors.update(zip(batch.indices, embed(batch.inputs), strict=True))

print(f"{len(vectors)} vectors, {meter.usage['total_tokens']} tokens, ${meter.cost:f}")
