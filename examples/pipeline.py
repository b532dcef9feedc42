"""An ordinary pipeline, which knows nothing of voyage_tok: it embeds each paragraph of some files.

voyage-tok run --mock -- python examples/pipeline.py FILE...

Without `run --mock` it calls the API, and so costs money.
"""

import os
import sys
from pathlib import Path

import httpx

paragraphs = [
    paragraph
    for name in sys.argv[1:]
    for paragraph in Path(name).read_text(encoding="utf-8").split("\n\n")
    if paragraph.strip()
]
reply = httpx.post(
    "https://api.voyageai.com/v1/embeddings",
    headers={"Authorization": f"Bearer {os.environ['VOYAGE_API_KEY']}"},
    json={"model": "voyage-4", "input": paragraphs, "input_type": "document"},
    timeout=120,
)
print(len(reply.raise_for_status().json()["data"]), "vectors")
