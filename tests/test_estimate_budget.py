"""The budget of `voyage-tok estimate`, with several models."""

import pytest

from voyage_tok.cli import main

MODELS = "voyage-4", "voyage-4-large"


@pytest.mark.parametrize(("first", "second"), [MODELS, MODELS[::-1]])
def test_any_model_that_is_over_the_budget_gives_status_3(tmp_path, tokenizers_dir, first, second):
    """The one token costs $0.00000006 and $0.00000012."""
    (path := tmp_path / "a.md").write_text("word")
    command = [
        "estimate",
        str(path),
        "--tokenizers",
        str(tokenizers_dir),
        "-m",
        first,
        "-m",
        second,
    ]
    statuses = [
        main([*command, "--json", "--budget", most]) for most in ("0.00000011", "0.00000012")
    ]
    assert statuses == [3, 0]
