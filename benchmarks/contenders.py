"""voyage_tok and the alternatives, each loaded and ready to count."""

from tests.support.vocabulary import qwen_tokenizer

MODEL, MULTIMODAL = "voyage-4", "voyage-multimodal-3.5"


def ours():
    import voyage_tok

    client = voyage_tok.Client()
    client.tokenize("warm", MODEL)
    return client


def official():
    import voyageai

    client = voyageai.Client(api_key="unused")
    for model in (MODEL, MULTIMODAL):
        client.tokenize(["warm"], model)
    return client


def bare():
    """tokenizers by itself, on whichever line is installed."""
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(str(qwen_tokenizer()))
    return tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer


def langchain_batcher():
    from langchain_voyageai import VoyageAIEmbeddings

    embeddings = VoyageAIEmbeddings(model=MODEL, api_key="unused", batch_size=1_000)
    list(embeddings._build_batches(["warm"]))
    return lambda texts: list(embeddings._build_batches(texts))


def splitters(size):
    """semchunk and chonkie, on the same tokenizer. Neither remembers one text for the next."""
    import chonkie
    import semchunk

    tokenizer = bare()

    def count(text):
        return len(tokenizer.encode(text))

    def recursive(text):
        chunker = chonkie.RecursiveChunker(tokenizer, chunk_size=size)
        return chunker.chunk(text)

    by_token = chonkie.TokenChunker(tokenizer, chunk_size=size)
    return {
        "semchunk": lambda text: semchunk.chunk(text, size, count, memoize=False),
        "chonkie's TokenChunker": by_token.chunk,
        "chonkie's RecursiveChunker": recursive,
    }
