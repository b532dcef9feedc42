"""Start a command so that its Voyage traffic comes to our server, and wait for it."""

import json
import os
import signal
import subprocess
import threading
import urllib.request
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress

from ..error import InvalidRequestError
from ..wire import child

# The names that programs commonly read. litellm reads the second.
_URL_VARIABLES = ("VOYAGE_BASE_URL", "VOYAGE_API_BASE")
_KEY_VARIABLES = ("VOYAGE_API_KEY", "VOYAGEAI_API_KEY", "VOYAGE_AI_API_KEY", "VOYAGE_AI_TOKEN")
_DUMMY_KEY = "pa-voyage-tok-mock"
_VOYAGE_HOSTS = "voyageai.com,.voyageai.com,ai.mongodb.com,.ai.mongodb.com"
# Python reads this name in any letter case, and other languages only in lower or upper case. So
# their traffic stays as it is: not all of their clients can use a proxy that only tunnels.
_PYTHONS_PROXY = "Https_Proxy"
# A terminal sends the first two to the command by itself.
_KEYBOARD_SIGNALS = ("SIGINT", "SIGQUIT")
_SIGNALS = (*_KEYBOARD_SIGNALS, "SIGTERM", "SIGHUP", "SIGUSR1", "SIGUSR2")


def own_base_url(environment: Mapping[str, str]) -> str | None:
    """The base URL that an environment names, if it does."""
    return next(filter(None, map(environment.get, _URL_VARIABLES)), None)


def launch(
    command: Sequence[str], settings: child.RunSettings, has_upstream: bool, fence: str | None
) -> int:
    """Run the command to its end, and give its status as a shell would.

    `fence` is the URL of a proxy for Python's HTTPS, which is used if the machine has no other.
    """
    if isinstance(command, str) or not command:
        raise InvalidRequestError("Pass the command as a list, such as ['python', 'index.py'].")
    try:
        # The command also gets any other descriptor that we were given, as for <(...).
        process = subprocess.Popen(
            command, env=_environment(settings, has_upstream, fence), close_fds=False
        )
    except OSError as error:
        raise InvalidRequestError(
            f"{command[0]} can't be run ({error.strerror}). Name a program, as in: python index.py"
        ) from error
    with process, _signals_passed_to(process):
        status = process.wait()
    return status if status >= 0 else 128 - status


def _environment(
    settings: child.RunSettings, has_upstream: bool, fence: str | None
) -> dict[str, str]:
    text = json.dumps(settings)
    variables = child.with_startup(os.environ, text) | {child.VARIABLE: text}
    variables["VOYAGE_TOK_BASE_URL"] = settings.url
    # Otherwise these would hide a gateway in the program's .env file, and its key go to Voyage.
    if settings.mock_folder or has_upstream or own_base_url(variables):
        variables |= dict.fromkeys(_URL_VARIABLES, settings.url)
    if settings.mock_folder:
        variables |= dict.fromkeys(_KEY_VARIABLES, _DUMMY_KEY)
        variables.pop("VOYAGE_API_KEY_PATH", None)
    proxies, direct = urllib.request.getproxies(), "127.0.0.1"
    if fence and proxies.keys().isdisjoint(["https", "all"]):
        variables[_PYTHONS_PROXY] = fence
    elif fence:
        # Then a library that we don't know looks the name up itself, and is stopped there.
        direct += f",{_VOYAGE_HOSTS}"
    already = variables.get("no_proxy") or variables.get("NO_PROXY")
    if already != "*" and any(name.lower().endswith("_proxy") for name in os.environ):
        direct = f"{already},{direct}" if already else direct
        variables |= {"no_proxy": direct, "NO_PROXY": direct}
    return variables


@contextmanager
def _signals_passed_to(process: subprocess.Popen[bytes]) -> Iterator[None]:
    """We outlive every signal, to settle what is in flight and to print the bill."""

    def pass_on(number: int, _: object) -> None:
        if signal.Signals(number).name not in _KEYBOARD_SIGNALS or not _is_at_the_keyboard():
            process.send_signal(number)

    is_main = threading.current_thread() is threading.main_thread()
    numbers = [getattr(signal, name) for name in _SIGNALS if is_main and hasattr(signal, name)]
    before = {number: signal.signal(number, pass_on) for number in numbers}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def _is_at_the_keyboard() -> bool:
    """Whether we, and so the command, are a terminal's foreground job."""
    if os.name == "nt":
        return True
    with suppress(OSError), open("/dev/tty", "rb", buffering=0) as terminal:
        return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    return False
