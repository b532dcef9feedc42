"""Signals, closed streams and quotas."""

import os
import signal
import subprocess
import time

import psutil
import pytest

from ..support.processes import COMMAND, cli, environment, python, run
from ..support.samples import pdf_bytes, write_files

pytestmark = pytest.mark.usefixtures("small_vocabulary")

# On two cores, only a very large job would be given worker processes.
WITH_WORKERS = """
import sys
from voyage_tok.cli import main
from voyage_tok.scan import workers
workers._needs_processes = lambda *_: {}
sys.exit(main())"""


@pytest.fixture(scope="module")
def drive(tmp_path_factory):
    folder = write_files(tmp_path_factory.mktemp("drive"), {"0.pdf": pdf_bytes(*["Words."] * 300)})
    for copy in range(1, 2_000):
        (folder / f"{copy}.pdf").hardlink_to(folder / "0.pdf")
    return folder


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.mark.parametrize(
    ("name", "workers"),
    [("SIGINT", True), ("SIGHUP", True), ("SIGKILL", True), ("SIGTERM", False), ("SIGKILL", False)],
)
def test_no_process_outlives_the_command(drive, tmp_path, name, workers):
    number = getattr(signal, name)
    command = [COMMAND[0], "-c", WITH_WORKERS.format(workers), "batch", drive, "--out", tmp_path]

    def with_default_signals():
        # A test run in the background ignores some, and a child would inherit that.
        for each in signal.SIGINT, signal.SIGHUP:
            signal.signal(each, signal.SIG_DFL)

    options = {"env": environment(), "stderr": subprocess.PIPE, "preexec_fn": with_default_signals}
    with subprocess.Popen(command, **options) as process:
        family = []
        while not any("child.py" in " ".join(each.cmdline()) for each in family if is_alive(each)):
            assert process.poll() is None
            time.sleep(0.1)
            family = psutil.Process(process.pid).children(recursive=True)
        process.send_signal(number)
        complaints = process.communicate(timeout=20)[1]
    deadline = time.monotonic() + 10
    while any(map(is_alive, family)) and time.monotonic() < deadline:
        time.sleep(0.05)
    assert not any(map(is_alive, family))
    if name != "SIGKILL":
        assert (complaints, process.returncode, os.listdir(tmp_path)) == (b"", 128 + number, [])
        return
    assert os.listdir(tmp_path)[0].startswith(".partial-")
    assert cli("batch", "--out", tmp_path, stdin="a").returncode == 0
    assert sorted(os.listdir(tmp_path)) == ["batch-0001.jsonl", "manifest", "map.json"]


def test_the_partial_files_of_a_live_run_are_left_alone(vo, tmp_path):
    folder = write_files(tmp_path / "in", {"a.md": "a"})
    first = vo.chunks(folder, "voyage-4", save=tmp_path / "first")
    next(first)
    vo.scan(folder, "voyage-4", save=tmp_path / "second")
    assert (list(first), sorted(os.listdir(tmp_path))) == ([], ["first", "in", "second"])


IN_A_HARD_PLACE = """
import _multiprocessing, errno, multiprocessing, sys, voyage_tok
from voyage_tok.scan import parts, workers
workers._needs_processes, parts.PART_BYTES = lambda *_: True, 1

class NoSemaphores(_multiprocessing.SemLock):
    def __new__(*_, **__):
        raise OSError(errno.ENOSYS, "Function not implemented")

def scan():
    _multiprocessing.SemLock = NoSemaphores
    print(voyage_tok.Client().scan(sys.argv[1], "voyage-4").accounting(), flush=True)

daemon = multiprocessing.get_context("fork").Process(target=scan, daemon=True)
daemon.start()
daemon.join()"""


def test_workers_start_in_a_daemonic_process_with_no_semaphores(tmp_path):
    """As in a Celery worker, and on AWS Lambda."""
    write_files(tmp_path, {"a.md": "a", "b.pdf": pdf_bytes("b")})
    assert python(IN_A_HARD_PLACE, tmp_path) == "2 files counted, 0 skipped, 0 failed\n"


def test_a_quota_limits_the_workers():
    """loky reads a container's quota where it reads this variable."""
    code = "from voyage_tok.processes import cores; print(cores())"
    assert python(code, LOKY_MAX_CPU_COUNT=1) == "1\n"


@pytest.mark.parametrize("command", ["count", "tokens", "truncate", "estimate", "chat -m a/b"])
@pytest.mark.parametrize(("closing", "message"), [("<&-", "input"), ("README.md >&-", "output")])
def test_a_closed_stream_gives_a_message(command, closing, message):
    done = run(["bash", "-c", f'"$@" {command} {closing}', "-", *COMMAND])
    assert (done.returncode, "Traceback" in done.stderr) == (1, False)
    assert f"{message} is closed" in done.stderr or "is closed" in done.stdout


def test_a_full_standard_output_gives_one_line():
    done = run(["bash", "-c", '"$@" models >/dev/full', "-", *COMMAND], PYTHONUNBUFFERED=None)
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)


@pytest.mark.parametrize("name", ["", "a.docx", "a.pdf"])
def test_count_points_to_estimate(tmp_path, name):
    import docx

    docx.Document().save(tmp_path / "a.docx")
    done = cli("count", write_files(tmp_path, {"a.pdf": pdf_bytes("a")}) / name)
    assert (done.returncode, "`voyage-tok estimate`" in done.stderr) == (1, True)
