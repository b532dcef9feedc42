"""Run the command line, and Python, as users do."""

import os
import subprocess
import sys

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


def cli(*arguments, **options):
    return run([*COMMAND, *arguments], **options)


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
