"""Fetch the wheels whose data files the tests read, into an ignored cache."""

import subprocess
import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
CACHE = ROOT / ".cache"


def open_wheel(name, version):
    folder = CACHE / "wheels" / f"{name}-{version}"
    if not list(folder.glob("*.whl")):
        pip = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps"]
        subprocess.run([*pip, "--dest", folder, f"{name}=={version}"], check=True)
    return zipfile.ZipFile(next(folder.glob("*.whl")))
