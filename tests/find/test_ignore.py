"""Ignore rules and marks, with git itself as the oracle."""

import os
import random
import shutil
import subprocess
from pathlib import Path

import pytest

from voyage_tok.find.walk import Walker

from ..support.finding import outcome
from ..support.samples import write_files

ROUNDS = 200
FOLDERS = ["a", "b", "ab", "build", "é", "a b", "[a]", "A"]
FILES = [*"a.md b.txt keep.txt c1 x é.md #x !x a* ] - a\\b B.MD".split(), "x ", " x"]
LEVELS = [
    *FOLDERS,
    *FILES,
    *r"""* * * ** ** *** ? ?? ??.md *.md *.txt a* *b *a*b* a**b [ab] [!a] [^a]* [a-c]* [c-a]1 []]
    [!]] [a-] [-a] [a\]] c[[:digit:]] [[:upper:]]* [[:alpha:][:punct:]] [[:no:]] [[:a] [a/b] [a
    \#x \!x a\* \a \[a] a\\b [a-b-c]* [é]* *[[:space:]]*""".split(),
    "x\\ ",
    "x\\",
]


@pytest.fixture(autouse=True)
def own_home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    monkeypatch.delenv("XDG_CONFIG_HOME", raising=False)
    (tmp_path / "repo").mkdir()
    monkeypatch.chdir(tmp_path / "repo")


def git(*arguments, stdin=""):
    if not shutil.which("git"):
        pytest.skip("git is not installed")
    done = subprocess.run(
        ["git", *arguments], input=stdin.encode(), capture_output=True, check=True
    )
    return done.stdout.decode().split("\0")[:-1]


def unignored(path="."):
    listed = git("ls-files", "-z", "--others", "--exclude-standard", "--", path)
    return {each for each in listed if "/." not in f"/{each}"}


def walked(path="."):
    return {file.path for file in Walker().walk([path]) if not file.omission}


def pattern(rng, levels=LEVELS):
    body = "/".join(rng.choices(levels, k=rng.choice([1, 1, 1, 2, 2, 3])))
    return rng.choice(["", "", "", "/"]) + body + rng.choice(["", "", "", "/"])


def random_trees(rng, count, rule_file, line):
    files = {}
    for number in range(count):
        folders = [[f"t{number}", *rng.choices(FOLDERS, k=rng.randrange(4))] for _ in range(6)]
        for folder in folders:
            files |= {"/".join([*folder, name]): "" for name in rng.sample(FILES, 3)}
        for folder in [folders[0][:1], *(each[: rng.randint(1, 2)] for each in folders[:2])]:
            lines = [line() for _ in range(rng.randint(1, 6))]
            files["/".join([*folder, rule_file])] = rng.choice(["\n", "\r\n"]).join(lines)
    write_files(Path(), files)
    return [name for name in files if not name.endswith(rule_file)]


def test_random_ignore_files_agree_with_git():
    rng = random.Random(0)
    git("init")
    files = random_trees(
        rng,
        ROUNDS,
        ".gitignore",
        lambda: rng.choice(["", "", "!"]) + pattern(rng) + rng.choice(["", "", "", "  "]),
    )
    expected = unignored()
    assert 0.3 < len(expected) / len(files) < 0.9
    assert walked() == expected


def test_random_attributes_agree_with_git():
    rng = random.Random(0)
    git("init")
    levels = [each for each in LEVELS if " " not in each]
    settings = "linguist-generated linguist-vendored=true -linguist-generated !linguist-vendored "
    settings = (settings + "linguist-generated=false text").split()
    files = random_trees(
        rng,
        ROUNDS // 2,
        ".gitattributes",
        lambda: " ".join([pattern(rng, levels), *rng.sample(settings, 2)]),
    )
    marks = "linguist-generated", "linguist-vendored"
    told = git("check-attr", "-z", "--stdin", *marks, stdin="\0".join(files))
    marked = {told[at] for at in range(0, len(told), 3) if told[at + 2] in ("set", "true")}
    assert 0.05 < len(marked) / len(files) < 0.9
    assert walked() == set(files) - marked


@pytest.mark.parametrize(
    ("rules", "kept"),
    [
        ({".gitignore": "*\n!*/\n!*.md"}, "a.md sub/b.md"),
        ({".gitignore": "build/**\n!build/keep.txt\nsub"}, "a.md build/keep.txt"),
        ({".gitignore": "\ufeffbuild/\n!build/keep.txt"}, "a.md sub/b.md sub/c1.txt"),
        ({".git/info/exclude": "build\nc[[:digit:]].*"}, "a.md sub/b.md"),
        ({".git/info/exclude": "*.*", ".gitignore": "!b.md"}, "sub/b.md"),
        ({"../home/.config/git/ignore": "*.txt"}, "a.md sub/b.md"),
        ({"../home/.gitconfig": "[core]\n\texcludesFile = ~/i", "../home/i": "*/"}, "a.md"),
        (
            {"../home/.gitconfig": "[core]\nignoreCase = true", ".gitignore": "*.TXT"},
            "a.md sub/b.md",
        ),
    ],
)
def test_each_source_of_rules(rules, kept):
    git("init")
    names = "a.md sub/b.md sub/c1.txt build/keep.txt build/x/d.txt".split()
    write_files(Path(), dict.fromkeys(names, "") | rules)
    assert walked() == unignored() == set(kept.split())


@pytest.mark.parametrize(
    "config",
    [
        "[core]\n# excludesFile = ~/md\n\t; ignoreCase = true",
        "[core]\nexcludesFile = ~/md\n#excludesFile = ~/txt",
        "[core]\neditor = vi # excludesFile = ~/md",
        '[core]\neditor = "vi excludesFile = ~/md"',
        "[core]\npager = less \\\n excludesFile = ~/md",
        "[core]\n# [user]\nexcludesFile = ~/md ; the notes",
        "#[core]\n[user]\nexcludesFile = ~/md",
        '[core "other"]\nexcludesFile = ~/md',
        '[CORE] EXCLUDESFILE\t=\t"~/with #" \r\n',
        "[core]\nexcludesFile = ~/m\\\nd\n[core]\nignoreCase",
        "[core]\nexcludesFile = ~/md\nexcludesFile =\nignoreCase = 2",
        "[core]\nignoreCase = yes\nignoreCase = off",
    ],
)
def test_the_configuration_is_read_as_git_reads_it(config):
    lists = {"../home/md": "*.md", "../home/txt": "*.txt", "../home/with #": "b.*"}
    git("init")
    files = dict.fromkeys(["a.md", "b.txt", "c.log"], "") | {".gitignore": "*.LOG"}
    write_files(Path(), files | lists | {"../home/.gitconfig": config})
    assert walked() == unignored()


def test_a_further_work_tree_and_a_nested_repository():
    git("init")
    git("-c", "user.name=a", "-c", "user.email=a@b", "commit", "--allow-empty", "-m", "a")
    git("worktree", "add", "../second")
    write_files(Path(), {".git/info/exclude": "*.txt"})
    os.chdir(write_files(Path("../second"), dict.fromkeys(["d/a.txt", "d/b.md", "n/c.txt"], "")))
    assert walked("d") == unignored("d") == {"d/b.md"}
    git("init", "n")
    assert walked() == {"d/b.md", "n/c.txt"}


@pytest.mark.parametrize("ignore", ["build/", "build/**", "/build/*", "out", "build/*\n!.gitkeep"])
def test_naming_an_ignored_folder_keeps_the_other_patterns(vo, ignore):
    top = "out/build" if ignore == "out" else "build"
    files = dict.fromkeys(
        [f"{top}/{name}" for name in ("a.md", "b.log", "c/d.md", ".gitkeep")], "a"
    )
    write_files(Path(), files | {".git/HEAD": "", ".gitignore": f"*.log\n{ignore}"})
    assert list(outcome(vo, top).read) == [f"{top}/a.md", f"{top}/c/d.md"]
    assert not outcome(vo, ".").read


def test_a_list_of_what_to_keep_holds_in_a_named_folder(vo):
    files = dict.fromkeys([".git/HEAD", "docs/a.md", "docs/b.txt"], "a")
    write_files(Path(), files | {".gitignore": "*\n!*/\n!*.md"})
    assert list(outcome(vo, "docs").read) == ["docs/a.md"]


def test_deep_trees_and_many_stars():
    folder, name = "d/" * 300, "a" * 200
    rules = "**/d/" * 30 + "x\n" + "*a" * 40 + "b"
    write_files(Path(), {".gitignore": rules, f"{folder}x": "", folder + name: "", f"{name}b": ""})
    assert walked() == {folder + name}
