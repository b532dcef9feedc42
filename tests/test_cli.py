import csv
import gzip
import io
import json
import re
import shlex
import signal
import subprocess
import time
from decimal import Decimal
from html.parser import HTMLParser

import pytest

from voyage_tok.cli.arguments import parse

from .support.processes import COMMAND, cli, environment, on_terminal
from .support.samples import prose, write_files

CORPUS = "examples/corpus"
HOSTILE = ["<script>alert(1)<b>.txt", "=cmd().txt", "[red]x.txt", "\x1b[31m\x07\u202e.txt"]


def test_count(vo, tmp_path):
    long = prose(400_000)
    write_files(tmp_path, {"a.txt": long, "b.gz": gzip.compress("hello world\n".encode("utf-16"))})
    assert cli("count", stdin="hello world").stdout == "2\n"
    assert cli("count").stdout == "0\n"
    done = cli("count", "a.txt", "-m", "voyage/voyage-3.5", "b.gz", cwd=tmp_path)
    assert (done.stdout, done.stderr) == (f"{vo.count_tokens(long, 'voyage-4') + 3}\n", "")


def test_tokens(tmp_path):
    text = "Photosynthesis 鱻\x1b\n"
    pieces = ["Photos", "ynthesis", " 鱻", "\x1b", "\n"]
    parsed = json.loads(cli("tokens", "--json", stdin=text).stdout)
    assert (parsed["count"], parsed["tokens"][:2], parsed["pieces"]) == (7, pieces[:2], pieces)
    assert cli("tokens", "--ids", stdin=text).stdout == " ".join(map(str, parsed["ids"])) + "\n"
    lines = cli("tokens", stdin=text).stdout.splitlines()
    assert [json.loads(line.split("\t")[0]) for line in lines] == pieces
    shown = on_terminal("tokens", write_files(tmp_path, {"a": text}) / "a")
    assert re.findall(r"\x1b\[30;48;5;\d+m(.*?)\x1b\[0m", shown) == [*pieces[:3], r"\x1b", "↵"]


def test_truncate():
    assert cli("truncate", "-n", 3, stdin="one\r\ntwo three").stdout == "one\r\ntwo"
    assert cli("truncate", stdin="word " * 999_999).stdout == ("word " * 32_000)[:-1]
    assert cli("truncate", stdin="short\n").stdout == "short\n"


def test_models():
    assert re.search(
        r"voyage-4-lite +embedding +current +32,000 +1,000,000 +0.02", cli("models").stdout
    )
    assert "docs.voyageai.com" in cli("models", "rerank-3").stdout
    assert json.loads(cli("models", "voyage-4", "--json").stdout)[0]["price"] == "0.06"


def test_the_json_report_of_format_1(tmp_path):
    files = {"a.csv": "id,text\n1,a b\n2,\n", "b.png": "", "c.txt": b"\xff"}
    done = cli(
        "estimate", ".", "--json", cwd=write_files(tmp_path, files), VOYAGE_TOK_MODEL="voyage-3"
    )
    figures = {"text_tokens": 2, "image_pixels": 0, "video_pixels": 0, "total_tokens": 2}
    figures |= {"cost": "0.00000012", "truncated_tokens": 0, "requests": 1, "exact": True}
    report = json.loads(done.stdout)
    assert report["problems"][0].pop("message").startswith("a.csv, row 3, field 'text', is empty")
    assert all(report[listed][0].pop("reason") for listed in ("skipped", "failed"))
    assert report == report | {
        "model": "voyage-3",
        "total": figures,
        "complete": False,
        "vectors": {"count": 1, "dimension": 1_024, "bytes": 4_096},
        "tables": [{"path": "a.csv", "rule": "named_column", "fields": ["text"]}],
        "files": [{"path": "a.csv"} | figures],
        "problems": [{"index": 1, "rule": "empty", "path": "a.csv", "row": 3, "record_id": None}],
        "skipped": [{"path": "b.png"}],
        "failed": [{"path": "c.txt"}],
    }
    assert (done.returncode, done.stderr) == (1, "")


def test_estimate_compares_models_on_standard_input():
    options = "--json", "--format", "jsonl", "--batch-api", "-m", "voyage-4", "-m", "voyage-4-lite"
    lines = cli("estimate", *options, stdin='{"text": "a"}\n' * 1_000).stdout.splitlines()
    assert [json.loads(line)["total"]["cost"] for line in lines] == ["0.0000402", "0.0000134"]


def test_the_report_on_a_terminal():
    shown = on_terminal("estimate", CORPUS, "-m", "voyage-multimodal-3.5", "-m", "voyage-4")
    for part in ("Counting", "Image pixels", "Least time", "Free allowance", "Costliest folders"):
        assert part in shown
    assert re.search(r"photos/cup\.jpg +\$0\.00115 .*█{23}", shown)
    assert "questions.csv, row 4, field 'text', is empty" in shown
    assert "\x1b" not in cli("estimate", CORPUS).stdout


def test_a_report_that_can_be_passed_on(vo, tmp_path):
    files = {f"bad{n}.txt": b"a" * 1_000 * n + b"\xff" for n in range(1, 4)}
    files |= {f"rows{n}.csv": "id,text\n1,a b\n" + "2,\n" * 1_500 for n in range(2)}
    files |= {"wide.csv": "tea,cup\ngreen,small\n", "a.py": "a = 1", "b.md": "b", "c.ttf": "c"}
    write_files(tmp_path / "in", files)
    models = "-m", "voyage-4", "-m", "voyage-4-lite"
    shown = cli("estimate", "in", *models, "--html", "a.html", cwd=tmp_path).stdout
    in_order = [
        "voyage-4-lite",
        "at least $",
        "(lacks 3 failed files, 6 kB)",
        "5 (20.5 kB as float32 at 1,024 dimensions, 5.12 kB at 256)",
        "Failed",
        "(and 2 more like it; see --csv)",
        "Problems",
        "(and 2,999 more like it, in 2 files)",
        "source code and the like (1 file)",
        "in/rows0.csv and 1 more table: the column named text",
        "in/wide.csv: each row whole",
        "Skipped",
    ]
    for report in shown, (tmp_path / "a.html").read_text():
        assert re.search(".*".join(map(re.escape, in_order)), report, re.DOTALL)
    assert shown.count("bad") == 1
    report = vo.scan(tmp_path / "in", "voyage-4")
    assert "at least $" in str(report) and "at least $" in report._repr_html_()
    assert "is counted by each row whole" in cli("estimate", "in", "--csv", cwd=tmp_path).stdout
    # A report that is saved beside the files is not counted with them.
    write_files(tmp_path / "in", {"report.txt": shown, "report.json": json.dumps(report.to_dict())})
    assert vo.scan(tmp_path / "in", "voyage-4").total == report.total


def test_an_approximate_report_says_so_everywhere(tmp_path):
    arguments = "estimate", CORPUS, "--allow-approximate", "--tokenizers", tmp_path
    done = cli(*arguments, "--html", tmp_path / "a.html")
    assert done.returncode == 0
    assert "approximate" in done.stdout
    assert "approximate" in (tmp_path / "a.html").read_text()
    assert json.loads(cli(*arguments, "--json").stdout)["total"]["exact"] is False
    assert ",False," in cli(*arguments, "--csv").stdout


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["estimate", CORPUS, "--budget", "1"], 0, ""),
        (["estimate", CORPUS, "--budget", "0.00001"], 3, "over the budget"),
        (["estimate", CORPUS, "--budget", "lots"], 2, "budget"),
        (["estimate", CORPUS, "-m", "voyage-4-larg"], 2, "voyage-4-large"),
        (["estimate", CORPUS, "-m", "rerank-3"], 2, "--query"),
        (["estimate", CORPUS, "--json", "--csv"], 2, "not both"),
        (["estimate", CORPUS, "--nonsense"], 2, "--nonsense"),
        (["estimate", CORPUS, "--html", "README.md/a.html"], 1, "README.md"),
        (["count", "absent.txt"], 1, "absent.txt does not exist"),
        (["count", CORPUS], 1, "directory"),
        (["count", f"{CORPUS}/photos/cup.jpg"], 1, "binary"),
        (["count", "--encoding", "klingon"], 2, "klingon"),
        (["count", "-m", "voyage-2"], 1, "voyage-tok download voyage-2"),
        (["truncate", "-n", "-1"], 2, "whole number"),
        ([], 2, "COMMAND"),
    ],
)
def test_exit_statuses(arguments, status, message):
    done = cli(*arguments)
    assert done.returncode == status
    assert message in done.stderr
    assert "Traceback" not in done.stderr


@pytest.mark.usefixtures("small_vocabulary")
def test_hostile_names_and_cells_stay_text(tmp_path):
    header = ",".join(name.removesuffix(".txt") for name in HOSTILE)
    files = dict.fromkeys(HOSTILE, "a") | {"@table.csv": f'{header}\na,"b,c,d\n'}
    write_files(tmp_path / "in", files)

    shown = on_terminal("estimate", tmp_path / "in", "--html", tmp_path / "a.html")
    assert not re.search("\x1b\\[31m\x07|\u202e", shown)
    assert r"\x1b[31m\x07\u202e.txt" in shown
    assert "[red]x.txt" in shown

    rows = list(
        csv.DictReader(io.StringIO(cli("estimate", ".", "--csv", cwd=tmp_path / "in").stdout))
    )
    assert {"'=cmd().txt", "'@table.csv"} < {row["path"] for row in rows}
    assert sum(Decimal(row["cost"] or 0) for row in rows) == Decimal("0.00000024")

    tags, text = set(), []
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.update([tag, *dict(attributes)])
    parser.handle_data = text.append
    parser.feed((tmp_path / "a.html").read_text())
    assert not tags & {"script", "link", "img", "src", "href"}
    assert all(each in "".join(text) for each in (HOSTILE[0], "limit: 32,000 tokens"))


def started(*arguments):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    variables = environment(PYTHONUNBUFFERED=None)
    # A test run in the background ignores SIGINT, and a child would inherit that.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        return subprocess.Popen([*COMMAND, *map(str, arguments)], env=variables, **pipes)
    finally:
        signal.signal(signal.SIGINT, before)


@pytest.mark.parametrize("command", ["count", "estimate", "batch"])
@pytest.mark.usefixtures("small_vocabulary")
def test_ctrl_c_ends_it_quietly(tmp_path, command):
    with started(command, *["--out", tmp_path] * (command == "batch")) as process:
        # More than a pipe holds, so the command is at work when this returns, and then waits.
        process.stdin.write(b"word " * 600_000)
        process.stdin.flush()
        time.sleep(0.5)
        process.send_signal(signal.SIGINT)
        assert (process.wait(20), process.stderr.read()) == (130, b"")
    assert list(tmp_path.iterdir()) == []


@pytest.mark.usefixtures("small_vocabulary")
def test_a_closed_pipe_ends_it_quietly(tmp_path):
    with started("tokens", write_files(tmp_path, {"a": prose(50_000)}) / "a") as process:
        process.stdout.readline()
        process.stdout.close()
        assert (process.wait(20), process.stderr.read()) == (141, b"")


@pytest.mark.parametrize("table", ['{"id": 1, "text": "a b"}', "id;text\n1;a b"])
def test_a_field_makes_standard_input_a_table(table):
    done = cli("estimate", "--field", "text", "--json", stdin=table)
    assert json.loads(done.stdout)["total"]["total_tokens"] == 2


def test_the_page_is_never_an_input(tmp_path):
    write_files(tmp_path, {"a.txt": "a"})
    assert cli("estimate", "a.txt", "--html", "a.txt", cwd=tmp_path).returncode == 2
    runs = [cli("estimate", ".", "--html", "b.html", "--json", cwd=tmp_path) for _ in range(2)]
    assert [json.loads(run.stdout)["total"]["total_tokens"] for run in runs] == [1, 1]


def test_wildcards_that_the_shell_left_are_expanded(tmp_path):
    write_files(tmp_path, {"a.md": "a b", "sub/b.md": "c", "[d].txt": "d", "d.txt": "x y z"})
    assert cli("count", "**/*.md", "[d].txt", cwd=tmp_path).stdout == "4\n"


def test_every_help_ends_with_examples_that_parse(capsys):
    def help_of(*command):
        with pytest.raises(SystemExit, match="0"):
            parse([*command, "--help"])
        return capsys.readouterr().out

    def examples_in(text):
        lines = text.rpartition("\nexamples:\n")[2].splitlines()
        return [words for line in lines if (words := shlex.split(line, comments=True))]

    overview = help_of()
    commands = re.findall(r"^    (\w+) ", overview, re.MULTILINE)
    assert {"estimate", "download"} < set(commands)
    for command in commands:
        examples = examples_in(help_of(command))
        assert [(words[0], parse(words[1:]).command) for words in examples] == [
            ("voyage-tok", command)
        ] * 2
    assert [parse(words[1:]).command for words in examples_in(overview)] == ["estimate", "run"]


@pytest.mark.parametrize(
    "words", ["usage a.db --catalog a.toml", "models --tokenizers a", "serve --timeout 5"]
)
def test_an_option_that_would_do_nothing_is_refused(words, capsys):
    with pytest.raises(SystemExit, match="2"):
        parse(words.split())
    assert "unrecognized arguments" in capsys.readouterr().err


def test_an_unknown_option_gets_the_nearest_name(capsys):
    with pytest.raises(SystemExit, match="2"):
        parse(["estimate", "docs", "--chunk-size", "512"])
    assert capsys.readouterr().err.endswith("Did you mean --chunk-tokens?\n")
