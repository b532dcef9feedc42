import itertools

import pytest

import voyage_tok

from .samples import WITH_TOOLS, small_tokenizer, write_model


@pytest.fixture(scope="session")
def folder(tmp_path_factory):
    config = {"bos_token": "<|endoftext|>", "eos_token": "<|im_end|>"}
    return write_model(tmp_path_factory.mktemp("chat"), chat_template=WITH_TOOLS, **config)


@pytest.fixture(scope="session")
def chat(folder):
    return voyage_tok.Client().chat(folder)


@pytest.fixture
def small_model(tmp_path):
    """Writes a model folder with a tiny tokenizer."""
    numbers = itertools.count()

    def write(files=None, tokenizer=None, **config):
        path = tmp_path / f"model{next(numbers)}"
        return write_model(path, files, tokenizer or small_tokenizer(), **config)

    return write


@pytest.fixture
def small_chat(small_model):
    return lambda *args, **config: voyage_tok.Client().chat(small_model(*args, **config))
