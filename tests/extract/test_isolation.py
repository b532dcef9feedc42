"""No real document is known to crash today's libraries, so these call `isolated` itself."""

import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from voyage_tok.error import InvalidRequestError
from voyage_tok.extract import isolation
from voyage_tok.extract.isolation import READERS, isolated
from voyage_tok.find.omission import SkipError
from voyage_tok.processes import cores
from voyage_tok.processes.pool import ThreadGroup

from ..support import hazards
from ..support.processes import environment, python, run
from ..support.wheels import ROOT

linux = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's limits and signals")
START = "import os; from voyage_tok.extract.isolation import isolated\n"


def soon(condition):
    deadline = time.monotonic() + 8
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.01)
    return condition()


def has_ended(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_a_process_is_reused_after_errors_which_pass_through():
    pid = isolated(os.getpid)
    for skip, kind in ((True, SkipError), (False, InvalidRequestError)):
        with pytest.raises(kind, match=r"^is not wanted\.$") as caught:
            isolated(hazards.refuse, skip)
        assert caught.type is kind
    with pytest.raises(InvalidRequestError, match=r"can't be read .*invalid literal"):
        isolated(int, "x")
    assert isolated(os.getpid) == pid != os.getpid()


@linux
@pytest.mark.parametrize(
    ("call", "cause"),
    [
        ([hazards.crash], r"crashed its reader \(SIGSEGV\)"),
        ([os.abort], r"crashed its reader \(SIGABRT\)"),
        ([hazards.panic], r"crashed its reader \(index out of bounds\)"),
        ([hazards.hoard], "^takes over 2 GB of memory"),
        ([hazards.spin], "seconds to read, the limit"),
        ([hazards.wait, 60], "seconds to read, the limit"),
    ],
)
def test_a_crash_or_a_limit_fails_that_call_alone(monkeypatch, call, cause):
    with monkeypatch.context() as patch, pytest.raises(InvalidRequestError, match=cause):
        patch.setattr(isolation, "SECONDS", 0.05 if "seconds" in cause else 10)
        isolated(*call)
    assert isolated(len, b"abc") == 3


def test_many_threads_share_a_process_for_each_core():
    READERS.stop()
    with ThreadPoolExecutor(4 * cores()) as threads:
        pids = set(threads.map(lambda _: isolated(hazards.wait, 0.02), range(16)))
    assert len(pids) <= cores()
    READERS.stop()
    assert all(map(has_ended, pids))


def test_stopping_a_group_ends_its_calls_and_no_others(tmp_path):
    group, marker = ThreadGroup(), tmp_path / "pid"
    with ThreadPoolExecutor(1, initializer=group.join) as ours, ThreadPoolExecutor(1) as others:
        stuck = [ours.submit(isolated, hazards.spin, marker) for _ in range(2)]
        assert soon(marker.exists)
        other = others.submit(isolated, hazards.wait, 0.3)
        time.sleep(0.1)
        READERS.stop(group)
        assert all(isinstance(each.exception(5), InvalidRequestError) for each in stuck)
        assert other.result() > 0


def test_the_process_is_small_silent_and_ignores_the_working_folder(tmp_path):
    code = START + "from tests.support import hazards; print(*isolated(hazards.chatter))"
    done = run([sys.executable, "-X", "dev", "-c", code])
    assert done.stderr == "" and done.stdout.startswith("_")
    assert not {"tokenizers", "fastokens", "numpy", "PIL"} & set(done.stdout.split())

    code = START + (
        "import loky, pathlib; pathlib.Path('queue.py').write_text('raise SystemExit')\n"
        "print(isolated(len, 'ab'))"
    )
    path = os.pathsep.join([".", str(tmp_path), str(ROOT)])
    assert python(code, cwd=tmp_path, PYTHONPATH=path) == "2\n"


@linux
def test_a_forked_child_has_processes_of_its_own():
    code = START + (
        "first = isolated(os.getpid)\n"
        "if not os.fork():\n"
        "    raise SystemExit(isolated(os.getppid) != os.getpid())\n"
        "print(os.wait()[1], isolated(os.getpid) == first)"
    )
    assert python(code) == "0 True\n"


@linux
@pytest.mark.parametrize("name", ["SIGKILL", "SIGHUP", "SIGINT"])
def test_a_stuck_process_ends_with_its_parent(tmp_path, name):
    marker = tmp_path / "pid"
    code = START + (
        "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "signal.signal(signal.SIGHUP, signal.SIG_DFL)\n"
        f"from tests.support import hazards; isolated(hazards.spin, {str(marker)!r}, size=10**7)"
    )
    command = [sys.executable, "-c", code]
    with subprocess.Popen(command, cwd=ROOT, env=environment(), stderr=subprocess.DEVNULL) as it:
        assert soon(marker.exists)
        it.send_signal(getattr(signal, name))
    assert soon(lambda: has_ended(int(marker.read_text())))
