"""Users' stored embeddings depend on where cuts fall, so both kinds are pinned like a format."""

import hashlib
import zlib
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from voyage_tok.text import stable
from voyage_tok.text.approximate import APPROXIMATION
from voyage_tok.text.cutting import Splitter

from .support.samples import WORDS, texts

MODEL = "voyage-4"
ADDED = " This sentence was added later."


def pick(options, *keys):
    """Unlike `random`, the same in every version of Python."""
    digest = hashlib.sha256(repr(keys).encode()).digest()
    return options[int.from_bytes(digest[:4]) % len(options)]


def document(sentences, words=WORDS, space=" ", stops=(". ", ". ", "? ", ".\n", ".\n\n")):
    return "".join(
        space.join(pick(words, number, place) for place in range(pick(range(3, 20), number)))
        + pick(stops, number, "stop")
        for number in range(sentences)
    )


HANZI = (
    "检索 增强 生成 模型 文档 我们 可以 使用 向量 数据库 查询 相似 结果 排序 的 是 在 和 ，".split()
)
SAMPLES = {
    "paragraphs": document(400),
    "indented": document(400, stops=(":\n    ", "\n  ", "\r\n\r\n\t", "\n \n  ", ", ", ", ", "; ")),
    "sentences": document(400, [word for word in WORDS if "。" not in word], stops=(". ", '!" ')),
    "words": document(400, [word for word in WORDS if word.isalpha()], stops=(" ",)),
    "Chinese": document(600, HANZI, "", ("。", "。", "！", "。」")),
    "Hindi": document(300, "यह एक वाक्य है खोज दस्तावेज़ और में".split(), stops=("। ",)),
    "unbroken": document(400, [*"abcdefXYZ0123", "e\u0301", "👩\u200d👧"], "", ("",)),
}
SETTINGS = (512, 0), (128, 0), (256, 32)
# For each of SETTINGS, a checksum of the pieces. The default ones are release 0.1.0's.
DEFAULT = {
    "paragraphs": (2520904533, 2032235340, 4007545715),
    "indented": (3031052228, 2336756786, 3325595326),
    "sentences": (4223210084, 3070247546, 755863156),
    "words": (774498064, 4244788228, 1226977416),
    "Chinese": (467281696, 3779796288, 146503695),
    "Hindi": (3414587944, 3517046457, 2118976021),
    "unbroken": (115430917, 2397762161, 230853662),
}
STABLE = {
    1: {
        "paragraphs": (3555329204, 566754184, 833179623),
        "indented": (998811892, 2299191828, 1871553426),
        "sentences": (1673321476, 3248049454, 507207901),
        "words": (1107853340, 515425712, 1674482581),
        "Chinese": (4222962634, 2819121377, 3670113362),
        "Hindi": (2797319206, 3205344158, 3093002831),
        "unbroken": (4243548931, 690001315, 1311420252),
    }
}


def checksums(vo, text, **options):
    cuts = (vo.split(text, MODEL, *each, **options) for each in SETTINGS)
    return tuple(zlib.crc32("\0".join(pieces).encode()) for pieces in cuts)


@pytest.mark.parametrize("name", SAMPLES)
def test_default_cuts_never_move(vo, name):
    assert checksums(vo, SAMPLES[name]) == DEFAULT[name]


@pytest.mark.parametrize("name", SAMPLES)
def test_stable_cuts_move_only_with_their_version(vo, name):
    assert checksums(vo, SAMPLES[name], stable=True) == STABLE[stable.VERSION][name]


@pytest.mark.parametrize("overlap", [0, 16])
@pytest.mark.parametrize("name", SAMPLES)
def test_an_edit_moves_only_the_stable_cuts_near_it(vo, name, overlap):
    text = SAMPLES[name]
    before = vo.split(text, MODEL, 128, overlap, stable=True)
    places = range(0, len(text), len(text) // 12)
    edited = [text[:at] + ADDED + text[at:] for at in places]
    new = [set(vo.split(each, MODEL, 128, overlap, stable=True)) - set(before) for each in edited]
    assert sum(map(len, new)) / len(new) <= 2.5
    assert sum(vo.token_counts(before, MODEL)) / len(before) >= 0.6 * 128


@pytest.mark.parametrize(
    ("name", "endings"),
    [
        ("paragraphs", ("\n\n",)),
        ("indented", ("\r\n\r\n", "\n \n")),
        ("sentences", (".", '!"')),
        ("Chinese", ("。", "。」")),
        ("Hindi", ("।",)),
    ],
)
def test_stable_cuts_fall_at_the_strongest_break(vo, name, endings):
    pieces = vo.split(SAMPLES[name], MODEL, 1_024, stable=True)
    assert len(pieces) > 5
    assert all(piece.endswith(endings) for piece in pieces[:-1])


def test_stable_cuts_keep_words_and_characters_whole(vo):
    words = vo.split(SAMPLES["words"], MODEL, 40, stable=True)
    assert all(piece[0] == " " for piece in words[1:])
    for before, piece in pairwise(vo.split(SAMPLES["unbroken"], MODEL, 12, stable=True)):
        assert piece[0] not in "\u0301\u200d" and before[-1] != "\u200d"


@pytest.mark.parametrize("is_stable", [False, True])
@pytest.mark.parametrize("exact", [False, True])
def test_pieces_and_counts_are_the_same_however_the_text_is_read(vo, exact, is_stable):
    text = "".join(SAMPLES.values()) * 9
    assert len(text) > 1_100_000
    tokenizer = vo._loader.tokenizer(MODEL) if exact else APPROXIMATION
    splitter = Splitter(tokenizer, 2_000, 50, "Represent this: ", is_stable)

    def cut(size):
        windows = splitter.split(text[at : at + size] for at in range(0, len(text), size))
        return [pair for window in windows for pair in zip(*window, strict=True)]

    whole = cut(len(text))
    assert whole == cut(4_099) == cut(1_000_001)
    pieces, counts, starts = map(list, zip(*whole, strict=True))
    assert all(map(text.startswith, pieces, starts))
    assert counts == tokenizer.count(pieces, splitter.prefix)
    assert max(counts) <= 2_000


def test_stable_cuts_ignore_where_a_window_of_reading_ends(vo):
    filler, text = SAMPLES["paragraphs"], SAMPLES["sentences"] + SAMPLES["Chinese"]
    expected = vo.split(text, MODEL, 128, stable=True)[10:]
    for length in (990_000, 999_000 - len(SAMPLES["sentences"])):
        padded = (filler * 40)[:length] + text
        assert vo.split(padded, MODEL, 128, stable=True)[-len(expected) :] == expected


@given(
    st.lists(texts | st.sampled_from([each[:400] for each in SAMPLES.values()]), max_size=6),
    st.integers(13, 120),
)
def test_stable_pieces_fit_and_join_back(vo, older, parts, limit):
    text = "".join(parts)
    for client, model in ((vo, MODEL), (older, "voyage-2")):
        pieces = client.split(text, model, limit, stable=True)
        assert "".join(pieces) == text
        assert all(pieces)
        assert max(client.token_counts(pieces, model), default=0) <= limit
