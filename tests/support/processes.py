"""Run the command line, and Python, as users do."""

import contextlib
import io
import os
import subprocess
import sys
import threading
from unittest import mock

from voyage_tok.cli import main

from .vocabulary import tokenizer_folder
from .wheels import ROOT

COMMAND = [sys.executable, "-m", "voyage_tok"]


def environment(**changes):
    """With the test tokenizers; a value of None removes a variable."""
    merged = os.environ | {"VOYAGE_TOK_TOKENIZERS": tokenizer_folder()} | changes
    return {name: str(value) for name, value in merged.items() if value is not None}


def run(arguments, stdin=b"", cwd=ROOT, **variables):
    done = subprocess.run(
        [str(each) for each in arguments],
        input=stdin.encode() if isinstance(stdin, str) else stdin,
        capture_output=True,
        cwd=cwd,
        env=environment(**variables),
        timeout=180,
    )
    done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode()
    return done


def cli(*arguments, stdin=b"", cwd=ROOT, **variables):
    """Run a command here, which spares it the half second of loading a tokenizer.

    A command that starts a program or a server, or is given variables, gets a process of its own.
    """
    if variables or arguments[:1] in [("run",), ("serve",), ("mock",)]:
        return run([*COMMAND, *arguments], stdin, cwd, **variables)
    outputs = [io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True) for _ in range(2)]
    with (
        _pipe_of(stdin.encode() if isinstance(stdin, str) else stdin) as pipe,
        mock.patch.multiple(sys, stdin=pipe, stdout=outputs[0], stderr=outputs[1]),
        mock.patch.dict(os.environ, environment()),
        contextlib.chdir(cwd),
    ):
        try:
            status = main([str(each) for each in arguments])
        except SystemExit as ending:
            status = ending.code
    printed = (each.buffer.getvalue().decode() for each in outputs)
    return subprocess.CompletedProcess(arguments, status, *printed)


@contextlib.contextmanager
def _pipe_of(data):
    reading, writing = os.pipe()

    def write():
        with contextlib.suppress(BrokenPipeError), open(writing, "wb") as pipe:
            pipe.write(data)

    threading.Thread(target=write, daemon=True).start()
    with open(reading, encoding="utf-8") as pipe:
        yield pipe


def python(code, *arguments, **options):
    """What the code prints. It must succeed."""
    done = run([sys.executable, "-c", code, *arguments], **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def on_terminal(*arguments):
    """Everything that the command shows on a pseudo-terminal."""
    import fcntl
    import pty
    import struct
    import termios

    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 40, 120, 0, 0))
    variables = environment(TERM="xterm-256color", NO_COLOR=None)
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    shown = b""
    with subprocess.Popen([*COMMAND, *map(str, arguments)], env=variables, **streams):
        os.close(theirs)
        try:
            while block := os.read(ours, 65_536):
                shown += block
        except OSError:  # Linux's way to say that the other end has closed.
            pass
    os.close(ours)
    return shown.decode()


def peak_megabytes(*arguments):
    """The command's result, and its peak memory as a new parent process sees it."""
    code = (
        "import resource, subprocess, sys\n"
        "status = subprocess.run(sys.argv[1:]).returncode\n"
        "peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss\n"
        "print(peak >> (20 if sys.platform == 'darwin' else 10), file=sys.stderr)\n"
        "sys.exit(status)"
    )
    done = run([sys.executable, "-c", code, *COMMAND, *arguments])
    return done, int(done.stderr.split()[-1])
