"""Release 0.2.0, from this repository's history, for the tests of what it wrote."""

import functools
import io
import subprocess
import tarfile

import pytest

from ..support.wheels import CACHE, ROOT

COMMIT = "7e84fe1"


@functools.cache
def folder():
    """A folder from which `import voyage_tok` gives the release."""
    done = subprocess.run(["git", "archive", COMMIT, "voyage_tok"], cwd=ROOT, capture_output=True)
    if done.returncode:
        pytest.skip("this needs the repository's history")
    with tarfile.open(fileobj=io.BytesIO(done.stdout)) as archive:
        archive.extractall(CACHE / f"ledger-{COMMIT}", filter="data")
    return CACHE / f"ledger-{COMMIT}"
