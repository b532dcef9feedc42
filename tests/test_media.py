import base64
import gzip
import io
import itertools
import os
import re
import struct
import sys
import tarfile
import warnings
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from fractions import Fraction

import av
import httpx
import pytest
from PIL import Image, PngImagePlugin
from pymediainfo import MediaInfo

import voyage_tok
from voyage_tok import Video
from voyage_tok.error import InvalidRequestError

from .support import samples
from .support.samples import data_url, image_bytes, segment, shared_input, write_clip
from .support.servers import dead_address, serve

MODEL = "voyage-multimodal-3.5"
KEYS = "text_tokens", "image_pixels", "video_pixels", "total_tokens"


def usage(client, *inputs):
    result = client.count_usage(list(inputs), MODEL)
    assert tuple(result) == KEYS
    return tuple(result.values())


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    """About 1.5 MB, with its index at the end."""
    return write_clip(tmp_path_factory.mktemp("clip") / "a.mp4", 320, 240, 30, noise=True)


def test_voyages_published_examples(vo, tmp_path):
    photo = Image.new("RGB", (4032, 3024))
    assert usage(vo, ["This is a banana.", photo]) == (5, 2_000_000, 0, 3_576)
    path = write_clip(tmp_path / "a.mp4", 640, 360, 64, rate=2)
    assert usage(vo, [path]) == usage(vo, [Video.from_path(path, optimize=False)])
    assert usage(vo, [path]) == (0, 0, 14_745_600, 13_165)
    video = voyage_tok.video_utils.Video.from_path(path, model=MODEL)
    assert usage(vo, [video]) == (0, 0, 15_002_624, 13_395)
    assert (video.num_frames, video.num_pixels, video.estimated_num_tokens) == (
        64,
        15_002_624,
        13_395,
    )


def test_texts_join_and_each_image_is_floored(vo):
    dot = Image.new("L", (1, 1))
    assert usage(vo, ["Photo", dot, "synthesis", dot], ["a"]) == (3, 100_000, 0, 181)


@pytest.mark.parametrize(
    ("format", "options"),
    [
        ("PNG", {}),
        ("GIF", {}),
        ("JPEG", {"progressive": True, "icc_profile": bytes(300_000)}),
        ("WEBP", {}),
        ("WEBP", {"lossless": True}),
        ("WEBP", {"exif": b"Exif\0\0II*\0" + bytes(99)}),
    ],
)
def test_every_way_to_pass_an_image(vo, tmp_path, format, options):
    data = image_bytes(17 * 100, 101, format, **options)
    (tmp_path / "no extension").write_bytes(data)
    at_its_end = io.BytesIO(data)
    at_its_end.seek(0, io.SEEK_END)
    for image in (data, tmp_path / "no extension", at_its_end, Image.open(io.BytesIO(data))):
        assert usage(vo, [image]) == (0, 171_700, 0, 306)
    assert usage(vo, segment("image_base64", data_url(data))) == (0, 171_700, 0, 306)
    assert at_its_end.tell() == len(data)


def png_text(text, **options):
    info = PngImagePlugin.PngInfo()
    info.add_itxt("XML:com.adobe.xmp", text, **options)
    return info


@pytest.mark.parametrize(
    ("format", "options"),
    [
        ("PNG", {"pnginfo": png_text("a" * 2_000_000, zip=True)}),
        ("PNG", {"pnginfo": png_text("a" * 2_000_000)}),
        ("PNG", {"icc_profile": bytes(2_000_000)}),
        ("PNG", {"save_all": True, "append_images": [Image.new("RGB", (400, 300), "red")]}),
        ("MPO", {"save_all": True, "append_images": [Image.new("RGB", (400, 300), "red")]}),
        ("JPEG", {"exif": b"Exif\0\0II*\0\x08\0\0\0\x09\0cut"}),
    ],
)
def test_metadata_and_further_frames_change_nothing(vo, format, options):
    data = image_bytes(400, 300, format, **options)
    with warnings.catch_warnings(record=True, action="always") as caught:
        estimate = vo.estimate([[data]], MODEL)
    assert (estimate.usage["image_pixels"], estimate.problems, caught) == (120_000, (), [])


def test_a_huge_image_in_another_format_gives_no_warning(vo):
    def bitmap(side):
        data = image_bytes(1, 1, "BMP")
        return data[:18] + struct.pack("<II", side, side) + data[26:]

    filters = list(warnings.filters)
    problems = vo.estimate([[bitmap(10_000)], [bitmap(20_000)]], MODEL).problems
    assert [each.rule for each in problems] == ["format", "pixels", "unreadable"]
    assert "limit on pixels" in problems[2].message
    assert warnings.filters == filters


def test_other_threads_keep_their_warnings(vo):
    class Warns(io.BytesIO):
        def read(self, *size):
            with ThreadPoolExecutor(1) as pool:
                raised.append(pool.submit(warnings.warn, "theirs").exception())
            return super().read(*size)

    raised = []
    assert usage(vo, [Warns(image_bytes(9, 9, "JPEG"))])[3] == 89
    assert {type(each) for each in raised} == {UserWarning}


def test_clips_inside_archives(vo, clip, tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.write(clip, "a.mp4")
    with tarfile.open(tmp_path / "a.tar", "w") as archive:
        archive.add(clip, "a.mp4")
    packed = gzip.compress(clip.read_bytes(), 1)
    with zipfile.ZipFile(tmp_path / "a.zip") as zipped, tarfile.open(tmp_path / "a.tar") as tar:
        for member in (
            zipped.open("a.mp4"),
            tar.extractfile("a.mp4"),
            gzip.GzipFile(fileobj=io.BytesIO(packed)),
        ):
            with member:
                assert usage(vo, [member])[2] == 2_304_000
                assert Video.from_file(member, optimize=False).num_frames == 30
    with gzip.open(io.BytesIO(packed[:9_999])) as cut, pytest.raises(InvalidRequestError):
        usage(vo, [cut])


def test_mediainfos_shared_options_are_neither_read_nor_changed(vo, clip):
    library, handle, *_ = MediaInfo._get_library()
    # Line ends as on Windows, and the rest as another thread's MediaInfo.parse would set them.
    theirs = {"LineSeparator": "\r\n", "Inform": "JSON", "ParseSpeed": "1", "Language": "raw"}
    try:
        for name, value in theirs.items():
            library.MediaInfo_Option(handle, name, value)
        before = [library.MediaInfo_Option(handle, f"{name}_Get", "") for name in theirs]
        sent = []
        with serve(in_ranges(clip.read_bytes(), sent)) as server, httpx.Client() as http:
            online = voyage_tok.Client(http_client=http)
            assert usage(online, segment("video_url", server.url))[2] == 2_304_000
        assert sum(sent) < clip.stat().st_size / 3
        assert [library.MediaInfo_Option(handle, f"{name}_Get", "") for name in theirs] == before
    finally:
        library.MediaInfo_Option(handle, "Reset", "")
        library.MediaInfo_Delete(handle)


def test_another_thread_may_use_mediainfo(vo, clip):
    with ThreadPoolExecutor(2) as pool:
        theirs = pool.submit(
            lambda: {MediaInfo.parse(clip).video_tracks[0].width for _ in range(40)}
        )
        ours = pool.submit(lambda: {usage(vo, [clip])[2] for _ in range(80)})
    assert (theirs.result(), ours.result()) == ({320}, {2_304_000})


@pytest.mark.parametrize("missing", ["package", "library"])
def test_without_mediainfo_images_work_and_clips_say_why_not(vo, clip, monkeypatch, missing):
    if missing == "package":
        monkeypatch.setitem(sys.modules, "pymediainfo", None)
    else:
        monkeypatch.setattr(MediaInfo, "_get_library_paths", lambda _: ("absent.so",))
    assert usage(vo, [image_bytes(9, 9)])[3] == 89
    with pytest.raises(InvalidRequestError, match=r"without MediaInfo.*Install pymediainfo"):
        usage(vo, [clip])


def test_a_video_follows_the_clients_catalogue(clip, tmp_path):
    (tmp_path / "mine.toml").write_text(
        f'[models.mine]\nlike = "{MODEL}"\nvideo.pixels_per_token = 100'
    )
    client = voyage_tok.Client(catalog=tmp_path / "mine.toml")
    for options in (
        {"model": client.model("mine")},
        {"model": "mine", "catalog": tmp_path / "mine.toml"},
    ):
        video = Video.from_path(clip, **options)
        assert video.estimated_num_tokens == client.count_usage([[video]], "mine")["total_tokens"]
        assert (video.model, video.estimated_num_tokens) == ("mine", 308 * 252 * 30 // 100)


def test_a_pipe(vo):
    reading, writing = os.pipe()
    os.write(writing, image_bytes(1, 1))
    os.close(writing)
    with open(reading, "rb") as file:
        assert usage(vo, [file]) == (0, 50_000, 0, 89)


@pytest.mark.parametrize(
    "encode",
    [
        lambda data: base64.encodebytes(data).decode(),
        lambda data: base64.encodebytes(data).decode().replace("\n", "\r\n"),
        lambda data: base64.b64encode(data + b"\0"[: len(data) % 3 == 0]).decode().rstrip("="),
        lambda data: base64.b64encode(data).decode() + "\n",
        lambda data: re.sub("(.{100000})", "\\1\n", base64.b64encode(data).decode()),
    ],
)
def test_base64_as_people_write_it(vo, clip, encode):
    image = "data:image/png;base64," + encode(image_bytes(300, 200))
    assert usage(vo, segment("image_base64", image))[1] == 60_000
    video = "data:video/mp4;codecs=a,b;base64," + encode(clip.read_bytes())
    assert usage(vo, segment("video_base64", video))[2] == 2_304_000


@pytest.mark.parametrize(
    ("shape", "options", "frames"),
    [
        ((21, 10), {}, 20),
        ((1, 10), {}, 2),
        ((20, 10), {"times": range(90, 110)}, 20),
        ((30, 10), {"times": range(-10, 20)}, 20),
        ((60, Fraction(30_000, 1_001)), {}, 60),
        ((40, 60), {"times": [*range(20), *range(20, 600, 29)]}, 40),
        ((30, 10), {"movflags": "frag_keyframe+empty_moov", "frag_duration": "500000"}, 30),
    ],
)
def test_real_frames_are_counted(vo, tmp_path, shape, options, frames):
    path = write_clip(tmp_path / "a.mp4", 320, 240, *shape, **options)
    assert usage(vo, [path])[2] == 76_800 * frames


@pytest.mark.parametrize("times", [range(40), [n for n in range(62) if n % 11 < 7]])
def test_a_trimmed_clip_counts_the_frames_that_play(tmp_path, times):
    whole = write_clip(tmp_path / "whole.mp4", 32, 32, 40, rate=30, times=times, reordered=True)
    for seconds, packets in itertools.product((-0.3, 0, 0.04, 0.11, 0.52), (26, 27, 28, 29)):
        path = samples.trim_clip(whole, tmp_path / "trimmed.mp4", seconds, packets)
        with av.open(path) as container:
            played = len(list(container.decode(video=0)))
        assert f" {played} frames" in repr(Video.from_path(path)), (seconds, packets)


@pytest.mark.parametrize(
    ("ticks", "gaps"),
    [
        (600, [20] * 9 + [21]),
        (90_000, [2_960, 3_000, 3_040]),
        (1_000, [33, 33, 34]),
        (600, [20] * 15 + [25] * 15),
        (60, [1, 6, 30, 2]),
    ],
)
def test_a_variable_rate_is_optimized_from_about_ffprobes_guess(tmp_path, ticks, gaps):
    times = list(itertools.accumulate((gaps * 20)[:59], initial=0))
    path = write_clip(tmp_path / "a.mp4", 32, 32, 60, rate=ticks, times=times)
    with av.open(path) as container:
        stream = container.streams.video[0]
        frames = int(stream.base_rate * stream.duration * stream.time_base)
    video = Video.from_path(path, optimizer_kwargs={"max_video_tokens": 100_000})
    assert video.num_frames == pytest.approx(frames // 2 * 2, abs=2)


def test_a_clip_past_the_limit_on_frames_is_refused(vo, clip, monkeypatch):
    monkeypatch.setattr("voyage_tok.media.mp4._MAX_FRAMES", 29)
    with pytest.raises(InvalidRequestError, match="over 29 frames"):
        usage(vo, [clip])


def test_optimizing_fits_the_context(vo, tmp_path):
    path = write_clip(tmp_path / "a.mp4", 1280, 720, 60, rate=30)
    assert usage(vo, [path])[3] == 49_371
    with path.open("rb") as file:
        assert usage(vo, [Video.from_file(file)])[3] == 31_813
    smaller = Video.from_path(path, optimizer_kwargs={"max_video_tokens": 4_000, "resize": False})
    assert smaller.num_pixels == 1280 * 720 * 4
    with pytest.raises(InvalidRequestError, match="It takes resize"):
        Video.from_path(path, optimizer_kwargs={"size": 3})


def test_media_that_cant_be_measured(vo, tmp_path, clip):
    early_index = write_clip(tmp_path / "a.mp4", 320, 240, 10, noise=True, movflags="faststart")
    os.mkfifo(tmp_path / "pipe")
    cases = {
        "no video in it": samples.write_sound(tmp_path / "sound.mp4"),
        "cut off": early_index.read_bytes()[:200_000],
        "ends before": clip.read_bytes()[:200_000],
        "HEIC.*PNG, JPEG, WebP and GIF": b"\0\0\0\x18ftypheic" + bytes(99),
        "16 million pixels": image_bytes(25_000, 8_000, mode="1"),
        "damaged": image_bytes(9, 9)[:20],
        "is empty": b"",
        "not an image or video": b"plain words",
        "No such file": tmp_path / "absent.png",
        "not a regular file": tmp_path / "pipe",
        "text mode": io.StringIO("a"),
        "of type int": 7,
    }
    for cause, bad in cases.items():
        with pytest.raises(InvalidRequestError, match=f"index 1, segment 2, .*{cause}"):
            usage(vo, ["ok"], ["a", "b", bad])


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        ("a bare text", r"type str.*\[\['a caption', image\]\]"),
        ([], "is empty"),
        ({"text": "a"}, "'content'"),
        ({"content": ["a"]}, "'type'"),
        (segment("audio", "a"), "'audio'"),
        (segment("text", None), "NoneType"),
        (["x\ud83d"], "surrogate"),
        (segment("image_base64", "iVBORw0KGgo="), "data:image/png;base64,"),
        (segment("image_base64", "data:image/png;base64,@@@@"), "not valid base64"),
        (segment("video_base64", data_url(image_bytes(9, 9))), "video"),
        (segment("image_url", "http://127.0.0.1/a.png"), "http_client"),
    ],
)
def test_malformed_inputs(vo, bad, cause):
    with pytest.raises(InvalidRequestError, match=f"index 1.*{cause}"):
        usage(vo, ["ok"], bad)


def test_the_model_must_take_the_media(vo, clip):
    with pytest.raises(InvalidRequestError, match="voyage-multimodal-3 takes none"):
        vo.count_usage([[clip]], "voyage-multimodal-3")
    with pytest.raises(InvalidRequestError, match="for multimodal models"):
        vo.count_usage([["a"]], "voyage-4")


@pytest.mark.parametrize("format", ["PNG", "JPEG", "GIF", "WEBP", "TIFF", "MP4"])
def test_damaged_media_is_measured_or_refused(vo, tmp_path, format):
    if format == "MP4":
        sound = write_clip(tmp_path / "a.mp4", 64, 48, 10).read_bytes()
    else:
        sound = image_bytes(300, 200, format)
    measured = 0
    for damaged in samples.mutations(sound, 150):
        with suppress(InvalidRequestError):
            assert usage(vo, [damaged])[3] >= 89
            measured += 1
    assert 0 < measured < 150


@pytest.mark.parametrize(
    ("name", "expected"),
    {
        "cfr.mp4": 1_371,
        "bigmeta.png": 214,
        "vfr.mp4": 2_742,
        "f60_ntsc.mp4": 4_114,
        "single.mp4": 137,
        "hd720_2s.mp4": 49_371,
        "px1.png": 89,
        "anim.gif": 137,
        "strip17000x100.png": 3_035,
        "cover_art.mp4": "no video in it",
        "audio_only.mp4": "no video in it",
        "cut_faststart.mp4": "cut off",
        "pano200mp.png": "16 million pixels",
        "phone.heic": "HEIC",
    }.items(),
)
def test_reference_inputs(vo, name, expected):
    path = shared_input(f"inputs/{name}")
    if isinstance(expected, int):
        assert usage(vo, [path])[3] == expected
    else:
        with pytest.raises(InvalidRequestError, match=expected):
            usage(vo, [path])


@pytest.fixture
def online(tokenizers_dir):
    with httpx.Client(follow_redirects=True) as http:
        yield voyage_tok.Client(timeout=0.5, tokenizers=tokenizers_dir, http_client=http)


def in_ranges(data, sent):
    def answer(exchange):
        start, last = map(int, re.findall(r"\d+", exchange.headers["Range"]))
        sent.append(len(body := data[start : last + 1]))
        stated = f"bytes {start}-{start + len(body) - 1}/{len(data)}"
        exchange.reply(206, body, {"Content-Range": stated})

    return answer


@pytest.mark.parametrize("kind", ["JPEG", "WEBP", "MP4"])
def test_only_the_needed_ranges_of_a_url_are_read(online, clip, kind):
    data = clip.read_bytes() if kind == "MP4" else image_bytes(300, 200, kind) + bytes(2_000_000)
    url_type = "video_url" if kind == "MP4" else "image_url"
    sent = []
    with serve(in_ranges(data, sent)) as server:
        assert usage(online, segment(url_type, server.url)) == usage(online, [data])
        assert sum(sent) < len(data) / 3
        server.answer = lambda exchange: exchange.reply(200, data)
        assert usage(online, segment(url_type, server.url)) == usage(online, [data])


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (lambda exchange: exchange.stall(), "stalled"),
        (lambda exchange: exchange.drip_headers(), "stalled"),
        (lambda exchange: exchange.stream(b"", b"a", pause=0.05), "stalled"),
        (lambda exchange: exchange.stream(b"", bytes(1 << 20)), "limit of 64,000,000"),
        (lambda exchange: exchange.reply(302, headers={"Location": "/"}), "loop"),
        (lambda exchange: exchange.reply(200, b"\0\0\0\x18ftypisom", length=10**12), "dropped"),
        (lambda exchange: exchange.reply(206, b"a", {"Content-Range": "bytes 0-8/9"}), "promised"),
        (lambda exchange: exchange.reply(206, b"a", {"Content-Range": "bytes 5-5/9"}), "wrongly"),
        (lambda exchange: exchange.reply(404), "HTTP 404"),
    ],
)
def test_a_failing_media_server(online, answer, cause):
    with serve(answer) as server, pytest.raises(InvalidRequestError, match=cause) as caught:
        usage(online, segment("video_url", f"{server.url}/a.mp4?signature=secret"))
    assert "index 0" in str(caught.value)
    assert "secret" not in str(caught.value)


@pytest.mark.parametrize(
    "url",
    [
        "https://media.test/my photo.png?name=bob's; a&signature=secret",
        "HTTPS://me:secret@media.test:8443/a.png?secret",
        "https://me:sec/secret@media.test/a.png",
    ],
)
def test_a_urls_secrets_stay_out_of_messages(url):
    with httpx.Client(transport=httpx.MockTransport(lambda _: httpx.Response(403))) as http:
        estimate = voyage_tok.Client(http_client=http).estimate([segment("image_url", url)], MODEL)
    assert "media.test" in estimate.to_json()
    assert "sec" not in estimate.to_json()


def test_a_dead_or_malformed_url(online):
    with dead_address() as address:
        for url in (address, "a.png", "http://[", ""):
            with pytest.raises(InvalidRequestError, match="unreachable"):
                usage(online, segment("image_url", url))


def test_urls_and_inline_media_go_in_separate_requests(online):
    data = image_bytes(9, 9)
    with serve(lambda exchange: exchange.reply(200, data)) as server:
        linked, inline = segment("image_url", server.url), segment("image_base64", data_url(data))
        text, both = segment("text", "a"), {"content": linked["content"] + inline["content"]}
        inputs = [text, linked, text, inline, both, inline, linked]
        batches = list(online.batches(inputs, MODEL, skip_invalid=True))
    assert [batch.indices for batch in batches] == [[0, 1, 2], [3, 5], [6]]
    assert [(each.index, each.rule) for each in batches[1].estimate.problems] == [(4, "mixed")]
