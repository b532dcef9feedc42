"""Keep a folder's chunks in sqlite-vec, and answer a question with the places to cite.

pip install apsw sqlite-vec langchain-text-splitters
VOYAGE_API_KEY=... python examples/index_folder.py FOLDER index.db [--ask QUESTION]

Run it again after any edit, or after a kill: it embeds only the chunks that the store lacks.
It calls the API, and so costs money. To try it for nothing, put `voyage-tok run --mock --` first.
"""

import argparse
import os
import sys

import apsw  # Python's own sqlite3 is often built without extensions.
import httpx
import sqlite_vec
from langchain_text_splitters import RecursiveCharacterTextSplitter

import voyage_tok

MODEL = "voyage-4"

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("folder")
parser.add_argument("database")
parser.add_argument("--ask", metavar="QUESTION", help="show the three nearest chunks")
parser.add_argument("--allow-removal", action="store_true", help="even if most files are gone")
parser.add_argument("--base-url", default="https://api.voyageai.com/v1")
args = parser.parse_args()

vo = voyage_tok.Client()
http = httpx.Client(
    base_url=args.base_url,
    headers={"Authorization": f"Bearer {os.environ['VOYAGE_API_KEY']}"},
    timeout=120,
)
store = apsw.Connection(args.database)
store.enable_load_extension(True)
sqlite_vec.load(store)
store.execute(
    f"""CREATE VIRTUAL TABLE IF NOT EXISTS chunks USING vec0(
        id TEXT PRIMARY KEY, embedding FLOAT[{vo.model(MODEL).dimension}],
        +text TEXT, +citation TEXT)"""
)


def embed(texts, input_type):
    body = {"input": texts, "model": MODEL, "input_type": input_type}
    reply = http.post("/embeddings", json=body).raise_for_status().json()
    return [sqlite_vec.serialize_float32(item["embedding"]) for item in reply["data"]]


def citation(chunk):
    if chunk.page:
        return f"{chunk.path}, page {chunk.page}"
    return f"{chunk.path}, row {chunk.row}" if chunk.row else f"{chunk.path}, line {chunk.line}"


def not_in_store(chunks):
    """Give the chunks that need a vector. The others, kept or from a killed run, only move."""
    for chunk in chunks:
        stored = store.execute("SELECT citation FROM chunks WHERE id = ?", [chunk.id]).get
        if stored is None:
            yield chunk
        elif stored != citation(chunk):
            store.execute(
                "UPDATE chunks SET citation = ? WHERE id = ?", [citation(chunk), chunk.id]
            )


def index():
    manifest = f"{args.database}.manifest"
    splitter = RecursiveCharacterTextSplitter(
        chunk_size=256, chunk_overlap=0, length_function=vo.counter(MODEL)
    )
    chunks = vo.chunks(
        args.folder,
        MODEL,
        splitter=splitter.split_text,
        since=manifest if os.path.exists(manifest) else None,
        save=f"{manifest}.new",
        include_kept=True,
        allow_removal=args.allow_removal,
        on_failure=lambda path, message: print(message, file=sys.stderr),
    )
    embedded = 0
    for batch in vo.batches(not_in_store(chunks), MODEL, input_type="document"):
        vectors = embed(batch.texts, "document")
        # Stored at once, so that a kill loses at most the one reply that is on its way.
        with store:
            for chunk, vector in zip(batch.inputs, vectors, strict=True):
                row = chunk.id, vector, chunk.text, citation(chunk)
                store.execute("INSERT INTO chunks VALUES (?, ?, ?, ?)", row)
        embedded += len(vectors)
    changes = chunks.report.changes
    removed = list(changes.removed_ids()) if changes else []
    with store:
        store.executemany("DELETE FROM chunks WHERE id = ?", [[each] for each in removed])
    # Last, once the store has everything.
    os.replace(f"{manifest}.new", manifest)
    print(f"{embedded} embedded, {len(removed)} removed")


index()
if args.ask:
    (question,) = embed([args.ask], "query")
    nearest = "SELECT citation, text FROM chunks WHERE embedding MATCH ? AND k = 3"
    for place, text in store.execute(nearest, [question]):
        print(f"{place}: {' '.join(text.split())[:80]}")
