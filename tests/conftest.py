import compileall
import contextlib
import functools
import gc
import os
import tempfile

# Its settings are read at import, which must not happen while a test points it at loopback.
import huggingface_hub.constants  # noqa: F401
import pytest
from hypothesis import HealthCheck, settings

import voyage_tok

from .support import processes
from .support.samples import WORDS, bos_tokenizer, write_files
from .support.servers import hub_with, serve
from .support.vocabulary import official_sdk_cache, small_tokenizer_folder, tokenizer_folder

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=50,
    suppress_health_check=list(HealthCheck),
)
settings.register_profile("thorough", settings.get_profile("seeded"), max_examples=150)
settings.load_profile("seeded")

# With this many modules loaded, collecting garbage as often as usual takes seconds in all.
gc.set_threshold(20_000)


@pytest.fixture(autouse=True)
def clean_environment(monkeypatch):
    for name in ("VOYAGE_TOK_TOKENIZERS", "VOYAGE_TOK_CATALOG", "VOYAGE_TOK_MODEL"):
        monkeypatch.delenv(name, raising=False)


@pytest.hookimpl(wrapper=True, optionalhook=True)
def pytest_xdist_auto_num_workers():
    """Add a worker, to use the core of one that waits for a server or a timeout."""
    return (yield) + 1


def pytest_sessionstart(session):
    # Once, before parallel workers would each build it in the same place.
    if not hasattr(session.config, "workerinput"):
        tokenizer_folder()
        official_sdk_cache()
        # Under PYTHONDONTWRITEBYTECODE, each process that a test starts would compile the package.
        compileall.compile_dir(voyage_tok.__path__[0], quiet=2)


def pytest_runtest_setup(item):
    # In CI these tests must run, so there an unreachable Hub fails them.
    if item.get_closest_marker("network") and not os.environ.get("CI") and not hub_is_reachable():
        pytest.skip("huggingface.co is unreachable")


@functools.cache
def hub_is_reachable():
    with (
        contextlib.suppress(voyage_tok.error.TokenizerError),
        tempfile.TemporaryDirectory() as cache,
        pytest.MonkeyPatch.context() as patch,
    ):
        patch.setenv("HF_HUB_CACHE", cache)
        return voyage_tok.Client().count_tokens("a", "openai-community/gpt2") == 1
    return False


@pytest.fixture(scope="session")
def tokenizers_dir():
    return tokenizer_folder()


@pytest.fixture(scope="session")
def vo(tokenizers_dir):
    return voyage_tok.Client(tokenizers=tokenizers_dir)


@pytest.fixture(scope="session")
def small_tokenizers_dir(tmp_path_factory):
    """Tokenizers that count `prose` and a few more words as the real ones do, and load at once."""
    words = [*WORDS, "hello", "world", "words", "tea", "oolong", "leaves"]
    text = "".join(f" {word}\n\t{word}" for word in words)
    return small_tokenizer_folder(tmp_path_factory.mktemp("small"), text)


@pytest.fixture(scope="session")
def small_vo(small_tokenizers_dir):
    """A client for scans on worker processes, each of which loads the tokenizer again."""
    return voyage_tok.Client(tokenizers=small_tokenizers_dir)


@pytest.fixture
def small_vocabulary(monkeypatch, small_tokenizers_dir):
    """Spare each process that the test starts the second that the real vocabulary loads in."""
    monkeypatch.setattr(processes, "tokenizer_folder", lambda: small_tokenizers_dir)


@pytest.fixture(scope="session")
def older(tmp_path_factory):
    """A client whose older models have a small tokenizer that adds BOS."""
    models = "voyage-2 voyage-law-2 voyage-multilingual-2 rerank-1 rerank-lite-1".split()
    files = {f"{model}/tokenizer.json": bos_tokenizer() for model in models}
    return voyage_tok.Client(tokenizers=write_files(tmp_path_factory.mktemp("older"), files))


@pytest.fixture
def hub(monkeypatch, tmp_path):
    """An empty Hub on loopback, behind an empty cache. Tests set its `.answer`."""
    with serve(hub_with({})) as server:
        monkeypatch.setenv("HF_ENDPOINT", server.url)
        monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "hub"))
        monkeypatch.delenv("HF_HUB_OFFLINE", raising=False)
        yield server


@pytest.fixture(scope="session")
def official():
    """The official SDK's client, reading Voyage's vocabulary from an offline cache."""
    voyageai = pytest.importorskip("voyageai", reason="the official SDK is in the oracles extra")
    from huggingface_hub import constants

    class Offline:
        def __getattr__(self, name):
            def call(*arguments, **options):
                with pytest.MonkeyPatch.context() as patch:
                    patch.setattr(constants, "HF_HUB_OFFLINE", True)
                    patch.setattr(constants, "HF_HUB_CACHE", str(cache))
                    owner = client if hasattr(client, name) else voyageai.video_utils.Video
                    return getattr(owner, name)(*arguments, **options)

            return call

    cache, client = official_sdk_cache(), voyageai.Client(api_key="unused")
    return Offline()
