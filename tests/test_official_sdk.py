"""The official SDK, on tokenizers 0.23, as the oracle."""

import io
import shutil
import unicodedata
from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

import voyage_tok

from .support.samples import bos_tokenizer, data_url, image_bytes, segment, texts, write_clip
from .test_tokenize import character_probes

MODEL, MULTIMODAL = "voyage-4", "voyage-multimodal-3.5"
ATTRIBUTES = "ids tokens attention_mask type_ids special_tokens_mask".split()
needs_ffmpeg = pytest.mark.skipif(not shutil.which("ffmpeg"), reason="the SDK needs ffmpeg")


@settings(max_examples=600)
@given(st.lists(texts, min_size=1, max_size=4))
def test_any_text(vo, official, given):
    assert vo.count_tokens(given, MODEL) == official.count_tokens(given, MODEL)
    pairs = zip(given, vo.tokenize(given, MODEL), official.tokenize(given, MODEL), strict=True)
    for text, ours, theirs in pairs:
        unchanged = unicodedata.is_normalized("NFC", text)
        for name in ATTRIBUTES + ["offsets"] * unchanged:
            assert getattr(ours, name) == getattr(theirs, name), name


def test_every_character(vo, official):
    probes = character_probes()
    pairs = zip(vo.tokenize(probes, MODEL), official.tokenize(probes, MODEL), strict=True)
    assert [text for text, (a, b) in zip(probes, pairs, strict=True) if a.ids != b.ids] == []


@given(text=texts | st.text(" ahelo<s>é"))
def test_a_tokenizer_like_llamas(official, older, text):
    from tokenizers import Tokenizer

    text = text.replace("▁", "")
    ours, theirs = older.tokenize(text, "voyage-2")[0], Tokenizer.from_buffer(bos_tokenizer())
    for name in [*ATTRIBUTES, "offsets"]:
        assert getattr(ours, name) == getattr(theirs.encode(text), name), name


@pytest.mark.network
@pytest.mark.parametrize("model", ["openai-community/gpt2", "FacebookAI/roberta-base"])
def test_hub_tokenizers(vo, official, model):
    from tokenizers import Tokenizer

    theirs = Tokenizer.from_pretrained(model)

    @given(texts)
    def compare(text):
        for name in [*ATTRIBUTES, "offsets"]:
            assert getattr(vo.tokenize(text, model)[0], name) == getattr(theirs.encode(text), name)

    compare()


images = st.builds(
    image_bytes,
    st.integers(1, 1_800),
    st.integers(1, 1_300),
    st.sampled_from(["PNG", "JPEG", "WEBP", "GIF", "BMP", "TIFF"]),
    st.sampled_from(["RGB", "L"]),
)


@settings(max_examples=40)
@given(st.lists(st.lists(texts | images, min_size=1, max_size=3), min_size=1, max_size=2))
def test_any_images_among_text(vo, official, given):
    def typed(part):
        kind, value = ("text", part) if isinstance(part, str) else ("image_base64", data_url(part))
        return {"type": kind, kind: value}

    as_dicts = [{"content": [typed(part) for part in parts]} for parts in given]
    as_lists = [
        [p if isinstance(p, str) else Image.open(io.BytesIO(p)) for p in ps] for ps in given
    ]
    expected = official.count_usage(as_dicts, MULTIMODAL)
    for inputs in (as_dicts, as_lists, given):
        assert vo.count_usage(inputs, MULTIMODAL) == expected
    assert official.count_usage(as_lists, MULTIMODAL) == expected


@needs_ffmpeg
def test_a_plain_clip(vo, official, tmp_path):
    clip = write_clip(tmp_path / "a.mp4", 320, 240, 21).read_bytes()
    inputs = [segment("video_base64", data_url(clip, "video/mp4"))]
    assert vo.count_usage(inputs, MULTIMODAL) == official.count_usage(inputs, MULTIMODAL)


@needs_ffmpeg
@pytest.mark.parametrize(
    ("name", "shape", "times"),
    [
        ("a.mp4", (320, 240, 20, 10), None),
        ("a.mp4", (1280, 720, 60, 30), None),
        ("a.mp4", (320, 240, 60, Fraction(30_000, 1_001)), None),
        ("a.mp4", (350, 210, 47, Fraction(24_000, 1_001)), None),
        ("a.mp4", (1920, 1080, 25, 25), None),
        ("a.mp4", (64, 48, 1, 10), None),
        ("a.mp4", (1280, 720, 40, 30), [*range(20), *range(20, 80, 3)]),
        ("a.mov", (320, 240, 15, 5), None),
        ("a.webm", (320, 240, 20, 10), None),
    ],
)
def test_optimizing_by_arithmetic_gives_the_clip_that_the_sdk_makes(
    vo, official, tmp_path, name, shape, times
):
    path = write_clip(tmp_path / name, *shape, times=times)
    transcoded = official.from_path(path, model=MULTIMODAL)
    ours = voyage_tok.Video.from_path(path, model=MULTIMODAL)
    assert vo.count_usage([[ours]], MULTIMODAL) == vo.count_usage([[transcoded]], MULTIMODAL)
