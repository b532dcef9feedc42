"""Build a tokenizer with the vocabulary and merges of Voyage's current models.

They use Qwen2.5's, which its makers publish (Apache-2.0) in the qwen-agent wheel.
"""

import base64
import hashlib
import json
import shutil
from itertools import pairwise

from .wheels import CACHE, open_wheel

RANKS_SHA256 = "b2b1b8dfb5cc5f024bafc373121c6aba3f66f9a5a0269e243470a1de16a33186"
VOCAB_SHA256 = "ca10d7e9fb3ed18575dd1e277a2579c16d108e32f27439684afa0e10b1440910"
MERGES_SHA256 = "599bab54075088774b1733fde865d5bd747cbcc7a547c5bc12610e874e26f5e3"
PATTERN = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
SPECIAL = """<|endoftext|> <|im_start|> <|im_end|> <|object_ref_start|> <|object_ref_end|>
    <|box_start|> <|box_end|> <|quad_start|> <|quad_end|> <|vision_start|> <|vision_end|>
    <|vision_pad|> <|image_pad|> <|video_pad|>""".split()
NOT_SPECIAL = """<tool_call> </tool_call> <|fim_prefix|> <|fim_middle|> <|fim_suffix|>
    <|fim_pad|> <|repo_name|> <|file_sep|>""".split()
QWEN_MODELS = """voyage-4-large voyage-4 voyage-4-lite voyage-4-nano voyage-code-4 voyage-3-large
    voyage-code-3 voyage-3.5 voyage-3.5-lite voyage-3 voyage-3-lite voyage-context-4
    voyage-context-3 voyage-multimodal-3.5 voyage-multimodal-3 rerank-3 rerank-3-lite rerank-2.5
    rerank-2.5-lite rerank-2 rerank-2-lite""".split()
CLIENT_CONFIG = {
    "multimodal_image_pixels_min": 50_000,
    "multimodal_image_pixels_max": 2_000_000,
    "multimodal_image_to_tokens_ratio": 560,
    "multimodal_video_pixels_min": 50_000,
    "multimodal_video_pixels_max": 2_000_000,
    "multimodal_video_to_tokens_ratio": 1120,
}


def qwen_tokenizer():
    """The path of the rebuilt tokenizer.json."""
    path = CACHE / "qwen" / "tokenizer.json"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_suffix(".partial")
        partial.write_text(json.dumps(_build(), ensure_ascii=False, indent=2), encoding="utf-8")
        partial.replace(path)
    return path


def tokenizer_folder():
    """A folder for `Client(tokenizers=...)` with every model that uses this vocabulary."""
    folder = CACHE / "tokenizers"
    for model in QWEN_MODELS:
        if not (folder / model / "tokenizer.json").exists():
            (folder / model).mkdir(parents=True, exist_ok=True)
            (folder / model / "tokenizer.json").hardlink_to(qwen_tokenizer())
    return folder


def small_tokenizer_folder(folder, text):
    """Fill a folder with a tokenizer that loads twenty times as fast, and has other ids.

    It keeps the commonest tokens and those in `text`, so it counts those words as the whole does.
    """
    document = json.loads(qwen_tokenizer().read_bytes())
    model, spelled = document["model"], _spell(text.encode())
    kept = [token for token, rank in model["vocab"].items() if rank < 5_000 or token in spelled]
    model["vocab"] = {token: number for number, token in enumerate(kept)}
    model["merges"] = [each for each in model["merges"] if each.replace(" ", "") in model["vocab"]]
    for number, token in enumerate(document["added_tokens"], len(kept)):
        token["id"] = number
    (path := folder / "tokenizer.json").write_text(
        json.dumps(document, ensure_ascii=False), "utf-8"
    )
    for name in QWEN_MODELS:
        (folder / name).mkdir()
        (folder / name / "tokenizer.json").hardlink_to(path)
    return folder


def fill_hub_cache(cache, repo, files):
    """Put {name: path or bytes} into a Hugging Face cache, as a download would."""
    commit = "0" * 40
    root = cache / f"models--{repo.replace('/', '--')}"
    snapshot = root / "snapshots" / commit
    snapshot.mkdir(parents=True, exist_ok=True)
    (root / "refs").mkdir(exist_ok=True)
    (root / "refs" / "main").write_text(commit)
    for name, content in files.items():
        if isinstance(content, bytes):
            (snapshot / name).write_bytes(content)
        else:
            shutil.copyfile(content, snapshot / name)
    return snapshot


def official_sdk_cache():
    """A Hugging Face cache from which the official SDK loads these models offline."""
    cache = CACHE / "hub"
    files = {
        "tokenizer.json": qwen_tokenizer(),
        "client_config.json": json.dumps(CLIENT_CONFIG).encode(),
    }
    for model in ("voyage-4", "voyage-4-large", "voyage-multimodal-3.5"):
        for owner in ("MongoDB", "voyageai"):
            if not (cache / f"models--{owner}--{model}").exists():
                fill_hub_cache(cache, f"{owner}/{model}", files)
    return cache


def _build():
    source = open_wheel("qwen-agent", "0.0.34").read("qwen_agent/utils/qwen.tiktoken")
    assert hashlib.sha256(source).hexdigest() == RANKS_SHA256
    ranks = {base64.b64decode(t): int(rank) for t, rank in map(bytes.split, source.splitlines())}
    vocab = {_spell(token): rank for token, rank in ranks.items()}
    merges = [" ".join(map(_spell, _last_pair(t, ranks))) for t in ranks if len(t) > 1]
    assert _sha256(json.dumps(vocab, separators=(",", ":"), ensure_ascii=False)) == VOCAB_SHA256
    assert _sha256("\n".join(merges) + "\n") == MERGES_SHA256
    byte_level = {
        "type": "ByteLevel",
        "add_prefix_space": False,
        "trim_offsets": False,
        "use_regex": False,
    }
    split = {
        "type": "Split",
        "pattern": {"Regex": PATTERN},
        "behavior": "Isolated",
        "invert": False,
    }
    flags = dict.fromkeys(("single_word", "lstrip", "rstrip", "normalized"), False)
    return {
        "version": "1.0",
        "truncation": None,
        "padding": None,
        "added_tokens": [
            {"id": len(vocab) + n, "content": text, **flags, "special": text in SPECIAL}
            for n, text in enumerate(SPECIAL + NOT_SPECIAL)
        ],
        "normalizer": {"type": "NFC"},
        "pre_tokenizer": {"type": "Sequence", "pretokenizers": [split, byte_level]},
        "post_processor": byte_level,
        "decoder": byte_level,
        "model": {
            "type": "BPE",
            "dropout": None,
            "unk_token": None,
            "continuing_subword_prefix": "",
            "end_of_word_suffix": "",
            "fuse_unk": False,
            "byte_fallback": False,
            "vocab": vocab,
            "merges": merges,
        },
    }


def _last_pair(token, ranks):
    parts = [bytes([byte]) for byte in token]
    while len(parts) > 2:
        joined = [ranks.get(a + b, len(ranks)) for a, b in pairwise(parts)]
        at = joined.index(min(joined))
        parts[at : at + 2] = [parts[at] + parts[at + 1]]
    return parts


_VISIBLE = [*range(33, 127), *range(161, 173), *range(174, 256)]
_STAND_INS = {byte: 256 + n for n, byte in enumerate(b for b in range(256) if b not in _VISIBLE)}


def _spell(token):
    return token.decode("latin-1").translate(_STAND_INS)


def _sha256(text):
    return hashlib.sha256(text.encode()).hexdigest()
