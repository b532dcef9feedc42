"""voyage-tok chat, and the examples."""

import json
import re
import subprocess
import sys

import pytest

from voyage_tok.cli import main

from ..support.wheels import ROOT
from .samples import ARGUMENTS, HELLO, RAW_TOOL, with_call

REQUEST = {"messages": with_call(json.dumps(ARGUMENTS), content=None), "tools": [RAW_TOOL]}
LINE = json.dumps({"messages": HELLO, "temperature": 0})


@pytest.fixture
def run(tmp_path, folder, capsys):
    def run(content, *options, model=folder):
        text = content if isinstance(content, str | bytes) else json.dumps(content, indent=2)
        (tmp_path / "input").write_bytes(text.encode() if isinstance(text, str) else text)
        chosen = ["-m", str(model)] if model else []
        status = main(["chat", str(tmp_path / "input"), *chosen, *options])
        return status, *capsys.readouterr()

    return run


def totals(output):
    return [json.loads(line)["total"] for line in output.splitlines()]


def test_a_request_as_json(run, chat, folder):
    count = chat.count(with_call(), [RAW_TOOL], add_generation_prompt=True)
    status, output, errors = run(REQUEST, "--json")
    roles = ["system", "user", "assistant", "tool"]
    assert (status, errors) == (0, "")
    assert json.loads(output) == {
        "model": str(folder),
        "total": count.total,
        "messages": [{"role": r, "tokens": n} for r, n in zip(roles, count.messages, strict=True)],
        "tools": [{"name": "book", "tokens": count.tools[0]}],
        "overhead": count.overhead,
    }


def test_a_request_as_a_table(run, chat):
    count = chat.count(with_call(), [RAW_TOOL], add_generation_prompt=True)
    output = run(REQUEST)[1]
    assert re.search(rf"assistant +get_temperature\(\) +{count.messages[2]} ", output)
    assert re.search(rf"tool definition +book +{count.tools[0]} ", output)
    assert output.split()[-2:] == ["total", str(count.total)]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (HELLO, [9]),
        ({"messages": HELLO, "add_generation_prompt": False}, [6]),
        ({"messages": [*HELLO, {"role": "assistant", "content": "Hi"}]}, [12]),
        ({"custom_id": "1", "body": {"messages": HELLO}}, [9]),
        ([{"messages": HELLO}] * 2, [9, 9]),
        (f"[\n{LINE},\n{LINE}\n]", [9, 9]),
        (f"\ufeff{LINE}\r\n\r\n\ufeff{LINE}\r{LINE}", [9, 9, 9]),
        (f"{LINE}\n{LINE}".encode("utf-16"), [9, 9]),
        (
            {
                "messages": HELLO,
                "chat_template": "{{ messages[0].content }}{{ a }}{{ reasoning_effort }}",
                "reasoning_effort": " low",
                "extra_body": {"chat_template_kwargs": {"a": " there"}},
            },
            [3],
        ),
    ],
)
def test_forms_of_input(run, content, expected):
    status, output, _ = run(content, "--json")
    assert (status, totals(output)) == (0, expected)


def test_a_request_alone_in_an_array_has_its_number(run):
    assert json.loads(run([REQUEST], "--json")[1])["request"] == 1


def test_a_log_goes_on_past_bad_lines(run):
    lines = [LINE[:20], LINE, "", "[" * 100_000, '{"messages": [1]}', json.dumps(REQUEST), "7"]
    status, output, errors = run("\n".join(lines), "--json")
    assert status == 1
    assert [json.loads(line)["line"] for line in output.splitlines()] == [2, 6]
    assert re.findall(r"voyage-tok: line (\d)", errors) == ["1", "4", "5", "7"]
    assert "nested too deeply" in errors
    table = run("\n".join(lines))[1]
    assert re.search(rf"2 requests .* {sum(totals(output))}\n\ntool +tokens\nbook ", table)


def test_each_request_can_name_its_model(run, folder):
    names = [str(folder), "gpt-4o", None, str(folder.parent)]
    log = "\n".join(json.dumps({"model": name, "messages": HELLO}) for name in names)
    status, output, errors = run(log, "--json", model=None)
    assert (status, totals(output)) == (1, [9])
    assert re.search(r"line 2: .*'gpt-4o'.*\n.*line 3: .*no model.*\n.*line 4: .*tokenizer", errors)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (" \n", "is empty"),
        ('{\n\n"messages": [\n}', "line 4 column 1"),
        ({"prompt": "Hi"}, "not a chat request"),
        ({"messages": HELLO, "functions": [{}]}, "sets functions"),
        ({"messages": HELLO, "system": "Be brief."}, "sets system"),
        ({"messages": HELLO, "truncation": "auto"}, "sets truncation"),
        ({"messages": HELLO, "add_generation_prompt": "false"}, "not true or false"),
        ({"messages": HELLO, "continue_final_message": "false"}, "no text in 'false'"),
        ({"messages": HELLO, "chat_template_kwargs": {"messages": 1}}, "can't set messages"),
        ({"messages": HELLO, "chat_template_kwargs": [1]}, "Make it an object"),
        ({**REQUEST, "chat_template": "{{ messages[0].content }}"}, "ignores tools"),
        (LINE.replace("Hello", "é").encode("latin-1"), "--encoding"),
    ],
)
def test_a_request_that_cannot_be_counted(run, content, message):
    status, output, errors = run(content)
    assert (status, output) == (1, "")
    assert message in errors


def test_users_text_stays_text(run):
    escape = "\x1b]0;title\x07"
    request = {"messages": [{"role": escape, "content": escape}], "tools": [{"name": escape}]}
    failing = request | {"chat_template": "{{ raise_exception(messages[0].content) }}"}
    for content in (request, [request, failing]):
        _, output, errors = run(content)
        assert "\\x1b" in output
        assert "\x1b" not in output + errors


def test_standard_input(folder):
    command = [sys.executable, "-m", "voyage_tok", "chat", "-", "-m", folder, "--json"]
    result = subprocess.run(command, input=LINE, capture_output=True, text=True)
    assert (totals(result.stdout), result.stderr) == ([9], "")


def test_the_example_request(run):
    status, output, _ = run((ROOT / "examples/chat_request.json").read_bytes(), "--json")
    assert (status, len(json.loads(output)["messages"])) == (0, 4)


@pytest.mark.parametrize("local", [True, pytest.param(False, marks=pytest.mark.network)])
def test_the_weather_example(folder, local):
    command = [sys.executable, ROOT / "examples/weather_tools.py", *[folder] * local]
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    turns = [list(map(int, re.findall(r"\d+", line))) for line in re.findall("Turn.*", output)]
    assert [turn[0] for turn in turns] == [1, 2]
    assert all(total == sum(shares) for _, total, *shares in turns)
    assert turns[0][1] < turns[1][1]
    assert "returned 22.0" in output
