"""Let LangChain and semchunk measure their chunks in Voyage's tokens.

pip install langchain-text-splitters semchunk
"""

from pathlib import Path

import semchunk
from langchain_text_splitters import RecursiveCharacterTextSplitter

import voyage_tok

text = (Path(__file__).parent / "corpus" / "handbook" / "brewing.md").read_text(encoding="utf-8")
count = voyage_tok.Client().counter("voyage-4")

langchain = RecursiveCharacterTextSplitter(chunk_size=64, chunk_overlap=8, length_function=count)
print("LangChain", *map(count, langchain.split_text(text)))
print("semchunk", *map(count, semchunk.chunkerify(count, chunk_size=64)(text)))
