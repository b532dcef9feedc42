"""A mixed drive of documents, against scripts on the same libraries and on the usual loaders."""

import functools
import json
import statistics
import subprocess
import time
from collections import Counter
from pathlib import Path

from tests.support.wheels import CACHE, ROOT

from . import harness
from .drive_files import drive
from .harness import NEW, against, best_of_each, process, seconds, under
from .usual_loaders import LOADERS, REQUIREMENTS

RATIO_HEADER = "Format", "Usual loader", "Files", "All tokens", "Median file"
SCRIPT = "benchmarks/drive_script.py"
_SCRIPT_SECONDS = 10
# Without its status, which is 1 if any document is damaged, as some in a real folder are.
_ESTIMATE = "from voyage_tok.cli import main; main()"


@functools.cache
def usual_python():
    """An interpreter with the usual loaders and the official SDK."""
    folder = CACHE / "environment-loaders"
    harness.make_environment(folder, *REQUIREMENTS, "voyageai==0.6.1", "tokenizers<0.24")
    return folder / "bin/python"


def _estimate(folder):
    return "-c", _ESTIMATE, "estimate", folder, "--json"


def copies_for_ten_seconds():
    one_copy = float(process(NEW, SCRIPT, "fast", drive(3))[2].split()[1]) / 3
    return max(1, round(_SCRIPT_SECONDS / one_copy))


def rows():
    copies = copies_for_ten_seconds()
    folder = drive(copies)
    name = f"A drive of {sum(each.is_file() for each in folder.rglob('*')):,} documents"
    fast, ours = best_of_each([(NEW, SCRIPT, "fast", folder), (NEW, *_estimate(folder))], runs=3)
    usual_tokens, usual_seconds = (
        copies * float(each) for each in _run_usual("usual", folder / "0").split()
    )
    tokens = json.loads(ours[2])["total"]["total_tokens"]
    for theirs in (int(fast[2].split()[0]), usual_tokens):
        if not 0.8 < tokens / theirs < 1.25:
            raise SystemExit(f"The contenders disagree: {tokens:,} tokens against {theirs:,}")
    yield against(f"{name}, against one process on the same libraries", ours, fast, 1.5)
    job = f"{name}, against the usual loaders (timed on 1/{copies} of it)"
    yield against(job, ours, [usual_seconds], 60)

    (few, _), (many, taken) = _peak(folder), _peak(drive(4 * copies))
    detail = f"{many:.0f} MB in {seconds(taken)}, against {few:.0f} MB"
    yield under("Memory of all processes, 4 times the files", many / few, 1.2, "times", detail)


def ratio_rows():
    """Our tokens over the usual loaders', for each format, on the files that both read."""
    folder = drive(1) / "0"
    theirs = json.loads(_run_usual("each", folder))
    ours = harness.in_new_process(NEW, count_each, str(folder))
    for suffix in sorted({Path(name).suffix for name in ours}):
        pairs = [
            (ours[name], theirs[name]) for name in ours if name.endswith(suffix) and theirs[name]
        ]
        if pairs:
            total = sum(own for own, _ in pairs) / sum(usual for _, usual in pairs)
            middle = statistics.median(own / usual for own, usual in pairs)
            yield suffix, LOADERS[suffix].__name__, str(len(pairs)), f"{total:.2f}", f"{middle:.2f}"


def count_each(folder):
    import voyage_tok

    vo, counts = voyage_tok.Client(), Counter()
    for chunk in vo.chunks(folder, "voyage-4", truncate=True, on_failure=lambda *_: None):
        counts[Path(chunk.path).name] += vo.count_tokens(chunk.text, "voyage-4")
    return counts


def _run_usual(job, folder):
    command = [usual_python(), SCRIPT, job, folder]
    done = subprocess.run(
        command, cwd=ROOT, env=harness.variables(), capture_output=True, check=True
    )
    return done.stdout.splitlines()[-1]


def _peak(folder):
    """The megabytes of the command and its subprocesses together, and its seconds."""
    import psutil

    command, started, peak = [harness.python(NEW), *_estimate(folder)], time.perf_counter(), 0
    with psutil.Popen(command, cwd=ROOT, env=harness.variables(), stdout=subprocess.DEVNULL) as it:
        while it.poll() is None:
            try:
                peak = max(
                    peak, sum(p.memory_info().rss for p in [it, *it.children(recursive=True)])
                )
            except psutil.NoSuchProcess:
                continue
            time.sleep(0.05)
    return peak / 1e6, time.perf_counter() - started
