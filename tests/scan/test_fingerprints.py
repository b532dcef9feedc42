"""When a manifest's word that a file is unchanged may be taken."""

import json
import shutil

import pytest

from voyage_tok.error import InvalidRequestError

from ..support.samples import write_files
from .test_index import RELEASED_CUTS, RELEASED_FILES, WRITTEN_BY_THE_RELEASE

MODEL = "voyage-4"


def test_an_edit_at_the_end_of_a_large_file_is_a_change(vo, tmp_path):
    def write(text):
        # A field that is not sent makes it large, and yet quick to count.
        row = {"pad": "x" * 2_500_000, "text": text}
        return write_files(tmp_path / "docs", {"a.jsonl": json.dumps(row)})

    vo.scan(write("tea"), MODEL, save=tmp_path / "manifest")
    chunks = vo.chunks(write("pot"), MODEL, since=tmp_path / "manifest")
    assert [chunk.text for chunk in chunks] == ["pot"]


def test_after_an_upgrade_every_file_is_read_once_more(vo, tmp_path):
    folders = [write_files(tmp_path, RELEASED_FILES) / name for name in "ab"]
    manifest = shutil.copy(WRITTEN_BY_THE_RELEASE / f"{MODEL}.manifest", tmp_path / "manifest")
    changes = vo.scan(folders, MODEL, since=manifest, **RELEASED_CUTS).changes
    assert (changes.unchanged_files, changes.new) == (0, 0)


@pytest.mark.parametrize(
    "setting",
    [
        {"input_type": "document"},
        {"chunk_tokens": 64},
        {"truncate": True},
        {"field": "title"},
        {"template": "{title}"},
        {"id_field": "title"},
        {"separator": ";"},
        {"header_row": 0},
        {"encoding": "cp1252"},
        {"format": "text"},
        {"namespace": "wiki"},
    ],
    ids=min,
)
def test_a_setting_that_changes_the_embeddings_is_named(vo, tmp_path, setting):
    docs = write_files(tmp_path / "docs", {"a.csv": "title,text\nTea,Pour it.\n"})
    vo.scan(docs, MODEL, save=tmp_path / "manifest")
    with pytest.raises(InvalidRequestError, match=f"{min(setting)} was"):
        vo.scan(docs, MODEL, since=tmp_path / "manifest", **setting)
