"""The benchmarks' inputs, made once into an ignored cache from Debian's packages and CPython."""

import gzip
import json
import random
import re
import subprocess
import sysconfig
from pathlib import Path

from tests.support.wheels import CACHE

FOLDER = CACHE / "benchmarks"
CORPORA = {
    "English": (["linux-doc-6.1"], "Documentation/**/*.rst.gz"),
    "code": ([], "*.py"),
    "mixed languages": (["debian-handbook"], "*.html"),
    "CJK": (["manpages-ja", "manpages-zh"], "man/**/*.gz"),
    # For the table of calls, apart from the four that bulk counting was tuned on.
    "prose": (["python3.11-doc"], "_sources/**/*.txt"),
}


def made_once(make):
    def path_of(*arguments):
        path = FOLDER / "-".join([make.__name__, *map(str, arguments)])
        done = path.with_name(f"{path.name}.done")
        if not done.exists():
            FOLDER.mkdir(parents=True, exist_ok=True)
            make(path, *arguments)
            done.touch()
        return path

    return path_of


@made_once
def debian(path, package):
    path.mkdir(exist_ok=True)
    subprocess.run(["apt-get", "download", "-qq", package], cwd=path, check=True)
    subprocess.run(["dpkg", "-x", next(path.glob("*.deb")), path], check=True)


@made_once
def corpus(path, name):
    packages, pattern = CORPORA[name]
    roots = [debian(package) for package in packages] or [Path(sysconfig.get_path("stdlib"))]
    with path.open("w", encoding="utf-8") as out:
        for file in sorted(file for root in roots for file in root.rglob(pattern)):
            if file.is_file() and not {"translations", "site-packages"} & set(file.parts):
                data = file.read_bytes()
                text = (gzip.decompress(data) if file.suffix == ".gz" else data).decode(
                    errors="ignore"
                )
                out.write(re.sub(r"<[^>]+>", "", text) if file.suffix == ".html" else text)


def text(name):
    return corpus(name).read_text(encoding="utf-8")


def chunks(whole, size):
    return [whole[at : at + size] for at in range(0, len(whole), size)]


def passages(total, median):
    """Consecutive passages of English and code, of varied lengths, `total` characters in all."""
    source, rng, at = text("prose") + text("English") + text("code"), random.Random(0), 0
    while at < total:
        size = max(20, int(median * rng.lognormvariate(0, 0.9)))
        start = at % (len(source) - size)
        yield source[start : start + size]
        at += size


@made_once
def documents(path, total, median):
    for number, passage in enumerate(passages(total, median)):
        (path / str(number % 50)).mkdir(parents=True, exist_ok=True)
        (path / str(number % 50) / f"{number}.md").write_text(passage, encoding="utf-8")


@made_once
def small_files(path, count):
    for number, passage in enumerate(chunks(text("English") + text("code"), 400)[:count]):
        (path / str(number % 100)).mkdir(parents=True, exist_ok=True)
        (path / str(number % 100) / f"{number}.txt").write_text(passage, encoding="utf-8")


@made_once
def rows(path, total):
    with path.open("w", encoding="utf-8") as out:
        for number, passage in enumerate(passages(total, 800)):
            out.write(json.dumps({"id": number, "text": passage}) + "\n")


@made_once
def one_text(path, total):
    with path.open("w", encoding="utf-8") as out:
        out.writelines(passages(total, 2_000))


@made_once
def page(path, size):
    path.write_text(text("prose")[3_000_000:][:size], encoding="utf-8")


@made_once
def photo(path, width, height):
    from PIL import Image, ImageFilter

    bands = [Image.effect_noise((width // 8, height // 8), 60).resize((width, height))] * 2
    grain = Image.effect_noise((width, height), 12).filter(ImageFilter.GaussianBlur(0.6))
    Image.merge("RGB", [*bands, grain]).save(path, "JPEG", quality=90)


@made_once
def photos(path, count):
    path.mkdir(exist_ok=True)
    for number in range(count):
        (path / f"{number}.jpg").unlink(missing_ok=True)
        (path / f"{number}.jpg").hardlink_to(photo(4032, 3024))


@made_once
def clip(path, frames):
    from tests.support.samples import write_clip

    write_clip(path.with_suffix(".mp4"), 320, 240, frames, noise=True).rename(path)
