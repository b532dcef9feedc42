import json

import pytest

from ..support.processes import cli
from ..support.samples import prose, write_files


def requests(folder):
    files = sorted(folder.glob("*.jsonl"))
    return [list(map(json.loads, path.read_bytes().splitlines())) for path in files]


def test_jobs_keep_to_the_limits_and_map_back_to_rows(vo, tmp_path):
    rows = [f"row {n}" for n in range(100_500)]
    rows[7] = ""
    long = prose(40_000)
    lines = "\n".join(json.dumps({"text": text}) for text in rows)
    write_files(tmp_path, {"in/a.md": long, "in/b.jsonl": lines})
    done = cli("batch", "in", "--out", "out", "--input-type", "document", cwd=tmp_path)
    assert done.returncode == 0
    assert "b.jsonl, line 8" in done.stdout

    jobs = requests(tmp_path / "out")
    assert [sum(len(line["body"]["input"]) for line in job) <= 100_000 for job in jobs] == [
        True
    ] * 2
    mapped = json.loads((tmp_path / "out/map.json").read_text())
    assert (mapped["format"], mapped["model"], mapped["input_type"]) == (1, "voyage-4", "document")
    pieces, sent = [], 0
    for line in jobs[0] + jobs[1]:
        texts, sources = line["body"]["input"], mapped["requests"].pop(line["custom_id"])
        estimate = vo.estimate(texts, "voyage-4", input_type="document", truncation=False)
        assert (list(line["body"]), estimate.requests, estimate.problems) == (["input"], 1, ())
        for text, source in zip(texts, sources, strict=True):
            if source["path"] == "in/a.md":
                assert source["piece"] == len(pieces)
                pieces.append(text)
            else:
                assert text == rows[source["row"] - 1]
                sent += 1
    assert ("".join(pieces), sent, mapped["requests"]) == (long, 100_499, {})


@pytest.mark.parametrize(
    ("options", "body"),
    [
        (["-m", "rerank-3", "--query", "q"], {"query": "q", "documents": ["a b c"]}),
        (["-m", "voyage-context-4", "--chunk-tokens", 2], {"inputs": [["a b", " c"]]}),
    ],
)
def test_each_endpoints_body(tmp_path, options, body):
    assert cli("batch", "--out", tmp_path, *options, stdin="a b c").returncode == 0
    assert requests(tmp_path) == [[{"custom_id": "request-0000001", "body": body}]]


def test_a_file_that_fails_late_sends_nothing(tmp_path):
    write_files(tmp_path, {"a.txt": b"word " * 900_000 + b"\xff", "b.txt": "b"})
    assert cli("batch", ".", "--out", "out", cwd=tmp_path).returncode == 1
    assert [line["body"] for line in requests(tmp_path / "out")[0]] == [{"input": ["b"]}]


def test_nothing_is_overwritten_unasked(tmp_path):
    write_files(tmp_path, {"a.txt": "a", "out/batch-0002.jsonl": "old", "out/notes.txt": "mine"})
    refused = cli("batch", ".", "--out", "out", cwd=tmp_path)
    assert (refused.returncode, (tmp_path / "out/batch-0002.jsonl").read_text()) == (2, "old")
    assert "--force" in refused.stderr
    assert cli("batch", ".", "--out", "out", "--force", cwd=tmp_path).returncode == 0
    left = sorted(path.name for path in (tmp_path / "out").iterdir())
    assert left == ["batch-0001.jsonl", "manifest", "map.json", "notes.txt"]
    assert requests(tmp_path / "out")[0][0]["body"] == {"input": ["a"]}


def test_the_batch_api_takes_no_multimodal_model(tmp_path):
    done = cli("batch", "--out", tmp_path, "-m", "voyage-multimodal-3.5", stdin="a")
    assert (done.returncode, list(tmp_path.iterdir())) == (2, [])


def test_force_replaces_only_our_own_files_and_only_with_something(tmp_path):
    mine = {"batch-0001-output.jsonl": "paid", "batch-2024.jsonl": '{"text": "a"}'}
    write_files(tmp_path, mine)
    options = "--out", ".", "--force"
    assert "is an input" in cli("batch", "batch-2024.jsonl", *options, cwd=tmp_path).stderr
    assert "nothing to send" in cli("batch", "typo", *options, cwd=tmp_path).stderr
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == mine
    assert cli("batch", *options, cwd=tmp_path, stdin="a").returncode == 0
    assert (tmp_path / "batch-0001-output.jsonl").read_text() == "paid"
