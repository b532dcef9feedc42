"""What is left of an earlier run in a batch folder that is written again."""

from voyage_tok import Meter

from ..support.samples import write_files


def test_force_leaves_no_retry_file_of_the_earlier_run(vo, tmp_path):
    """Its requests would be paid for, and then be taken for the new run's by their ids."""
    docs, out = write_files(tmp_path / "docs", {"a.md": "Green tea"}), tmp_path / "requests"
    vo.write_batch(docs, "voyage-4", out)
    (no_replies := tmp_path / "output.jsonl").touch()
    (retry_file,) = Meter().reconcile(out, no_replies).retry_files
    vo.write_batch(docs, "voyage-4", out, force=True)
    assert not retry_file.exists()
