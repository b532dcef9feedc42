"""Where a ledger is, from what the user passed."""

import os
import re
from pathlib import Path

from ..error import InvalidRequestError
from ..wire.child import run_settings

# A PostgreSQL URL, a file's real path, or None for memory.
Location = str | Path | None


def locate(ledger: object) -> Location:
    """The ledger's location. Under `run --mock` that is a stand-in, which the run throws away."""
    if ledger is None:
        return None
    location, run = _parse(ledger), run_settings()
    if run and run.mock_folder:
        return Path(run.mock_folder, f"{digest(location)}.db")
    return location


def digest(location: Location) -> str:
    """A name for a location that gives no password away."""
    import hashlib

    return hashlib.sha256(os.fsencode(str(location))).hexdigest()[:32]


def _parse(ledger: object) -> str | Path:
    text = os.fspath(ledger) if isinstance(ledger, str | os.PathLike) else ""
    # SQLAlchemy's URLs also name a driver.
    if isinstance(ledger, str) and (scheme := re.match(r"\s*postgres(ql)?(\+\w+)?://", text)):
        return f"postgresql://{text[scheme.end() :].strip()}"
    # Never quoted: what looks like another kind of address may hold a password.
    if text in ("", ":memory:") or re.search(r"^\s*[\w+]{2,}:/|\b(host|dbname|password)=|\0", text):
        raise InvalidRequestError(
            "ledger is neither a file's path nor a postgresql:// URL. Pass one, such as 'spend.db'."
        )
    return Path(os.path.realpath(os.path.expanduser(text)))
