"""What a user would write instead of voyage_tok: plain_script.py official|bare JOB PATH [OUT]."""

import json
import sys
from pathlib import Path

who, job, path = sys.argv[1], sys.argv[2], Path(sys.argv[3])

if who == "official":
    import voyageai

    tokenizer = voyageai.Client(api_key="unused").tokenizer("voyage-4")
else:
    from tokenizers import Tokenizer

    file = Path(__file__).parents[1] / ".cache" / "qwen" / "tokenizer.json"
    tokenizer = Tokenizer.from_file(str(file)).compile()


def read(file):
    return file.read_bytes().decode()


if job == "tokens":
    print(*tokenizer.encode(read(path)).ids)
elif job == "truncate":
    print(tokenizer.decode(tokenizer.encode(read(path)).ids[:500]))
else:
    if job == "rows":
        with path.open(encoding="utf-8") as lines:
            texts = [json.loads(line)["text"] for line in lines]
    else:
        texts = [read(file) for file in path.rglob("*.md")] if path.is_dir() else [read(path)]
    slices = (texts[at : at + 1_000] for at in range(0, len(texts), 1_000))
    print(sum(len(encoding) for each in slices for encoding in tokenizer.encode_batch(each)))
