"""A stand-in for the embeddings endpoint. It shares no code with voyage_tok."""

import base64
import json

import tokenizers

from .vocabulary import qwen_tokenizer

LIMITS = {"voyage-4-large": 120_000, "voyage-4": 320_000}
PROMPTS = {
    None: "",
    "query": "Represent the query for retrieving supporting documents: ",
    "document": "Represent the document for retrieval: ",
}


class EmbeddingsEndpoint:
    def __init__(self):
        tokenizer = tokenizers.Tokenizer.from_file(str(qwen_tokenizer()))
        self.tokenizer = tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer
        self.billed = self.inputs = self.refusals = 0

    def __call__(self, exchange):
        request = json.loads(exchange.rfile.read(int(exchange.headers["Content-Length"])))
        texts, prompt = request["input"], PROMPTS[request.get("input_type")]
        encode = getattr(self.tokenizer, "encode_batch_fast", self.tokenizer.encode_batch)
        sizes = [min(len(each), 32_000) for each in encode([prompt + text for text in texts])]
        if not 0 < len(texts) <= 1_000 or "" in texts or sum(sizes) > LIMITS[request["model"]]:
            self.refusals += 1
            exchange.reply(400, b'{"detail": "over a limit"}')
            return
        tokens = sum(sizes) - len(texts) * len(self.tokenizer.encode(prompt))
        self.billed += tokens
        self.inputs += len(texts)
        vector = base64.b64encode(bytes(4)).decode() if request.get("encoding_format") else [0.0]
        reply = {
            "object": "list",
            "data": [{"embedding": vector, "index": index} for index in range(len(texts))],
            "model": request["model"],
            "usage": {"total_tokens": tokens},
        }
        exchange.reply(200, json.dumps(reply).encode(), {"Content-Type": "application/json"})
