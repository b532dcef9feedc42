"""Azure's blobs, against Azurite on loopback."""

import base64
import os
import re
import shutil
import subprocess

import fsspec
import pytest

from ..support.finding import outcome
from .test_buckets import ODD_KEYS, texts_of, under

AZURITE = shutil.which("azurite-blob")
pytestmark = pytest.mark.skipif(not AZURITE, reason="it needs azurite-blob on the PATH, and adlfs")
KEY = base64.b64encode(b"dummy").decode()


@pytest.fixture
def container(monkeypatch):
    pytest.importorskip("adlfs")
    from azure.storage.blob import BlobServiceClient

    options = "--disableTelemetry --skipApiVersionCheck --inMemoryPersistence --silent --blobPort 0"
    with subprocess.Popen(
        [AZURITE, *options.split()],
        env=os.environ | {"AZURITE_ACCOUNTS": f"test:{KEY}"},
        stdout=subprocess.PIPE,
        text=True,
    ) as server:
        try:
            url = next(found[0] for line in server.stdout if (found := re.search(r"http\S+", line)))
            connection = f"AccountName=test;AccountKey={KEY};BlobEndpoint={url}/test"
            monkeypatch.setitem(fsspec.config.conf, "abfs", {"connection_string": connection})
            with BlobServiceClient.from_connection_string(connection) as service:
                yield service.create_container("box")
        finally:
            server.terminate()


def test_every_key_is_read(vo, container):
    objects = texts_of(key for key in ODD_KEYS if key.startswith("d/"))
    for key, text in (objects | dict.fromkeys(["d/", "d/sub/"], "")).items():
        container.upload_blob(key, text)
    for options in {}, {"exclude": "*.tmp"}:
        files, _, failed, *_ = outcome(vo, "az://box/d", **options)
        assert (files, failed) == (under("az://box", objects), {})
    assert list(outcome(vo, "az://box/d/both")[0]) == ["az://box/d/both", "az://box/d/both/e.md"]
