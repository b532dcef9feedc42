"""Real files of our own making: images, clips, PDFs, a small tokenizer, and awkward text."""

import base64
import io
import json
import random
from fractions import Fraction

import av
import pytest
from hypothesis import strategies as st
from PIL import Image

from .wheels import ROOT

WORDS = """the of and a retrieval embedding Photosynthesis converts quarterly revenue (see below)
    don't it's 3.14159 2027-01-02 def return self.value += [i] naïve café Größe поиск документов
    東京は日本の首都です。 检索增强生成， 검색 🙂 https://example.com/a?b=c""".split()

AWKWARD = [
    *" \t\n\r\x0b\x1c\x85\xa0\u2000\u2028\u3000\u200d\ufeff\0",
    *"aZ09'\".,;:!?+=<>|_/^。，鱻東あアя한ſ\u212a\u212b\u0958\u1100\u1161\u11a8",
    *"\u0301\u0323\u0338\u0344\u0c3c\u1df8\u3099\U0001f3fb\U0001f469\U00011935\U00011930",
    *["  ", "\r\n", "\n\n", "'s", "'LL", "word", " word", "Photosynthesis", "123", "e\u0301"],
    *["<|endoftext|>", "<|im_start|>", "<tool_call>", "</tool_call>", "<|end"],
]
texts = st.lists(
    st.sampled_from(AWKWARD) | st.characters(exclude_categories=["Cs"]), max_size=60
).map("".join)


def prose(words, seed=0):
    rng = random.Random(seed)
    return "".join(rng.choice(WORDS) + rng.choice(" " * 12 + "\n\t") for _ in range(words))


def shared_input(name):
    path = ROOT.parent / "shared" / name
    if not path.exists():
        pytest.skip("the reference folder ../shared is absent")
    return path


def image_bytes(width, height, format="PNG", mode="RGB", **options):
    file = io.BytesIO()
    Image.new(mode, (width, height)).save(file, format, **options)
    return file.getvalue()


def data_url(data, kind="image/png"):
    return f"data:{kind};base64,{base64.b64encode(data).decode()}"


def segment(kind, value):
    return {"content": [{"type": kind, kind: value}]}


def write_clip(
    path, width, height, frames, rate=10, times=None, noise=False, reordered=False, **options
):
    """`times` gives each frame's own time in 1/`rate` s, for a variable frame rate."""
    with av.open(str(path), "w", options=options) as container:
        codec = "libvpx" if path.suffix == ".webm" else "libx264"
        shape = {"width": width, "height": height, "pix_fmt": "yuv420p"}
        settings = {"preset": "ultrafast"} | ({"bf": "3"} if reordered else {})
        stream = container.add_stream(codec, Fraction(rate), settings, **shape)
        for number in range(frames):
            size = width, height
            picture = Image.effect_noise(size, 80) if noise else Image.new("L", size, number % 256)
            frame = av.VideoFrame.from_image(picture.convert("RGB"))
            frame.pts, frame.time_base = times[number] if times else number, 1 / Fraction(rate)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def trim_clip(source, path, seconds, packets):
    """Copy the first packets without re-encoding, to be played from `seconds` on."""
    with av.open(source) as whole, av.open(path, "w") as trimmed:
        stream = trimmed.add_stream_from_template(whole.streams.video[0])
        for packet in list(whole.demux(video=0))[:packets]:
            shift = int(seconds / packet.time_base)
            packet.pts, packet.dts, packet.stream = packet.pts - shift, packet.dts - shift, stream
            trimmed.mux(packet)
    return path


def write_sound(path):
    with av.open(str(path), "w") as container:
        stream = container.add_stream("aac", rate=8000)
        frame = av.AudioFrame(format="fltp", layout="stereo", samples=8192)
        for plane in frame.planes:
            plane.update(bytes(plane.buffer_size))
        frame.sample_rate = 8000
        container.mux([*stream.encode(frame), *stream.encode()])
    return path


def pdf_bytes(*pages):
    """US Letter pages, each a line of text or, for None, a drawing with no text."""
    kids = " ".join(f"{4 + 2 * number} 0 R" for number in range(len(pages)))
    objects = [
        "<< /Type /Catalog /Pages 2 0 R >>",
        f"<< /Type /Pages /Kids [{kids}] /Count {len(pages)} >>",
        "<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica >>",
    ]
    for text in pages:
        drawn = f"BT /F 12 Tf 72 700 Td ({text}) Tj ET" if text else "72 72 400 600 re f"
        objects += [
            f"<< /Type /Page /Parent 2 0 R /MediaBox [0 0 612 792] /Contents {len(objects) + 2} 0 R"
            " /Resources << /Font << /F 3 0 R >> >> >>",
            f"<< /Length {len(drawn)} >>\nstream\n{drawn}\nendstream",
        ]
    body, table = "%PDF-1.4\n", "0000000000 65535 f \n"
    for number, content in enumerate(objects, 1):
        table += f"{len(body):010} 00000 n \n"
        body += f"{number} 0 obj\n{content}\nendobj\n"
    size = len(objects) + 1
    trailer = f"trailer\n<< /Size {size} /Root 1 0 R >>\nstartxref\n{len(body)}\n%%EOF\n"
    return f"{body}xref\n0 {size}\n{table}{trailer}".encode()


def bos_tokenizer(**changes):
    """A tokenizer.json shaped like Llama 2's: BOS, "▁" for spaces, and bytes as the fallback."""
    merges = [("▁", "h"), ("l", "l"), ("▁h", "e"), ("ll", "o"), ("▁he", "llo"), ("▁", "a")]
    pieces = ["<unk>", "<s>", *(f"<0x{byte:02X}>" for byte in range(256))]
    pieces += [*"▁abcdefghijklmnopqrstuvwxyz", *map("".join, merges)]
    flags = dict.fromkeys(("single_word", "lstrip", "rstrip", "normalized"), False)
    bos, first = {"SpecialToken": {"id": "<s>", "type_id": 0}}, {"id": "A", "type_id": 0}
    spaces = {"type": "Replace", "pattern": {"String": " "}, "content": "▁"}
    document = {
        "version": "1.0",
        "added_tokens": [
            {"id": number, "content": pieces[number], **flags, "special": True} for number in (0, 1)
        ],
        "normalizer": {
            "type": "Sequence",
            "normalizers": [{"type": "Prepend", "prepend": "▁"}, spaces],
        },
        "pre_tokenizer": None,
        "post_processor": {
            "type": "TemplateProcessing",
            "single": [bos, {"Sequence": first}],
            "pair": [bos, {"Sequence": first}, {"Sequence": {"id": "B", "type_id": 1}}],
            "special_tokens": {"<s>": {"id": "<s>", "ids": [1], "tokens": ["<s>"]}},
        },
        "decoder": None,
        "model": {
            "type": "BPE",
            "unk_token": "<unk>",
            "fuse_unk": True,
            "byte_fallback": True,
            "vocab": {piece: number for number, piece in enumerate(pieces)},
            "merges": [" ".join(pair) for pair in merges],
        },
    }
    return json.dumps(document | changes).encode()


def write_files(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder


def mutations(data, count, seed=0):
    """Damaged copies: cut short, or with bytes changed, mostly near the two ends."""
    rng = random.Random(seed)
    for _ in range(count):
        damaged = bytearray(data)
        if rng.random() < 0.3:
            del damaged[rng.randrange(1, len(data)) :]
        for _ in range(rng.choice((1, 3, 20))):
            reach = min(len(damaged), rng.choice((40, 900, len(damaged))))
            damaged[rng.choice((1, -1)) * rng.randrange(reach)] = rng.choice((0, 255, 127, 1))
        yield bytes(damaged)
