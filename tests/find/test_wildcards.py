"""Paths that a wildcard named: the shell's, and our own."""

import glob
import os
import random
from pathlib import Path

import fsspec
import pytest

from voyage_tok.error import InvalidRequestError
from voyage_tok.find.walk import Walker
from voyage_tok.find.wildcards import expand_wildcards

from ..support.finding import link, outcome, zip_bytes
from .test_folders import here, pem, write  # noqa: F401


def test_no_secret_is_read_among_several_paths(vo):
    write("p/api/prod.env p/web/a.md p/ui/yarn.lock .ssh/config", **{"p/ops/deploy": pem()})
    write(**{"p/log/big.txt": "a " * 600_000 + pem()})
    link("p/ssh/c.txt", "../../.ssh/config")
    link("p/env/e.txt", "../api/prod.env")
    paths = sorted(glob.glob("p/*/*"))
    got = outcome(vo, paths)
    assert (list(got.read), list(got.failed)) == (["p/ui/yarn.lock", "p/web/a.md"], [paths[2]])
    assert len(got.skipped) == 4
    assert len(outcome(vo, paths, include=["prod.env", "deploy"]).read) == 4
    assert list(outcome(vo, ["p/ops", "p/ops/deploy", "p/web"]).read) == ["p/web/a.md"]
    for alone in (["p/api/prod.env"], ["p/ops/deploy"] * 2):
        assert list(outcome(vo, alone).read) == alone[:1]


def test_include_brings_back_only_the_secret_that_it_spells(vo):
    write(paths := "api/prod.env web/prod.env")
    assert list(outcome(vo, paths.split(), include="api/prod.env").read) == ["api/prod.env"]


def test_other_named_paths_are_read(vo):
    write("a/.env b/.notes/n.md c/node_modules/x.md d/a.md .gitignore")
    paths = ["a/.env", "c/node_modules/x.md", "d/a.md"]
    assert list(outcome(vo, paths).read) == paths


def test_our_output_and_links_to_the_hidden_are_left_out_among_several_paths(vo):
    write("b/.notes/n.md b/m.md", **{"e/r.txt": "model,path,status,text_tokens,image_pixels,"})
    link("f/l.md", "../b/.notes/n.md")
    link("b/k.md", ".notes/n.md")
    paths = sorted(glob.glob("*/*"))
    got = outcome(vo, paths)
    assert [*map(list, got[:3])] == [["b/m.md"], ["b/k.md", "e/r.txt"], ["f/l.md"]]
    assert "b/k.md" in outcome(vo, paths, follow_links=True).read
    assert all(list(outcome(vo, path).read) == [path] for path in paths)


def test_the_rules_of_a_folder_hold_under_the_fixed_part(vo):
    write("r/a.md r/b/c.md r/yarn.lock r/node_modules/x/README.md r/notes/n.md r/b/prod.env")
    write("r/b/.todo.md r/v/pyvenv.cfg r/v/v.md", **{"r/.gitignore": "notes", "r/k.md": pem()})
    for pattern in ("r/**/*.md", "r/*", "r/**", "*/**/?.md", "r/*/"):
        got = outcome(vo, pattern)
        assert (list(got.read), got.failed) == (["r/a.md", "r/b/c.md"][pattern == "r/*/" :], {})
        assert {"r/node_modules", "r/notes", "r/v"} <= set(got.skipped)
    assert not outcome(vo, "r/*/*.env").read
    assert list(outcome(vo, "r/notes/*").read) == ["r/notes/n.md"]
    assert list(outcome(vo, "r/*/.todo.md").read) == ["r/b/.todo.md"]
    assert list(outcome(vo, "r/*", include="yarn.lock").read) == ["r/yarn.lock"]
    assert list(outcome(vo, "r/**/*.md", exclude="r/b").read) == ["r/a.md"]


def test_links_that_a_wildcard_matches(vo):
    write("k/a.md k/v2/b.md out.txt")
    for name, target in {"l.md": "../out.txt", "latest": "v2", "v2/up": "..", "x": "no"}.items():
        link(f"k/{name}", target)
    assert list(outcome(vo, "k/**").read) == ["k/a.md", "k/v2/b.md"]
    got = outcome(vo, "k/**/*.md")
    assert (list(got.read), list(got.failed)) == (["k/a.md", "k/v2/b.md"], ["k/l.md"])
    assert list(got.skipped) == ["k/latest", "k/v2/up"]
    got = outcome(vo, "k/**/*.md", follow_links=True)
    assert (list(got.read), got.failed) == (["k/a.md", "k/v2/b.md", "k/l.md"], {})


def test_paths_that_overlap_are_read_once(vo):
    write("d/a.md d/b.txt d/c.py")
    for paths in (["d/*.md", "d/*.txt", "d"], ["d", "d/*.md", "d/*.md"], ["d/*", "d/a.md"]):
        assert outcome(vo, paths)[:3] == (
            dict.fromkeys(["d/a.md", "d/b.txt", "d/c.py"], "a"),
            {},
            {},
        )


def test_a_path_that_exists_is_no_pattern(vo):
    write("[old]/a.md [old]/b.txt [old]/c/d.md e[1].md e1.md -/f.md")
    got = outcome(vo, ["[old]/**/*.md", "e[1].md", "e[12].md", "*/b.*", "-/*"])
    assert list(got.read) == "[old]/a.md [old]/c/d.md e[1].md e1.md [old]/b.txt ./-/f.md".split()
    absent = ["*.pdf", "absent/*", "e[.md", "*/../e1.md"]
    assert sorted(outcome(vo, absent).failed) == sorted(absent)


@pytest.mark.parametrize("top", ["memory://wild/{}", "zip://{}::a.zip", "zip://r/{}::b.zip"])
def test_wildcards_at_a_url(vo, top):
    files = dict.fromkeys(["a.md", "b/c.md", "b/d.txt", "node_modules/e.md"], b"a")
    write(**{"a.zip": zip_bytes(files), "b.zip": zip_bytes({f"r/{n}": "a" for n in files})})
    fsspec.filesystem("memory").pipe({f"/wild/{name}": data for name, data in files.items()})
    assert list(outcome(vo, top.format("**/*.md")).read) == [*map(top.format, ["a.md", "b/c.md"])]
    assert list(outcome(vo, top.format("*.pdf")).failed) == [top.format("*.pdf")]


def test_plain_files_match_as_they_do_for_glob():
    rng = random.Random(0)
    for _ in range(40):
        write(
            "/".join([*rng.choices(["a", "b", "ab"], k=rng.randrange(4)), rng.choice("ab") + ".md"])
        )
    for _ in range(150):
        levels = rng.choices(["*", "**", "a", "?", "[!a]*", "a*", "*.md"], k=rng.randint(1, 4))
        pattern = "/".join(levels)
        matches = glob.glob(pattern, recursive=True)
        files = {each for each in matches if os.path.isfile(each)}
        files |= {str(file) for each in matches for file in Path(each).rglob("*.md")}
        assert {file.path for file in Walker().walk([pattern]) if not file.omission} == files
        # With ** last, a shell gives folders and their files both.
        if levels[-1] != "**":
            assert expand_wildcards(pattern) == (sorted(set(matches)) or [pattern])


def test_wildcards_expand_as_in_a_shell():
    write("d/a.md d/.h.md d/prod.env d/node_modules/b.md e/c.md [x].md x.md")
    link("d/loop", "..")
    link("d/broken.md", "absent")
    assert expand_wildcards("d/*.*") == ["d/a.md", "d/broken.md", "d/prod.env"]
    assert expand_wildcards("**/[bc].md") == ["d/node_modules/b.md", "e/c.md"]
    assert expand_wildcards(Path("*/.h.md")) == ["d/.h.md"]
    assert [expand_wildcards(each) for each in ("[x].md", "*.pdf")] == [["[x].md"], ["*.pdf"]]
    fsspec.filesystem("memory").pipe({"/shell/a.md": b"a", "/shell/b.txt": b"b"})
    assert expand_wildcards("memory://shell/*.md") == ["memory://shell/a.md"]
    with pytest.raises(InvalidRequestError, match=r"memory://absent/\*.md does not exist"):
        expand_wildcards("memory://absent/*.md")
