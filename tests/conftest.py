import pytest
from hypothesis import HealthCheck, settings

import voyage_tok

from .support.vocabulary import tokenizer_folder

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=150,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def clean_environment(monkeypatch):
    for name in ("VOYAGE_TOK_TOKENIZERS", "VOYAGE_TOK_CATALOG", "VOYAGE_TOK_MODEL"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture(scope="session")
def tokenizers_dir():
    return tokenizer_folder()


@pytest.fixture(scope="session")
def vo(tokenizers_dir):
    return voyage_tok.Client(tokenizers=tokenizers_dir)
