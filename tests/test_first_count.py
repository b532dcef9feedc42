"""A process's first small count compiles only the merges that its text can use."""

import re
import unicodedata

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import voyage_tok
from voyage_tok.text import tokenizer

from .support.processes import python
from .support.samples import prose, texts

MODEL = "voyage-4"
# These load a second engine, which takes a second for each example.
RECENT_MARKS = re.compile("[\u0c3c\u1df8\U00010000-\U0001efff]")
HEAVY = "tokenizers fastokens huggingface_hub httpx PIL pymediainfo jinja2 pyarrow fsspec".split()


def first_call(tokenizers_dir, call):
    """As in a new process, at a hundredth of the cost of starting one."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tokenizer, "_shared", {})
        result = call(voyage_tok.Client(tokenizers=tokenizers_dir))
        return result, [each._engine for each in tokenizer._shared.values()]


@settings(max_examples=60)
@given(st.lists(texts.map(lambda text: RECENT_MARKS.sub("", text)), min_size=1, max_size=30))
@example(["a\u1df8\u0323", "\U00011935 b"])
def test_it_counts_as_the_whole_tokenizer(vo, tokenizers_dir, given):
    # Text that is not normalized would take the usual path.
    given = [unicodedata.normalize("NFC", text) for text in given]
    counts, engines = first_call(tokenizers_dir, lambda new: new.token_counts(given, MODEL))
    assert counts == [len(encoding) for encoding in vo.tokenize(given, MODEL)]
    assert engines == [None]


@pytest.mark.parametrize("start", range(0, 150_000, 15_000))
def test_it_keeps_every_token_of_the_vocabulary_within_reach(vo, tokenizers_dir, start):
    decode = vo._loader.tokenizer(MODEL).decode
    words = [decode([number], False) for number in range(start, start + 15_000, 3)]
    words = [word for word in words if word == unicodedata.normalize("NFC", word)]
    counts, engines = first_call(tokenizers_dir, lambda new: new.token_counts(words, MODEL))
    assert (counts, engines) == (vo.token_counts(words, MODEL), [None])


@pytest.mark.parametrize("text", [prose(3_000), "cafe\u0301", "a", prose(60_000)], ids=len)
def test_estimates_and_later_calls_agree(vo, tokenizers_dir, text):
    def calls(client):
        first = client.estimate([text], MODEL, input_type="query")
        return (
            first,
            client.count_tokens(prose(500, seed=1), MODEL),
            client.tokenize(text, MODEL)[0].ids,
        )

    assert first_call(tokenizers_dir, calls)[0] == calls(vo)


@pytest.mark.parametrize(
    "code",
    [
        "import voyage_tok; voyage_tok.Client().models()",
        "from voyage_tok.cli import main\ntry: main(['--help'])\nexcept SystemExit: pass",
    ],
)
def test_starting_loads_no_heavy_dependency(code):
    loaded = python(f"{code}\nimport sys; print(*sys.modules)").splitlines()[-1].split()
    assert "voyage_tok" in loaded
    assert not set(HEAVY) & set(loaded)
