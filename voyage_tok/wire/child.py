"""What `voyage-tok run` tells the Python processes of its command, and how they act on it."""

from __future__ import annotations

import json
import os
import sys
from typing import Any, NamedTuple

from . import patching
from .relay import Relay

VARIABLE = "VOYAGE_TOK_RUN"
# On PYTHONPATH, its sitecustomize has every Python process call `join`.
STARTUP_FOLDER = os.path.join(os.path.dirname(os.path.abspath(__file__)), "startup")
# Noted on `sys`, since the process may hold two copies of this package.
_JOINED = "_voyage_tok_has_joined"


class RunSettings(NamedTuple):
    """The settings of a run, as JSON in an environment variable.

    Attributes:
        url, models, keeps_timeout: As for `Relay`.
        mock_folder: With the mock, where a program's ledgers go in place of their real locations.
        ledger: A digest of the location of the run's own ledger, if it has one.
    """

    url: str
    models: list[str]
    keeps_timeout: bool
    mock_folder: str | None
    ledger: str | None


def run_settings() -> RunSettings | None:
    """The settings of the run that this process is part of, if any."""
    text = os.environ.get(VARIABLE)
    return RunSettings(*json.loads(text)) if text else None


def with_startup(environment: Any, settings: str) -> dict[Any, Any]:
    """A copy of an environment, in which every Python process joins the run."""
    variables = {os.fsdecode(name): os.fsdecode(value) for name, value in environment.items()}
    path = variables.get("PYTHONPATH", "")
    if path.partition(os.pathsep)[0] != STARTUP_FOLDER:
        variables["PYTHONPATH"] = os.pathsep.join(filter(None, [STARTUP_FOLDER, path]))
    return {VARIABLE: settings, **variables}


def join() -> None:
    """Send this process's requests to the run's server, and those of its children too."""
    settings = run_settings()
    if settings is None or hasattr(sys, _JOINED):
        return
    setattr(sys, _JOINED, True)
    is_mock = settings.mock_folder is not None
    Relay(settings.url, settings.models, is_mock, settings.keeps_timeout).start()
    _keep_in_children(os.environ[VARIABLE])
    if is_mock:
        sys.addaudithook(_refuse_older_meter)


def _keep_in_children(settings: str) -> None:
    """A child that is given an environment of its own would otherwise send unseen."""
    import subprocess

    def adapted(original: Any) -> Any:
        def initialize(process: Any, *arguments: Any, **options: Any) -> None:
            given = options.get("env")
            environment = os.environ if given is None else given
            if (joined := with_startup(environment, settings)) != environment:
                options["env"] = joined
            original(process, *arguments, **options)

        return initialize

    patching.wrap(subprocess.Popen, "__init__", adapted)


def _refuse_older_meter(event: str, arguments: tuple[Any, ...]) -> None:
    if event == "import" and arguments[0] == "voyage_tok.metering.receipts":
        raise ImportError(
            "This environment has voyage-tok 0.2.0, whose Meter would write the mock's spend to "
            "a real ledger. Upgrade it."
        )
