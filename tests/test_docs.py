"""The examples in the README and the docs run, and their links lead somewhere."""

import doctest
import re
import shlex
import shutil
import sys

import pytest

import voyage_tok

from .support.processes import COMMAND, python, run
from .support.wheels import ROOT

NEEDS_THE_HUB = {"chat.md"}
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]


def pages_with(language):
    return [
        pytest.param(
            blocks, id=page.name, marks=[pytest.mark.network] * (page.name in NEEDS_THE_HUB)
        )
        for page in PAGES
        if (blocks := re.findall(rf"```{language}\n(.*?)```", page.read_text("utf-8"), re.DOTALL))
    ]


def runnable(script):
    script = script.replace("-- python ", f"-- {shlex.quote(sys.executable)} ")
    return script.replace("voyage-tok ", shlex.join(COMMAND) + " ")


@pytest.fixture
def clone(tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    return tmp_path


@pytest.mark.parametrize("blocks", pages_with("python"))
def test_python_examples(clone, blocks):
    assert python("\n".join([*blocks, "print('ran')"]), cwd=clone).endswith("ran\n")


@pytest.mark.parametrize("blocks", pages_with("sh"))
def test_commands(clone, blocks):
    """Blocks marked `console` need a network, a cluster or an install, and are tested elsewhere."""
    lines = [
        line.partition("pip install . && ")[2] or line for line in "".join(blocks).splitlines()
    ]
    done = run(["bash", "-e", "-o", "pipefail", "-c", runnable("\n".join(lines))], cwd=clone)
    # Only the bill of `run` belongs on standard error.
    assert (done.returncode, done.stderr.partition("Voyage would bill")[0].strip()) == (0, "")
    assert done.stdout


@pytest.mark.parametrize("blocks", pages_with("pycon"))
def test_python_transcripts(clone, blocks):
    (clone / "page.txt").write_text("\n".join(blocks), "utf-8")
    done = run([sys.executable, "-m", "doctest", "-o", "ELLIPSIS", "page.txt"], cwd=clone)
    assert (done.returncode, done.stdout) == (0, "")


@pytest.mark.parametrize("blocks", pages_with("shell-session"))
def test_commands_print_what_is_shown(clone, blocks):
    for block in blocks:
        command, _, shown = block.removeprefix("$ ").partition("\n")
        printed = run(["bash", "-c", f"{runnable(command)} 2>&1"], cwd=clone).stdout
        assert doctest.OutputChecker().check_output(shown, printed, doctest.ELLIPSIS), printed


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [
                re.sub(r"[`,]", "", each).lower().replace(" ", "-") for each in headings
            ]


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text("utf-8")
    assert [page.name for page in PAGES[2:] if f"(docs/{page.name})" not in readme] == []


def test_the_reference_has_every_public_name_and_no_other():
    reference = (ROOT / "docs/reference.md").read_text("utf-8")
    others = reference.partition("## Other names")[2].partition("## ")[0]
    listed = re.findall(r"^## `(\w+)`", reference, re.MULTILINE)
    for first_cell in re.findall(r"^\| ([^|]*)", others, re.MULTILINE):
        listed += re.findall(r"`(\w+)`", first_cell)
    assert sorted(listed) == voyage_tok.__all__
    for name in voyage_tok.__all__:
        kind = getattr(voyage_tok, name)
        members = (
            {*vars(kind), *getattr(kind, "__annotations__", ())} if isinstance(kind, type) else ()
        )
        if f"## `{name}`" in reference:
            assert [
                m for m in members if m[0] != "_" and not re.search(rf"`\.?{m}\b", reference)
            ] == []
