from itertools import count, islice

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from voyage_tok.error import InvalidRequestError

from .support.samples import prose
from .support.voyage_server import PROMPTS

MODEL = "voyage-4-large"
chunks = st.builds(prose, st.integers(1, 40), st.integers(0, 99))


def sizes(batches):
    return [len(batch.inputs) for batch in batches]


def test_each_limit_closes_a_request(vo):
    assert sizes(vo.batches(["a"] * 1_001, MODEL)) == [1_000, 1]
    assert sizes(vo.batches(["word " * 999] * 128, MODEL)) == [120, 8]
    assert sizes(vo.batches(["word " * 999] * 128, MODEL, input_type="document")) == [119, 9]
    assert sizes(vo.batches([["a"] * 6_000] * 5, "voyage-context-4")) == [2, 2, 1]
    assert sizes(vo.batches(["word " * 999] * 700, "rerank-2.5", query="a b")) == [590, 110]
    photo = Image.new("1", (2_000, 1_000))
    assert sizes(vo.batches([[photo]] * 100, "voyage-multimodal-3.5")) == [89, 11]
    assert sizes(vo.batches(["a"] * 1_001, MODEL, max_inputs=5_000)) == [1_000, 1]
    assert sizes(vo.batches([], MODEL)) == []


def test_an_endless_source_is_read_only_a_little_ahead(vo):
    numbers = count()
    first, second = islice(vo.batches((f"text {n}" for n in numbers), MODEL, max_inputs=100), 2)
    assert (first.inputs[0], second.indices[0]) == ("text 0", 100)
    assert next(numbers) <= 300


@given(
    st.lists(chunks | st.just(""), max_size=200),
    st.sampled_from([None, "query", "document"]),
    st.integers(20, 2_000),
    st.integers(1, 90),
)
def test_batches_are_legal_full_and_lose_nothing(vo, texts, input_type, max_tokens, max_inputs):
    caps = {"max_tokens": max_tokens, "max_inputs": max_inputs}
    batches = list(vo.batches(iter(texts), MODEL, input_type=input_type, skip_invalid=True, **caps))
    loads = vo.token_counts([PROMPTS[input_type] + text for text in texts], MODEL)
    sendable = [n for n, text in enumerate(texts) if text and loads[n] <= max_tokens]
    assert [index for batch in batches for index in batch.indices] == sendable
    left_out = [problem.index for batch in batches for problem in batch.estimate.problems]
    assert sorted(left_out + sendable) == list(range(len(texts)))
    for batch, following in zip(batches, [*batches[1:], None], strict=False):
        load = sum(loads[index] for index in batch.indices)
        assert batch.inputs == [texts[index] for index in batch.indices]
        assert load <= max_tokens and len(batch.inputs) <= max_inputs
        if following:
            assert (
                len(batch.inputs) == max_inputs or load + loads[following.indices[0]] > max_tokens
            )


@given(
    st.lists(st.tuples(st.integers(0, 45_000), st.integers(1, 400)), min_size=1, max_size=5),
    st.sampled_from(["voyage-4-large", "voyage-context-4", "rerank-2", "voyage-multimodal-3"]),
)
def test_the_batches_estimates_add_up_to_the_whole(vo, runs, model):
    kind = vo.model(model).kind
    texts = [" word" * (size // repeat) for size, repeat in runs for _ in range(repeat * 4)]
    if kind == "contextualized":
        texts = [text[:100_000] for text in texts]
    inputs = texts if kind in ("embedding", "rerank") else [[text] for text in texts]
    options = {"query": "a b c"} if kind == "rerank" else {"input_type": "document"}
    parts = [batch.estimate for batch in vo.batches(inputs, model, skip_invalid=True, **options)]
    assert sum(parts) == vo.estimate(inputs, model, **options)


def test_a_refused_input_raises_after_the_full_batches_before_it(vo):
    batches = vo.batches(["a"] * 5 + [""] + ["a"] * 5, MODEL, max_inputs=2)
    assert [next(batches).indices, next(batches).indices] == [[0, 1], [2, 3]]
    with pytest.raises(InvalidRequestError, match=r"index 5 is empty.*skip_invalid"):
        next(batches)


def test_when_every_input_is_skipped_one_empty_batch_lists_them(vo):
    (batch,) = vo.batches(["", ""], MODEL, skip_invalid=True)
    assert (batch.inputs, batch.estimate.requests, len(batch.estimate.problems)) == ([], 0, 2)


@pytest.mark.parametrize("options", [{"max_tokens": 0}, {"max_inputs": "2"}, {"query": "q"}])
def test_bad_options_raise_before_iteration(vo, options):
    with pytest.raises(InvalidRequestError, match=next(iter(options))):
        vo.batches(["a"], MODEL, **options)
