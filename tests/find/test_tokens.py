"""API tokens, which must not leave a scan. Those here are random, and were never issued."""

import json
import random
import string
from pathlib import Path

import pytest

from voyage_tok.find.keys import token_prefix

from ..support.finding import MODEL, outcome, zip_bytes
from ..support.samples import prose, write_files

LETTERS = string.ascii_letters + string.digits
FORMS = {
    "pa-": (43, LETTERS + "-_"),
    "al-": (43, LETTERS + "-_"),
    "sk-": (48, LETTERS),
    "sk-proj-": (156, LETTERS + "-_"),
    "sk-ant-api03-": (95, LETTERS + "-_"),
    "AKIA": (16, string.ascii_uppercase + "234567"),
    "AIza": (35, LETTERS + "-_"),
    "ghp_": (36, LETTERS),
    "github_pat_": (82, LETTERS + "_"),
    "glpat-": (20, LETTERS + "-_"),
    "hf_": (34, string.ascii_letters),
    "pypi-AgE": (150, LETTERS + "-_"),
    "xoxb-8052617493-": (37, LETTERS),
    "sk_live_": (99, LETTERS),
}


def token(prefix, seed=0):
    length, letters = FORMS[prefix]
    return prefix + "".join(random.Random(seed).choices(letters, k=length))


@pytest.mark.parametrize("prefix", FORMS)
def test_tokens_are_found_wherever_they_stand(prefix):
    settings = ["{}", 'KEY = "{}"', "Bearer {}.", "?key={}&a=1", r"keys:\n{}\n", "密钥{}", "`{}`"]
    settings += ["${{KEY:-{}}}", "+{}", "diff\n-{}", "*{}*"]
    for seed in range(300):
        text = settings[seed % len(settings)].format(token(prefix, seed))
        assert prefix.startswith(token_prefix(text) or "?"), text


@pytest.mark.parametrize(
    "text",
    [
        "AKIA" + "IOSFODNN7EXAMPLE",
        "ghp_" + "x" * 36,
        "hf_" + "X" * 34,
        "pa-YOUR_VOYAGE_API_KEY_GOES_HERE_AND_NO_WHERE_",
        "al-jazeera-reports-on-the-vote-for-a-new-mayor",
        "al-Qaeda_in_the_Arabian_Peninsula_and_Its_Rise",
        "pa-2024-01-05-senate-vote-on-the-state-budgets",
        "hf_hub_download_with_a_very_long_name_indeed",
        f"https://a.test/b?X-Amz-Credential={token('AKIA')}%2F2026",
        f"https://a.test/b?AWSAccessKeyId={token('AKIA')}&Expires=1",
        f"Zm9v{token('AIza')}",
        f"spa{token('pa-')[2:]}",
        token("pa-") + "0",
    ],
)
def test_placeholders_and_look_alikes_are_no_tokens(text):
    assert token_prefix(f"See {text} here.") is None


def test_a_file_with_a_token_is_not_sent(vo, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    key = token("pa-")
    files = {
        "settings.py": f'VOYAGE_API_KEY = "{key}"',
        "rows.jsonl": json.dumps({"text": f"Mine is\n{token('ghp_')}"}),
        "all.zip": zip_bytes({"a.md": token("AKIA")}),
        "large.txt": "a " * 600_000 + key,
        "other-field.jsonl": json.dumps({"text": "tea", "key": key}),
        "README.md": f"Set VOYAGE_API_KEY=pa-... first. {prose(20)}",
    }
    got = outcome(vo, write_files(Path("d"), files))
    assert list(got.read) == ["d/README.md", "d/other-field.jsonl"]
    assert list(got.failed) == ["d/large.txt"]
    assert got.skipped["d/settings.py"].startswith("holds an API key that starts with 'pa-'.")
    vo.write_batch("d", MODEL, "out")
    assert not any(key.encode() in path.read_bytes() for path in Path("out").iterdir())
    assert key in outcome(vo, "d/settings.py").read["d/settings.py"]
    assert list(outcome(vo, "d", include="settings.py").read) == ["d/settings.py"]
